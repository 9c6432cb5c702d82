//! Why an engine could not be made.

use std::io;
use std::path::PathBuf;

pub(crate) use pinfold_records::plainly;

/// Why an engine could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The policy is bad, or lacks the agent that was named.
    #[error(transparent)]
    Policy(#[from] pinfold_policy::Error),
    /// The workspace is not there, or is closed to this user.
    #[error("cannot open the workspace {}: {source}", path.display())]
    Workspace {
        /// Its path.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The audit log cannot be written, and nothing runs unlogged.
    #[error("cannot write the audit log: {}", plainly(.0))]
    Audit(io::Error),
}
