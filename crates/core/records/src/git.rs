//! What the records ask of a repository. It is only read, as data: a file that is missing or malformed gives no answer.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_hash::Kind;
use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};

const MAX_FILE: u64 = 256 << 20;

/// A working tree, and where git keeps its data.
pub(crate) struct Repository {
    pub(crate) root: PathBuf,
    own: PathBuf,
    /// What linked worktrees share.
    pub(crate) common: PathBuf,
}

impl Repository {
    /// The innermost one that holds this folder.
    pub(crate) fn holding(folder: &Path) -> Option<Repository> {
        let root = folder.ancestors().find(|it| it.join(".git").exists())?;
        let follow = |from: &Path, file: &str, prefix: &str| {
            let text = read(&from.join(file))?;
            let named = text.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
            Some(from.join(OsStr::from_bytes(named)))
        };
        let own = follow(root, ".git", "gitdir: ").unwrap_or_else(|| root.join(".git"));
        Some(Repository {
            root: root.to_owned(),
            common: follow(&own, "commondir", "").unwrap_or_else(|| own.clone()),
            own,
        })
    }

    /// The commit that is checked out.
    pub(crate) fn head(&self) -> Option<String> {
        let text = |path: PathBuf| String::from_utf8(read(&path)?).ok();
        let head = text(self.own.join("HEAD"))?;
        let id = match head.trim_end().strip_prefix("ref: refs/") {
            Some(name) if name.contains("..") || name.starts_with('/') => return None,
            Some(name) => text(self.common.join("refs").join(name)).or_else(|| {
                let (packed, ending) = (
                    text(self.common.join("packed-refs"))?,
                    format!(" refs/{name}"),
                );
                Some(
                    packed
                        .lines()
                        .find_map(|it| it.strip_suffix(&ending))?
                        .to_owned(),
                )
            })?,
            None => head,
        };
        let id = id.trim_end();
        (matches!(id.len(), 40 | 64) && is_hex(id.as_ref())).then(|| id.to_owned())
    }

    /// The folders that hold tracked files. `None` if the index cannot be read.
    pub(crate) fn tracked_folders(&self) -> Option<Vec<PathBuf>> {
        let mut folders = Vec::new();
        for entry in fs::read_dir(&self.own).ok()?.flatten() {
            let name = entry.file_name();
            if name == "index" || name.as_bytes().starts_with(b"sharedindex.") {
                let index = index(&entry.path())?;
                let paths = index.entries().iter().map(|it| it.path(&index));
                let mut parents: Vec<_> = paths
                    .filter_map(|it| Path::new(OsStr::from_bytes(it)).parent())
                    .collect();
                parents.dedup();
                folders.extend(parents.into_iter().map(|it| self.root.join(it)));
            }
        }
        Some(folders)
    }
}

/// The outermost `.git` that a path is in.
pub fn git_folder(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|it| it.ends_with(".git")).last()
}

pub(crate) fn is_index(path: &Path) -> bool {
    path.ends_with("index") && git_folder(path).is_some()
}

/// A digest of what an index stages. It leaves out the cached file times, which even `git status` rewrites.
pub(crate) fn staged(path: &Path) -> Option<String> {
    let index = index(path).filter(|it| it.link().is_none())?;
    let mut digest = Sha256::new();
    for entry in index.entries() {
        let flags = entry.flags.bits() & !gix_index::entry::Flags::FSMONITOR_VALID.bits();
        digest.update(
            [entry.mode.bits(), flags]
                .map(u32::to_be_bytes)
                .as_flattened(),
        );
        digest.update(entry.id.as_bytes());
        digest.update(entry.path(&index));
        digest.update([0]);
    }
    Some(crate::hex(&digest.finalize()))
}

/// For a loose object, a pack, an LFS object or the folder of one: the `objects` folder that holds it.
pub(crate) fn object_store(path: &Path) -> Option<&Path> {
    let store = path
        .ancestors()
        .skip(1)
        .find(|it| it.ends_with("objects"))?;
    let rest = path.strip_prefix(store).ok()?;
    let is_object = rest.iter().all(is_hex)
        || rest == "pack"
        || rest.as_os_str().as_bytes().starts_with(b"pack/pack-");
    let is_gits = store.iter().any(|it| it.as_bytes().ends_with(b".git"));
    (is_object && is_gits).then_some(store)
}

fn is_hex(name: &OsStr) -> bool {
    name.as_bytes().iter().all(u8::is_ascii_hexdigit)
}

fn index(path: &Path) -> Option<gix_index::State> {
    let bytes = read(path)?;
    [Kind::Sha1, Kind::Sha256].into_iter().find_map(|kind| {
        let options = gix_index::decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: Some(MAX_FILE as usize),
            ..Default::default()
        };
        let now = gix_index::State::new(kind).timestamp();
        Some(
            gix_index::State::from_bytes(&bytes, now, kind, options)
                .ok()?
                .0,
        )
    })
}

/// A regular file's contents. A pipe in its place does not hold the run up.
pub(crate) fn read(path: &Path) -> Option<Vec<u8>> {
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = fs::File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    file.metadata()
        .ok()
        .filter(|it| it.is_file() && it.len() <= MAX_FILE)?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
