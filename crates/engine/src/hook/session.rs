//! What lasts from one process to the next while a host's agent works: a folder on the scratch shelf.
#![expect(
    clippy::disallowed_methods,
    reason = "these folders are Pinfold's own, and are managed from outside the gate"
)]

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pinfold_gate::Scratch;
use sha2::{Digest, Sha256};

const PREFIX: &str = "session-";

/// No host says when it is done, so a folder goes once it has lain unused this long.
const KEEP: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The folder of one agent of a host. It holds that agent's `$TMPDIR`.
#[derive(Debug)]
pub struct Session(Scratch);

impl Session {
    /// Opens the folder for these names, which may hold anything. Making a new one clears the old ones away.
    pub fn open(names: &[&str]) -> io::Result<Session> {
        let digest = Sha256::digest(format!("{names:?}"));
        let key: String = (digest.iter().take(16))
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let root = Scratch::new().shelf().join(format!("{PREFIX}{key}"));
        let is_new = !root.exists();
        let session = Session(Scratch::borrowed(&root));
        session.0.ensure()?;
        File::open(&root)?.set_modified(SystemTime::now())?;
        if is_new {
            sweep(session.0.shelf())?;
        }
        Ok(session)
    }

    /// Its path.
    pub fn folder(&self) -> &Path {
        self.0.root()
    }

    /// The directory that was passed here first.
    pub fn first_directory(&self, directory: &Path) -> io::Result<PathBuf> {
        let link = self.folder().join("project");
        match symlink(directory, &link) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => fs::read_link(link),
        }
    }

    /// A new name in the folder, which no tool can write to.
    pub fn new_name(&self) -> PathBuf {
        (self.folder()).join(format!("cd-{:016x}", fastrand::u64(..)))
    }
}

fn sweep(shelf: &Path) -> io::Result<()> {
    let is_stale = |folder: &File| {
        let used = folder.metadata().and_then(|it| it.modified());
        used.is_ok_and(|it| it.elapsed().is_ok_and(|age| age > KEEP)) && folder.try_lock().is_ok()
    };
    for entry in fs::read_dir(shelf)?.flatten() {
        if entry.file_name().as_bytes().starts_with(PREFIX.as_bytes())
            && let Ok(folder) = File::open(entry.path())
            && is_stale(&folder)
        {
            Scratch::remove_tree(&entry.path());
        }
    }
    Ok(())
}
