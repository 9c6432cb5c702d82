//! Finds the matching lines of a buffer by searching the buffer, then looking for the line's ends.

use std::ops::Range;

use memchr::{memchr, memrchr};

use super::Regex;
use super::dfa::Scan;
use super::literals::{Literals, MAX_LITERALS};

/// A search for the matching lines of one buffer. The buffer's last line needs no terminator.
pub struct Lines<'a> {
    regex: &'a Regex,
    buffer: &'a [u8],
    terminator: u8,
    /// The buffer in lower case, where the literals need that.
    lowered: Option<Vec<u8>>,
    /// Where each literal next occurs, or the buffer's length if it does not.
    upcoming: [Option<usize>; MAX_LITERALS],
}

impl<'a> Lines<'a> {
    pub(crate) fn new(regex: &'a Regex, buffer: &'a [u8]) -> Lines<'a> {
        let lowered = regex
            .literals
            .as_ref()
            .filter(|literals| literals.folded)
            .map(|literals| {
                let mut lowered = literals.lowered.take();
                lowered.clear();
                lowered.extend(buffer.iter().map(u8::to_ascii_lowercase));
                lowered
            });
        let terminator = regex.options.line_terminator.unwrap_or(b'\n');
        Lines {
            regex,
            buffer,
            terminator,
            lowered,
            upcoming: [None; MAX_LITERALS],
        }
    }

    /// The first matching line, without its terminator, at or after `start`. `start` must be the
    /// start of a line, and never less than in the call before.
    pub fn next_from(&mut self, mut start: usize) -> Option<Range<usize>> {
        let regex = self.regex;
        while start < self.buffer.len() {
            let by_line = regex.options.line_terminator.is_some();
            let (inside, certain, scanned) = if let Some(literals) = &regex.literals {
                (
                    self.next_literal(literals, start)?,
                    literals.exact && by_line,
                    false,
                )
            } else if let Some(dfa) = regex.dfa_for(self.buffer.len() - start).filter(|_| by_line) {
                match dfa.scan(self.buffer, start) {
                    Scan::Nothing => return None,
                    Scan::Match(end) => (end, true, true),
                    Scan::Unsure(at) => (at, false, true),
                }
            } else {
                (start, false, false)
            };
            let line = self.line_around(start, inside)?;
            let text = self.buffer.get(line.clone())?;
            if certain
                || if scanned {
                    regex.backtracks_to_match(text)
                } else {
                    regex.confirm(text)
                }
            {
                return Some(line);
            }
            start = line.end + 1;
        }
        None
    }

    fn next_literal(&mut self, literals: &Literals, start: usize) -> Option<usize> {
        let text = self.lowered.as_deref().unwrap_or(self.buffer);
        let rest = text.get(start..)?;
        let positions = literals.finders.iter().zip(&mut self.upcoming).map(
            |(finder, upcoming)| match *upcoming {
                Some(known) if known >= start => known,
                _ => *upcoming.insert(
                    finder
                        .find_far(rest)
                        .map_or(text.len(), |offset| start + offset),
                ),
            },
        );
        positions.min().filter(|&position| position < text.len())
    }

    fn line_around(&self, floor: usize, inside: usize) -> Option<Range<usize>> {
        let start = memrchr(self.terminator, self.buffer.get(floor..inside)?)
            .map_or(floor, |offset| floor + offset + 1);
        let end = memchr(self.terminator, self.buffer.get(inside..)?)
            .map_or(self.buffer.len(), |offset| inside + offset);
        (start < self.buffer.len()).then_some(start..end)
    }
}

impl Drop for Lines<'_> {
    fn drop(&mut self) {
        if let (Some(literals), Some(lowered)) = (&self.regex.literals, self.lowered.take()) {
            literals.lowered.replace(lowered);
        }
    }
}
