//! Arguments, variables, clocks and randomness. A guest gets its command's, and none of the host's variables.

use rustix::io::Errno;
use rustix::time::ClockId;

use crate::ambient::{fill_randomly, nanos, now};
use crate::errno::Result;
use crate::guest::{Guest, after};
use crate::process::Process;

/// A C string in pieces, so that no variable is put together just to be copied.
type Pieces<'a> = [&'a [u8]; 4];

fn arguments(process: &Process) -> impl Iterator<Item = Pieces<'_>> {
    (process.command.argv.iter()).map(|word| [word.as_slice(), b"", b"", b"\0"])
}

fn variables(process: &Process) -> impl Iterator<Item = Pieces<'_>> {
    (process.command.env.iter()).map(|(name, value)| [name.as_slice(), b"=", value, b"\0"])
}

fn put_sizes<'a>(
    guest: &mut Guest,
    strings: impl Iterator<Item = Pieces<'a>>,
    count: u32,
    size: u32,
) -> Result {
    let lengths = strings.map(|pieces| pieces.iter().map(|piece| piece.len()).sum::<usize>());
    let (number, bytes) = lengths.fold((0, 0), |(number, bytes), length| {
        (number + 1, bytes + length)
    });
    guest.put_size(count, number)?;
    guest.put_size(size, bytes)
}

fn put_strings<'a>(
    guest: &mut Guest,
    strings: impl Iterator<Item = Pieces<'a>>,
    mut pointers: u32,
    mut buffer: u32,
) -> Result {
    for pieces in strings {
        guest.put(pointers, &buffer.to_le_bytes())?;
        pointers = after(pointers, 4)?;
        for piece in pieces {
            guest.put(buffer, piece)?;
            buffer = after(buffer, piece.len())?;
        }
    }
    Ok(())
}

pub(super) fn args_get(
    process: &mut Process,
    guest: &mut Guest,
    pointers: u32,
    buffer: u32,
) -> Result {
    put_strings(guest, arguments(process), pointers, buffer)
}

pub(super) fn args_sizes_get(
    process: &mut Process,
    guest: &mut Guest,
    count: u32,
    size: u32,
) -> Result {
    put_sizes(guest, arguments(process), count, size)
}

pub(super) fn environ_get(
    process: &mut Process,
    guest: &mut Guest,
    pointers: u32,
    buffer: u32,
) -> Result {
    put_strings(guest, variables(process), pointers, buffer)
}

pub(super) fn environ_sizes_get(
    process: &mut Process,
    guest: &mut Guest,
    count: u32,
    size: u32,
) -> Result {
    put_sizes(guest, variables(process), count, size)
}

pub(super) fn clock_of(number: u32) -> Result<ClockId> {
    match number {
        0 => Ok(ClockId::Realtime),
        1 => Ok(ClockId::Monotonic),
        // A command is one thread.
        2 | 3 => Ok(ClockId::ThreadCPUTime),
        _ => Err(Errno::INVAL.into()),
    }
}

pub(super) fn clock_res_get(_: &mut Process, guest: &mut Guest, clock: u32, out: u32) -> Result {
    clock_of(clock)?;
    guest.put_words(out, &[1])
}

pub(super) fn clock_time_get(
    _: &mut Process,
    guest: &mut Guest,
    clock: u32,
    _precision: u64,
    out: u32,
) -> Result {
    guest.put_words(out, &[nanos(now(clock_of(clock)?))])
}

pub(super) fn proc_raise(_: &mut Process, _: &mut Guest, _signal: u32) -> Result {
    Err(Errno::NOSYS.into())
}

pub(super) fn random_get(
    process: &mut Process,
    guest: &mut Guest,
    buffer: u32,
    size: u32,
) -> Result {
    fill_randomly(&process.cx, guest.bytes_mut(buffer, size)?)
}

pub(super) fn sched_yield(_: &mut Process, _: &mut Guest) -> Result {
    std::thread::yield_now();
    Ok(())
}
