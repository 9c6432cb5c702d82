//! Pipes, terminals and sockets. A wait on one ends when the call is halted.
//!
//! Their descriptors stay in blocking mode, since other processes share them. Linux can still try one
//! transfer without waiting; elsewhere, a transfer follows a poll and is small enough not to block.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

use crate::Context;
use crate::context::PATIENCE;

pub(super) struct Channel {
    pub(super) file: File,
    can_try: AtomicBool,
}

impl Channel {
    pub(super) fn new(handle: OwnedFd) -> Channel {
        Channel {
            file: handle.into(),
            can_try: AtomicBool::new(true),
        }
    }

    pub(super) fn read(&self, cx: &Context, buffer: &mut [u8]) -> io::Result<usize> {
        self.transfer(cx, PollFlags::IN, |is_try| match is_try {
            true => try_read(&self.file, buffer),
            false => rustix::io::read(&self.file, &mut *buffer),
        })
    }

    pub(super) fn write_all(&self, cx: &Context, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let small = bytes.get(..rustix::pipe::PIPE_BUF).unwrap_or(bytes);
            let written = self.transfer(cx, PollFlags::OUT, |is_try| match is_try {
                true => try_write(&self.file, bytes),
                false => rustix::io::write(&self.file, small),
            })?;
            bytes = bytes.get(written..).unwrap_or_default();
        }
        Ok(())
    }

    pub(super) fn wait_readable(&self, cx: &Context, time: Duration) -> io::Result<bool> {
        let started = Instant::now();
        loop {
            let left = time.saturating_sub(started.elapsed());
            if self.poll(cx, PollFlags::IN, left.min(PATIENCE))? {
                return Ok(true);
            }
            if left.is_zero() {
                return Ok(false);
            }
        }
    }

    fn transfer(
        &self,
        cx: &Context,
        ready: PollFlags,
        mut attempt: impl FnMut(bool) -> Result<usize, Errno>,
    ) -> io::Result<usize> {
        let mut must_wait = false;
        loop {
            let is_try = self.can_try.load(Relaxed);
            if must_wait || !is_try {
                while !self.poll(cx, ready, PATIENCE)? {}
            }
            match attempt(is_try) {
                Err(Errno::AGAIN | Errno::INTR) => must_wait = true,
                Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL | Errno::PERM) if is_try => {
                    self.can_try.store(false, Relaxed);
                }
                result => return Ok(result?),
            }
        }
    }

    fn poll(&self, cx: &Context, ready: PollFlags, time: Duration) -> io::Result<bool> {
        cx.check()?;
        let time = Timespec::try_from(time).unwrap_or_default();
        match rustix::event::poll(&mut [PollFd::new(&self.file, ready)], Some(&time)) {
            Ok(count) => Ok(count > 0),
            Err(Errno::INTR) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

#[cfg(target_os = "linux")]
use without_waiting::{try_read, try_write};

#[cfg(target_os = "linux")]
mod without_waiting {
    use std::fs::File;
    use std::io::{IoSlice, IoSliceMut};

    use rustix::io::{Errno, ReadWriteFlags, preadv2, pwritev2};

    const AT_CURSOR: u64 = u64::MAX;

    pub(super) fn try_read(file: &File, buffer: &mut [u8]) -> Result<usize, Errno> {
        preadv2(
            file,
            &mut [IoSliceMut::new(buffer)],
            AT_CURSOR,
            ReadWriteFlags::NOWAIT,
        )
    }

    pub(super) fn try_write(file: &File, bytes: &[u8]) -> Result<usize, Errno> {
        pwritev2(
            file,
            &[IoSlice::new(bytes)],
            AT_CURSOR,
            ReadWriteFlags::NOWAIT,
        )
    }
}

#[cfg(not(target_os = "linux"))]
fn try_read(_: &File, _: &mut [u8]) -> Result<usize, Errno> {
    Err(Errno::NOSYS)
}

#[cfg(not(target_os = "linux"))]
fn try_write(_: &File, _: &[u8]) -> Result<usize, Errno> {
    Err(Errno::NOSYS)
}
