//! Numbers in arguments.

/// A decimal number. One that is too large counts as the largest.
pub fn parse_count(text: &[u8]) -> Option<u64> {
    let text = text.trim_ascii_start();
    let digits = text.strip_prefix(b"+").unwrap_or(text);
    if digits.is_empty() {
        return None;
    }
    digits.iter().try_fold(0u64, |sum, digit| {
        digit.is_ascii_digit().then(|| {
            sum.saturating_mul(10)
                .saturating_add(u64::from(digit - b'0'))
        })
    })
}

/// A decimal number that may be negative.
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    str::from_utf8(text.trim_ascii_start()).ok()?.parse().ok()
}

/// A count with one of GNU's suffixes: `b` is 512, `K` and `KiB` 1024, `KB` 1000, and so on.
pub fn parse_size(text: &[u8]) -> Option<u64> {
    let Some(at) = text.iter().position(u8::is_ascii_alphabetic) else {
        return parse_count(text);
    };
    let (digits, suffix) = text.split_at_checked(at)?;
    let count = if digits.is_empty() {
        1
    } else {
        parse_count(digits)?
    };
    let (letter, base) = match *suffix {
        [b'b'] => return Some(count.saturating_mul(512)),
        [letter] | [letter, b'i', b'B'] => (letter, 1024u64),
        [letter, b'B'] => (letter, 1000),
        _ => return None,
    };
    let power = b"KMGTPEZY"
        .iter()
        .position(|&unit| unit == letter.to_ascii_uppercase())?;
    Some(count.saturating_mul(base.saturating_pow(power as u32 + 1)))
}
