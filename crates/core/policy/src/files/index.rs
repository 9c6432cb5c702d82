//! Finds the few patterns that could cover a path, at a cost that does not grow with their number.
//!
//! Each pattern is filed under the rarest run of four bytes (or failing that, two) that every path
//! it covers must hold. One pass over a path looks up each of its runs.

use crate::rule::glob::Token;
use crate::rule::path::{PathPattern, Segment};

#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    long: Table<4>,
    short: Table<2>,
    /// Patterns with too little fixed text, which are always tried.
    unfiled: Vec<usize>,
}

/// A hash table from runs of `WIDTH` bytes to patterns.
#[derive(Clone, Debug, Default)]
struct Table<const WIDTH: usize> {
    /// One bit for each hash in use, so that most runs cost a single test.
    used: Vec<u64>,
    /// Runs with their patterns, in order.
    entries: Vec<(u32, usize)>,
}

impl Index {
    pub(super) fn new<'a>(patterns: impl Iterator<Item = &'a PathPattern>) -> Index {
        let mut texts: Vec<(usize, Vec<u8>)> = patterns.map(fixed_text).enumerate().collect();
        let long = Table::take_from(&mut texts);
        let short = Table::take_from(&mut texts);
        Index {
            long,
            short,
            unfiled: texts.into_iter().map(|(id, _)| id).collect(),
        }
    }

    /// Calls `visit` with the number of every pattern that covers `path`, and of a few others.
    pub(super) fn candidates(&self, path: &[u8], mut visit: impl FnMut(usize)) {
        self.unfiled.iter().copied().for_each(&mut visit);
        self.long.scan(path, &mut visit);
        self.short.scan(path, &mut visit);
    }
}

/// The pattern with a `/` on each side of each name, and a NUL for whatever is not fixed.
fn fixed_text(pattern: &PathPattern) -> Vec<u8> {
    let mut text = Vec::with_capacity(32);
    text.push(b'/');
    for segment in &pattern.segments {
        match segment {
            Segment::Deep => text.push(0),
            Segment::Name(name) => name.0.iter().for_each(|token| match token {
                Token::Text(fixed) => text.extend_from_slice(fixed),
                _ => text.push(0),
            }),
        }
        text.push(b'/');
    }
    text
}

impl<const WIDTH: usize> Table<WIDTH> {
    /// Files the patterns that have a run of this width, and leaves the others in `texts`.
    fn take_from(texts: &mut Vec<(usize, Vec<u8>)>) -> Self {
        let slots = (texts.len() * 64).next_power_of_two().max(1024);
        let mut counts = vec![0_u8; slots];
        for run in texts.iter().flat_map(|(_, text)| Self::runs(text)) {
            if let Some(count) = counts.get_mut(slot(run, slots)) {
                *count = count.saturating_add(1);
            }
        }
        let mut table = Table {
            used: vec![0; slots / 64],
            entries: Vec::new(),
        };
        texts.retain(|(id, text)| {
            let rarest = Self::runs(text).min_by_key(|&run| counts.get(slot(run, slots)));
            table.entries.extend(rarest.map(|run| (run, *id)));
            rarest.is_none()
        });
        table.entries.sort_unstable();
        for &(run, _) in &table.entries {
            if let Some(word) = table.used.get_mut(slot(run, slots) / 64) {
                *word |= 1 << (slot(run, slots) % 64);
            }
        }
        table
    }

    /// From the last to the first, since the end of a pattern tends to say the most.
    fn runs(text: &[u8]) -> impl Iterator<Item = u32> {
        let fixed = text.windows(WIDTH).rev().filter(|run| !run.contains(&0));
        fixed.map(|run| {
            run.iter()
                .fold(0, |packed, &byte| packed << 8 | u32::from(byte))
        })
    }

    fn scan(&self, path: &[u8], visit: &mut impl FnMut(usize)) {
        if self.entries.is_empty() {
            return;
        }
        let mut run = u32::from(b'/');
        for &byte in path.iter().chain(b"/") {
            run = (run << 8 | u32::from(byte)) & (u32::MAX >> (32 - 8 * WIDTH));
            let slot = slot(run, self.used.len() * 64);
            if self
                .used
                .get(slot / 64)
                .is_some_and(|word| word >> (slot % 64) & 1 == 1)
            {
                let first = self.entries.partition_point(|&(other, _)| other < run);
                let same = self
                    .entries
                    .iter()
                    .skip(first)
                    .take_while(|(other, _)| *other == run);
                same.for_each(|&(_, id)| visit(id));
            }
        }
    }
}

/// `slots` is a power of two.
fn slot(run: u32, slots: usize) -> usize {
    (u64::from(run).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 36) as usize & (slots - 1)
}
