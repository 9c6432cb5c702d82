//! Which of the files in a git folder git obeys, by their names alone. All other names in there are data.

use std::path::Path;

use super::{below, bytes};
use crate::rule::path::first_name;
use crate::{Access, Decision, Policy, Protection, Verdict};

/// With this file at the root, git takes the workspace itself for a repository as soon as `.git` is damaged, and
/// obeys a `config` beside it.
pub const BARE_MARK: &str = "HEAD";

/// Why git's file must not be written freely.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitFile {
    /// `.git` itself: a git folder, or a file that names one.
    Entry,
    /// Settings, which name commands.
    Config,
    /// `hooks`, and all in it.
    Hook,
    /// Names the folder whose settings and hooks a linked worktree obeys.
    CommonDir,
    /// Names a linked worktree's `.git`.
    Backlink,
    /// Names another place to take objects from.
    Source,
    /// Says what the next commit holds.
    Index,
    /// The steps of a paused rebase or cherry-pick, which can be commands.
    Todo,
    /// The merge program of a paused rebase.
    Strategy,
    /// The same and more, for a paused cherry-pick.
    SequencerOptions,
    /// The options of a paused `git am`.
    ApplyOptions,
    /// The files whose contents `git rerere` copies into the git folder at the next commit.
    Conflicts,
}

/// In lower case. Each but the index is protected with `.lock` too, which git renames into place.
pub const GIT_FILES: [(&str, GitFile); 13] = [
    ("config", GitFile::Config),
    ("config.worktree", GitFile::Config),
    ("commondir", GitFile::CommonDir),
    ("gitdir", GitFile::Backlink),
    ("objects/info/alternates", GitFile::Source),
    ("objects/info/http-alternates", GitFile::Source),
    ("index", GitFile::Index),
    ("rebase-merge/git-rebase-todo", GitFile::Todo),
    ("rebase-merge/strategy", GitFile::Strategy),
    ("sequencer/todo", GitFile::Todo),
    ("sequencer/opts", GitFile::SequencerOptions),
    ("rebase-apply/apply-opt", GitFile::ApplyOptions),
    ("merge_rr", GitFile::Conflicts),
];

/// Protected with all in them. The last two are the old places for the addresses of remotes.
pub const GIT_FOLDERS: [&str; 3] = ["hooks", "remotes", "branches"];

/// Holds the git folders of submodules. Their names can have slashes, so only the disk tells what is data in there.
pub const GIT_MODULES: &str = "modules";

impl GitFile {
    /// What a path from a git folder is, in any letter case, if git obeys it.
    pub fn of(path: &[u8]) -> Option<GitFile> {
        let is = |name: &[u8], known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        let (first, _) = first_name(path)?;
        if GIT_FOLDERS.iter().any(|folder| is(first, folder)) {
            return Some(if is(first, "hooks") {
                GitFile::Hook
            } else {
                GitFile::Source
            });
        }
        let is_file = |&&(name, kind): &&(&str, GitFile)| {
            (path.split_at_checked(name.len())).is_some_and(|(start, end)| {
                is(start, name) && (end.is_empty() || (kind != GitFile::Index && is(end, ".lock")))
            })
        };
        GIT_FILES.iter().find(is_file).map(|(_, kind)| *kind)
    }

    /// Whether it belongs to a paused operation.
    pub fn is_state(self) -> bool {
        use GitFile::{ApplyOptions, Conflicts, SequencerOptions, Strategy, Todo};
        matches!(
            self,
            Todo | Strategy | SequencerOptions | ApplyOptions | Conflicts
        )
    }
}

pub(super) fn in_git(mut path: &[u8]) -> Option<Protection> {
    while let Some((name, rest)) = first_name(path) {
        if is_git(name) && is_obeyed(&rest.to_ascii_lowercase()) {
            return Some(Protection::Git);
        }
        path = rest;
    }
    None
}

pub(super) fn is_git(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b".git")
}

fn is_obeyed(path: &[u8]) -> bool {
    // A linked worktree has a git folder of its own in `worktrees/NAME`.
    let inner = below(b"worktrees", path)
        .and_then(first_name)
        .map_or(path, |(_, rest)| rest);
    path.is_empty()
        || GitFile::of(inner).is_some()
        || below(GIT_MODULES.as_bytes(), inner).is_some()
}

impl Policy {
    /// What the rules say of a resolved path, were it neither protected nor secret.
    pub fn decide_by_rules_alone(&self, access: Access, path: &Path) -> Decision {
        self.decide_by_rules(access, bytes(path), bytes(path))
    }

    /// Whether they allow it, with nobody asked.
    pub fn rules_allow(&self, access: Access, path: &Path) -> bool {
        self.decide_by_rules_alone(access, path).verdict == Verdict::Allow
    }

    /// Whether `unprotect` covers a resolved path in every layer.
    pub fn unprotects(&self, path: &Path) -> bool {
        self.is_unprotected(bytes(path))
    }
}
