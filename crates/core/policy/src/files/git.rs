//! Which of git's own files a tool may write: only those that git never obeys.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Lock, below};
use crate::disk::Chooser;
use crate::rule::path::first_name;
use crate::{Places, Protection, disk};

/// With this file at the root, git takes the workspace itself for a repository as soon as `.git` is damaged, and
/// obeys a `config` beside it.
pub const BARE_MARK: &str = "HEAD";

/// What may be written in a `.git`, in lower case: folders, with all in them.
pub const GIT_FOLDERS: [&str; 4] = ["objects", "refs", "logs", "reftable"];

/// Files, each also with `.lock`. A `*` is at one end.
pub const GIT_FILES: [&str; 17] = [
    "index*",
    "sharedindex*",
    "next-index-*",
    "head",
    "*_head",
    "auto_merge",
    "packed-refs",
    "packed-refs.new",
    "shallow",
    "*_editmsg",
    "merge_msg",
    "squash_msg",
    "merge_mode",
    "merge_rr",
    "merge_autostash",
    "gc.pid",
    "gc.log",
];

/// In `objects`, but they make git read from elsewhere.
pub const GIT_POINTERS: [&str; 2] = ["objects/info/alternates", "objects/info/http-alternates"];

pub(super) fn in_git(mut path: &[u8]) -> Option<Protection> {
    while let Some((name, rest)) = first_name(path) {
        if is_git(name) && !is_plain_data(&rest.to_ascii_lowercase()) {
            return Some(Protection::Git);
        }
        path = rest;
    }
    None
}

pub(super) fn is_git(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b".git")
}

pub(super) fn is_plain_data(path: &[u8]) -> bool {
    // A linked worktree keeps its own index and `HEAD` in `worktrees/NAME`.
    let path = below(b"worktrees", path)
        .and_then(first_name)
        .map_or(path, |(_, rest)| rest);
    let Some((name, rest)) = first_name(path) else {
        return false;
    };
    if GIT_FOLDERS.iter().any(|folder| folder.as_bytes() == name) {
        return !GIT_POINTERS
            .iter()
            .any(|pointer| pointer.as_bytes() == path);
    }
    let is_listed = |name: &[u8]| {
        GIT_FILES.iter().any(|file| match file.as_bytes() {
            [b'*', end @ ..] => name.ends_with(end),
            [start @ .., b'*'] => name.starts_with(start),
            whole => name == whole,
        })
    };
    rest.is_empty() && (is_listed(name) || name.strip_suffix(b".lock").is_some_and(is_listed))
}

/// What git obeys under another name than `.git`.
pub(super) fn locks(places: &Places) -> Vec<Lock> {
    let mut locks = Vec::new();
    for name in [".git/hooks", ".git/config"] {
        locks.extend(Lock::behind_link(name, Protection::Git, places));
    }
    if disk::is_non_folder(&places.workspace.join(BARE_MARK)) {
        let along = Lock::along(Path::new(".git"), Protection::Git, places);
        for mut lock in along {
            lock.stands_for = Some(BARE_MARK.to_owned());
            locks.push(lock);
        }
    }
    locks.extend(on_git_folder(places));
    locks
}

/// Where the root's `.git` is a link or a `gitdir:` file, git obeys the folder that it names.
fn on_git_folder(places: &Places) -> Vec<Lock> {
    let text = disk::read(&places.workspace.join(".git"), Chooser::Policy, 4096);
    let named = text
        .as_ref()
        .ok()
        .and_then(|it| it.strip_prefix(b"gitdir: "));
    let folder = Path::new(OsStr::from_bytes(
        named.map_or(b".git", <[u8]>::trim_ascii_end),
    ));
    let mut locks = Lock::along(folder, Protection::Git, places);
    // One that is in a `.git` has its protection by that name.
    locks.retain(|lock| !lock.path().split(|&byte| byte == b'/').any(is_git));
    for lock in &mut locks {
        lock.stands_for = Some(".git".to_owned());
        lock.is_git_folder = !lock.is_link();
    }
    locks
}
