//! Regular expressions as grep, sed, find, awk, jq and bash read them, over bytes that need not be UTF-8.
//!
//! A pattern is parsed to a tree, and up to three engines answer from it, cheapest first:
//!
//! - `literals` looks for text that every match must hold. For plain text it is the whole answer.
//! - `dfa`, regex-automata's lazy DFA, says whether a line matches. It is built only once the
//!   input has proved long enough to pay for it.
//! - `backtrack` finds the bounds and the groups. It gives POSIX's leftmost-longest match,
//!   back-references and look-around, and needs no Unicode table, which keeps the modules small.

mod backtrack;
mod bounded;
mod class;
mod dfa;
mod lines;
mod literals;
mod needle;
mod oniguruma;
mod perl;
mod posix;
mod program;
#[cfg(test)]
mod tests;
mod tree;

use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::ops::Range;

pub use bounded::Bounded;
pub use lines::Lines;
pub use posix::{BARE_CLASS, TOO_BIG};

use crate::text;
use backtrack::{Goal, Scratch, UNSET};
use dfa::Dfa;
use literals::{Literals, MAX_LITERALS};
use program::{Program, Rules};
use tree::{Look, Node, Parsed};

/// How many steps the backtracker takes before a DFA is worth building.
const STEPS_BEFORE_DFA: usize = 20_000;

/// The grammar of a pattern. The tools differ in their escapes and in what they forgive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// Plain text, as for `grep -F`.
    Fixed,
    /// A POSIX basic expression with GNU's extensions, as for grep and expr.
    Basic,
    /// A POSIX extended expression, as for `grep -E`: a stray `{`, `*` or `)` is no error.
    Extended,
    /// [`Syntax::Basic`] with sed's escapes, such as `\n`, `\t` and `\x41`.
    SedBasic,
    /// An extended expression with sed's escapes, where a stray operator is an error.
    SedExtended,
    /// An extended expression with awk's escapes (`\n`, `\/`, `\101`, `\y`), also in brackets.
    Awk,
    /// The default of `find -regex`: `+` and `?` are bare, groups and `\|` are escaped.
    Emacs,
    /// An extended expression as `[[ =~ ]]` reads it: no escapes, and only a stray `)` is no error.
    Bash,
}

/// What a match must cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    /// Any part of the text.
    #[default]
    Anywhere,
    /// A part with no word character on either side.
    Word,
    /// All of the text.
    Whole,
}

/// How to match. The default is case-sensitive UTF-8, in which a newline is an ordinary character.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Letters match in either case.
    pub ignore_case: bool,
    /// Each byte is a character, as under `LC_ALL=C`.
    pub bytes: bool,
    /// `^` and `$` also match beside this byte, and `.` does not match it.
    pub multi_line: Option<u8>,
    /// The byte that ends a line for [`Regex::lines`]. Other searches must then get single lines.
    pub line_terminator: Option<u8>,
    /// What a match must cover.
    pub extent: Extent,
}

/// Why a pattern is malformed, in the words of glibc or PCRE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(&'static str);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0)
    }
}

impl std::error::Error for Error {}

/// Where a match and its groups lie. Reuse one between searches.
#[derive(Clone, Debug, Default)]
pub struct Captures(Vec<usize>);

impl Captures {
    /// The range of group `index`, if it took part. Group 0 is the whole match.
    pub fn get(&self, index: usize) -> Option<Range<usize>> {
        let (start, end) = (*self.0.get(2 * index)?, *self.0.get(2 * index + 1)?);
        (start <= end && end != UNSET).then_some(start..end)
    }
}

fn unwatched(_steps: usize, _bytes: usize) -> bool {
    true
}

/// A compiled pattern.
pub struct Regex {
    tree: Node,
    options: Options,
    names: Vec<(Vec<u8>, usize)>,
    stray_repeats: Vec<u8>,
    literals: Option<Literals>,
    /// Sorted. Where these are the only texts that match, they stand in for the tree.
    whole_texts: Option<Vec<Vec<u8>>>,
    program: Program,
    scratch: RefCell<Scratch>,
    dfa: OnceCell<Option<Box<Dfa>>>,
}

impl Regex {
    /// Compiles `pattern`, to match leftmost-longest.
    pub fn new(pattern: &[u8], syntax: Syntax, options: Options) -> Result<Regex, Error> {
        Regex::any_of(&[pattern], syntax, options)
    }

    /// Compiles patterns of which any may match. With none, nothing matches.
    pub fn any_of(patterns: &[&[u8]], syntax: Syntax, options: Options) -> Result<Regex, Error> {
        let is_plain = |pattern: &&[u8]| {
            syntax == Syntax::Fixed || !pattern.iter().any(|byte| br"\.[*^$+?(){|".contains(byte))
        };
        let is_list = options.extent == Extent::Whole
            && !options.ignore_case
            && patterns.len() > MAX_LITERALS;
        if is_list && patterns.iter().all(is_plain) {
            let mut texts = Vec::from_iter(patterns.iter().map(|pattern| pattern.to_vec()));
            texts.sort_unstable();
            return Ok(Regex {
                whole_texts: Some(texts),
                ..Regex::any_of(&[], syntax, options)?
            });
        }
        let (mut groups, mut stray_repeats) = (0, Vec::new());
        let mut branches = Vec::with_capacity(patterns.len());
        for pattern in patterns {
            let parsed = posix::parse(pattern, syntax, options)?;
            groups = groups.max(parsed.groups);
            stray_repeats.extend(parsed.stray_repeats);
            branches.push(parsed.tree);
        }
        let parsed = Parsed {
            tree: Node::either(branches),
            groups,
            names: Vec::new(),
            stray_repeats,
        };
        Regex::build(parsed, options, Rules::POSIX)
    }

    /// Compiles a Perl-compatible pattern, in which the first alternative that matches wins.
    pub fn perl(pattern: &[u8], options: Options) -> Result<Regex, Error> {
        let rules = Rules {
            longest: false,
            unicode_words: false,
            ..Rules::POSIX
        };
        Regex::build(perl::parse(pattern, options, None)?, options, rules)
    }

    /// Compiles Perl's syntax as jq reads it, where classes and words take in every script.
    /// With `not_empty`, searches pass over empty matches, but [`Regex::is_match`] may not.
    pub fn oniguruma(pattern: &[u8], options: Options, not_empty: bool) -> Result<Regex, Error> {
        let parsed = perl::parse(pattern, options, Some(oniguruma::class))?;
        Regex::build(
            parsed,
            options,
            Rules {
                longest: false,
                not_empty,
                ..Rules::POSIX
            },
        )
    }

    fn build(parsed: Parsed, options: Options, rules: Rules) -> Result<Regex, Error> {
        let between =
            |before, tree, after| Node::sequence(vec![Node::Look(before), tree, Node::Look(after)]);
        let tree = match options.extent {
            Extent::Anywhere => parsed.tree,
            Extent::Word => between(Look::NoWordBefore, parsed.tree, Look::NoWordAfter),
            Extent::Whole => between(Look::Start, parsed.tree, Look::End),
        };
        Ok(Regex {
            literals: Literals::of(&tree, options.line_terminator),
            program: Program::compile(&tree, parsed.groups, !options.bytes, rules)?,
            whole_texts: None,
            names: parsed.names,
            stray_repeats: parsed.stray_repeats,
            tree,
            options,
            scratch: RefCell::default(),
            dfa: OnceCell::new(),
        })
    }

    /// The number of groups, not counting the whole match.
    pub fn groups(&self) -> usize {
        self.program.groups
    }

    /// Each `*`, `+`, `?` or `{` that [`Syntax::Extended`] let pass with nothing to repeat.
    pub fn stray_repeats(&self) -> &[u8] {
        &self.stray_repeats
    }

    /// The number of the group called `name`.
    pub fn group_named(&self, name: &[u8]) -> Option<usize> {
        let found = self.names.iter().find(|(known, _)| known == name);
        found.map(|&(_, index)| index)
    }

    /// The name of a group.
    pub fn group_name(&self, group: usize) -> Option<&[u8]> {
        self.names
            .iter()
            .find(|(_, index)| *index == group)
            .map(|(name, _)| name.as_slice())
    }

    /// Whether the pattern matches anywhere in `text`.
    pub fn is_match(&self, text: &[u8]) -> bool {
        if let Some(literals) = self.literals.as_ref().filter(|literals| !literals.folded) {
            let found = literals.occur_in(text);
            if !found || literals.exact {
                return found;
            }
        }
        self.confirm(text)
    }

    /// The first match in `text`.
    pub fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        self.find_at(text, 0)
    }

    /// The first match that starts at or after `start`. Anchors still see all of `text`.
    pub fn find_at(&self, text: &[u8], start: usize) -> Option<Range<usize>> {
        if let Some(literal) = self.literals.as_ref().and_then(Literals::single) {
            let at = start + literal.find(text.get(start..)?)?;
            if self.is_plain_text() {
                return Some(at..at + literal.len());
            }
        } else if self.whole_texts.is_some() {
            return (start == 0 && self.confirm(text)).then_some(0..text.len());
        } else if start == 0
            && self
                .literals
                .as_ref()
                .is_some_and(|literals| !literals.folded && !literals.occur_in(text))
        {
            return None;
        }
        self.scratch
            .borrow_mut()
            .search(&self.program, text, start, Goal::Best, &mut unwatched)
    }

    /// Like [`Regex::find_at`], and records the groups in `captures`.
    pub fn captures_at(
        &self,
        text: &[u8],
        start: usize,
        captures: &mut Captures,
    ) -> Option<Range<usize>> {
        let found = self.find_at(text, start)?;
        captures.0.clear();
        captures.0.extend([found.start, found.end]);
        if self.groups() > 0 {
            let scratch = self.scratch.borrow();
            captures
                .0
                .extend(scratch.best.iter().skip(2).take(2 * self.groups()));
        }
        Some(found)
    }

    /// Every match, as `s///g` counts them: an empty match next to the one before it is left out.
    pub fn find_iter<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let (mut start, mut last_end) = (0, None);
        std::iter::from_fn(move || {
            loop {
                let found = self.find_at(text, start)?;
                start = self.resume_after(text, &found);
                if !found.is_empty() || last_end != Some(found.end) {
                    last_end = Some(found.end);
                    return Some(found);
                }
            }
        })
    }

    /// Where to search for the match after `found`: at its end, or a character on if it is empty.
    pub fn resume_after(&self, text: &[u8], found: &Range<usize>) -> usize {
        match found.is_empty() {
            false => found.end,
            true if self.options.bytes => found.end + 1,
            true => found.end + text::char_at(text, found.end).map_or(1, char::len_utf8),
        }
    }

    /// Prepares to find the matching lines of `buffer`, without looking at each line in turn.
    pub fn lines<'a>(&'a self, buffer: &'a [u8]) -> Lines<'a> {
        Lines::new(self, buffer)
    }

    fn is_plain_text(&self) -> bool {
        self.groups() == 0
            && self
                .literals
                .as_ref()
                .is_some_and(|literals| literals.exact)
    }

    /// Whether the pattern matches, without asking the literals.
    fn confirm(&self, text: &[u8]) -> bool {
        if let Some(texts) = &self.whole_texts {
            return texts
                .binary_search_by(|known| known.as_slice().cmp(text))
                .is_ok();
        }
        match self.dfa_for(text.len()).map(|dfa| dfa.scan(text, 0)) {
            Some(dfa::Scan::Nothing) => false,
            Some(dfa::Scan::Match(_)) => true,
            Some(dfa::Scan::Unsure(_)) | None => self.backtracks_to_match(text),
        }
    }

    fn backtracks_to_match(&self, text: &[u8]) -> bool {
        self.scratch
            .borrow_mut()
            .search(&self.program, text, 0, Goal::Any, &mut unwatched)
            .is_some()
    }

    /// The DFA, if the work done so far and the `upcoming` bytes justify having one.
    fn dfa_for(&self, upcoming: usize) -> Option<&Dfa> {
        if self.whole_texts.is_some()
            || self.dfa.get().is_none()
                && self.scratch.borrow().work.saturating_add(upcoming) < STEPS_BEFORE_DFA
        {
            return None;
        }
        self.dfa
            .get_or_init(|| Dfa::build(&self.tree, self.options).map(Box::new))
            .as_deref()
    }
}
