//! What every toolbox command shares: the multi-call `main`, GNU-style options, glibc's error
//! texts, buffered standard output and a line reader.

mod character;
mod failure;
mod input;
pub mod mode;
mod options;
mod output;
mod quote;
mod random;
mod run;
mod size;
mod version;

pub use character::{char_width, characters, text_width};
pub use failure::{
    Context, Failure, Result, error_text, is_cross_device, is_link_loop, is_not_empty,
};
pub use input::{Reader, each_input, lines, read_all, strip_end};
pub use options::{Args, Parsed, choose};
pub use output::Stdout;
pub use pinfold_posix::quote::gnu::{quote, quote_if_needed};
pub use quote::{curly, lossy};
pub use random::Random;
pub use run::{Tool, is_byte_locale, main, tool_name, warn, warn_io};
pub use size::{parse_count, parse_integer, parse_size};
pub use version::push_version_key;
