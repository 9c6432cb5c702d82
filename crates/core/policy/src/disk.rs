//! This crate's only use of the file system: its own files, and the links on the way to them.

#![expect(
    clippy::disallowed_methods,
    reason = "the policy is read before there is a gate"
)]

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, FileType};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags};

const MAX_LINKS: usize = 40;

/// Who chose a file, which settles what it may be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Chooser {
    /// Named on the command line. It may be a pipe, as in `<(git show main:pinfold.toml)`.
    User,
    /// Named by a policy or by convention: a regular file, or a link to one.
    Policy,
    /// Found in a repository that nobody trusts: a regular file.
    Repository,
}

/// The whole of a file of at most `limit` bytes.
pub(crate) fn read(path: &Path, chooser: Chooser, limit: u64) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOCTTY;
    let flags = match chooser {
        Chooser::User => flags,
        Chooser::Policy => flags | OFlags::NONBLOCK,
        Chooser::Repository => flags | OFlags::NONBLOCK | OFlags::NOFOLLOW,
    };
    let file = match rustix::fs::open(path, flags, Mode::empty()) {
        Err(rustix::io::Errno::LOOP) if chooser == Chooser::Repository => {
            return Err(io::Error::other("it is a symbolic link"));
        }
        opened => File::from(opened?),
    };
    let metadata = file.metadata()?;
    if metadata.is_dir() || !(metadata.is_file() || chooser == Chooser::User) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::with_capacity(usize::try_from(metadata.len().min(limit)).unwrap_or(0) + 1);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!(
            "it is larger than {} KiB",
            limit / 1024
        )));
    }
    Ok(bytes)
}

/// Whether nothing has this name. A dangling link or a closed folder is not absence: a policy
/// that should be there must not be skipped.
pub(crate) fn is_absent(path: &Path) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    fs::symlink_metadata(path).is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

/// Whether the entry can be seen at all.
pub(crate) fn is_visible(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

/// The entries of a folder that can be read, each with its own type.
pub(crate) fn list(folder: &Path) -> impl Iterator<Item = (OsString, FileType)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?)))
}

/// Writes a private file in one step, making its folder first.
pub(crate) fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path.with_file_name(""))?;
    let draft = path.with_extension(std::process::id().to_string());
    fs::write(&draft, contents)?;
    fs::rename(draft, path)
}

/// Removes a file. False if there was none.
pub(crate) fn remove(path: &Path) -> io::Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true),
    }
}

pub(crate) fn canonical_directory(path: &Path) -> io::Result<PathBuf> {
    let path = fs::canonicalize(path)?;
    if !fs::metadata(&path)?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(path)
}

/// Whether two names lead to one file.
pub(crate) fn same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| {
        fs::symlink_metadata(path)
            .map(|it| (it.dev(), it.ino()))
            .ok()
    };
    identity(one).is_some_and(|found| Some(found) == identity(other))
}

/// Where a path leads, and the links on the way. The path need not exist.
pub(crate) struct Trail {
    pub(crate) end: PathBuf,
    pub(crate) links: Vec<PathBuf>,
}

/// Follows `path`. If it is relative it starts from `start`, which holds no link.
pub(crate) fn trail(start: &Path, path: &Path) -> Trail {
    let mut trail = Trail {
        end: start.to_owned(),
        links: Vec::new(),
    };
    follow(&mut trail, path);
    trail
}

/// Where an absolute path leads.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    trail(Path::new("/"), path).end
}

fn follow(trail: &mut Trail, path: &Path) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(trail.end.pop()),
            Component::RootDir | Component::Prefix(_) => trail.end.push(component),
            Component::Normal(name) => {
                trail.end.push(name);
                if trail.links.len() < MAX_LINKS
                    && let Ok(target) = fs::read_link(&trail.end)
                {
                    trail.links.push(trail.end.clone());
                    trail.end.pop();
                    follow(trail, &target);
                }
            }
        }
    }
}
