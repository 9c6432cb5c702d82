//! The paths that differ from what they were before a run.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use pinfold_records::journal::{Journal, Shape};

pub const MAX_COMPARED_MIB: u64 = 512;

#[derive(Default)]
pub struct Listing {
    /// All but git's own data.
    pub files: Vec<Difference>,
    pub git_folders: BTreeSet<PathBuf>,
    pub unkept: Vec<(PathBuf, String)>,
}

pub struct Difference {
    pub path: PathBuf,
    pub before: Shape,
    pub now: Shape,
    pub has_changed_since: bool,
}

impl Listing {
    pub fn of(journal: &Journal) -> io::Result<Listing> {
        let mut listing = Listing {
            unkept: journal.unkept.clone(),
            ..Listing::default()
        };
        for (path, changed) in journal.paths.iter().filter(|(_, it)| it.differs()) {
            let now = journal.current(path)?;
            match path.ancestors().filter(|it| it.ends_with(".git")).last() {
                _ if now == changed.before => {}
                Some(folder) => drop(listing.git_folders.insert(folder.to_owned())),
                None => listing.files.push(Difference {
                    path: path.clone(),
                    before: changed.before.clone(),
                    has_changed_since: journal.has_changed_since(path, &now)?,
                    now,
                }),
            }
        }
        Ok(listing)
    }
}

impl Difference {
    /// Both sides of a patch are held in memory.
    pub fn is_too_large(&self) -> bool {
        let is_large =
            |shape| matches!(shape, &Shape::File { size, .. } if size > MAX_COMPARED_MIB << 20);
        is_large(&self.before) || is_large(&self.now)
    }

    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.now) {
            (Shape::Absent, _) => "added",
            (_, Shape::Absent) => "removed",
            _ => "modified",
        }
    }
}
