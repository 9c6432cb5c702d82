//! Sort keys. Each line's keys become one string of bytes, so that all orders are `memcmp`.

use pinfold_posix::decimal::Decimal;
use pinfold_posix::float::{self, count_digits};
use toolbox_common::{Failure, Random, Result, curly, parse_count, push_version_key};

/// The ordering options, of one key or of the whole command.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Order {
    /// One of `g h M n R V`, or none for text.
    kind: Option<u8>,
    /// `d` or `i`.
    filter: Option<u8>,
    folds_case: bool,
    skips_start_blanks: bool,
    skips_end_blanks: bool,
    pub is_reversed: bool,
}

impl Order {
    /// Takes an option's letter. False if it is not an ordering option.
    pub fn take(&mut self, letter: u8) -> Result<bool> {
        match letter {
            b'b' => (self.skips_start_blanks, self.skips_end_blanks) = (true, true),
            b'd' => self.filter = Some(letter),
            b'i' => self.filter = self.filter.or(Some(letter)),
            b'f' => self.folds_case = true,
            b'r' => self.is_reversed = true,
            b'g' | b'h' | b'M' | b'n' | b'R' | b'V' => match self.kind.replace(letter) {
                Some(b'R' | b'V') if letter == b'R' || letter == b'V' => self.kind = Some(b'R'),
                Some(other) if other != letter => return Err(incompatible(other, letter)),
                _ => {}
            },
            _ => return Ok(false),
        }
        match (self.filter, self.kind) {
            (Some(filter), Some(kind @ (b'g' | b'h' | b'M' | b'n'))) => {
                Err(incompatible(filter, kind))
            }
            _ => Ok(true),
        }
    }

    /// Does it compare whole lines as they are, perhaps in reverse?
    pub fn is_plain(self) -> bool {
        Order {
            is_reversed: false,
            ..self
        } == Order::default()
    }
}

pub fn incompatible(one: u8, other: u8) -> Failure {
    let mut letters = [one, other];
    if one.to_ascii_lowercase() > other.to_ascii_lowercase() {
        letters.reverse();
    }
    let [one, other] = letters.map(char::from);
    Failure::new(format!("options '-{one}{other}' are incompatible"))
}

#[derive(Default)]
pub struct Key {
    /// Fields and bytes to skip.
    start: (usize, usize),
    /// Fields to skip, then bytes to take: all of the field if 0.
    end: Option<(usize, usize)>,
    pub order: Order,
}

impl Key {
    pub fn whole_line(order: Order) -> Key {
        Key {
            order,
            ..Key::default()
        }
    }

    /// Reads `F[.C][OPTS][,F[.C][OPTS]]`.
    pub fn parse(spec: &[u8], global: Order) -> Result<Key> {
        let fault = |what| {
            Failure::new(format!(
                "{what}: invalid field specification {}",
                curly(spec)
            ))
        };
        let (mut key, mut rest) = (Key::default(), spec);
        for is_end in [false, true] {
            let place = if is_end {
                "after ','"
            } else {
                "at field start"
            };
            let field = take_count(&mut rest, place)?
                .checked_sub(1)
                .ok_or_else(|| fault("field number is zero"))?;
            let mut offset = usize::from(!is_end);
            if let [b'.', tail @ ..] = rest {
                rest = tail;
                offset = take_count(&mut rest, "after '.'")?;
            }
            if is_end {
                key.end = Some((field, offset));
            } else {
                key.start = (
                    field,
                    offset
                        .checked_sub(1)
                        .ok_or_else(|| fault("character offset is zero"))?,
                );
            }
            while let [letter, tail @ ..] = rest {
                match letter {
                    b'b' if is_end => key.order.skips_end_blanks = true,
                    b'b' => key.order.skips_start_blanks = true,
                    _ if key.order.take(*letter)? => {}
                    _ => break,
                }
                rest = tail;
            }
            match rest {
                [] => break,
                [b',', tail @ ..] if !is_end => rest = tail,
                _ => return Err(fault("stray character in field spec")),
            }
        }
        if key.order == Order::default() {
            key.order = global;
        }
        Ok(key)
    }

    fn extract<'a>(&self, line: &'a [u8], tab: Option<u8>) -> &'a [u8] {
        let place = |field: usize, skips_blanks: bool, offset: usize| {
            let blanks = if skips_blanks {
                count_blanks(&line[field..])
            } else {
                0
            };
            (field + blanks).saturating_add(offset).min(line.len())
        };
        let field = skip_fields(line, 0, self.start.0, tab);
        let start = place(field, self.order.skips_start_blanks, self.start.1);
        let Some((count, offset)) = self.end else {
            return &line[start..];
        };
        let field = match count.checked_sub(self.start.0) {
            Some(more) => skip_fields(line, field, more, tab),
            None => skip_fields(line, 0, count, tab),
        };
        let end = match offset {
            0 => field_end(line, field, tab),
            _ => place(field, self.order.skips_end_blanks, offset),
        };
        line.get(start..end).unwrap_or_default()
    }
}

fn take_count(rest: &mut &[u8], place: &str) -> Result<usize> {
    let (digits, tail) = rest.split_at(count_digits(rest));
    let count = parse_count(digits).ok_or_else(|| {
        Failure::new(format!(
            "invalid number {place}: invalid count at start of {}",
            curly(rest)
        ))
    })?;
    *rest = tail;
    Ok(count.try_into().unwrap_or(usize::MAX))
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

fn count_blanks(text: &[u8]) -> usize {
    text.iter().take_while(|byte| is_blank(byte)).count()
}

fn field_end(line: &[u8], start: usize, tab: Option<u8>) -> usize {
    let start = start
        + if tab.is_none() {
            count_blanks(&line[start..])
        } else {
            0
        };
    let length = match tab {
        Some(tab) => line[start..].iter().position(|&byte| byte == tab),
        None => line[start..].iter().position(is_blank),
    };
    length.map_or(line.len(), |length| start + length)
}

fn skip_fields(line: &[u8], mut at: usize, mut count: usize, tab: Option<u8>) -> usize {
    while count > 0 && at < line.len() {
        at = (field_end(line, at, tab) + usize::from(tab.is_some())).min(line.len());
        count -= 1;
    }
    at
}

/// All the keys of a command.
pub struct Keys {
    pub keys: Vec<Key>,
    pub tab: Option<u8>,
    /// Present if any key is random.
    random: Option<Random>,
}

impl Keys {
    pub fn new(keys: Vec<Key>, tab: Option<u8>) -> Keys {
        let random = keys
            .iter()
            .any(|key| key.order.kind == Some(b'R'))
            .then(Random::default);
        Keys { keys, tab, random }
    }

    /// Appends the keys of `line`. No key's code is a prefix of another's, so inverting reverses.
    pub fn encode(&self, line: &[u8], out: &mut Vec<u8>) {
        for key in &self.keys {
            let (order, start) = (key.order, out.len());
            let (mut text, filtered) = (key.extract(line, self.tab), &mut Vec::new());
            if order.filter.is_some() || order.folds_case {
                let is_kept = |byte: &&u8| match order.filter {
                    Some(b'd') => byte.is_ascii_alphanumeric() || is_blank(byte),
                    Some(_) => (b' '..=b'~').contains(byte),
                    None => true,
                };
                filtered.reserve(text.len());
                filtered.extend(text.iter().filter(is_kept));
                if order.folds_case {
                    filtered.make_ascii_uppercase();
                }
                text = filtered;
            }
            match (order.kind, &self.random) {
                (Some(kind @ (b'n' | b'h')), _) => push_number(text, kind == b'h', out),
                (Some(b'g'), _) => push_float(text, out),
                (Some(b'M'), _) => out.push(month(text)),
                (Some(b'V'), _) => push_version_key(text, out),
                (Some(b'R'), Some(random)) => {
                    out.extend(random.hash(text).to_be_bytes());
                    push_text(text, out);
                }
                _ => push_text(text, out),
            }
            if order.is_reversed {
                invert(&mut out[start..]);
            }
        }
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// NUL ends the text, so NUL and 1 inside it take two bytes.
fn push_text(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr2(0, 1, text) {
        out.extend_from_slice(&text[..at]);
        out.extend([1, text[at] + 1]);
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.push(0);
}

/// A byte for the sign and the number of whole digits, then the digits, two to a byte.
fn push_number(text: &[u8], has_unit: bool, out: &mut Vec<u8>) {
    const ZERO: u8 = 0x80;
    let mut text = &text[count_blanks(text)..];
    let is_negative = text.starts_with(b"-");
    text = &text[usize::from(is_negative)..];
    while let [b'0', rest @ ..] = text {
        text = rest;
    }
    let (whole, mut rest) = text.split_at(count_digits(text));
    let mut fraction: &[u8] = &[];
    if let [b'.', tail @ ..] = rest {
        (fraction, rest) = tail.split_at(count_digits(tail));
    }
    while let [digits @ .., b'0'] = fraction {
        fraction = digits;
    }
    if whole.is_empty() && fraction.is_empty() {
        return out.push(ZERO);
    }
    let start = out.len();
    if has_unit {
        let unit = rest
            .first()
            .map(|&letter| if letter == b'k' { b'K' } else { letter });
        let power = b"KMGTPEZYRQ".iter().position(|&known| Some(known) == unit);
        out.push(ZERO + power.map_or(1, |power| power as u8 + 2));
    }
    out.push(ZERO + 1 + whole.len().min(126) as u8);
    if whole.len() >= 126 {
        out.extend((whole.len() as u32).to_be_bytes());
    }
    let mut digits = whole.iter().chain(fraction).map(|digit| digit - b'0' + 1);
    loop {
        let (high, low) = (digits.next().unwrap_or(0), digits.next().unwrap_or(0));
        out.push(high << 4 | low);
        if low == 0 {
            break;
        }
    }
    if is_negative {
        invert(&mut out[start..]);
    }
}

/// What is no number comes first, then NaN.
fn push_float(text: &[u8], out: &mut Vec<u8>) {
    /// A double's shortest form, such as `0.12345678901234568`, is seldom longer.
    const SHORT: usize = 19;
    const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
    let Some((value, rest)) = float::parse_prefix(text) else {
        return out.extend([0; 8]);
    };
    let rank = match value {
        _ if value.is_nan() => 1,
        _ if value < 0.0 => !value.to_bits(),
        _ => value.to_bits() | 1 << 63,
    };
    out.extend(rank.to_be_bytes());
    // GNU has long doubles, so numbers that share a double are told apart: below, at or above its shortest form.
    let number = text[..text.len() - rest.len()].trim_ascii_start();
    let exact = (number.len() > SHORT || value.abs() >= EXACT_INTEGERS)
        .then(|| Decimal::parse(number).zip(Decimal::shortest(value)));
    match exact
        .flatten()
        .map(|(exact, near)| (exact.order(&near), exact))
    {
        Some((side, exact)) if side.is_ne() => {
            out.push(1u8.wrapping_add_signed(side as i8));
            out.extend(exact.sort_key());
        }
        _ => out.push(1),
    }
}

fn month(text: &[u8]) -> u8 {
    let name = text[count_blanks(text)..].get(..3).unwrap_or_default();
    let mut months = b"janfebmaraprmayjunjulaugsepoctnovdec".chunks(3);
    months
        .position(|month| month.eq_ignore_ascii_case(name))
        .map_or(0, |index| index as u8 + 1)
}
