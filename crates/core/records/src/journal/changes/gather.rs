//! Folds the records of some calls into one change for each path. A state that none of them left is someone else's.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::{After, Changed, Changes, Made};
use crate::git;
use crate::journal::clock::Nanos;
use crate::journal::format::{Line, Name, Shape};
use crate::journal::history::Kind;
use crate::journal::reader::Record;

impl Changes {
    /// Makes this the changes of these calls.
    pub(in crate::journal) fn gather(&mut self, calls: &[u64]) -> io::Result<()> {
        (self.paths, self.outputs, self.made) = Default::default();
        (self.unkept, self.moves, self.calls) = (Vec::new(), Vec::new(), calls.to_vec());
        let (records, calls) = (
            std::mem::take(&mut self.journal.records),
            BTreeSet::from_iter(calls),
        );
        let mut chosen = records
            .iter()
            .enumerate()
            .filter(|(_, it)| calls.contains(&it.call));
        let applied = chosen.try_for_each(|(place, record)| self.apply(place, record));
        self.journal.records = records;
        applied.map(|()| self.look())
    }

    fn apply(&mut self, place: usize, record: &Record) -> io::Result<()> {
        let end = self.journal.end_of(record.call);
        match &record.line {
            Line::Before {
                path,
                shape,
                linked,
                time,
            } => {
                let path = checked(path)?;
                self.inherit(&path);
                let is_foreign = self.paths.get(&path).is_some_and(|it| {
                    // What an undo has put back is nobody's work, and only the run's own drafts go unkept.
                    shape.is_kept()
                        && *shape != it.before
                        && !self.is_left_by(&it.after, &path, shape, *time)
                });
                let is_output = !shape.is_dir() && self.is_written_output(&path, *time);
                let changed = self
                    .paths
                    .entry(path.clone())
                    .or_insert_with(|| match is_output {
                        true => Changed::created(place, end),
                        false => Changed {
                            before: shape.clone(),
                            time: *time,
                            linked: *linked,
                            contents_at: record.contents_at,
                            ..Changed::created(place, end)
                        },
                    });
                (changed.after, changed.place) = (After::AsOf(end), place);
                changed.is_interleaved |= is_foreign;
                // An undo lists all that it makes.
                if *shape == Shape::Absent
                    && self.kind == Kind::Run
                    && git::object_store(&path).is_none()
                {
                    self.made.insert(
                        path,
                        Made {
                            place,
                            end,
                            is_listed: None,
                        },
                    );
                }
            }
            Line::After { path, shape } => {
                let path = checked(path)?;
                if let Some(made) = self.made.get_mut(&path).filter(|it| it.end == end) {
                    made.is_listed.get_or_insert(true);
                }
                let changed = self
                    .paths
                    .entry(path)
                    .or_insert_with(|| Changed::created(place, end));
                (changed.after, changed.place) = (After::Shape(shape.clone()), place);
            }
            Line::Whole { path } => {
                if let Some(made) = self.made.get_mut(&path.to_path()) {
                    made.is_listed = Some(false);
                }
            }
            Line::Unkept { path, why } => match self.made.get_mut(&path.to_path()) {
                Some(made) => (made.is_listed, made.end) = (Some(false), self.journal.last_alive),
                None => self.unkept.push((path.to_path(), why.clone())),
            },
            Line::Output { path, since } => {
                let path = checked(path)?;
                let is_new = path.ancestors().any(|it| self.made.contains_key(it));
                let start = if is_new {
                    Nanos::MIN
                } else {
                    since.saturating_add(1)
                };
                self.outputs
                    .entry(path)
                    .or_default()
                    .push(start..end.saturating_add(1));
            }
            Line::Again { path } => self.update(path, |it| it.after = After::AsOf(end)),
            Line::Interleaved { path } => self.update(path, |it| it.is_interleaved = true),
            Line::Moved { from, to } => self.moves.push((checked(from)?, checked(to)?)),
            Line::Altered { path } => self.moves.retain(|(_, to)| *to != path.to_path()),
            _ => {}
        }
        Ok(())
    }

    fn update(&mut self, path: &Name, change: impl FnOnce(&mut Changed)) {
        self.paths.get_mut(&path.to_path()).map(change);
    }

    /// If a folder above a path was made after the last record of the path, what is there came with the folder.
    pub(super) fn inherit(&mut self, path: &Path) {
        let above = path.ancestors().skip(1).filter_map(|it| self.made.get(it));
        if let Some(made) = above.max_by_key(|it| it.place) {
            let changed = (self.paths.entry(path.to_owned()))
                .or_insert_with(|| Changed::created(made.place, made.end));
            if changed.place < made.place {
                changed.after = After::AsOf(made.end);
            }
        }
    }
}

fn checked(name: &Name) -> io::Result<PathBuf> {
    let path = name.to_path();
    match path.components().any(|it| it == Component::ParentDir) {
        true => Err(io::Error::other(
            "the journal is damaged: it names a path with `..`",
        )),
        false => Ok(path),
    }
}
