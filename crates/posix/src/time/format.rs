//! `strftime`, with GNU's flags and widths.

use super::words::{MONTHS, WEEKDAYS};
use super::{DAY, MOST_SECONDS, Time, Zone, date_from_days, days_from_date, weekday};
use crate::text::{take_number, take_while};

enum Field {
    /// With its usual width and padding flag.
    Number(i64, usize, u8),
    Text(String),
    Nested(&'static str),
}

/// `pattern` with its directives filled in.
pub fn format(mut pattern: &[u8], moment: Time, zone: &Zone) -> Vec<u8> {
    let (offset, abbreviation) = zone.at(moment.seconds);
    let local = moment.seconds.clamp(-MOST_SECONDS, MOST_SECONDS) + offset;
    let mut out = Vec::new();
    while let Some(&byte) = pattern.split_off_first() {
        if byte != b'%' {
            out.push(byte);
            continue;
        }
        let mut rest = pattern;
        let mut take = |set: &[u8]| take_while(&mut rest, |byte| set.contains(byte));
        let flags = take(b"_-0^#+");
        let width = take_number(&mut take(b"0123456789"), 10, usize::MAX)
            .map(|width| width.min(1 << 16) as usize);
        take(b"EO");
        let colons = take(b":").len();
        let padding = flags.iter().copied().rfind(|flag| b"_-0+".contains(flag));
        let letter = rest.split_off_first().copied().unwrap_or(0);
        let found = match letter {
            b'z' if colons <= 3 => Some(Field::Text(offset_text(offset, colons, padding, width))),
            _ if colons > 0 => None,
            b'N' => {
                let mut digits = format!("{:09}", moment.nanos).into_bytes();
                digits.resize(width.unwrap_or(9), b'0');
                Some(Field::Text(digits.into_iter().map(char::from).collect()))
            }
            b's' => Some(Field::Number(moment.seconds, 1, b'0')),
            b'Z' => Some(Field::Text(abbreviation.clone())),
            _ => field(letter, local),
        };
        let mut text = match found {
            None => {
                out.push(b'%');
                continue;
            }
            Some(Field::Number(number, usual, flag)) => {
                let sign = if number < 0 { "-" } else { "" };
                pad_number(
                    sign,
                    &number.unsigned_abs().to_string(),
                    width.unwrap_or(usual),
                    padding.unwrap_or(flag),
                )
                .into()
            }
            Some(Field::Text(text)) => text.into_bytes(),
            Some(Field::Nested(pattern)) => format(pattern.as_bytes(), moment, zone),
        };
        if flags.contains(&b'#') && b"pZ".contains(&letter) {
            text.make_ascii_lowercase();
        } else if letter != b'P' && flags.contains(&b'^')
            || flags.contains(&b'#') && b"aAbBh".contains(&letter)
        {
            text.make_ascii_uppercase();
        }
        if padding != Some(b'-') {
            let filler = if matches!((padding, letter), (Some(b'0' | b'+'), _) | (None, b'F')) {
                b'0'
            } else {
                b' '
            };
            out.resize(
                out.len() + width.unwrap_or(0).saturating_sub(text.len()),
                filler,
            );
        }
        out.extend(text);
        pattern = rest;
    }
    out
}

fn pad_number(sign: &str, digits: &str, width: usize, padding: u8) -> String {
    let missing = width.saturating_sub(sign.len() + digits.len());
    match padding {
        b'-' => [sign, digits].concat(),
        b'_' => [&" ".repeat(missing), sign, digits].concat(),
        _ => [sign, &"0".repeat(missing), digits].concat(),
    }
}

fn offset_text(offset: i64, colons: usize, padding: Option<u8>, width: Option<usize>) -> String {
    let (hours, minutes, seconds) = (
        offset.abs() / 3600,
        offset.abs() / 60 % 60,
        offset.abs() % 60,
    );
    let (digits, usual) = match (colons, minutes, seconds) {
        (0, ..) => ((hours * 100 + minutes).to_string(), 5),
        (3, 0, 0) => (hours.to_string(), 3),
        (1, ..) | (3, _, 0) => (format!("{hours}:{minutes:02}"), 6),
        _ => (format!("{hours}:{minutes:02}:{seconds:02}"), 9),
    };
    pad_number(
        if offset < 0 { "-" } else { "+" },
        &digits,
        width.unwrap_or(usual),
        padding.unwrap_or(b'0'),
    )
}

fn field(letter: u8, local: i64) -> Option<Field> {
    let (days, second) = (local.div_euclid(DAY), local.rem_euclid(DAY));
    let (year, month, day) = date_from_days(days);
    let (hour, of_week, of_year) = (
        second / 3600,
        weekday(days),
        days - days_from_date(year, 1, 1),
    );
    let from_monday = (of_week + 6) % 7;
    // An ISO week belongs to the year of its Thursday.
    let thursday = days - from_monday + 3;
    let week_year = || date_from_days(thursday).0;
    let zeros = |number, width| Field::Number(number, width, b'0');
    let spaces = |number| Field::Number(number, 2, b'_');
    let text = |text: &str| Field::Text(text.to_owned());
    Some(match letter {
        b'%' => text("%"),
        b'a' => text(WEEKDAYS.get(of_week as usize)?.get(..3)?),
        b'A' => text(WEEKDAYS.get(of_week as usize)?),
        b'b' | b'h' => text(MONTHS.get(month as usize - 1)?.get(..3)?),
        b'B' => text(MONTHS.get(month as usize - 1)?),
        b'c' => Field::Nested("%a %b %e %T %-Y"),
        b'C' => zeros(year.div_euclid(100), 2),
        b'd' => zeros(day, 2),
        b'D' | b'x' => Field::Nested("%m/%d/%y"),
        b'e' => spaces(day),
        b'F' => Field::Nested(if year > 9999 { "+%Y-%m-%d" } else { "%Y-%m-%d" }),
        b'g' => zeros(week_year().rem_euclid(100), 2),
        b'G' => zeros(week_year(), 4),
        b'H' => zeros(hour, 2),
        b'I' => zeros((hour + 11) % 12 + 1, 2),
        b'j' => zeros(of_year + 1, 3),
        b'k' => spaces(hour),
        b'l' => spaces((hour + 11) % 12 + 1),
        b'm' => zeros(month, 2),
        b'M' => zeros(second / 60 % 60, 2),
        b'n' => text("\n"),
        b'p' => text(if hour < 12 { "AM" } else { "PM" }),
        b'P' => text(if hour < 12 { "am" } else { "pm" }),
        b'q' => zeros((month + 2) / 3, 1),
        b'r' => Field::Nested("%I:%M:%S %p"),
        b'R' => Field::Nested("%H:%M"),
        b'S' => zeros(second % 60, 2),
        b't' => text("\t"),
        b'T' | b'X' => Field::Nested("%H:%M:%S"),
        b'u' => zeros(from_monday + 1, 1),
        b'U' => zeros((of_year + 7 - of_week) / 7, 2),
        b'V' => zeros((thursday - days_from_date(week_year(), 1, 1)) / 7 + 1, 2),
        b'w' => zeros(of_week, 1),
        b'W' => zeros((of_year + 7 - from_monday) / 7, 2),
        b'y' => zeros(year.rem_euclid(100), 2),
        b'Y' => zeros(year, 4),
        _ => return None,
    })
}
