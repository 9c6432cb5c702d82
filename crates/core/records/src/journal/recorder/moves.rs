//! Records a move. A file that is moved with no copy kept can be moved back, and is not changed unasked.

use std::path::{Path, PathBuf};

use super::{Keeping, Refusal, State};
use crate::journal::format::Line;
use crate::journal::snapshot;

impl State {
    pub(super) fn moving(
        &mut self,
        call: u64,
        from: &Path,
        to: &Path,
        scratch: &Path,
    ) -> Result<(), Refusal> {
        let mut waiting = vec![(from.to_owned(), to.to_owned())];
        while let Some((from, to)) = waiting.pop() {
            let is_leaving = to.starts_with(scratch);
            if !is_leaving {
                self.edit(call, &to)?;
            }
            if is_leaving {
                self.edit(call, &from)?;
            } else if !from.starts_with(scratch) {
                self.move_away(call, &from, &to)?;
            }
            let is_covered = |path: &Path| path.starts_with(scratch) || self.covers(call, path);
            let is_output =
                |state: &mut State, path: &Path| state.build_output.skipped(path).is_some();
            let is_settled = is_covered(&from) && is_covered(&to) && self.uncopied.is_empty();
            if is_output(self, &to) && !is_output(self, &from) && !self.has_record(call, &to) {
                // What arrives keeps its old times, by which it would pass for earlier output.
                let found = snapshot::metadata(&to)?;
                if found.is_none() {
                    self.record(call, &to, None, None)?;
                }
            }
            if !is_settled {
                let moved = |(child, _): (PathBuf, _)| Some((to.join(child.file_name()?), child));
                waiting.extend(
                    snapshot::children(&from)?
                        .into_iter()
                        .filter_map(moved)
                        .map(|(to, from)| (from, to)),
                );
            }
        }
        Ok(())
    }

    /// A move destroys nothing, so a file that there is no room for is noted, to be moved back.
    fn move_away(&mut self, call: u64, from: &Path, to: &Path) -> Result<(), Refusal> {
        let Some(found) = snapshot::metadata(from)? else {
            return Ok(());
        };
        let (inode, is_output) = (
            (found.dev, found.ino),
            self.build_output.skipped(from).is_some(),
        );
        let is_known =
            self.has_record(call, from) || from.parent().is_some_and(|it| self.covers(call, it));
        if !self.uncopied.contains_key(&inode) {
            if is_known
                || !found.is_file()
                || (is_output && self.build_output.skipped(to).is_some())
            {
                return self.edit(call, from);
            }
            self.build_output.changing(from);
            let keeping = (!is_output)
                .then(|| self.keeping(from, &found))
                .transpose()?;
            if let Some(Keeping::Copy(file)) = keeping {
                return Ok(self.record(call, from, Some(&found), Some(file))?);
            }
            self.uncopied
                .insert(inode, matches!(keeping, Some(Keeping::Impossible(_))));
        }
        if !is_known {
            self.record(call, from, Some(&found), None)?;
        }
        let (from, to) = (self.writer.name(from), self.writer.name(to));
        Ok(self.writer.write(call, &[Line::Moved { from, to }])?)
    }

    /// A file that was moved with no copy is the only one there is.
    pub(super) fn alter_uncopied(&mut self, call: u64, path: &Path) -> Result<(), Refusal> {
        if self.uncopied.is_empty() {
            return Ok(());
        }
        let inode = snapshot::metadata(path)?.map(|it| (it.dev, it.ino));
        match inode.and_then(|it| Some((it, *self.uncopied.get(&it)?))) {
            Some((_, true)) if !self.accepted_losses.contains(path) => Err(Refusal::Irreversible {
                path: path.to_owned(),
                why: self.no_room(),
            }),
            Some((inode, _)) => {
                self.writer.write(
                    call,
                    &[Line::Altered {
                        path: self.writer.name(path),
                    }],
                )?;
                self.uncopied.remove(&inode);
                Ok(())
            }
            None => Ok(()),
        }
    }
}
