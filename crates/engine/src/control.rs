//! The caller's hold on calls that are running.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::ask::Asker;

/// Cancels the calls that it is passed to, and can bring its own [`Asker`]. Clones share the cancellation.
#[derive(Clone, Default)]
pub struct Control {
    pub(crate) cancelled: Arc<AtomicBool>,
    pub(crate) asker: Option<Arc<dyn Asker>>,
}

impl Control {
    /// One that has not been cancelled.
    pub fn new() -> Control {
        Control::default()
    }

    /// One that is cancelled when the flag is set, as by a signal handler.
    pub fn from_flag(cancelled: Arc<AtomicBool>) -> Control {
        Control {
            cancelled,
            asker: None,
        }
    }

    /// The same, with its questions going to this asker in place of the engine's.
    #[must_use]
    pub fn with_asker(mut self, asker: impl Asker + 'static) -> Control {
        self.asker = Some(Arc::new(asker));
        self
    }

    /// Stops the calls, with all that they started. Each still returns a result.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Control"))
            .field("cancelled", &self.is_cancelled())
            .finish_non_exhaustive()
    }
}
