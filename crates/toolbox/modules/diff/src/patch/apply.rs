//! Applying a file's hunks to its text.

use super::Options;
use super::hunk::{Hunk, Search};
use super::parse::FilePatch;

#[derive(Default)]
pub struct Outcome {
    pub text: Vec<u8>,
    /// The hunks that did not apply, in unified format.
    pub rejects: Vec<u8>,
    pub failed: usize,
    /// The patch looked reversed, and nothing was applied.
    pub is_skipped: bool,
    /// Some hunk was not exactly where the patch said.
    pub is_inexact: bool,
}

impl Outcome {
    pub fn skipped(hunks: &[Hunk]) -> Outcome {
        let mut outcome = Outcome {
            is_skipped: true,
            failed: hunks.len(),
            ..Outcome::default()
        };
        hunks
            .iter()
            .for_each(|hunk| hunk.write(&mut outcome.rejects, 0));
        outcome
    }

    fn push(&mut self, lines: &[&[u8]]) {
        for line in lines {
            // Only a last line may lack its newline.
            if self.text.last().is_some_and(|&last| last != b'\n') {
                self.text.push(b'\n');
            }
            self.text.extend_from_slice(line);
        }
    }

    fn splice(&mut self, search: &mut Search, hunk: &Hunk, mut at: usize) {
        for (mark, line) in &hunk.lines {
            if *mark != b' ' {
                let end = at.min(search.lines.len());
                self.push(search.lines.get(search.done..end).unwrap_or_default());
                search.done = at + usize::from(*mark == b'-');
            }
            if *mark == b'+' {
                self.push(&[line]);
            } else {
                at += 1;
            }
        }
    }
}

fn most_fuzz(hunk: &Hunk, options: &Options) -> usize {
    let (before, after) = hunk.context();
    options.fuzz.min(before.max(after))
}

/// Does `hunk` fit better backwards?
fn looks_reversed(hunk: &Hunk, search: &Search, options: &Options) -> bool {
    let mut reversed = hunk.clone();
    reversed.reverse();
    let mut unfit =
        (0..=most_fuzz(hunk, options)).take_while(|&fuzz| hunk.locate(search, fuzz).is_none());
    unfit.any(|fuzz| reversed.locate(search, fuzz).is_some())
}

/// `is_settled` says that the patch's direction has been questioned already.
pub fn apply(patch: &mut FilePatch, text: &[u8], is_settled: bool, options: &Options) -> Outcome {
    let lines = crate::lines(text);
    let mut search = Search {
        lines: &lines,
        done: 0,
        offset: 0,
        ignores_space: options.ignores_space,
    };
    let mut outcome = Outcome::default();
    if !options.is_forced
        && !is_settled
        && patch
            .hunks
            .first()
            .is_some_and(|hunk| looks_reversed(hunk, &search, options))
    {
        let doubt = if options.is_reversed {
            "Unreversed patch detected!"
        } else {
            "Reversed (or previously applied) patch detected!"
        };
        if !options.settle(doubt, patch) {
            return Outcome::skipped(&patch.hunks);
        }
        outcome.is_inexact = true;
    }
    // How much longer the hunks so far have made the file.
    let mut growth = 0;
    for (index, hunk) in patch.hunks.iter().enumerate() {
        let found = (0..=most_fuzz(hunk, options))
            .find_map(|fuzz| Some((hunk.locate(&search, fuzz)?, fuzz)));
        let found = found.filter(|_| !patch.versions[0].is_absent || lines.is_empty());
        let line = found
            .map_or(hunk.starts[0], |(at, _)| at)
            .saturating_add_signed(growth)
            + 1;
        let old = hunk.side(0);
        let report = match found {
            Some((at, fuzz)) => {
                outcome.splice(&mut search, hunk, at);
                search.offset = at as isize - hunk.starts[0] as isize;
                growth += hunk.side(1).len() as isize - old.len() as isize;
                let fuzz = if fuzz > 0 {
                    format!(" with fuzz {fuzz}")
                } else {
                    String::new()
                };
                match search.offset {
                    0 if fuzz.is_empty() => continue,
                    0 => format!("succeeded at {line}{fuzz}"),
                    1 => format!("succeeded at {line}{fuzz} (offset 1 line)"),
                    offset => format!("succeeded at {line}{fuzz} (offset {offset} lines)"),
                }
            }
            None => {
                hunk.write(&mut outcome.rejects, growth);
                outcome.failed += 1;
                let endings =
                    [&old, &lines].map(|lines| lines.first().map(|line| line.ends_with(b"\r\n")));
                let hint = if matches!(endings, [Some(ours), Some(theirs)] if ours != theirs) {
                    " (different line endings)"
                } else {
                    ""
                };
                format!("FAILED at {line}{hint}")
            }
        };
        outcome.is_inexact = true;
        options.note(format_args!("Hunk #{} {report}.", index + 1));
    }
    outcome.push(lines.get(search.done..).unwrap_or_default());
    outcome
}
