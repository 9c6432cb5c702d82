//! Regular languages over bytes, with intersection and complement.
//!
//! A language's automaton is built lazily from its derivatives: the state after a byte is the
//! language of what may still follow. Equal expressions are stored once, so rules share states.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};
use std::rc::Rc;

/// The states that one search may visit.
pub(super) const MAX_STATES: usize = 100_000;
/// The steps that a whole comparison may take, which bounds its time and memory.
pub(super) const MAX_STEPS: usize = 20_000_000;

/// The limits were reached, so the answer is not known.
#[derive(Debug)]
pub(super) struct TooLarge;

/// A language, by its number in an [`Automata`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Language(u32);

pub(super) const NOTHING: Language = Language(0);
pub(super) const EVERYTHING: Language = Language(1);
/// The empty text alone.
pub(super) const EMPTY: Language = Language(2);

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Bytes([u128; 2]);

impl Bytes {
    fn with(self, byte: u8) -> Bytes {
        let bit = 1 << (byte % 128);
        self.union(Bytes(if byte < 128 { [bit, 0] } else { [0, bit] }))
    }

    fn has(self, byte: u8) -> bool {
        self.with(byte) == self
    }

    fn union(self, other: Bytes) -> Bytes {
        Bytes([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }

    /// This set or its complement, whichever is smaller.
    fn minority(self) -> Bytes {
        let count: u32 = self.0.iter().map(|half| half.count_ones()).sum();
        if count < 128 {
            self
        } else {
            Bytes(self.0.map(|half| !half))
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Expression {
    Empty,
    One(Rc<Bytes>),
    Then(Language, Language),
    Repeat(Language),
    Not(Language),
    Any(Rc<[Language]>),
    All(Rc<[Language]>),
}

#[derive(Clone)]
struct State {
    expression: Expression,
    accepts: bool,
    /// All other bytes lead to one and the same state.
    special: Bytes,
}

type Map<K, V> = HashMap<K, V, BuildHasherDefault<NumberHasher>>;

/// The keys are numbers of our own making, for which SipHash would be most of the work.
#[derive(Default)]
struct NumberHasher(u64);

impl Hasher for NumberHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u32(byte.into()));
    }

    fn write_u32(&mut self, number: u32) {
        self.0 = (self.0.rotate_left(23) ^ u64::from(number)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0 ^ self.0 >> 32
    }
}

pub(super) struct Automata {
    states: Vec<State>,
    numbers: Map<Expression, Language>,
    /// By state and byte, where 256 is every byte that is not special.
    transitions: Map<(Language, u32), Language>,
    /// All bytes, those that read best in an example first.
    alphabet: Rc<[u8]>,
    steps: usize,
}

impl Automata {
    pub(super) fn new() -> Automata {
        let mut alphabet: Vec<u8> = (0..=255).collect();
        alphabet.sort_by_key(|&it| {
            (
                it != b'x',
                !it.is_ascii_lowercase(),
                !it.is_ascii_alphanumeric(),
                !it.is_ascii_graphic(),
                it < 32,
            )
        });
        let mut automata = Automata {
            states: Vec::new(),
            numbers: Map::default(),
            transitions: Map::default(),
            alphabet: alphabet.into(),
            steps: 0,
        };
        for constant in [
            Expression::Any([].into()),
            Expression::All([].into()),
            Expression::Empty,
        ] {
            automata.store(constant);
        }
        automata
    }

    #[expect(
        clippy::indexing_slicing,
        reason = "only `store` makes a `Language`, as an index"
    )]
    fn state(&self, language: Language) -> &State {
        &self.states[language.0 as usize]
    }

    fn store(&mut self, expression: Expression) -> Language {
        if let Some(&known) = self.numbers.get(&expression) {
            return known;
        }
        let accepts = |it: &Language| self.state(*it).accepts;
        let special = |parts: &[Language]| {
            parts.iter().fold(Bytes::default(), |all, it| {
                all.union(self.state(*it).special)
            })
        };
        let (accepts, special) = match &expression {
            Expression::Empty => (true, Bytes::default()),
            Expression::One(bytes) => (false, bytes.minority()),
            Expression::Then(first, second) if accepts(first) => {
                (accepts(second), special(&[*first, *second]))
            }
            Expression::Then(first, _) => (false, special(&[*first])),
            Expression::Repeat(inner) => (true, special(&[*inner])),
            Expression::Not(inner) => (!accepts(inner), special(&[*inner])),
            Expression::Any(parts) => (parts.iter().any(accepts), special(parts)),
            Expression::All(parts) => (parts.iter().all(accepts), special(parts)),
        };
        // A new state costs memory, so it counts for more than a step.
        self.steps += 16;
        let language = Language(self.states.len() as u32);
        self.states.push(State {
            expression: expression.clone(),
            accepts,
            special,
        });
        self.numbers.insert(expression, language);
        language
    }

    /// One byte for which `has` holds.
    pub(super) fn one(&mut self, has: impl Fn(u8) -> bool) -> Language {
        let bytes = (0..=255)
            .filter(|&byte| has(byte))
            .fold(Bytes::default(), Bytes::with);
        self.store(Expression::One(bytes.into()))
    }

    /// `text`, and then `rest`.
    pub(super) fn text(&mut self, text: &[u8], rest: Language) -> Language {
        text.iter().rev().fold(rest, |rest, &byte| {
            let byte = self.store(Expression::One(Bytes::default().with(byte).into()));
            self.then(byte, rest)
        })
    }

    /// The same, with each ASCII letter in either case.
    pub(super) fn text_in_any_case(&mut self, text: &[u8], rest: Language) -> Language {
        text.iter().rev().fold(rest, |rest, byte| {
            let both = Bytes::default()
                .with(byte.to_ascii_lowercase())
                .with(byte.to_ascii_uppercase());
            let byte = self.store(Expression::One(both.into()));
            self.then(byte, rest)
        })
    }

    /// Any number of bytes for which `has` holds, and then `rest`.
    pub(super) fn run(&mut self, has: impl Fn(u8) -> bool, rest: Language) -> Language {
        let one = self.one(has);
        self.repeat(one, rest)
    }

    /// `inner` any number of times, and then `rest`.
    pub(super) fn repeat(&mut self, inner: Language, rest: Language) -> Language {
        let repeated = self.store(Expression::Repeat(inner));
        self.then(repeated, rest)
    }

    pub(super) fn then(&mut self, first: Language, second: Language) -> Language {
        let absorbs =
            |it| it == EVERYTHING || matches!(self.state(it).expression, Expression::Repeat(_));
        match (first, second, &self.state(second).expression) {
            (NOTHING, ..) | (_, NOTHING, _) => NOTHING,
            (EMPTY, only, _) | (only, EMPTY, _) => only,
            (_, EVERYTHING, _) if self.state(first).accepts => EVERYTHING,
            (_, _, Expression::Then(next, _)) if *next == first && absorbs(first) => second,
            _ => self.store(Expression::Then(first, second)),
        }
    }

    pub(super) fn not(&mut self, language: Language) -> Language {
        match (language, &self.state(language).expression) {
            (NOTHING, _) => EVERYTHING,
            (EVERYTHING, _) => NOTHING,
            (_, Expression::Not(inner)) => *inner,
            _ => self.store(Expression::Not(language)),
        }
    }

    pub(super) fn any(&mut self, parts: &[Language]) -> Language {
        self.combine(parts, true)
    }

    pub(super) fn all(&mut self, parts: &[Language]) -> Language {
        self.combine(parts, false)
    }

    pub(super) fn without(&mut self, language: Language, removed: Language) -> Language {
        let kept = self.not(removed);
        self.all(&[language, kept])
    }

    /// Flat, in order and without repeats, which is what keeps the number of states finite.
    fn combine(&mut self, parts: &[Language], any: bool) -> Language {
        let absorbing = if any { EVERYTHING } else { NOTHING };
        let mut flat = Vec::with_capacity(parts.len());
        for &part in parts {
            match (&self.state(part).expression, any) {
                _ if part == absorbing => return absorbing,
                (Expression::Any(inner), true) | (Expression::All(inner), false) => {
                    flat.extend_from_slice(inner)
                }
                _ => flat.push(part),
            }
        }
        self.steps += parts.len().max(flat.len());
        flat.sort_unstable();
        flat.dedup();
        let is_opposed = |it: &Language| matches!(self.state(*it).expression, Expression::Not(inner) if flat.binary_search(&inner).is_ok());
        match flat.as_slice() {
            _ if flat.iter().any(is_opposed) => absorbing,
            [only] => *only,
            _ if any => self.store(Expression::Any(flat.into())),
            _ => self.store(Expression::All(flat.into())),
        }
    }

    /// What may follow `byte`.
    fn step(&mut self, language: Language, byte: u8) -> Language {
        let state = self.state(language);
        let key = (
            language,
            if state.special.has(byte) {
                byte.into()
            } else {
                256
            },
        );
        if let Some(&known) = self.transitions.get(&key) {
            return known;
        }
        let next = match state.expression.clone() {
            Expression::One(bytes) if bytes.has(byte) => return EMPTY,
            Expression::One(_) | Expression::Empty => return NOTHING,
            Expression::Then(first, second) => {
                let begun = self.step(first, byte);
                let mut ways = vec![self.then(begun, second)];
                if self.state(first).accepts {
                    ways.push(self.step(second, byte));
                }
                self.any(&ways)
            }
            Expression::Repeat(inner) => {
                let begun = self.step(inner, byte);
                self.then(begun, language)
            }
            Expression::Not(inner) => {
                let inner = self.step(inner, byte);
                self.not(inner)
            }
            ref both @ (Expression::Any(ref parts) | Expression::All(ref parts)) => {
                let parts: Vec<Language> =
                    parts.iter().map(|&part| self.step(part, byte)).collect();
                self.combine(&parts, matches!(both, Expression::Any(_)))
            }
        };
        self.steps += 2;
        self.transitions.insert(key, next);
        next
    }

    /// What may follow `text`.
    pub(super) fn after(&mut self, mut language: Language, text: &[u8]) -> Language {
        for &byte in text {
            if language == NOTHING || language == EVERYTHING {
                break;
            }
            language = self.step(language, byte);
        }
        language
    }

    pub(super) fn holds(&mut self, language: Language, text: &[u8]) -> bool {
        let rest = self.after(language, text);
        self.state(rest).accepts
    }

    /// A shortest text in the language, by a breadth-first search of its automaton.
    pub(super) fn shortest(&mut self, language: Language) -> Result<Option<Vec<u8>>, TooLarge> {
        let mut came_from: Map<Language, Option<(Language, u8)>> = Map::default();
        came_from.insert(language, None);
        let mut queue = VecDeque::from([language]);
        let alphabet = Rc::clone(&self.alphabet);
        while let Some(here) = queue.pop_front() {
            let State {
                accepts, special, ..
            } = *self.state(here);
            if accepts {
                let back = |state| came_from.get(&state).copied().flatten();
                let mut text: Vec<u8> = std::iter::successors(back(here), |(from, _)| back(*from))
                    .map(|(_, byte)| byte)
                    .collect();
                text.reverse();
                return Ok(Some(text));
            }
            if came_from.len() > MAX_STATES || self.steps > MAX_STEPS {
                return Err(TooLarge);
            }
            let ordinary = alphabet.iter().find(|&&byte| !special.has(byte));
            for &byte in ordinary
                .into_iter()
                .chain(alphabet.iter().filter(|&&byte| special.has(byte)))
            {
                let next = self.step(here, byte);
                self.steps += 1;
                if let Entry::Vacant(unseen) = came_from.entry(next) {
                    unseen.insert(Some((here, byte)));
                    queue.push_back(next);
                }
            }
        }
        Ok(None)
    }
}
