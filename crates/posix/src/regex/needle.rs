//! A substring search for large texts in which the substring is rare.
//!
//! Under WASI each turn of a loop also checks the deadline, so the library's search, which takes
//! 16 bytes a turn, is slow to cross long stretches. This one skips whole blocks before it starts.

use memchr::arch::all::packedpair::Pair;
use memchr::memmem::Finder;

const BLOCK: usize = 128;

pub struct Needle {
    finder: Finder<'static>,
    /// Where its two rarest bytes are, and which they are.
    rarest: Option<[(usize, u8); 2]>,
}

impl Needle {
    pub fn new(text: &[u8]) -> Needle {
        let byte_at = |index: u8| Some((usize::from(index), *text.get(usize::from(index))?));
        Needle {
            finder: Finder::new(text).into_owned(),
            rarest: Pair::new(text)
                .and_then(|pair| Some([byte_at(pair.index1())?, byte_at(pair.index2())?])),
        }
    }

    pub fn len(&self) -> usize {
        self.finder.needle().len()
    }

    #[inline]
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        self.finder.find(text)
    }

    /// Like [`Needle::find`], and quicker if it is far away.
    pub fn find_far(&self, text: &[u8]) -> Option<usize> {
        let mut start = 0;
        // A long needle would be searched for in many overlapping windows.
        if let Some([(left_at, left), (right_at, right)]) =
            self.rarest.filter(|_| self.len() <= BLOCK)
        {
            let blocks = |from| text.get(from..).unwrap_or_default().as_chunks::<BLOCK>().0;
            for (lefts, rights) in blocks(left_at).iter().zip(blocks(right_at)) {
                if has_pair(lefts, left, rights, right) {
                    let window = text.get(start..text.len().min(start + BLOCK + self.len() - 1))?;
                    if let Some(offset) = self.find(window) {
                        return Some(start + offset);
                    }
                }
                start += BLOCK;
            }
        }
        Some(start + self.find(text.get(start..)?)?)
    }
}

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
#[inline]
fn has_pair(lefts: &[u8; BLOCK], left: u8, rights: &[u8; BLOCK], right: u8) -> bool {
    use std::arch::wasm32::{u8x16_eq, u8x16_splat, u64x2, v128_and, v128_any_true, v128_or};

    let equals = |bytes: &[u8; 16], wanted| {
        let number = u128::from_le_bytes(*bytes);
        u8x16_eq(
            u64x2(number as u64, (number >> 64) as u64),
            u8x16_splat(wanted),
        )
    };
    let pairs = lefts.as_chunks().0.iter().zip(rights.as_chunks().0);
    v128_any_true(pairs.fold(u8x16_splat(0), |found, (lefts, rights)| {
        v128_or(found, v128_and(equals(lefts, left), equals(rights, right)))
    }))
}

#[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
fn has_pair(lefts: &[u8; BLOCK], left: u8, rights: &[u8; BLOCK], right: u8) -> bool {
    lefts.iter().zip(rights).any(|pair| pair == (&left, &right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_found_at_every_place_in_a_block() {
        for word in [&b"q"[..], b"qz", b"eeeeqeeez", &[b'z'; 2 * BLOCK]] {
            let needle = Needle::new(word);
            for before in 0..3 * BLOCK {
                for after in [0, 1, BLOCK] {
                    let text = [&b".".repeat(before), word, &b".".repeat(after)].concat();
                    assert_eq!(needle.find_far(&text), Some(before));
                    assert_eq!(needle.find_far(&text[before + 1..]), None);
                }
            }
        }
    }
}
