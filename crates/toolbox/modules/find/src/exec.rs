//! `-exec`, `-execdir`, `-ok` and `-okdir`. The host decides on each command like on any other.

use std::io::Write;

use toolbox_common::{Reader, Stdout, curly, error_text, lossy};
use toolbox_sys::{Spawn, Stdio};

use crate::visit::{Progress, Visit};

/// How many bytes of names one command gets, as in GNU's.
const MAX_BATCH_BYTES: usize = 128 * 1024;

#[derive(Default)]
pub struct Exec {
    /// Without the final `{}` if names are collected.
    pub words: Vec<Vec<u8>>,
    pub is_in_directory: bool,
    /// Where the answers come from, if each command is to be confirmed.
    pub answers: Option<Reader>,
    /// Present if the command ends in `+`.
    pub batch: Option<Batch>,
}

#[derive(Default)]
pub struct Batch {
    directory: Vec<u8>,
    names: Vec<Vec<u8>>,
    bytes: usize,
}

impl Exec {
    pub fn run(&mut self, visit: &Visit, progress: &mut Progress) -> bool {
        let (directory, name) = match visit.split() {
            (directory, name) if self.is_in_directory && !name.starts_with(b"/") => {
                (directory, [b"./", name].concat())
            }
            _ => (&[][..], visit.path.to_vec()),
        };
        let is_full = |batch: &Batch| {
            batch.directory != directory || batch.bytes + name.len() >= MAX_BATCH_BYTES
        };
        if self.batch.as_ref().is_some_and(is_full) {
            self.finish(progress);
        }
        if let Some(batch) = &mut self.batch {
            directory.clone_into(&mut batch.directory);
            batch.bytes += name.len() + 1;
            batch.names.push(name);
            if self.is_in_directory && visit.depth == 0 {
                self.finish(progress);
            }
            return true;
        }
        let words = Vec::from_iter(self.words.iter().map(|word| fill_in(word, &name)));
        self.is_confirmed(visit) && self.start(&words, directory, progress)
    }

    /// Runs the command on the names collected so far.
    pub fn finish(&mut self, progress: &mut Progress) {
        if let Some(batch) = self
            .batch
            .as_mut()
            .map(std::mem::take)
            .filter(|batch| !batch.names.is_empty())
        {
            let words = [self.words.clone(), batch.names].concat();
            progress.has_failed |= !self.start(&words, &batch.directory, progress);
        }
    }

    fn is_confirmed(&mut self, visit: &Visit) -> bool {
        let (Some(answers), Some(program)) = (&mut self.answers, self.words.first()) else {
            return true;
        };
        Stdout.flush();
        let question = format!("< {} ... {} > ? ", lossy(program), lossy(visit.path));
        toolbox_sys::stderr().write_all(question.as_bytes()).is_ok()
            && matches!(answers.next_line(b'\n'), Ok(Some([b'y' | b'Y', ..])))
    }

    fn start(&self, words: &[Vec<u8>], directory: &[u8], progress: &mut Progress) -> bool {
        let mut command = Spawn::new(words);
        if !directory.is_empty() {
            command = command.cwd(directory);
        }
        if self.answers.is_some() {
            command = command.stdin(Stdio::Null);
        }
        Stdout.flush();
        let status = command.run().map_err(|error| {
            let program = words.first().map(|word| curly(word)).unwrap_or_default();
            progress.fail(format_args!("{program}: {}", error_text(&error)));
        });
        status == Ok(0)
    }
}

/// `word` with `name` in place of each `{}`.
fn fill_in(mut word: &[u8], name: &[u8]) -> Vec<u8> {
    let mut filled = Vec::new();
    while !word.is_empty() {
        if let Some(rest) = word.strip_prefix(b"{}") {
            filled.extend_from_slice(name);
            word = rest;
        } else {
            filled.extend(word.split_off_first());
        }
    }
    filled
}
