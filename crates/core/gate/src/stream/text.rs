//! Input that is held in memory. It moves to a file only when a native program has to share its cursor.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) struct Text(Mutex<State>);

struct State {
    memory: Cursor<Vec<u8>>,
    shared: Option<File>,
}

impl Text {
    pub(super) fn new(bytes: Vec<u8>) -> Text {
        Text(Mutex::new(State {
            memory: Cursor::new(bytes),
            shared: None,
        }))
    }

    pub(super) fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let state = &mut *self.state();
        match &mut state.shared {
            Some(file) => file.read(buffer),
            None => state.memory.read(buffer),
        }
    }

    pub(super) fn read_at(&self, buffer: &mut [u8], offset: u64) -> usize {
        let state = self.state();
        let mut cursor = Cursor::new(state.memory.get_ref());
        cursor.set_position(offset);
        cursor.read(buffer).unwrap_or(0)
    }

    pub(super) fn seek(&self, position: SeekFrom) -> io::Result<u64> {
        let state = &mut *self.state();
        match &mut state.shared {
            Some(file) => file.seek(position),
            None => state.memory.seek(position),
        }
    }

    pub(super) fn share(&self) -> io::Result<OwnedFd> {
        let state = &mut *self.state();
        let file = match &mut state.shared {
            Some(file) => file,
            unshared => {
                let mut file = sealed_file(state.memory.get_ref())?;
                file.seek(SeekFrom::Start(state.memory.position()))?;
                unshared.insert(file)
            }
        };
        Ok(file.try_clone()?.into())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(target_os = "linux")]
fn sealed_file(bytes: &[u8]) -> io::Result<File> {
    use rustix::fs::{MemfdFlags, SealFlags};

    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut file = File::from(rustix::fs::memfd_create("here-document", flags)?);
    io::Write::write_all(&mut file, bytes)?;
    let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
    rustix::fs::fcntl_add_seals(&file, seals)?;
    Ok(file)
}

#[cfg(not(target_os = "linux"))]
fn sealed_file(_: &[u8]) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
