//! Quoting text so that bash reads it back unchanged, in each of the styles that bash prints.

use memchr::memmem;

use super::{pieces, push_escape};

/// Whether the text holds something that only `$'...'` can show.
fn is_unprintable(text: &[u8]) -> bool {
    str::from_utf8(text).map_or(true, |text| text.chars().any(char::is_control))
}

fn has_metacharacters(text: &[u8]) -> bool {
    text.iter()
        .any(|byte| b" \t\n'\"\\|&;()<>!{}*[?]^$`".contains(byte))
        || matches!(text.first(), Some(b'~' | b'#'))
        || memmem::find(text, b"=~").is_some()
        || memmem::find(text, b":~").is_some()
}

fn ansi_c(text: &[u8]) -> Vec<u8> {
    let mut out = String::from("$'");
    for piece in pieces(text) {
        match piece {
            Ok(special @ ('\\' | '\'')) => out.extend(['\\', special]),
            Ok(character) => out.push(character),
            Err(0x1b) => out.push_str("\\E"),
            Err(byte) => push_escape(&mut out, byte),
        }
    }
    (out + "'").into_bytes()
}

/// `'text'`, as `alias` and `trap` print.
pub fn single(text: &[u8]) -> Vec<u8> {
    if text == b"'" {
        return b"\\'".to_vec();
    }
    super::single(text)
}

/// As `${name@Q}` gives.
pub fn reusable(text: &[u8]) -> Vec<u8> {
    if is_unprintable(text) {
        ansi_c(text)
    } else {
        single(text)
    }
}

/// Quoted only if it must be, as `set` prints.
pub fn if_needed(text: &[u8]) -> Vec<u8> {
    if is_unprintable(text) || has_metacharacters(text) {
        reusable(text)
    } else {
        text.to_vec()
    }
}

/// As `set -x` prints a word.
pub fn traced(text: &[u8]) -> Vec<u8> {
    if text.is_empty() || has_metacharacters(text) {
        single(text)
    } else {
        if_needed(text)
    }
}

/// `"text"`, as `declare -p` prints.
pub fn double(text: &[u8]) -> Vec<u8> {
    if is_unprintable(text) {
        return ansi_c(text);
    }
    let mut out = vec![b'"'];
    escape_into(text, b"\"\\$`", &mut out);
    out.push(b'"');
    out
}

/// An associative array's key, as `declare -p` prints it.
pub fn key(text: &[u8]) -> Vec<u8> {
    let plain = !is_unprintable(text) && !has_metacharacters(text) && text != b"@";
    if plain { text.to_vec() } else { double(text) }
}

/// As `printf %q` gives.
pub fn backslashed(text: &[u8]) -> Vec<u8> {
    if text.is_empty() || is_unprintable(text) {
        return reusable(text);
    }
    let mut out = Vec::with_capacity(text.len());
    let mut previous = None;
    for &byte in text {
        if b" '\"\\|&;()<>!{}*[?]^$`,".contains(&byte)
            || (byte == b'#' && previous.is_none())
            || (byte == b'~' && matches!(previous, None | Some(b'=' | b':')))
        {
            out.push(b'\\');
        }
        out.push(byte);
        previous = Some(byte);
    }
    out
}

/// Appends `text` with a backslash before each of the `special` bytes.
pub fn escape_into(text: &[u8], special: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        if special.contains(&byte) {
            out.push(b'\\');
        }
        out.push(byte);
    }
}
