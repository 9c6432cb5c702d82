//! Paths that no rule makes writable.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{below, bytes};
use crate::disk::Chooser;
use crate::places::USUAL_FOLDERS;
use crate::rule::path::first_name;
use crate::text::folded;
use crate::{Places, Protection, disk};

/// Protected at the workspace's root.
pub(crate) const ROOT_NAMES: [(&str, Protection); 5] = [
    ("pinfold.toml", Protection::Policy),
    (".claude", Protection::AgentSettings),
    (".mcp.json", Protection::AgentSettings),
    (".envrc", Protection::Direnv),
    (".vscode", Protection::Editor),
];

/// With this file at the root, git takes the workspace itself for a repository as soon as `.git` is damaged, and
/// obeys a `config` beside it.
pub(crate) const BARE_MARK: &str = "HEAD";

/// What may be written in a `.git`, in lower case: folders, with all in them.
pub(crate) const GIT_FOLDERS: [&str; 4] = ["objects", "refs", "logs", "reftable"];

/// Files, each also with `.lock`. A `*` is at one end.
pub(crate) const GIT_FILES: [&str; 17] = [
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
pub(crate) const GIT_POINTERS: [&str; 2] =
    ["objects/info/alternates", "objects/info/http-alternates"];

/// The protection that a path relative to the workspace has by its names. Letter case never counts.
pub(super) fn by_name(path: &[u8]) -> Option<Protection> {
    first_name(path)
        .and_then(|(name, _)| root_name(name))
        .or_else(|| in_git(path))
}

/// The same below `$TMPDIR`, where any folder could become a repository's root.
pub(super) fn by_name_anywhere(path: &[u8]) -> Option<Protection> {
    path.split(|&byte| byte == b'/')
        .find_map(root_name)
        .or_else(|| in_git(path))
}

fn root_name(name: &[u8]) -> Option<Protection> {
    let found = ROOT_NAMES
        .iter()
        .find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes()));
    found.map(|(_, protection)| *protection)
}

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

fn is_plain_data(path: &[u8]) -> bool {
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

/// A path that is protected for where it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lock {
    /// In folded case where the file system ignores it.
    path: Vec<u8>,
    /// `Ancestor` is a link on the way: it is protected, but not what lies behind it.
    why: Protection,
    /// For the target of a link with a protected name: that name, which `unprotect` can lift.
    pub(crate) stands_for: Option<String>,
    /// It is git's folder under another name, so its plain data stays writable.
    is_git_folder: bool,
}

impl Lock {
    /// Locks for where `path` leads, and for each link on the way.
    pub(crate) fn along(path: &Path, why: Protection, places: &Places) -> Vec<Lock> {
        let trail = disk::trail(&places.workspace, path);
        let lock = |path: &Path, why| Lock {
            path: if places.ignore_case {
                folded(bytes(path))
            } else {
                bytes(path).to_vec()
            },
            why,
            stands_for: None,
            is_git_folder: false,
        };
        let links = trail
            .links
            .iter()
            .map(|link| lock(link, Protection::Ancestor));
        links.chain([lock(&trail.end, why)]).collect()
    }

    pub(crate) fn against_reading(places: &Places) -> Vec<Lock> {
        let state = places.state.iter();
        state
            .flat_map(|state| Lock::along(state, Protection::State, places))
            .collect()
    }

    /// All the locks against writing.
    pub(crate) fn all(places: &Places, in_use: &[PathBuf]) -> Vec<Lock> {
        let folders = [
            (&places.config, Protection::OwnFolder),
            (&places.cache, Protection::OwnFolder),
            (&places.state, Protection::State),
        ];
        let folders = folders
            .into_iter()
            .filter_map(|(path, why)| Some((path.as_ref()?, why)));
        let files = in_use
            .iter()
            .chain(&places.system_ceiling)
            .map(|path| (path, Protection::InUse));
        let mut locks: Vec<Lock> = folders
            .chain(files)
            .flat_map(|(path, why)| Lock::along(path, why, places))
            .collect();
        // A later run may lack the XDG variables, and would then obey what is in the usual folders.
        let usual = (places.home.iter())
            .flat_map(|home| USUAL_FOLDERS.map(|base| home.join(base).join("pinfold")));
        let in_use = [&places.config, &places.cache, &places.state];
        for folder in usual.filter(|it| in_use.iter().all(|own| own.as_ref() != Some(it))) {
            locks.extend(Lock::along(&folder, Protection::OwnFolder, places));
        }

        // Where a protected name is a link, the file that others obey is its target.
        let git = [".git/hooks", ".git/config"].map(|name| (name, Protection::Git));
        let settings = [".claude/settings.json", ".claude/settings.local.json"]
            .map(|name| (name, Protection::AgentSettings));
        for (name, why) in ROOT_NAMES.into_iter().chain(git).chain(settings) {
            let along = Lock::along(Path::new(name), why, places);
            if along.len() > 1 {
                locks.extend(along.into_iter().map(|lock| Lock {
                    stands_for: Some(name.to_owned()),
                    ..lock
                }));
            }
        }
        if disk::is_non_folder(&places.workspace.join(BARE_MARK)) {
            let along = Lock::along(Path::new(".git"), Protection::Git, places);
            locks.extend(along.into_iter().map(|lock| Lock {
                stands_for: Some(BARE_MARK.to_owned()),
                ..lock
            }));
        }
        locks.extend(Lock::on_git_folder(places));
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
        locks.retain(|lock| !lock.path.split(|&byte| byte == b'/').any(is_git));
        for lock in &mut locks {
            lock.stands_for = Some(".git".to_owned());
            lock.is_git_folder = !lock.is_link();
        }
        locks
    }

    pub(crate) fn path(&self) -> &[u8] {
        &self.path
    }

    pub(crate) fn is_link(&self) -> bool {
        self.why == Protection::Ancestor
    }

    pub(super) fn holds(&self, path: &[u8]) -> bool {
        let is_open = |rest: &[u8]| self.is_git_folder && is_plain_data(&rest.to_ascii_lowercase());
        !self.is_link() && below(&self.path, path).is_some_and(|rest| !is_open(rest))
    }

    /// Whether a link at `path` could lead a protected name to another file.
    pub(super) fn forbids_link(&self, path: &[u8]) -> bool {
        self.is_at_or_below(path) || (self.is_git_folder && below(&self.path, path).is_some())
    }

    fn is_at_or_below(&self, folder: &[u8]) -> bool {
        below(folder, &self.path).is_some()
    }

    /// Why this lock keeps `path` from being changed, if it does.
    pub(super) fn against(&self, path: &[u8]) -> Option<Protection> {
        if self.holds(path) {
            Some(self.why)
        } else {
            self.is_at_or_below(path).then_some(Protection::Ancestor)
        }
    }
}
