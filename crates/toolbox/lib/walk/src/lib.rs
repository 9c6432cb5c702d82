//! The one way in which the toolbox goes through a tree. It has no recursion and holds no descriptor,
//! so a tree may be as deep as paths allow.

mod directory;
mod walk;

pub use directory::{Entry, list, push_name};
pub use walk::{Named, Step, Walk};
