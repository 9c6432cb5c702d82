//! A program's text to a tree.

mod expression;
mod lexer;
mod parser;
mod tree;

pub use lexer::{is_name, unescape};
pub use parser::parse;
pub use tree::*;
