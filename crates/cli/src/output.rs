//! Pinfold's own stdout and stderr. A reader that has gone is no reason to panic.

use std::io::{self, IsTerminal, Write};

pub use pinfold_report::text::{counted, inert, one_line, path};
use serde::Serialize;

/// Says one line on stderr, with its control characters escaped.
pub fn notice(text: &str) {
    let line = format!("pinfold: {}\n", one_line(text));
    // There is nowhere left to report a failure of stderr.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Prints a text as whole lines. On a terminal, its control characters are escaped.
pub fn print(text: &str) -> io::Result<()> {
    let text = text.strip_suffix('\n').unwrap_or(text);
    match io::stdout().is_terminal() {
        true => write_line(&inert(text)),
        false => write_line(text),
    }
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    write_line(&serde_json::to_string(value)?)
}

/// Prints a text as it is, and a newline.
pub fn write_line(text: &str) -> io::Result<()> {
    match writeln!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}
