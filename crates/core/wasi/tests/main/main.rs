//! The runtime, driven by generated modules and by the toolbox.
#![expect(
    clippy::disallowed_methods,
    clippy::indexing_slicing,
    clippy::unwrap_used,
    reason = "tests set their scene from outside the gate, and stop if they cannot"
)]

mod cache;
mod calls;
mod imports;
mod limits;
mod raw_calls;
mod stage;
mod toolbox;
mod wasm;
