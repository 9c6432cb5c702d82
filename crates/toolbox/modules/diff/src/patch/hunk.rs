//! One hunk, and finding its place in a file.

use toolbox_common::strip_end;

use crate::unified_range;

#[derive(Clone, Default)]
pub struct Hunk {
    /// For the old and the new file, how many lines come before the hunk.
    pub starts: [usize; 2],
    /// Each line with its mark in a unified diff: a space, `-` or `+`.
    pub lines: Vec<(u8, Vec<u8>)>,
    /// What follows the header, usually a function's name.
    pub section: Vec<u8>,
}

/// Where to look for a hunk.
pub struct Search<'a> {
    pub lines: &'a [&'a [u8]],
    /// How many lines earlier hunks have used up.
    pub done: usize,
    /// How far the hunk before was from its place.
    pub offset: isize,
    pub ignores_space: bool,
}

impl Hunk {
    pub fn reverse(&mut self) {
        self.starts.reverse();
        for (mark, _) in &mut self.lines {
            *mark = match *mark {
                b'-' => b'+',
                b'+' => b'-',
                other => other,
            };
        }
        for run in self.lines.split_mut(|(mark, _)| *mark == b' ') {
            run.sort_by_key(|(mark, _)| *mark == b'+');
        }
    }

    /// The lines of the old file (side 0) or of the new.
    pub fn side(&self, side: usize) -> Vec<&[u8]> {
        self.lines
            .iter()
            .filter(|(mark, _)| *mark != b"+-"[side])
            .map(|(_, line)| line.as_slice())
            .collect()
    }

    /// The lines of context before and after the changes.
    pub fn context(&self) -> (usize, usize) {
        let is_context = |(mark, _): &&(u8, Vec<u8>)| *mark == b' ';
        (
            self.lines.iter().take_while(is_context).count(),
            self.lines.iter().rev().take_while(is_context).count(),
        )
    }

    /// The nearest place where the old lines are, leaving out `fuzz` lines of context at each end.
    ///
    /// A hunk with less context at one end was cut short by that end of the file, and belongs there.
    pub fn locate(&self, search: &Search, fuzz: usize) -> Option<usize> {
        let pattern = self.side(0);
        let guess = self.starts[0].saturating_add_signed(search.offset);
        if pattern.is_empty() {
            return Some(guess).filter(|&at| at >= search.done);
        }
        let (before, after) = self.context();
        let [head, tail] =
            [before, after].map(|context| (fuzz + context).checked_sub(before.max(after)));
        let compared = head.unwrap_or(0)..pattern.len() - tail.unwrap_or(0);
        let last = search.lines.len().checked_sub(compared.end)?;
        let fits = |&at: &usize| {
            let is_same = |index: usize| {
                are_alike(
                    search.lines[at + index],
                    pattern[index],
                    search.ignores_space,
                )
            };
            at <= last && at + before >= search.done && compared.clone().all(is_same)
        };
        if head.is_none() && self.starts[0] == 0 {
            return Some(0).filter(fits);
        }
        if tail.is_none() {
            return Some(last).filter(fits);
        }
        let guess = guess.min(last);
        let outward = (0..=guess.max(last - guess)).flat_map(|distance| {
            [
                Some(guess + distance),
                guess
                    .checked_sub(distance)
                    .filter(|&at| distance > 0 && at >= search.done),
            ]
        });
        outward.flatten().find(fits)
    }

    /// Writes the hunk in unified format, moved by `shift` lines.
    pub fn write(&self, out: &mut Vec<u8>, shift: isize) {
        let [old, new] = [0, 1].map(|side| {
            unified_range(
                self.starts[side].saturating_add_signed(shift),
                self.side(side).len(),
            )
        });
        out.extend(
            [
                format!("@@ -{old} +{new} @@").as_bytes(),
                &self.section,
                b"\n",
            ]
            .concat(),
        );
        for (mark, line) in &self.lines {
            out.push(*mark);
            out.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                out.extend_from_slice(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

fn are_alike(left: &[u8], right: &[u8], ignores_space: bool) -> bool {
    fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
        let parts = strip_end(line, b'\n').split(|byte| matches!(byte, b' ' | b'\t'));
        // An empty first word stands for indentation, which must be on both sides or on neither.
        parts
            .enumerate()
            .filter(|(index, word)| *index == 0 || !word.is_empty())
            .map(|(_, word)| word)
    }
    left == right || ignores_space && words(left).eq(words(right))
}
