//! What every toolbox command shares: the multi-call `main`, GNU-style options, glibc's error
//! texts, buffered standard output and a line reader.

mod failure;
mod input;
mod options;
mod output;
mod quote;
mod run;
mod size;

pub use failure::{Context, Failure, Result, error_text, is_cross_device, is_link_loop};
pub use input::{Reader, lines, strip_end};
pub use options::{Args, Parsed, choose};
pub use output::Stdout;
pub use quote::{curly, lossy, quote, quote_if_needed};
pub use run::{Tool, is_byte_locale, main, tool_name, warn, warn_io};
pub use size::{parse_count, parse_size};
