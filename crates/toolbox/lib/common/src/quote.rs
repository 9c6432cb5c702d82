//! Names in messages, quoted as GNU's tools quote them.

use std::borrow::Cow;

/// `bytes` as text, with a replacement character for whatever is not UTF-8.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// A file name quoted for the shell, always: `cannot open 'x'`.
pub fn quote(name: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(name)
        && text.contains('\'')
        && !text.contains(|c: char| c.is_control() || "!\"$&()*;<=>?[\\^`|".contains(c))
    {
        return format!("\"{text}\"");
    }
    let mut quoted = String::from("'");
    let mut is_escaping = false;
    for piece in pieces(name) {
        match piece {
            Ok('\'') => quoted.push_str("'\\''"),
            Ok(character) => {
                quoted.push_str(if is_escaping { "''" } else { "" });
                quoted.push(character);
            }
            Err(byte) => {
                quoted.push_str(if is_escaping { "" } else { "'$'" });
                push_escape(&mut quoted, byte);
            }
        }
        is_escaping = piece.is_err();
    }
    quoted + "'"
}

/// A file name quoted only if the shell would need it: `cat: x: Is a directory`.
pub fn quote_if_needed(name: &[u8]) -> String {
    let is_special = |c: char| c.is_control() || " !\"$&'()*:;<=>?[\\^`|".contains(c);
    match str::from_utf8(name) {
        Ok(text)
            if !(text.is_empty() || text.starts_with(['#', '~']) || text.contains(is_special)) =>
        {
            text.to_owned()
        }
        _ => quote(name),
    }
}

/// Any other argument: `invalid number ‘x’`.
pub fn curly(text: &[u8]) -> String {
    let (open, close) = if crate::is_byte_locale() {
        ('\'', '\'')
    } else {
        ('‘', '’')
    };
    let mut quoted = String::from(open);
    for piece in pieces(text) {
        match piece {
            Ok('\\') => quoted.push_str("\\\\"),
            Ok(character) => quoted.push(character),
            Err(byte) => push_escape(&mut quoted, byte),
        }
    }
    quoted.push(close);
    quoted
}

/// Each printable character, and each byte of anything else.
fn pieces(text: &[u8]) -> Vec<Result<char, u8>> {
    let mut pieces = Vec::new();
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() {
                pieces.extend(character.encode_utf8(&mut [0; 4]).bytes().map(Err));
            } else {
                pieces.push(Ok(character));
            }
        }
        pieces.extend(chunk.invalid().iter().copied().map(Err));
    }
    pieces
}

fn push_escape(text: &mut String, byte: u8) {
    text.push('\\');
    match b"abtnvfr".get(usize::from(byte.wrapping_sub(7))) {
        Some(&letter) => text.push(letter.into()),
        None => text.extend([6, 3, 0].map(|shift| char::from(b'0' + (byte >> shift & 7)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_so_that_the_shell_reads_the_name_back() {
        assert_eq!(quote_if_needed("café.txt".as_bytes()), "café.txt");
        assert_eq!(quote_if_needed(b"a b"), "'a b'");
        assert_eq!(quote(b"it's"), "\"it's\"");
        assert_eq!(quote(b"a\nb\xff"), r"'a'$'\n''b'$'\377'");
    }
}
