//! Bash text to a tree.
//!
//! One pass of recursive descent over bytes, with `$(...)` parsed in place and nesting held to
//! [`MAX_DEPTH`]. A [`Parser`] yields one complete command at a time, as bash reads them, so that a
//! command can change how the next is read. [`parse`] reads a whole script at once.
//!
//! ```
//! let script = pinfold_syntax::parse(b"cat $(ls) | wc -l")?;
//! let mut programs = Vec::new();
//! script.visit(&mut |command| {
//!     if let pinfold_syntax::CommandKind::Simple(simple) = &command.kind {
//!         programs.extend(simple.program());
//!     }
//! });
//! assert_eq!(programs, [&b"cat"[..], b"ls", b"wc"]);
//! # Ok::<(), pinfold_syntax::Error>(())
//! ```

mod assignment;
mod command;
mod compound;
mod condition;
mod dollar;
mod error;
mod parser;
mod quoting;
mod redirect;
mod tree;
mod visit;
mod word;

pub use error::{Error, ErrorKind};
pub use parser::{Aliases, MAX_DEPTH, Parser, is_keyword, is_name, parse};
pub use tree::*;
pub use word::*;
