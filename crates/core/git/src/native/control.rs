//! Changes to the files that git obeys. A program never holds one open for writing: it writes a draft in memory, and
//! what passes [`vet`] is copied into place.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use pinfold_gate::Context;
use pinfold_policy::Access;
use pinfold_policy::view::GitFile;
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::{Assistant, Caller, open_through_gate, put, read_through_gate, vet, vetted};
use crate::config::user::asks_to_sign;
use crate::config::{self, Config, Setting, is_harmless};
use crate::disk::Stamp;
use crate::folder::{self, Control};
use crate::guard::is_scratch;
use crate::traces::holds_addresses;
use crate::{cache, disk, lock, refuse, shown};

pub(super) struct Draft {
    path: PathBuf,
    file: File,
    /// The contents that were last looked at, and why they were refused, if they were.
    seen: (Vec<u8>, Option<String>),
    is_new: bool,
}

fn is_lock(path: &Path) -> bool {
    disk::name(path).ends_with(".lock")
}

impl Assistant {
    /// What a path is to git, unless a native program may write it as it likes.
    fn guarded<'a>(&self, cx: &Context, path: &'a Path) -> Option<Control<'a>> {
        let control = self
            .guard
            .control(cx, path)
            .filter(|_| !is_scratch(cx, path))?;
        (control.kind == GitFile::Config || !cx.policy().unprotects(path)).then_some(control)
    }

    pub(super) fn draft(
        &self,
        cx: &Context,
        caller: &Caller,
        path: &Path,
        flags: OFlags,
        mode: u32,
    ) -> io::Result<Option<File>> {
        let Some(control) = self.guarded(cx, path) else {
            return Ok(None);
        };
        let is_new = !disk::exists(path);
        match control.kind {
            GitFile::Hook if is_new && folder::is_sample(path) => {
                return open_through_gate(&vetted(cx), path, flags, mode).map(Some);
            }
            // Git LFS tries this in every command, and goes on without.
            GitFile::Hook if caller.is_lfs() => {
                cx.notice_once(
                    "Git LFS may not install its hooks, so a push needs `git lfs push` first"
                        .to_owned(),
                );
                return Err(Errno::ACCESS.into());
            }
            GitFile::Hook | GitFile::Source | GitFile::Index => return Ok(None),
            // Where a refusal can be told at once, it is: a draft's comes after the program has gone on.
            _ if is_lock(path) || (is_new && flags.contains(OFlags::CREATE)) => {}
            GitFile::Todo => {}
            GitFile::Entry
                if self
                    .guard
                    .main(cx)
                    .is_some_and(|it| path == it.root.join(".git")) =>
            {
                return Ok(None);
            }
            kind if kind == GitFile::Config || !caller.is_git() => return Ok(None),
            _ => {}
        }
        // The real file is made or found, so that the gate decides and a lock holds against other processes.
        let creating = flags & (OFlags::CREATE | OFlags::EXCL);
        drop(open_through_gate(
            &vetted(cx),
            path,
            OFlags::WRONLY | OFlags::NOFOLLOW | creating,
            mode,
        )?);
        let old = self
            .unabridged(cx, path)?
            .map_or_else(|| read_through_gate(cx, path, disk::SMALL), Ok)?;
        let mut file = disk::in_memory(if flags.contains(OFlags::TRUNC) {
            b""
        } else {
            &old
        })?;
        if flags.contains(OFlags::APPEND) {
            file.seek(io::SeekFrom::End(0))?;
        }
        self.forget(path);
        lock(&self.drafts).push(Draft {
            path: path.to_owned(),
            file: file.try_clone()?,
            seen: (old, None),
            is_new,
        });
        Ok(Some(file))
    }

    /// Lands what has been written to drafts. A close is not brokered, so call this before serving any call.
    pub fn settle(&self, cx: &Context) {
        for draft in lock(&self.drafts)
            .iter_mut()
            .filter(|it| !is_lock(&it.path))
        {
            if let Ok(contents) = disk::read_all(&draft.file, disk::SMALL)
                && contents != draft.seen.0
            {
                let refused = self.land(cx, &draft.path, &contents).err();
                draft.seen = (contents, refused);
            }
        }
    }

    pub(super) fn finish_drafts(&self, cx: &Context) {
        self.settle(cx);
        for Draft {
            path, seen, is_new, ..
        } in lock(&self.drafts).drain(..)
        {
            if let Some(why) = seen.1 {
                refuse(cx, &path, why);
                if is_new {
                    let _ = vetted(cx).remove_file(&path);
                }
            }
        }
    }

    pub(super) fn forget(&self, path: &Path) -> Option<Draft> {
        lock(&self.drafts)
            .extract_if(.., |it| it.path == path)
            .last()
    }

    fn land(&self, cx: &Context, path: &Path, wanted: &[u8]) -> Result<(), String> {
        let control = self
            .guard
            .control(cx, path)
            .ok_or("its git folder has gone")?;
        let contents = vet::contents(cx, &self.guard, path, control, wanted)?;
        put(cx, path, &contents).map_err(|it| it.to_string())?;
        let Some(file) = self
            .unabridged_file(cx, path)
            .filter(|_| contents != wanted)
        else {
            return Ok(());
        };
        if control.kind == GitFile::Todo {
            cx.notice_once("the `exec` steps of a rebase are kept for this run only; outside it, git goes on without them".to_owned());
        }
        cache::save(&file, &(disk::stamp(path), wanted)).map_err(|it| it.to_string())
    }

    pub(super) fn rename(
        &self,
        cx: &Context,
        caller: &Caller,
        from: &Path,
        to: &Path,
    ) -> io::Result<bool> {
        if let Some(Control {
            kind: GitFile::Index,
            folder,
        }) = self.guard.control(cx, to)
        {
            return self.land_index(cx, caller, folder, from);
        }
        // A reflog is read without its logins under its new name too.
        let has_logins = |path| self.guard.redacted(cx, path).is_ok_and(|it| it.is_some());
        if holds_addresses(from)
            && holds_addresses(to)
            && self.guard.control(cx, to).is_none()
            && self.guard.control(cx, from).is_none()
            && (has_logins(from) || has_logins(to))
        {
            return vetted(cx).rename(from, to).map(|()| true);
        }
        if self
            .guarded(cx, to)
            .is_none_or(|it| matches!(it.kind, GitFile::Hook | GitFile::Source))
            || disk::is_folder(from)
        {
            if !to.ends_with("HEAD") || !self.adopt(cx, caller, to)? {
                return Ok(false);
            }
            put(cx, to, &read_through_gate(cx, from, disk::SMALL)?)?;
            return cx.remove_file(from).map(|()| true);
        }
        vetted(cx).safe_path(to, false, Access::Edit)?;
        let wanted = match self.forget(from) {
            Some(draft) => disk::read_all(&draft.file, disk::SMALL)?,
            None => read_through_gate(cx, from, disk::SMALL)?,
        };
        self.forget(to);
        self.land(cx, to, &wanted)
            .map_err(|why| refuse(cx, to, why))?;
        // After a success, husky would rewrite its hooks and fail the whole install. A failure it passes over.
        if caller.is("config") && caller.mentions("core.hookspath") && !cx.policy().unprotects(to) {
            cx.notice_once("git's hooks stay as the user has installed them".to_owned());
            return Err(Errno::ACCESS.into());
        }
        cx.remove_file(from).map(|()| true)
    }

    /// Makes a folder that is protected for what could be put in it, which is decided on in turn.
    pub(super) fn make_git_folder(
        &self,
        cx: &Context,
        caller: &Caller,
        path: &Path,
        mode: u32,
    ) -> io::Result<bool> {
        let is_part = self
            .guarded(cx, path)
            .is_some_and(|control| match control.kind {
                GitFile::Entry => true,
                GitFile::Hook | GitFile::Source => {
                    path.parent() == Some(control.folder) || folder::is_reserved(path)
                }
                // A submodule can have any name.
                _ => folder::is_reserved(path),
            });
        match is_part || self.adopt(cx, caller, path)? {
            true => vetted(cx).create_dir(path, mode).map(|()| true),
            false => Ok(false),
        }
    }

    /// Whether git is making a bare repository with this entry, and all that it obeys in there is harmless.
    fn adopt(&self, cx: &Context, caller: &Caller, path: &Path) -> io::Result<bool> {
        let folder = path.parent().unwrap_or(path);
        if !(caller.is("init") || caller.checks_out())
            || is_scratch(cx, path)
            || !folder::would_form_one(path)
        {
            return Ok(false);
        }
        let file = folder.join("config");
        if disk::name(path) == "commondir" || folder::obeyed_in(folder) != ["config"] {
            return Ok(false);
        }
        cx.safe_path(&folder.join("description"), false, Access::Edit)?;
        let text = read_through_gate(cx, &file, disk::SMALL)?;
        // In the form that git writes, it cannot be read in two ways.
        let is_fit = Config::parse(&text).is_ok_and(|it| {
            it.settings().all(is_harmless)
                && config::render(it.settings()).eq_ignore_ascii_case(&text)
        });
        // A program may still have the old file open.
        if is_fit {
            put(cx, &file, &text)?;
        }
        Ok(is_fit)
    }

    /// `git init` tries whether modes and links work, and would silently turn them off.
    pub(super) fn set_mode(&self, cx: &Context, path: &Path, mode: u32) -> io::Result<bool> {
        let old = disk::stat(path)
            .filter(|it| it.is_file())
            .map(|it| it.permissions());
        let is_harmless = self
            .guarded(cx, path)
            .is_some_and(|it| it.kind != GitFile::Hook)
            && old.is_some_and(|old| is_lock(path) || (old ^ mode) & 0o7677 == 0);
        match is_harmless {
            true => vetted(cx).set_mode(path, mode).map(|()| true),
            false => Ok(false),
        }
    }

    pub(super) fn probe_links(&self, cx: &Context, target: &Path, path: &Path) -> io::Result<bool> {
        let name = disk::name(path);
        let is_probe = target == "testing"
            && name.len() == 7
            && name.starts_with('t')
            && path
                .parent()
                .is_some_and(|it| folder::is_git_folder(it) || folder::is_reserved(it));
        match is_probe {
            true => vetted(cx).symlink(target, path).map(|()| true),
            false => Ok(false),
        }
    }

    /// A file as it was written in the sandbox, if less than that was saved and nobody has changed it since.
    pub(super) fn unabridged(&self, cx: &Context, path: &Path) -> io::Result<Option<Vec<u8>>> {
        match self
            .unabridged_file(cx, path)
            .and_then(|it| cache::load::<(Stamp, Vec<u8>)>(&it))
        {
            Some((stamp, whole)) if stamp == disk::stamp(path) => {
                cx.safe_path(path, false, Access::Read).map(|_| Some(whole))
            }
            _ => Ok(None),
        }
    }

    /// No tool reaches either place. Commands go with the agent's scratch folder, when the run ends.
    fn unabridged_file(&self, cx: &Context, path: &Path) -> Option<PathBuf> {
        let folder = match self.guarded(cx, path)?.kind {
            GitFile::Todo => cx.scratch().root(),
            GitFile::Conflicts => self.guard.search(cx, path).cache,
            _ => return None,
        };
        Some(folder.join(cache::digest(&path.as_os_str())))
    }

    /// A repository's settings for one of git's commands, where they must differ from what other programs see.
    pub(super) fn settings_for_git(
        &self,
        cx: &Context,
        caller: &Caller,
        folder: &Path,
        path: &Path,
    ) -> io::Result<Option<File>> {
        let has_hidden = || {
            self.guard
                .hidden(cx, &folder.join("objects"), None)
                .is_ok_and(|it| !it.is_empty())
        };
        if caller.is("fsck") && has_hidden() {
            cx.notice_once("`git fsck` takes what Pinfold hides for damage; only the user's git can check this repository".to_owned());
        }
        let tidies = caller.is("gc repack prune maintenance") && has_hidden();
        let commits = caller.is("commit merge rebase cherry-pick revert am commit-tree tag");
        if !(tidies || commits) || !disk::exists(path) {
            return Ok(None);
        }
        let config = Config::parse(&read_through_gate(cx, path, disk::SMALL)?)?;
        let mut settings: Vec<_> = config.settings().cloned().collect();
        if tidies {
            // git would delete the real packs, believing that it had copied all that is in them.
            cx.notice_once(format!(
                "git leaves the objects in {} as they are, since some are hidden",
                shown(cx, folder)
            ));
            settings.push(Setting::new("extensions", "preciousobjects", b"true"));
        }
        let signs = settings.extract_if(.., |it| asks_to_sign(it)).count() > 0;
        if commits && (signs || self.signs) && !is_scratch(cx, path) {
            cx.notice_once("git's settings ask for signatures, but the sandbox has no key: commits and tags made here are not signed".to_owned());
        }
        (tidies || signs)
            .then(|| disk::in_memory(&config::render(&settings)))
            .transpose()
    }
}
