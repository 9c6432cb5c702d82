//! Dates, which jq holds as seconds or as `[year, month from 0, day, hour, minute, second, weekday, day of year]`.

use pinfold_posix::time::{MONTHS, WEEKDAYS, Zone};
use toolbox_sys::Time;

use super::strings;
use crate::value::{Outcome, Value, error};

pub fn now() -> Value {
    let now = pinfold_posix::time::now();
    (now.seconds as f64 + (now.nanos / 1000) as f64 / 1e6).into()
}

pub fn take_apart(seconds: Value, zone: &Zone) -> Outcome {
    let seconds = seconds.as_number()?;
    let mut parts = zone.parts(seconds.floor() as i64).map(|part| part as f64);
    parts[1] -= 1.0;
    parts[5] += seconds - seconds.floor();
    Ok(parts.into_iter().map(Value::from).collect())
}

pub fn timestamp(parts: &Value, zone: &Zone) -> Outcome<i64> {
    let parts = parts
        .as_array("is not a parsed datetime")?
        .iter()
        .map_while(|part| part.as_number().ok());
    let parts: Vec<i32> = parts.map(|part| part as i32).collect();
    let mut parts: [i32; 6] = *parts
        .first_chunk()
        .ok_or_else(|| error("mktime requires parsed datetime inputs"))?;
    parts[1] = parts[1].saturating_add(1);
    Ok(zone.moment(parts))
}

pub fn format(time: Value, format: Value, zone: &Zone) -> Outcome {
    let seconds = match time {
        Value::Number(seconds, _) => seconds.floor() as i64,
        _ => timestamp(&time, zone)
            .map_err(|_| error("strftime/1 requires parsed datetime inputs"))?,
    };
    let format = format.as_str(strings::NOT_TEXT)?.as_bytes();
    Ok(Value::lossy(&pinfold_posix::time::format(
        format,
        Time { seconds, nanos: 0 },
        zone,
    )))
}

pub fn parse(text: Value, format: Value) -> Outcome {
    let (text, format) = strings::both("strptime", &text, &format)?;
    let mut reader = Reader {
        rest: text,
        parts: [1900, 1, 0, 0, 0, 0],
        is_afternoon: false,
        seconds: None,
    };
    if reader.read(format).is_none() || reader.rest.starts_with(|next: char| !next.is_whitespace())
    {
        return Err(error(format_args!(
            "date \"{text}\" does not match format \"{format}\""
        )));
    }
    if reader.is_afternoon {
        reader.parts[3] = reader.parts[3] % 12 + 12;
    }
    let seconds = reader
        .seconds
        .unwrap_or_else(|| Zone::utc().moment(reader.parts));
    let mut parts = Zone::utc().parts(seconds);
    // As in C, a day that the month lacks stays as it was read, and with no day it is 0.
    if reader.seconds.is_none() && !format.contains("%j") {
        parts[..6].copy_from_slice(&reader.parts.map(i64::from));
    }
    parts[1] -= 1;
    let rest = (!reader.rest.is_empty()).then(|| reader.rest.into());
    Ok(parts
        .into_iter()
        .map(|part| (part as f64).into())
        .chain(rest)
        .collect())
}

struct Reader<'a> {
    rest: &'a str,
    /// Year, month, day, hour, minute and second.
    parts: [i32; 6],
    is_afternoon: bool,
    /// What `%s` read.
    seconds: Option<i64>,
}

impl Reader<'_> {
    fn read(&mut self, format: &str) -> Option<()> {
        let mut letters = format.chars();
        while let Some(letter) = letters.next() {
            match letter {
                '%' => self.directive(letters.find(|flag| !"-_0^EO".contains(*flag))?)?,
                _ if letter.is_whitespace() => self.rest = self.rest.trim_start(),
                _ => self.rest = self.rest.strip_prefix(letter)?,
            }
        }
        Some(())
    }

    fn number(&mut self, least: i64, most: i64) -> Option<i64> {
        let text = self.rest.trim_start();
        let length = text
            .bytes()
            .take(most.ilog10() as usize + 1)
            .take_while(u8::is_ascii_digit)
            .count();
        self.rest = &text[length..];
        text[..length]
            .parse()
            .ok()
            .filter(|number| (least..=most).contains(number))
    }

    /// The index of the name that comes next, whole or as its first three letters.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let comes_next = |name: &&str| {
            self.rest
                .get(..name.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(name))
        };
        let found = |(index, name): (usize, &&str)| {
            Some((
                index,
                [*name, &name[..name.len().min(3)]]
                    .into_iter()
                    .find(comes_next)?
                    .len(),
            ))
        };
        let (index, length) = names.iter().enumerate().find_map(found)?;
        self.rest = &self.rest[length..];
        Some(index as i64)
    }

    fn skip(&mut self, is_skipped: fn(char) -> bool) -> Option<()> {
        self.rest = self.rest.trim_start_matches(is_skipped);
        Some(())
    }

    fn directive(&mut self, letter: char) -> Option<()> {
        let (part, value) = match letter {
            'Y' => (0, self.number(0, 9999)?),
            'y' => (0, (self.number(0, 99)? + 31) % 100 + 1969),
            'm' => (1, self.number(1, 12)?),
            'b' | 'B' | 'h' => (1, self.name(&MONTHS)? + 1),
            'd' | 'e' | 'j' => (2, self.number(1, if letter == 'j' { 366 } else { 31 })?),
            'H' | 'k' => (3, self.number(0, 23)?),
            'I' | 'l' => (3, self.number(1, 12)? % 12),
            'p' => {
                return self
                    .name(&["AM", "PM"])
                    .map(|half| self.is_afternoon = half == 1);
            }
            'M' => (4, self.number(0, 59)?),
            'S' => (5, self.number(0, 61)?),
            's' => {
                return self
                    .number(0, i64::MAX)
                    .map(|seconds| self.seconds = Some(seconds));
            }
            'a' | 'A' => return self.name(&WEEKDAYS).map(drop),
            // As in jq, a zone is read and has no effect.
            'z' => return self.skip(|letter| letter.is_ascii_digit() || "Z+-:".contains(letter)),
            'Z' => return self.skip(|letter| letter.is_ascii_alphabetic()),
            'n' | 't' => return self.read(" "),
            'F' => return self.read("%Y-%m-%d"),
            'T' | 'X' => return self.read("%H:%M:%S"),
            'D' | 'x' => return self.read("%m/%d/%y"),
            'R' => return self.read("%H:%M"),
            'c' => return self.read("%a %b %e %T %Y"),
            '%' => return self.rest.strip_prefix('%').map(|rest| self.rest = rest),
            _ => return None,
        };
        self.parts[part] = value as i32;
        Some(())
    }
}
