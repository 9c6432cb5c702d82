//! Serves the calls of native programs that the [`Guard`] alone would have to refuse, so that git works.
//!
//! Every change is still made through the gate. Whatever is not served here goes to the gate as it is.

mod caller;
mod checkout;
mod control;
mod frozen;
mod index;
mod objects;
mod vet;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
pub use caller::Caller;
use checkout::Checkout;
use control::Draft;
use pinfold_gate::{Context, OpenOptions, Opened, Purpose, View};
use pinfold_policy::view::GitFile;
use pinfold_policy::{Access, Verdict};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use crate::store::Part;
use crate::{Guard, Setup, disk};

/// A change that a program asks for. Paths are absolute.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// `mkdir`, with a mode.
    MakeFolder(&'a Path, u32),
    /// `unlink` or `rmdir`.
    Remove(&'a Path),
    /// `rename`, from and to.
    Rename(&'a Path, &'a Path),
    /// `link`, from and to.
    Link(&'a Path, &'a Path),
    /// `symlink`: what it holds, and where it is made.
    Symlink(&'a Path, &'a Path),
    /// `chmod`.
    SetMode(&'a Path, u32),
    /// `utimensat`.
    Touch(&'a Path),
}

/// Serves one command.
pub struct Assistant {
    guard: Arc<Guard>,
    /// The user's settings ask for signatures.
    signs: bool,
    drafts: Mutex<Vec<Draft>>,
    checkouts: Mutex<Vec<Checkout>>,
    /// The file of a store that a local clone has opened last.
    being_copied: Mutex<Option<PathBuf>>,
}

impl Assistant {
    /// For a command with this setup.
    pub fn new(setup: &Setup) -> Assistant {
        Assistant {
            guard: Arc::new(Guard::with_setup(setup)),
            signs: setup.signs,
            drafts: Mutex::default(),
            checkouts: Mutex::default(),
            being_copied: Mutex::default(),
        }
    }

    /// The view that the command's context must have.
    pub fn view(&self) -> Arc<dyn View> {
        self.guard.clone()
    }

    /// The result of an open, unless it is left to the gate.
    pub fn open(
        &self,
        cx: &Context,
        caller: &Caller,
        path: &Path,
        flags: OFlags,
        mode: u32,
    ) -> io::Result<Option<OwnedFd>> {
        let writes =
            flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC);
        let is_of_interest = match caller.is_git() {
            true => writes || !is_ordinary_read(cx, caller, path, flags),
            false => may_be_control(path),
        };
        let Some(path) = is_of_interest.then(|| locate(path)).flatten() else {
            return Ok(None);
        };
        let file = match writes {
            true => self.create(cx, caller, &path, flags, mode)?,
            false => self.read(cx, caller, &path, flags)?,
        };
        Ok(file.map(Into::into))
    }

    fn create(
        &self,
        cx: &Context,
        caller: &Caller,
        path: &Path,
        flags: OFlags,
        mode: u32,
    ) -> io::Result<Option<File>> {
        self.notice_lock(cx, caller, path);
        self.check_commit(cx, caller, path)?;
        if self.leave_out(cx, caller, path) || self.copy_object(cx, path)? {
            return disk::in_memory(b"").map(Some);
        }
        // Adding to a note, or replacing it, shows nothing of what it quotes.
        if flags.contains(OFlags::WRONLY)
            && self.guard.redacted(cx, path)?.is_some()
            && self.guard.control(cx, path).is_none()
        {
            return open_through_gate(&vetted(cx), path, flags, mode).map(Some);
        }
        self.draft(cx, caller, path, flags, mode)
    }

    fn read(
        &self,
        cx: &Context,
        caller: &Caller,
        path: &Path,
        flags: OFlags,
    ) -> io::Result<Option<File>> {
        let name = disk::name(path);
        match self.guard.control(cx, path).map(|it| (it.kind, it.folder)) {
            Some((GitFile::Todo | GitFile::Conflicts, _)) => {
                return self
                    .unabridged(cx, path)?
                    .map(|it| disk::in_memory(&it))
                    .transpose();
            }
            Some((GitFile::Source, folder)) if name == "alternates" => {
                return self.alternates(cx, caller, folder, path);
            }
            _ if !caller.is_git() => return Ok(None),
            Some((GitFile::Config, folder)) => {
                return self.settings_for_git(cx, caller, folder, path);
            }
            _ => {}
        }
        objects::refuse_placeholders(cx, caller, path)?;
        if Part::of(path).is_some() {
            return self.read_object(cx, caller, path, flags);
        }
        if (name.starts_with("index") || name.starts_with("next-index"))
            && let Some(masked) = self.masked_index(cx, caller, path)?
        {
            return Ok(Some(masked));
        }
        self.read_working_tree(cx, caller, path, flags)
    }

    /// Makes a change. False if it is left to the gate.
    pub fn change(&self, cx: &Context, caller: &Caller, operation: Operation) -> io::Result<bool> {
        use Operation::{Link, MakeFolder, Remove, Rename, SetMode, Symlink, Touch};
        let (MakeFolder(given, _)
        | Remove(given)
        | Rename(_, given)
        | Link(_, given)
        | Symlink(_, given)
        | SetMode(given, _)
        | Touch(given)) = operation;
        let Some(path) = (caller.is_git() || may_be_control(given))
            .then(|| locate(given))
            .flatten()
        else {
            return Ok(false);
        };
        match operation {
            Remove(_) => {
                self.forget(&path);
                Ok(self.leave_out(cx, caller, &path))
            }
            MakeFolder(_, mode) => Ok(self.make_git_folder(cx, caller, &path, mode)?
                || (!disk::exists(&path) && self.leave_out(cx, caller, &path))),
            Symlink(..) if self.leave_out(cx, caller, &path) => {
                self.stand_in_for_link(cx, &path).map(|()| true)
            }
            Symlink(target, _) => self.probe_links(cx, target, &path),
            SetMode(_, mode) => self.set_mode(cx, &path, mode),
            Rename(from, _) => {
                locate(from).map_or(Ok(false), |from| self.rename(cx, caller, &from, &path))
            }
            // A clone then falls back on copying.
            Link(from, _) if locate(from).is_some_and(|it| self.is_withheld(cx, &it)) => {
                Err(rustix::io::Errno::XDEV.into())
            }
            Link(..) => Ok(false),
            // git touches an object in place of writing it again.
            Touch(_) => Ok(self.is_withheld(cx, &path)),
        }
    }

    /// Checks and lands what is still open, when the command has ended.
    pub fn finish(&self, cx: &Context) {
        self.finish_drafts(cx);
        self.finish_checkouts(cx);
    }
}

/// By its spelling alone, so that other programs' calls cost nothing.
fn may_be_control(path: &Path) -> bool {
    disk::bytes(path).contains_str(".git")
}

/// Most of what git opens is missing, or may be read and is none of git's own files. That needs no resolving.
fn is_ordinary_read(cx: &Context, caller: &Caller, path: &Path, flags: OFlags) -> bool {
    let text = disk::bytes(path);
    let name = text.rsplit_str("/").next().unwrap_or(text);
    let is_special = match name {
        b".gitignore" => caller.minds_untracked(),
        b"alternates" | b"git-rebase-todo" | b"todo" | b"MERGE_RR" => true,
        _ => {
            ["config", "index", "next-index"]
                .iter()
                .any(|it| name.starts_with_str(it))
                || text.contains_str("objects/")
        }
    };
    let is_allowed = || {
        let access = if flags.contains(OFlags::DIRECTORY) {
            Access::List
        } else {
            Access::Read
        };
        let tidy: PathBuf = path.components().collect();
        !text.contains_str("/..") && cx.decide_path(access, &tidy, &tidy).verdict == Verdict::Allow
    };
    !is_special
        && !caller.is("config var")
        && disk::stat(path).is_none_or(|it| !it.is_symlink() && is_allowed())
}

/// The path with no link but perhaps as its last name.
#[expect(
    clippy::disallowed_methods,
    reason = "it only finds where a path leads, and opens no contents"
)]
fn locate(path: &Path) -> Option<PathBuf> {
    let (folder, name) = (path.parent()?, path.file_name()?);
    let (flags, resolve) = (OFlags::PATH | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS);
    let is_plain = !folder.iter().any(|it| it == "..");
    match is_plain && openat2(CWD, folder, flags, Mode::empty(), resolve).is_ok() {
        true => Some(path.components().collect()),
        false => Some(disk::resolve(folder).join(name)),
    }
}

fn vetted(cx: &Context) -> Context {
    cx.with_purpose(Purpose::Vetted)
}

/// Puts checked contents in a file of their own, which no program has open.
fn put(cx: &Context, path: &Path, contents: &[u8]) -> io::Result<()> {
    let cx = &vetted(cx);
    let replacement = cx.replace(path)?;
    replacement.stream().write_all(cx, contents)?;
    replacement.commit(cx)
}

/// Makes a file that is closed to tools under its name, and never has another.
fn create_closed(
    cx: &Context,
    path: &Path,
    mode: u32,
    mut contents: impl io::Read,
) -> io::Result<()> {
    let cx = &vetted(cx);
    let options = OpenOptions {
        exclusive: true,
        mode,
        ..OpenOptions::WRITE
    };
    io::copy(&mut contents, &mut cx.open(path, options)?.writing(cx)).map(drop)
}

fn open_through_gate(cx: &Context, path: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
    match cx.open_native(path, flags, mode)? {
        Opened::File(file) => Ok(file.into()),
        Opened::Fifo(_) => Err(rustix::io::Errno::NOTSUP.into()),
    }
}

/// Reads a file that the program itself may read.
fn read_through_gate(cx: &Context, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    cx.safe_path(path, false, Access::Read)?.metadata()?;
    disk::read_all(
        &open_through_gate(cx, path, OFlags::RDONLY | OFlags::NOFOLLOW, 0)?,
        limit,
    )
}
