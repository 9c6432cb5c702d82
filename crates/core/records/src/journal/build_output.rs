//! Tells folders that a build or an install can make again from those that hold someone's work.
//!
//! A name alone never decides: git must ignore the folder, and track nothing in it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pinfold_policy::Policy;

use super::clock::{self, Nanos, nanos};
use super::snapshot;
use crate::git::{self, Status};

/// The usual homes of installed packages and of what is built. Unlike `[undo] skip`, they are kept while there is room.
const REBUILDABLE: [&str; 20] = [
    "node_modules",
    ".venv",
    "venv",
    ".tox",
    ".nox",
    "vendor",
    "target",
    "build",
    "_build",
    "dist",
    "out",
    "bin",
    "obj",
    "coverage",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".cache",
];

pub(super) struct BuildOutput {
    policy: Policy,
    began: Nanos,
    git: Status,
    verdicts: HashMap<PathBuf, bool>,
}

impl BuildOutput {
    pub(super) fn new(policy: &Policy) -> BuildOutput {
        BuildOutput {
            policy: policy.clone(),
            began: clock::now(),
            git: Status::default(),
            verdicts: HashMap::new(),
        }
    }

    /// Hears of each change before it is made, so that a run cannot turn work into build output by ignoring it.
    pub(super) fn changing(&mut self, path: &Path) {
        if self.git.changing(path) {
            self.verdicts.clear();
        }
    }

    /// The folder above a path whose contents are never kept.
    pub(super) fn skipped<'a>(&mut self, path: &'a Path) -> Option<&'a Path> {
        let policy = self.policy.clone();
        self.outermost(path, &policy.undo().skip)
    }

    /// The folder above a path whose contents may be given up when the journal is full.
    pub(super) fn rebuildable<'a>(&mut self, path: &'a Path) -> Option<&'a Path> {
        self.outermost(path, &REBUILDABLE)
    }

    fn outermost<'a>(&mut self, path: &'a Path, names: &[impl AsRef<str>]) -> Option<&'a Path> {
        // Most paths have none of the names, and that is quick to see however deep they are.
        let text = path.to_string_lossy();
        names.iter().find(|it| text.contains(it.as_ref()))?;
        let workspace = self.policy.workspace();
        let is_named = |folder: &&Path| {
            folder
                .file_name()
                .is_some_and(|own| names.iter().any(|name| own == name.as_ref()))
        };
        let folders = path.ancestors().skip(1).filter(is_named);
        let inside: Vec<_> = folders
            .filter(|it| it.starts_with(workspace) && *it != workspace)
            .collect();
        inside.into_iter().rev().find(|it| self.is_disposable(it))
    }

    fn is_disposable(&mut self, folder: &Path) -> bool {
        if let Some(&known) = self.verdicts.get(folder) {
            return known;
        }
        let verdict = git::git_folder(folder).is_none()
            && (self.git.is_ignored(folder, self.policy.workspace()) || self.is_tagged(folder))
            && self.git.is_untracked(folder);
        self.verdicts.insert(folder.to_owned(), verdict);
        verdict
    }

    /// Cargo and others mark their folders so, which serves where there is no repository.
    fn is_tagged(&self, folder: &Path) -> bool {
        let tag = snapshot::metadata(&folder.join("CACHEDIR.TAG"));
        tag.is_ok_and(|it| it.is_some_and(|it| nanos(it.changed) < self.began))
    }
}
