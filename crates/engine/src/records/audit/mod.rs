//! The audit log: JSON lines, each ending in a hash of itself and the hash before it.

mod chain;
mod read;
mod record;
mod writer;

pub use read::{Reader, Verdict, latest_log, verify};
pub use record::{Event, Record};
pub(crate) use writer::{Log, Place};
