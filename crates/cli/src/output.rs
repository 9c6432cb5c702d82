//! Pinfold's own stdout and stderr. A reader that has gone is no reason to panic.

use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use anstyle::Style;
use pinfold_policy::printable;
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

/// The text as one line that neither a terminal nor a CI runner would obey, unless it began a line with `::`.
pub fn one_line(text: &str) -> String {
    // GitHub's and Azure's runners take `##[command]` and `##vso[command]` from anywhere in a line.
    printable(text.as_bytes())
        .replace("##[", "##\\[")
        .replace("##vso[", "##vso\\[")
}

pub fn path(path: &Path) -> String {
    one_line(&printable(path.as_os_str().as_bytes()))
}

/// The text in a style, if stdout is a terminal and `NO_COLOR` is not set.
pub fn paint(style: Style, text: &str) -> String {
    static HAS_COLOUR: LazyLock<bool> = LazyLock::new(|| {
        let is_off = std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty());
        !is_off
            && io::stdout().is_terminal()
            && std::env::var_os("TERM").is_none_or(|it| it != "dumb")
    });
    if *HAS_COLOUR {
        format!("{style}{text}{style:#}")
    } else {
        text.to_owned()
    }
}

/// "1 file", "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
