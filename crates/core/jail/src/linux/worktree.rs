//! Finds the git folder of a workspace that is a linked worktree.
//!
//! The workspace's `.git` file is the repository's to forge. It counts only if the folder that it names is outside
//! every tool's reach and names this workspace in turn.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pinfold_gate::Context;
use pinfold_policy::{Access, Verdict};
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

/// What worktrees share and git changes in everyday work. The rest belongs to the main worktree or to others.
const SHARED_DATA: [&str; 8] = [
    "objects",
    "refs",
    "reftable",
    "logs/refs",
    "packed-refs",
    "packed-refs.lock",
    "packed-refs.new",
    "lfs",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Worktree {
    /// The repository's own git folder.
    pub(super) shared: OsString,
    /// `worktrees/NAME` in it.
    own: OsString,
}

impl Worktree {
    pub(super) fn find(cx: &Context) -> Option<Worktree> {
        let workspace = cx.policy().workspace();
        let pointer = workspace.join(".git");
        let own = follow(&pointer, b"gitdir: ")?;
        let shared = own
            .parent()
            .filter(|it| it.ends_with("worktrees"))?
            .parent()?;
        let back = own.join("gitdir");
        let is_beyond_tools = !back.starts_with(workspace)
            && !back.starts_with(cx.scratch().shelf())
            && cx.policy().decide_file(Access::Edit, &back, &back).verdict == Verdict::Deny;
        let is_linked =
            follow(&back, b"")? == pointer && follow(&own.join("commondir"), b"")? == shared;
        (is_beyond_tools && is_linked).then(|| Worktree {
            shared: shared.into(),
            own: own.clone().into(),
        })
    }

    /// The name that a path would have in the workspace's own `.git`, if it may be reached as that may.
    pub(super) fn as_part_of_git<'a>(&self, access: Access, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(&self.own).ok().or_else(|| {
            let name = path.strip_prefix(&self.shared).ok()?;
            let is_shared = SHARED_DATA.iter().any(|it| name.starts_with(it));
            (is_shared || access != Access::Edit).then_some(name)
        })
    }
}

/// Where the one line in a regular file points.
fn follow(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    const MAX_LENGTH: u64 = 8192;
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let opened = File::from(rustix::fs::open(file, flags, Mode::empty()).ok()?);
    opened.metadata().ok().filter(|it| it.is_file())?;
    let mut text = Vec::new();
    opened.take(MAX_LENGTH).read_to_end(&mut text).ok()?;
    let target = OsStr::from_bytes(text.strip_prefix(prefix)?.trim_ascii_end());
    file.parent()?.join(target).canonicalize().ok()
}
