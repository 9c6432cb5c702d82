//! Why work must stop. Each cause has one exit status, whichever tool was running.

use std::io;

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// Why work must stop. All but [`Killed`](Halt::Killed) end the whole call, and the engine reports them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Halt {
    /// A command was refused.
    Refused,
    /// The call ran out of time.
    TimedOut,
    /// The caller gave up.
    Cancelled,
    /// The call went over a limit.
    Limit(Limit),
    /// This job was sent the signal with this number.
    Killed(u8),
}

/// A limit on one call, with all that it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    /// Bytes held at once.
    Memory,
    /// Jobs and processes alive at once.
    Processes,
    /// Bytes written to files.
    Written,
    /// Files, folders and links made, by the whole run.
    Inodes,
}

impl Halt {
    /// The exit status that stands for it.
    pub fn status(self) -> u8 {
        match self {
            Halt::Refused => 126,
            Halt::TimedOut => 124,
            Halt::Cancelled => 130,
            Halt::Limit(_) => 137,
            Halt::Killed(signal) => signal.saturating_add(128),
        }
    }
}

impl From<Halt> for io::Error {
    fn from(_: Halt) -> io::Error {
        // Not EINTR, which `std` would retry for ever.
        Errno::CANCELED.into()
    }
}
