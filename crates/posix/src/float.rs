//! Floating-point numbers as C reads them.

use crate::text::Cut;

/// `text` as a number, if that is all it is.
pub fn parse(text: &[u8]) -> Option<f64> {
    parse_prefix(text).and_then(|(value, rest)| rest.is_empty().then_some(value))
}

/// The number that `text` starts with, and the rest: `strtod`.
pub fn parse_prefix(text: &[u8]) -> Option<(f64, &[u8])> {
    let text = text.trim_ascii_start();
    let signs = usize::from(matches!(text, [b'+' | b'-', ..]));
    let body = text.after(signs);
    if let [b'0', b'x' | b'X', digits @ ..] = body
        && let Some((value, rest)) = parse_hexadecimal(digits)
    {
        return Some((
            if text.starts_with(b"-") {
                -value
            } else {
                value
            },
            rest,
        ));
    }
    let word = ["infinity", "inf", "nan"].into_iter().find(|word| {
        body.get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
    });
    let mut length = word.map_or(count_digits(body), str::len);
    if word.is_none() {
        if body.get(length) == Some(&b'.') {
            length += 1 + count_digits(body.after(length + 1));
        }
        length += exponent_length(body.after(length), b'e');
    }
    let (number, rest) = text.split_at(signs + length);
    Some((str::from_utf8(number).ok()?.parse().ok()?, rest))
}

/// How many decimal digits `text` starts with.
pub fn count_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

fn exponent_length(text: &[u8], letter: u8) -> usize {
    let start = 1 + usize::from(matches!(text, [_, b'+' | b'-', ..]));
    match text.get(start..).map(count_digits) {
        Some(digits @ 1..) if text.before(1).eq_ignore_ascii_case(&[letter]) => start + digits,
        _ => 0,
    }
}

fn parse_hexadecimal(mut text: &[u8]) -> Option<(f64, &[u8])> {
    let (mut value, mut power, mut has_point) = (None, 0i32, false);
    while let [byte, rest @ ..] = text {
        match char::from(*byte).to_digit(16) {
            Some(digit) => {
                value = Some(value.unwrap_or(0.0) * 16.0 + f64::from(digit));
                power = power.saturating_sub(4 * i32::from(has_point));
            }
            None if *byte == b'.' && !has_point => has_point = true,
            None => break,
        }
        text = rest;
    }
    let (exponent, rest) = text.split_at(exponent_length(text, b'p'));
    if let [_, digits @ ..] = exponent {
        power = power.saturating_add(str::from_utf8(digits).ok()?.parse().ok()?);
    }
    Some((value? * 2f64.powi(power), rest))
}
