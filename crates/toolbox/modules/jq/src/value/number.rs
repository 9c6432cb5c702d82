//! Numbers to and from text. As in jq 1.7, a number keeps its digits until arithmetic touches it.

use std::cmp::Ordering;

use pinfold_posix::decimal::Decimal;

use super::Value;

/// An integer with no more digits than this is the same after a trip through a double.
const EXACT_DIGITS: usize = 15;

pub fn parse(text: &str) -> Option<Value> {
    let value: f64 = text.parse().ok()?;
    let unsigned = text.trim_start_matches(['+', '-']);
    let is_plain =
        unsigned.len() <= EXACT_DIGITS && unsigned.bytes().all(|byte| byte.is_ascii_digit());
    let literal = (!is_plain && !unsigned.starts_with(char::is_alphabetic))
        .then(|| canonical(unsigned, value.is_sign_negative()))
        .flatten();
    Some(Value::Number(value, literal.map(Into::into)))
}

/// Orders two numbers that have the same double, by the digits that they were written with.
pub fn order_digits(value: f64, left: Option<&str>, right: Option<&str>) -> Ordering {
    let exact = |digits: Option<&str>| {
        digits.map_or_else(
            || Decimal::shortest(value),
            |digits| Decimal::parse(digits.as_bytes()),
        )
    };
    match (exact(left), exact(right)) {
        (Some(left), Some(right)) => left.order(&right),
        // Infinity lies beyond whatever can be written.
        (left, right) if value > 0.0 => left.is_none().cmp(&right.is_none()),
        (left, right) => right.is_none().cmp(&left.is_none()),
    }
}

/// The "to-scientific-string" of the General Decimal Arithmetic specification.
fn canonical(unsigned: &str, is_negative: bool) -> Option<String> {
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
    let digits = [whole, fraction].concat();
    let digits = Some(digits.trim_start_matches('0'))
        .filter(|digits| !digits.is_empty())
        .unwrap_or("0");
    let point = digits.len() as i64 + exponent;
    let sign = if is_negative { "-" } else { "" };
    Some(match exponent <= 0 && point > -6 {
        true => format!("{sign}{}", with_point(digits, point)),
        false => format!("{sign}{}E{:+}", with_point(digits, 1), point - 1),
    })
}

/// `digits` with the decimal point after the first `point` of them.
fn with_point(digits: &str, point: i64) -> String {
    let distance = point.unsigned_abs() as usize;
    match digits.split_at_checked(distance) {
        _ if point <= 0 => format!("0.{}{digits}", "0".repeat(distance)),
        Some((whole, fraction)) if !fraction.is_empty() => format!("{whole}.{fraction}"),
        _ => format!("{digits}{}", "0".repeat(distance - digits.len())),
    }
}

/// The shortest text that reads back as `value`.
pub fn text(value: f64) -> String {
    if value.is_nan() {
        return "null".to_owned();
    } else if value != 0.0 && f64::from(value as i32) == value {
        return (value as i32).to_string();
    }
    let scientific = format!("{:e}", value.abs().min(f64::MAX));
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let (digits, exponent) = (
        mantissa.replace('.', ""),
        exponent.parse::<i64>().unwrap_or(0),
    );
    let sign = if value.is_sign_negative() { "-" } else { "" };
    match (-4..(digits.len() + EXACT_DIGITS) as i64).contains(&exponent) {
        true => format!("{sign}{}", with_point(&digits, exponent + 1)),
        false => format!("{sign}{mantissa}e{exponent:+03}"),
    }
}
