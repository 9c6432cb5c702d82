//! Records what a call has left, by which later work is told from the call's own.

use std::io;

use super::{State, is_made};
use crate::journal::clock::{self, nanos};
use crate::journal::format::Line;
use crate::journal::snapshot;

/// How much of what a call wrote is read back when it ends. The rest is known by its time.
const MAX_HASHED_BYTES: u64 = 256 << 20;

/// How many entries of the folders that a call made are listed. A folder with more is one record.
const MAX_LISTED: usize = 100;

impl State {
    pub(super) fn end_call(&mut self, number: u64) -> io::Result<()> {
        let Some(call) = self.calls.remove(&number) else {
            return Ok(());
        };
        let (mut lines, mut unhashed, mut unlisted) = (Vec::new(), MAX_HASHED_BYTES, MAX_LISTED);
        let mut needs_fence = !call.outputs.is_empty();
        for (path, (before, was)) in &call.before {
            if self
                .calls
                .values()
                .any(|other| other.before.contains_key(path))
            {
                continue;
            }
            if self.saves.finish(path) {
                lines.push(Line::Interleaved {
                    path: self.writer.name(path),
                });
            }
            // A path that cannot be looked at is judged by its time.
            let Ok(found) = snapshot::metadata(path) else {
                continue;
            };
            let mut below = Vec::new();
            if is_made(path, before) && found.is_some_and(|it| it.is_dir()) {
                match snapshot::small_tree(path, unlisted) {
                    Some(entries) => (unlisted, below) = (unlisted - entries.len(), entries),
                    None => {
                        lines.push(Line::Whole {
                            path: self.writer.name(path),
                        });
                        needs_fence = true;
                    }
                }
            }
            let below = below.iter().map(|(path, found)| (path, Some(found)));
            for (path, found) in [(path, found.as_ref())].into_iter().chain(below) {
                let is_worth_reading = |size| {
                    snapshot::could_match(before, size)
                        || unhashed
                            .checked_sub(size)
                            .map(|left| unhashed = left)
                            .is_some()
                };
                if let Ok(shape) = snapshot::shape(path, found, is_worth_reading) {
                    if let Some(found) = found.filter(|it| !it.is_dir() && shape == *before) {
                        lines.push(Line::Restored {
                            path: self.writer.name(path),
                            now: nanos(found.changed),
                            was: *was,
                        });
                    }
                    lines.push(Line::After {
                        path: self.writer.name(path),
                        shape,
                    });
                }
            }
        }
        let time = if needs_fence {
            clock::fence()
        } else {
            clock::now()
        };
        for (path, (before, _)) in call.before {
            let is_made = is_made(&path, &before);
            // A later change to a made folder's own entry says nothing of what is in it.
            if is_made || !before.is_dir() {
                self.ended.insert(path, (time, is_made));
            }
        }
        lines.push(Line::End { time });
        self.writer.write(number, &lines)
    }
}
