//! Pinfold's own stdout and stderr. A reader that has gone is no reason to panic.

use std::io::{self, IsTerminal, Write};

use pinfold_policy::printable;
use serde::Serialize;

/// Says one line on stderr, with its control characters escaped.
pub fn notice(text: &str) {
    let line = match text.contains(char::is_control) {
        true => format!("pinfold: {}\n", printable(text.as_bytes())),
        false => format!("pinfold: {text}\n"),
    };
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

/// The text with nothing in it that a terminal would obey, but for newlines and tabs.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' | ' '..='~' => shown.push(character),
            _ => shown += &printable(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    shown
}

/// Prints a text as it is, and a newline.
pub fn write_line(text: &str) -> io::Result<()> {
    match writeln!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}
