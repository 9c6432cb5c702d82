//! The folders that a guest starts with, which WASI calls preopens. They give names, and no rights.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pinfold_gate::{Command, Context};

const MAX_MOUNTS: usize = 256;
const DEVICES: [&str; 7] = [
    "/dev/null",
    "/dev/zero",
    "/dev/urandom",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/fd",
];

#[derive(Clone)]
pub(crate) struct Mount {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
}

/// For a guest that asks for its current directory and makes its own paths absolute, as the toolbox does.
pub(crate) fn root() -> Vec<Mount> {
    vec![Mount {
        name: "/".to_owned(),
        path: "/".into(),
    }]
}

/// For any other program. WASI's C library starts in `/`, and then passes on `/a/b` and `a/b` alike, so the host cannot
/// tell them apart. The current directory therefore comes first, and takes all paths but those that start with an
/// absolute name which the program can know of.
pub(crate) fn around(cx: &Context, command: &Command) -> Vec<Mount> {
    let mut mounts = vec![Mount {
        name: ".".to_owned(),
        path: command.cwd.clone(),
    }];
    let places = [cx.policy().workspace(), &command.cwd];
    let variables = command.env.iter().map(|(_, value)| value.as_slice());
    let arguments = command.argv.iter().skip(1).map(|word| value_of(word));
    let named = variables
        .chain(arguments)
        .map(|word| Path::new(OsStr::from_bytes(word)));
    for path in places
        .into_iter()
        .chain(DEVICES.map(Path::new))
        .chain(named)
    {
        let (Ok(relative), Some(name)) = (path.strip_prefix("/"), path.to_str()) else {
            continue;
        };
        let covered = (mounts.iter()).any(|mount| path.starts_with(&mount.name));
        // With the workspace at `/app`, `app/main.py` must still mean its own folder `app`.
        let is_ambiguous = || cx.access(&command.cwd.join(relative), 0).is_ok();
        if !covered && !is_ambiguous() && mounts.len() < MAX_MOUNTS {
            mounts.push(Mount {
                name: name.trim_end_matches('/').to_owned(),
                path: path.components().collect(),
            });
        }
    }
    mounts
}

/// What follows the `=` of `--option=value`, or else the whole word.
fn value_of(word: &[u8]) -> &[u8] {
    match word.iter().position(|&byte| byte == b'=') {
        Some(at) if !word.starts_with(b"/") => word.get(at + 1..).unwrap_or_default(),
        _ => word,
    }
}
