//! The tree of words.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::List;

/// A stretch of source text. It shares the script's bytes, so nesting copies nothing.
#[derive(Clone)]
pub struct Text {
    pub(crate) source: Arc<[u8]>,
    pub(crate) range: Range<usize>,
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.source.get(self.range.clone()).unwrap_or_default()
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", String::from_utf8_lossy(self))
    }
}

/// A word before expansion.
#[derive(Debug)]
#[non_exhaustive]
pub struct Word {
    /// Its pieces.
    pub parts: Vec<Part>,
    /// The source.
    pub text: Text,
    /// Where `text` has an unquoted `{`, `,` or `}`, if it may undergo brace expansion.
    pub braces: Vec<usize>,
}

/// A piece of a [`Word`].
#[derive(Debug)]
pub enum Part {
    /// Unquoted text, in which patterns and `~` count.
    Literal(Vec<u8>),
    /// Text under any kind of quoting, with the quoting removed.
    Quoted(Vec<u8>),
    /// `"..."`
    DoubleQuoted(Vec<Part>),
    /// `$name` or `${...}`
    Parameter(Box<Parameter>),
    /// `$(...)` or backquotes.
    Command(List),
    /// `$((...))` or `$[...]`
    Arithmetic(Vec<Part>),
    /// `<(...)`
    ProcessInput(Arc<List>),
    /// `>(...)`
    ProcessOutput(Arc<List>),
    /// Backquotes around a syntax error, which bash reports only when it gets there.
    BadCommand(Box<str>),
    /// A malformed expansion, which is an error only when it is reached.
    Bad(Box<str>),
}

/// `$name` or `${...}`
#[derive(Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// A variable, a number, or one of `@*#?-$!`.
    pub name: String,
    /// The subscript.
    pub subscript: Option<Subscript>,
    /// Whether `!` precedes the name.
    pub indirect: bool,
    /// What is done to the value.
    pub operator: Option<Operator>,
}

/// What stands in brackets after an array's name.
#[derive(Debug)]
pub enum Subscript {
    /// `[@]`
    Each,
    /// `[*]`
    Joined,
    /// An index or a key.
    One(Vec<Part>),
}

/// What `${...}` does to a value.
#[derive(Debug)]
pub enum Operator {
    /// `${#name}`
    Length,
    /// `${!prefix@}`, or with `true`, `${!prefix*}`.
    Names(bool),
    /// `-`, `=`, `?` and `+`.
    Test {
        /// The operator's character.
        sign: u8,
        /// Whether `:` makes empty count as unset.
        colon: bool,
        /// The operand.
        word: Vec<Part>,
    },
    /// `#`, `##`, `%` and `%%`.
    Strip {
        /// Whether it is `%`.
        suffix: bool,
        /// Whether the sign is doubled.
        longest: bool,
        /// What to remove.
        pattern: Vec<Part>,
    },
    /// `/` and `//`. A leading `#` or `%` stays in the pattern, as it may come from an expansion.
    Replace {
        /// Whether it is `//`.
        all: bool,
        /// What to find.
        pattern: Vec<Part>,
        /// What to put there.
        replacement: Vec<Part>,
    },
    /// `:offset:length`
    Slice(Vec<Part>, Option<Vec<Part>>),
    /// `^`, `,` and `~`.
    Case {
        /// The operator's character.
        sign: u8,
        /// Whether the sign is doubled.
        all: bool,
        /// Which characters to change.
        pattern: Vec<Part>,
    },
    /// `@Q` and the like, by letter.
    Transform(u8),
}

impl Word {
    /// The word's text, if it is written with no quoting and no `$` expansion.
    pub fn plain(&self) -> Option<&[u8]> {
        match self.parts.as_slice() {
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }

    /// The one argument that this word stands for, if that is known without running anything.
    pub fn constant(&self) -> Option<Vec<u8>> {
        let mut value = Vec::new();
        let expands = !self.braces.is_empty() || self.text.starts_with(b"~");
        (!expands && push_constant(&self.parts, &mut value, &mut false)).then_some(value)
    }
}

fn push_constant(parts: &[Part], value: &mut Vec<u8>, bracket: &mut bool) -> bool {
    parts.iter().all(|part| match part {
        Part::Literal(text) => {
            value.extend_from_slice(text);
            text.iter().all(|&byte| {
                *bracket |= byte == b'[';
                !(b"*?(".contains(&byte) || (byte == b']' && *bracket))
            })
        }
        Part::Quoted(text) => {
            value.extend_from_slice(text);
            true
        }
        Part::DoubleQuoted(inner) => push_constant(inner, value, bracket),
        _ => false,
    })
}
