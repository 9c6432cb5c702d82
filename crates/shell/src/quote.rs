//! Quoting text so that bash reads it back unchanged, in each of the styles that bash prints.

use bstr::ByteSlice;

/// Whether the text holds something that only `$'...'` can show.
fn is_unprintable(text: &[u8]) -> bool {
    text.to_str()
        .map_or(true, |text| text.chars().any(char::is_control))
}

fn has_metacharacters(text: &[u8]) -> bool {
    text.iter()
        .any(|byte| b" \t\n'\"\\|&;()<>!{}*[?]^$`".contains(byte))
        || matches!(text.first(), Some(b'~' | b'#'))
        || text.contains_str("=~")
        || text.contains_str(":~")
}

fn ansi_c(text: &[u8]) -> Vec<u8> {
    let mut out = b"$'".to_vec();
    let octal = |bytes: &[u8], out: &mut Vec<u8>| {
        bytes
            .iter()
            .for_each(|byte| out.extend(format!("\\{byte:03o}").bytes()));
    };
    for chunk in ByteSlice::utf8_chunks(text) {
        for character in chunk.valid().chars() {
            let mut buffer = [0; 4];
            let bytes = character.encode_utf8(&mut buffer).as_bytes();
            let named = "\x07\x08\x1b\x0c\n\r\t\x0b\\'".find(character);
            match named.and_then(|index| b"abEfnrtv\\'".get(index)) {
                Some(&letter) => out.extend([b'\\', letter]),
                None if character.is_control() => octal(bytes, &mut out),
                None => out.extend_from_slice(bytes),
            }
        }
        octal(chunk.invalid(), &mut out);
    }
    out.push(b'\'');
    out
}

/// `'text'`, as `alias` and `trap` print.
pub(crate) fn single(text: &[u8]) -> Vec<u8> {
    if text == b"'" {
        return b"\\'".to_vec();
    }
    [b"'", text.replace("'", "'\\''").as_slice(), b"'"].concat()
}

/// As `${name@Q}` gives.
pub(crate) fn reusable(text: &[u8]) -> Vec<u8> {
    if is_unprintable(text) {
        ansi_c(text)
    } else {
        single(text)
    }
}

/// Quoted only if it must be, as `set` prints.
pub(crate) fn if_needed(text: &[u8]) -> Vec<u8> {
    if is_unprintable(text) || has_metacharacters(text) {
        reusable(text)
    } else {
        text.to_vec()
    }
}

/// As `set -x` prints a word.
pub(crate) fn traced(text: &[u8]) -> Vec<u8> {
    if text.is_empty() || has_metacharacters(text) {
        single(text)
    } else {
        if_needed(text)
    }
}

/// `"text"`, as `declare -p` prints.
pub(crate) fn double(text: &[u8]) -> Vec<u8> {
    if is_unprintable(text) {
        return ansi_c(text);
    }
    let mut out = vec![b'"'];
    escape_into(text, b"\"\\$`", &mut out);
    out.push(b'"');
    out
}

/// An associative array's key, as `declare -p` prints it.
pub(crate) fn key(text: &[u8]) -> Vec<u8> {
    let plain = !is_unprintable(text) && !has_metacharacters(text) && text != b"@";
    if plain { text.to_vec() } else { double(text) }
}

/// As `printf %q` gives.
pub(crate) fn backslashed(text: &[u8]) -> Vec<u8> {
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
pub(crate) fn escape_into(text: &[u8], special: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        if special.contains(&byte) {
            out.push(b'\\');
        }
        out.push(byte);
    }
}
