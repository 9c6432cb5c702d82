//! `seq`. It counts in exact decimals where they fit, so that `0.1` steps do not drift.

use pinfold_posix::decimal::LongDouble;
use pinfold_posix::float::{self, count_digits};
use pinfold_posix::printf::{Float, Spec};
use toolbox_common::{Args, Failure, Result, Stdout, Tool, curly, parse_integer};

pub const TOOL: Tool = Tool::new("seq", run, "[-w | -f FORMAT] [-s TEXT] [FIRST [STEP]] LAST");

/// Beyond this, widths and precisions are taken for mistakes.
const MOST_DIGITS: u16 = 5000;

fn run(mut args: Args) -> Result<u8> {
    end_options_at_negative_number(&mut args.words);
    let parsed = args.parse("+ f|format= s|separator= w|equal-width")?;
    parsed.expect_operands(1, 3)?;
    let format = parsed.value("f").map(Format::parse).transpose()?;
    if format.is_some() && parsed.has("w") {
        return Err(Failure::usage(
            "format string may not be specified when printing equal width strings",
        ));
    }
    let (first, step, last): (&[u8], &[u8], &[u8]) = match parsed.operands.as_slice() {
        [first, step, last] => (first, step, last),
        [first, last] => (first, b"1", last),
        other => (b"1", b"1", other.first().map_or(b"", Vec::as_slice)),
    };
    let step_text = step;
    let (first, step, last) = (
        Number::parse(first)?,
        Number::parse(step)?,
        Number::parse(last)?,
    );
    if step.value == 0.0 {
        return Err(Failure::usage(format!(
            "invalid Zero increment value: {}",
            curly(step_text)
        )));
    }
    let precision = first.precision.max(step.precision);
    let width = match parsed.has("w") {
        true => first.width.max(last.width) + usize::from(precision + precision.min(1)),
        false => 0,
    };
    let is_plain = format.is_none();
    let format = format.unwrap_or(Format {
        spec: Spec {
            pads_with_zeros: true,
            width,
            precision: Some(precision.into()),
            ..Spec::default()
        },
        letter: b'f',
        ..Format::default()
    });
    let mut list = List {
        separator: parsed.value("s").unwrap_or(b"\n"),
        is_started: false,
    };
    let end = last.scaled(precision, step.value > 0.0);
    if let (Some(mut next), Some(by), Some(end)) = (
        first.scaled(precision, true),
        step.scaled(precision, true),
        end,
    ) {
        if is_plain
            && precision == 0
            && width == 0
            && by == 1
            && next <= end
            && first.value.is_sign_positive()
        {
            count_up(next, end - next, list.separator);
            return Ok(0);
        }
        let mut is_negative_zero = next == 0 && first.value.is_sign_negative();
        while if by > 0 { next <= end } else { next >= end } {
            list.next();
            match u64::try_from(next) {
                _ if std::mem::take(&mut is_negative_zero) => format.print(&-0.0),
                Ok(small) if is_plain && precision == 0 && width == 0 => Stdout.number(small, 0),
                _ if is_plain => print_decimal(next, precision.into(), width),
                _ => match LongDouble::parse(format!("{next}e-{precision}").as_bytes()) {
                    Some(value) => format.print(&value),
                    None => format.print(&0.0),
                },
            }
            let Some(sum) = next.checked_add(by) else {
                break;
            };
            next = sum;
        }
    } else {
        for index in 0u64.. {
            let value = if index == 0 {
                first.value
            } else {
                first.value + index as f64 * step.value
            };
            if (value - last.value) * step.value.signum() > 0.0 {
                break;
            }
            if index == 1 && value == first.value && value.is_finite() {
                Stdout.byte(b'\n');
                return Err(Failure::unsupported("counting with more than 38 digits"));
            }
            list.next();
            format.print(&value);
        }
    }
    if list.is_started {
        Stdout.byte(b'\n');
    }
    Ok(0)
}

fn end_options_at_negative_number(words: &mut Vec<Vec<u8>>) {
    let mut index = 0;
    while let Some(word) = words.get(index) {
        match word.as_slice() {
            [b'-', b'0'..=b'9' | b'.', ..] => return words.insert(index, b"--".to_vec()),
            b"--" => return,
            b"-f" | b"-s" | b"-ws" | b"--format" | b"--separator" => index += 2,
            [b'-', _, ..] => index += 1,
            _ => return,
        }
    }
}

struct List<'a> {
    separator: &'a [u8],
    is_started: bool,
}

impl List<'_> {
    fn next(&mut self) {
        if std::mem::replace(&mut self.is_started, true) {
            Stdout.put(self.separator);
        }
    }
}

/// The usual case, which needs no division: it adds one to the digits themselves.
fn count_up(first: i128, steps: i128, separator: &[u8]) {
    let mut text = [first.to_string().as_bytes(), separator].concat();
    let mut length = text.len() - separator.len();
    for _ in 0..u64::try_from(steps).unwrap_or(u64::MAX) {
        Stdout.put(&text);
        let mut carry = length;
        while carry > 0 && text[carry - 1] == b'9' {
            carry -= 1;
            text[carry] = b'0';
        }
        if carry > 0 {
            text[carry - 1] += 1;
        } else {
            text.insert(0, b'1');
            length += 1;
        }
    }
    Stdout.line(&text[..length], b'\n');
}

fn print_decimal(scaled: i128, precision: usize, width: usize) {
    let mut digits = format!("{:01$}", scaled.unsigned_abs(), precision + 1);
    if precision > 0 {
        digits.insert(digits.len() - precision, '.');
    }
    let sign = if scaled < 0 { "-" } else { "" };
    Stdout.put(sign.as_bytes());
    Stdout.repeat(b'0', width.saturating_sub(sign.len() + digits.len()));
    Stdout.put(digits.as_bytes());
}

struct Number {
    value: f64,
    /// Digits, and the power of ten that they are multiplied by.
    exact: Option<(i128, i64)>,
    precision: u16,
    /// Of the sign and the whole part.
    width: usize,
}

impl Number {
    fn parse(given: &[u8]) -> Result<Number> {
        let value = float::parse(given).ok_or_else(|| {
            Failure::usage(format!("invalid floating point argument: {}", curly(given)))
        })?;
        if value.is_nan() {
            let (kind, given) = (curly(b"not-a-number"), curly(given));
            return Err(Failure::usage(format!("invalid {kind} argument: {given}")));
        }
        let text = given.trim_ascii_start();
        let signs = usize::from(text.starts_with(b"-"));
        let text = text.strip_prefix(b"+").unwrap_or(&text[signs..]);
        let (whole, rest) = text.split_at(count_digits(text));
        let rest = rest.strip_prefix(b".").unwrap_or(rest);
        let (fraction, rest) = rest.split_at(count_digits(rest));
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', digits @ ..] => parse_integer(digits).unwrap_or(0),
            _ if value.fract() == 0.0 || value.is_infinite() => {
                return Ok(Number {
                    value,
                    exact: None,
                    precision: 0,
                    width: 0,
                });
            }
            _ => return Number::parse(value.to_string().as_bytes()),
        }
        .clamp(-i64::from(MOST_DIGITS), MOST_DIGITS.into());
        let power = exponent - fraction.len() as i64;
        let digits = whole.iter().chain(fraction).try_fold(0i128, |sum, digit| {
            sum.checked_mul(10)?.checked_add((digit - b'0').into())
        });
        Ok(Number {
            value,
            exact: digits.map(|digits| (if signs > 0 { -digits } else { digits }, power)),
            precision: (-power).clamp(0, MOST_DIGITS.into()) as u16,
            width: signs + (whole.len() as i64 + exponent).max(1) as usize,
        })
    }

    /// The number times ten to the `precision`, as an integer.
    fn scaled(&self, precision: u16, rounds_down: bool) -> Option<i128> {
        let (digits, power) = self.exact?;
        let power = power + i64::from(precision);
        let factor = 10i128.checked_pow(power.unsigned_abs().try_into().ok()?)?;
        match power {
            0.. => digits.checked_mul(factor),
            _ if rounds_down => Some(digits.div_euclid(factor)),
            _ => Some(-(-digits).div_euclid(factor)),
        }
    }
}

#[derive(Default)]
struct Format {
    before: Vec<u8>,
    spec: Spec,
    letter: u8,
    after: Vec<u8>,
}

impl Format {
    fn parse(text: &[u8]) -> Result<Format> {
        let fault = |what: &str| Failure::new(format!("format {} {what}", curly(text)));
        let mut rest = text;
        let before = take_literal(&mut rest);
        rest = rest.get(1..).ok_or_else(|| fault("has no % directive"))?;
        let spec = Spec::parse(&mut rest);
        if spec.extent() > MOST_DIGITS.into() {
            return Err(fault("is too wide"));
        }
        rest = rest.strip_prefix(b"L").unwrap_or(rest);
        let letter = *rest.split_off_first().ok_or_else(|| fault("ends in %"))?;
        match letter.to_ascii_lowercase() {
            b'e' | b'f' | b'g' => {}
            b'a' => return Err(Failure::unsupported("%a")),
            _ => {
                return Err(fault(&format!(
                    "has unknown %{} directive",
                    char::from(letter)
                )));
            }
        }
        let after = take_literal(&mut rest);
        if !rest.is_empty() {
            return Err(fault("has too many % directives"));
        }
        Ok(Format {
            before,
            spec,
            letter,
            after,
        })
    }

    fn print(&self, value: &impl Float) {
        Stdout.put(&self.before);
        Stdout.append(|out| self.spec.float(out, self.letter, value));
        Stdout.put(&self.after);
    }
}

/// The text up to the next directive.
fn take_literal(rest: &mut &[u8]) -> Vec<u8> {
    let mut literal = Vec::new();
    loop {
        match *rest {
            [b'%', b'%', tail @ ..] => {
                literal.push(b'%');
                *rest = tail;
            }
            [] | [b'%', ..] => return literal,
            [byte, tail @ ..] => {
                literal.push(*byte);
                *rest = tail;
            }
        }
    }
}
