//! Finding the mounts, and listing directories that the gate has opened.

use std::os::unix::ffi::OsStrExt;

use pinfold_gate::Kind;
use rustix::io::Errno;

use super::layout::file_type;
use crate::errno::Result;
use crate::guest::Guest;
use crate::process::Process;

fn mount_name(process: &Process, fd: u32) -> Result<&str> {
    Ok((process.table.get(fd)?.mount_name.as_deref()).ok_or(Errno::BADF)?)
}

pub(super) fn fd_prestat_get(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    out: u32,
) -> Result {
    // The tag in the lower half is 0, for a directory.
    guest.put_words(out, &[(mount_name(process, fd)?.len() as u64) << 32])
}

pub(super) fn fd_prestat_dir_name(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    out: u32,
    size: u32,
) -> Result {
    match mount_name(process, fd)? {
        name if name.len() > size as usize => Err(Errno::NAMETOOLONG.into()),
        name => guest.put(out, name.as_bytes()),
    }
}

/// A cookie is a position in the listing that was taken at cookie 0. The last entry is cut where the buffer ends.
pub(super) fn fd_readdir(
    process: &mut Process,
    guest: &mut Guest,
    fd: u32,
    buffer: u32,
    size: u32,
    cookie: u64,
    out: u32,
) -> Result {
    let mut room = guest.bytes_mut(buffer, size)?;
    let listing = match process.table.get_mut(fd)?.listing.take() {
        Some(listing) if cookie != 0 => listing,
        _ => process.list(fd)?,
    };
    let open = process.table.get_mut(fd)?;
    // The C library looks up every entry whose inode is 0, but for `..`.
    let inode = open.metadata_at_open().map_or(0, |own| own.ino);
    let dots = [(&b"."[..], inode), (b"..", 0)];
    let listing = open.listing.insert(listing);
    let skipped = usize::try_from(cookie).unwrap_or(usize::MAX);
    let named = listing
        .entries
        .iter()
        .skip(skipped.saturating_sub(dots.len()));
    let entries = (dots.into_iter().skip(skipped))
        .map(|(name, inode)| (name, inode, Kind::Directory))
        .chain(named.map(|entry| (entry.name.as_bytes(), entry.inode, entry.kind)));
    let mut next = cookie;
    for (name, inode, kind) in entries {
        if room.is_empty() {
            break;
        }
        next += 1;
        let length_and_type = name.len() as u64 | u64::from(file_type(kind)) << 32;
        let header = [next, inode, length_and_type].map(u64::to_le_bytes);
        fill(&mut room, header.as_flattened());
        fill(&mut room, name);
    }
    let used = size as usize - room.len();
    guest.put_size(out, used)
}

fn fill(room: &mut &mut [u8], bytes: &[u8]) {
    let (fitting, _) = bytes.split_at(bytes.len().min(room.len()));
    if let Some(place) = room.split_off_mut(..fitting.len()) {
        place.copy_from_slice(fitting);
    }
}
