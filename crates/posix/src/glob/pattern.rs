//! Glob patterns, extended ones too, matched without backtracking.
//!
//! A pattern becomes a small automaton whose states all advance together, so a match takes time
//! proportional to the pattern times the text.

use memchr::memmem;

use super::parse::Reader;
use super::{Node, Syntax, Test, fold, has_magic, unescape};
use crate::Budget;
use crate::text::{Cut, Encoding};

enum State {
    Accept,
    /// Takes a character, then goes on at that state.
    Take(Test, usize),
    /// Goes on at all of these.
    Fork(Vec<usize>),
    /// Takes any text that the automaton at the first state does not accept.
    Except(usize, usize),
}

/// A compiled pattern.
pub struct Pattern {
    /// The only text that matches, if there is only one.
    literal: Option<Vec<u8>>,
    states: Vec<State>,
    start: usize,
    syntax: Syntax,
    encoding: Encoding,
    starts_with_star: bool,
    /// Whether it names a leading dot outright, as a hidden file needs.
    pub names_dot: bool,
}

impl Pattern {
    /// About how many bytes [`Pattern::new`] takes for this text.
    pub fn size(text: &[u8], syntax: Syntax) -> usize {
        match syntax.ignore_case || has_magic(text, syntax.extended) {
            true => text.len().saturating_mul(2 * size_of::<State>()),
            false => 0,
        }
    }

    /// `None` if the groups are nested too deeply, or the budget has run out.
    pub fn new(
        budget: &impl Budget,
        text: &[u8],
        syntax: Syntax,
        encoding: Encoding,
    ) -> Option<Pattern> {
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
            return Some(pattern);
        }
        let mut reader = Reader {
            may_go_on: &|| budget.check().is_ok(),
            text,
            syntax,
            encoding,
        };
        let nodes = reader.sequence(0, 0)?;
        pattern.starts_with_star = matches!(nodes.first(), Some(Node::Star));
        pattern.names_dot = names_dot(&nodes);
        pattern.states.push(State::Accept);
        pattern.start = pattern.build(&nodes, 0);
        Some(pattern)
    }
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
    fn run<B: Budget>(
        &self,
        budget: &B,
        start: usize,
        text: &[u8],
        found: &mut dyn FnMut(usize) -> bool,
    ) -> Result<(), B::Stop> {
        let mut visited = vec![usize::MAX; self.states.len()];
        let (mut pending, mut takers) = (vec![start], Vec::new());
        // For each state that follows a `!(...)`, the lengths at which it is entered.
        let mut resumed: Vec<(usize, Vec<bool>, B::Memory)> = Vec::new();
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
                        let outside = self.non_matches(budget, inner, rest)?;
                        if !resumed.iter().any(|row| row.0 == next) {
                            resumed.push((
                                next,
                                vec![false; text.len() + 1],
                                budget.reserve(text.len())?,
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
                budget.check()?;
            }
            length += width;
        }
    }

    /// For each length, whether the automaton at `start` rejects that much of the text.
    fn non_matches<B: Budget>(
        &self,
        budget: &B,
        start: usize,
        text: &[u8],
    ) -> Result<Vec<bool>, B::Stop> {
        let _memory = budget.reserve(2 * text.len())?;
        let mut rejected = vec![true; text.len() + 1];
        self.run(budget, start, text, &mut |length| {
            rejected.get_mut(length).map(|at| *at = false).is_some()
        })?;
        Ok(rejected)
    }

    /// The length of the longest or shortest match at the text's start (or end, if backwards).
    pub fn anchored<B: Budget>(
        &self,
        budget: &B,
        text: &[u8],
        longest: bool,
    ) -> Result<Option<usize>, B::Stop> {
        if let Some(literal) = &self.literal {
            let found = if self.syntax.backwards {
                text.ends_with(literal)
            } else {
                text.starts_with(literal)
            };
            return Ok(found.then_some(literal.len()));
        }
        let mut best = None;
        self.run(budget, self.start, text, &mut |length| {
            best = Some(length);
            longest
        })?;
        Ok(best)
    }

    /// Whether it matches all of the text.
    pub fn matches<B: Budget>(&self, budget: &B, text: &[u8]) -> Result<bool, B::Stop> {
        Ok(self.anchored(budget, text, true)? == Some(text.len()))
    }

    /// The start and length of the leftmost longest match.
    pub fn search<B: Budget>(
        &self,
        budget: &B,
        text: &[u8],
    ) -> Result<Option<(usize, usize)>, B::Stop> {
        if let Some(literal) = &self.literal {
            return Ok(memmem::find(text, literal).map(|start| (start, literal.len())));
        }
        let mut start = 0;
        loop {
            if start % 256 >= 252 {
                budget.check()?;
            }
            let next = self.encoding.first(text.after(start));
            let hopeless = match (self.states.get(self.start), next) {
                (Some(State::Take(test, _)), Some((unit, _))) => {
                    !test.accepts(unit, fold(unit, self.syntax.ignore_case))
                }
                _ => false,
            };
            if !hopeless && let Some(length) = self.anchored(budget, text.after(start), true)? {
                return Ok(Some((start, length)));
            }
            match next {
                Some((_, width)) if !self.starts_with_star => start += width,
                _ => return Ok(None),
            }
        }
    }
}
