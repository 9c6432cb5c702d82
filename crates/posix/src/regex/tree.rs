//! The parsed form of a pattern, common to every syntax.

use super::Options;
use super::class::{Class, Members};
use crate::text;

/// The deepest nesting accepted, since the passes over a tree recurse.
pub const MAX_DEPTH: usize = 200;

/// A repetition without an upper bound.
pub const UNBOUNDED: u32 = u32::MAX;

/// A whole pattern.
pub struct Parsed {
    pub tree: Node,
    pub groups: usize,
    pub names: Vec<(Vec<u8>, usize)>,
    pub stray_repeats: Vec<u8>,
}

pub enum Node {
    Byte(u8),
    /// An ASCII letter in either case, held in lower case.
    Letter(u8),
    Class(Box<Class>),
    Look(Look),
    Sequence(Vec<Node>),
    Either(Vec<Node>),
    Repeat {
        body: Box<Node>,
        min: u32,
        max: u32,
        greedy: bool,
    },
    Group(usize, Box<Node>),
    Backref {
        group: usize,
        ignore_case: bool,
    },
    Nested(Nesting, Box<Node>),
    /// `\K`: the reported match starts here.
    ResetStart,
}

/// A test of a position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    Start,
    End,
    /// Perl's `$`.
    EndOrFinalNewline,
    LineStart(u8),
    LineEnd(u8),
    Boundary,
    NotBoundary,
    WordStart,
    WordEnd,
    NoWordBefore,
    NoWordAfter,
}

/// A part that is matched on its own, and never backtracked into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    Atomic,
    Ahead {
        negated: bool,
    },
    /// `reach` is the most characters that the part can match.
    Behind {
        negated: bool,
        reach: u32,
    },
}

/// One character of a pattern, or a byte that is not part of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Char(char),
    Byte(u8),
}

impl Unit {
    /// Takes the first unit off `rest`.
    pub fn take(rest: &mut &[u8], bytes: bool) -> Option<Unit> {
        let (unit, length) = match text::char_at(rest, 0) {
            Some(found) if !bytes => (Unit::Char(found), found.len_utf8()),
            _ => (Unit::byte(*rest.first()?), 1),
        };
        *rest = rest.get(length..)?;
        Some(unit)
    }

    pub fn byte(byte: u8) -> Unit {
        if byte.is_ascii() {
            Unit::Char(char::from(byte))
        } else {
            Unit::Byte(byte)
        }
    }
}

impl Node {
    pub fn literal(unit: Unit, options: Options) -> Node {
        match unit {
            Unit::Byte(byte) => Node::Byte(byte),
            Unit::Char(letter) if options.ignore_case && letter.is_ascii_alphabetic() => {
                Node::Letter(letter.to_ascii_lowercase() as u8)
            }
            Unit::Char(other) if other.is_ascii() => Node::Byte(other as u8),
            Unit::Char(letter) if options.ignore_case && text::cases(letter) != [letter; 2] => {
                let mut members = Members::default();
                for case in text::cases(letter) {
                    members.add(Unit::Char(case));
                }
                members.into_node(false, options)
            }
            Unit::Char(other) => Node::Sequence(
                other
                    .encode_utf8(&mut [0; 4])
                    .bytes()
                    .map(Node::Byte)
                    .collect(),
            ),
        }
    }

    /// Any character but `except`.
    pub fn any(except: Option<u8>, options: Options) -> Node {
        let mut members = Members::default();
        if let Some(byte) = except {
            members.add(Unit::byte(byte));
        }
        members.into_node(true, options)
    }

    pub fn sequence(parts: Vec<Node>) -> Node {
        let mut flat = Vec::with_capacity(parts.len());
        for part in parts {
            match part {
                Node::Sequence(inner) => flat.extend(inner),
                other => flat.push(other),
            }
        }
        <[Node; 1]>::try_from(flat).map_or_else(Node::Sequence, |[only]| only)
    }

    pub fn either(branches: Vec<Node>) -> Node {
        <[Node; 1]>::try_from(branches).map_or_else(Node::Either, |[only]| only)
    }

    /// Whether the node may match without taking a byte.
    pub fn may_be_empty(&self) -> bool {
        match self {
            Node::Byte(_) | Node::Letter(_) | Node::Class(_) => false,
            Node::Sequence(parts) => parts.iter().all(Node::may_be_empty),
            Node::Either(branches) => branches.iter().any(Node::may_be_empty),
            Node::Repeat { body, min, .. } => *min == 0 || body.may_be_empty(),
            Node::Group(_, body) | Node::Nested(Nesting::Atomic, body) => body.may_be_empty(),
            Node::Look(_) | Node::Backref { .. } | Node::Nested(..) | Node::ResetStart => true,
        }
    }

    /// At least as many characters as the node can match.
    pub fn reach(&self) -> u32 {
        match self {
            Node::Byte(_) | Node::Letter(_) | Node::Class(_) => 1,
            Node::Sequence(parts) => parts.iter().map(Node::reach).fold(0, u32::saturating_add),
            Node::Either(branches) => branches.iter().map(Node::reach).max().unwrap_or(0),
            Node::Repeat { body, max, .. } => body.reach().saturating_mul(*max),
            Node::Group(_, body) | Node::Nested(Nesting::Atomic, body) => body.reach(),
            Node::Backref { .. } => UNBOUNDED,
            Node::Look(_) | Node::Nested(..) | Node::ResetStart => 0,
        }
    }

    /// How deeply the node nests.
    pub fn depth(&self) -> usize {
        1 + match self {
            Node::Sequence(parts) | Node::Either(parts) => {
                parts.iter().map(Node::depth).max().unwrap_or(0)
            }
            Node::Repeat { body, .. } | Node::Group(_, body) | Node::Nested(_, body) => {
                body.depth()
            }
            _ => 0,
        }
    }
}
