//! What a run changed: as a list, as counts of lines, and as a patch.

mod listing;
mod patch;
mod runs_later;
mod stat;

pub use listing::Listing;
pub use patch::write_patch;
pub use stat::write_stat;
