//! `poll_oneoff`, which is also how a guest sleeps. No wait outlasts a halt.

use std::time::Duration;

use rustix::io::Errno;

use super::system::clock_of;
use crate::ambient::{monotonic_now, now};
use crate::errno::{Fault, Result, to_wasi};
use crate::guest::{Guest, after};
use crate::process::Process;
use crate::wait::{self, Awaited};

const MAX_SUBSCRIPTIONS: u32 = 4096;
const SUBSCRIPTION_BYTES: usize = 48;
const EVENT_BYTES: usize = 32;

const CLOCK: u8 = 0;
const READ: u8 = 1;
const WRITE: u8 = 2;

pub(super) fn poll_oneoff(
    process: &mut Process,
    guest: &mut Guest,
    subscriptions: u32,
    events: u32,
    count: u32,
    out: u32,
) -> Result {
    if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
        return Err(Errno::INVAL.into());
    }
    let (mut all, mut answers) = (Vec::new(), Vec::new());
    for position in 0..count as usize {
        let record = after(subscriptions, position * SUBSCRIPTION_BYTES)?;
        guest.field::<SUBSCRIPTION_BYTES>(record, 0)?;
        let user_data = u64::from_le_bytes(guest.field(record, 0)?);
        let [tag] = guest.field(record, 8)?;
        // A bad subscription is an event of its own, and does not fail the call.
        let (awaited, error) = match subscribe(process, guest, record, tag) {
            Ok(awaited) => (awaited, 0),
            Err(Fault::Errno(errno)) => (Awaited::Nothing, to_wasi(errno)),
            Err(fault) => return Err(fault),
        };
        all.push(awaited);
        let bytes_available = u64::from(tag != CLOCK);
        answers.push([
            user_data,
            u64::from(error) | u64::from(tag) << 16,
            bytes_available,
            0,
        ]);
    }
    let ready = wait::any(&process.cx, &all)?;
    for (position, answer) in ready.iter().filter_map(|&at| answers.get(at)).enumerate() {
        guest.put_words(after(events, position * EVENT_BYTES)?, answer)?;
    }
    guest.put_size(out, ready.len())
}

fn subscribe(process: &Process, guest: &Guest, record: u32, tag: u8) -> Result<Awaited> {
    let clock_or_fd = u32::from_le_bytes(guest.field(record, 16)?);
    match tag {
        CLOCK => {
            let clock = clock_of(clock_or_fd)?;
            let mut time = Duration::from_nanos(u64::from_le_bytes(guest.field(record, 24)?));
            let is_absolute = u16::from_le_bytes(guest.field(record, 40)?) & 1 != 0;
            if is_absolute {
                time = time.saturating_sub(now(clock));
            }
            Ok(Awaited::Time(monotonic_now() + time))
        }
        READ => Ok(Awaited::Input(
            process.table.get(clock_or_fd)?.stream()?.clone(),
        )),
        WRITE => process.table.get(clock_or_fd).map(|_| Awaited::Nothing),
        _ => Err(Errno::INVAL.into()),
    }
}
