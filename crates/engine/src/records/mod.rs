//! What runs leave behind: audit logs and undo journals. This module serves the `pinfold` command, and is not stable;
//! the formats are.
#![expect(
    clippy::disallowed_methods,
    reason = "these files are Pinfold's own, and no tool can reach them"
)]

pub mod audit;
mod folders;
pub mod journal;

use std::fmt::Write;

pub use folders::state_folders;
pub(crate) use folders::{Kind, create_in_state, prune};

/// A name for a new run, which sorts by its start: `20261225-120806-123456-9f3a`.
pub(crate) fn new_run_id() -> String {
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
