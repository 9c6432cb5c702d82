//! What Grep and Glob share: a parallel walk through the gate, and its results in order.

mod findings;
mod ignores;
mod walk;

pub(crate) use findings::{Finding, Findings};
pub(crate) use walk::{Skipped, Walk};
