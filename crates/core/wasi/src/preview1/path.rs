//! Calls that take a directory's descriptor and a path from there. The gate decides on the whole path.
#![expect(clippy::too_many_arguments, reason = "WASI sets the signatures")]

use std::os::unix::ffi::OsStrExt;

use pinfold_gate::OpenOptions;
use rustix::io::Errno;

use super::layout::{FLAG_APPEND, RIGHT_READ, RIGHT_READDIR, RIGHT_WRITE, new_times, put_filestat};
use crate::errno::Result;
use crate::files::path_of;
use crate::guest::Guest;
use crate::process::Process;

const OPEN_CREATE: u32 = 1;
const OPEN_DIRECTORY: u32 = 2;
const OPEN_EXCLUSIVE: u32 = 4;
const OPEN_TRUNCATE: u32 = 8;

fn follows(lookup: u32) -> bool {
    lookup & 1 != 0
}

pub(super) fn path_open(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    lookup: u32,
    path: u32,
    length: u32,
    how: u32,
    rights: u64,
    _inheriting: u64,
    flags: u32,
    out: u32,
) -> Result {
    let path = process.path_at(fd, guest.bytes(path, length)?)?;
    let directory = how & OPEN_DIRECTORY != 0;
    // Some runtimes ask for every right when they open a directory.
    let write = rights & RIGHT_WRITE != 0 && !directory;
    let options = OpenOptions {
        read: rights & (RIGHT_READ | RIGHT_READDIR) != 0 || !write,
        write,
        append: write && flags & FLAG_APPEND != 0,
        create: how & OPEN_CREATE != 0,
        exclusive: how & OPEN_EXCLUSIVE != 0,
        truncate: how & OPEN_TRUNCATE != 0,
        follow: follows(lookup),
        directory,
        ..OpenOptions::WRITE
    };
    let out = guest.slot(out)?;
    *out = process.open(path, options)?.to_le_bytes();
    Ok(())
}

pub(super) fn path_create_directory(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    path: u32,
    length: u32,
) -> Result {
    let path = process.path_at(fd, guest.bytes(path, length)?)?;
    Ok(process.cx.create_dir(&path, 0o777)?)
}

pub(super) fn path_filestat_get(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    lookup: u32,
    path: u32,
    length: u32,
    out: u32,
) -> Result {
    let path = process.path_at(fd, guest.bytes(path, length)?)?;
    put_filestat(guest, out, &process.metadata(&path, follows(lookup))?)
}

pub(super) fn path_filestat_set_times(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    lookup: u32,
    path: u32,
    length: u32,
    accessed: u64,
    modified: u64,
    flags: u32,
) -> Result {
    let path = process.path_at(fd, guest.bytes(path, length)?)?;
    let (accessed, modified) = new_times(accessed, modified, flags)?;
    Ok((process.cx).set_times(&path, follows(lookup), accessed, modified)?)
}

pub(super) fn path_link(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    lookup: u32,
    path: u32,
    length: u32,
    to_fd: u32,
    to: u32,
    to_length: u32,
) -> Result {
    let from = process.path_at(fd, guest.bytes(path, length)?)?;
    let to = process.path_at(to_fd, guest.bytes(to, to_length)?)?;
    Ok(process.cx.hard_link(&from, &to, follows(lookup))?)
}

/// As with `readlink`, a target that does not fit is cut.
pub(super) fn path_readlink(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    path: u32,
    length: u32,
    buffer: u32,
    size: u32,
    out: u32,
) -> Result {
    let path = process.path_at(fd, guest.bytes(path, length)?)?;
    if process.inherited(&path)?.is_some() {
        return Err(Errno::INVAL.into());
    }
    let target = process.cx.read_link(&path)?;
    let target = target.as_os_str().as_bytes();
    let fitting = target.get(..size as usize).unwrap_or(target);
    guest.put(buffer, fitting)?;
    guest.put_size(out, fitting.len())
}

pub(super) fn path_remove_directory(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    path: u32,
    length: u32,
) -> Result {
    let path = process.path_at(fd, guest.bytes(path, length)?)?;
    Ok(process.cx.remove_dir(&path)?)
}

pub(super) fn path_rename(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    path: u32,
    length: u32,
    to_fd: u32,
    to: u32,
    to_length: u32,
) -> Result {
    let from = process.path_at(fd, guest.bytes(path, length)?)?;
    let to = process.path_at(to_fd, guest.bytes(to, to_length)?)?;
    Ok(process.cx.rename(&from, &to)?)
}

pub(super) fn path_symlink(
    process: &mut Process,
    guest: &mut Guest,
    target: u32,
    target_length: u32,
    fd: u32,
    path: u32,
    length: u32,
) -> Result {
    let target = path_of(guest.bytes(target, target_length)?)?;
    let path = process.path_at(fd, guest.bytes(path, length)?)?;
    Ok(process.cx.symlink(target, &path)?)
}

pub(super) fn path_unlink_file(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    path: u32,
    length: u32,
) -> Result {
    let path = process.path_at(fd, guest.bytes(path, length)?)?;
    Ok(process.cx.remove_file(&path)?)
}
