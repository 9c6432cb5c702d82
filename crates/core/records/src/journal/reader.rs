//! Reads a journal.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use pinfold_policy::Places;

use super::format::{Line, Name, Shape, VERSION};
use super::{snapshot, workspace_tag};
use crate::{Kind, state_folders};

const MAX_LINE: u64 = 1 << 20;

/// How long after the journal's last heartbeat a killed run may still have written.
const GRACE_NANOS: i128 = 1_000_000_000;

/// What one run changed in one workspace.
#[derive(Debug)]
pub struct Journal {
    /// The run's id.
    pub run: String,
    /// Each path that the run touched, from the workspace. Folders come before what is in them.
    pub paths: BTreeMap<PathBuf, Changed>,
    /// What it changed that is not kept, and why.
    pub unkept: Vec<(PathBuf, String)>,
    /// Those of them that it was meant to keep.
    pub(super) lost: Vec<PathBuf>,
    /// Moves of what is not kept, in order.
    pub(super) moves: Vec<(PathBuf, PathBuf)>,
    pub(super) workspace: PathBuf,
    pub(super) file: File,
    pub(super) location: PathBuf,
    pub(super) length: u64,
    /// When the run was last known to be changing files, in nanoseconds from 1970.
    pub(super) last_alive: i128,
}

/// What is known of one path.
#[derive(Debug)]
pub struct Changed {
    /// What it was before the run.
    pub before: Shape,
    /// What the run left. Unknown if it was killed, or is changing it now.
    pub after: Option<Shape>,
    pub(super) contents_at: u64,
    pub(super) linked: Option<(u64, u64)>,
    pub(super) is_interleaved: bool,
}

impl Changed {
    /// Whether the run may have left something else than it found.
    pub fn differs(&self) -> bool {
        self.after.as_ref() != Some(&self.before)
    }
}

impl Journal {
    /// The newest of this workspace's runs whose id begins with `run`; without one, the newest that changed
    /// something and has not been undone.
    pub fn find(places: &Places, run: Option<&str>) -> io::Result<Option<Journal>> {
        let ending = format!(".{}", workspace_tag(&places.workspace));
        let is_wanted =
            |name: &str| name.ends_with(&ending) && name.starts_with(run.unwrap_or_default());
        let folders = state_folders(places)
            .into_iter()
            .map(|state| state.join(Kind::Journals.folder()));
        let entries = folders.flat_map(fs::read_dir).flatten().flatten();
        let named: BTreeMap<_, _> = entries.map(|it| (it.file_name(), it.path())).collect();
        for (_, path) in named
            .iter()
            .rev()
            .filter(|(name, _)| name.to_str().is_some_and(is_wanted))
        {
            let located = |error: io::Error| {
                io::Error::new(error.kind(), format!("{}: {error}", path.display()))
            };
            let journal = Journal::open(path, &places.workspace).map_err(located)?;
            let has_changes =
                journal.paths.values().any(Changed::differs) || !journal.unkept.is_empty();
            if run.is_some() || (has_changes && !journal.is_undone()) {
                return Ok(Some(journal));
            }
        }
        Ok(None)
    }

    /// Whether an undo has dealt with all of it.
    pub fn is_undone(&self) -> bool {
        fs::read_to_string(self.undone_marker())
            .is_ok_and(|length| length.parse() == Ok(self.length))
    }

    /// What is at one of its paths now.
    pub fn current(&self, path: &Path) -> io::Result<Shape> {
        let changed = self.paths.get(path).into_iter();
        let mut known = changed.flat_map(|it| it.after.iter().chain([&it.before]));
        let path = self.absolute(path);
        snapshot::shape(&path, snapshot::metadata(&path)?.as_ref(), |size| {
            known.any(|it| snapshot::could_match(it, size))
        })
    }

    /// Whether someone else has changed a path, which has this shape now, since the run did.
    pub fn has_changed_since(&self, path: &Path, now: &Shape) -> io::Result<bool> {
        Ok(match self.paths.get(path) {
            None => false,
            Some(changed) if changed.is_interleaved => true,
            Some(Changed {
                after: Some(after), ..
            }) => after != now,
            // What is in a folder sets its time, and is judged by itself.
            Some(_) if matches!(now, Shape::Directory { .. }) => false,
            Some(_) => self.is_newer(&self.absolute(path), GRACE_NANOS)?,
        })
    }

    /// Writes the contents that a file had before the run.
    pub fn write_before(&self, changed: &Changed, target: &mut impl Write) -> io::Result<()> {
        let Shape::File { size, identity, .. } = &changed.before else {
            return Ok(());
        };
        (&self.file).seek(SeekFrom::Start(changed.contents_at))?;
        match snapshot::copy(&self.file, *size, target)? == *identity {
            true => Ok(()),
            false => Err(io::Error::other("its copy in the journal is damaged")),
        }
    }

    /// The contents that a file has now.
    pub fn read_current(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        snapshot::open(&self.absolute(path))?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn is_newer(&self, path: &Path, grace: i128) -> io::Result<bool> {
        let changed =
            snapshot::metadata(path)?.map(|it| nanos(it.changed.seconds, it.changed.nanos));
        Ok(changed.is_some_and(|changed| changed > self.last_alive + grace))
    }

    pub(super) fn absolute(&self, path: &Path) -> PathBuf {
        self.workspace.iter().chain(path).collect()
    }

    /// It holds the journal's length when it was undone, so a run that goes on can be undone again.
    pub(super) fn undone_marker(&self) -> PathBuf {
        self.location.with_added_extension("undone")
    }

    fn open(location: &Path, workspace: &Path) -> io::Result<Journal> {
        let file = File::open(location)?;
        let metadata = file.metadata()?;
        let mut input = BufReader::new(file.try_clone()?);
        let mut journal = Journal {
            run: String::new(),
            paths: BTreeMap::new(),
            unkept: Vec::new(),
            lost: Vec::new(),
            moves: Vec::new(),
            workspace: workspace.to_owned(),
            file,
            location: location.to_owned(),
            length: metadata.len(),
            last_alive: nanos(metadata.mtime(), metadata.mtime_nsec()),
        };
        let (mut text, mut contents_at) = (Vec::new(), 0);
        // A kill can tear the last line, whose change was then never made.
        while (&mut input).take(MAX_LINE).read_until(b'\n', &mut text)? > 0 && text.ends_with(b"\n")
        {
            let damaged =
                |_| io::Error::other("the journal is damaged; remove it to reach earlier runs");
            match serde_json::from_slice(&text).map_err(damaged)? {
                Line::Contents { size } => {
                    contents_at = input.stream_position()?;
                    input.seek_relative(size.min(journal.length) as i64)?;
                }
                line => journal.apply(line, contents_at)?,
            }
            text.clear();
        }
        Ok(journal)
    }

    fn apply(&mut self, line: Line, contents_at: u64) -> io::Result<()> {
        let mut update = |path: Name, change: &dyn Fn(&mut Changed)| {
            self.paths.get_mut(&path.to_path()).map(change)
        };
        match line {
            Line::Start {
                v: VERSION, run, ..
            } => self.run = run,
            Line::Start { .. } => {
                return Err(io::Error::other(
                    "the journal is from a later version of Pinfold; upgrade to read it",
                ));
            }
            Line::Again { path } => drop(update(path, &|it| it.after = None)),
            Line::After { path, shape } => drop(update(path, &|it| it.after = Some(shape.clone()))),
            Line::Interleaved { path } => drop(update(path, &|it| it.is_interleaved = true)),
            Line::Unkept {
                path,
                why,
                excluded,
            } => {
                self.lost.extend((!excluded).then(|| path.to_path()));
                self.unkept.push((path.to_path(), why));
            }
            Line::Moved { from, to } => self.moves.push((inside(&from)?, inside(&to)?)),
            Line::Before {
                path,
                shape,
                linked,
            } => {
                let changed = Changed {
                    before: shape,
                    after: None,
                    contents_at,
                    linked,
                    is_interleaved: false,
                };
                self.paths.entry(inside(&path)?).or_insert(changed);
            }
            Line::Contents { .. } => {}
        }
        Ok(())
    }
}

fn inside(name: &Name) -> io::Result<PathBuf> {
    let path = name.to_path();
    match path
        .components()
        .all(|it| matches!(it, Component::Normal(_)))
    {
        true => Ok(path),
        false => Err(io::Error::other(
            "the journal names a path outside the workspace",
        )),
    }
}

fn nanos(seconds: i64, nanos: i64) -> i128 {
    i128::from(seconds) * 1_000_000_000 + i128::from(nanos)
}
