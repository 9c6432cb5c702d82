//! Tells folders that a build or an install can make again from those that hold someone's work.
//!
//! A name alone never decides: git must ignore the folder, and track nothing in it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use pinfold_policy::Policy;

use super::clock::{self, Nanos, nanos};
use super::snapshot;
use crate::git::{self, Repository};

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
    /// By folder. Each is as it was before the run changed it.
    ignore_files: HashMap<PathBuf, Gitignore>,
    /// By repository.
    tracked: HashMap<PathBuf, Option<Vec<PathBuf>>>,
    verdicts: HashMap<PathBuf, bool>,
}

impl BuildOutput {
    pub(super) fn new(policy: &Policy) -> BuildOutput {
        BuildOutput {
            policy: policy.clone(),
            began: clock::now(),
            ignore_files: HashMap::new(),
            tracked: HashMap::new(),
            verdicts: HashMap::new(),
        }
    }

    /// Hears of each change before it is made, so that a run cannot turn work into build output by ignoring it.
    pub(super) fn changing(&mut self, path: &Path) {
        if let Some(folder) = path
            .parent()
            .filter(|it| path.ends_with(".gitignore") && it.exists())
        {
            self.ignore_file(folder);
        } else if git::is_index(path) {
            self.tracked.clear();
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
        let workspace = self.policy.workspace();
        let is_named = |folder: &&Path| names.iter().any(|name| folder.ends_with(name.as_ref()));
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
        let repository = Repository::holding(folder);
        let verdict = git::git_folder(folder).is_none()
            && (self.is_ignored(folder, repository.as_ref()) || self.is_tagged(folder))
            && repository.is_none_or(|it| {
                let tracked = self
                    .tracked
                    .entry(it.root.clone())
                    .or_insert_with(|| it.tracked_folders());
                tracked
                    .as_ref()
                    .is_some_and(|all| !all.iter().any(|it| it.starts_with(folder)))
            });
        self.verdicts.insert(folder.to_owned(), verdict);
        verdict
    }

    fn is_ignored(&mut self, folder: &Path, repository: Option<&Repository>) -> bool {
        let root = repository
            .map_or(self.policy.workspace(), |it| &it.root)
            .to_owned();
        let excludes = repository.map(|it| patterns(&root, &it.common.join("info/exclude")));
        let inside = |it: &&Path| it.starts_with(&root);
        let mut folders = folder
            .ancestors()
            .take_while(|it| inside(it) && *it != root);
        folders.any(|path| {
            let decide = |rules: &Gitignore| {
                let found = rules.matched(path, true);
                (!found.is_none()).then(|| found.is_ignore())
            };
            let nearest = path
                .ancestors()
                .skip(1)
                .take_while(inside)
                .find_map(|it| decide(self.ignore_file(it)));
            nearest.or_else(|| decide(excludes.as_ref()?)) == Some(true)
        })
    }

    /// Cargo and others mark their folders so, which serves where there is no repository.
    fn is_tagged(&self, folder: &Path) -> bool {
        let tag = snapshot::metadata(&folder.join("CACHEDIR.TAG"));
        tag.is_ok_and(|it| it.is_some_and(|it| nanos(it.changed) < self.began))
    }

    fn ignore_file(&mut self, folder: &Path) -> &Gitignore {
        (self.ignore_files.entry(folder.to_owned()))
            .or_insert_with(|| patterns(folder, &folder.join(".gitignore")))
    }
}

fn patterns(folder: &Path, file: &Path) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(&git::read(file).unwrap_or_default()).lines() {
        // As in git, a malformed pattern matches nothing.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
