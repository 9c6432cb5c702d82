//! A program can open only the pseudo-terminals that were made in its jail, never one of the user's.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pinfold_gate::reopen;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::Caller;
use crate::linux::lock;
use crate::linux::processes::{self, Process};

/// The host has a few thousand for all its users.
const MAX_TERMINALS: usize = 128;

/// An `O_PATH` handle of each terminal's device, by its name. Once the master is closed the handle opens nothing,
/// whoever gets that name next.
#[derive(Default)]
pub(super) struct Terminals(Mutex<HashMap<PathBuf, OwnedFd>>);

impl Terminals {
    /// `None` if the path is none of the jail's terminals.
    pub(super) fn open(
        &self,
        caller: &Caller,
        path: &Path,
        flags: OFlags,
    ) -> io::Result<Option<OwnedFd>> {
        if !path.starts_with("/dev") {
            return Ok(None);
        }
        let flags = flags & (OFlags::ACCMODE | OFlags::NONBLOCK);
        let mut devices = lock(&self.0);
        devices.retain(|_, device| rustix::fs::fstat(device).is_ok_and(|it| it.st_nlink > 0));
        let device = match path.to_str() {
            Some("/dev/ptmx" | "/dev/pts/ptmx") if devices.len() >= MAX_TERMINALS => {
                return Err(Errno::NOSPC.into());
            }
            Some("/dev/ptmx" | "/dev/pts/ptmx") => {
                let (master, name) = make(flags)?;
                let device =
                    rustix::fs::open(&name, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
                devices.insert(name, device);
                return Ok(Some(master));
            }
            Some("/dev/tty") => {
                let number = Process::read(caller.thread).ok_or(Errno::SRCH)?.terminal;
                let is_callers =
                    |it: &&OwnedFd| rustix::fs::fstat(it).is_ok_and(|it| it.st_rdev == number);
                Some(devices.values().find(is_callers).ok_or(Errno::NXIO)?)
            }
            _ => devices.get(path),
        };
        device.map(|it| reopen(it, flags)).transpose()
    }
}

/// A new master, and the name of its terminal.
fn make(flags: OFlags) -> io::Result<(OwnedFd, PathBuf)> {
    let master = rustix::fs::open(
        "/dev/ptmx",
        flags | OFlags::NOCTTY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    let facts = std::fs::read(format!("/proc/self/fdinfo/{}", master.as_raw_fd()))?;
    let number = processes::field(&facts, "tty-index:").ok_or(Errno::NODEV)?;
    Ok((master, Path::new("/dev/pts").join(number)))
}
