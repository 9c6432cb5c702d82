//! Dates in UTC and `strftime`, for modules that are too small to carry time zones.

use std::time::{SystemTime, UNIX_EPOCH};

/// The English names, from Sunday.
pub const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];
/// The English names, from January.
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

const DAY: i64 = 86_400;
/// Far beyond any real date, and small enough that no sum here overflows.
const LIMIT: i64 = 1 << 55;

/// Seconds since 1970.
pub fn now() -> f64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0.0, |time| time.as_secs_f64())
}

/// The value of `TZ`, if it names a zone other than UTC.
pub fn foreign_zone() -> Option<String> {
    let zone = std::env::var("TZ").ok()?;
    let name = zone.trim_start_matches(':').trim_start_matches("Etc/");
    (!matches!(name, "" | "UTC" | "UTC0" | "GMT" | "GMT0")).then_some(zone)
}

/// Seconds since 1970 of `[year, month, day, hour, minute, second]`. Parts out of range carry over.
pub fn timestamp(parts: [i32; 6]) -> i64 {
    let [year, month, day, hour, minute, second] = parts.map(i64::from);
    // Years start in March here, so that the leap day comes last.
    let months = year * 12 + month - 3;
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    let days = year * 365 + leap_days + (153 * month + 2) / 5 + day - 719_469;
    days * DAY + hour * 3600 + minute * 60 + second
}

/// A moment, taken apart.
#[derive(Clone, Copy, Debug)]
pub struct Date {
    pub year: i64,
    /// From 1.
    pub month: i64,
    /// From 1.
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    /// Sunday is 0.
    pub weekday: i64,
    /// From 0.
    pub day_of_year: i64,
    timestamp: i64,
}

impl Date {
    /// The date at `seconds` since 1970.
    pub fn at(seconds: i64) -> Date {
        let seconds = seconds.clamp(-LIMIT, LIMIT);
        let (days, time) = (seconds.div_euclid(DAY), seconds.rem_euclid(DAY));
        let first_day =
            |year: i64, month: i64| timestamp([year as i32, month as i32, 1, 0, 0, 0]) / DAY;
        let mut year = 1972 + days * 400 / 146_097;
        while first_day(year, 1) > days {
            year -= 1;
        }
        let month = (1..=12)
            .rfind(|&month| first_day(year, month) <= days)
            .unwrap_or(1);
        Date {
            year,
            month,
            day: days - first_day(year, month) + 1,
            hour: time / 3600,
            minute: time / 60 % 60,
            second: time % 60,
            weekday: (days + 4).rem_euclid(7),
            day_of_year: days - first_day(year, 1),
            timestamp: seconds,
        }
    }

    /// Formats as glibc's `strftime` does in the C locale.
    pub fn format(&self, format: &str) -> String {
        let mut out = String::new();
        let mut rest = format;
        while let Some((before, after)) = rest.split_once('%') {
            out.push_str(before);
            let unflagged = after.trim_start_matches(['-', '_', '0', '^']);
            let flags = &after[..after.len() - unflagged.len()];
            let mut letters = unflagged.trim_start_matches(['E', 'O']).chars();
            match letters
                .next()
                .and_then(|letter| self.convert(letter, flags))
            {
                Some(text) if flags.contains('^') => out.push_str(&text.to_ascii_uppercase()),
                Some(text) => out.push_str(&text),
                None => {
                    out.push('%');
                    letters = after.chars();
                }
            }
            rest = letters.as_str();
        }
        out + rest
    }

    fn convert(&self, letter: char, flags: &str) -> Option<String> {
        let Some((number, width)) = self.number(letter) else {
            return self.text(letter);
        };
        Some(match flags.chars().rfind(|&flag| flag != '^') {
            Some('-') => number.to_string(),
            Some('_') => format!("{number:width$}"),
            None if matches!(letter, 'e' | 'k' | 'l') => format!("{number:width$}"),
            _ => format!("{number:0width$}"),
        })
    }

    fn number(&self, letter: char) -> Option<(i64, usize)> {
        let since_monday = (self.weekday + 6) % 7;
        // An ISO week belongs to the year of its Thursday.
        let thursday = || Date::at(self.timestamp + (3 - since_monday) * DAY);
        Some(match letter {
            'C' => (self.year.div_euclid(100), 2),
            'd' | 'e' => (self.day, 2),
            'G' => (thursday().year, 1),
            'g' => (thursday().year.rem_euclid(100), 2),
            'H' | 'k' => (self.hour, 2),
            'I' | 'l' => ((self.hour + 11) % 12 + 1, 2),
            'j' => (self.day_of_year + 1, 3),
            'M' => (self.minute, 2),
            'm' => (self.month, 2),
            'S' => (self.second, 2),
            's' => (self.timestamp, 1),
            'U' => ((self.day_of_year + 7 - self.weekday) / 7, 2),
            'u' => (since_monday + 1, 1),
            'V' => (thursday().day_of_year / 7 + 1, 2),
            'W' => ((self.day_of_year + 7 - since_monday) / 7, 2),
            'w' => (self.weekday, 1),
            'Y' => (self.year, 1),
            'y' => (self.year.rem_euclid(100), 2),
            _ => return None,
        })
    }

    fn text(&self, letter: char) -> Option<String> {
        let weekday = WEEKDAYS.get(self.weekday as usize)?;
        let month = MONTHS.get(self.month as usize - 1)?;
        let format = match letter {
            '%' => return Some("%".to_owned()),
            'A' => weekday,
            'a' => &weekday[..3],
            'B' => month,
            'b' | 'h' => &month[..3],
            'c' => "%a %b %e %T %Y",
            'D' | 'x' => "%m/%d/%y",
            'F' => "%Y-%m-%d",
            'n' => "\n",
            'P' if self.hour < 12 => "am",
            'P' => "pm",
            'p' => "%^P",
            'R' => "%H:%M",
            'r' => "%I:%M:%S %p",
            'T' | 'X' => "%H:%M:%S",
            't' => "\t",
            'Z' => "UTC",
            'z' => "+0000",
            _ => return None,
        };
        Some(self.format(format))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_known_dates() {
        let format = "%F %T %a %j %G-%V %-d%%";
        assert_eq!(
            Date::at(0).format(format),
            "1970-01-01 00:00:00 Thu 001 1970-01 1%"
        );
        assert_eq!(
            Date::at(-1).format(format),
            "1969-12-31 23:59:59 Wed 365 1970-01 31%"
        );
        assert_eq!(
            Date::at(951_782_400).format(format),
            "2000-02-29 00:00:00 Tue 060 2000-09 29%"
        );
    }

    #[test]
    fn carries_parts_over() {
        assert_eq!(timestamp([1999, 14, 29, 0, 0, 0]), 951_782_400);
        assert_eq!(timestamp([2000, 3, 0, 0, 0, 0]), 951_782_400);
    }
}
