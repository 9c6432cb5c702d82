//! All growth of a file that the program has opened for writing counts as `written`.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Mutex;

use pinfold_gate::{Metadata, reopen};
use rustix::fs::{OFlags, Stat};
use rustix::process::{Pid, Resource, Rlimit};

use crate::linux::lock;
use crate::linux::plan::Plan;
use crate::linux::processes::{self, Census, Identity, Process};

/// With more files than this, those that are closed are let go at once.
const CROWDED: usize = 512;

pub(super) struct Growth {
    allowance: u64,
    /// The largest size that any process may give a file, if that can be limited.
    size_limit: Option<u64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    files: HashMap<Identity, Tracked>,
    total: u64,
    /// How many files were left by the last clearing.
    kept: usize,
}

struct Tracked {
    /// With `O_PATH`, so that it holds no lock and does not keep the file from being executed.
    handle: OwnedFd,
    size: u64,
    /// It has been through one clearing, so by the next it has surely reached the program.
    is_seasoned: bool,
}

impl Growth {
    pub(super) fn new(plan: &Plan, inherited: &[OwnedFd]) -> Growth {
        let allowance = plan.allowance.written;
        let (mut state, mut largest) = (State::default(), Some(0));
        for (file, descriptor) in inherited.iter().zip(&plan.descriptors) {
            let is_written = rustix::fs::fcntl_getfl(file)
                .is_ok_and(|it| it.intersects(OFlags::WRONLY | OFlags::RDWR));
            match rustix::fs::fstat(file).map(Metadata::from) {
                Ok(found) if descriptor.counts_as_written && state.add(file, &found).is_ok() => {
                    largest = largest.map(|size| found.size.max(size));
                }
                // A file that the host handed in counts for nothing, so no size is too large.
                Ok(found) if found.is_file() && is_written => largest = None,
                _ => {}
            }
        }
        Growth {
            allowance,
            size_limit: largest.map(|size| beyond(size, allowance)),
            state: Mutex::new(state),
        }
    }

    /// The program's `RLIMIT_FSIZE`, which stops one large file before the next measurement would.
    pub(super) fn first_size_limit(&self) -> Option<u64> {
        self.size_limit
    }

    /// Counts from now on what is added to a file that this thread opens.
    pub(super) fn track(&self, file: &OwnedFd, thread: u32) -> io::Result<()> {
        let found = Metadata::from(rustix::fs::fstat(file)?);
        if !found.is_file() {
            return Ok(());
        }
        // What a large file already holds does not count.
        if let Some(limit) = self.size_limit.filter(|&limit| found.size > limit / 2) {
            let maximum = rustix::process::getrlimit(Resource::Fsize).maximum;
            let current = beyond(found.size, self.allowance)
                .max(limit)
                .min(maximum.unwrap_or(u64::MAX));
            let raised = Rlimit {
                current: Some(current),
                maximum,
            };
            let _ = Pid::from_raw(thread as i32)
                .map(|id| rustix::process::prlimit(Some(id), Resource::Fsize, raised));
        }
        let mut state = lock(&self.state);
        if state.files.len() > CROWDED + state.kept {
            state.clear_out(&Census::default().members());
        }
        state.add(file, &found)
    }

    /// The growth so far. Given the jail's processes, it also lets go of the files that none of them has open.
    pub(super) fn measure(&self, members: Option<&[Process]>) -> u64 {
        let mut state = lock(&self.state);
        match members.filter(|_| !state.files.is_empty()) {
            Some(members) => state.clear_out(members),
            None => state.measure(),
        }
        state.total
    }
}

/// The first size that is over the limit.
fn beyond(size: u64, allowance: u64) -> u64 {
    size.saturating_add(allowance)
        .saturating_add(1)
        .min(i64::MAX as u64)
}

/// Runtimes reserve address space with a huge, empty file that has no name, so there only what is filled counts.
fn counted_size(found: Stat) -> u64 {
    const BLOCK: u64 = 512;
    match found.st_nlink {
        0 => (found.st_size as u64).min(found.st_blocks as u64 * BLOCK),
        _ => found.st_size as u64,
    }
}

impl State {
    fn add(&mut self, file: &OwnedFd, found: &Metadata) -> io::Result<()> {
        let tracked = Tracked {
            handle: reopen(file, OFlags::PATH)?,
            size: found.size,
            is_seasoned: false,
        };
        if let Some(earlier) = self.files.insert((found.dev, found.ino), tracked) {
            self.total = self
                .total
                .saturating_add(found.size.saturating_sub(earlier.size));
        }
        Ok(())
    }

    fn measure(&mut self) {
        for file in self.files.values_mut() {
            let size = rustix::fs::fstat(&file.handle).map_or(file.size, counted_size);
            self.total = self.total.saturating_add(size.saturating_sub(file.size));
            file.size = size;
        }
    }

    fn clear_out(&mut self, members: &[Process]) {
        let open = processes::open_files(members);
        self.measure();
        self.files.retain(|it, file| {
            !std::mem::replace(&mut file.is_seasoned, true) || open.contains(it)
        });
        self.kept = self.files.len();
    }
}
