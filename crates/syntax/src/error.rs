//! What can be wrong with a script.

/// A syntax error, with its place.
#[derive(Clone, Debug, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
#[non_exhaustive]
pub struct Error {
    /// The sort of error.
    pub kind: ErrorKind,
    /// What is wrong, in bash's words where it has some.
    pub message: Box<str>,
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: u32,
}

/// The sorts of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A token that cannot stand here.
    Unexpected,
    /// The text ends inside a construct.
    Incomplete,
    /// A malformed `[[ ]]`.
    Conditional,
    /// A malformed `name=(...)`.
    Array,
    /// Nested deeper than [`MAX_DEPTH`](crate::MAX_DEPTH).
    TooDeep,
    /// The tree would pass the size given to [`Parser::set_budget`](crate::Parser::set_budget).
    TooLarge,
}

impl Error {
    /// Whether a limit was reached, rather than a mistake found.
    pub fn is_limit(&self) -> bool {
        matches!(self.kind, ErrorKind::TooDeep | ErrorKind::TooLarge)
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
