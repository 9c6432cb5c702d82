//! Text that every match must hold, which a vectorised substring search finds quickest.

use std::cell::RefCell;

use super::needle::Needle;
use super::tree::{Nesting, Node};

/// Each literal costs a pass over the text. Beyond this many, one pass of the DFA is quicker.
pub const MAX_LITERALS: usize = 12;

pub struct Literals {
    /// Every match holds one of these.
    pub finders: Vec<Needle>,
    /// They are in lower case, and must be looked for in text that is too.
    pub folded: bool,
    /// Finding one is finding a match.
    pub exact: bool,
    /// They may lie before the start of the match.
    behind: bool,
    /// Room for that text in lower case.
    pub lowered: RefCell<Vec<u8>>,
}

impl Literals {
    pub fn of(tree: &Node, line_terminator: Option<u8>) -> Option<Literals> {
        let Required {
            mut texts,
            exact,
            folded,
            cased,
            behind,
        } = required(tree)?;
        let shortest = texts.iter().map(Vec::len).min()?;
        let is_everywhere = |text: &Vec<u8>| matches!(text.as_slice(), [b' ' | b'a'..=b'z']);
        if shortest == 0 || !exact && texts.iter().any(is_everywhere) {
            return None;
        }
        let spans_lines =
            line_terminator.is_some_and(|end| texts.iter().any(|text| text.contains(&end)));
        if folded {
            texts
                .iter_mut()
                .for_each(|text| text.make_ascii_lowercase());
        }
        Some(Literals {
            finders: texts.iter().map(|text| Needle::new(text)).collect(),
            folded,
            exact: exact && !spans_lines && !(folded && cased),
            behind,
            lowered: RefCell::default(),
        })
    }

    /// The literal, if there is just one, its case matters, and it is not before the match.
    pub fn single(&self) -> Option<&Needle> {
        match self.finders.as_slice() {
            [only] if !self.folded && !self.behind => Some(only),
            _ => None,
        }
    }

    pub fn occur_in(&self, text: &[u8]) -> bool {
        self.finders
            .iter()
            .any(|finder| finder.find(text).is_some())
    }
}

#[derive(Default)]
struct Required {
    texts: Vec<Vec<u8>>,
    exact: bool,
    /// Some letter matches in either case.
    folded: bool,
    /// Some letter matches in one case only.
    cased: bool,
    behind: bool,
}

impl Required {
    /// Long literals are rare, but past a few bytes it matters more that there are few of them.
    fn worth(&self) -> (usize, usize, usize) {
        let shortest = self.texts.iter().map(Vec::len).min().unwrap_or(0);
        (
            shortest.min(4),
            MAX_LITERALS.saturating_sub(self.texts.len()),
            shortest,
        )
    }
}

fn required(node: &Node) -> Option<Required> {
    match node {
        Node::Byte(_) | Node::Letter(_) => of_sequence(std::slice::from_ref(node)),
        Node::Sequence(parts) => of_sequence(parts),
        Node::Group(_, body) => required(body),
        Node::Repeat { body, min: 1.., .. } | Node::Nested(Nesting::Atomic, body) => required(body)
            .map(|found| Required {
                exact: false,
                ..found
            }),
        Node::Nested(
            nesting @ (Nesting::Ahead { negated: false } | Nesting::Behind { negated: false, .. }),
            body,
        ) => required(body).map(|found| Required {
            exact: false,
            behind: found.behind || matches!(nesting, Nesting::Behind { .. }),
            ..found
        }),
        Node::Either(branches) => {
            let mut all = Required {
                exact: true,
                ..Required::default()
            };
            for branch in branches {
                let found = required(branch)?;
                all.texts.extend(found.texts);
                all.exact &= found.exact;
                all.folded |= found.folded;
                all.cased |= found.cased;
                all.behind |= found.behind;
                if all.texts.len() > MAX_LITERALS {
                    return None;
                }
            }
            Some(all)
        }
        _ => None,
    }
}

fn of_sequence(parts: &[Node]) -> Option<Required> {
    let byte_of = |node: &Node| match node {
        Node::Byte(byte) | Node::Letter(byte) => Some(*byte),
        _ => None,
    };
    parts
        .chunk_by(|left, right| byte_of(left).and(byte_of(right)).is_some())
        .filter_map(|chunk| match chunk {
            [other] if byte_of(other).is_none() => required(other).map(|found| Required {
                exact: false,
                ..found
            }),
            _ => Some(Required {
                texts: vec![chunk.iter().filter_map(byte_of).collect()],
                exact: chunk.len() == parts.len(),
                behind: false,
                folded: chunk.iter().any(|node| matches!(node, Node::Letter(_))),
                cased: chunk
                    .iter()
                    .any(|node| matches!(node, Node::Byte(byte) if byte.is_ascii_alphabetic())),
            }),
        })
        .max_by_key(Required::worth)
}
