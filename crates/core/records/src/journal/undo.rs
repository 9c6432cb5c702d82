//! Puts back what a run changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use pinfold_gate::open_exact;
use rustix::fs::{AtFlags, Gid, Mode, OFlags, Uid};

use super::format::Shape;
use super::reader::{Changed, Journal};
use super::snapshot;
use crate::plainly;

/// What an undo did.
#[derive(Debug, Default)]
pub struct Undone {
    /// How many paths it put back.
    pub restored: usize,
    /// What it left as it is, and why.
    pub left: BTreeMap<PathBuf, String>,
    /// Whether any of that was left because it has changed since.
    pub has_spared: bool,
    /// Whether the run changed a file in the workspace, outside build folders, that the journal has no copy of.
    pub has_lost: bool,
    /// Both ends of each move that was reversed, of something that the journal holds no copy of.
    pub moved_back: BTreeSet<PathBuf>,
}

/// One path to put back, and what is there now.
type Step<'a> = (&'a Path, &'a Changed, Shape);

impl Journal {
    /// Puts back each path, unless it has changed since the run and `force` is not set.
    pub fn undo(&self, force: bool) -> io::Result<Undone> {
        let mut undone = Undone::default();
        let mut locked = self.unlock_folders();
        let moved = self.move_back(force, &mut undone);
        let steps = self.plan(force, &moved, &mut undone);
        let mut is_worth_repeating = false;
        let mut attempt = |path: &Path, result: io::Result<()>| {
            if let Err(error) = result {
                is_worth_repeating |= may_pass(&error);
                undone
                    .left
                    .entry(path.to_owned())
                    .or_insert_with(|| plainly(&error));
            }
        };
        for (path, changed, now) in steps.iter().rev() {
            attempt(path, self.clear(path, &changed.before, now));
        }
        let mut first_names = HashMap::new();
        for (path, changed, now) in &steps {
            attempt(path, self.restore(path, changed, now, &mut first_names));
            if let Shape::Directory { mode } = changed.before {
                locked.insert(path, mode);
            }
        }
        // Last, since a folder that cannot be written to takes no entries.
        for (path, mode) in locked.into_iter().rev() {
            if matches!(self.current(path), Ok(Shape::Directory { .. })) {
                attempt(path, self.set_mode(path, mode));
            }
        }
        undone.restored = steps
            .iter()
            .filter(|(path, ..)| !undone.left.contains_key(*path))
            .count();
        undone.has_lost = self
            .lost
            .iter()
            .any(|path| !undone.moved_back.contains(path));
        if !undone.has_spared && !is_worth_repeating {
            fs::write(self.undone_marker(), self.length.to_string())?;
        }
        Ok(undone)
    }

    /// Reverses the moves of what the journal holds no copy of, and gives both ends of each.
    fn move_back(&self, force: bool, undone: &mut Undone) -> BTreeSet<&Path> {
        let mut moved = BTreeSet::new();
        for (from, to) in self.moves.iter().rev() {
            let is_ours = force || moved.contains(to.as_path());
            let rename = || {
                let now = self.current(to)?;
                if now == Shape::Absent || self.paths.get(to).is_some_and(|it| it.before == now) {
                    return Ok(false);
                }
                if self.current(from)? != Shape::Absent
                    || (!is_ours && self.has_changed_since(to, &now)?)
                {
                    return Err(io::Error::other("one of the two has changed since"));
                }
                let (from, to) = (self.absolute(from), self.absolute(to));
                self.make_folders_above(&from)?;
                let ((old_folder, old_name), (folder, name)) =
                    (snapshot::parent(&from)?, snapshot::parent(&to)?);
                rustix::fs::renameat(folder, name, old_folder, old_name)?;
                Ok(true)
            };
            match rename() {
                Ok(true) => moved.extend([from.as_path(), to]),
                Ok(false) => {}
                Err(error) => {
                    let why = format!(
                        "it came from {}, and cannot go back: {}",
                        from.display(),
                        plainly(&error)
                    );
                    undone.left.insert(to.clone(), why);
                }
            }
        }
        undone.moved_back = moved.iter().map(PathBuf::from).collect();
        moved
    }

    fn make_folders_above(&self, path: &Path) -> io::Result<()> {
        let missing = path
            .ancestors()
            .skip(1)
            .take_while(|it| matches!(snapshot::metadata(it), Ok(None)));
        missing
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .try_for_each(|path| {
                let (folder, name) = snapshot::parent(path)?;
                Ok(rustix::fs::mkdirat(
                    folder,
                    name,
                    Mode::RWXU | Mode::RWXG | Mode::RWXO,
                )?)
            })
    }

    /// Opens to their owner the folders that the run has closed, and gives their modes.
    fn unlock_folders(&self) -> BTreeMap<&Path, u32> {
        let closed = self
            .paths
            .iter()
            .filter_map(|(path, changed)| match self.current(path) {
                Ok(Shape::Directory { mode }) if mode & 0o700 != 0o700 && changed.differs() => self
                    .set_mode(path, mode | 0o700)
                    .ok()
                    .map(|()| (path.as_path(), mode)),
                _ => None,
            });
        closed.collect()
    }

    fn plan(&self, force: bool, moved: &BTreeSet<&Path>, undone: &mut Undone) -> Vec<Step<'_>> {
        let (mut steps, mut spared_repositories) = (Vec::new(), BTreeSet::new());
        for (path, changed) in self.paths.iter().filter(|(_, it)| it.differs()) {
            match self.judge(path, changed) {
                Ok(None) => {}
                _ if undone.left.contains_key(path) => {}
                Ok(Some((_, true))) if !force && !moved.iter().any(|it| it.starts_with(path)) => {
                    undone.has_spared = true;
                    undone
                        .left
                        .insert(path.clone(), "it has changed since the run".to_owned());
                    spared_repositories.extend(git_folder(path));
                }
                Ok(Some((now, _))) => steps.push((path.as_path(), changed, now)),
                Err(error) => drop(undone.left.insert(path.clone(), plainly(&error))),
            }
        }
        // A repository is put back whole or not at all: a later commit may need the objects that the run added.
        let touched: BTreeSet<_> = steps
            .iter()
            .filter_map(|(path, ..)| git_folder(path))
            .collect();
        spared_repositories.extend(
            touched
                .into_iter()
                .filter(|it| !force && self.has_been_used(it).unwrap_or(true)),
        );
        for folder in spared_repositories {
            steps.retain(|(path, ..)| !path.starts_with(folder));
            undone.left.retain(|path, _| !path.starts_with(folder));
            undone.left.insert(
                folder.to_owned(),
                "git has been used there since the run".to_owned(),
            );
            undone.has_spared = true;
        }
        steps
    }

    /// What is there now and whether that is someone else's doing; `None` if it is as it was.
    fn judge(&self, path: &Path, changed: &Changed) -> io::Result<Option<(Shape, bool)>> {
        let now = self.current(path)?;
        let has_changed = match (&now, &changed.after) {
            // `unlock_folders` may have been here.
            (Shape::Directory { mode }, Some(Shape::Directory { mode: left }))
                if *mode == left | 0o700 =>
            {
                false
            }
            _ if now == changed.before => return Ok(None),
            _ => self.has_changed_since(path, &now)?,
        };
        Ok(Some((now, has_changed)))
    }

    /// Whether anything in a `.git` that the run did not touch is newer than the run.
    fn has_been_used(&self, folder: &Path) -> io::Result<bool> {
        let mut waiting = vec![self.absolute(folder)];
        while let Some(path) = waiting.pop() {
            let children = snapshot::children(&path)?;
            let is_ours = path
                .strip_prefix(&self.workspace)
                .is_ok_and(|it| self.paths.contains_key(it));
            if !is_ours
                && snapshot::metadata(&path)?.is_some_and(|it| it.is_file())
                && self.is_newer(&path, 0)?
            {
                return Ok(true);
            }
            waiting.extend(children.into_iter().filter(|it| !it.ends_with("objects")));
        }
        Ok(false)
    }

    /// Removes what is there, unless the old entry can take its place in one step.
    fn clear(&self, path: &Path, before: &Shape, now: &Shape) -> io::Result<()> {
        let flags = match (before, now) {
            (_, Shape::Absent) | (Shape::Directory { .. }, Shape::Directory { .. }) => {
                return Ok(());
            }
            (_, Shape::Directory { .. }) => AtFlags::REMOVEDIR,
            (Shape::Absent | Shape::Directory { .. }, _) => AtFlags::empty(),
            _ => return Ok(()),
        };
        let path = self.absolute(path);
        // A build folder that the run made goes with all that it holds, which the journal has not listed.
        if *before == Shape::Absent
            && self.unkept.iter().any(|(it, _)| self.absolute(it) == path)
            && flags == AtFlags::REMOVEDIR
        {
            return self.remove_build_folder(&path);
        }
        let (folder, name) = snapshot::parent(&path)?;
        Ok(rustix::fs::unlinkat(folder, name, flags)?)
    }

    fn remove_build_folder(&self, top: &Path) -> io::Result<()> {
        let mut paths = vec![top.to_owned()];
        for index in 0.. {
            let Some(path) = paths.get(index) else { break };
            if self.is_newer(path, 0)? {
                return Err(io::Error::other(
                    "it is a build folder that has been used since the run",
                ));
            }
            paths.extend(snapshot::children(path)?);
        }
        paths.iter().rev().try_for_each(|path| {
            let (folder, name) = snapshot::parent(path)?;
            let remove = |flags| rustix::fs::unlinkat(&folder, name, flags);
            Ok(remove(AtFlags::empty()).or_else(|_| remove(AtFlags::REMOVEDIR))?)
        })
    }

    /// `first_names` has a restored path for each file that had several.
    fn restore(
        &self,
        path: &Path,
        changed: &Changed,
        now: &Shape,
        first_names: &mut HashMap<(u64, u64), PathBuf>,
    ) -> io::Result<()> {
        let path = self.absolute(path);
        if changed.before == Shape::Absent {
            return Ok(());
        }
        let (folder, name) = snapshot::parent(&path)?;
        let found = snapshot::metadata(&path)?;
        let interim = format!(".pinfold-undo-{}", self.run);
        // An undo that was killed may have left it.
        let _ = rustix::fs::unlinkat(&folder, &interim, AtFlags::empty());
        let made = match (
            &changed.before,
            changed.linked.and_then(|it| first_names.get(&it)),
        ) {
            (Shape::Directory { .. }, _) if matches!(now, Shape::Directory { .. }) => return Ok(()),
            (Shape::Directory { .. }, _) => {
                return Ok(rustix::fs::mkdirat(&folder, name, Mode::RWXU)?);
            }
            (Shape::Link { target }, _) => {
                Ok(rustix::fs::symlinkat(target.to_path(), &folder, &interim)?)
            }
            (Shape::File { .. }, Some(first)) => {
                snapshot::parent(first).and_then(|(other, first)| {
                    Ok(rustix::fs::linkat(
                        other,
                        first,
                        &folder,
                        &interim,
                        AtFlags::empty(),
                    )?)
                })
            }
            // Its other names must get the old contents too.
            (Shape::File { mode, .. }, None)
                if changed.linked.is_some()
                    && changed.linked == found.map(|it| (it.dev, it.ino)) =>
            {
                self.write_before(changed, &mut io::sink())?;
                first_names.extend(changed.linked.map(|it| (it, path.clone())));
                return self.fill(
                    changed,
                    open_exact(&path, OFlags::WRONLY | OFlags::TRUNC, Mode::empty())?.into(),
                    *mode,
                );
            }
            (Shape::File { mode, .. }, None) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let file = rustix::fs::openat(&folder, &interim, flags, Mode::RUSR | Mode::WUSR)?;
                if let Some(found) = found {
                    let _ = rustix::fs::fchown(
                        &file,
                        Some(Uid::from_raw(found.uid)),
                        Some(Gid::from_raw(found.gid)),
                    );
                }
                first_names.extend(changed.linked.map(|it| (it, path.clone())));
                self.fill(changed, file.into(), *mode)
            }
            (Shape::Absent | Shape::Special, _) => return Ok(()),
        };
        let placed =
            made.and_then(|()| Ok(rustix::fs::renameat(&folder, &interim, &folder, name)?));
        // It is still there after a failure, or if both were names of one file.
        let _ = rustix::fs::unlinkat(&folder, &interim, AtFlags::empty());
        placed
    }

    fn fill(&self, changed: &Changed, mut file: File, mode: u32) -> io::Result<()> {
        self.write_before(changed, &mut file)?;
        file.set_permissions(Permissions::from_mode(mode))
    }

    /// For a path that has just been seen to be a directory.
    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        let path = self.absolute(path);
        let mode = Mode::from_raw_mode(mode as _);
        match open_exact(&path, OFlags::DIRECTORY, Mode::empty()) {
            Ok(folder) => Ok(rustix::fs::fchmod(folder, mode)?),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let (parent, name) = snapshot::parent(&path)?;
                Ok(rustix::fs::chmodat(parent, name, mode, AtFlags::empty())?)
            }
            Err(error) => Err(error),
        }
    }
}

/// Whether the user can mend it, as with a full disk. The next undo must then take this run again, not the one before.
fn may_pass(error: &io::Error) -> bool {
    use io::ErrorKind::{
        FileTooLarge, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull,
    };
    matches!(
        error.kind(),
        StorageFull | QuotaExceeded | FileTooLarge | ReadOnlyFilesystem | PermissionDenied
    )
}

fn git_folder(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|it| it.ends_with(".git")).last()
}
