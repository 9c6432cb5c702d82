//! What some calls of a run changed: for each path, what it was before the first and what the last left.
//!
//! The journal does not list what is in a large new folder or in build output. That is found by looking, and is
//! told from later work by its time.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use pinfold_gate::Metadata;
use pinfold_policy::Places;

use super::clock::{Nanos, nanos};
use super::format::{Line, Name, Shape};
use super::history::{self, Kind};
use super::reader::{Journal, Record};
use super::snapshot;
use crate::git;

/// What some calls of one run changed. Paths are relative to the workspace, or absolute if they are outside it.
#[derive(Debug)]
pub struct Changes {
    /// Each path that they touched. Folders come before what is in them.
    pub paths: BTreeMap<PathBuf, Changed>,
    /// What a version 1 journal says that they changed and it did not keep, and why.
    pub unkept: Vec<(PathBuf, String)>,
    /// The folders of build output that they wrote to, and when.
    pub(super) outputs: BTreeMap<PathBuf, Vec<Range<Nanos>>>,
    /// Moves of what is not kept, in order.
    pub(super) moves: Vec<(PathBuf, PathBuf)>,
    made: BTreeMap<PathBuf, Made>,
    pub(super) calls: Vec<u64>,
    pub(super) journal: Journal,
    pub(super) kind: Kind,
    pub(super) places: Places,
    restored: OnceCell<HashMap<(PathBuf, Nanos), Nanos>>,
}

/// What is known of one path.
#[derive(Debug)]
pub struct Changed {
    /// What it was before.
    pub before: Shape,
    pub(super) after: After,
    /// When it had last changed before.
    pub(super) time: Nanos,
    pub(super) linked: Option<(u64, u64)>,
    contents_at: u64,
    is_interleaved: bool,
    /// The place in the journal of the last record of it.
    place: usize,
}

/// What the calls left at a path.
#[derive(Debug)]
pub(super) enum After {
    Shape(Shape),
    /// Whatever is there, if it is no newer than this.
    AsOf(Nanos),
}

/// A path where there was nothing, so that all below it is new.
#[derive(Debug)]
struct Made {
    place: usize,
    end: Nanos,
    /// Whether the journal lists what the call left below it. Unknown if the call never ended.
    is_listed: Option<bool>,
}

/// A file's contents, in the journal or in the workspace.
#[derive(Debug)]
pub struct Contents {
    file: File,
    range: Range<u64>,
}

impl Changed {
    /// Whether the calls may have left something else than they found.
    pub fn differs(&self) -> bool {
        !matches!(&self.after, After::Shape(after) if *after == self.before)
    }

    fn created(place: usize, end: Nanos) -> Changed {
        Changed {
            before: Shape::Absent,
            after: After::AsOf(end),
            time: 0,
            linked: None,
            contents_at: 0,
            is_interleaved: false,
            place,
        }
    }
}

impl Contents {
    /// Its length.
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Fills a buffer from an offset.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, self.range.start + offset)
    }
}

impl Read for Contents {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (piece, _) = buffer.split_at_mut(self.size().min(buffer.len() as u64) as usize);
        let length = self.file.read_at(piece, self.range.start)?;
        self.range.start += length as u64;
        Ok(length)
    }
}

impl Changes {
    /// The run's id.
    pub fn run(&self) -> &str {
        &self.journal.run
    }

    /// The folders of build output that the calls wrote to. What was there before is not kept.
    pub fn output_folders(&self) -> impl Iterator<Item = &Path> {
        self.outputs.keys().map(PathBuf::as_path)
    }

    /// The one of those that a path is, or is in, unless its old state is kept after all.
    pub fn output_folder<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_new = self
            .paths
            .get(path)
            .is_none_or(|it| it.before == Shape::Absent);
        path.ancestors()
            .find(|it| is_new && self.outputs.contains_key(*it))
    }

    /// What is at one of the paths now.
    pub fn current(&self, path: &Path) -> io::Result<Shape> {
        let could_match = |size| {
            self.paths.get(path).is_some_and(|it| {
                snapshot::could_match(&it.before, size)
                    || matches!(&it.after, After::Shape(after) if snapshot::could_match(after, size))
            })
        };
        let path = self.absolute(path);
        snapshot::shape(&path, snapshot::metadata(&path)?.as_ref(), could_match)
    }

    /// Whether someone else has changed a path, which has this shape now, since the calls began to.
    pub fn has_changed_since(&self, path: &Path, now: &Shape) -> io::Result<bool> {
        let Some(changed) = self.paths.get(path) else {
            return Ok(false);
        };
        let time = snapshot::metadata(&self.absolute(path))?.map_or(0, |it| nanos(it.changed));
        Ok(changed.is_interleaved || !self.is_left_by(&changed.after, path, now, time))
    }

    /// The contents that a file had before, unchecked.
    pub fn old_contents(&self, changed: &Changed) -> io::Result<Contents> {
        let size = match changed.before {
            Shape::File { size, .. } if changed.before.is_kept() => size,
            _ => return Err(io::Error::other("its old contents were not kept")),
        };
        Ok(Contents {
            file: self.journal.file.try_clone()?,
            range: changed.contents_at..changed.contents_at.saturating_add(size),
        })
    }

    /// Writes the contents that a file had before, and fails unless they are whole.
    pub fn write_before(&self, changed: &Changed, target: &mut impl Write) -> io::Result<()> {
        let contents = self.old_contents(changed)?;
        let size = contents.size();
        match (snapshot::copy(contents, size, target)?, &changed.before) {
            (found, Shape::File { identity, .. }) if found == *identity => Ok(()),
            _ => Err(io::Error::other("its copy in the journal is damaged")),
        }
    }

    /// The contents that a file has now.
    pub fn contents(&self, path: &Path) -> io::Result<Contents> {
        let file = snapshot::open(&self.absolute(path))?;
        Ok(Contents {
            range: 0..file.metadata()?.len(),
            file,
        })
    }

    pub(super) fn new(places: &Places, journal: Journal, kind: Kind) -> Changes {
        Changes {
            paths: BTreeMap::new(),
            unkept: Vec::new(),
            outputs: BTreeMap::new(),
            moves: Vec::new(),
            made: BTreeMap::new(),
            calls: Vec::new(),
            journal,
            kind,
            places: places.clone(),
            restored: OnceCell::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.paths.values().any(Changed::differs) && self.unkept.is_empty()
    }

    pub(super) fn absolute(&self, path: &Path) -> PathBuf {
        self.places.workspace.iter().chain(path).collect()
    }

    /// Makes this the changes of these calls.
    pub(super) fn gather(&mut self, calls: &[u64]) -> io::Result<()> {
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
    fn inherit(&mut self, path: &Path) {
        let above = path.ancestors().skip(1).filter_map(|it| self.made.get(it));
        if let Some(made) = above.max_by_key(|it| it.place) {
            let changed = (self.paths.entry(path.to_owned()))
                .or_insert_with(|| Changed::created(made.place, made.end));
            if changed.place < made.place {
                changed.after = After::AsOf(made.end);
            }
        }
    }

    /// Adds what is now in the folders that the journal does not list. It can be repeated, once closed folders are open.
    pub(super) fn look(&mut self) {
        let unlisted = self
            .made
            .iter()
            .filter(|(_, it)| it.is_listed != Some(true));
        let mut waiting: Vec<_> = unlisted
            .map(|(path, made)| (path.clone(), made.end, false))
            .collect();
        while let Some((folder, end, is_foreign)) = waiting.pop() {
            if self.outputs.contains_key(&folder) {
                continue;
            }
            for (path, found) in self.children(&folder) {
                // Adding an entry to a folder sets both of its times. Moving it here sets one, and none below it.
                let is_moved_here = !self.paths.contains_key(&path)
                    && nanos(found.modified) <= end
                    && self.is_newer(&path, nanos(found.changed), end);
                self.inherit(&path);
                if let Some(changed) = self.paths.get_mut(&path) {
                    changed.is_interleaved |= is_foreign;
                }
                if found.is_dir() {
                    waiting.push((path, end, is_foreign || is_moved_here));
                }
            }
        }
        self.outputs
            .clone()
            .keys()
            .for_each(|folder| self.look_at_output(folder));
        let is_lasting = |path: &Path| {
            git::object_store(path).is_some_and(|store| {
                self.paths
                    .get(store)
                    .is_none_or(|it| it.before != Shape::Absent)
            })
        };
        let objects = self
            .paths
            .iter()
            .filter(|(path, it)| it.before == Shape::Absent && is_lasting(path));
        // Other commits may need them by now. They go only with a whole repository that the calls made.
        for path in objects.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.paths.remove(&path);
        }
    }

    /// Adds the files that the calls wrote, and the folders that hold nothing else.
    fn look_at_output(&mut self, top: &Path) {
        let (mut entries, mut next) = (self.children(top), 0);
        while let Some((path, found)) = entries.get(next) {
            let below = if found.is_dir() {
                self.children(path)
            } else {
                Vec::new()
            };
            entries.extend(below);
            next += 1;
        }
        let mut occupied = BTreeSet::new();
        for (path, found) in entries.iter().rev() {
            let times = [found.changed, found.modified].map(nanos);
            if !occupied.contains(path.as_path())
                && times.into_iter().any(|it| self.is_written_output(path, it))
            {
                (self.paths.entry(path.clone())).or_insert_with(|| Changed::created(0, Nanos::MAX));
            } else {
                occupied.extend(path.parent());
            }
        }
    }

    /// What cannot be listed is left out here, and keeps its folder from being removed.
    pub(super) fn children(&self, folder: &Path) -> Vec<(PathBuf, Metadata)> {
        let entries = snapshot::children(&self.absolute(folder))
            .unwrap_or_default()
            .into_iter();
        entries
            .filter_map(|(path, found)| Some((folder.join(path.file_name()?), found)))
            .collect()
    }

    fn is_written_output(&self, path: &Path, time: Nanos) -> bool {
        let mut spans = path
            .ancestors()
            .skip(1)
            .filter_map(|it| self.outputs.get(it))
            .flatten();
        spans.any(|span| {
            span.contains(&time)
                || (time >= span.end && span.contains(&self.first_written(path, time)))
        })
    }

    fn is_left_by(&self, after: &After, path: &Path, shape: &Shape, time: Nanos) -> bool {
        match after {
            After::Shape(left) => left == shape,
            // What is in a folder sets its time, and is judged by itself.
            After::AsOf(end) => shape.is_dir() || !self.is_newer(path, time, *end),
        }
    }

    fn is_newer(&self, path: &Path, time: Nanos, than: Nanos) -> bool {
        time > than && self.first_written(path, time) > than
    }

    /// For a file of this time: when it was written, before any undo or redo put it back.
    fn first_written(&self, path: &Path, mut time: Nanos) -> Nanos {
        let restored =
            (self.restored).get_or_init(|| history::restored_since(&self.places, self.run()));
        while let Some(&earlier) = restored
            .get(&(path.to_owned(), time))
            .filter(|&&it| it < time)
        {
            time = earlier;
        }
        time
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
