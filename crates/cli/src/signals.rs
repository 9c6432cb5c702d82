//! Signals as events, for the commands that run an event loop.

use std::cell::Cell;
use std::io;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Mutex;

pub struct Signals {
    streams: Mutex<[Signal; 3]>,
    received: Cell<Option<i32>>,
}

impl Signals {
    pub fn watch(runtime: &Runtime) -> io::Result<Signals> {
        let _context = runtime.enter();
        let watch = |number| signal(SignalKind::from_raw(number));
        Ok(Signals {
            streams: Mutex::new([watch(SIGINT)?, watch(SIGTERM)?, watch(SIGHUP)?]),
            received: Cell::new(None),
        })
    }

    /// Waits for a signal. A second Ctrl-C ends the process at once.
    pub async fn next(&self) {
        let [interrupt, terminate, hang_up] = &mut *self.streams.lock().await;
        let number = tokio::select! {
            _ = interrupt.recv() => SIGINT,
            _ = terminate.recv() => SIGTERM,
            _ = hang_up.recv() => SIGHUP,
        };
        if self.received.replace(Some(number)).is_some() && number == SIGINT {
            std::process::exit(128 + SIGINT);
        }
    }

    /// Forgets a Ctrl-C that has been dealt with.
    pub fn forget_interrupt(&self) {
        self.received
            .set(self.received.get().filter(|&number| number != SIGINT));
    }

    /// The exit status for the signal that came, if one did.
    pub fn status(&self) -> Option<u8> {
        self.received.get().map(|number| 128 + number as u8)
    }
}
