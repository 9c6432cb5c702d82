//! A lazy DFA that says where the earliest match ends.
//!
//! It matches a superset where the pattern has back-references or look-around, and gives up at a
//! byte beyond ASCII where the answer needs Unicode. The backtracker then decides that line.

use std::cell::RefCell;

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::look::LookMatcher;
use regex_automata::{Input, MatchErrorKind};
use regex_syntax::hir::{
    self, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, Repetition,
};

use super::Options;
use super::class::{ByteSet, Class, Wide};
use super::tree::{Look, Nesting, Node, UNBOUNDED};

const MAX_AUTOMATON_BYTES: usize = 64 << 20;

pub enum Scan {
    Nothing,
    /// A match ends here.
    Match(usize),
    /// No match ends before this position. From there on the backtracker must decide.
    Unsure(usize),
}

pub struct Dfa {
    automaton: DFA,
    cache: RefCell<Cache>,
    exact: bool,
}

impl Dfa {
    pub fn build(tree: &Node, options: Options) -> Option<Dfa> {
        let mut translator = Translator {
            options,
            exact: true,
            needs_unicode: false,
        };
        let hir = translator.translate(tree);
        let mut looks = LookMatcher::new();
        looks.set_line_terminator(translator.newline());
        let nfa_config = thompson::Config::new()
            .utf8(false)
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(MAX_AUTOMATON_BYTES))
            .look_matcher(looks);
        let nfa = thompson::Compiler::new()
            .configure(nfa_config)
            .build_from_hir(&hir)
            .ok()?;
        let mut config = DFA::config()
            .cache_capacity(MAX_AUTOMATON_BYTES / 2)
            .skip_cache_capacity_check(true);
        if translator.needs_unicode && !options.bytes {
            config = (0x80..=0xff).fold(config, |config, byte| config.quit(byte, true));
        }
        let automaton = DFA::builder().configure(config).build_from_nfa(nfa).ok()?;
        Some(Dfa {
            cache: RefCell::new(automaton.create_cache()),
            automaton,
            exact: translator.exact,
        })
    }

    /// Scans `text` from `start`, which must be the start of a line.
    pub fn scan(&self, text: &[u8], start: usize) -> Scan {
        let input = Input::new(text.get(start..).unwrap_or_default()).earliest(true);
        match self
            .automaton
            .try_search_fwd(&mut self.cache.borrow_mut(), &input)
        {
            Ok(None) => Scan::Nothing,
            Ok(Some(found)) if self.exact => Scan::Match(start + found.offset()),
            Ok(Some(found)) => Scan::Unsure(start + found.offset()),
            Err(error) => match error.kind() {
                MatchErrorKind::Quit { offset, .. } => Scan::Unsure(start + offset),
                _ => Scan::Unsure(start),
            },
        }
    }
}

struct Translator {
    options: Options,
    exact: bool,
    needs_unicode: bool,
}

impl Translator {
    fn newline(&self) -> u8 {
        self.options
            .line_terminator
            .or(self.options.multi_line)
            .unwrap_or(b'\n')
    }

    fn translate(&mut self, node: &Node) -> Hir {
        match node {
            Node::Byte(byte) if self.options.line_terminator == Some(*byte) => Hir::fail(),
            Node::Byte(byte) => Hir::literal([*byte]),
            Node::Letter(letter) => {
                self.bytes(Class::of_bytes(&[*letter, letter.to_ascii_uppercase()]).bytes)
            }
            Node::Class(class) => self.class(class),
            Node::Look(look) => self.look(*look),
            Node::Sequence(parts) => {
                Hir::concat(parts.iter().map(|part| self.translate(part)).collect())
            }
            Node::Either(branches) => Hir::alternation(
                branches
                    .iter()
                    .map(|branch| self.translate(branch))
                    .collect(),
            ),
            Node::Repeat { body, min, max, .. } => repeat(self.translate(body), *min, *max),
            Node::Group(_, body) => self.translate(body),
            Node::ResetStart => Hir::empty(),
            Node::Backref { .. } => self.loosely(repeat(self.bytes(ByteSet::ALL), 0, UNBOUNDED)),
            Node::Nested(Nesting::Atomic, body) => {
                let body = self.translate(body);
                self.loosely(body)
            }
            Node::Nested(..) => self.loosely(Hir::empty()),
        }
    }

    fn loosely(&mut self, superset: Hir) -> Hir {
        self.exact = false;
        superset
    }

    fn bytes(&self, set: ByteSet) -> Hir {
        let members = (0..=u8::MAX)
            .filter(|&byte| set.contains(byte) && self.options.line_terminator != Some(byte));
        Hir::class(hir::Class::Bytes(ClassBytes::new(
            members.map(|byte| ClassBytesRange::new(byte, byte)),
        )))
    }

    fn class(&mut self, class: &Class) -> Hir {
        let narrow = self.bytes(class.bytes);
        self.needs_unicode |= matches!(class.wide, Wide::Some { .. });
        if !matches!(class.wide, Wide::All) {
            return narrow;
        }
        let wide = ClassUnicode::new([ClassUnicodeRange::new('\u{80}', char::MAX)]);
        Hir::alternation(vec![narrow, Hir::class(hir::Class::Unicode(wide))])
    }

    fn look(&mut self, look: Look) -> Hir {
        let by_line = self.options.line_terminator.is_some();
        let about_words = match look {
            Look::Start => {
                return Hir::look(if by_line {
                    hir::Look::StartLF
                } else {
                    hir::Look::Start
                });
            }
            Look::End => {
                return Hir::look(if by_line {
                    hir::Look::EndLF
                } else {
                    hir::Look::End
                });
            }
            Look::LineStart(newline) if newline == self.newline() => {
                return Hir::look(hir::Look::StartLF);
            }
            Look::LineEnd(newline) if newline == self.newline() => {
                return Hir::look(hir::Look::EndLF);
            }
            Look::LineStart(_) | Look::LineEnd(_) | Look::EndOrFinalNewline => {
                return self.loosely(Hir::empty());
            }
            Look::Boundary => hir::Look::WordAscii,
            Look::NotBoundary => hir::Look::WordAsciiNegate,
            Look::WordStart => hir::Look::WordStartAscii,
            Look::WordEnd => hir::Look::WordEndAscii,
            Look::NoWordBefore => hir::Look::WordStartHalfAscii,
            Look::NoWordAfter => hir::Look::WordEndHalfAscii,
        };
        self.needs_unicode = true;
        Hir::look(about_words)
    }
}

fn repeat(body: Hir, min: u32, max: u32) -> Hir {
    Hir::repetition(Repetition {
        min,
        max: (max != UNBOUNDED).then_some(max),
        greedy: true,
        sub: Box::new(body),
    })
}
