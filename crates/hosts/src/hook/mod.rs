//! Claude Code's PreToolUse hook: decisions on calls that another program will carry out.

mod event;
mod reply;
mod rule;
mod scan;
mod session;

pub use event::Event;
pub use reply::{reply, shell_line};
pub use rule::{Intent, Ruling, rule};
pub use session::Session;
