//! The flags and records that several calls share. Nothing here decides or opens.

use pinfold_gate::{Kind, Metadata, SetTime, Time};
use rustix::io::Errno;

use crate::errno::Result;
use crate::guest::Guest;

pub(super) const RIGHT_READ: u64 = 1 << 1;
pub(super) const RIGHT_SEEK: u64 = 1 << 2;
pub(super) const RIGHT_TELL: u64 = 1 << 5;
pub(super) const RIGHT_WRITE: u64 = 1 << 6;
pub(super) const RIGHT_READDIR: u64 = 1 << 14;
pub(super) const ALL_RIGHTS: u64 = (1 << 30) - 1;

pub(super) const FLAG_APPEND: u32 = 1;

const NANOS: i64 = 1_000_000_000;

pub(super) fn file_type(kind: Kind) -> u8 {
    match kind {
        Kind::BlockDevice => 1,
        Kind::CharDevice => 2,
        Kind::Directory => 3,
        Kind::File => 4,
        Kind::Socket => 6,
        Kind::Symlink => 7,
        // Preview 1 has no type for a FIFO.
        _ => 0,
    }
}

/// Nanoseconds since 1970, or the nearest that 64 bits hold.
fn timestamp(time: Time) -> u64 {
    let nanos = i128::from(time.seconds) * i128::from(NANOS) + i128::from(time.nanos);
    u64::try_from(nanos.max(0)).unwrap_or(u64::MAX)
}

pub(super) fn put_filestat(guest: &mut Guest, out: u32, file: &Metadata) -> Result {
    let fields = [
        file.dev,
        file.ino,
        file_type(file.kind()).into(),
        file.nlink,
        file.size,
        timestamp(file.accessed),
        timestamp(file.modified),
        timestamp(file.changed),
    ];
    guest.put_words(out, &fields)
}

/// `flags` has two bits for each time: use the given one, and use now.
pub(super) fn new_times(accessed: u64, modified: u64, flags: u32) -> Result<(SetTime, SetTime)> {
    let choose = |time: u64, bits: u32| match bits {
        0 => Ok(SetTime::Keep),
        1 => Ok(SetTime::To(Time {
            seconds: (time / NANOS as u64) as i64,
            nanos: (time % NANOS as u64) as i64,
        })),
        2 => Ok(SetTime::Now),
        _ => Err(Errno::INVAL),
    };
    Ok((choose(accessed, flags & 3)?, choose(modified, flags >> 2)?))
}
