//! Where records are kept, and for how long.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pinfold_gate::Scratch;
use pinfold_policy::Places;

/// How long a folder may go unpruned while only small files are added.
const PRUNE_EVERY: Duration = Duration::from_secs(600);
const SMALL: u64 = 1 << 20;
const MAX_FILES: usize = 5000;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Logs,
    Journals,
}

impl Kind {
    pub(super) fn folder(self) -> &'static str {
        match self {
            Kind::Logs => "logs",
            Kind::Journals => "journals",
        }
    }

    fn max_bytes(self) -> u64 {
        match self {
            Kind::Logs => 256 << 20,
            Kind::Journals => 1 << 30,
        }
    }
}

/// The user's state folder, then the stand-in for a user who has no home to write to.
pub fn state_folders(places: &Places) -> Vec<PathBuf> {
    let scratch = Scratch::new();
    let stand_in = scratch.has_shelf().then(|| stand_in(&scratch));
    places.state.iter().cloned().chain(stand_in).collect()
}

fn stand_in(scratch: &Scratch) -> PathBuf {
    scratch.shelf().join("state")
}

/// Makes a new private file. A state folder that the user chose has no stand-in; the one in `$HOME` does.
pub(crate) fn create_in_state(
    places: &Places,
    kind: Kind,
    name: &str,
) -> io::Result<(File, PathBuf)> {
    let create = |state: &Path| {
        let folder = state.join(kind.folder());
        let path = folder.join(name);
        let open = || {
            OpenOptions::new()
                .append(true)
                .create_new(true)
                .mode(0o600)
                .open(&path)
        };
        let file = open().or_else(|_| {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder)
                .and_then(|()| open())
        });
        let file = file.map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", folder.display()))
        })?;
        Ok((file, path))
    };
    let usual = places
        .home
        .as_ref()
        .map(|home| home.join(".local/state/pinfold"));
    match places.state.as_deref().map(create) {
        Some(created) if created.is_ok() || places.state != usual => created,
        _ => {
            let scratch = Scratch::new();
            scratch.open_shelf()?;
            create(&stand_in(&scratch))
        }
    }
}

/// Removes the oldest runs beside `newest` until the folder is within its size. A run that goes on is locked, and stays.
pub(crate) fn prune(kind: Kind, newest: &Path, added_bytes: u64) {
    let Some(folder) = newest.parent() else {
        return;
    };
    let stamp = folder.join(".pruned");
    let age = fs::metadata(&stamp)
        .and_then(|it| it.modified())
        .ok()
        .and_then(|it| it.elapsed().ok());
    if added_bytes < SMALL && age.is_some_and(|age| age < PRUNE_EVERY) {
        return;
    }
    // Whatever fails here is tried again by a later run.
    let _ = File::create(&stamp).and_then(|it| it.set_modified(SystemTime::now()));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sizes =
        entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?.blocks() * 512)));
    let mut files: Vec<_> = sizes.filter(|(path, _)| *path != stamp).collect();
    files.sort_unstable_by(|a, b| b.0.cmp(&a.0));
    let mut bytes = 0;
    for (index, (path, size)) in files.iter().enumerate() {
        bytes += size;
        let is_over = bytes > kind.max_bytes() || index >= MAX_FILES;
        if is_over && path != newest && File::open(path).is_ok_and(|it| it.try_lock().is_ok()) {
            let _ = fs::remove_file(path);
        }
    }
}
