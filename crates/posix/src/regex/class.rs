//! Sets of characters: bracket expressions, `.`, `\w` and the like.

use super::Options;
use super::tree::{Node, Unit};
use crate::class::Named;
use crate::text;

/// A set of bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub const ALL: ByteSet = ByteSet([u64::MAX; 4]);
    const ASCII: ByteSet = ByteSet([u64::MAX, u64::MAX, 0, 0]);
    const UTF8_LEADS: ByteSet = ByteSet([0, 0, 0, u64::MAX]);

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0
            .get(usize::from(byte >> 6))
            .is_some_and(|word| word >> (byte & 63) & 1 != 0)
    }

    pub fn insert(&mut self, byte: u8) {
        if let Some(word) = self.0.get_mut(usize::from(byte >> 6)) {
            *word |= 1 << (byte & 63);
        }
    }

    pub fn union(self, other: ByteSet) -> ByteSet {
        self.combine(other, |left, right| left | right)
    }

    pub fn overlaps(self, other: ByteSet) -> bool {
        self.combine(other, |left, right| left & right) != ByteSet::default()
    }

    fn combine(mut self, other: ByteSet, operation: impl Fn(u64, u64) -> u64) -> ByteSet {
        for (word, other) in self.0.iter_mut().zip(other.0) {
            *word = operation(*word, other);
        }
        self
    }
}

/// What stands between the brackets.
#[derive(Clone, Default)]
pub struct Members {
    bytes: ByteSet,
    /// Characters beyond ASCII.
    ranges: Vec<(char, char)>,
    /// Each with whether it is negated.
    named: Vec<(Named, bool)>,
}

impl Members {
    pub fn add(&mut self, unit: Unit) {
        self.add_range(unit, unit);
    }

    /// Adds a range, and says whether it was one.
    pub fn add_range(&mut self, low: Unit, high: Unit) -> bool {
        match (low, high) {
            (Unit::Char(low), Unit::Char(high)) if low <= high => {
                (low..=high.min('\x7f')).for_each(|member| self.bytes.insert(member as u8));
                if !high.is_ascii() {
                    self.ranges.push((low.max('\u{80}'), high));
                }
            }
            (Unit::Char(low), Unit::Byte(high)) if low.is_ascii() => {
                (low as u8..=high).for_each(|member| self.bytes.insert(member));
            }
            (Unit::Byte(low), Unit::Byte(high)) if low <= high => {
                (low..=high).for_each(|member| self.bytes.insert(member));
            }
            _ => return false,
        }
        true
    }

    /// Adds the characters that pass `test`, or every character but those.
    pub fn add_named(&mut self, test: Named, negated: bool) {
        self.add_ascii(|found| test(found) != negated, false);
        self.named.push((test, negated));
    }

    /// Adds the ASCII characters that pass `test`, or every character but those.
    pub fn add_ascii(&mut self, test: impl Fn(char) -> bool, negated: bool) {
        (0..0x80)
            .filter(|&byte| test(char::from(byte)) != negated)
            .for_each(|byte| self.bytes.insert(byte));
        if negated {
            self.ranges.push(('\u{80}', char::MAX));
        }
    }

    pub fn into_node(mut self, negated: bool, options: Options) -> Node {
        if options.ignore_case {
            for lower in b'a'..=b'z' {
                let upper = lower.to_ascii_uppercase();
                if self.bytes.contains(lower) || self.bytes.contains(upper) {
                    self.bytes.insert(lower);
                    self.bytes.insert(upper);
                }
            }
        }
        if options.bytes && self.ranges.contains(&('\u{80}', char::MAX)) {
            self.add_range(Unit::Byte(0x80), Unit::Byte(0xff));
        }
        let universe = if options.bytes {
            ByteSet::ALL
        } else {
            ByteSet::ASCII
        };
        let bytes = if negated {
            universe.combine(self.bytes, |all, members| all & !members)
        } else {
            self.bytes
        };
        let wide = match (self.ranges.is_empty() && self.named.is_empty(), negated) {
            _ if options.bytes => Wide::None,
            (true, false) => Wide::None,
            (true, true) => Wide::All,
            (false, _) => Wide::Some {
                members: self,
                negated,
                ignore_case: options.ignore_case,
            },
        };
        Node::Class(Box::new(Class { bytes, wide }))
    }

    fn contains(&self, wide: char) -> bool {
        self.ranges
            .iter()
            .any(|&(low, high)| (low..=high).contains(&wide))
            || self
                .named
                .iter()
                .any(|&(test, negated)| test(wide) != negated)
    }
}

/// Which characters of several bytes a class holds.
#[derive(Clone)]
pub enum Wide {
    None,
    All,
    Some {
        members: Members,
        negated: bool,
        ignore_case: bool,
    },
}

#[derive(Clone)]
pub struct Class {
    /// The members that are one byte long.
    pub bytes: ByteSet,
    pub wide: Wide,
}

impl Class {
    pub fn of_bytes(members: &[u8]) -> Class {
        let mut bytes = ByteSet::default();
        members.iter().for_each(|&byte| bytes.insert(byte));
        Class {
            bytes,
            wide: Wide::None,
        }
    }

    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        size_of::<Class>()
            + match &self.wide {
                Wide::Some { members, .. } => {
                    size_of_val(&*members.ranges) + size_of_val(&*members.named)
                }
                _ => 0,
            }
    }

    /// The end of the member that starts at `at`, if one does.
    #[inline]
    pub fn step(&self, text: &[u8], at: usize) -> Option<usize> {
        match *text.get(at)? {
            byte if self.bytes.contains(byte) => Some(at + 1),
            0..0x80 => None,
            _ => self.step_wide(text, at),
        }
    }

    fn step_wide(&self, text: &[u8], at: usize) -> Option<usize> {
        let found = text::char_at(text, at)?;
        let holds = match &self.wide {
            Wide::None => false,
            Wide::All => true,
            Wide::Some {
                members,
                negated,
                ignore_case,
            } => {
                let in_other_case = || {
                    text::cases(found)
                        .into_iter()
                        .any(|case| members.contains(case))
                };
                (members.contains(found) || *ignore_case && in_other_case()) != *negated
            }
        };
        holds.then(|| at + found.len_utf8())
    }

    /// The bytes with which a member may start.
    pub fn first_bytes(&self) -> ByteSet {
        match self.wide {
            Wide::None => self.bytes,
            _ => self.bytes.union(ByteSet::UTF8_LEADS),
        }
    }
}
