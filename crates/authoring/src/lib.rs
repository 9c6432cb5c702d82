//! The tools for a policy's author. Nothing here enforces: a fault costs a wrong answer, not a right.

mod base;
mod init;
mod reason;
mod test;

pub use base::policy_at;
pub use init::Starter;
pub use reason::reason_words;
pub use test::{Case, Suite};
