//! `printf` formats.

use pinfold_posix::printf::{Spec, skip_size};
use pinfold_posix::text::Encoding;
use pinfold_posix::text::take_number;
use toolbox_common::{Failure, Result, lossy};

use crate::fatal;
use crate::value::Value;

pub const DEFAULT_FORMAT: &[u8] = b"%.6g";
const MAX_WIDTH: usize = 1 << 30;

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
        float(Spec::default(), out, b'g', value);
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
        let spec = Spec::parse_with(&mut rest, |rest| match rest.strip_prefix(b"*") {
            Some(after) => {
                *rest = after;
                take(take_position(rest)).map(|size| Some(size.number() as i64))
            }
            None => Ok(None),
        })?;
        skip_size(&mut rest);
        if spec.extent() > MAX_WIDTH {
            return Err(fatal("a width or precision in the format is too large"));
        }
        match rest.split_off_first().copied() {
            Some(b'%') => out.push(b'%'),
            Some(b'c') => character(spec, out, take(position)?, encoding),
            Some(b's') => spec.text(out, &take(position)?.to_bytes(conversion), encoding),
            Some(letter @ (b'd' | b'i' | b'o' | b'u' | b'x' | b'X')) => {
                integer(spec, out, letter, take(position)?.number())
            }
            Some(letter @ (b'e' | b'E' | b'f' | b'F' | b'g' | b'G')) => {
                float(spec, out, letter, take(position)?.number())
            }
            Some(b'a' | b'A') => return Err(Failure::unsupported("the format %a")),
            _ => out.extend_from_slice(&directive[..directive.len() - rest.len()]),
        }
    }
    out.extend_from_slice(rest);
    Ok(())
}

/// Takes the `2$` of `%2$s`.
fn take_position(rest: &mut &[u8]) -> Option<usize> {
    let mut after = *rest;
    let position = take_number(&mut after, 10, usize::MAX)?;
    *rest = after.strip_prefix(b"$")?;
    Some(position as usize)
}

fn character(spec: Spec, out: &mut Vec<u8>, value: &Value, encoding: Encoding) {
    let start = out.len();
    if let Some(code) = value.numeric().map(|code| code as i64) {
        match char::from_u32(code as u32).filter(|_| encoding == Encoding::Utf8) {
            Some(letter) => out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
            None => out.push(code as u8),
        }
    } else {
        let text = value.to_bytes(DEFAULT_FORMAT);
        out.extend_from_slice(encoding.characters(&text).next().unwrap_or(&[0]));
    }
    spec.pad(out, start, 1);
}

fn integer(spec: Spec, out: &mut Vec<u8>, letter: u8, value: f64) {
    if (i64::MIN as f64..u64::MAX as f64).contains(&value) {
        let whole = if value < 0.0 {
            i128::from(value as i64)
        } else {
            i128::from(value as u64)
        };
        spec.integer(out, letter, whole);
    } else if matches!(letter, b'd' | b'i') {
        float(
            Spec {
                precision: Some(0),
                ..spec
            },
            out,
            b'f',
            value,
        );
    } else {
        float(spec, out, b'g', value);
    }
}

fn float(mut spec: Spec, out: &mut Vec<u8>, letter: u8, value: f64) {
    // gawk reads `inf` and `nan` back only with a sign.
    if !value.is_finite() {
        spec.plus = "+";
    }
    spec.float(out, letter, &value);
}
