//! A `$HOME` that lasts from run to run is removed only while no run uses it.
//!
//! It is `home-KEY` beside the scratch folders. A run that uses it holds a lock on `home-KEY.lock`, which no tool can
//! open. That file's time says when the folder was last measured, and so roughly when it was last used.
#![expect(
    clippy::disallowed_methods,
    reason = "these folders are Pinfold's own, and are managed from outside the gate"
)]

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::Scratch;
use crate::scratch::make_private;

pub(crate) const PREFIX: &str = "home-";
const LOCK: &str = "lock";

const MAX_BYTES: u64 = 10 << 30;
const MEASURE_EVERY: Duration = Duration::from_mins(10);
const KEEP_UNUSED: Duration = Duration::from_hours(14 * 24);

/// Makes the folder if need be. It stays for as long as the result is held.
pub(crate) fn hold(home: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.append(true).create(true);
    loop {
        let lock = options.open(home.with_extension(LOCK))?;
        lock.lock_shared()?;
        // Another run may have removed both while this one waited.
        if lock.metadata()?.nlink() > 0 {
            make_private(home)?;
            fs::set_permissions(home, Permissions::from_mode(0o700))?;
            return Ok(lock);
        }
    }
}

/// The last run to let go removes the folder if it is empty or too large, and other homes that are long unused.
pub(crate) fn release(home: &Path, lock: &File) {
    if !take_alone(lock) {
        return;
    }
    let is_due = age(lock) > MEASURE_EVERY;
    if fs::remove_dir(home).is_ok() || (is_due && size(home) > MAX_BYTES) {
        remove(home);
    }
    if is_due {
        let _ = lock.set_modified(SystemTime::now());
        home.parent().into_iter().for_each(remove_unused);
    }
}

fn remove_unused(base_folder: &Path) {
    for entry in fs::read_dir(base_folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && path.extension().is_some_and(|it| it == LOCK)
            && let Ok(lock) = File::open(&path)
            && age(&lock) > KEEP_UNUSED
            && take_alone(&lock)
        {
            remove(&path.with_extension(""));
        }
    }
}

fn take_alone(lock: &File) -> bool {
    lock.try_lock().is_ok() && lock.metadata().is_ok_and(|it| it.nlink() > 0)
}

fn remove(home: &Path) {
    Scratch::remove_tree(home);
    let _ = fs::remove_file(home.with_extension(LOCK));
}

fn age(lock: &File) -> Duration {
    let measured = lock.metadata().and_then(|it| it.modified()).ok();
    measured
        .and_then(|it| it.elapsed().ok())
        .unwrap_or_default()
}

/// A folder that cannot be listed could hold any amount.
fn size(home: &Path) -> u64 {
    let (mut folders, mut total) = (vec![home.to_owned()], 0u64);
    while let Some(folder) = folders.pop() {
        let Ok(entries) = fs::read_dir(folder) else {
            return u64::MAX;
        };
        for entry in entries.flatten() {
            let Ok(found) = entry.metadata() else {
                continue;
            };
            total = total.saturating_add(found.len().max(found.blocks() * 512));
            folders.extend(found.is_dir().then(|| entry.path()));
        }
    }
    total
}
