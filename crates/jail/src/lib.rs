//! The `jail` crate.
