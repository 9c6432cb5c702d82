//! The audit log: JSON lines, each ending in a hash of itself and the hash before it.

mod background;
mod body;
mod chain;
mod read;
mod record;
mod sink;
mod writer;

pub use read::{Reader, Verdict, latest_log, verify};
pub use record::{Event, Record};
pub use sink::Place;
pub use writer::Log;
