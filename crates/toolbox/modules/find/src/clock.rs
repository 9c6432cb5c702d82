//! Times: their differences and their formats.

use pinfold_posix::time::Zone;
use toolbox_common::lossy;
use toolbox_sys::{Stat, Time};

pub const DAY: f64 = 86_400.0;

thread_local! {
    static ZONE: Zone = Zone::local();
}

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

pub fn seconds_between(earlier: Time, later: Time) -> f64 {
    later.seconds.saturating_sub(earlier.seconds) as f64
        + (later.nanos - earlier.nanos) as f64 / 1e9
}

/// The moment that `text` means, such as `2024-01-31 12:00` or `2 days ago`.
pub fn parse(text: &[u8]) -> Option<Time> {
    ZONE.with(|zone| pinfold_posix::time::parse(text, pinfold_posix::time::now(), zone))
}

/// The part of `time` that `letter` names after `%T`, or with none, all of it.
pub fn format(time: Time, letter: u8) -> String {
    match letter {
        0 => render(time, b"%a %b %e %T.%N0 %Y"),
        b'@' => render(time, b"%s.%N0"),
        b'+' => render(time, b"%F+%T.%N0"),
        b'S' => render(time, b"%S.%N0"),
        b'T' | b'X' => render(time, b"%T.%N0"),
        _ => render(time, &[b'%', letter]),
    }
}

pub fn format_for_listing(time: Time) -> String {
    let is_recent =
        (-3600.0..180.0 * DAY).contains(&seconds_between(time, pinfold_posix::time::now()));
    render(time, if is_recent { b"%b %e %R" } else { b"%b %e  %Y" })
}

fn render(time: Time, pattern: &[u8]) -> String {
    lossy(&ZONE.with(|zone| pinfold_posix::time::format(pattern, time, zone))).into_owned()
}
