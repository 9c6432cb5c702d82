//! Numbers to and from text.

/// The powers of ten that a double holds exactly, as far as 15 digits need them.
const POWERS: [f64; 16] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
];

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// The decimal number at the start of `text`, and what follows it.
#[inline]
pub fn scan(text: &[u8]) -> Option<(f64, &[u8])> {
    let text = &text[text.iter().take_while(|byte| is_space(byte)).count()..];
    let first = *text.first()?;
    let mut at = usize::from(matches!(first, b'+' | b'-'));
    let mut digits = 0u64;
    let mut take_digits = |at: &mut usize| {
        let start = *at;
        while let Some(digit @ b'0'..=b'9') = text.get(*at) {
            digits = digits
                .wrapping_mul(10)
                .wrapping_add(u64::from(digit - b'0'));
            *at += 1;
        }
        *at - start
    };
    let whole = take_digits(&mut at);
    let mut decimals = 0;
    if text.get(at) == Some(&b'.') {
        at += 1;
        decimals = take_digits(&mut at);
    }
    if whole + decimals == 0 {
        return scan_special(text);
    }
    if whole + decimals >= POWERS.len() || matches!(text.get(at), Some(b'e' | b'E')) {
        return scan_long(text, at);
    }
    // Both operands are exact, so the quotient is rounded correctly.
    let size = digits as i64 as f64 / POWERS[decimals];
    Some((if first == b'-' { -size } else { size }, &text[at..]))
}

fn scan_long(text: &[u8], mut end: usize) -> Option<(f64, &[u8])> {
    if let Some([b'e' | b'E', exponent @ ..]) = text.get(end..) {
        let sign = usize::from(matches!(exponent.first(), Some(b'+' | b'-')));
        let digits = exponent
            .iter()
            .skip(sign)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        if digits > 0 {
            end += 1 + sign + digits;
        }
    }
    let (number, rest) = text.split_at_checked(end)?;
    Some((str::from_utf8(number).ok()?.parse().ok()?, rest))
}

/// Only with a sign, so that a word such as "nancy" or "info" stays zero.
fn scan_special(text: &[u8]) -> Option<(f64, &[u8])> {
    let [sign @ (b'+' | b'-'), word @ ..] = text.trim_ascii_end() else {
        return None;
    };
    let size = match word.first()? | 0x20 {
        b'i' if word.eq_ignore_ascii_case(b"inf") => f64::INFINITY,
        b'n' if word.eq_ignore_ascii_case(b"nan") => f64::NAN,
        _ => return None,
    };
    Some((size.copysign(if *sign == b'-' { -1.0 } else { 1.0 }), &[]))
}

/// The value of `text` in arithmetic.
pub fn prefix(text: &[u8]) -> f64 {
    scan(text).map_or(0.0, |(number, _)| number)
}

/// The value of `text`, if all of it looks like a number.
pub fn whole(text: &[u8]) -> Option<f64> {
    scan(text).and_then(|(number, rest)| rest.iter().all(is_space).then_some(number))
}

/// Like [`scan`], but `0x` starts a hexadecimal number and `0` an octal one.
pub fn scan_with_base(text: &[u8]) -> Option<(f64, &[u8])> {
    let in_base = |digits: &[u8], base| {
        let values = digits
            .iter()
            .map_while(|&byte| char::from(byte).to_digit(base));
        values.fold((0.0, 0), |(sum, count), digit| {
            (sum * f64::from(base) + f64::from(digit), count + 1)
        })
    };
    match text {
        [b'0', b'x' | b'X', digits @ ..] if digits.first().is_some_and(u8::is_ascii_hexdigit) => {
            let (number, count) = in_base(digits, 16);
            Some((number, &digits[count..]))
        }
        [b'0', ..] => match in_base(text, 8) {
            (_, count) if matches!(text.get(count), Some(b'8' | b'9' | b'.' | b'e' | b'E')) => {
                scan(text)
            }
            (number, count) => Some((number, &text[count..])),
        },
        _ => scan(text),
    }
}

/// `number` as an integer, if it is one that fits.
#[inline]
pub fn as_integer(number: f64) -> Option<i64> {
    let integer = number as i64;
    (integer as f64 == number && integer != i64::MAX).then_some(integer)
}

pub fn push_integer(out: &mut Vec<u8>, integer: i64) {
    if integer < 0 {
        out.push(b'-');
    }
    pinfold_posix::printf::push_digits(out, integer.unsigned_abs());
}

pub fn integer_text(integer: i64) -> Vec<u8> {
    let mut text = Vec::new();
    push_integer(&mut text, integer);
    text
}

/// Writes an integer as such, and any other number by `format`, which is CONVFMT or OFMT.
pub fn push(out: &mut Vec<u8>, number: f64, format: &[u8]) {
    match as_integer(number) {
        Some(integer) => push_integer(out, integer),
        None if number.fract() == 0.0 => crate::printf::number(out, b"%.0f", number),
        None => crate::printf::number(out, format, number),
    }
}
