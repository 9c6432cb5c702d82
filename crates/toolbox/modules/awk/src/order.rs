//! The order in which `for (key in array)` visits the keys.
//!
//! POSIX leaves it open, but people compare outputs, so it is gawk's: that of the hash tables which
//! gawk would have built from these keys. It has one kind of table for text, one for integers and
//! one for integers that lie close together. The first key picks the kind, and keys that do not fit
//! it go to a second table, which comes first.

use crate::array::Key;
use crate::number;

/// A table takes the next size once it has three keys for each bucket.
const SIZES: [usize; 9] = [
    13, 127, 1021, 8191, 131_071, 1_048_573, 8_388_593, 16_777_213, 33_554_393,
];
/// The unused places that the table for close integers may have.
const MAX_WASTE: usize = 2048;

/// `keys` are in the order in which they were added.
pub fn arrange(mut keys: Vec<&Key>) -> Vec<&Key> {
    let mut tables = Vec::new();
    while let Some(first) = keys.first().map(|key| integer(key)) {
        let mut own = std::mem::take(&mut keys);
        match first {
            None => tables.push(hashed(own, text_hash, 1)),
            Some(0..) if tables.is_empty() => {
                keys = take_scattered(&mut own);
                own.sort_unstable_by_key(|key| integer(key));
                tables.push(own);
            }
            Some(_) => {
                keys = own.extract_if(.., |key| integer(key).is_none()).collect();
                tables.push(hashed(own, integer_hash, 2));
            }
        }
    }
    tables.into_iter().rev().flatten().collect()
}

fn integer(key: &Key) -> Option<i32> {
    match key {
        Key::Integer(integer) => i32::try_from(*integer).ok(),
        Key::Text(..) => None,
    }
}

/// Takes out the keys that the table for close integers, which is made of blocks, turns away.
fn take_scattered<'a>(keys: &mut Vec<&'a Key>) -> Vec<&'a Key> {
    let (mut blocks, mut places, mut count) = (rustc_hash::FxHashSet::default(), 0, 0);
    let mut last_block = None;
    let is_scattered = |key: &mut &Key| {
        let Some(number @ 0..) = integer(key) else {
            return true;
        };
        let mut bits = number.max(1 << 10).ilog2();
        while bits >= 10 {
            bits = bits.div_ceil(2);
        }
        if places + (1 << bits) > count + MAX_WASTE {
            return true;
        }
        let block = number >> bits << bits;
        if last_block.replace(block) != Some(block) && blocks.insert(block) {
            places += 1 << bits;
        }
        count += 1;
        false
    };
    keys.extract_if(.., is_scattered).collect()
}

fn text_hash(key: &Key) -> u32 {
    let hash = |text: &[u8]| {
        let step = |hash: u32, &byte: &u8| {
            hash.wrapping_mul(65_599)
                .wrapping_add_signed((byte as i8).into())
        };
        text.iter().fold(0, step)
    };
    match key {
        Key::Text(text, _) => hash(text),
        Key::Integer(integer) => hash(&number::integer_text(*integer)),
    }
}

fn integer_hash(key: &Key) -> u32 {
    let mix = |hash: u32, (left, right): (u32, u32)| {
        let hash = hash ^ hash << left;
        hash.wrapping_add(hash >> right)
    };
    let start = integer(key).unwrap_or(0) as u32;
    [(3, 5), (4, 17), (25, 6)].into_iter().fold(start, mix)
}

/// Each bucket is a chain of cells for `cell` keys, with the newest cell first.
fn hashed(keys: Vec<&Key>, hash: fn(&Key) -> u32, cell: usize) -> Vec<&Key> {
    let mut entries: Vec<(u32, &Key)> = keys.into_iter().map(|key| (hash(key), key)).collect();
    for size in SIZES {
        let count = entries.len().min(3 * size - 1);
        let is_last = count == entries.len();
        // A counting sort by bucket.
        let mut ends = vec![0; size + 1];
        let unsorted = entries[..count]
            .iter()
            .map(|&entry| (entry.0 as usize % size, entry));
        let unsorted: Vec<_> = unsorted.collect();
        unsorted
            .iter()
            .for_each(|(bucket, _)| ends[bucket + 1] += 1);
        (1..=size).for_each(|bucket| ends[bucket] += ends[bucket - 1]);
        for (bucket, entry) in unsorted {
            entries[ends[bucket]] = entry;
            ends[bucket] += 1;
        }
        let mut start = 0;
        for &end in &ends[..size] {
            let chain = &mut entries[std::mem::replace(&mut start, end)..end];
            if cell > 1 {
                chain.chunks_mut(cell).for_each(<[_]>::reverse);
            }
            chain.reverse();
        }
        if is_last {
            break;
        }
    }
    entries.into_iter().map(|(_, key)| key).collect()
}
