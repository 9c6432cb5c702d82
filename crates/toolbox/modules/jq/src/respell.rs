//! Respells what jaq's lexer and parser would refuse, or would lose.

use std::fmt::Write;

/// A parenthesis that is not closed yet.
#[derive(PartialEq)]
enum Open {
    Plain,
    WithAlternative,
    Interpolation,
}

/// The same program with the same lines.
pub fn respell(source: &str) -> String {
    let (mut out, mut rest) = (String::with_capacity(source.len()), source);
    let (mut open, mut is_in_string) = (Vec::new(), false);
    while let Some(first) = rest.chars().next() {
        let span = |test: fn(char) -> bool| rest.find(|it| !test(it)).unwrap_or(rest.len());
        let mut length = first.len_utf8();
        let mut new = None;
        match first {
            '"' => is_in_string = !is_in_string,
            '\\' if is_in_string && rest.starts_with("\\(") => {
                open.push(Open::Interpolation);
                (length, is_in_string) = (2, false);
            }
            '\\' if is_in_string => match surrogate_pair(rest) {
                Some(character) => (length, new) = (12, Some(character.to_string())),
                None => length = rest.ceil_char_boundary(2),
            },
            _ if is_in_string => {}
            '#' => length = span(|it| it != '\n'),
            '(' => open.push(Open::Plain),
            '/' if rest.starts_with("//") => {
                if let Some(last @ Open::Plain) = open.last_mut() {
                    *last = Open::WithAlternative;
                }
            }
            ')' => {
                let closed = open.pop();
                is_in_string = closed == Some(Open::Interpolation);
                // The tree has no parentheses, so those that `rewrite` must not regroup get a pipe.
                if closed == Some(Open::WithAlternative)
                    || !is_in_string && word(rest[1..].trim_start()) == "as"
                {
                    out.push_str("|.");
                }
            }
            '.' | '0'..='9' if let Some((taken, text)) = number(rest) => {
                (length, new) = (taken, Some(text));
            }
            '$' | '_' | 'a'..='z' | 'A'..='Z' => {
                length = 1 + word(&rest[1..]).len();
                // On the first line the variable is right, and may be an object's key too.
                if rest[..length] == *"$__loc__"
                    && out.contains('\n')
                    && !out.trim_end().ends_with('{')
                {
                    let line = out.matches('\n').count() + 1;
                    new = Some(format!("($__loc__ | .line = {line})"));
                }
            }
            _ => {}
        }
        out.push_str(new.as_deref().unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    out
}

fn word(text: &str) -> &str {
    let is_inside = |it: char| it.is_ascii_alphanumeric() || it == '_';
    text.split(|it| !is_inside(it)).next().unwrap_or_default()
}

/// The length of the digits and the point at the start, and the same with a digit on both sides of it.
fn number(text: &str) -> Option<(usize, String)> {
    let digits = |text: &'_ str| text.bytes().take_while(u8::is_ascii_digit).count();
    let (whole, rest) = text.split_at(digits(text));
    let fraction = rest.strip_prefix('.').map(|rest| &rest[..digits(rest)]);
    let mut new = String::from(if whole.is_empty() { "0" } else { whole });
    match fraction {
        None | Some("") if whole.is_empty() => return None,
        None | Some("") => {}
        Some(fraction) => write!(new, ".{fraction}").ok()?,
    }
    Some((whole.len() + fraction.map_or(0, |it| it.len() + 1), new))
}

/// The character that `text` starts with, if it is written as two escapes.
fn surrogate_pair(text: &str) -> Option<char> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let character = char::decode_utf16([unit(0)?, unit(6)?]).next()?.ok()?;
    (character.len_utf16() == 2).then_some(character)
}
