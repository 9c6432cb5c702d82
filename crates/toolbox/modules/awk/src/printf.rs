//! `printf` formats.

use std::io::Write;

use toolbox_common::{Failure, Result, lossy};

use crate::chars::Encoding;
use crate::value::Value;
use crate::{fatal, number};

pub const DEFAULT_FORMAT: &[u8] = b"%.6g";
/// A double has no more decimals than this, and Rust's formatter takes no more than 65,535.
const MAX_DECIMALS: usize = 1100;
const MAX_WIDTH: usize = 1 << 30;

#[derive(Default)]
struct Spec {
    is_left: bool,
    pads_with_zeros: bool,
    is_alternate: bool,
    /// What stands before a number that is not negative.
    plus: &'static str,
    width: usize,
    precision: Option<usize>,
}

/// Formats one number, for CONVFMT and OFMT.
pub fn number(out: &mut Vec<u8>, format: &[u8], value: f64) {
    let start = out.len();
    if printf(
        out,
        format,
        &[Value::Number(value)],
        DEFAULT_FORMAT,
        Encoding::Bytes,
    )
    .is_err()
    {
        out.truncate(start);
        Spec::default().float(out, b'g', value);
    }
}

/// Appends `values` as `format` says. `conversion` is CONVFMT.
pub fn printf(
    out: &mut Vec<u8>,
    format: &[u8],
    values: &[Value],
    conversion: &[u8],
    encoding: Encoding,
) -> Result<()> {
    let mut rest = format;
    let mut used = 0;
    let mut take = |position: Option<usize>| {
        used += 1;
        values
            .get(position.unwrap_or(used).wrapping_sub(1))
            .ok_or_else(|| {
                fatal(format_args!(
                    "not enough arguments to satisfy format string `{}'",
                    lossy(format)
                ))
            })
    };
    while let Some(at) = rest.iter().position(|&byte| byte == b'%') {
        out.extend_from_slice(&rest[..at]);
        let directive = &rest[at..];
        rest = &rest[at + 1..];
        let position = take_position(&mut rest);
        let spec = Spec::parse(&mut rest, &mut |position| Ok(take(position)?.number()))?;
        match rest.split_off_first().copied() {
            Some(b'%') => out.push(b'%'),
            Some(b'c') => spec.character(out, take(position)?, encoding),
            Some(b's') => spec.text(out, &take(position)?.to_bytes(conversion), encoding),
            Some(letter @ (b'd' | b'i' | b'o' | b'u' | b'x' | b'X')) => {
                spec.integer(out, letter, take(position)?.number())
            }
            Some(letter @ (b'e' | b'E' | b'f' | b'F' | b'g' | b'G')) => {
                spec.float(out, letter, take(position)?.number())
            }
            Some(b'a' | b'A') => return Err(Failure::unsupported("the format %a")),
            _ => out.extend_from_slice(&directive[..directive.len() - rest.len()]),
        }
    }
    out.extend_from_slice(rest);
    Ok(())
}

fn take_count(rest: &mut &[u8]) -> usize {
    let mut count = 0usize;
    while let [digit @ b'0'..=b'9', after @ ..] = *rest {
        count = count
            .saturating_mul(10)
            .saturating_add(usize::from(digit - b'0'));
        *rest = after;
    }
    count
}

/// Takes the `2$` of `%2$s`.
fn take_position(rest: &mut &[u8]) -> Option<usize> {
    let mut after = *rest;
    let position = take_count(&mut after);
    *rest = after.strip_prefix(b"$")?;
    Some(position)
}

impl Spec {
    fn parse(rest: &mut &[u8], take: &mut dyn FnMut(Option<usize>) -> Result<f64>) -> Result<Spec> {
        let mut spec = Spec::default();
        let mut size = |rest: &mut &[u8]| match rest.strip_prefix(b"*") {
            Some(after) => {
                *rest = after;
                take(take_position(rest))
            }
            None => Ok(take_count(rest) as f64),
        };
        while let [flag, after @ ..] = *rest {
            match flag {
                b'-' => spec.is_left = true,
                b'0' => spec.pads_with_zeros = true,
                b'#' => spec.is_alternate = true,
                b'+' => spec.plus = "+",
                b' ' if spec.plus.is_empty() => spec.plus = " ",
                b' ' | b'\'' => {}
                _ => break,
            }
            *rest = after;
        }
        let width = size(rest)?;
        spec.is_left |= width < 0.0;
        spec.width = width.abs() as usize;
        if let Some(after) = rest.strip_prefix(b".") {
            *rest = after;
            spec.precision = Some(size(rest)?)
                .filter(|size| *size >= 0.0)
                .map(|size| size as usize);
        }
        while let [b'h' | b'l' | b'L' | b'j' | b't' | b'z', after @ ..] = *rest {
            *rest = after;
        }
        if spec.width.max(spec.precision.unwrap_or(0)) > MAX_WIDTH {
            return Err(fatal("a width or precision in the format is too large"));
        }
        Ok(spec)
    }

    /// Pads what was written from `start`, which is `length` characters.
    fn pad(&self, out: &mut Vec<u8>, start: usize, length: usize) {
        let at = if self.is_left { out.len() } else { start };
        insert(out, at, b' ', self.width.saturating_sub(length));
    }

    fn pad_number(
        &self,
        out: &mut Vec<u8>,
        start: usize,
        digits_start: usize,
        may_use_zeros: bool,
    ) {
        let length = out.len() - start;
        if may_use_zeros && self.pads_with_zeros && !self.is_left {
            insert(out, digits_start, b'0', self.width.saturating_sub(length));
        } else {
            self.pad(out, start, length);
        }
    }

    fn text(&self, out: &mut Vec<u8>, text: &[u8], encoding: Encoding) {
        let text = &text[..self
            .precision
            .map_or(text.len(), |count| encoding.offset(text, count))];
        let start = out.len();
        out.extend_from_slice(text);
        if self.width > 0 {
            self.pad(out, start, encoding.count(text));
        }
    }

    fn character(&self, out: &mut Vec<u8>, value: &Value, encoding: Encoding) {
        let start = out.len();
        if let Some(code) = value.numeric().map(|code| code as i64) {
            match char::from_u32(code as u32).filter(|_| encoding == Encoding::Utf8) {
                Some(letter) => out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
                None => out.push(code as u8),
            }
        } else {
            let text = value.to_bytes(DEFAULT_FORMAT);
            out.extend_from_slice(if text.is_empty() {
                &[0]
            } else {
                &text[..encoding.first_length(&text)]
            });
        }
        self.pad(out, start, 1);
    }

    fn integer(&self, out: &mut Vec<u8>, letter: u8, value: f64) {
        let value = value.trunc();
        let is_signed = matches!(letter, b'd' | b'i');
        if !value.is_finite() || !is_signed && !(i64::MIN as f64..=u64::MAX as f64).contains(&value)
        {
            return self.float(out, b'g', value);
        }
        let bits = if value < 0.0 {
            value as i64 as u64
        } else {
            value as u64
        };
        let start = out.len();
        out.extend_from_slice(match letter {
            _ if is_signed && value < 0.0 => b"-",
            _ if is_signed => self.plus.as_bytes(),
            _ if !self.is_alternate || bits == 0 => b"",
            b'o' => b"0",
            b'x' => b"0x",
            b'X' => b"0X",
            _ => b"",
        });
        let digits_start = out.len();
        // Writing to a vector cannot fail.
        let _ = match letter {
            _ if bits == 0 && self.precision == Some(0) => Ok(()),
            b'o' => write!(out, "{bits:o}"),
            b'x' => write!(out, "{bits:x}"),
            b'X' => write!(out, "{bits:X}"),
            b'u' => write!(out, "{bits}"),
            _ => {
                number::push(out, value.abs(), DEFAULT_FORMAT);
                Ok(())
            }
        };
        let missing = self
            .precision
            .unwrap_or(0)
            .saturating_sub(out.len() - digits_start);
        insert(out, digits_start, b'0', missing);
        self.pad_number(out, start, digits_start, self.precision.is_none());
    }

    fn float(&self, out: &mut Vec<u8>, letter: u8, value: f64) {
        let start = out.len();
        out.extend_from_slice(match (value.is_sign_negative(), value.is_finite()) {
            (true, _) => b"-",
            (false, true) => self.plus.as_bytes(),
            (false, false) => b"+",
        });
        let digits_start = out.len();
        if value.is_finite() {
            self.digits(out, letter.to_ascii_lowercase(), value.abs());
        } else {
            out.extend_from_slice(if value.is_nan() { b"nan" } else { b"inf" });
        }
        if letter.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
        self.pad_number(out, start, digits_start, value.is_finite());
    }

    fn digits(&self, out: &mut Vec<u8>, letter: u8, value: f64) {
        let precision = self.precision.unwrap_or(6);
        let mut decimals = precision.saturating_sub(usize::from(letter == b'g'));
        let start = out.len();
        let mut exponent = None;
        if letter != b'f' {
            let text = format!("{value:.*e}", decimals.min(MAX_DECIMALS));
            let (mantissa, power) = text.split_once('e').unwrap_or_default();
            let power: isize = power.parse().unwrap_or(0);
            if letter == b'g' && (-4..=decimals as isize).contains(&power) {
                decimals = decimals.saturating_add_signed(-power);
            } else {
                out.extend_from_slice(mantissa.as_bytes());
                exponent = Some(power);
            }
        }
        if exponent.is_none() {
            let _ = write!(out, "{value:.*}", decimals.min(MAX_DECIMALS));
        }
        out.resize(out.len() + decimals.saturating_sub(MAX_DECIMALS), b'0');
        if self.is_alternate && decimals == 0 {
            out.push(b'.');
        } else if !self.is_alternate && letter == b'g' && out[start..].contains(&b'.') {
            while out.pop_if(|byte| *byte == b'0').is_some() {}
            out.pop_if(|byte| *byte == b'.');
        }
        if let Some(power) = exponent {
            let _ = write!(out, "e{power:+03}");
        }
    }
}

fn insert(out: &mut Vec<u8>, at: usize, byte: u8, count: usize) {
    if count > 0 {
        let end = out.len();
        out.resize(end + count, byte);
        out.copy_within(at..end, at + count);
        out[at..at + count].fill(byte);
    }
}
