//! The index as git sees it, and as it is saved.
//!
//! A tracked file that the run may not read or write is *frozen*: git is shown an index by which it is unchanged. None
//! of that reaches the real index, and no change is staged for a path that the run may not edit.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use gix_hash::Kind;
use gix_index::entry::{Flags, Mode, Stat};
use gix_index::write::{Extensions, Options};
use gix_index::{Entry, State};
use pinfold_gate::Context;
use pinfold_policy::{Access, Verdict};

use super::{Assistant, Caller, put, read_through_gate};
use crate::guard::is_scratch;
use crate::repository::{Repository, hash_kind};
use crate::store::{Hidden, Store, is_blob};
use crate::{cache, disk, folder, invalid, refuse, shown};

const SKIPPED: Flags = Flags::SKIP_WORKTREE.union(Flags::EXTENDED);

fn parse(path: &Path, contents: &[u8], kind: Kind) -> io::Result<State> {
    let options = gix_index::decode::Options {
        alloc_limit_bytes: Some(disk::LARGE as usize),
        ..Default::default()
    };
    let (state, _) = State::from_bytes(contents, State::new(kind).timestamp(), kind, options)
        .map_err(invalid)?;
    match state.link() {
        // A split index has most of its entries in a second file.
        Some(_) => Ok(gix_index::File::at(path, kind, true, options)
            .map_err(invalid)?
            .into_parts()
            .0),
        None => Ok(state),
    }
}

fn encode(state: State, skip_hash: bool) -> io::Result<Vec<u8>> {
    let extensions = Extensions::Given {
        tree_cache: true,
        untracked_cache: false,
        end_of_index_entry: false,
    };
    let mut contents = Vec::new();
    let file = gix_index::File::from_state(state, "index");
    file.write_to(
        &mut contents,
        Options {
            extensions,
            skip_hash,
        },
    )
    .map_err(invalid)?;
    Ok(contents)
}

fn stat_of(path: &Path) -> Option<Stat> {
    Stat::from_fs(&gix_index::fs::Metadata::from_path_no_follow(path).ok()?).ok()
}

pub(super) fn path_of(repository: &Repository, state: &State, entry: &Entry) -> PathBuf {
    repository
        .root
        .iter()
        .chain(disk::as_path(entry.path(state)))
        .collect()
}

impl Assistant {
    /// The repository that has this git folder, unless it is bare.
    pub(super) fn repository(&self, cx: &Context, folder: &Path) -> Option<Repository> {
        let main = self.guard.main(cx).filter(|it| it.own == folder).cloned();
        main.or_else(|| Repository::of(folder).filter(|_| folder::is_git_folder(folder)))
    }

    pub(super) fn hidden_in(
        &self,
        cx: &Context,
        repository: &Repository,
    ) -> io::Result<std::sync::Arc<Hidden>> {
        self.guard
            .hidden(cx, &repository.common.join("objects"), None)
    }

    /// The index with its frozen files unchanged, if it has any.
    pub(super) fn masked_index(
        &self,
        cx: &Context,
        caller: &Caller,
        path: &Path,
    ) -> io::Result<Option<File>> {
        let repository = path.parent().and_then(|it| self.repository(cx, it));
        let Some((repository, found)) = repository
            .zip(disk::stat(path))
            .filter(|_| !caller.is("fsck"))
        else {
            return Ok(None);
        };
        if cx.decide_path(Access::Read, path, path).verdict != Verdict::Allow {
            return Ok(None);
        }
        let hidden = self.hidden_in(cx, &repository)?;
        let load = || {
            parse(
                path,
                &read_through_gate(cx, path, disk::LARGE)?,
                hash_kind(&repository.common),
            )
        };
        // `git commit -a` makes its commit from this file before it renames it.
        if caller.is("commit") && path.ends_with("index.lock") {
            self.require_staging_rights(
                cx,
                caller,
                &repository,
                &real_index(&repository)?,
                &load()?,
            )?;
        }
        let mut loaded = None;
        let frozen = self.frozen(cx, &repository, path, &hidden, &mut || {
            Ok(loaded.insert(load()?).clone())
        })?;
        if frozen.is_empty() {
            return Ok(None);
        }
        let mut state = loaded.map_or_else(load, Ok)?;
        // Between two checkouts in one process, git would compare a file with this bit to what it thinks it wrote.
        let goes_by_stat = caller.is("rebase cherry-pick revert stash");
        let (written, mut time) = (found.modified.seconds as u32, found.modified.seconds as u32);
        for (entry, name) in state.entries_mut_with_paths().filter(|(entry, name)| {
            entry.stage_raw() == 0 && frozen.binary_search_by(|it| it[..].cmp(name)).is_ok()
        }) {
            let file = repository.root.join(disk::as_path(name));
            let stat = stat_of(&file);
            let differs = stat.is_none_or(|it| it.size != entry.stat.size && entry.stat.size != 0);
            if caller.is("add commit rm mv restore")
                && (caller.mentions(&disk::name(&file))
                    || (differs && file.starts_with(cx.policy().workspace())))
            {
                cx.notice_once(format!(
                    "git counts {} as unchanged, since this run may not change it",
                    shown(cx, &file)
                ));
            }
            if stat.is_none() || !goes_by_stat {
                entry.flags |= SKIPPED;
            }
            if let Some(stat) = stat {
                (entry.stat, time) = (stat, time.max(stat.mtime.secs.saturating_add(1)));
            }
        }
        // git reads a file that is no older than the index, so the index is made to look newer than the frozen ones.
        // The others that it would have read are compared here.
        for (entry, name) in state
            .entries_mut_with_paths()
            .filter(|(it, _)| (written..time).contains(&it.stat.mtime.secs))
        {
            let file = repository.root.join(disk::as_path(name));
            let contents = || {
                disk::link_target(&file)
                    .map(|it| disk::bytes(&it).to_vec())
                    .or_else(|| disk::read(&file, disk::SMALL).ok())
            };
            let is_frozen = frozen.binary_search_by(|it| it[..].cmp(name)).is_ok();
            let is_settled = entry.stat.mtime.secs == written
                && i64::from(entry.stat.mtime.nsecs) < found.modified.nanos;
            let is_same = || {
                (is_settled
                    && stat_of(&file).is_some_and(|it| {
                        (it.mtime, it.ctime) == (entry.stat.mtime, entry.stat.ctime)
                    }))
                    || contents().is_some_and(|it| is_blob(&entry.id, &it))
            };
            if !is_frozen && entry.mode != Mode::COMMIT && !is_same() {
                entry.stat.size = 0;
            }
        }
        let file = disk::in_memory(&encode(state, true)?)?;
        file.set_modified(UNIX_EPOCH + Duration::from_secs(time.into()))?;
        Ok(Some(file))
    }

    /// The frozen paths of an index, in order. Those that can be frozen are cached for as long as the index lasts.
    fn frozen(
        &self,
        cx: &Context,
        repository: &Repository,
        index: &Path,
        hidden: &Hidden,
        load: &mut dyn FnMut() -> io::Result<State>,
    ) -> io::Result<Vec<Vec<u8>>> {
        // A run that cannot stage only looks, and must see the user's changes.
        let may_stage = is_editable(cx, &repository.own.join("index.lock"));
        let obeyed = if may_stage {
            self.guard.obeyed(cx, &repository.root.join(".git"))
        } else {
            Vec::new()
        };
        let (search, settled, stamp) = (
            self.guard.search(cx, index),
            disk::settled(),
            disk::stamp(index),
        );
        let file = search
            .cache
            .join(cache::digest(&(search.rights, index.as_os_str())));
        let key = cache::digest(&(stamp, hidden.digest(), obeyed));
        let path = |name: &[u8]| {
            repository
                .root
                .iter()
                .chain(disk::as_path(name))
                .collect::<PathBuf>()
        };
        // Each with whether it is frozen whatever the file holds.
        let candidates: Vec<(Vec<u8>, bool)> = match cache::load::<(String, _)>(&file) {
            Some((known, candidates)) if known == key => candidates,
            _ => {
                let state = load()?;
                let judge = |entry: &Entry| {
                    let (path, is_asked) = (path(entry.path(&state)), Cell::new(false));
                    let by_name = is_concealed(cx, &path, || {
                        is_asked.set(true);
                        Vec::new()
                    }) && !is_asked.get();
                    let is_frozen = by_name
                        || hidden.has_blob(&entry.id)
                        || (may_stage && !is_editable(cx, &path) && !is_asked.get());
                    (is_frozen || is_asked.get()).then(|| (entry.path(&state).to_vec(), is_frozen))
                };
                let candidates = state
                    .entries()
                    .iter()
                    .filter(|it| !it.mode.is_sparse())
                    .filter_map(judge)
                    .collect();
                if stamp.2 < settled && index.ends_with("index") && !is_scratch(cx, index) {
                    cache::save(&file, &(key, &candidates))?;
                }
                candidates
            }
        };
        let is_frozen_now = |name: &[u8]| {
            is_unreadable(cx, &path(name)) || (may_stage && !is_editable(cx, &path(name)))
        };
        Ok(candidates
            .into_iter()
            .filter(|(name, is_frozen)| *is_frozen || is_frozen_now(name))
            .map(|it| it.0)
            .collect())
    }

    /// Saves a new index. False if it is left to the gate.
    pub(super) fn land_index(
        &self,
        cx: &Context,
        caller: &Caller,
        folder: &Path,
        from: &Path,
    ) -> io::Result<bool> {
        let target = folder.join("index");
        if !is_editable(cx, from) {
            return Ok(false);
        }
        let mut contents = read_through_gate(cx, from, disk::LARGE)?;
        if let Some(repository) = self.repository(cx, folder) {
            let old = real_index(&repository)?;
            let mut new = parse(from, &contents, old.object_hash())?;
            self.require_staging_rights(cx, caller, &repository, &old, &new)?;
            let left_out = self.end_checkout(cx, caller, &repository, &new)?;
            let hidden = self.hidden_in(cx, &repository)?;
            let frozen = self.frozen(cx, &repository, &target, &hidden, &mut || Ok(old.clone()))?;
            let mut restored = HashMap::new();
            for (number, entry) in new.entries().iter().enumerate() {
                let name = entry.path(&new);
                let is_frozen = frozen.binary_search_by(|it| it[..].cmp(name)).is_ok();
                if is_frozen
                    || (!left_out.is_empty()
                        && left_out.contains(&path_of(&repository, &new, entry)))
                {
                    let before = old.entry_by_path_and_stage(name, entry.stage());
                    // With no stat data, the user's git compares the file itself.
                    let stat = before
                        .filter(|it| it.id == entry.id)
                        .map(|it| it.stat)
                        .unwrap_or_default();
                    restored.insert(
                        number,
                        (
                            stat,
                            before.is_some_and(|it| it.flags.contains(Flags::SKIP_WORKTREE)),
                        ),
                    );
                }
            }
            for (number, entry) in new.entries_mut().iter_mut().enumerate() {
                if let Some(&(stat, is_skipped)) = restored.get(&number) {
                    entry.stat = stat;
                    entry.flags.set(Flags::SKIP_WORKTREE, is_skipped);
                    entry.flags.set(
                        Flags::EXTENDED,
                        is_skipped || entry.flags.contains(Flags::INTENT_TO_ADD),
                    );
                }
            }
            // The cache of untracked files may rest on the patterns that Pinfold added.
            if !restored.is_empty()
                || new.untracked().is_some()
                || disk::children(folder).any(|it| disk::name(&it).starts_with("sharedindex."))
            {
                contents = encode(new, false)?;
            }
        }
        put(cx, &target, &contents)?;
        cx.remove_file(from).map(|()| true)
    }

    /// Fails if an entry changes whose path may not be edited, unless git is taking it from a commit.
    fn require_staging_rights(
        &self,
        cx: &Context,
        caller: &Caller,
        repository: &Repository,
        old: &State,
        new: &State,
    ) -> io::Result<()> {
        let refused = |path: &Path| {
            refuse(
                cx,
                path,
                "staging a change needs the right to edit the file",
            )
        };
        let hidden = self.hidden_in(cx, repository)?;
        let mut unproven = Vec::new();
        for (state, other, is_added) in [(new, old, true), (old, new, false)] {
            for entry in state.entries() {
                let twin = other.entry_by_path_and_stage(entry.path(state), entry.stage());
                if twin.is_some_and(|it| (it.id, it.mode) == (entry.id, entry.mode)) {
                    continue;
                }
                let path = path_of(repository, state, entry);
                let is_concealed = is_added
                    && !is_scratch(cx, &path)
                    && (hidden.has_blob(&entry.id) || is_unreadable(cx, &path));
                let is_placeholder = is_added
                    && other
                        .entry_by_path(entry.path(state))
                        .is_some_and(|it| hidden.has_blob(&it.id));
                match (
                    caller.checks_out(),
                    is_editable(cx, &path) && !is_concealed && !is_placeholder,
                ) {
                    // An ask rule is put to the user.
                    (false, true)
                        if cx.decide_path(Access::Edit, &path, &path).verdict == Verdict::Ask =>
                    {
                        drop(cx.safe_path(&path, false, Access::Edit)?)
                    }
                    (_, true) => {}
                    (false, false) => return Err(refused(&path)),
                    // What git merges from placeholders is not the file.
                    (true, false)
                        if !is_added || (caller.merges() && !is_concealed && !is_placeholder) => {}
                    (true, false) => unproven.push((entry.path(state).to_vec(), entry.id)),
                }
            }
        }
        if !unproven.is_empty() && disk::exists(&repository.own.join("index")) {
            Store::open(&repository.common.join("objects"))?.drop_committed(cx, &mut unproven)?;
            if let Some((name, _)) = unproven.first() {
                return Err(refused(&repository.root.join(disk::as_path(name))));
            }
        }
        Ok(())
    }
}

fn real_index(repository: &Repository) -> io::Result<State> {
    let (path, kind) = (repository.own.join("index"), hash_kind(&repository.common));
    match disk::exists(&path) {
        true => parse(&path, &disk::read(&path, disk::LARGE)?, kind),
        false => Ok(State::new(kind)),
    }
}

/// With an ask rule it counts as editable, and is asked about when it is written.
pub(super) fn is_editable(cx: &Context, path: &Path) -> bool {
    cx.decide_path(Access::Edit, path, path).verdict != Verdict::Deny
}

pub(super) fn is_unreadable(cx: &Context, path: &Path) -> bool {
    cx.decide_path(Access::Read, path, path).verdict == Verdict::Deny
}

fn is_concealed(cx: &Context, path: &Path, contents: impl Fn() -> Vec<u8>) -> bool {
    !is_scratch(cx, path)
        && (cx.policy().conceals(path, contents)
            || !cx.policy().rules_allow(Access::Read, path) && is_unreadable(cx, path))
}
