//! The audit log: JSON lines, each ending in a hash of itself and the hash before it.

mod allowance;
mod background;
mod body;
mod chain;
mod origin;
mod read;
mod record;
mod signature;
mod sink;
mod writer;

pub use read::{Reader, Verdict, latest_log, verify};
pub use record::{Event, Record, Start, Tokens, now};
pub use signature::{PublicKey, SigningKey};
pub use sink::Exporter;
pub use writer::{Log, Options};
