//! What the audit log and the undo journal ask of a repository. It is only read, as data, and a file that is missing
//! or malformed gives no answer.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::Kind;
use gix_index::State;
use gix_index::entry::Flags;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use sha2::{Digest, Sha256};

use crate::disk;
use crate::repository::Repository;

/// Tells whether folders are ignored or tracked. It reads each of git's files once.
#[derive(Default)]
pub struct Status {
    /// By folder.
    ignore_files: HashMap<PathBuf, Gitignore>,
    /// By working tree, the folders that hold tracked files. `None` if the index cannot be read.
    tracked: HashMap<PathBuf, Option<Vec<PathBuf>>>,
}

impl Status {
    /// Hears that a path is about to change. An ignore file goes on counting as it is now. True if it is an index,
    /// so that earlier answers may no longer hold.
    pub fn changing(&mut self, path: &Path) -> bool {
        if disk::bytes(path).ends_with(b"/.gitignore") {
            self.ignore_file(path.parent().unwrap_or(path));
        } else if is_index(path) {
            self.tracked.clear();
            return true;
        }
        false
    }

    /// Whether a pattern names the folder or one above it. Where there is no repository, those up to `top` count.
    pub fn is_ignored(&mut self, folder: &Path, top: &Path) -> bool {
        let repository = holding(folder);
        let root = repository.as_ref().map_or(top, |it| &it.root);
        let excludes = repository
            .as_ref()
            .map(|it| patterns(root, &it.common.join("info/exclude")));
        let inside = |it: &&Path| it.starts_with(root);
        let mut folders = folder
            .ancestors()
            .take_while(|it| inside(it) && *it != root);
        folders.any(|path| {
            let decide = |rules: &Gitignore| {
                let found = rules.matched(path, true);
                (!found.is_none()).then(|| found.is_ignore())
            };
            let mut above = path.ancestors().skip(1).take_while(inside);
            let nearest = above.find_map(|it| decide(self.ignore_file(it)));
            nearest.or_else(|| decide(excludes.as_ref()?)) == Some(true)
        })
    }

    /// Whether git is known to track nothing in the folder.
    pub fn is_untracked(&mut self, folder: &Path) -> bool {
        holding(folder).is_none_or(|repository| {
            let known = self.tracked.entry(repository.root.clone());
            let tracked = known
                .or_insert_with(|| tracked_folders(&repository))
                .as_ref();
            tracked.is_some_and(|all| !all.iter().any(|it| it.starts_with(folder)))
        })
    }

    fn ignore_file(&mut self, folder: &Path) -> &Gitignore {
        (self.ignore_files.entry(folder.to_owned()))
            .or_insert_with(|| patterns(folder, &folder.join(".gitignore")))
    }
}

/// The commit that is checked out in the repository that holds a folder.
pub fn head(folder: &Path) -> Option<String> {
    let repository = holding(folder)?;
    let text = |path: PathBuf| String::from_utf8(disk::read(&path, disk::LARGE).ok()?).ok();
    let head = text(repository.own.join("HEAD"))?;
    let id = match head.trim_end().strip_prefix("ref: refs/") {
        Some(name) if name.contains("..") || name.starts_with('/') => return None,
        Some(name) => text(repository.common.join("refs").join(name)).or_else(|| {
            let (packed, ending) = (
                text(repository.common.join("packed-refs"))?,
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

/// The outermost `.git` that a path is in.
pub fn git_folder(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|it| it.ends_with(".git")).last()
}

/// Whether this is the path of an index.
pub fn is_index(path: &Path) -> bool {
    disk::bytes(path).ends_with(b"/index") && git_folder(path).is_some()
}

/// A digest of what an index stages. It leaves out the cached file times, which even `git status` rewrites.
pub fn staged(path: &Path) -> Option<[u8; 32]> {
    let index = index(path).filter(|it| it.link().is_none())?;
    let mut digest = Sha256::new();
    for entry in index.entries() {
        let flags = entry.flags - Flags::FSMONITOR_VALID;
        digest.update(
            [entry.mode.bits(), flags.bits()]
                .map(u32::to_be_bytes)
                .as_flattened(),
        );
        digest.update(entry.id.as_bytes());
        digest.update(entry.path(&index));
        digest.update([0]);
    }
    Some(digest.finalize().into())
}

/// For a loose object, a pack, an LFS object or the folder of one: the `objects` folder that holds it.
pub fn object_store(path: &Path) -> Option<&Path> {
    disk::bytes(path).find(".git/")?;
    let store = path
        .ancestors()
        .skip(1)
        .take(3)
        .find(|it| it.ends_with("objects"))?;
    let rest = path.strip_prefix(store).ok()?;
    let pack = (rest.file_stem()).and_then(|it| it.as_bytes().strip_prefix(b"pack-"));
    let is_pack = rest.starts_with("pack") && pack.is_some_and(|it| is_hex(OsStr::from_bytes(it)));
    let is_object = rest.iter().all(is_hex) || rest == "pack" || is_pack;
    let is_gits = store.iter().any(|it| it.as_bytes().ends_with(b".git"));
    (is_object && is_gits).then_some(store)
}

fn is_hex(name: &OsStr) -> bool {
    name.as_bytes().iter().all(u8::is_ascii_hexdigit)
}

fn holding(folder: &Path) -> Option<Repository> {
    folder.ancestors().find_map(Repository::at)
}

fn tracked_folders(repository: &Repository) -> Option<Vec<PathBuf>> {
    let is_part =
        |path: &PathBuf| path.ends_with("index") || disk::name(path).starts_with("sharedindex.");
    let mut folders = Vec::new();
    for path in disk::children(&repository.own).filter(is_part) {
        let index = index(&path)?;
        let entries = index.entries().iter();
        let mut parents: Vec<_> = entries
            .filter_map(|it| disk::as_path(it.path(&index)).parent())
            .collect();
        parents.dedup();
        folders.extend(parents.into_iter().map(|it| repository.root.join(it)));
    }
    Some(folders)
}

fn index(path: &Path) -> Option<State> {
    let bytes = disk::read(path, disk::LARGE).ok()?;
    let options = gix_index::decode::Options {
        alloc_limit_bytes: Some(disk::LARGE as usize),
        ..Default::default()
    };
    let parse = |kind| State::from_bytes(&bytes, State::new(kind).timestamp(), kind, options).ok();
    [Kind::Sha1, Kind::Sha256]
        .into_iter()
        .find_map(parse)
        .map(|(state, _)| state)
}

fn patterns(folder: &Path, file: &Path) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(&disk::read(file, disk::SMALL).unwrap_or_default()).lines()
    {
        // As in git, a malformed pattern matches nothing.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
