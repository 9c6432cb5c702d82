//! What the commands that search a tree share: directory listings and name patterns.

mod directory;
mod wildcard;

pub use directory::{Entry, list, push_name};
pub use wildcard::Wildcard;
