//! A call that waits never keeps another from being served.
//!
//! The kernel wakes every thread that waits for a call, so only one does. Another joins in when calls queue up, or
//! before one waits for something else.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Condvar, Mutex, PoisonError};

use rustix::event::{PollFd, PollFlags, Timespec};

use super::Supervisor;
use crate::linux::lock;

/// Only threads that wait on FIFOs or connections come near this.
const MAX_THREADS: usize = 512;

#[derive(Default)]
pub(super) struct Pool {
    /// Threads that wait for a call, or are on their way to.
    receiving: AtomicUsize,
    bench: Mutex<Bench>,
    called: Condvar,
}

#[derive(Default)]
struct Bench {
    threads: usize,
    resting: usize,
    /// How many of the resting have been called and are yet to get up.
    called: usize,
}

impl Pool {
    /// Starts the first thread ahead of the first call. It goes to work when it is sent the supervisor.
    pub(super) fn start() -> io::Result<(Pool, SyncSender<&'static Supervisor>)> {
        let (sender, receiver) = mpsc::sync_channel(1);
        std::thread::Builder::new().spawn(move || receiver.recv().map(Supervisor::work))?;
        let pool = Pool::default();
        pool.receiving.store(1, SeqCst);
        lock(&pool.bench).threads = 1;
        Ok((pool, sender))
    }

    fn take_empty_post(&self) -> bool {
        self.receiving
            .compare_exchange(0, 1, SeqCst, SeqCst)
            .is_ok()
    }

    fn rest(&self) {
        let mut bench = lock(&self.bench);
        bench.resting += 1;
        let woken = self.called.wait_while(bench, |bench| bench.called == 0);
        woken.unwrap_or_else(PoisonError::into_inner).called -= 1;
    }
}

impl Supervisor {
    /// Has a thread wait for the next call, unless one does.
    fn recruit(&'static self) -> io::Result<()> {
        let mut bench = lock(&self.pool.bench);
        let has_one = bench.resting > 0 || bench.threads < MAX_THREADS;
        if !has_one || !self.pool.take_empty_post() {
            return Ok(());
        }
        if bench.resting > 0 {
            bench.resting -= 1;
            bench.called += 1;
            self.pool.called.notify_one();
        } else if let Err(error) = std::thread::Builder::new().spawn(|| self.work()) {
            self.pool.receiving.store(0, SeqCst);
            return Err(error);
        } else {
            bench.threads += 1;
        }
        Ok(())
    }

    /// Keeps other calls from waiting on this thread. If no thread can be had, the watch tries again.
    pub(super) fn before_waiting(&'static self) {
        let _ = self.recruit();
    }

    fn work(&'static self) {
        loop {
            let call = self.listener.receive();
            self.pool.receiving.store(0, SeqCst);
            let state = self.queue_state();
            match call {
                Ok(call) => {
                    if state.contains(PollFlags::IN) {
                        self.before_waiting();
                    }
                    self.serve(&call);
                }
                // No process is left under the filter.
                Err(_) if state.contains(PollFlags::HUP) => return,
                Err(_) => {}
            }
            if !self.pool.take_empty_post() {
                self.pool.rest();
            }
        }
    }

    pub(super) fn queue_state(&self) -> PollFlags {
        let mut watched = [PollFd::new(&self.listener, PollFlags::IN)];
        let _ = rustix::event::poll(&mut watched, Some(&Timespec::default()));
        let [listener] = watched;
        listener.revents()
    }
}
