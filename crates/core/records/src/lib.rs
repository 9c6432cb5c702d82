//! What runs leave behind: audit logs and undo journals. The formats are stable; this API is not.
#![expect(
    clippy::disallowed_methods,
    reason = "these files are Pinfold's own, and no tool can reach them"
)]

pub mod audit;
mod folders;
pub mod journal;

use std::fmt::Write;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use folders::state_folders;
pub(crate) use folders::{Kind, create_in_state, prune};

/// A name for a new run, which sorts by its start: `20261225-120806-123456-9f3a`.
pub fn new_run_id() -> String {
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S-%6f");
    format!("{now}-{:04x}", fastrand::u16(..))
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .fold(String::with_capacity(64), |mut text, byte| {
            let _ = write!(text, "{byte:02x}");
            text
        })
}

/// An error's text without Rust's `(os error 2)`.
pub fn plainly(error: &io::Error) -> String {
    let text = error.to_string();
    let end = text.rfind(" (os error ").unwrap_or(text.len());
    text.get(..end).unwrap_or_default().to_owned()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
