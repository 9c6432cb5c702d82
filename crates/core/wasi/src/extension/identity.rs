//! What `uname`, `nproc` and `id` report. The machine's name is left out.

use rustix::process::{getegid, geteuid, getgroups};

use super::put_text;
use crate::errno::Result;
use crate::guest::Guest;
use crate::process::Process;

/// One item a line: system, release, version, machine, processors, user, then each group.
pub(super) fn identity(_: &mut Process, guest: &mut Guest, out: u32, size: u32) -> Result {
    let system = rustix::system::uname();
    let texts = [
        system.sysname(),
        system.release(),
        system.version(),
        system.machine(),
    ];
    let mut items = Vec::from(texts.map(|text| text.to_string_lossy().into_owned()));
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    items.extend([processors.to_string(), geteuid().as_raw().to_string()]);
    let others = getgroups()?.into_iter().filter(|group| *group != getegid());
    items.extend(
        [getegid()]
            .into_iter()
            .chain(others)
            .map(|group| group.as_raw().to_string()),
    );
    put_text(guest, out, size, items.join("\n").as_bytes())
}
