//! Makes a guest that only computes look at its deadline and at cancellation.
//!
//! Compiled code compares the engine's epoch with its store's deadline in every loop and call. At first the deadline is
//! always due, so the guest interrupts itself and a short command needs no second thread. Once that has cost about as
//! much as a thread, one is started to advance the epoch. It sleeps while no guest runs.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::{Engine, Store, UpdateDeadline};

use crate::process::{Ending, Process};

const TICK: Duration = Duration::from_millis(10);
const POLLS_WORTH_A_THREAD: usize = 4096;

#[derive(Default)]
pub(crate) struct Ticker(Arc<Shared>);

#[derive(Default)]
struct Shared {
    engines: Mutex<Vec<Engine>>,
    thread: OnceLock<Thread>,
    polls: AtomicUsize,
    guests: AtomicUsize,
    /// A guest has started since the last tick, so another is likely soon: waking costs more than ticking.
    busy: AtomicBool,
    asleep: AtomicBool,
    closed: AtomicBool,
}

/// Keeps the epoch advancing until it is dropped.
pub(crate) struct Watch<'a>(&'a Shared);

impl Ticker {
    pub(crate) fn adopt(&self, engine: &Engine) {
        let engines = self.0.engines.lock();
        (engines.unwrap_or_else(PoisonError::into_inner)).push(engine.clone());
    }

    /// Ends the store's guest soon after its context halts. The store's engine must have been adopted.
    pub(crate) fn watch(&self, store: &mut Store<Process>) -> Watch<'_> {
        self.0.guests.fetch_add(1, SeqCst);
        self.0.busy.store(true, Relaxed);
        if self.0.asleep.swap(false, SeqCst) {
            self.0.wake();
        }
        let shared = Arc::clone(&self.0);
        store.set_epoch_deadline(shared.ticks());
        store.epoch_deadline_callback(move |store| {
            if shared.ticks() == 0 {
                let polls = shared.polls.fetch_add(1, Relaxed).wrapping_add(1);
                if !polls.is_multiple_of(POLLS_WORTH_A_THREAD) {
                    return Ok(UpdateDeadline::Continue(0));
                }
                shared.start();
            }
            store.data().cx.check().map_err(Ending::Halt)?;
            Ok(UpdateDeadline::Continue(shared.ticks()))
        });
        Watch(&self.0)
    }
}

impl Shared {
    /// How far ahead a deadline may lie.
    fn ticks(&self) -> u64 {
        self.thread.get().is_some().into()
    }

    fn wake(&self) {
        if let Some(thread) = self.thread.get() {
            thread.unpark();
        }
    }

    /// Where no thread can be had, guests go on polling.
    fn start(self: &Arc<Self>) {
        let _only_one = self.engines.lock();
        if self.thread.get().is_some() {
            return;
        }
        let shared = Arc::clone(self);
        let builder = thread::Builder::new().name("pinfold-epoch".into());
        if let Ok(handle) = builder.stack_size(128 << 10).spawn(move || shared.tick()) {
            self.thread.get_or_init(|| handle.thread().clone());
        }
    }

    fn tick(&self) {
        while !self.closed.load(SeqCst) {
            thread::park_timeout(TICK);
            let engines = self.engines.lock().unwrap_or_else(PoisonError::into_inner);
            engines.iter().for_each(Engine::increment_epoch);
            drop(engines);
            if !self.busy.swap(false, Relaxed) {
                // In this order, a guest that starts now is either counted or sees `asleep`.
                self.asleep.store(true, SeqCst);
                if self.guests.load(SeqCst) == 0 && !self.closed.load(SeqCst) {
                    thread::park();
                }
                self.asleep.store(false, SeqCst);
            }
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.0.guests.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.0.closed.store(true, SeqCst);
        self.0.wake();
    }
}
