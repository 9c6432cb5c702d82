//! Points git to the placeholders, and keeps it from putting one into a store, a bundle or a push.

use std::fs::File;
use std::io;
use std::path::Path;

use pinfold_gate::{Context, OpenOptions};
use pinfold_policy::{Access, Verdict};
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::{Assistant, Caller, create_closed, read_through_gate, vetted};
use crate::store::{PLACEHOLDERS, Part};
use crate::{disk, lock};

/// For the processes that make or receive a pack, a hidden blob is missing. So they fail if they need one, and only then.
pub(super) fn refuse_placeholders(cx: &Context, caller: &Caller, path: &Path) -> io::Result<()> {
    let holds_them = || {
        disk::name(path)
            .strip_prefix(PLACEHOLDERS)
            .is_some_and(|it| it.ends_with(".pack"))
    };
    if caller.is("pack-objects index-pack unpack-objects") && holds_them() {
        cx.notice_once(
            "git cannot pack or send a file that is hidden in its history, or receive a change to one; \
             if it fails for that, the user must run the command"
                .to_owned(),
        );
        return Err(Errno::NOENT.into());
    }
    Ok(())
}

impl Assistant {
    /// The store's list of alternates, with the placeholders' store in it if that is needed.
    pub(super) fn alternates(
        &self,
        cx: &Context,
        caller: &Caller,
        folder: &Path,
        path: &Path,
    ) -> io::Result<Option<File>> {
        let store = folder.join("objects");
        if cx.decide_path(Access::Read, path, path).verdict != Verdict::Allow {
            return Ok(None);
        }
        // A clone reads this list before it has any object.
        if !caller.is("clone")
            && self
                .guard
                .hidden_now(cx, &store)
                .ok()
                .is_none_or(|it| it.is_empty())
        {
            return Ok(None);
        }
        let own = self.guard.offer_alternate(cx, &store)?;
        let real = read_through_gate(cx, path, disk::SMALL).unwrap_or_default();
        disk::in_memory(&[disk::bytes(&own), b"\n", &real].concat()).map(Some)
    }

    /// Whether git gets something else for this file of a store, or nothing.
    pub(super) fn is_withheld(&self, cx: &Context, path: &Path) -> bool {
        let Some((store, part)) = Part::of(path).filter(|_| disk::exists(path)) else {
            return false;
        };
        cx.decide_path(Access::List, &store, &store).verdict == Verdict::Allow
            && self
                .guard
                .hidden(cx, &store, Some(path))
                .is_ok_and(|hidden| match &part {
                    Part::Loose(id) => hidden.has_blob(id),
                    Part::Pack(name, _) => hidden.is_copied(name),
                    Part::Overview => !hidden.is_empty(),
                    Part::LargeFile(_) => false,
                })
    }

    /// To git, a hidden loose object is not there, and nor are the tables that go with a real pack.
    pub(super) fn read_object(
        &self,
        cx: &Context,
        caller: &Caller,
        path: &Path,
        flags: OFlags,
    ) -> io::Result<Option<File>> {
        if !self.is_withheld(cx, path) {
            return Ok(None);
        }
        // A local clone opens a file so to copy it. It gets nothing, and the copy is made for it.
        if caller.is("clone") && !flags.contains(OFlags::CLOEXEC) {
            *lock(&self.being_copied) = Some(path.to_owned());
            return disk::in_memory(b"").map(Some);
        }
        match path
            .extension()
            .is_some_and(|it| it == "pack" || it == "idx")
        {
            true => Ok(None),
            false => Err(Errno::NOENT.into()),
        }
    }

    /// Copies a real file to the same name in a clone's store, where it is hidden in turn. False if `to` is no such name.
    pub(super) fn copy_object(&self, cx: &Context, to: &Path) -> io::Result<bool> {
        let name = |path: &Path| Some(path.strip_prefix(Part::of(path)?.0).ok()?.to_owned());
        let from = lock(&self.being_copied).take_if(|from| name(from) == name(to));
        let Some((from, (store, _))) = from.zip(Part::of(to)) else {
            return Ok(false);
        };
        let copy = |from: &Path, to: &Path| {
            let reader = &vetted(cx);
            let source = reader.open(from, OpenOptions::READ)?;
            if disk::exists(to) {
                cx.remove_file(to)?;
            }
            create_closed(cx, to, 0o444, source.reading(reader))
        };
        // Only its own index tells where the hidden blobs are in a pack.
        if let Some((_, Part::Pack(name, _))) =
            Part::of(to).filter(|_| from.extension().is_some_and(|it| it == "pack"))
        {
            self.guard.search(cx, &store).close(name)?;
            copy(&from.with_extension("idx"), &to.with_extension("idx"))?;
        }
        copy(&from, to)?;
        self.guard.hidden(cx, &store, Some(to)).map(|_| true)
    }
}
