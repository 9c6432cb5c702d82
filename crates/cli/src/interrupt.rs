//! Ctrl-C and its kin: they cancel what runs, so that the run can clean up before it exits.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use pinfold_engine::Control;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

pub struct Interrupt {
    cancelled: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
}

impl Interrupt {
    pub fn watch() -> io::Result<Interrupt> {
        let interrupt = Interrupt {
            cancelled: Arc::default(),
            signal: Arc::default(),
        };
        // A second Ctrl-C does not wait.
        flag::register_conditional_shutdown(SIGINT, 128 + SIGINT, interrupt.cancelled.clone())?;
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            flag::register_usize(signal, interrupt.signal.clone(), signal as usize)?;
            flag::register(signal, interrupt.cancelled.clone())?;
        }
        Ok(interrupt)
    }

    /// A control that a signal cancels.
    pub fn control(&self) -> Control {
        Control::from_flag(self.cancelled.clone())
    }

    /// The exit status for the signal that came, if one did.
    pub fn status(&self) -> Option<u8> {
        let signal = self.signal.load(Relaxed);
        (signal != 0).then(|| 128 + signal as u8)
    }
}
