//! What some calls of a run changed: for each path, what it was before the first and what the last left.

mod gather;
mod unlisted;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use pinfold_policy::Places;

use super::clock::{Nanos, nanos};
use super::format::Shape;
use super::history::{self, Kind};
use super::reader::Journal;
use super::snapshot;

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

    fn is_left_by(&self, after: &After, path: &Path, shape: &Shape, time: Nanos) -> bool {
        match after {
            After::Shape(left) if left == shape => true,
            // A file that was not read is known by its time, which an undo or a redo renews.
            After::Shape(left) => {
                let last = self.journal.last_alive;
                !left.is_kept() && time > last && !self.is_newer(path, time, last)
            }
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
