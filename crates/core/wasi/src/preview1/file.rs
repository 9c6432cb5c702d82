//! Calls on a descriptor, other than reading and writing. None gives a right that its open did not.

use pinfold_gate::Kind;
use rustix::io::Errno;

use super::layout::{
    ALL_RIGHTS, FLAG_APPEND, RIGHT_READ, RIGHT_READDIR, RIGHT_SEEK, RIGHT_TELL, RIGHT_WRITE,
    file_type, new_times, put_filestat,
};
use crate::errno::Result;
use crate::guest::Guest;
use crate::process::Process;

/// Advice may be ignored.
pub(super) fn fd_advise(
    process: &mut Process,
    _: &mut Guest,
    fd: u32,
    _offset: u64,
    _length: u64,
    advice: u32,
) -> Result {
    process.table.get(fd)?;
    match advice {
        0..=5 => Ok(()),
        _ => Err(Errno::INVAL.into()),
    }
}

pub(super) fn fd_allocate(
    process: &mut Process,
    _: &mut Guest,
    fd: u32,
    offset: u64,
    length: u64,
) -> Result {
    let end = offset.checked_add(length).ok_or(Errno::FBIG)?;
    let stream = process.table.stream(fd)?;
    if stream.metadata()?.size < end {
        stream.set_len(&process.cx, end)?;
    }
    Ok(())
}

pub(super) fn fd_close(process: &mut Process, _: &mut Guest, fd: u32) -> Result {
    process.table.remove(fd).map(drop)
}

pub(super) fn fd_datasync(process: &mut Process, _: &mut Guest, fd: u32) -> Result {
    process.sync(fd)
}

pub(super) fn fd_sync(process: &mut Process, _: &mut Guest, fd: u32) -> Result {
    process.sync(fd)
}

/// Rights only describe a descriptor to the C library; the gate is what decides.
pub(super) fn fd_fdstat_get(process: &mut Process, guest: &mut Guest, fd: u32, out: u32) -> Result {
    let (kind, open) = (process.kind_of(fd)?, process.table.get(fd)?);
    let mut rights = ALL_RIGHTS;
    if !open.read {
        rights &= !(RIGHT_READ | RIGHT_READDIR);
    }
    if !open.write {
        rights &= !RIGHT_WRITE;
    }
    // To `isatty`, a terminal is a character device that cannot seek.
    if kind == Kind::CharDevice && open.stream()?.is_terminal() {
        rights &= !(RIGHT_SEEK | RIGHT_TELL);
    }
    let flags = if open.append { FLAG_APPEND } else { 0 };
    let type_and_flags = u64::from(file_type(kind)) | u64::from(flags) << 16;
    guest.put_words(out, &[type_and_flags, rights, ALL_RIGHTS])
}

pub(super) fn fd_fdstat_set_flags(
    process: &mut Process,
    _: &mut Guest,
    fd: u32,
    flags: u32,
) -> Result {
    match (process.table.get(fd)?.append, flags) {
        (false, 0) | (true, FLAG_APPEND) => Ok(()),
        _ => Err(Errno::NOTSUP.into()),
    }
}

pub(super) fn fd_fdstat_set_rights(
    process: &mut Process,
    _: &mut Guest,
    fd: u32,
    _base: u64,
    _inheriting: u64,
) -> Result {
    process.table.get(fd)?;
    Err(Errno::NOTSUP.into())
}

pub(super) fn fd_filestat_get(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    out: u32,
) -> Result {
    put_filestat(guest, out, &process.metadata_of(fd)?)
}

pub(super) fn fd_filestat_set_size(
    process: &mut Process,
    _: &mut Guest,
    fd: u32,
    size: u64,
) -> Result {
    Ok(process.table.stream(fd)?.set_len(&process.cx, size)?)
}

pub(super) fn fd_filestat_set_times(
    process: &mut Process,
    _: &mut Guest,
    fd: u32,
    accessed: u64,
    modified: u64,
    flags: u32,
) -> Result {
    let (accessed, modified) = new_times(accessed, modified, flags)?;
    process.set_times_of(fd, accessed, modified)
}

pub(super) fn fd_renumber(process: &mut Process, _: &mut Guest, fd: u32, to: u32) -> Result {
    process.table.get(to)?;
    if fd != to {
        let open = process.table.remove(fd)?;
        *process.table.get_mut(to)? = open;
    }
    Ok(())
}
