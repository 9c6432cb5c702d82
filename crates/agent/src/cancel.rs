//! Stopping an agent, with all that it started.

use pinfold_engine::Control;
use tokio_util::sync::CancellationToken;

/// Cancels the requests, tool calls and subagents of whatever it is passed to. Clones share the cancellation.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    token: CancellationToken,
    pub(crate) control: Control,
}

impl Cancel {
    /// One that has not been cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops the work. It still returns, once its commands have ended.
    pub fn cancel(&self) {
        self.control.cancel();
        self.token.cancel();
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.control.is_cancelled()
    }

    /// The output of `work`, unless it is cancelled first.
    pub(crate) async fn race<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.token.run_until_cancelled(work).await
    }
}
