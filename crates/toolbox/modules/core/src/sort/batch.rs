//! Sorting lines in memory, seven bytes at a time.
//!
//! Comparisons look only at a word kept beside each line's place, so they never miss the cache.

use std::io;

use toolbox_common::lines;

use super::{Output, Settings};

#[derive(Clone, Copy)]
struct Entry {
    word: u64,
    start: u32,
    length: u32,
}

impl Entry {
    fn new(start: usize, length: usize) -> Entry {
        Entry {
            word: 0,
            start: start as u32,
            length: length as u32,
        }
    }

    fn bytes(self, data: &[u8]) -> &[u8] {
        &data[self.start as usize..][..self.length as usize]
    }
}

/// Lines that wait to be sorted.
#[derive(Default)]
pub struct Batch {
    pub text: Vec<u8>,
    count: usize,
}

impl Batch {
    /// Adds whole lines.
    pub fn push(&mut self, block: &[u8], end: u8) -> io::Result<()> {
        self.text.try_reserve(block.len() + 1)?;
        let start = self.text.len();
        self.text.extend_from_slice(block);
        if !block.ends_with(&[end]) {
            self.text.push(end);
        }
        self.count += memchr::memchr_iter(end, &self.text[start..]).count();
        Ok(())
    }

    /// The most memory that sorting would take.
    pub fn cost(&self, settings: &Settings) -> u64 {
        let keys = settings.keys.keys.len() as u64;
        self.text.len() as u64 * (1 + keys) + self.count as u64 * (16 + 12 * keys)
    }

    /// Writes the lines in order, and forgets them.
    pub fn drain(&mut self, settings: &Settings, output: &mut Output) -> io::Result<()> {
        let mut entries = Vec::new();
        entries.try_reserve_exact(self.count)?;
        let (text, mut start) = (self.text.as_slice(), 0);
        let has_keys = !settings.keys.keys.is_empty();
        // Each line's keys, followed by the line's place.
        let mut keys = Vec::new();
        for line in lines(text, settings.end) {
            if has_keys {
                let key_start = keys.len();
                settings.keys.encode(line, &mut keys);
                entries.push(Entry::new(key_start, keys.len() - key_start));
                keys.extend(((start as u64) << 32 | line.len() as u64).to_le_bytes());
            } else {
                entries.push(Entry::new(start, line.len()));
            }
            start += line.len() + 1;
        }
        if has_keys {
            sort(&mut entries, &keys, &mut |ties| {
                break_ties(ties, &keys, text, settings)
            });
        } else {
            sort(&mut entries, text, &mut |ties| {
                ties[1..]
                    .iter_mut()
                    .filter(|_| settings.is_unique)
                    .for_each(|entry| entry.length = DROPPED);
            });
            if settings.is_reversed {
                entries.reverse();
            }
        }
        for entry in entries.iter().filter(|entry| entry.length != DROPPED) {
            output.line(entry.bytes(text), settings.end)?;
        }
        self.text.clear();
        self.count = 0;
        Ok(())
    }
}

/// The length of an entry that `-u` leaves out.
const DROPPED: u32 = u32::MAX;

/// Points entries with equal keys at their lines, and puts them in their last order.
fn break_ties(ties: &mut [Entry], keys: &[u8], text: &[u8], settings: &Settings) {
    for entry in ties.iter_mut() {
        let after = &keys[(entry.start + entry.length) as usize..];
        let word = after
            .first_chunk()
            .map_or(0, |place| u64::from_le_bytes(*place));
        *entry = Entry {
            word,
            start: (word >> 32) as u32,
            length: word as u32,
        };
    }
    if ties.len() == 1 {
        return;
    }
    if settings.is_unique || settings.is_stable {
        sort_by_word(ties);
        ties[1..]
            .iter_mut()
            .filter(|_| settings.is_unique)
            .for_each(|entry| entry.length = DROPPED);
    } else {
        sort(ties, text, &mut |_| {});
        if settings.is_reversed {
            ties.reverse();
        }
    }
}

#[inline(never)]
fn sort_by_word(entries: &mut [Entry]) {
    entries.sort_unstable_by_key(|entry| entry.word);
}

/// Sorts by the bytes in `data`. Calls `settled` once for each run of equal entries, even of one.
fn sort(entries: &mut [Entry], data: &[u8], settled: &mut dyn FnMut(&mut [Entry])) {
    const GOES_ON: u8 = 8;
    let (mut next, mut waiting) = (Some((entries, 0)), Vec::new());
    while let Some((entries, depth)) = next {
        for entry in entries.iter_mut() {
            // Seven bytes, then how many are left: a shorter text comes before its extensions.
            let rest = &entry.bytes(data)[depth..];
            entry.word = match rest.first_chunk() {
                Some(bytes) => u64::from_be_bytes(*bytes) & !0xff | u64::from(GOES_ON),
                None => {
                    let shifted = rest
                        .iter()
                        .zip((1..8).rev())
                        .map(|(&byte, at)| u64::from(byte) << (8 * at));
                    shifted.sum::<u64>() | rest.len() as u64
                }
            };
        }
        sort_by_word(entries);
        for run in entries.chunk_by_mut(|one, other| one.word == other.word) {
            match run {
                [first, _, ..] if first.word as u8 == GOES_ON => waiting.push((run, depth + 7)),
                _ => settled(run),
            }
        }
        next = waiting.pop();
    }
}
