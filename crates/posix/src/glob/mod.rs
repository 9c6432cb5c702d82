//! Shell patterns. In a pattern's text, a backslash quotes.
//!
//! One parser feeds two matchers: [`Wildcard`], which is `fnmatch`, and [`Pattern`], which also has
//! bash's groups and finds matches inside a text.

mod parse;
mod pattern;
mod wildcard;

pub use pattern::Pattern;
pub use wildcard::Wildcard;

use crate::class::Named;
use crate::text::in_case;

/// What quoting must protect in a pattern.
pub const SPECIAL: &[u8] = b"\\*?[]()|!^@+-:.=#%";
/// Groups inside one another.
pub const MAX_DEPTH: usize = 32;
/// `!(...)` inside one another: each level multiplies the time by the text's length.
pub const MAX_NEGATIONS: usize = 3;

/// How a pattern is read and matched.
#[derive(Clone, Copy, Default)]
pub struct Syntax {
    /// `?(a|b)` and its kin are groups.
    pub extended: bool,
    /// Letters match in either case.
    pub ignore_case: bool,
    /// Match from the text's end towards its start.
    pub backwards: bool,
}

#[derive(Clone)]
enum Member {
    Range(u32, u32),
    Class(Named),
}

/// What one character must be.
#[derive(Clone)]
enum Test {
    Is(u32),
    Any,
    Set { negated: bool, members: Vec<Member> },
}

enum Node {
    One(Test),
    Star,
    /// `?(a|b)` and its kin, by sign.
    Group(u8, Vec<Vec<Node>>),
}

#[inline]
fn fold(unit: u32, ignore_case: bool) -> u32 {
    match ignore_case.then(|| char::from_u32(unit)).flatten() {
        Some(letter) if letter.is_ascii() => letter.to_ascii_lowercase().into(),
        Some(letter) => in_case(letter, false).into(),
        _ => unit,
    }
}

impl Test {
    #[inline]
    fn accepts(&self, unit: u32, folded: u32) -> bool {
        match self {
            Test::Is(wanted) => *wanted == folded,
            Test::Any => true,
            Test::Set { negated, members } => {
                negated
                    ^ members.iter().any(|member| match member {
                        Member::Range(low, high) => (low..=high).contains(&&folded),
                        Member::Class(holds) => char::from_u32(unit).is_some_and(holds),
                    })
            }
        }
    }
}

/// Whether the text is more than a literal.
pub fn has_magic(text: &[u8], extended: bool) -> bool {
    let (mut bytes, mut bracket) = (text.iter().peekable(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'*' | b'?' => return true,
            b'[' => bracket = true,
            b']' if bracket => return true,
            b'+' | b'@' | b'!' if extended && bytes.peek() == Some(&&b'(') => return true,
            _ => {}
        }
    }
    false
}

/// The text without the backslashes that quote.
pub fn unescape(text: &[u8]) -> Vec<u8> {
    let mut bytes = text.iter().copied();
    std::iter::from_fn(|| {
        bytes.next().map(|byte| {
            if byte == b'\\' {
                bytes.next().unwrap_or(byte)
            } else {
                byte
            }
        })
    })
    .collect()
}
