//! The standard streams, and replacing a file in one step.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::path::Path;
use std::sync::OnceLock;

use crate::{Time, system};

/// What [`access`](crate::access) asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Exists = 0,
    Execute = 1,
    Write = 2,
    Read = 4,
}

/// What [`set_times`](crate::set_times) does with one of a file's times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetTime {
    Keep,
    Now,
    To(Time),
}

/// Opens a file for reading. WASI's C library would take an empty name for the current directory.
pub fn open(name: &[u8]) -> io::Result<File> {
    if name.is_empty() {
        system::stat("", true)?;
    }
    File::open(crate::path(name))
}

/// Standard input, unbuffered. `&File` is `Read` and `Seek`; [`duplicate`](crate::duplicate) gives an owned one.
pub fn stdin() -> &'static File {
    static FILE: OnceLock<File> = OnceLock::new();
    standard(&FILE, 0)
}

/// Standard output, unbuffered. A write to a closed pipe ends the command with status 141.
pub fn stdout() -> &'static File {
    static FILE: OnceLock<File> = OnceLock::new();
    standard(&FILE, 1)
}

/// Standard error, unbuffered.
pub fn stderr() -> &'static File {
    static FILE: OnceLock<File> = OnceLock::new();
    standard(&FILE, 2)
}

#[expect(unsafe_code, reason = "std has no unbuffered standard streams")]
fn standard(slot: &'static OnceLock<File>, fd: RawFd) -> &'static File {
    // SAFETY: the standard descriptors belong to the process, and a static is never dropped, so none is closed here.
    slot.get_or_init(|| unsafe { File::from_raw_fd(fd) })
}

/// New contents for a file, put in place atomically by [`commit`](Self::commit) and discarded if dropped.
///
/// The file keeps its mode, and no right on its folder is needed. Writes are unbuffered.
#[derive(Debug)]
pub struct Replacement(system::Replacement);

impl Replacement {
    pub fn begin(path: impl AsRef<Path>) -> io::Result<Replacement> {
        system::Replacement::begin(path.as_ref()).map(Replacement)
    }

    /// The new contents, for code that writes to a `&File`.
    pub fn file(&self) -> &File {
        &self.0.file
    }

    pub fn commit(self) -> io::Result<()> {
        self.0.commit()
    }
}

impl Write for Replacement {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.file().write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
