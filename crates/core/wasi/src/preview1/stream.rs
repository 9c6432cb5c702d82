//! Reading, writing and seeking. Data moves straight between the guest's memory and the stream.

use std::io::{self, SeekFrom};

use rustix::io::Errno;

use crate::errno::Result;
use crate::files::write_fault;
use crate::guest::Guest;
use crate::process::Process;

const MAX_VECTORS: u32 = 1024;
/// Pieces that together fit a pipe's atomic write are joined, so that lines of parallel commands do not mix.
const JOIN_UP_TO: u64 = 4096;

/// The address and length of each buffer that is not empty.
fn buffers<'a>(
    guest: &'a Guest,
    vectors: u32,
    count: u32,
) -> Result<impl Iterator<Item = (u32, u32)> + 'a> {
    if count > MAX_VECTORS {
        return Err(Errno::INVAL.into());
    }
    let (records, _) = guest.bytes(vectors, count * 8)?.as_chunks();
    let words = records.iter().map(|record| u64::from_le_bytes(*record));
    Ok((words.map(|word| (word as u32, (word >> 32) as u32))).filter(|(_, length)| *length > 0))
}

/// Fills only the first buffer: a read may always be short, and a second one could block.
fn read(
    guest: &mut Guest,
    vectors: u32,
    count: u32,
    out: u32,
    read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
) -> Result {
    guest.slot::<4>(out)?;
    let first = buffers(guest, vectors, count)?.next();
    let length = match first {
        Some((address, length)) => read(guest.bytes_mut(address, length)?)?,
        None => 0,
    };
    guest.put_size(out, length)
}

/// Writes all buffers if they are small, and otherwise the first: a write may be short too.
fn write(
    guest: &mut Guest,
    vectors: u32,
    count: u32,
    out: u32,
    write: impl FnOnce(&[u8]) -> io::Result<()>,
) -> Result {
    guest.slot::<4>(out)?;
    let total: u64 = (buffers(guest, vectors, count)?.map(|(_, length)| u64::from(length))).sum();
    let (address, length) = buffers(guest, vectors, count)?.next().unwrap_or_default();
    let mut joined = Vec::new();
    let bytes = if total == u64::from(length) || total > JOIN_UP_TO {
        guest.bytes(address, length)?
    } else {
        for (address, length) in buffers(guest, vectors, count)? {
            joined.extend_from_slice(guest.bytes(address, length)?);
        }
        &joined
    };
    write(bytes).map_err(write_fault)?;
    guest.put_size(out, bytes.len())
}

pub(super) fn fd_read(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    vectors: u32,
    count: u32,
    out: u32,
) -> Result {
    let stream = process.table.stream(fd)?;
    read(guest, vectors, count, out, |buffer| {
        stream.read(&process.cx, buffer)
    })
}

pub(super) fn fd_pread(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    vectors: u32,
    count: u32,
    offset: u64,
    out: u32,
) -> Result {
    let stream = process.table.stream(fd)?;
    read(guest, vectors, count, out, |buffer| {
        stream.read_at(&process.cx, buffer, offset)
    })
}

pub(super) fn fd_write(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    vectors: u32,
    count: u32,
    out: u32,
) -> Result {
    let stream = process.table.stream(fd)?;
    write(guest, vectors, count, out, |bytes| {
        stream.write_all(&process.cx, bytes)
    })
}

pub(super) fn fd_pwrite(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    vectors: u32,
    count: u32,
    offset: u64,
    out: u32,
) -> Result {
    let stream = process.table.stream(fd)?;
    write(guest, vectors, count, out, |bytes| {
        stream.write_all_at(&process.cx, bytes, offset)
    })
}

pub(super) fn fd_seek(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    offset: i64,
    whence: u32,
    out: u32,
) -> Result {
    let position = match whence {
        0 => SeekFrom::Start(u64::try_from(offset).map_err(|_| Errno::INVAL)?),
        1 => SeekFrom::Current(offset),
        2 => SeekFrom::End(offset),
        _ => return Err(Errno::INVAL.into()),
    };
    let out = guest.slot(out)?;
    *out = process
        .table
        .get(fd)?
        .stream()?
        .seek(position)?
        .to_le_bytes();
    Ok(())
}

pub(super) fn fd_tell(process: &mut Process, guest: &mut Guest, fd: u32, out: u32) -> Result {
    fd_seek(process, guest, fd, 0, 1, out)
}

/// A guest never holds a socket.
fn not_a_socket(process: &Process, fd: u32) -> Result {
    process.table.get(fd)?;
    Err(Errno::NOTSOCK.into())
}

pub(super) fn sock_accept(process: &mut Process, _: &mut Guest, fd: u32, _: u32, _: u32) -> Result {
    not_a_socket(process, fd)
}

#[expect(clippy::too_many_arguments, reason = "WASI sets the signature")]
pub(super) fn sock_recv(
    process: &mut Process,
    _: &mut Guest,
    fd: u32,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
) -> Result {
    not_a_socket(process, fd)
}

pub(super) fn sock_send(
    process: &mut Process,
    _: &mut Guest,
    fd: u32,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
) -> Result {
    not_a_socket(process, fd)
}

pub(super) fn sock_shutdown(process: &mut Process, _: &mut Guest, fd: u32, _: u32) -> Result {
    not_a_socket(process, fd)
}
