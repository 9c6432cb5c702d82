//! What has been worked out about a workspace's repositories. It is kept in Pinfold's state folder, which no tool reaches.
#![expect(clippy::disallowed_methods, reason = "the folder is Pinfold's own")]

use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pinfold_gate::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::disk;

/// Names the formats in here.
const FOLDER: &str = "git-1";
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// The one file that cannot be worked out again, and so is never pruned.
pub(crate) const MEMORY: &str = "hidden";

/// The folder for all workspaces.
pub(crate) fn root(cx: &Context) -> PathBuf {
    let usual = (cx.policy().places().state.as_ref()).map(|it| disk::resolve(&it.join(FOLDER)));
    let is_usable = |it: &PathBuf| {
        let is_writable = || rustix::fs::access(it, rustix::fs::Access::WRITE_OK).is_ok();
        is_writable() || (make(it).is_ok() && is_writable())
    };
    usual.filter(is_usable).unwrap_or_else(|| {
        let spare = cx.scratch().base_folder().join(FOLDER);
        // A failure shows when something is to be saved.
        let _ = cx.scratch().open_base_folder().and_then(|_| make(&spare));
        spare
    })
}

/// A file name that stands for a value.
pub(crate) fn digest(value: &impl Serialize) -> String {
    let sum = Sha256::digest(postcard::to_stdvec(value).unwrap_or_default());
    hex::encode(sum.get(..16).unwrap_or_default())
}

/// Enough of a value to know it again.
pub(crate) fn short(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    postcard::from_bytes(&disk::read(path, disk::LARGE).ok()?).ok()
}

pub(crate) fn save(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let encoded = postcard::to_stdvec(value).map_err(io::Error::other)?;
    write(path, |out| out.write_all(&encoded))
}

/// Makes a file in one step, with its folders.
pub(crate) fn write<T>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> io::Result<T> {
    let folder = path.parent().unwrap_or(path);
    make(folder)?;
    let mut draft = BufWriter::with_capacity(1 << 18, tempfile::NamedTempFile::new_in(folder)?);
    let result = fill(&mut draft)?;
    draft.into_inner()?.persist(path)?;
    Ok(result)
}

pub(crate) fn make(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Keeps other calls and runs from changing a workspace's folder, until it is dropped.
pub(crate) fn hold(cx: &Context, folder: &Path) -> io::Result<File> {
    make(folder)?;
    let handle = File::open(folder)?;
    while let Err(fs::TryLockError::WouldBlock) = handle.try_lock() {
        cx.sleep(Duration::from_millis(2))?;
    }
    Ok(handle)
}

/// Removes what is old, in every workspace's folder. Whatever is still needed is made again.
pub(crate) fn prune(root: &Path) {
    let is_old = |path: &Path| {
        let made = fs::symlink_metadata(path).and_then(|it| it.modified());
        made.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
    };
    let marker = root.join("pruned");
    if disk::exists(&marker) && !is_old(&marker) {
        return;
    }
    let _ = fs::write(&marker, "\n");
    for workspace in disk::children(root) {
        for entry in disk::children(&workspace).filter(|it| !it.ends_with(MEMORY) && is_old(it)) {
            let _ = fs::remove_file(&entry).or_else(|_| fs::remove_dir_all(&entry));
        }
        let _ = fs::remove_dir(&workspace);
    }
}

/// Removes a pack of Pinfold's and its index. What stays is pruned later.
pub(crate) fn remove_pack(path: &Path) {
    for extension in ["idx", "pack"] {
        let _ = fs::remove_file(path.with_extension(extension));
    }
}
