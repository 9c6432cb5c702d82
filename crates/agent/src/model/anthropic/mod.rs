//! Anthropic Messages.

mod assembly;
pub(super) mod request;

pub(super) use assembly::Assembly;
