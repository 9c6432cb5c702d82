//! The ways to write a character after a backslash, and the characters of a text.

/// After a backslash, takes an escape such as `t` or `x41` off `rest`.
pub fn take(rest: &mut &[u8]) -> Option<u8> {
    let (letter, mut after) = rest.split_first()?;
    let byte = match letter {
        b'a' => 7,
        b't' => 9,
        b'n' | b'\n' => 10,
        b'v' => 11,
        b'f' => 12,
        b'r' => 13,
        b'x' => number(&mut after, 16, 2)?,
        b'd' => number(&mut after, 10, 3)?,
        b'o' => number(&mut after, 8, 3)?,
        b'c' => {
            after = after
                .strip_prefix(b"\\")
                .filter(|next| next.starts_with(b"\\"))
                .unwrap_or(after);
            after.split_off_first()?.to_ascii_uppercase() ^ 0x40
        }
        _ => return None,
    };
    *rest = after;
    Some(byte)
}

fn number(rest: &mut &[u8], radix: u32, most: usize) -> Option<u8> {
    let digits = rest
        .iter()
        .take(most)
        .map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, length) = digits.fold((0, 0), |(sum, length), digit| {
        (sum * radix + digit, length + 1)
    });
    *rest = rest.get(length..)?;
    (length > 0).then_some(value as u8)
}

/// `text` with its escapes replaced. An unknown one stands for its letter, after a backslash if
/// `keeps_unknown`.
pub fn expand(mut text: &[u8], keeps_unknown: bool) -> Vec<u8> {
    let mut expanded = Vec::with_capacity(text.len());
    while let Some(&byte) = text.split_off_first() {
        if byte != b'\\' {
            expanded.push(byte);
        } else if let Some(byte) = take(&mut text) {
            expanded.push(byte);
        } else {
            if keeps_unknown && !text.starts_with(b"\\") {
                expanded.push(b'\\');
            }
            expanded.extend(text.split_off_first());
        }
    }
    expanded
}

/// GNU replaces escapes before it reads a pattern, so that `\x5e` is an anchor.
pub fn expand_operators(mut pattern: &[u8]) -> Vec<u8> {
    let mut expanded = Vec::with_capacity(pattern.len());
    while let Some(&byte) = pattern.split_off_first() {
        let mut after = pattern;
        if byte != b'\\' {
            expanded.push(byte);
        } else if let Some(operator) =
            take(&mut after).filter(|byte| b"^$.*[]+?(){}|".contains(byte))
        {
            expanded.push(operator);
            pattern = after;
        } else {
            expanded.push(byte);
            expanded.extend(pattern.split_off_first());
        }
    }
    expanded
}

/// Each character of `text`, and each byte that is not part of one.
pub fn characters(mut text: &[u8], is_byte_locale: bool) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = text.first()?.leading_ones() as usize;
        let is_whole = |bytes| str::from_utf8(bytes).is_ok();
        let is_wide = length > 1 && !is_byte_locale && text.get(..length).is_some_and(is_whole);
        text.split_off(..if is_wide { length } else { 1 })
    })
}
