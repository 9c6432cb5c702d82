//! What every guest may have without a rule: the time, and random bytes.

use std::time::Duration;

use pinfold_gate::Context;
use rustix::time::{ClockId, clock_gettime};

use crate::errno::Result;

pub(crate) fn now(clock: ClockId) -> Duration {
    Duration::try_from(clock_gettime(clock)).unwrap_or_default()
}

pub(crate) fn monotonic_now() -> Duration {
    now(ClockId::Monotonic)
}

pub(crate) fn nanos(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

pub(crate) fn fill_randomly(cx: &Context, buffer: &mut [u8]) -> Result {
    // Up to this size, one call gives all that is asked for.
    for chunk in buffer.chunks_mut(256) {
        cx.check()?;
        #[cfg(target_os = "linux")]
        rustix::rand::getrandom(chunk, rustix::rand::GetRandomFlags::empty())?;
        #[cfg(not(target_os = "linux"))]
        (cx.open("/dev/urandom".as_ref(), pinfold_gate::OpenOptions::READ)?).read(cx, chunk)?;
    }
    Ok(())
}
