//! The `wasi` crate.
