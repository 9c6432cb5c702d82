//! Text from a repository, kept plain for a terminal, a CI runner and Markdown.

use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use anstyle::Style;
use pinfold_policy::printable;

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

/// The text as one line that neither a terminal nor a CI runner would obey, unless it began a line with `::`.
pub fn one_line(text: &str) -> String {
    // GitHub's and Azure's runners take `##[command]` and `##vso[command]` from anywhere in a line.
    printable(text.as_bytes())
        .replace("##[", "##\\[")
        .replace("##vso[", "##vso\\[")
}

/// A path as such a line.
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

/// A code span that nothing in the text can end. The text must be one line.
pub fn code_span(text: &str) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}
