//! Protected paths: what programs outside obey. No allow rule makes one writable; `unprotect` or a person can.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::catalog::PROTECTED;
use super::{Disk, Lock, Spelling, below, bytes, git};
use crate::disk::{self, Chooser};
use crate::{Access, Decision, Places, Policy, Protection, Reason, Verdict};

/// Bounds on the search for links and imports, which a hostile repository could make endless.
const MAX_ENTRIES: usize = 10_000;
const MAX_INSTRUCTION_BYTES: u64 = 1 << 20;

impl Policy {
    /// Why this path may not be changed, whatever the rules say.
    pub(super) fn protection(&self, path: &[u8]) -> Option<Protection> {
        let workspace = bytes(self.workspace());
        let comparable = self.comparable(path);
        let locked = self.locks().iter().filter_map(|lock| {
            lock.against(&comparable).filter(|_| {
                lock.stands_for.as_ref().is_none_or(|name| {
                    !self.is_unprotected(path)
                        && !self.is_unprotected(bytes(&self.workspace().join(name)))
                })
            })
        });
        let inside = below(&self.comparable(workspace), &comparable);
        let name = inside.unwrap_or(&comparable);
        let named = match inside {
            Some(inside) if *inside == *self.comparable(git::BARE_MARK.as_bytes()) => {
                Some(Protection::Git)
            }
            _ => git::in_git(name).or_else(|| listed(name)),
        };
        let chosen = self.marked(
            path,
            |layer| &layer.protect,
            |layer| layer.unprotect.as_deref(),
        );
        locked
            .chain(named.filter(|_| !self.is_unprotected(path)))
            .chain(chosen.map(|_| Protection::Chosen))
            .min_by_key(|why| why.can_be_approved())
    }

    /// Whether `unprotect` covers `path` in every layer.
    pub fn is_unprotected(&self, path: &[u8]) -> bool {
        let spelling = Spelling::composed(bytes(self.workspace()), path);
        self.is_lifted(spelling.spot(), |layer| layer.unprotect.as_deref())
    }

    /// Turns the refusal of a protected path into a question, if a person may approve it and nothing else refuses it.
    pub fn offer_approval(
        &self,
        disk: &dyn Disk,
        given: &Path,
        resolved: &Path,
        refusal: Decision,
    ) -> Decision {
        if !matches!(refusal.reason, Reason::Protected(why) if why.can_be_approved()) {
            return refusal;
        }
        match self
            .decide_unprotected(disk, Access::Edit, given, resolved)
            .verdict
        {
            Verdict::Deny => refusal,
            _ => Decision {
                verdict: Verdict::Ask,
                ..refusal
            },
        }
    }
}

/// The protection that a path has from the built-in list.
fn listed(path: &[u8]) -> Option<Protection> {
    PROTECTED
        .find(path, |_| true)
        .map(|(number, _)| Protection::Listed(number))
}

/// Locks on what the root's protected files lead to: the targets of links, and the files that instructions import.
pub(super) fn locks(places: &Places) -> Vec<Lock> {
    let (mut locks, mut instructions) = (Vec::new(), Vec::new());
    let (mut folders, mut budget) = (vec![PathBuf::new()], MAX_ENTRIES);
    while let Some(folder) = folders.pop() {
        for (name, kind) in disk::list(&places.workspace.join(&folder)) {
            let path = folder.join(name);
            let found = PROTECTED.find(bytes(&path), |_| true);
            if found.is_none() && (kind.is_file() || !PROTECTED.passes_through(bytes(&path))) {
                continue;
            }
            if let Some((number, entry)) = found {
                let why = Protection::Listed(number);
                if kind.is_symlink() {
                    locks.extend(Lock::behind_link(&path.to_string_lossy(), why, places));
                }
                if entry.kind == "instructions" || path.ends_with("CLAUDE.md") {
                    instructions.push((path.clone(), why));
                }
            }
            // Whole checkouts are kept in `.claude/worktrees`.
            if !kind.is_file()
                && budget > 0
                && !path.ends_with("worktrees")
                && !path.ends_with("node_modules")
            {
                budget -= 1;
                folders.push(path);
            }
        }
    }
    let mut imported = Vec::new();
    while let Some((file, why)) = instructions.pop() {
        for import in imports(&places.workspace.join(&file)) {
            if imported.len() < MAX_ENTRIES && !imported.contains(&import) {
                let name = import.strip_prefix(&places.workspace).unwrap_or(&import);
                for mut lock in Lock::along(&import, why, places) {
                    lock.stands_for = Some(name.to_string_lossy().into_owned());
                    locks.push(lock);
                }
                instructions.push((import.clone(), why));
                imported.push(import);
            }
        }
    }
    locks
}

/// The text files that an instruction file names as `@path`. Each could in turn name a secret.
fn imports(file: &Path) -> Vec<PathBuf> {
    let text = disk::read(file, Chooser::Policy, MAX_INSTRUCTION_BYTES).unwrap_or_default();
    let names = text
        .split(u8::is_ascii_whitespace)
        .filter_map(|word| word.strip_prefix(b"@"));
    let names = names.map(|name| {
        name.strip_suffix(b".")
            .or(name.strip_suffix(b","))
            .unwrap_or(name)
    });
    names
        .filter(|name| name.ends_with(b".md") || name.ends_with(b".txt"))
        .map(|name| disk::resolved(&file.with_file_name(OsStr::from_bytes(name))))
        .collect()
}
