//! The words and numbers of a date that a person wrote.

use crate::text::{Cut, take_while};

/// From January.
pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// From Sunday.
pub const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

/// The first, and each after it. "second" is a unit.
const ORDINALS: &str =
    "last this first - third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth";

/// Minutes east of UTC.
const ZONES: [(i64, &str); 24] = [
    (-600, "hst hast"),
    (-540, "akst hadt"),
    (-480, "pst akdt"),
    (-420, "mst pdt"),
    (-360, "cst mdt"),
    (-300, "est cdt"),
    (-240, "ast edt clt"),
    (-210, "nst"),
    (-180, "art brt adt clst"),
    (-150, "ndt"),
    (-120, "brst"),
    (0, "gmt ut utc wet z"),
    (60, "wat cet met mez bst west"),
    (120, "eet cat sast cest mest mesz"),
    (180, "eat msk eest"),
    (240, "msd"),
    (330, "ist"),
    (480, "sgt"),
    (540, "kst jst"),
    (600, "gst"),
    (720, "nzst"),
    (780, "nzdt"),
    (-660, "sst"),
    (-120, "fnt"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Months,
    Days,
    Seconds,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub size: i64,
    pub digits: usize,
    pub is_negative: bool,
    pub nanos: Option<i64>,
}

impl Number {
    pub fn value(self) -> i64 {
        if self.is_negative {
            -self.size
        } else {
            self.size
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Plain(Number),
    Signed(Number),
    Month(i64),
    Weekday(i64),
    /// A unit, and how many of it the word stands for.
    Span(Unit, i64),
    /// `tomorrow` and the like.
    Shift(i64),
    Ordinal(i64),
    /// `ago` or `hence`, as a factor.
    Direction(i64),
    /// `am` or `pm`, as hours to add.
    Half(i64),
    /// Seconds east of UTC.
    Offset(i64),
    Mark(u8),
}

pub fn tokens(mut text: &[u8]) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    while let [first, rest @ ..] = text.trim_ascii_start() {
        let whole = text.trim_ascii_start();
        text = rest;
        match first {
            b'0'..=b'9' => {
                text = whole;
                tokens.push(Token::Plain(number(&mut text, false)?));
            }
            b'+' | b'-' => {
                text = text.trim_ascii_start();
                if text.first().is_some_and(u8::is_ascii_digit) {
                    tokens.push(Token::Signed(number(&mut text, *first == b'-')?));
                }
            }
            b'(' => {
                text = text
                    .iter()
                    .position(|&byte| byte == b')')
                    .map_or(b"", |end| text.after(end + 1))
            }
            _ if first.is_ascii_alphabetic() => {
                text = whole;
                let letters = take_while(&mut text, |byte| {
                    byte.is_ascii_alphabetic() || *byte == b'.'
                });
                let letters = letters.iter().filter(|byte| **byte != b'.');
                tokens.push(word(
                    &letters
                        .map(|byte| char::from(byte.to_ascii_lowercase()))
                        .collect::<String>(),
                )?);
            }
            _ => tokens.push(Token::Mark(*first)),
        }
    }
    Some(tokens)
}

fn number(text: &mut &[u8], is_negative: bool) -> Option<Number> {
    let digits = take_while(text, u8::is_ascii_digit);
    let mut nanos = None;
    if let [b'.' | b',', b'0'..=b'9', ..] = text {
        *text = text.after(1);
        let fraction = take_while(text, u8::is_ascii_digit)
            .iter()
            .chain([b'0'; 9].iter())
            .take(9);
        nanos = Some(fraction.fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')));
    }
    let size = str::from_utf8(digits)
        .ok()?
        .parse::<i64>()
        .ok()
        .filter(|size| *size < super::MOST_SECONDS)?;
    Some(Number {
        size,
        digits: digits.len(),
        is_negative,
        nanos,
    })
}

fn word(word: &str) -> Option<Token> {
    let is_short = word.len() == 3 || ["sept", "tues", "wednes", "thur", "thurs"].contains(&word);
    let index_in = |names: &[&str]| {
        let is_named = |name: &&str| {
            let name = if is_short {
                name.get(..word.len()).unwrap_or(name)
            } else {
                name
            };
            name.eq_ignore_ascii_case(word)
        };
        names.iter().position(is_named).map(|index| index as i64)
    };
    let span = match word.strip_suffix('s').unwrap_or(word) {
        "year" => Some(Token::Span(Unit::Months, 12)),
        "month" => Some(Token::Span(Unit::Months, 1)),
        "fortnight" => Some(Token::Span(Unit::Days, 14)),
        "week" => Some(Token::Span(Unit::Days, 7)),
        "day" => Some(Token::Span(Unit::Days, 1)),
        "hour" => Some(Token::Span(Unit::Seconds, 3600)),
        "minute" | "min" => Some(Token::Span(Unit::Seconds, 60)),
        "second" | "sec" => Some(Token::Span(Unit::Seconds, 1)),
        _ => None,
    };
    let zone = || {
        ZONES
            .iter()
            .find(|(_, names)| names.split(' ').any(|name| name == word))
    };
    Some(match word {
        "am" => Token::Half(0),
        "pm" => Token::Half(12),
        "ago" => Token::Direction(-1),
        "hence" => Token::Direction(1),
        "yesterday" => Token::Shift(-1),
        "today" | "now" => Token::Shift(0),
        "tomorrow" => Token::Shift(1),
        "next" => Token::Ordinal(1),
        "t" => Token::Mark(b'T'),
        _ => span
            .or_else(|| index_in(&MONTHS).map(|index| Token::Month(index + 1)))
            .or_else(|| index_in(&WEEKDAYS).map(Token::Weekday))
            .or_else(|| {
                ORDINALS
                    .split(' ')
                    .position(|name| name == word)
                    .map(|index| Token::Ordinal(index as i64 - 1))
            })
            .or_else(|| zone().map(|(minutes, _)| Token::Offset(minutes * 60)))?,
    })
}
