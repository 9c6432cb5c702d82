//! Backslash escapes, in the four dialects that bash has.

use crate::text::take_number;

/// Which escapes count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Escapes {
    /// `$'...'`: `\cX` is a control character.
    AnsiC,
    /// `echo -e`: octal needs a leading 0, and `\c` ends the output.
    Echo,
    /// An argument of printf's `%b`: like `echo -e`, but the 0 is optional.
    Argument,
    /// printf's format.
    Format,
}

/// Appends `text` to `out` with its escapes decoded, which never makes it longer.
/// Returns false if a `\c` cut it short.
pub fn unescape(mut text: &[u8], dialect: Escapes, out: &mut Vec<u8>) -> bool {
    while let Some((&byte, rest)) = text.split_first() {
        text = rest;
        let (b'\\', Some((&letter, after))) = (byte, rest.split_first()) else {
            out.push(byte);
            continue;
        };
        text = after;
        let quotes = matches!(dialect, Escapes::AnsiC | Escapes::Format);
        match letter {
            b'a' => out.push(7),
            b'b' => out.push(8),
            b'e' | b'E' => out.push(27),
            b'f' => out.push(12),
            b'n' => out.push(b'\n'),
            b'r' => out.push(b'\r'),
            b't' => out.push(b'\t'),
            b'v' => out.push(11),
            b'\\' => out.push(b'\\'),
            b'\'' | b'"' | b'?' if quotes => out.push(letter),
            b'c' if !quotes => return false,
            b'c' if dialect == Escapes::AnsiC && !text.is_empty() => {
                let (&control, after) = text.split_first().unwrap_or((&0, text));
                text = match after {
                    [b'\\', tail @ ..] if control == b'\\' => tail,
                    _ => after,
                };
                out.push(if control == b'?' { 127 } else { control & 31 });
            }
            b'0' if !quotes => out.push(take_number(&mut text, 8, 3).unwrap_or(0) as u8),
            b'0'..=b'7' if dialect != Escapes::Echo => {
                text = rest;
                out.push(take_number(&mut text, 8, 3).unwrap_or(0) as u8);
            }
            b'x' | b'u' | b'U' => {
                let most = match letter {
                    b'x' => 2,
                    b'u' => 4,
                    _ => 8,
                };
                match take_number(&mut text, 16, most) {
                    Some(value) if letter == b'x' => out.push(value as u8),
                    Some(value) => push_code_point(value, out),
                    None => out.extend([b'\\', letter]),
                }
            }
            _ => out.extend([b'\\', letter]),
        }
    }
    true
}

/// The original UTF-8, which like bash also encodes surrogates and values up to 31 bits.
fn push_code_point(value: u32, out: &mut Vec<u8>) {
    let continuations = match value {
        0..0x80 => return out.push(value as u8),
        0x80..0x800 => 1,
        0x800..0x1_0000 => 2,
        0x1_0000..0x20_0000 => 3,
        0x20_0000..0x400_0000 => 4,
        0x400_0000..0x8000_0000 => 5,
        _ => return,
    };
    out.push((0xff80_u32 >> continuations) as u8 | (value >> (6 * continuations)) as u8);
    for shift in (0..continuations).rev() {
        out.push(0x80 | ((value >> (6 * shift)) as u8 & 0x3f));
    }
}
