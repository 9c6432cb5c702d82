//! User and group names, from the system's plain files. NSS would load libraries, and could go to the network.

use rustix::io::Errno;

use super::put_text;
use crate::errno::Result;
use crate::guest::Guest;
use crate::process::Process;

pub(super) fn user_name(
    _: &mut Process,
    guest: &mut Guest,
    id: u32,
    out: u32,
    size: u32,
) -> Result {
    put_name(guest, "/etc/passwd", id, out, size)
}

pub(super) fn group_name(
    _: &mut Process,
    guest: &mut Guest,
    id: u32,
    out: u32,
    size: u32,
) -> Result {
    put_name(guest, "/etc/group", id, out, size)
}

fn put_name(guest: &mut Guest, file: &str, id: u32, out: u32, size: u32) -> Result {
    #[expect(
        clippy::disallowed_methods,
        reason = "a fixed file, of which the guest gets only a name"
    )]
    let table = std::fs::read(file)?;
    put_text(guest, out, size, name_in(&table, id).ok_or(Errno::NOENT)?)
}

/// Both files have lines of `name:password:id:...`.
fn name_in(table: &[u8], id: u32) -> Option<&[u8]> {
    let id = id.to_string();
    table.split(|&byte| byte == b'\n').find_map(|line| {
        let mut fields = line.split(|&byte| byte == b':');
        let name = fields.next()?;
        let is_entry = !matches!(name.first()?, b'#' | b'+' | b'-');
        (is_entry && fields.nth(1)? == id.as_bytes()).then_some(name)
    })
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
