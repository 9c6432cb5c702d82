//! Glob patterns, extended ones too, matched without backtracking.
//!
//! A pattern becomes a small automaton whose states all advance together, so a match takes time
//! proportional to the pattern times the text. In a pattern's text, a backslash quotes.

mod reader;

use memchr::memmem;
use pinfold_gate::{Context, Halt, Memory};

use self::reader::Reader;
use crate::flow::Run;
use crate::limits::{NEGATION_DEPTH, PATTERN_DEPTH};
use crate::state::Shell;
use crate::text::{Cut, Encoding, in_case};

/// What quoting must protect in a pattern.
pub(crate) const SPECIAL: &[u8] = b"\\*?[]()|!^@+-:.=#%";

#[derive(Clone, Copy)]
pub(crate) struct Syntax {
    pub(crate) extended: bool,
    pub(crate) ignore_case: bool,
    /// Match from the text's end towards its start.
    pub(crate) backwards: bool,
}

#[derive(Clone)]
enum Member {
    Range(u32, u32),
    Class(fn(char) -> bool),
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

enum State {
    Accept,
    /// Takes a character, then goes on at that state.
    Take(Test, usize),
    /// Goes on at all of these.
    Fork(Vec<usize>),
    /// Takes any text that the automaton at the first state does not accept.
    Except(usize, usize),
}

pub(crate) struct Pattern {
    /// The only text that matches, if there is only one.
    literal: Option<Vec<u8>>,
    states: Vec<State>,
    start: usize,
    syntax: Syntax,
    encoding: Encoding,
    starts_with_star: bool,
    /// Whether it names a leading dot outright, as a hidden file needs.
    pub(crate) names_dot: bool,
}

impl Shell {
    pub(crate) fn compile(&mut self, text: &[u8], syntax: Syntax) -> Run<Pattern> {
        let encoding = self.encoding();
        let mut pattern = Pattern {
            literal: None,
            states: Vec::new(),
            start: 0,
            syntax,
            encoding,
            starts_with_star: false,
            names_dot: false,
        };
        if !syntax.ignore_case && !has_magic(text, syntax.extended) {
            pattern.literal = Some(unescape(text));
            return Ok(pattern);
        }
        self.charge(text.len().saturating_mul(2 * size_of::<State>()))?;
        let mut reader = Reader {
            cx: &self.cx,
            text,
            syntax,
            encoding,
        };
        let Some(nodes) = reader.sequence(0, 0) else {
            self.cx.check()?;
            return Err(self.over_limit(format_args!(
                "pattern depth ({PATTERN_DEPTH} groups, {NEGATION_DEPTH} of them `!(...)`)"
            )));
        };
        pattern.starts_with_star = matches!(nodes.first(), Some(Node::Star));
        pattern.names_dot = names_dot(&nodes);
        pattern.states.push(State::Accept);
        pattern.start = pattern.build(&nodes, 0);
        Ok(pattern)
    }
}

/// Whether the text is more than a literal.
pub(crate) fn has_magic(text: &[u8], extended: bool) -> bool {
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

pub(crate) fn unescape(text: &[u8]) -> Vec<u8> {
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

fn names_dot(nodes: &[Node]) -> bool {
    for node in nodes {
        match node {
            Node::One(test) => return matches!(test, Test::Is(0x2e)),
            Node::Group(b'!', _) | Node::Star => return false,
            Node::Group(_, choices) if choices.iter().any(|choice| names_dot(choice)) => {
                return true;
            }
            Node::Group(b'?' | b'*', _) => {}
            Node::Group(..) => return false,
        }
    }
    false
}

fn fold(unit: u32, ignore_case: bool) -> u32 {
    match char::from_u32(unit) {
        Some(letter) if ignore_case => in_case(letter, false).into(),
        _ => unit,
    }
}

impl Test {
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

impl Pattern {
    fn add(&mut self, state: State) -> usize {
        self.states.push(state);
        self.states.len() - 1
    }

    /// Adds the states for `nodes` followed by the state `next`, and gives the first.
    fn build(&mut self, nodes: &[Node], next: usize) -> usize {
        if self.syntax.backwards {
            nodes
                .iter()
                .fold(next, |next, node| self.build_node(node, next))
        } else {
            nodes
                .iter()
                .rfold(next, |next, node| self.build_node(node, next))
        }
    }

    fn build_node(&mut self, node: &Node, next: usize) -> usize {
        let (sign, choices) = match node {
            Node::One(test) => return self.add(State::Take(test.clone(), next)),
            Node::Star => {
                let take = self.add(State::Take(Test::Any, self.states.len() + 1));
                return self.add(State::Fork(vec![take, next]));
            }
            Node::Group(sign, choices) => (*sign, choices),
        };
        // The fork into the choices is filled in below, once they exist.
        let into = self.add(State::Accept);
        let optional = self.add(State::Fork(vec![into, next]));
        let after = match sign {
            b'*' | b'+' => optional,
            b'!' => 0,
            _ => next,
        };
        let starts = choices
            .iter()
            .map(|choice| self.build(choice, after))
            .collect();
        if let Some(state) = self.states.get_mut(into) {
            *state = State::Fork(starts);
        }
        match sign {
            b'?' | b'*' => optional,
            b'!' => self.add(State::Except(into, next)),
            _ => into,
        }
    }

    /// Calls `found` with the length of each match at the text's start, shortest first, while it
    /// returns true.
    fn run(
        &self,
        cx: &Context,
        start: usize,
        text: &[u8],
        found: &mut dyn FnMut(usize) -> bool,
    ) -> Result<(), Halt> {
        let mut visited = vec![usize::MAX; self.states.len()];
        let (mut pending, mut takers) = (vec![start], Vec::new());
        // For each state that follows a `!(...)`, the lengths at which it is entered.
        let mut resumed: Vec<(usize, Vec<bool>, Memory)> = Vec::new();
        let mut length = 0;
        loop {
            let rest = if self.syntax.backwards {
                text.before(text.len() - length)
            } else {
                text.after(length)
            };
            pending.extend(
                resumed
                    .iter()
                    .filter(|(_, at, _)| at.get(length) == Some(&true))
                    .map(|row| row.0),
            );
            while let Some(index) = pending.pop() {
                if visited
                    .get_mut(index)
                    .is_none_or(|at| std::mem::replace(at, length) == length)
                {
                    continue;
                }
                match self.states.get(index) {
                    Some(State::Take(test, next)) => takers.push((test, *next)),
                    Some(State::Fork(others)) => pending.extend(others),
                    Some(&State::Except(inner, next)) => {
                        let outside = self.non_matches(cx, inner, rest)?;
                        if !resumed.iter().any(|row| row.0 == next) {
                            resumed.push((
                                next,
                                vec![false; text.len() + 1],
                                cx.reserve_memory(text.len() as u64)?,
                            ));
                        }
                        for (_, at, _) in resumed.iter_mut().filter(|row| row.0 == next) {
                            at.iter_mut()
                                .skip(length)
                                .zip(&outside)
                                .for_each(|(at, outside)| *at |= outside);
                        }
                        pending.extend((outside.first() == Some(&true)).then_some(next));
                    }
                    _ if found(length) => {}
                    _ => return Ok(()),
                }
            }
            let next = if self.syntax.backwards {
                self.encoding.last(rest)
            } else {
                self.encoding.first(rest)
            };
            let Some((unit, width)) = next.filter(|_| !takers.is_empty() || !resumed.is_empty())
            else {
                return Ok(());
            };
            let folded = fold(unit, self.syntax.ignore_case);
            pending.extend(
                takers
                    .drain(..)
                    .filter(|(test, _)| test.accepts(unit, folded))
                    .map(|taker| taker.1),
            );
            if length % 256 < width {
                cx.check()?;
            }
            length += width;
        }
    }

    /// For each length, whether the automaton at `start` rejects that much of the text.
    fn non_matches(&self, cx: &Context, start: usize, text: &[u8]) -> Result<Vec<bool>, Halt> {
        let _memory = cx.reserve_memory(2 * text.len() as u64)?;
        let mut rejected = vec![true; text.len() + 1];
        self.run(cx, start, text, &mut |length| {
            rejected.get_mut(length).map(|at| *at = false).is_some()
        })?;
        Ok(rejected)
    }

    /// The length of the longest or shortest match at the text's start (or end, if backwards).
    pub(crate) fn anchored(
        &self,
        cx: &Context,
        text: &[u8],
        longest: bool,
    ) -> Result<Option<usize>, Halt> {
        if let Some(literal) = &self.literal {
            let found = if self.syntax.backwards {
                text.ends_with(literal)
            } else {
                text.starts_with(literal)
            };
            return Ok(found.then_some(literal.len()));
        }
        let mut best = None;
        self.run(cx, self.start, text, &mut |length| {
            best = Some(length);
            longest
        })?;
        Ok(best)
    }

    pub(crate) fn matches(&self, cx: &Context, text: &[u8]) -> Result<bool, Halt> {
        Ok(self.anchored(cx, text, true)? == Some(text.len()))
    }

    /// The start and length of the leftmost longest match.
    pub(crate) fn search(&self, cx: &Context, text: &[u8]) -> Result<Option<(usize, usize)>, Halt> {
        if let Some(literal) = &self.literal {
            return Ok(memmem::find(text, literal).map(|start| (start, literal.len())));
        }
        let mut start = 0;
        loop {
            if start % 256 >= 252 {
                cx.check()?;
            }
            let next = self.encoding.first(text.after(start));
            let hopeless = match (self.states.get(self.start), next) {
                (Some(State::Take(test, _)), Some((unit, _))) => {
                    !test.accepts(unit, fold(unit, self.syntax.ignore_case))
                }
                _ => false,
            };
            if !hopeless && let Some(length) = self.anchored(cx, text.after(start), true)? {
                return Ok(Some((start, length)));
            }
            match next {
                Some((_, width)) if !self.starts_with_star => start += width,
                _ => return Ok(None),
            }
        }
    }
}
