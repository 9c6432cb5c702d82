//! User and group names, from the system's plain files. NSS would load libraries, and could go to the network.

use rustix::io::Errno;

use super::put_text;
use crate::errno::Result;
use crate::guest::Guest;
use crate::process::Process;

const USERS: &str = "/etc/passwd";
const GROUPS: &str = "/etc/group";

pub(super) fn user_name(
    _: &mut Process,
    guest: &mut Guest,
    id: u32,
    out: u32,
    size: u32,
) -> Result {
    put_name(guest, USERS, id, out, size)
}

pub(super) fn group_name(
    _: &mut Process,
    guest: &mut Guest,
    id: u32,
    out: u32,
    size: u32,
) -> Result {
    put_name(guest, GROUPS, id, out, size)
}

/// Fails unless a user, or a group, has this name.
pub(super) fn has_name(
    _: &mut Process,
    guest: &mut Guest,
    is_group: u32,
    name: u32,
    length: u32,
) -> Result {
    let wanted = guest.bytes(name, length)?;
    let table = read(if is_group == 0 { USERS } else { GROUPS })?;
    let found = entries(&table).find(|(name, _)| *name == wanted);
    Ok(found.map(drop).ok_or(Errno::NOENT)?)
}

fn put_name(guest: &mut Guest, file: &str, id: u32, out: u32, size: u32) -> Result {
    put_text(
        guest,
        out,
        size,
        name_in(&read(file)?, id).ok_or(Errno::NOENT)?,
    )
}

#[expect(
    clippy::disallowed_methods,
    reason = "a fixed file, of which the guest gets only a name"
)]
fn read(file: &str) -> std::io::Result<Vec<u8>> {
    std::fs::read(file)
}

/// Each name with its id. Both files have lines of `name:password:id:...`.
fn entries(table: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    table.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.split(|&byte| byte == b':');
        let name = fields.next()?;
        let is_entry = !matches!(name.first()?, b'#' | b'+' | b'-');
        is_entry.then_some((name, fields.nth(1)?))
    })
}

fn name_in(table: &[u8], id: u32) -> Option<&[u8]> {
    let id = id.to_string();
    entries(table).find_map(|(name, own)| (own == id.as_bytes()).then_some(name))
}

#[cfg(test)]
mod tests {
    use super::name_in;

    #[test]
    fn finds_the_name_of_an_id() {
        let table = b"#old:x:0:0\n\n+nis::7\nroot:x:0:7::/root:/bin/sh\nbuild:x:1000:0:\n";
        assert_eq!(name_in(table, 0), Some(&b"root"[..]));
        assert_eq!(name_in(table, 1000), Some(&b"build"[..]));
        assert_eq!(name_in(table, 7), None);
    }
}
