//! printf's `%f`, `%e` and `%g`.

/// The digits of a number without its sign, as C prints them.
pub(super) fn format(number: f64, letter: u8, precision: usize, alternate: bool) -> String {
    let text = match letter.to_ascii_lowercase() {
        _ if number.is_nan() => "nan".into(),
        _ if number.is_infinite() => "inf".into(),
        b'f' => with_point(format!("{number:.precision$}"), alternate),
        b'e' => {
            let (mantissa, exponent) = scientific(number, precision);
            format!("{}e{exponent:+03}", with_point(mantissa, alternate))
        }
        _ => general(number, precision.max(1), alternate),
    };
    if letter.is_ascii_uppercase() {
        text.to_ascii_uppercase()
    } else {
        text
    }
}

fn with_point(mut digits: String, always: bool) -> String {
    if always && !digits.contains('.') {
        digits.push('.');
    }
    digits
}

fn scientific(number: f64, precision: usize) -> (String, i64) {
    let text = format!("{number:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.into(), exponent.parse().unwrap_or(0))
}

fn general(number: f64, significant: usize, alternate: bool) -> String {
    let tidy = |digits: String| match digits.contains('.') && !alternate {
        true => digits.trim_end_matches('0').trim_end_matches('.').into(),
        false => with_point(digits, alternate),
    };
    let (mantissa, exponent) = scientific(number, significant - 1);
    match usize::try_from(significant as i64 - 1 - exponent) {
        Ok(places) if exponent >= -4 => tidy(format!("{number:.places$}")),
        _ => format!("{}e{exponent:+03}", tidy(mantissa)),
    }
}

/// The number that the text starts with, and its length.
pub(super) fn parse(text: &[u8]) -> (f64, usize) {
    let numeric = text
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
        .take(400)
        .count();
    let parse = |length| {
        Some((
            std::str::from_utf8(text.get(..length)?)
                .ok()?
                .parse()
                .ok()?,
            length,
        ))
    };
    (1..=numeric).rev().find_map(parse).unwrap_or((0.0, 0))
}
