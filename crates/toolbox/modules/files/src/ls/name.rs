//! How `ls` shows one name: quotes, colour and the mark of its kind.

use toolbox_common::{characters, curly, quote, quote_if_needed};
use toolbox_sys::Kind;

use super::settings::Settings;

pub fn quoted(name: &[u8], settings: &Settings) -> Vec<u8> {
    match settings.quoting {
        "literal" if !settings.hides_controls => name.to_vec(),
        "literal" => {
            let shown =
                characters(name).map(|piece| piece.ok().filter(|c| !c.is_control()).unwrap_or('?'));
            shown.collect::<String>().into()
        }
        "shell" | "shell-escape" => {
            // Only in a message does a colon need quotes.
            let rest: Vec<u8> = name
                .iter()
                .map(|&byte| if byte == b':' { b'.' } else { byte })
                .collect();
            if quote_if_needed(&rest).as_bytes() == rest {
                name.to_vec()
            } else {
                quote(name).into()
            }
        }
        "shell-always" | "shell-escape-always" => quote(name).into(),
        "locale" => curly(name).into(),
        style => {
            let enclosed = curly(name);
            let mut inner = enclosed.chars();
            inner.next();
            inner.next_back();
            match style {
                "c" => format!("\"{}\"", inner.as_str().replace('"', "\\\"")).into(),
                _ => inner.as_str().replace(' ', "\\ ").into(),
            }
        }
    }
}

pub fn indicator(kind: Kind, mode: u32, settings: &Settings) -> &'static str {
    match (settings.indicator, kind) {
        ("none", _) => "",
        (_, Kind::Directory) => "/",
        ("slash", _) => "",
        ("classify", Kind::File) if mode & 0o111 != 0 => "*",
        (_, Kind::Symlink) => "@",
        (_, Kind::Fifo) => "|",
        (_, Kind::Socket) => "=",
        _ => "",
    }
}

/// GNU's built-in colours.
pub fn color(kind: Kind, mode: u32) -> Option<&'static str> {
    Some(match kind {
        Kind::Directory => "01;34",
        Kind::Symlink => "01;36",
        Kind::File if mode & 0o111 != 0 => "01;32",
        Kind::Fifo => "33",
        Kind::Socket => "01;35",
        Kind::CharDevice | Kind::BlockDevice => "01;33",
        Kind::File | Kind::Unknown => return None,
    })
}
