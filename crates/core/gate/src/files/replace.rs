//! Replaces a file in one step: a reader, or a kill at any moment, finds the old contents or the new.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use pinfold_policy::Access;
use rustix::fs::{AtFlags, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;

use super::change::handle_name;
use super::exact::below;
use crate::{Context, Kind, Metadata, Stream};

/// New contents for a file. They have no name until [`commit`](Self::commit), so dropping this leaves nothing.
#[derive(Debug)]
pub struct Replacement {
    path: PathBuf,
    old: Option<Metadata>,
    draft: File,
    stream: Stream,
}

impl Context {
    /// Begins to replace or make a file, following links. It needs Edit on the file, and no right on its folder.
    pub fn replace(&self, path: &Path) -> io::Result<Replacement> {
        let target = self.safe_path(path, true, Access::Edit)?;
        let old = target.found?;
        match old.map(|metadata| metadata.kind()) {
            Some(Kind::Directory) => return Err(Errno::ISDIR.into()),
            None if target.wants_directory => return Err(Errno::ISDIR.into()),
            Some(Kind::File) | None => {}
            Some(_) => return Err(Errno::NOTSUP.into()),
        }
        self.draft(target.resolved, old)
    }

    /// The same for a path that has been decided on.
    pub(super) fn draft(&self, path: PathBuf, old: Option<Metadata>) -> io::Result<Replacement> {
        let (folder, _) = self.shared.gate.open_parent(&path)?;
        let draft = nameless_file(&folder, self.creation_mode(0o666))?;
        self.restore_masked(&draft, 0o666);
        let metadata = rustix::fs::fstat(&draft)?.into();
        Ok(Replacement {
            path,
            old,
            stream: Stream::from_file(draft.try_clone()?.into(), metadata, true),
            draft,
        })
    }
}

impl Replacement {
    /// Where the new contents go.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Puts the new contents in place, with the old file's mode and, where that is permitted, its owner.
    pub fn commit(self, cx: &Context) -> io::Result<()> {
        cx.check()?;
        cx.announce(&self.path)?;
        let interim = interim_name();
        // A kill before the rename leaves this name behind, for undo to remove.
        if below(
            self.path.parent().unwrap_or(&self.path),
            cx.policy().workspace(),
        )
        .is_some()
        {
            cx.announce(&self.path.with_file_name(&interim))?;
        }
        let _lock = cx.lock_for_moving()?;
        let (folder, name) = cx.shared.gate.open_parent(&self.path)?;
        let placed = (self.give_name(&folder, &interim))
            .and_then(|()| Ok(rustix::fs::renameat(&folder, &interim, &folder, name)?));
        if placed.is_err() {
            let _ = rustix::fs::unlinkat(&folder, &interim, AtFlags::empty());
        }
        placed
    }

    fn give_name(&self, folder: &OwnedFd, name: &str) -> io::Result<()> {
        let drafted = Metadata::from(rustix::fs::fstat(&self.draft)?);
        let model = self.old.unwrap_or(drafted);
        let dress = |file: &File| {
            if (model.uid, model.gid) != (drafted.uid, drafted.gid) {
                let (owner, group) = (Uid::from_raw(model.uid), Gid::from_raw(model.gid));
                let _ = rustix::fs::fchown(file, Some(owner), Some(group))
                    .or_else(|_| rustix::fs::fchown(file, None, Some(group)));
            }
            // As when a file is written to, new contents lose its set-id bits.
            rustix::fs::fchmod(file, Mode::from_raw_mode((model.mode & 0o1777) as _))
        };
        dress(&self.draft)?;
        let handle = handle_name(&self.draft);
        if rustix::fs::linkat(
            rustix::fs::CWD,
            handle,
            folder,
            name,
            AtFlags::SYMLINK_FOLLOW,
        )
        .is_ok()
        {
            return Ok(());
        }
        let mut copy = named_file(folder, name, Mode::RUSR | Mode::WUSR)?;
        (&self.draft).rewind()?;
        io::copy(&mut &self.draft, &mut copy)?;
        Ok(dress(&copy)?)
    }
}

fn nameless_file(folder: &OwnedFd, mode: Mode) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    if let Ok(file) = rustix::fs::openat(
        folder,
        ".",
        OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC,
        mode,
    ) {
        return Ok(file.into());
    }
    let name = interim_name();
    let file = named_file(folder, &name, mode)?;
    rustix::fs::unlinkat(folder, &name, AtFlags::empty())?;
    Ok(file)
}

fn named_file(folder: &OwnedFd, name: &str, mode: Mode) -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, mode)?.into())
}

fn interim_name() -> String {
    format!(".pinfold-{:016x}", fastrand::u64(..))
}
