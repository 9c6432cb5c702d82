//! Why a command could not do its job.

use std::{fmt, io};

use crate::output;

pub const CANNOT_START: u8 = 125;
pub const REFUSED: u8 = 126;

/// Why a command could not do its job.
#[derive(Debug)]
pub enum Failure {
    /// The cause, and what to do about it.
    Message(String),
    /// A fault in a policy, which has a line to show.
    Policy(pinfold_policy::Error),
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Failure {
        Failure::Message(message.into())
    }

    /// Says it on stderr, and gives back the status.
    pub fn report(&self, status: u8) -> u8 {
        output::notice(&self.to_string());
        status
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Message(message) => message.fmt(out),
            Failure::Policy(error) => error.fmt(out),
        }
    }
}

impl From<pinfold_hosts::Error> for Failure {
    fn from(error: pinfold_hosts::Error) -> Failure {
        Failure::new(error.to_string())
    }
}

impl From<pinfold_policy::Error> for Failure {
    fn from(error: pinfold_policy::Error) -> Failure {
        Failure::Policy(error)
    }
}

impl From<pinfold_engine::Error> for Failure {
    fn from(error: pinfold_engine::Error) -> Failure {
        match error {
            pinfold_engine::Error::Policy(error) => Failure::Policy(error),
            other => Failure::new(other.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::new(error.to_string())
    }
}
