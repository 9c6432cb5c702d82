//! Times that can be compared with those of files.

use std::time::Duration;

use pinfold_gate::Time;
use rustix::time::{ClockId, clock_gettime};

/// Counted from 1970.
pub(super) type Nanos = i64;

/// The clock that stamps files. It moves in steps of some milliseconds.
#[cfg(target_os = "linux")]
const FILE_CLOCK: ClockId = ClockId::RealtimeCoarse;
#[cfg(not(target_os = "linux"))]
const FILE_CLOCK: ClockId = ClockId::Realtime;

pub(super) fn nanos(time: Time) -> Nanos {
    time.seconds
        .saturating_mul(1_000_000_000)
        .saturating_add(time.nanos)
}

pub(super) fn now() -> Nanos {
    read(ClockId::Realtime)
}

/// The present, once every later change to a file will bear a later time.
pub(super) fn fence() -> Nanos {
    let now = now();
    // A step is at most 10 ms. The bound is for a clock that is set back.
    for _ in (0..50).take_while(|_| read(FILE_CLOCK) <= now) {
        std::thread::sleep(Duration::from_micros(500));
    }
    now
}

fn read(clock: ClockId) -> Nanos {
    let time = clock_gettime(clock);
    nanos(Time {
        seconds: time.tv_sec,
        nanos: time.tv_nsec,
    })
}
