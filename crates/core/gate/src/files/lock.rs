//! Keeps a rename from racing with changes to what it moves, and an edit with another edit.
//!
//! A rename is decided on everything that it moves, so nothing may appear there between the look and the move.
//! Making an entry shares this lock, and a rename takes it alone. It is a lock on the base of the scratch folders, which no
//! tool can open, so it also holds between runs and the jail's supervisors.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

use crate::context::PATIENCE;
use crate::{Context, Metadata, Stream};

/// Held until dropped.
#[derive(Debug)]
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do while a process that is being started holds a copy.
        let _ = self.0.unlock();
    }
}

impl Context {
    pub(super) fn lock_for_creating(&self) -> io::Result<Lock> {
        self.budget().charge(crate::Limit::Inodes, 1)?;
        self.lock(File::try_lock_shared)
    }

    pub(super) fn lock_for_moving(&self) -> io::Result<Lock> {
        self.lock(File::try_lock)
    }

    fn lock(&self, attempt: fn(&File) -> Result<(), TryLockError>) -> io::Result<Lock> {
        let folder = self.scratch().open_base_folder().or_else(|_| {
            let (gate, flags) = (&self.shared.gate, OFlags::RDONLY | OFlags::DIRECTORY);
            (gate.open_exact(gate.policy.workspace(), flags, Mode::empty())).map(File::from)
        })?;
        self.wait_for(folder, attempt)
    }

    /// Keeps other edits, also of other runs, from a file until the lock is dropped. It decides nothing.
    pub fn lock_for_editing(&self, path: &Path) -> io::Result<Option<Lock>> {
        let target = self.locate_path(path, true)?;
        match self.lock_file(target.resolved()) {
            Ok(locked) => Ok(locked.map(|(lock, _)| lock)),
            // A file that cannot be read, or locked where it is, can still be written.
            Err(_) => self.check().map(|()| None).map_err(Into::into),
        }
    }

    /// Locks the regular file that has this name, and opens it for reading. It decides nothing.
    pub(super) fn lock_file(&self, resolved: &Path) -> io::Result<Option<(Lock, Stream)>> {
        let (gate, flags) = (
            &self.shared.gate,
            OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY,
        );
        while gate.stat_exact(resolved).is_ok_and(|found| found.is_file()) {
            let file = File::from(gate.open_exact(resolved, flags, Mode::empty())?);
            let lock = self.wait_for(file.try_clone()?, File::try_lock)?;
            let locked = Metadata::from(rustix::fs::fstat(&file)?);
            // The edit that held the lock has put another file in its place.
            if gate
                .stat_exact(resolved)
                .is_ok_and(|now| (now.dev, now.ino) == (locked.dev, locked.ino))
            {
                return Ok(Some((lock, Stream::from_file(file.into(), locked, false))));
            }
            self.check()?;
        }
        Ok(None)
    }

    fn wait_for(
        &self,
        file: File,
        attempt: fn(&File) -> Result<(), TryLockError>,
    ) -> io::Result<Lock> {
        let mut wait = Duration::from_micros(20);
        loop {
            match attempt(&file) {
                Ok(()) => return Ok(Lock(file)),
                Err(TryLockError::WouldBlock) => self.sleep(wait)?,
                Err(TryLockError::Error(error)) => return Err(error),
            }
            wait = (wait * 2).min(PATIENCE);
        }
    }
}
