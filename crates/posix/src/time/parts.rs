//! Moments to and from their parts, as C's `localtime` and `mktime` convert them.

use super::{DAY, MOST_SECONDS, Zone, date_from_days, days_from_date, weekday};

impl Zone {
    /// UTC.
    pub fn utc() -> Zone {
        Zone::named(b"UTC")
    }

    /// The moment of `[year, month, day, hour, minute, second]`. Parts out of range carry over.
    pub fn moment(&self, parts: [i32; 6]) -> i64 {
        let [year, month, day, hour, minute, second] = parts.map(i64::from);
        let local = days_from_date(year, month, day) * DAY + hour * 3600 + minute * 60 + second;
        self.moment_of(local)
            .unwrap_or_else(|| local - self.at(local - DAY).0)
    }

    /// What [`Zone::moment`] takes, then the weekday and the day of the year, both from 0.
    pub fn parts(&self, moment: i64) -> [i64; 8] {
        let local = moment.clamp(-MOST_SECONDS, MOST_SECONDS) + self.at(moment).0;
        let (days, time) = (local.div_euclid(DAY), local.rem_euclid(DAY));
        let (year, month, day) = date_from_days(days);
        [
            year,
            month,
            day,
            time / 3600,
            time / 60 % 60,
            time % 60,
            weekday(days),
            days - days_from_date(year, 1, 1),
        ]
    }
}
