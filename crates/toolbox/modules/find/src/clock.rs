//! Times: their differences, their formats, and the dates of `-newermt`. All are in UTC.

use std::time::{SystemTime, UNIX_EPOCH};

use toolbox_calendar::{Date, MONTHS};
use toolbox_common::{Failure, Result};
use toolbox_sys::{Stat, Time};

pub const DAY: f64 = 86_400.0;

/// One of a file's times.
pub type Stamp = fn(&Stat) -> Time;

/// The time that `a`, `c` or any other letter stands for.
pub fn stamp(letter: u8) -> Stamp {
    match letter.to_ascii_lowercase() {
        b'a' => |stat| stat.accessed,
        b'c' => |stat| stat.changed,
        _ => |stat| stat.modified,
    }
}

/// Fails if dates are expected in another time zone.
pub fn require_utc() -> Result<()> {
    match toolbox_calendar::foreign_zone() {
        Some(zone) => Err(Failure::unsupported(format_args!(
            "a date in the time zone {zone}"
        ))),
        None => Ok(()),
    }
}

pub fn now() -> Time {
    let elapsed = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    Time {
        seconds: elapsed.as_secs() as i64,
        nanos: elapsed.subsec_nanos().into(),
    }
}

pub fn end_of_today() -> Time {
    let day = DAY as i64;
    Time {
        seconds: (now().seconds / day + 1) * day,
        nanos: 0,
    }
}

pub fn seconds_between(earlier: Time, later: Time) -> f64 {
    later.seconds.saturating_sub(earlier.seconds) as f64
        + (later.nanos - earlier.nanos) as f64 / 1e9
}

/// The part of `time` that `letter` names after `%T`, or with none, all of it.
pub fn format(time: Time, letter: u8) -> String {
    let fraction = format!(".{:09}0", time.nanos);
    Date::at(time.seconds).format(&match letter {
        0 => format!("%a %b %e %T{fraction} %Y"),
        b'@' => format!("%s{fraction}"),
        b'+' => format!("%F+%T{fraction}"),
        b'S' | b'T' | b'X' => format!("%{}{fraction}", char::from(letter)),
        _ => format!("%{}", char::from(letter)),
    })
}

pub fn format_for_listing(time: Time) -> String {
    let is_recent = (-3600.0..180.0 * DAY).contains(&seconds_between(time, now()));
    Date::at(time.seconds).format(if is_recent { "%b %e %R" } else { "%b %e  %Y" })
}

/// Reads `@SECONDS`, or dates, times and distances such as `2024-01-31 12:00` and `2 days ago`.
pub fn parse(text: &[u8]) -> Option<Time> {
    let text = str::from_utf8(text).ok()?.trim().to_ascii_lowercase();
    if let Some(stamp) = text.strip_prefix('@') {
        let (seconds, nanos) = split_fraction(stamp)?;
        return Some(Time {
            seconds: seconds.parse().ok()?,
            nanos,
        });
    }
    let mut moment = Moment::default();
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty());
    words.try_for_each(|word| moment.add(word))?;
    moment.finish()
}

#[derive(Default)]
struct Moment {
    /// Year, month, day, hour, minute and second, as far as they are given.
    parts: [Option<i32>; 6],
    nanos: i64,
    shifts: [i32; 6],
    /// The last distance, as a part and an amount, which `ago` turns round.
    last_shift: Option<(usize, i32)>,
    /// A number whose meaning the next word gives.
    number: Option<i32>,
}

impl Moment {
    fn add(&mut self, word: &str) -> Option<()> {
        let unit = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '+');
        let digits = word.strip_suffix(unit)?;
        let (part, size) = match unit.strip_suffix('s').unwrap_or(unit) {
            "year" => (0, 1),
            "month" => (1, 1),
            "fortnight" => (2, 14),
            "week" => (2, 7),
            "day" => (2, 1),
            "hour" => (3, 1),
            "minute" | "min" => (4, 1),
            "second" | "sec" => (5, 1),
            _ => return self.add_other(word),
        };
        let count = match digits {
            "" => self.number.take().unwrap_or(1),
            _ => digits.parse().ok()?,
        };
        self.shift(part, count.checked_mul(size)?)
    }

    fn add_other(&mut self, word: &str) -> Option<()> {
        let is_month = |name: &&str| word.len() >= 3 && name.to_ascii_lowercase().starts_with(word);
        if let Some(index) = MONTHS.iter().position(is_month) {
            self.parts[1] = Some(index as i32 + 1);
            return Some(());
        }
        self.settle_number()?;
        match word {
            "now" | "today" | "utc" | "gmt" | "z" => {}
            "yesterday" => self.shift(2, -1)?,
            "tomorrow" => self.shift(2, 1)?,
            "last" => self.number = Some(-1),
            "next" => self.number = Some(1),
            "ago" => {
                let (part, amount) = self.last_shift?;
                self.shift(part, amount.checked_mul(-2)?)?;
            }
            _ => match (word.parse(), word.split_once('t')) {
                (Ok(number), _) => self.number = Some(number),
                (_, Some((date, time))) => self.set(0, date).and(self.set_time(time))?,
                _ if word.contains(':') => self.set_time(word)?,
                _ => self.set(0, word)?,
            },
        }
        Some(())
    }

    /// A number with no unit is a day or a year beside a month's name, a whole date, or a zone after a time.
    fn settle_number(&mut self) -> Option<()> {
        match (self.number.take(), self.parts) {
            (None, _) => {}
            (Some(day @ 1..=31), [_, Some(_), None, ..]) => self.parts[2] = Some(day),
            (Some(year @ 1900..=9999), [None, Some(_), ..]) => self.parts[0] = Some(year),
            (Some(date @ 10_000_000..), _) => self.set(
                0,
                &format!("{}-{}-{}", date / 10_000, date / 100 % 100, date % 100),
            )?,
            (Some(0), [.., Some(_)]) => {}
            _ => return None,
        }
        Some(())
    }

    fn set_time(&mut self, time: &str) -> Option<()> {
        let time = time.trim_end_matches('z').trim_end_matches("+00:00");
        let (whole, nanos) = split_fraction(time).filter(|_| !time.contains(['+', '-']))?;
        self.nanos = nanos;
        self.set(3, whole)
            .or_else(|| self.set(3, &format!("{whole}:0")))
    }

    /// Sets three parts, from `first` on.
    fn set(&mut self, first: usize, text: &str) -> Option<()> {
        let numbers: Option<Vec<i32>> = text
            .split(['-', '/', ':'])
            .map(|number| number.parse().ok())
            .collect();
        let numbers = <[i32; 3]>::try_from(numbers?)
            .ok()
            .filter(|numbers| first > 0 || numbers[0] > 999)?;
        self.parts
            .get_mut(first..first + 3)?
            .copy_from_slice(&numbers.map(Some));
        Some(())
    }

    fn shift(&mut self, part: usize, amount: i32) -> Option<()> {
        let total = self.shifts.get_mut(part)?;
        *total = total.checked_add(amount)?;
        self.last_shift = Some((part, amount));
        Some(())
    }

    fn finish(mut self) -> Option<Time> {
        self.settle_number()?;
        let now = now();
        let parts_of = |date: Date| {
            [
                date.year,
                date.month,
                date.day,
                date.hour,
                date.minute,
                date.second,
            ]
            .map(|part| part as i32)
        };
        let mut parts = parts_of(Date::at(now.seconds));
        let is_absolute = self.parts != [None; 6];
        if is_absolute {
            parts = [parts[0], parts[1], parts[2], 0, 0, 0];
        }
        for (part, given) in parts.iter_mut().zip(self.parts) {
            *part = given.unwrap_or(*part);
        }
        // A date such as February 30 does not come back as it went in.
        if parts_of(Date::at(toolbox_calendar::timestamp(parts))) != parts {
            return None;
        }
        for (part, shift) in parts.iter_mut().zip(self.shifts) {
            *part = part.checked_add(shift)?;
        }
        Some(Time {
            seconds: toolbox_calendar::timestamp(parts),
            nanos: if is_absolute { self.nanos } else { now.nanos },
        })
    }
}

/// What stands before a decimal point, and the nanoseconds after it.
fn split_fraction(text: &str) -> Option<(&str, i64)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    Some((
        whole,
        format!("{fraction:0<9.9}").parse::<u32>().ok()?.into(),
    ))
}
