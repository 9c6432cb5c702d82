//! The door to files.
//!
//! Every operation resolves links and `..` itself, decides on the result, and then reaches that very path
//! with no link followed. A link that is swapped in meanwhile makes the operation fail or start again.

mod change;
mod decide;
mod exact;
mod inspect;
mod lock;
mod metadata;
mod open;
mod rename;
mod replace;
mod resolve;

pub use decide::SafePath;
pub use exact::open_exact;
pub(crate) use inspect::list;
pub use metadata::{Entry, Kind, Metadata, SetTime, Time};
pub use open::OpenOptions;
pub use replace::Replacement;
