//! Random numbers for shuffles and for temporary names.

use std::hash::{BuildHasher, RandomState};

/// SipHash of a counter, under a key from the system.
#[derive(Default)]
pub struct Random {
    key: RandomState,
    counter: u64,
}

impl Random {
    /// A number below `bound`, or 0 if there is none.
    pub fn below(&mut self, bound: u64) -> u64 {
        self.counter += 1;
        ((u128::from(self.key.hash_one(self.counter)) * u128::from(bound)) >> 64) as u64
    }

    /// The same random number for the same `bytes`.
    pub fn hash(&self, bytes: &[u8]) -> u64 {
        self.key.hash_one(bytes)
    }

    /// `count` letters and digits.
    pub fn name(&mut self, count: usize) -> Vec<u8> {
        const LETTERS: &[u8; 62] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
        (0..count)
            .map(|_| LETTERS[self.below(62) as usize])
            .collect()
    }
}
