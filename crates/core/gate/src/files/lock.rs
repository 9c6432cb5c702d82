//! Keeps a rename from racing with changes to what it moves.
//!
//! A rename is decided on everything that it moves, so nothing may appear there between the look and the move.
//! Making an entry shares this lock, and a rename takes it alone. It is a lock on the scratch shelf, which no
//! tool can open, so it also holds between runs and the jail's supervisors.

use std::fs::{File, TryLockError};
use std::io;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

use crate::Context;
use crate::context::PATIENCE;

/// Held until dropped.
pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do while a process that is being started holds a copy.
        let _ = self.0.unlock();
    }
}

impl Context {
    pub(super) fn lock_for_creating(&self) -> io::Result<Lock> {
        self.lock(File::try_lock_shared)
    }

    pub(super) fn lock_for_moving(&self) -> io::Result<Lock> {
        self.lock(File::try_lock)
    }

    fn lock(&self, attempt: fn(&File) -> Result<(), TryLockError>) -> io::Result<Lock> {
        let folder = self.scratch().open_shelf().or_else(|_| {
            let (gate, flags) = (&self.shared.gate, OFlags::RDONLY | OFlags::DIRECTORY);
            (gate.open_exact(gate.policy.workspace(), flags, Mode::empty())).map(File::from)
        })?;
        let mut wait = Duration::from_micros(20);
        loop {
            match attempt(&folder) {
                Ok(()) => return Ok(Lock(folder)),
                Err(TryLockError::WouldBlock) => self.sleep(wait)?,
                Err(TryLockError::Error(error)) => return Err(error),
            }
            wait = (wait * 2).min(PATIENCE);
        }
    }
}
