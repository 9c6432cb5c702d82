//! One `printf` directive. What its letter means, and where its value comes from, is the caller's.

use std::convert::Infallible;
use std::io::Write;

use crate::text::{Cut, Encoding, eat, take_number, take_while};

/// A double has no more decimals than this, and Rust's formatter takes no more than 65,535.
const MAX_DECIMALS: usize = 1100;

/// What stands between `%` and its letter.
#[derive(Clone, Copy, Default)]
pub struct Spec {
    /// The flag `-`.
    pub is_left: bool,
    /// The flag `0`.
    pub pads_with_zeros: bool,
    /// The flag `#`.
    pub is_alternate: bool,
    /// What stands before a number that is not negative.
    pub plus: &'static str,
    /// The least length. The caller bounds it, and the precision.
    pub width: usize,
    /// What follows the point.
    pub precision: Option<usize>,
}

/// A number that `%e`, `%f` and `%g` can print.
pub trait Float {
    /// A double with the same sign, which is infinite or NaN if this is.
    fn kind(&self) -> f64;
    /// Appends its size, with that many decimals.
    fn push_fixed(&self, decimals: usize, out: &mut Vec<u8>);
    /// Appends the mantissa of its size, with that many decimals, and gives the power of ten.
    fn push_mantissa(&self, decimals: usize, out: &mut Vec<u8>) -> isize;
}

impl Float for f64 {
    fn kind(&self) -> f64 {
        *self
    }

    fn push_fixed(&self, decimals: usize, out: &mut Vec<u8>) {
        let _ = write!(out, "{:.decimals$}", self.abs());
    }

    fn push_mantissa(&self, decimals: usize, out: &mut Vec<u8>) -> isize {
        let text = format!("{:.decimals$e}", self.abs());
        let (mantissa, power) = text.split_once('e').unwrap_or_default();
        out.extend_from_slice(mantissa.as_bytes());
        power.parse().unwrap_or(0)
    }
}

/// Takes `l`, `L` and the like, which tell C the size of an argument.
pub fn skip_size(format: &mut &[u8]) {
    take_while(format, |byte| b"hjlLtz".contains(byte));
}

impl Spec {
    /// Takes flags, width and precision, where a `*` is none of them.
    pub fn parse(format: &mut &[u8]) -> Spec {
        let Ok(spec) = Spec::parse_with::<Infallible>(format, |_| Ok(None));
        spec
    }

    /// The same, but `star` is asked first for each number, and may take a `*` in its place.
    #[inline]
    pub fn parse_with<E>(
        format: &mut &[u8],
        mut star: impl FnMut(&mut &[u8]) -> Result<Option<i64>, E>,
    ) -> Result<Spec, E> {
        let mut spec = Spec::default();
        while let [flag, rest @ ..] = *format {
            match flag {
                b'-' => spec.is_left = true,
                b'0' => spec.pads_with_zeros = true,
                b'#' => spec.is_alternate = true,
                b'+' => spec.plus = "+",
                b' ' if spec.plus.is_empty() => spec.plus = " ",
                b' ' | b'\'' | b'I' => {}
                _ => break,
            }
            *format = rest;
        }
        let mut size = |format: &mut &[u8]| {
            let given = star(format)?;
            Ok(given.unwrap_or_else(|| take_number(format, 10, usize::MAX).unwrap_or(0).into()))
        };
        let fitted = |size: i64| usize::try_from(size.unsigned_abs()).unwrap_or(usize::MAX);
        let width = size(format)?;
        spec.is_left |= width < 0;
        spec.width = fitted(width);
        if eat(format, b".") {
            // A negative precision counts as none.
            let has_minus = eat(format, b"-");
            let precision = size(format)?;
            spec.precision = (precision >= 0 && !has_minus).then(|| fitted(precision));
        }
        Ok(spec)
    }

    /// The larger of width and precision.
    pub fn extent(&self) -> usize {
        self.width.max(self.precision.unwrap_or(0))
    }

    /// Pads what was written from `start`, which is `length` characters.
    pub fn pad(&self, out: &mut Vec<u8>, start: usize, length: usize) {
        let at = if self.is_left { out.len() } else { start };
        insert(out, at, b' ', self.width.saturating_sub(length));
    }

    fn pad_number(&self, out: &mut Vec<u8>, start: usize, digits_start: usize, zeros: bool) {
        let length = out.len() - start;
        if zeros && self.pads_with_zeros && !self.is_left {
            insert(out, digits_start, b'0', self.width.saturating_sub(length));
        } else {
            self.pad(out, start, length);
        }
    }

    /// `%s`.
    #[inline]
    pub fn text(&self, out: &mut Vec<u8>, text: &[u8], encoding: Encoding) {
        let text = self
            .precision
            .map_or(text, |count| text.before(encoding.offset(text, count)));
        let start = out.len();
        out.extend_from_slice(text);
        if self.width > 0 {
            self.pad(out, start, encoding.count(text));
        }
    }

    /// `%d`, or by its letter `%o`, `%u`, `%x` or `%X`, which show a negative number's 64 bits.
    pub fn integer(&self, out: &mut Vec<u8>, letter: u8, value: i128) {
        let is_signed = matches!(letter, b'd' | b'i');
        let size = if is_signed {
            value.unsigned_abs() as u64
        } else {
            value as u64
        };
        let start = out.len();
        out.extend_from_slice(match letter {
            _ if is_signed && value < 0 => b"-",
            _ if is_signed => self.plus.as_bytes(),
            b'x' if self.is_alternate && size != 0 => b"0x",
            b'X' if self.is_alternate && size != 0 => b"0X",
            _ => b"",
        });
        let digits_start = out.len();
        // Writing to a vector cannot fail.
        let _ = match letter {
            _ if size == 0 && self.precision == Some(0) => Ok(()),
            b'o' if self.is_alternate && size != 0 => write!(out, "0{size:o}"),
            b'o' => write!(out, "{size:o}"),
            b'x' => write!(out, "{size:x}"),
            b'X' => write!(out, "{size:X}"),
            _ => {
                push_digits(out, size);
                Ok(())
            }
        };
        let missing = (self.precision.unwrap_or(0)).saturating_sub(out.len() - digits_start);
        insert(out, digits_start, b'0', missing);
        self.pad_number(out, start, digits_start, self.precision.is_none());
    }

    /// `%e`, `%f` or `%g`, in either case.
    pub fn float(&self, out: &mut Vec<u8>, letter: u8, value: &impl Float) {
        let (start, near) = (out.len(), value.kind());
        let sign = if near.is_sign_negative() {
            "-"
        } else {
            self.plus
        };
        out.extend_from_slice(sign.as_bytes());
        let digits_start = out.len();
        if near.is_finite() {
            self.digits(out, letter.to_ascii_lowercase(), value);
        } else {
            out.extend_from_slice(if near.is_nan() { b"nan" } else { b"inf" });
        }
        if letter.is_ascii_uppercase() {
            out.iter_mut()
                .skip(start)
                .for_each(u8::make_ascii_uppercase);
        }
        self.pad_number(out, start, digits_start, near.is_finite());
    }

    fn digits(&self, out: &mut Vec<u8>, letter: u8, value: &impl Float) {
        let mut decimals =
            (self.precision.unwrap_or(6)).saturating_sub(usize::from(letter == b'g'));
        let start = out.len();
        let mut power =
            (letter != b'f').then(|| value.push_mantissa(decimals.min(MAX_DECIMALS), out));
        let is_plain =
            |power: &mut isize| letter == b'g' && (-4..=decimals as isize).contains(power);
        if let Some(power) = power.take_if(is_plain) {
            decimals = decimals.saturating_add_signed(-power);
            out.truncate(start);
        }
        if power.is_none() {
            value.push_fixed(decimals.min(MAX_DECIMALS), out);
        }
        out.resize(out.len() + decimals.saturating_sub(MAX_DECIMALS), b'0');
        if self.is_alternate && decimals == 0 {
            out.push(b'.');
        } else if !self.is_alternate && letter == b'g' && decimals > 0 {
            while out.pop_if(|byte| *byte == b'0').is_some() {}
            out.pop_if(|byte| *byte == b'.');
        }
        if let Some(power) = power {
            let _ = write!(out, "e{power:+03}");
        }
    }
}

/// Appends a number in decimal, several times faster than `write!` does.
#[inline]
pub fn push_digits(out: &mut Vec<u8>, mut number: u64) {
    let (mut digits, mut count) = ([0; 20], 0);
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        (number, count) = (number / 10, count + 1);
        if number == 0 {
            break;
        }
    }
    out.extend_from_slice(digits.after(digits.len() - count));
}

fn insert(out: &mut Vec<u8>, at: usize, byte: u8, count: usize) {
    if count > 0 {
        let end = out.len();
        out.resize(end + count, byte);
        out.copy_within(at..end, at + count);
        out.iter_mut()
            .skip(at)
            .take(count)
            .for_each(|place| *place = byte);
    }
}
