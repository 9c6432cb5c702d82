//! The undo journal: what each path was before a run first changed it, and what the run left there.
//!
//! The first is written before the change, and putting it back twice does no harm, so a run or an undo
//! that is killed at any moment can still be undone.

mod format;
mod reader;
mod snapshot;
mod undo;
mod writer;

pub use format::Shape;
pub use reader::{Changed, Journal};
pub use undo::Undone;
pub use writer::Recorder;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use sha2::{Digest, Sha256};

/// A journal is named `RUN.TAG`, so that those of one workspace are found without opening the rest.
fn workspace_tag(workspace: &Path) -> String {
    let digest = Sha256::digest(workspace.as_os_str().as_bytes());
    super::hex(digest.get(..8).unwrap_or_default())
}
