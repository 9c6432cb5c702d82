//! The parser's state, its entry points, and reading bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::error::Result;
use crate::quoting::Mode;
use crate::{Assigned, Element, Error, ErrorKind, HereDocument, List, Part, Text, Word};

/// How deep commands, quotes and expansions may nest. A `$(...)` takes two levels.
pub const MAX_DEPTH: usize = 150;

/// Alias names with their replacements.
pub type Aliases = BTreeMap<Vec<u8>, Vec<u8>>;

/// About what a node takes in memory, spare capacity included.
const NODE_WEIGHT: usize = 256;

const KEYWORDS: [&str; 22] = [
    "if", "then", "else", "elif", "fi", "case", "esac", "for", "select", "while", "until", "do",
    "done", "in", "function", "time", "{", "}", "!", "[[", "]]", "coproc",
];

/// Whether bash reserves this word.
pub fn is_keyword(word: &[u8]) -> bool {
    KEYWORDS.iter().any(|keyword| keyword.as_bytes() == word)
}

/// Whether this can name a variable.
pub fn is_name(text: &[u8]) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

/// The length of the variable name that `text` starts with.
pub(crate) fn name_length(text: &[u8]) -> usize {
    if text.first().is_some_and(u8::is_ascii_digit) {
        return 0;
    }
    text.iter().take_while(|&&byte| is_name_byte(byte)).count()
}

pub(crate) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub(crate) fn ends_word(byte: u8) -> bool {
    matches!(
        byte,
        b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'<' | b'>' | b'(' | b')'
    )
}

/// Parses a whole script, with extended patterns accepted and no aliases.
pub fn parse(script: &[u8]) -> std::result::Result<List, Error> {
    let mut parser = Parser::new(script);
    parser.set_extglob(true);
    let mut all = List::default();
    while let Some(list) = parser.next_command()? {
        all.items.extend(list.items);
    }
    Ok(all)
}

/// Reads a script one complete command at a time.
pub struct Parser {
    pub(crate) source: Arc<[u8]>,
    pub(crate) position: usize,
    pub(crate) extglob: bool,
    pub(crate) aliases: Option<Arc<Aliases>>,
    /// Aliases being expanded, each with the end of its replacement.
    pub(crate) expanding: Vec<(Vec<u8>, usize)>,
    /// The end of an alias whose trailing blank makes the next word a candidate too.
    pub(crate) alias_chain: Option<usize>,
    /// Here-documents whose bodies start after the next newline.
    pub(crate) pending: Vec<Arc<HereDocument>>,
    /// Where `((` proved to be two parentheses. Trying each only once keeps nesting polynomial.
    pub(crate) not_arithmetic: BTreeSet<usize>,
    /// How many `$(` are open.
    pub(crate) substitutions: usize,
    pub(crate) warnings: Vec<String>,
    pub(crate) weight: usize,
    command_start: usize,
    budget: usize,
    depth: usize,
    /// A position whose line is known, and that line.
    counted: (usize, u32),
}

impl Parser {
    /// Starts at the beginning of `script`.
    pub fn new(script: &[u8]) -> Parser {
        Parser {
            source: script.into(),
            position: 0,
            extglob: false,
            aliases: None,
            expanding: Vec::new(),
            alias_chain: None,
            pending: Vec::new(),
            not_arithmetic: BTreeSet::new(),
            substitutions: 0,
            warnings: Vec::new(),
            weight: 0,
            command_start: 0,
            budget: usize::MAX,
            depth: 0,
            counted: (0, 1),
        }
    }

    /// Gives the current position this line number.
    pub fn set_line(&mut self, line: u32) {
        self.counted = (self.position, line);
    }

    /// Says whether `@(a|b)` and its kin are patterns.
    pub fn set_extglob(&mut self, on: bool) {
        self.extglob = on;
    }

    /// Says which aliases to expand.
    pub fn set_aliases(&mut self, aliases: Option<Arc<Aliases>>) {
        self.aliases = aliases;
    }

    /// Limits the bytes that one command's tree may take.
    pub fn set_budget(&mut self, bytes: usize) {
        self.budget = bytes;
    }

    /// About how many bytes the last tree takes.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// The text that the last command was read from.
    pub fn last_text(&self) -> &[u8] {
        let text = self.source.get(self.command_start..self.position);
        text.unwrap_or_default()
    }

    /// Takes the warnings so far, such as for a here-document that the text's end closed.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// The commands up to the next newline that ends one, or `None` at the end of the text.
    /// After an error, reading resumes on the next line.
    pub fn next_command(&mut self) -> std::result::Result<Option<List>, Error> {
        self.weight = 0;
        self.command_start = self.position;
        self.not_arithmetic.clear();
        let result = self.complete_command();
        if result.is_err() {
            self.pending.clear();
            self.skip_line();
        }
        result
    }

    /// The whole text as one word, in which blanks and operators are ordinary characters.
    pub fn whole_word(&mut self) -> std::result::Result<Word, Error> {
        self.word_in(Mode::Whole)
    }

    /// The whole text as a subscript: like a word, but `<(` starts nothing.
    pub fn whole_subscript(&mut self) -> std::result::Result<Vec<Part>, Error> {
        self.parts(Mode::WholeSubscript)
    }

    /// The whole text as the body of a here-document with an unquoted delimiter.
    pub fn whole_document(&mut self) -> std::result::Result<Vec<Part>, Error> {
        self.parts(Mode::Document)
    }

    /// The whole text as the `(...)` of an array assignment.
    pub fn whole_array(&mut self) -> std::result::Result<Vec<Element>, Error> {
        match self.array()? {
            Assigned::Array(elements) if self.peek().is_none() => Ok(elements),
            _ => Err(self.unexpected()),
        }
    }

    /// A parser for text cut out of this one's, under the same limits.
    pub(crate) fn inner(&mut self, text: &[u8]) -> Parser {
        let mut inner = Parser::new(text);
        self.weight = self.weight.saturating_add(text.len());
        inner.set_line(self.line());
        inner.extglob = self.extglob;
        inner.aliases = self.aliases.clone();
        inner.depth = self.depth + 1;
        inner.weight = self.weight;
        inner.budget = self.budget;
        inner
    }

    pub(crate) fn nested<T>(&mut self, read: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            let message = format!("nested deeper than the limit of {MAX_DEPTH} levels");
            return Err(self.error(ErrorKind::TooDeep, message));
        }
        self.count_node()?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub(crate) fn count_node(&mut self) -> Result<()> {
        self.weight = self.weight.saturating_add(NODE_WEIGHT);
        if self.weight > self.budget {
            return Err(self.error(
                ErrorKind::TooLarge,
                "the command is too large for the memory limit",
            ));
        }
        Ok(())
    }

    pub(crate) fn rest(&self) -> &[u8] {
        self.source.get(self.position..).unwrap_or_default()
    }

    /// The byte `offset` ahead, exactly as written.
    pub(crate) fn raw(&self, offset: usize) -> Option<u8> {
        self.source.get(self.position + offset).copied()
    }

    /// The next byte, after any line continuations.
    pub(crate) fn peek(&mut self) -> Option<u8> {
        while self.raw(0) == Some(b'\\') && self.raw(1) == Some(b'\n') {
            self.position += 2;
        }
        self.raw(0)
    }

    pub(crate) fn eat_byte(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.position += usize::from(found);
        found
    }

    pub(crate) fn eat(&mut self, token: &str) -> bool {
        let start = self.position;
        let found = token.bytes().all(|byte| self.eat_byte(byte));
        if !found {
            self.position = start;
        }
        found
    }

    pub(crate) fn at(&mut self, token: &str) -> bool {
        let start = self.position;
        let found = self.eat(token);
        self.position = start;
        found
    }

    /// Takes `word` if it stands next, unquoted and whole.
    pub(crate) fn eat_word(&mut self, word: &str) -> bool {
        let start = self.position;
        let found = self.eat(word) && self.peek().is_none_or(ends_word);
        if !found {
            self.position = start;
        }
        found
    }

    pub(crate) fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) {
            Ok(())
        } else {
            Err(self.unexpected())
        }
    }

    /// The reserved word that stands next, which is left unread.
    pub(crate) fn keyword(&mut self) -> Option<&'static str> {
        let first = self.peek()?;
        let start = self.position;
        let found = KEYWORDS
            .into_iter()
            .find(|keyword| keyword.as_bytes().first() == Some(&first) && self.eat_word(keyword));
        self.position = start;
        found.filter(|&keyword| !(keyword == "!" && self.extglob && self.at("!(")))
    }

    fn skip_line(&mut self) {
        self.position += self
            .rest()
            .iter()
            .take_while(|&&byte| byte != b'\n')
            .count();
    }

    /// Skips blanks and a comment.
    pub(crate) fn skip_blanks(&mut self) {
        while matches!(self.peek(), Some(b' ' | b'\t')) {
            self.position += 1;
        }
        if self.peek() == Some(b'#') {
            self.skip_line();
        }
    }

    /// Skips blanks, comments and newlines, reading the here-documents that are due.
    pub(crate) fn skip_lines(&mut self) -> Result<()> {
        loop {
            self.skip_blanks();
            if !self.eat_byte(b'\n') {
                return Ok(());
            }
            self.read_documents()?;
        }
    }

    pub(crate) fn text_from(&self, start: usize) -> Text {
        Text {
            source: self.source.clone(),
            range: start..self.position,
        }
    }

    pub(crate) fn line(&mut self) -> u32 {
        let (known, line) = self.counted;
        let between = known.min(self.position)..known.max(self.position);
        let between = self.source.get(between).unwrap_or_default();
        let newlines = between.iter().filter(|&&byte| byte == b'\n').count() as u32;
        let line = if known <= self.position {
            line.saturating_add(newlines)
        } else {
            line.saturating_sub(newlines)
        };
        self.counted = (self.position, line);
        line
    }

    pub(crate) fn error(&mut self, kind: ErrorKind, message: impl Into<Box<str>>) -> Error {
        let before = self.source.get(..self.position).unwrap_or(&self.source);
        let on_line = before.iter().rev().take_while(|&&byte| byte != b'\n');
        let column = on_line.filter(|&&byte| byte & 0xc0 != 0x80).count() as u32 + 1;
        Error {
            kind,
            message: message.into(),
            line: self.line(),
            column,
        }
    }

    /// The next token, for a message.
    pub(crate) fn token(&mut self) -> String {
        let operators = [
            ";;&", "<<<", "&>>", ";;", ";&", "&&", "||", "<<", ">>", "|&", "&>", ">&", "<&",
        ];
        if let Some(operator) = operators.into_iter().find(|operator| self.at(operator)) {
            return operator.into();
        }
        match self.peek() {
            None | Some(b'\n') => "newline".into(),
            Some(byte) if ends_word(byte) => char::from(byte).into(),
            Some(_) => {
                let word = self
                    .rest()
                    .iter()
                    .take_while(|&&byte| !ends_word(byte))
                    .take(60);
                String::from_utf8_lossy(&word.copied().collect::<Vec<u8>>()).into()
            }
        }
    }

    pub(crate) fn unexpected(&mut self) -> Error {
        if self.peek().is_none() {
            return self.error(
                ErrorKind::Incomplete,
                "syntax error: unexpected end of file",
            );
        }
        let message = format!("syntax error near unexpected token `{}'", self.token());
        self.error(ErrorKind::Unexpected, message)
    }

    /// The error for an opener at `start` that nothing closes.
    pub(crate) fn unclosed(&mut self, start: usize, closer: char) -> Error {
        let end = std::mem::replace(&mut self.position, start);
        let message = format!("unexpected EOF while looking for matching `{closer}'");
        let error = self.error(ErrorKind::Incomplete, message);
        self.position = end;
        error
    }
}
