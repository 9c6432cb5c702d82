//! Floating-point numbers as C reads and prints them.

/// `text` as a number, if that is all it is.
pub fn parse(text: &[u8]) -> Option<f64> {
    parse_prefix(text).and_then(|(value, rest)| rest.is_empty().then_some(value))
}

/// The number that `text` starts with, and the rest: `strtod`.
pub fn parse_prefix(text: &[u8]) -> Option<(f64, &[u8])> {
    let text = text.trim_ascii_start();
    let signs = usize::from(matches!(text, [b'+' | b'-', ..]));
    let body = &text[signs..];
    if let [b'0', b'x' | b'X', digits @ ..] = body
        && let Some((value, rest)) = parse_hexadecimal(digits)
    {
        return Some((if text[0] == b'-' { -value } else { value }, rest));
    }
    let word = ["infinity", "inf", "nan"].into_iter().find(|word| {
        body.get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
    });
    let mut length = word.map_or(count_digits(body), str::len);
    if word.is_none() {
        if body.get(length) == Some(&b'.') {
            length += 1 + count_digits(&body[length + 1..]);
        }
        length += exponent_length(&body[length..], b'e');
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
        Some(digits @ 1..) if text[0].eq_ignore_ascii_case(&letter) => start + digits,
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

/// One `printf` directive for a float: `%f`, `%e` or `%g`.
#[derive(Default)]
pub struct Directive {
    pub flags: Vec<u8>,
    pub width: usize,
    pub precision: Option<u16>,
    pub letter: u8,
}

impl Directive {
    pub fn format(&self, value: f64) -> String {
        let has = |flag| self.flags.contains(&flag);
        let mut body = self.digits(value.abs());
        if self.letter.is_ascii_uppercase() {
            body.make_ascii_uppercase();
        }
        let sign = match () {
            () if value.is_sign_negative() => "-",
            () if has(b'+') => "+",
            () if has(b' ') => " ",
            () => "",
        };
        let missing = self.width.saturating_sub(sign.len() + body.len());
        if has(b'-') {
            [sign, &body, &" ".repeat(missing)].concat()
        } else if has(b'0') && value.is_finite() {
            [sign, &"0".repeat(missing), &body].concat()
        } else {
            [&" ".repeat(missing), sign, &body].concat()
        }
    }

    fn digits(&self, value: f64) -> String {
        if !value.is_finite() {
            return if value.is_nan() { "nan" } else { "inf" }.to_owned();
        }
        let precision = usize::from(self.precision.unwrap_or(6));
        let scientific = |precision: usize| {
            let text = format!("{value:.precision$e}");
            let (mantissa, power) = text.split_once('e').unwrap_or_default();
            (mantissa.to_owned(), power.parse::<i32>().ok())
        };
        let keeps_point = self.flags.contains(&b'#');
        let (mut text, power) = match self.letter.to_ascii_lowercase() {
            b'f' => (format!("{value:.precision$}"), None),
            b'e' => scientific(precision),
            _ => {
                let last = precision.max(1) as i32 - 1;
                let (mut text, mut power) = scientific(last as usize);
                if let Some(power) = power.take_if(|power| (-4..=last).contains(power)) {
                    text = format!("{value:.*}", (last - power) as usize);
                }
                if !keeps_point && text.contains('.') {
                    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
                }
                (text, power)
            }
        };
        if keeps_point && !text.contains('.') {
            text.push('.');
        }
        match power {
            Some(power) => format!("{text}e{power:+03}"),
            None => text,
        }
    }
}
