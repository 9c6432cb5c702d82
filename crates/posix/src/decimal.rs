//! Numbers with all the digits that they were written with.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::printf::Float;
use crate::text::{Cut, eat, take_number, take_while};

/// A long double keeps every number of this many digits.
const SAFE_DIGITS: usize = 18;
/// A long double's range, as a power of ten.
const MAX_POINT: i64 = 4932;

/// `0.DIGITS` times ten to the `point`.
#[derive(Clone, Default)]
pub struct Decimal {
    is_negative: bool,
    /// In ASCII, with no zero at either end.
    digits: Vec<u8>,
    point: i64,
}

impl Decimal {
    /// Reads a decimal number, if that is all that `text` is.
    pub fn parse(mut text: &[u8]) -> Option<Decimal> {
        let minus = |text: &mut &[u8]| !eat(text, b"+") && eat(text, b"-");
        let is_negative = minus(&mut text);
        let whole = take_while(&mut text, u8::is_ascii_digit);
        eat(&mut text, b".");
        let digits = [whole, take_while(&mut text, u8::is_ascii_digit)].concat();
        let mut point = whole.len() as i64;
        if eat(&mut text, b"e") || eat(&mut text, b"E") {
            let sign = if minus(&mut text) { -1 } else { 1 };
            point += sign * i64::from(take_number(&mut text, 10, usize::MAX)?);
        }
        let is_whole = text.is_empty() && !digits.is_empty();
        is_whole.then(|| {
            Decimal {
                is_negative,
                digits,
                point,
            }
            .trimmed()
        })
    }

    /// The shortest number that reads back as `value`, if that is finite.
    pub fn shortest(value: f64) -> Option<Decimal> {
        Decimal::parse(format!("{value:e}").as_bytes())
    }

    /// Bytes that sort as the numbers do. None is the start of another.
    pub fn sort_key(&self) -> Vec<u8> {
        if self.digits.is_empty() {
            return vec![0x80];
        }
        let point = (self.point ^ i64::MIN).to_be_bytes();
        let mut key = [&[0x81], &point[..], &self.digits, &[0]].concat();
        if self.is_negative {
            key.iter_mut().for_each(|byte| *byte = !*byte);
        }
        key
    }

    /// Compares by value.
    pub fn order(&self, other: &Decimal) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }

    fn trimmed(mut self) -> Decimal {
        let zeros = self
            .digits
            .iter()
            .take_while(|&&digit| digit == b'0')
            .count();
        self.digits.drain(..zeros);
        while self.digits.pop_if(|digit| *digit == b'0').is_some() {}
        self.point = if self.digits.is_empty() {
            1
        } else {
            self.point - zeros as i64
        };
        self
    }

    /// Multiplies by two to the `power`, exactly. To halve is to multiply by five and move the point.
    fn scale(&mut self, power: i64) {
        let (base, mut left) = (if power < 0 { 5u64 } else { 2 }, power.unsigned_abs());
        let before = self.digits.len();
        self.digits.reverse();
        while left > 0 {
            let step = left.min(24);
            let (factor, mut carry) = (base.pow(step as u32), 0);
            for digit in &mut self.digits {
                carry += u64::from(*digit - b'0') * factor;
                (*digit, carry) = (b'0' + (carry % 10) as u8, carry / 10);
            }
            while carry > 0 {
                self.digits.push(b'0' + (carry % 10) as u8);
                carry /= 10;
            }
            left -= step;
        }
        self.digits.reverse();
        self.point += (self.digits.len() - before) as i64 + power.min(0);
        *self = std::mem::take(self).trimmed();
    }

    /// Keeps the first `count` digits. A tie goes to the even one.
    fn rounded(mut self, count: i64) -> Decimal {
        let Ok(count) = usize::try_from(count) else {
            return Decimal::default().trimmed();
        };
        let is_odd = self
            .digits
            .before(count)
            .last()
            .is_some_and(|digit| digit & 1 == 1);
        let goes_up = match self.digits.after(count) {
            b"5" => is_odd,
            rest => rest.first() >= Some(&b'5'),
        };
        self.digits.truncate(count);
        if goes_up {
            while self.digits.pop_if(|digit| *digit == b'9').is_some() {}
            match self.digits.last_mut() {
                Some(last) => *last += 1,
                None => (self.digits, self.point) = (vec![b'1'], self.point + 1),
            }
        }
        self.trimmed()
    }

    /// The nearest number with 64 significant bits.
    fn to_64_bits(&self) -> Decimal {
        let is_small = |it: &Decimal| (it.point, &it.digits[..]) < (19, b"9223372036854775808");
        let (mut near, mut power) = (self.clone(), (17 - self.point) * 33_219 / 10_000);
        near.scale(power);
        while !near.digits.is_empty() && is_small(&near) {
            near.scale(1);
            power += 1;
        }
        let whole_digits = near.point;
        near = near.rounded(whole_digits);
        near.scale(-power);
        near
    }

    /// Appends the digits, with the point after `point` of them.
    fn push(&self, point: i64, decimals: usize, out: &mut Vec<u8>) {
        let digit = |at| usize::try_from(at).ok().and_then(|at| self.digits.get(at));
        let digit = |at: i64| digit(at).copied().unwrap_or(b'0');
        out.extend((point.min(1) - 1..point).map(digit));
        out.extend((decimals > 0).then_some(b'.'));
        out.extend((point..point + decimals as i64).map(digit));
    }
}

/// A number as bash's `printf` and GNU's `seq` print it on x86: `%.1f` makes 0.2 of 0.15, where a double gives 0.1.
pub struct LongDouble(Decimal);

impl LongDouble {
    /// Reads a decimal number in a long double's range, if that is all that `text` is.
    pub fn parse(text: &[u8]) -> Option<LongDouble> {
        let mut exact = Decimal::parse(text).filter(|exact| exact.point.abs() <= MAX_POINT)?;
        // Later digits could matter only in a tie that is written out to here.
        exact.digits.truncate(400);
        Some(LongDouble(exact.trimmed()))
    }

    /// Rounds to the number of digits that `count` gives for a place of the point.
    fn rounded(&self, count: impl Fn(i64) -> i64) -> Cow<'_, Decimal> {
        let (digits, kept) = (&self.0.digits, count(self.0.point));
        let is_tie = digits.len() as i64 == kept + 1 && digits.ends_with(b"5");
        // Only a tie or a long number shows the difference from the exact one.
        let near = match is_tie || kept.max(digits.len() as i64) > SAFE_DIGITS as i64 {
            true => self.0.to_64_bits(),
            false if digits.len() as i64 <= kept => return Cow::Borrowed(&self.0),
            false => self.0.clone(),
        };
        let kept = count(near.point);
        Cow::Owned(near.rounded(kept))
    }
}

impl Float for LongDouble {
    fn kind(&self) -> f64 {
        if self.0.is_negative { -1.0 } else { 1.0 }
    }

    fn push_fixed(&self, decimals: usize, out: &mut Vec<u8>) {
        let rounded = self.rounded(|point| point + decimals as i64);
        rounded.push(rounded.point, decimals, out);
    }

    fn push_mantissa(&self, decimals: usize, out: &mut Vec<u8>) -> isize {
        let rounded = self.rounded(|_| decimals as i64 + 1);
        rounded.push(1, decimals, out);
        rounded.point as isize - 1
    }
}
