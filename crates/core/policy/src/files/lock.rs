//! A locked path cannot be changed, and neither can a folder or link on the way to it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{below, bytes, protected};
use crate::places::USUAL_FOLDERS;
use crate::text::folded;
use crate::{Places, Protection, disk};

/// A path that is protected for where it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lock {
    /// In folded case where the file system ignores it.
    path: Vec<u8>,
    /// `Ancestor` is a link on the way: it is protected, but not what lies behind it.
    why: Protection,
    /// For the target of a link with a protected name: that name, which `unprotect` can lift.
    pub stands_for: Option<String>,
}

impl Lock {
    /// Locks for where `path` leads, and for each link on the way.
    pub(crate) fn along(path: &Path, why: Protection, places: &Places) -> Vec<Lock> {
        let trail = disk::trail(&places.workspace, path);
        let lock = |path: &Path, why| Lock {
            path: if places.ignore_case {
                folded(bytes(path))
            } else {
                bytes(path).to_vec()
            },
            why,
            stands_for: None,
        };
        let links = trail
            .links
            .iter()
            .map(|link| lock(link, Protection::Ancestor));
        links.chain([lock(&trail.end, why)]).collect()
    }

    /// Where a protected name leads through a link, locks for the file that others then obey.
    pub(super) fn behind_link(name: &str, why: Protection, places: &Places) -> Vec<Lock> {
        let mut locks = Lock::along(Path::new(name), why, places);
        if locks.len() == 1 {
            return Vec::new();
        }
        for lock in &mut locks {
            lock.stands_for = Some(name.to_owned());
        }
        locks
    }

    pub(crate) fn against_reading(places: &Places) -> Vec<Lock> {
        let state = places.state.iter();
        state
            .flat_map(|state| Lock::along(state, Protection::State, places))
            .collect()
    }

    /// All the locks against writing.
    pub(crate) fn all(places: &Places, in_use: &[PathBuf]) -> Vec<Lock> {
        let folders = [
            (&places.config, Protection::OwnFolder),
            (&places.cache, Protection::OwnFolder),
            (&places.state, Protection::State),
        ];
        let folders = folders
            .into_iter()
            .filter_map(|(path, why)| Some((path.as_ref()?, why)));
        let files = in_use
            .iter()
            .chain(&places.system_ceiling)
            .map(|path| (path, Protection::InUse));
        let mut locks: Vec<Lock> = folders
            .chain(files)
            .flat_map(|(path, why)| Lock::along(path, why, places))
            .collect();
        // A later run may lack the XDG variables, and would then obey what is in the usual folders.
        let usual = (places.home.iter())
            .flat_map(|home| USUAL_FOLDERS.map(|base| home.join(base).join("pinfold")));
        let in_use = [&places.config, &places.cache, &places.state];
        for folder in usual.filter(|it| in_use.iter().all(|own| own.as_ref() != Some(it))) {
            locks.extend(Lock::along(&folder, Protection::OwnFolder, places));
        }

        locks.extend(protected::locks(places));
        locks
    }

    /// Absolute, with no `/` at either end.
    pub fn path(&self) -> &[u8] {
        &self.path
    }

    /// Whether it is a link on the way to a protected path.
    pub fn is_link(&self) -> bool {
        self.why == Protection::Ancestor
    }

    pub(super) fn holds(&self, path: &[u8]) -> bool {
        !self.is_link() && below(&self.path, path).is_some()
    }

    pub(super) fn is_at_or_below(&self, folder: &[u8]) -> bool {
        below(folder, &self.path).is_some()
    }

    /// Why this lock keeps `path` from being changed, if it does.
    pub(super) fn against(&self, path: &[u8]) -> Option<Protection> {
        if self.holds(path) {
            Some(self.why)
        } else {
            self.is_at_or_below(path).then_some(Protection::Ancestor)
        }
    }
}
