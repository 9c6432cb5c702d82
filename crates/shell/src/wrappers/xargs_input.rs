//! Cutting the input of `xargs` into items.

use pinfold_gate::{Context, Stream};

use crate::builtins::input::Input;
use crate::text::reason;

/// What ends an item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Separator {
    /// Blanks and newlines, with quotes and backslashes.
    Blanks,
    /// Newlines, with quotes and backslashes.
    Lines,
    /// This byte alone.
    Byte(u8),
}

pub(super) struct Item {
    pub(super) text: Vec<u8>,
    pub(super) ends_line: bool,
}

pub(super) struct Items {
    input: Input,
    separator: Separator,
    longest: usize,
}

impl Items {
    pub(super) fn new(stream: Stream, separator: Separator, longest: usize) -> Items {
        Items {
            input: Input::greedy(stream),
            separator,
            longest,
        }
    }

    /// The next item. The error is a message; after one, look for a halt.
    pub(super) fn next(&mut self, cx: &Context) -> Result<Option<Item>, String> {
        let (mut text, mut begun, mut quote, mut escaping) = (Vec::new(), false, None, false);
        loop {
            if text.len() > self.longest {
                return Err("argument line too long".into());
            }
            let byte = self
                .input
                .next(cx)
                .map_err(|error| format!("read error: {}", reason(&error)))?;
            let byte = match (byte, quote) {
                (None | Some(b'\n'), Some(open)) => {
                    let name = if open == b'"' { "double" } else { "single" };
                    return Err(format!(
                        "unmatched {name} quote; by default quotes are special to xargs unless you use the -0 option"
                    ));
                }
                (None, None) => {
                    return Ok(begun.then_some(Item {
                        text,
                        ends_line: true,
                    }));
                }
                (Some(byte), _) => byte,
            };
            match (byte, self.separator) {
                (_, Separator::Byte(end)) if byte == end => {
                    return Ok(Some(Item {
                        text,
                        ends_line: true,
                    }));
                }
                (0, _) => return Err(
                    "a NUL character occurred in the input; did you mean to use the --null option?"
                        .into(),
                ),
                (_, Separator::Byte(_)) => text.push(byte),
                _ if std::mem::take(&mut escaping) => text.push(byte),
                _ if quote == Some(byte) => quote = None,
                _ if quote.is_some() => text.push(byte),
                (b' ' | b'\t'..=b'\r', _) if !begun => continue,
                (b'\n', _) | (b' ' | b'\t', Separator::Blanks) => {
                    return Ok(Some(Item {
                        text,
                        ends_line: byte == b'\n',
                    }));
                }
                (b'\\', _) => escaping = true,
                (b'\'' | b'"', _) => quote = Some(byte),
                _ => text.push(byte),
            }
            begun = true;
        }
    }
}
