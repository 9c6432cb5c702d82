//! Finds a workspace's journals, and chooses the calls that a command is about.

use std::collections::HashMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pinfold_policy::Places;
use sha2::{Digest, Sha256};

use super::changes::Changes;
use super::clock::Nanos;
use super::format::Line;
use super::reader::Journal;
use super::reader::Progress::{InPlace, PartlyUndone, Undone};
use crate::folders;

/// Who wrote a journal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Run,
    Undo,
    Redo,
}

impl Kind {
    /// `RUN.TAG`, so that those of one workspace are found without opening the rest.
    pub(super) fn file_name(self, run: &str, workspace: &Path) -> String {
        let digest = Sha256::digest(workspace.as_os_str().as_bytes());
        let ending = match self {
            Kind::Run => "",
            Kind::Undo => ".undo",
            Kind::Redo => ".redo",
        };
        format!(
            "{run}.{}{ending}",
            hex::encode(digest.get(..8).unwrap_or_default())
        )
    }
}

/// Which changes are meant.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choice<'a> {
    /// The beginning of a run's id. Without one, the newest run that has changes in place.
    pub run: Option<&'a str>,
    /// Only this many of its last calls that changed something.
    pub calls: Option<usize>,
    /// If the last undo or redo left something in place, that.
    pub leftovers: bool,
    /// What an undo did, and not a run.
    pub redo: bool,
}

/// The workspace's journals, the newest first.
fn journals(places: &Places) -> Vec<(String, Kind, PathBuf)> {
    let endings = [Kind::Run, Kind::Undo, Kind::Redo]
        .map(|kind| (kind, kind.file_name("", &places.workspace)));
    let named = |path: PathBuf| {
        let name = path.file_name()?.to_str()?;
        let (kind, run) = endings
            .iter()
            .find_map(|(kind, it)| Some((*kind, name.strip_suffix(it)?)))?;
        Some((run.to_owned(), kind, path))
    };
    folders::newest_first(places, folders::Kind::Journals)
        .filter_map(named)
        .collect()
}

impl Changes {
    /// `None` if no such changes are recorded.
    pub fn find(places: &Places, choice: Choice<'_>) -> io::Result<Option<Changes>> {
        let all = journals(places);
        let (wanted, reversal) = if choice.redo {
            (Kind::Undo, Kind::Redo)
        } else {
            (Kind::Run, Kind::Undo)
        };
        let mut seeks_leftovers =
            choice.leftovers && choice.run.is_none() && choice.calls.is_none();
        for (run, kind, path) in &all {
            let found = if let Some(start) = choice.run {
                if !run.starts_with(start) || (choice.redo && *kind != wanted) {
                    continue;
                }
                let journal = Journal::open(path)?;
                let calls = match journal.calls(&[InPlace, PartlyUndone]) {
                    calls if calls.is_empty() && choice.calls.is_none() => journal.calls(&[Undone]),
                    calls => calls,
                };
                Some(Changes::select(
                    places,
                    journal,
                    *kind,
                    calls,
                    choice.calls,
                )?)
            } else if *kind == wanted {
                let journal = Journal::open(path)?;
                let calls = journal.calls(&[InPlace]);
                let is_redoable = choice.redo && !calls.is_empty();
                Some(Changes::select(
                    places,
                    journal,
                    *kind,
                    calls,
                    choice.calls,
                )?)
                .filter(|it| is_redoable || !it.is_empty())
            } else if *kind == reversal && std::mem::take(&mut seeks_leftovers) {
                leftovers(places, &Journal::open(path)?, wanted)?
            } else {
                None
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn select(
        places: &Places,
        journal: Journal,
        kind: Kind,
        calls: Vec<u64>,
        count: Option<usize>,
    ) -> io::Result<Changes> {
        let mut changes = Changes::new(places, journal, kind);
        let (mut first, mut missing) = (calls.len(), count.unwrap_or(0));
        while missing > 0 && first > 0 {
            first -= 1;
            changes.gather(calls.get(first..=first).unwrap_or_default())?;
            missing -= usize::from(!changes.is_empty());
        }
        changes.gather(calls.get(count.map_or(0, |_| first)..).unwrap_or_default())?;
        Ok(changes)
    }
}

/// What a reversal left in place.
fn leftovers(places: &Places, reversal: &Journal, kind: Kind) -> io::Result<Option<Changes>> {
    let Some((journal, mut calls)) = reversed_by(places, reversal)? else {
        return Ok(None);
    };
    let partial = journal.calls(&[PartlyUndone]);
    calls.retain(|it| partial.contains(it));
    (!calls.is_empty())
        .then(|| Changes::select(places, journal, kind, calls, None))
        .transpose()
}

/// The journal and calls that an undo or a redo reversed, unless they have been pruned.
pub(super) fn reversed_by(
    places: &Places,
    reversal: &Journal,
) -> io::Result<Option<(Journal, Vec<u64>)>> {
    let found = reversal.reverses.as_ref().and_then(|reversed| {
        let (.., path) = journals(places)
            .into_iter()
            .find(|(.., path)| path.ends_with(&reversed.journal))?;
        Some((path, reversed.calls.clone()))
    });
    found
        .map(|(path, calls)| Ok((Journal::open(&path)?, calls)))
        .transpose()
}

/// A file that is put back, or written again the same, gets a new time. By path and that time, the time that it had before.
pub(super) fn restored_since(places: &Places, run: &str) -> HashMap<(PathBuf, Nanos), Nanos> {
    let later = journals(places)
        .into_iter()
        .filter(|(id, ..)| id.as_str() >= run);
    let records = later
        .flat_map(|(.., path)| Journal::open(&path))
        .flat_map(|it| it.records);
    (records.filter_map(|record| match record.line {
        Line::Restored { path, now, was } => Some(((path.to_path(), now), was)),
        _ => None,
    }))
    .collect()
}
