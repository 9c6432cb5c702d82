//! The tools for a policy's author. Nothing here enforces: a fault costs a wrong answer, not a right.

mod init;

pub use init::Starter;
