//! Writes one run's journal. A run that changes nothing has none.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use pinfold_gate::{Change, Kind, Metadata};
use pinfold_policy::Policy;

use super::format::{Line, Name, Shape, VERSION};
use super::{snapshot, workspace_tag};
use crate::lock;
use crate::plainly;
use crate::{self as records, create_in_state, prune};

/// While a change is under way the journal's time is set this often, so that it tells when a killed run last lived.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// How much of what a call wrote is read back when it ends. The rest is known by its time.
const MAX_HASHED_BYTES: u64 = 256 << 20;

/// Writes one run's journal.
pub struct Recorder(Arc<Mutex<State>>);

struct State {
    policy: Policy,
    run: String,
    file: Option<(File, PathBuf)>,
    length: u64,
    kept_bytes: u64,
    paths: HashMap<PathBuf, Tracked>,
    unkept: HashSet<PathBuf>,
    /// The paths that each running call has changed.
    calls: HashMap<u64, HashSet<PathBuf>>,
    /// Paths of files with other names, through which any call may have changed them.
    linked: HashSet<PathBuf>,
    linked_inodes: HashSet<(u64, u64)>,
    /// Where things that are not kept have been moved to.
    carried: HashSet<PathBuf>,
    is_beating: bool,
}

struct Tracked {
    before: Shape,
    after: Shape,
    seen: Option<Metadata>,
}

impl Recorder {
    /// The file is made at the first change.
    pub fn new(policy: &Policy, run: &str) -> Recorder {
        Recorder(Arc::new(Mutex::new(State {
            policy: policy.clone(),
            run: run.to_owned(),
            file: None,
            length: 0,
            kept_bytes: 0,
            paths: HashMap::new(),
            unkept: HashSet::new(),
            calls: HashMap::new(),
            linked: HashSet::new(),
            linked_inodes: HashSet::new(),
            carried: HashSet::new(),
            is_beating: false,
        })))
    }

    /// Keeps what a change is about to destroy. If this fails, the change must not be made.
    pub fn changing(&self, call: u64, change: &Change, scratch: &Path) -> io::Result<()> {
        let state = &mut *lock(&self.0);
        match change {
            Change::Entry(path) => state.touch(call, path)?,
            Change::Move { from, to } => state.moving(call, from, to, scratch)?,
        }
        if !state.is_beating && !state.calls.is_empty() {
            let shared = Arc::downgrade(&self.0);
            state.is_beating = std::thread::Builder::new()
                .spawn(move || beat(&shared))
                .is_ok();
        }
        Ok(())
    }

    /// Whether this is a build folder of the workspace's, or inside one.
    pub fn skips(&self, folder: &Path) -> bool {
        let state = lock(&self.0);
        folder.starts_with(state.policy.workspace())
            && state.exclusion(&folder.join("any")).is_some()
    }

    /// Notes what a call has left at the paths that it changed.
    pub fn end_call(&self, call: u64) -> io::Result<()> {
        let state = &mut *lock(&self.0);
        let Some(mut paths) = state.calls.remove(&call) else {
            return Ok(());
        };
        let written: HashSet<_> = paths
            .iter()
            .filter_map(|path| inode(&snapshot::metadata(path).ok()??))
            .collect();
        let shares_inode = |path: &&PathBuf| {
            state
                .paths
                .get(*path)
                .and_then(|it| inode(&it.seen?))
                .is_some_and(|it| written.contains(&it))
        };
        paths.extend(
            state
                .linked
                .iter()
                .filter(shares_inode)
                .cloned()
                .collect::<Vec<_>>(),
        );
        let mut lines = Vec::new();
        let mut room = MAX_HASHED_BYTES;
        for path in paths {
            let before = state.paths.get(&path).map(|it| &it.before);
            let is_worth_reading = |size| {
                before.is_some_and(|it| snapshot::could_match(it, size))
                    || room.checked_sub(size).map(|left| room = left).is_some()
            };
            // A path that cannot be looked at stays open, as after a kill.
            let Ok((seen, shape)) = snapshot::metadata(&path)
                .and_then(|it| Ok((it, snapshot::shape(&path, it.as_ref(), is_worth_reading)?)))
            else {
                continue;
            };
            if let Some(tracked) = state.paths.get_mut(&path) {
                (tracked.seen, tracked.after) = (seen, shape.clone());
            }
            if !state.is_being_changed(&path) {
                lines.push(Line::After {
                    path: state.name(&path),
                    shape,
                });
            }
            if seen.as_ref().and_then(inode).is_some() {
                state.linked.insert(path);
            }
        }
        state.write(&lines)?;
        state
            .file
            .iter()
            .try_for_each(|(file, _)| file.set_modified(SystemTime::now()))
    }

    /// Ends the run.
    pub fn close(&self) {
        let state = lock(&self.0);
        if let Some((_, path)) = &state.file {
            prune(records::Kind::Journals, path, state.length);
        }
    }
}

/// Of a file that has other names.
fn inode(found: &Metadata) -> Option<(u64, u64)> {
    (found.is_file() && found.nlink > 1).then_some((found.dev, found.ino))
}

fn beat(shared: &Weak<Mutex<State>>) {
    loop {
        std::thread::sleep(HEARTBEAT);
        let Some(shared) = shared.upgrade() else {
            return;
        };
        let mut state = lock(&shared);
        match &state.file {
            Some((file, _)) if !state.calls.is_empty() => {
                drop(file.set_modified(SystemTime::now()))
            }
            _ => return state.is_beating = false,
        }
    }
}

impl State {
    fn moving(&mut self, call: u64, from: &Path, to: &Path, scratch: &Path) -> io::Result<()> {
        let (leaves_scratch, enters_scratch) = (from.starts_with(scratch), to.starts_with(scratch));
        let mut waiting = vec![(from.to_owned(), to.to_owned())];
        while let Some((from, to)) = waiting.pop() {
            for path in [
                (!leaves_scratch).then_some(&from),
                (!enters_scratch).then_some(&to),
            ]
            .into_iter()
            .flatten()
            {
                self.touch(call, path)?;
            }
            let is_kept = self.paths.contains_key(&from)
                && !self.carried.contains(&from)
                && !self.is_build_folder(&from);
            let is_inside = |path: &Path| path.starts_with(self.policy.workspace());
            if self.exclusion(&from).is_some() && self.exclusion(&to).is_some() {
                continue;
            }
            if !is_kept && is_inside(&from) && is_inside(&to) {
                self.write(&[Line::Moved {
                    from: self.name(&from),
                    to: self.name(&to),
                }])?;
                self.carried.insert(to);
            } else {
                let moved = |child: PathBuf| Some((child.clone(), to.join(child.file_name()?)));
                waiting.extend(snapshot::children(&from)?.into_iter().filter_map(moved));
            }
        }
        Ok(())
    }

    fn touch(&mut self, call: u64, path: &Path) -> io::Result<()> {
        if let Some((place, why)) = self.exclusion(path) {
            // An entry with no paths keeps the heartbeat going, and is noted when the call ends.
            self.calls.entry(call).or_default();
            return self.give_up(place, why);
        }
        if self.unkept.contains(path) && !self.paths.contains_key(path) {
            return Ok(());
        }
        if !self.is_being_changed(path) {
            match self.paths.contains_key(path) {
                true => self.reopen(path)?,
                false => self.keep(path)?,
            }
        }
        if self.paths.contains_key(path) {
            self.calls.entry(call).or_default().insert(path.to_owned());
        }
        Ok(())
    }

    fn is_build_folder(&self, path: &Path) -> bool {
        self.has_skipped_name(path)
            && snapshot::metadata(path).is_ok_and(|it| it.is_some_and(|it| it.is_dir()))
    }

    fn has_skipped_name(&self, path: &Path) -> bool {
        let skipped = &self.policy.undo().skip;
        path.file_name()
            .is_some_and(|name| skipped.iter().any(|it| name == it.as_str()))
    }

    fn is_being_changed(&self, path: &Path) -> bool {
        self.calls.values().any(|paths| paths.contains(path))
    }

    /// The folder that puts a path outside the journal, and why.
    fn exclusion<'a>(&self, path: &'a Path) -> Option<(&'a Path, &'static str)> {
        let workspace = self.policy.workspace();
        if !path.starts_with(workspace) {
            // A package cache changes by the thousand, so only its top is named.
            let top = path
                .ancestors()
                .find(|it| it.components().count() <= workspace.components().count() + 1);
            return Some((top.unwrap_or(path), "it is outside the workspace"));
        }
        let folders = path
            .ancestors()
            .skip(1)
            .take_while(|it| *it != workspace && path != workspace);
        folders
            .filter(|it| self.has_skipped_name(it))
            .last()
            .map(|folder| (folder, "it is a build folder that `[undo] skip` names"))
    }

    fn keep(&mut self, path: &Path) -> io::Result<()> {
        let seen = snapshot::metadata(path)?;
        let max_size = self.policy.undo().max_size;
        let before = match seen.map(|it| (it.kind(), it)) {
            Some((Kind::File, found)) if self.kept_bytes + found.size > max_size => {
                return self.give_up(
                    path,
                    &format!(
                        "the journal is over its `[undo] max_size` of {}",
                        ByteSize(max_size)
                    ),
                );
            }
            Some((Kind::File, found)) => match snapshot::open(path) {
                Ok(file) => snapshot::file_shape(&found, self.write_contents(&file, found.size)?),
                // A passing failure, such as too many open files, must not cost the old contents.
                Err(error) if error.kind() != io::ErrorKind::PermissionDenied => return Err(error),
                Err(error) => {
                    return self
                        .give_up(path, &format!("it could not be read: {}", plainly(&error)));
                }
            },
            _ => snapshot::shape(path, seen.as_ref(), |_| false)?,
        };
        if before == Shape::Special {
            return self.give_up(path, "it was a pipe, socket or device");
        }
        self.linked_inodes.extend(seen.as_ref().and_then(inode));
        // The last name of a file no longer shows that it had others.
        let linked = seen
            .map(|it| (it.dev, it.ino))
            .filter(|it| self.linked_inodes.contains(it));
        self.write(&[Line::Before {
            path: self.name(path),
            shape: before.clone(),
            linked,
        }])?;
        self.paths.insert(
            path.to_owned(),
            Tracked {
                after: before.clone(),
                before,
                seen,
            },
        );
        Ok(())
    }

    fn reopen(&mut self, path: &Path) -> io::Result<()> {
        let now = snapshot::metadata(path)?;
        let mut lines = vec![Line::Again {
            path: self.name(path),
        }];
        if let Some(tracked) = self.paths.get(path).filter(|it| it.seen != now) {
            let known = [&tracked.before, &tracked.after];
            let shape = snapshot::shape(path, now.as_ref(), |size| {
                known.iter().any(|it| snapshot::could_match(it, size))
            })?;
            // What an undo has put back is nobody's work.
            if shape != tracked.after && shape != tracked.before {
                lines.push(Line::Interleaved {
                    path: self.name(path),
                });
            }
        }
        self.write(&lines)
    }

    fn give_up(&mut self, path: &Path, why: &str) -> io::Result<()> {
        if !self.unkept.contains(path) {
            self.write(&[Line::Unkept {
                path: self.name(path),
                why: why.to_owned(),
                excluded: self.exclusion(&path.join("any")).is_some(),
            }])?;
            self.unkept.insert(path.to_owned());
        }
        Ok(())
    }

    fn name(&self, path: &Path) -> Name {
        Name::of(path.strip_prefix(self.policy.workspace()).unwrap_or(path))
    }

    fn write(&mut self, lines: &[Line]) -> io::Result<()> {
        self.append(|file| file.write_all(&encode(lines)?))
    }

    fn write_contents(&mut self, source: &File, size: u64) -> io::Result<String> {
        let identity = self.append(|file| {
            file.write_all(&encode(&[Line::Contents { size }])?)?;
            snapshot::copy(source, size, file)
        })?;
        self.kept_bytes += size;
        Ok(identity)
    }

    /// Adds all that `write` writes, or nothing.
    fn append<T>(&mut self, write: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let (file, _) = match &mut self.file {
            Some(open) => open,
            closed => {
                let name = format!("{}.{}", self.run, workspace_tag(self.policy.workspace()));
                let (file, path) =
                    create_in_state(self.policy.places(), records::Kind::Journals, &name)?;
                // Keeps pruning away.
                let _ = file.try_lock_shared();
                closed.insert((file, path))
            }
        };
        let start = || {
            [Line::Start {
                v: VERSION,
                run: self.run.clone(),
                workspace: Name::of(self.policy.workspace()),
            }]
        };
        let started = if self.length == 0 {
            file.write_all(&encode(&start())?)
        } else {
            Ok(())
        };
        let written = started
            .and_then(|()| write(file))
            .and_then(|value| Ok((value, file.metadata()?.len())));
        let (value, length) = written.inspect_err(|_| drop(file.set_len(self.length)))?;
        self.length = length;
        Ok(value)
    }
}

fn encode(lines: &[Line]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut bytes, line)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}
