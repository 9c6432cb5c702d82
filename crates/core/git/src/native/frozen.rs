//! Finds the *frozen* files of an index: those that the run may not read, or could stage but may not edit.

use std::cell::Cell;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use gix_index::State;
use pinfold_gate::Context;
use pinfold_policy::{Access, Reason, Verdict};

use super::{Assistant, Caller};
use crate::disk::{self, Stamp};
use crate::guard::is_scratch;
use crate::repository::Repository;
use crate::store::Hidden;
use crate::{cache, folder};

/// A path that may be frozen, and whether it is whatever the file holds.
type Candidate = (Vec<u8>, bool);

impl Assistant {
    /// In the order of the index, which `load` gives if the cache does not have the answer.
    pub(super) fn frozen(
        &self,
        cx: &Context,
        caller: &Caller,
        repository: &Repository,
        index: &Path,
        hidden: &Hidden,
        load: &mut dyn FnMut() -> io::Result<State>,
    ) -> io::Result<Vec<Vec<u8>>> {
        // A run that cannot stage only looks, and must see the user's changes.
        let may_stage = is_editable(cx, &repository.own.join("index.lock"));
        let looks = caller.is("status diff grep blame");
        let is_closed = |path: &Path| {
            let decision = may_stage.then(|| cx.decide_path(Access::Edit, path, path));
            // Nor is a change kept from a look only because no rule lets the run edit the file.
            decision.is_some_and(|it| {
                it.verdict == Verdict::Deny
                    && !(looks && matches!(it.reason, Reason::NoRule { .. }))
            })
        };
        let obeyed = may_stage.then(|| self.guard.obeyed(cx, &repository.root.join(".git")));
        let (search, settled) = (self.guard.search(cx, index), disk::settled());
        let file = search.cache.join(cache::digest(&(
            search.rights,
            repository.own.as_os_str(),
            obeyed,
            looks,
        )));
        let version = (disk::stamp(index), hidden.digest());
        let path = |name: &[u8]| -> PathBuf {
            repository.root.iter().chain(disk::as_path(name)).collect()
        };
        let candidates = match cache::load::<((Stamp, String), Vec<Candidate>)>(&file) {
            Some((known, candidates)) if known == version => candidates,
            _ => {
                let (state, plain_file) = (load()?, file.with_extension("plain"));
                let mut plain: HashSet<u64> = cache::load(&plain_file).unwrap_or_default();
                let (known, mut candidates) = (plain.len(), Vec::new());
                for entry in state.entries().iter().filter(|it| !it.mode.is_sparse()) {
                    let (name, short) = (entry.path(&state), cache::short(entry.path(&state)));
                    let verdict = match hidden.has_blob(&entry.id) {
                        true => Some(true),
                        false if plain.contains(&short) => continue,
                        false => judge(cx, &path(name), is_closed),
                    };
                    match verdict {
                        Some(is_sure) => candidates.push((name.to_vec(), is_sure)),
                        None => drop(plain.insert(short)),
                    }
                }
                if plain.len() > known && !is_scratch(cx, index) {
                    cache::save(&plain_file, &plain)?;
                }
                if version.0.2 < settled && index.ends_with("index") && !is_scratch(cx, index) {
                    cache::save(&file, &(version, &candidates))?;
                }
                candidates
            }
        };
        let lacks_folder = |path: &Path| {
            let mut missing = path.ancestors().take_while(|it| !disk::exists(it));
            missing.any(|it| folder::would_form_one(it) && is_closed(it))
        };
        let is_frozen =
            |path: PathBuf| is_unreadable(cx, &path) || is_closed(&path) || lacks_folder(&path);
        let frozen = candidates
            .into_iter()
            .filter(|(name, is_sure)| *is_sure || is_frozen(path(name)));
        Ok(frozen.map(|(name, _)| name).collect())
    }
}

/// `None` if the path is never frozen, and false if that depends on the file.
fn judge(cx: &Context, path: &Path, is_closed: impl Fn(&Path) -> bool) -> Option<bool> {
    let (policy, is_asked) = (cx.policy(), Cell::new(false));
    let is_concealed = policy.conceals(path, || {
        is_asked.set(true);
        Vec::new()
    });
    let is_doubtful = is_concealed || !policy.rules_allow(Access::Read, path);
    // In a bare repository that has been committed, it depends on what else is there.
    match is_asked.get()
        || path
            .strip_prefix(policy.workspace())
            .is_ok_and(|it| it.iter().any(folder::is_mark))
    {
        true => Some(false),
        false => ((is_doubtful && is_unreadable(cx, path)) || is_closed(path)).then_some(true),
    }
}

/// With an ask rule it counts as editable, and is asked about when it is written.
pub(super) fn is_editable(cx: &Context, path: &Path) -> bool {
    cx.decide_path(Access::Edit, path, path).verdict != Verdict::Deny
}

pub(super) fn is_unreadable(cx: &Context, path: &Path) -> bool {
    cx.decide_path(Access::Read, path, path).verdict == Verdict::Deny
}
