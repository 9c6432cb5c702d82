//! The undo journal: what each path was before a call changed it, and what the call left there.
//!
//! The first is written before the change, and putting it back twice does no harm, so a run or an undo
//! that is killed at any moment can still be undone. An undo writes a journal too, which `redo` undoes.

mod build_output;
mod changes;
mod clock;
mod format;
mod history;
mod reader;
mod recorder;
mod saves;
mod snapshot;
mod undo;
mod writer;

pub use changes::{Changed, Changes, Contents};
pub use format::Shape;
pub use history::Choice;
pub use recorder::{Recorder, Refusal};
pub use undo::Undone;
