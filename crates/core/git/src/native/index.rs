//! The index as git sees it, and as it is saved.
//!
//! git is shown an index by which each frozen file is unchanged. None of that reaches the real index, and no change is
//! staged for a path that the run may not edit.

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

use super::checkout::contents_of;
use super::frozen::{is_editable, is_unreadable};
use super::{Assistant, Caller, put, read_through_gate};
use crate::guard::is_scratch;
use crate::repository::{Repository, hash_kind};
use crate::store::{Hidden, Store, is_blob};
use crate::{disk, folder, invalid, refuse, shown};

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
        let mut loaded = None;
        let frozen = self.frozen(cx, caller, &repository, path, &hidden, &mut || {
            Ok(loaded.insert(load()?).clone())
        })?;
        if frozen.is_empty() {
            return Ok(None);
        }
        let mut state = loaded.map_or_else(load, Ok)?;
        // Between two checkouts in one process, git would compare a file with this bit to what it thinks it wrote.
        let goes_by_stat = caller.is("rebase cherry-pick revert stash");
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32;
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
            if !goes_by_stat || stat.is_none_or(|it| it.mtime.secs > now) {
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
            let is_frozen = frozen.binary_search_by(|it| it[..].cmp(name)).is_ok();
            let is_settled = entry.stat.mtime.secs == written
                && i64::from(entry.stat.mtime.nsecs) < found.modified.nanos;
            let is_same = || {
                (is_settled
                    && stat_of(&file).is_some_and(|it| {
                        (it.mtime, it.ctime) == (entry.stat.mtime, entry.stat.ctime)
                    }))
                    || contents_of(&file).is_some_and(|it| is_blob(&entry.id, &it))
            };
            if !is_frozen && entry.mode != Mode::COMMIT && !is_same() {
                entry.stat.size = 0;
            }
        }
        // So must any index that git writes from this one.
        if goes_by_stat && time == now + 1 && time > written {
            let wait = i128::from(time) * 1_000_000_000 - disk::settled();
            cx.sleep(Duration::from_nanos(wait.max(0) as u64))?;
        }
        let file = disk::in_memory(&encode(state, true)?)?;
        file.set_modified(UNIX_EPOCH + Duration::from_secs(time.into()))?;
        Ok(Some(file))
    }

    /// `git commit -a` makes its commit before it saves the index, but only after it has written the message.
    pub(super) fn check_commit(
        &self,
        cx: &Context,
        caller: &Caller,
        path: &Path,
    ) -> io::Result<()> {
        let folder = path
            .parent()
            .filter(|_| caller.is("commit") && path.ends_with("COMMIT_EDITMSG"));
        let new = path.with_file_name("index.lock");
        let Some(repository) = folder
            .filter(|_| disk::stat(&new).is_some_and(|it| it.size > 0))
            .and_then(|it| self.repository(cx, it))
        else {
            return Ok(());
        };
        let old = real_index(&repository)?;
        let new = parse(
            &new,
            &read_through_gate(cx, &new, disk::LARGE)?,
            old.object_hash(),
        )?;
        self.require_staging_rights(cx, caller, &repository, &old, &new)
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
            let frozen = self.frozen(cx, caller, &repository, &target, &hidden, &mut || {
                Ok(old.clone())
            })?;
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
