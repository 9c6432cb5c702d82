//! Dates as `date -d` reads them: a day, a time, a zone and relative items, in any order.

use super::words::Token::{
    self, Direction, Half, Mark, Month, Offset, Ordinal, Plain, Shift, Signed, Span, Weekday,
};
use super::words::{self, Number, Unit};
use super::{DAY, MOST_SECONDS, Rules, Time, Zone, date_from_days, days_from_date, weekday};
use crate::text::Cut;

const BILLION: i64 = 1_000_000_000;

/// The moment that `text` means, seen from `now`.
/// The moment that `text` names, seen from `now`.
pub fn parse(text: &[u8], now: Time, zone: &Zone) -> Option<Time> {
    if let Some(rest) = text.trim_ascii_start().strip_prefix(b"TZ=\"") {
        let end = rest.iter().position(|&byte| byte == b'"')?;
        return parse_in(rest.after(end + 1), now, &Zone::named(rest.before(end)));
    }
    parse_in(text, now, zone)
}

fn parse_in(text: &[u8], now: Time, zone: &Zone) -> Option<Time> {
    let tokens = words::tokens(text)?;
    if let [Mark(b'@'), Plain(number) | Signed(number)] = tokens[..] {
        return Some(normal(number.value(), signed_nanos(number)));
    }
    let (mut items, mut rest) = (Items::default(), tokens.as_slice());
    while !rest.is_empty() {
        rest = items.take(rest)?;
    }
    items.resolve(now, zone)
}

/// `[[CC]YY]MMDDhhmm[.ss]`, as `touch -t` reads it.
pub fn parse_stamp(text: &[u8], zone: &Zone) -> Option<Time> {
    let number = |text| str::from_utf8(text).ok()?.parse::<i64>().ok();
    let (digits, seconds) = match text {
        [digits @ .., b'.', _, _] => (digits, number(text.after(text.len() - 2))?),
        _ => (text, 0),
    };
    if !matches!(digits.len(), 8 | 10 | 12)
        || !digits.iter().all(u8::is_ascii_digit)
        || !(0..=60).contains(&seconds)
    {
        return None;
    }
    let all = number(digits)?;
    let pair = |index| all / 100i64.pow(index) % 100;
    let mut items = Items {
        day: Some((pair(3), pair(2))),
        ..Items::default()
    };
    items.set_clock(pair(1), pair(0), 0, None)?;
    items.year = (digits.len() > 8).then(|| full_year(all / 100_000_000, digits.len() - 8));
    items
        .resolve(super::now(), zone)
        .map(|minute| normal(minute.seconds + seconds, 0))
}

fn normal(seconds: i64, nanos: i64) -> Time {
    Time {
        seconds: seconds + nanos.div_euclid(BILLION),
        nanos: nanos.rem_euclid(BILLION),
    }
}

fn signed_nanos(number: Number) -> i64 {
    number.nanos.unwrap_or(0) * if number.is_negative { -1 } else { 1 }
}

fn full_year(year: i64, digits: usize) -> i64 {
    match digits {
        2 if year < 69 => year + 2000,
        2 => year + 1900,
        _ => year,
    }
}

/// Fills `slot`, unless it is filled already.
fn once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

#[derive(Default)]
struct Items {
    year: Option<i64>,
    /// The month and the day.
    day: Option<(i64, i64)>,
    /// Seconds from midnight.
    clock: Option<i64>,
    nanos: i64,
    offset: Option<i64>,
    /// Which one, and which day.
    weekday: Option<(i64, i64)>,
    /// Months, days and seconds to add.
    relative: Option<[i64; 3]>,
}

impl Items {
    /// Reads one item, and returns what follows it.
    fn take<'a>(&mut self, tokens: &'a [Token]) -> Option<&'a [Token]> {
        let (length, year, month, day) = match *tokens {
            [Plain(_), Mark(b':'), ..] => return self.take_clock(tokens),
            [Plain(hour), Half(half), ..] => {
                self.set_clock(hour.size, 0, 0, Some(half))?;
                return tokens.get(2..);
            }
            [Plain(count) | Signed(count), Span(unit, size), ..] => {
                if count.nanos.is_some() && (unit, size) != (Unit::Seconds, 1) {
                    return None;
                }
                let is_back = tokens.get(2) == Some(&Direction(-1));
                self.nanos += signed_nanos(count) * if is_back { -1 } else { 1 };
                return self.add(unit, count.value().checked_mul(size)?, tokens.after(2));
            }
            [Ordinal(count), Span(unit, size), ..] => {
                return self.add(unit, count * size, tokens.after(2));
            }
            [Span(unit, size), ..] => return self.add(unit, size, tokens.after(1)),
            [Shift(days), ..] => return self.add(Unit::Days, days, tokens.after(1)),
            [
                Ordinal(which) | Plain(Number { size: which, .. }),
                Weekday(day),
                ..,
            ] => {
                once(&mut self.weekday, (which, day))?;
                return tokens.get(2..);
            }
            [Weekday(day), ref rest @ ..] => {
                once(&mut self.weekday, (0, day))?;
                return Some(rest.strip_prefix(&[Mark(b',')]).unwrap_or(rest));
            }
            [Offset(offset), Signed(_), Span(..), ..] => {
                return once(&mut self.offset, offset).and(tokens.get(1..));
            }
            [Offset(offset), Signed(_), ..] => return self.take_offset(offset, tokens.after(1)),
            [Offset(offset), ..] => return once(&mut self.offset, offset).and(tokens.get(1..)),
            [Mark(b'T'), Plain(_), Mark(b':'), ..] if self.day.is_some() => return tokens.get(1..),
            [Mark(b'T'), Plain(hour), ..] if self.day.is_some() && hour.digits <= 2 => {
                return tokens.get(1..);
            }
            [
                Plain(year),
                Mark(b'/'),
                Plain(month),
                Mark(b'/'),
                Plain(day),
                ..,
            ] if year.digits >= 4 => (5, Some(year), month.size, day),
            [
                Plain(month),
                Mark(b'/'),
                Plain(day),
                Mark(b'/'),
                Plain(year),
                ..,
            ] => (5, Some(year), month.size, day),
            [Plain(month), Mark(b'/'), Plain(day), ..] => (3, None, month.size, day),
            [Plain(year), Signed(month), Signed(day), ..]
                if month.is_negative && day.is_negative =>
            {
                (3, Some(year), month.size, day)
            }
            [Plain(day), Month(month), Plain(_), Mark(b':'), ..] => (2, None, month, day),
            [Plain(day), Month(month), Plain(year) | Signed(year), ..]
            | [Month(month), Signed(day), Signed(year), ..] => (3, Some(year), month, day),
            [Month(month), Plain(day), Mark(b','), Plain(year), ..] => (4, Some(year), month, day),
            [Plain(day), Month(month), ..] | [Month(month), Plain(day), ..] => {
                (2, None, month, day)
            }
            [Plain(number), ..] => return self.take_number(number).and(tokens.get(1..)),
            _ => return None,
        };
        self.year = year.map(|year| full_year(year.size, year.digits));
        once(&mut self.day, (month, day.size)).and(tokens.get(length..))
    }

    /// A number alone is a year, a whole date, or a time.
    fn take_number(
        &mut self,
        Number {
            size,
            digits,
            nanos,
            ..
        }: Number,
    ) -> Option<()> {
        if nanos.is_some() {
            None
        } else if self.day.is_some()
            && self.year.is_none()
            && self.relative.is_none()
            && (self.clock.is_some() || digits > 2)
        {
            once(&mut self.year, full_year(size, digits))
        } else if digits > 4 {
            self.year = Some(full_year(size / 10_000, digits - 4));
            once(&mut self.day, (size / 100 % 100, size % 100))
        } else if digits > 2 {
            self.set_clock(size / 100, size % 100, 0, None)
        } else {
            self.set_clock(size, 0, 0, None)
        }
    }

    fn take_clock<'a>(&mut self, tokens: &'a [Token]) -> Option<&'a [Token]> {
        let [Plain(hour), _, Plain(minute), ref rest @ ..] = *tokens else {
            return None;
        };
        let (second, rest) = match *rest {
            [Mark(b':'), Plain(second), ref rest @ ..] => {
                self.nanos += second.nanos.unwrap_or(0);
                (second.size, rest)
            }
            _ => (0, rest),
        };
        match *rest {
            [Half(half), ..] => self
                .set_clock(hour.size, minute.size, second, Some(half))
                .and(rest.get(1..)),
            [Signed(_), ..] => self
                .set_clock(hour.size, minute.size, second, None)
                .and(self.take_offset(0, rest)),
            _ => self
                .set_clock(hour.size, minute.size, second, None)
                .and(Some(rest)),
        }
    }

    fn set_clock(&mut self, hour: i64, minute: i64, second: i64, half: Option<i64>) -> Option<()> {
        let hour = match half {
            Some(half) if (1..=12).contains(&hour) => hour % 12 + half,
            None if hour < 24 => hour,
            _ => return None,
        };
        (minute < 60 && second < 60)
            .then(|| once(&mut self.clock, hour * 3600 + minute * 60 + second))?
    }

    fn take_offset<'a>(&mut self, base: i64, tokens: &'a [Token]) -> Option<&'a [Token]> {
        let (first, minutes, length) = match *tokens {
            [Signed(hours), Mark(b':'), Plain(minutes), ..] => {
                (hours, hours.size * 60 + minutes.size, 3)
            }
            [Signed(hours), ..] if hours.digits <= 2 => (hours, hours.size * 60, 1),
            [Signed(both), ..] => (both, both.size / 100 * 60 + both.size % 100, 1),
            _ => return None,
        };
        let seconds =
            (minutes <= 24 * 60).then(|| minutes * if first.is_negative { -60 } else { 60 })?;
        once(&mut self.offset, base + seconds).and(tokens.get(length..))
    }

    fn add<'a>(&mut self, unit: Unit, count: i64, rest: &'a [Token]) -> Option<&'a [Token]> {
        let (factor, rest) = match rest {
            [Direction(factor), rest @ ..] => (*factor, rest),
            _ => (1, rest),
        };
        let sum = self
            .relative
            .get_or_insert_default()
            .get_mut(unit as usize)?;
        let most = if unit == Unit::Seconds {
            MOST_SECONDS
        } else {
            i32::MAX.into()
        };
        *sum = sum
            .checked_add(count.checked_mul(factor)?)
            .filter(|sum| (-most..most).contains(sum))?;
        Some(rest)
    }

    fn resolve(&self, now: Time, zone: &Zone) -> Option<Time> {
        let local = now.seconds.clamp(-MOST_SECONDS, MOST_SECONDS) + zone.at(now.seconds).0;
        let fixed = self
            .offset
            .map(|offset| Zone(Rules::Fixed(offset, String::new())));
        let zone = fixed.as_ref().unwrap_or(zone);
        let today = date_from_days(local.div_euclid(DAY));
        let (year, (month, day)) = (
            self.year.unwrap_or(today.0),
            self.day.unwrap_or((today.1, today.2)),
        );
        if year > i32::MAX.into() || month > 12 || day > 31 {
            return None;
        }
        let mut days = days_from_date(year, month, day);
        if date_from_days(days) != (year, month, day) {
            return None;
        }
        let is_from_now = self.relative.is_some()
            && self.clock.is_none()
            && self.day.is_none()
            && self.weekday.is_none();
        let (clock, nanos) = if is_from_now {
            (local.rem_euclid(DAY), now.nanos)
        } else {
            (self.clock.unwrap_or(0), 0)
        };
        let mut moment = if is_from_now && fixed.is_none() {
            now.seconds
        } else {
            zone.moment_of(days * DAY + clock)?
        };
        let first_day = days;
        if let Some((which, wanted)) = self.weekday.filter(|_| self.day.is_none()) {
            let ahead = (wanted - weekday(days)).rem_euclid(7);
            days += ahead + 7 * (which.min(1 << 24) - i64::from(which > 0 && ahead != 0));
        }
        let [months, more_days, seconds] = self.relative.unwrap_or_default();
        let (year, month, day) = date_from_days(days);
        days = days_from_date(year, month + months, day + more_days);
        if days != first_day {
            moment = zone
                .moment_of(days * DAY + clock)
                .unwrap_or(moment + (days - first_day) * DAY);
        }
        Some(normal(moment + seconds, nanos + self.nanos))
    }
}
