//! The paths that differ from what they were before a run.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use pinfold_records::git_folder;
use pinfold_records::journal::{Changes, Shape};

use super::runs_later;
use crate::text::{counted, path};

/// An installed folder with more new files than this is shown as one line.
const MAX_LISTED: usize = 100;
const INSTALLED: [&str; 3] = ["node_modules", ".venv", "venv"];

/// What differs from before a run.
#[derive(Default)]
pub struct Listing {
    /// All but git's own data and build output.
    pub(crate) files: Vec<Difference>,
    pub(crate) git_folders: BTreeSet<PathBuf>,
    /// Each folder of build output, and the files that were written there.
    pub(crate) outputs: BTreeMap<PathBuf, Vec<PathBuf>>,
    pub(crate) unkept: Vec<(PathBuf, String)>,
}

pub(crate) struct Difference {
    pub(crate) path: PathBuf,
    pub(crate) before: Shape,
    pub(crate) now: Shape,
    has_changed_since: bool,
}

/// One line of a list.
pub(crate) struct Item<'a> {
    pub(crate) verb: &'static str,
    pub(crate) path: &'a Path,
    pub(crate) subject: Subject<'a>,
    pub(crate) runs_later: Option<&'static str>,
}

pub(crate) enum Subject<'a> {
    File(&'a Difference),
    /// What stands in place of counts of lines.
    Other(String),
}

impl Listing {
    /// Compares with the files as they are now.
    pub fn of(changes: &Changes) -> io::Result<Listing> {
        let mut listing = Listing {
            unkept: changes.unkept.clone(),
            outputs: changes
                .output_folders()
                .map(|it| (it.to_owned(), Vec::new()))
                .collect(),
            ..Listing::default()
        };
        for (path, changed) in changes.paths.iter().filter(|(_, it)| it.differs()) {
            let now = match changes.current(path) {
                // Below a folder that the run has closed, which is listed itself.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => continue,
                now => now?,
            };
            match (git_folder(path), changes.output_folder(path)) {
                _ if now == changed.before => {}
                (Some(folder), _) => drop(listing.git_folders.insert(folder.to_owned())),
                (_, Some(_)) if now.is_dir() => {}
                (_, Some(folder)) => listing
                    .outputs
                    .entry(folder.to_owned())
                    .or_default()
                    .push(path.clone()),
                _ => listing.files.push(Difference {
                    path: path.clone(),
                    before: changed.before.clone(),
                    has_changed_since: changes.has_changed_since(path, &now)?,
                    now,
                }),
            }
        }
        Ok(listing)
    }

    /// What to say beside the list, or beside the patch, which cannot show all.
    pub fn notices(&self, is_patch: bool) -> Vec<String> {
        let since = self.files.iter().filter(|it| it.has_changed_since);
        let mut notices: Vec<_> = since
            .map(|it| {
                format!(
                    "{} has changed since the run, and is shown as it is now",
                    path(&it.path)
                )
            })
            .collect();
        notices.extend(self.git_folders.iter().map(|it| {
            format!(
                "git's own data in {} changed too, and is not shown",
                path(it)
            )
        }));
        notices.extend(
            self.unkept
                .iter()
                .map(|(it, why)| format!("{} changed too, and was not kept: {why}", path(it))),
        );
        if is_patch {
            notices.extend(
                self.outputs.keys().map(|it| {
                    format!("build output in {} changed too, and is not shown", path(it))
                }),
            );
            notices.extend(self.files.iter().filter_map(|it| {
                Some(format!(
                    "the patch lacks {}: {}",
                    path(&it.path),
                    it.omission()?
                ))
            }));
            let later = self
                .items()
                .into_iter()
                .filter(|it| !self.is_output(it.path));
            notices.extend(later.filter_map(|it| {
                Some(format!("{} runs later: {}", path(it.path), it.runs_later?))
            }));
        }
        notices
    }

    /// Whether a patch has all that changed in the workspace, but for git's data and build output.
    pub fn fits_patch(&self) -> bool {
        self.files
            .iter()
            .all(|it| it.path.is_absolute() || it.omission().is_none())
    }

    pub(crate) fn items(&self) -> Vec<Item<'_>> {
        let mut items = Vec::new();
        let mut rest = self.files.as_slice();
        while let [first, later @ ..] = rest {
            let is_installed = first.before == Shape::Absent
                && first
                    .path
                    .iter()
                    .any(|it| INSTALLED.iter().any(|name| it == *name));
            let below = later
                .iter()
                .take_while(|it| is_installed && it.path.starts_with(&first.path))
                .count();
            let (subject, skipped, example) = match below > MAX_LISTED {
                true => (
                    Subject::Other(format!("folder of {below} files and folders")),
                    below,
                    first.path.join("bin/any"),
                ),
                false => (Subject::File(first), 0, first.path.clone()),
            };
            let can_run =
                skipped > 0 || matches!(first.now, Shape::File { .. } | Shape::Link { .. });
            let runs_later = runs_later::reason(&example).filter(|_| can_run);
            items.push(Item {
                verb: first.verb(),
                path: &first.path,
                subject,
                runs_later,
            });
            rest = later.get(skipped..).unwrap_or_default();
        }
        for (folder, files) in &self.outputs {
            let item = |path, detail| Item {
                verb: "built",
                path,
                subject: Subject::Other(detail),
                runs_later: runs_later::reason(path),
            };
            match files.len() {
                1..=10 => items.extend(files.iter().map(|it| item(it, "build output".to_owned()))),
                count => items.push(item(
                    folder,
                    format!("build output, {} written", counted(count, "file")),
                )),
            }
        }
        items
    }

    fn is_output(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.outputs.contains_key(it))
    }
}

impl Difference {
    /// Both sides of a patch are held in memory, and a sparse file can take hours to read.
    pub(crate) fn is_huge(&self) -> bool {
        let is_huge = |shape| matches!(shape, &Shape::File { size, .. } if size > 512 << 20);
        is_huge(&self.before) || is_huge(&self.now)
    }

    /// Why a patch cannot have it.
    pub(crate) fn omission(&self) -> Option<&'static str> {
        match &self.before {
            _ if self.path.is_absolute() => Some("it is outside the workspace"),
            _ if self.is_huge() => Some("it is over 512 MiB"),
            before @ Shape::File { .. } if !before.is_kept() => {
                Some("its old contents were not kept")
            }
            _ => None,
        }
    }

    fn verb(&self) -> &'static str {
        match (&self.before, &self.now) {
            (Shape::Absent, _) => "added",
            (_, Shape::Absent) => "removed",
            _ => "modified",
        }
    }
}
