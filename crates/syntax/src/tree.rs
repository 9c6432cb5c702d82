//! The tree of commands.
//!
//! The enums are exhaustive on purpose: a new construct must stop the build of whatever walks them.

use std::sync::{Arc, OnceLock};

use crate::{Text, Word};

/// Commands separated by `;`, `&` or newlines.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct List {
    /// The commands, shared so that a background job can outlive the list.
    pub items: Vec<Arc<AndOr>>,
}

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
#[non_exhaustive]
pub struct AndOr {
    /// The pipeline that always runs.
    pub first: Pipeline,
    /// The others, each with the operator before it.
    pub rest: Vec<(Connector, Pipeline)>,
    /// Whether `&` follows.
    pub background: bool,
    /// The source.
    pub text: Text,
}

/// The operator between two pipelines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    /// `&&`
    And,
    /// `||`
    Or,
}

/// Commands joined by `|`. A `|&` appears as a `2>&1` on its left command.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pipeline {
    /// Whether an odd number of `!` precedes it.
    pub negated: bool,
    /// The `time` keyword, if there is one.
    pub timing: Option<Timing>,
    /// The stages; none after a lone `!` or `time`.
    pub commands: Vec<Command>,
}

/// How `time` reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// `time`
    Default,
    /// `time -p`
    Posix,
}

/// One command with its redirections.
#[derive(Debug)]
#[non_exhaustive]
pub struct Command {
    /// What it is.
    pub kind: CommandKind,
    /// Its redirections, in order.
    pub redirects: Vec<Redirect>,
    /// The line that it starts on.
    pub line: u32,
    /// Its source, if it is a stage of a pipeline; empty as the body of a function or a coprocess.
    pub text: Text,
}

/// The sorts of [`Command`].
#[derive(Debug)]
pub enum CommandKind {
    /// Assignments and words.
    Simple(Simple),
    /// `{ list; }`
    Group(List),
    /// `( list )`
    Subshell(List),
    /// `if`: conditions with their bodies, then the `else` body.
    If(Vec<(List, List)>, Option<List>),
    /// `while condition; do body; done`
    While(List, List),
    /// `until condition; do body; done`
    Until(List, List),
    /// `for name in words`
    For(Box<Iteration>),
    /// `select name in words`
    Select(Box<Iteration>),
    /// `for ((start; condition; step))` and the body.
    ArithmeticFor(Box<[Word; 3]>, List),
    /// `case word in arms esac`
    Case(Box<Word>, Vec<Arm>),
    /// `(( expression ))`
    Arithmetic(Box<Word>),
    /// `[[ condition ]]`
    Conditional(Box<Condition>),
    /// `name() body`
    Function(Arc<Function>),
    /// `coproc name command`
    Coprocess(String, Arc<Command>),
}

/// A simple command.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Simple {
    /// The assignments before the first word.
    pub assignments: Vec<Assignment>,
    /// The program and its arguments.
    pub arguments: Vec<Argument>,
}

/// A word of a simple command.
#[derive(Debug)]
pub enum Argument {
    /// An ordinary word.
    Word(Word),
    /// An operand of `declare` and its kin, which is neither split nor globbed.
    Assignment(Box<Assignment>),
}

/// `name[index]+=value`
#[derive(Debug)]
#[non_exhaustive]
pub struct Assignment {
    /// The variable.
    pub name: String,
    /// The subscript.
    pub index: Option<Word>,
    /// Whether it is `+=`.
    pub append: bool,
    /// The right side.
    pub value: Assigned,
    /// The source.
    pub text: Text,
}

/// The right side of an [`Assignment`].
#[derive(Debug)]
pub enum Assigned {
    /// One word.
    Scalar(Word),
    /// `(elements)`
    Array(Vec<Element>),
}

/// An element of `name=(...)`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Element {
    /// The `key` of `[key]=value`.
    pub key: Option<Word>,
    /// Whether it is `[key]+=value`.
    pub append: bool,
    /// The value.
    pub value: Word,
}

/// The parts of `for` and `select`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Iteration {
    /// The variable as written, which may be no valid name.
    pub name: Text,
    /// The words after `in`; without `in`, the positional parameters are meant.
    pub words: Option<Vec<Word>>,
    /// The body.
    pub body: List,
}

/// One arm of `case`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Arm {
    /// The alternatives.
    pub patterns: Vec<Word>,
    /// The body.
    pub body: List,
    /// What follows the body.
    pub end: ArmEnd,
}

/// How an [`Arm`] ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArmEnd {
    /// `;;`
    Break,
    /// `;&`
    FallThrough,
    /// `;;&`
    Resume,
}

/// A function definition.
#[derive(Debug)]
#[non_exhaustive]
pub struct Function {
    /// The name.
    pub name: Word,
    /// A compound command.
    pub body: Command,
    /// About how many bytes the tree takes.
    pub weight: usize,
}

/// The inside of `[[ ]]`.
#[derive(Debug)]
pub enum Condition {
    /// `-f word`, by the operator's letter; a lone word is `-n`.
    Unary(u8, Word),
    /// `left operator right`
    Binary(Word, &'static str, Word),
    /// `! condition`
    Not(Box<Condition>),
    /// `( condition )`
    Group(Box<Condition>),
    /// Conditions joined by `&&`.
    All(Vec<Condition>),
    /// Conditions joined by `||`.
    Any(Vec<Condition>),
}

/// A redirection.
#[derive(Debug)]
#[non_exhaustive]
pub struct Redirect {
    /// What stands before the operator.
    pub descriptor: Descriptor,
    /// The operator.
    pub operator: Redirection,
    /// The word after it; for a here-document, the delimiter.
    pub target: Word,
}

/// What stands before a redirection's operator.
#[derive(Debug, PartialEq, Eq)]
pub enum Descriptor {
    /// Nothing.
    Default,
    /// `2>`
    Number(u32),
    /// `{name}>`
    Variable(String),
}

/// The operator of a [`Redirect`].
#[derive(Debug)]
pub enum Redirection {
    /// `<`
    Read,
    /// `>`
    Write,
    /// `>|`
    Clobber,
    /// `>>`
    Append,
    /// `<>`
    ReadWrite,
    /// `&>`
    WriteBoth,
    /// `&>>`
    AppendBoth,
    /// `<&`
    DuplicateInput,
    /// `>&`
    DuplicateOutput,
    /// `<<<`
    HereString,
    /// `<<` and `<<-`
    HereDocument(Arc<HereDocument>),
}

/// A here-document, whose body is read after the line that names it.
#[derive(Debug)]
pub struct HereDocument {
    pub(crate) delimiter: Vec<u8>,
    pub(crate) quoted: bool,
    pub(crate) strip_tabs: bool,
    pub(crate) body: OnceLock<Word>,
}

impl HereDocument {
    /// The body, as if it stood in double quotes. Every finished tree has it.
    pub fn body(&self) -> Option<&Word> {
        self.body.get()
    }

    /// The line that ends the body.
    pub fn delimiter(&self) -> &[u8] {
        &self.delimiter
    }

    /// Whether the operator is `<<-`.
    pub fn strips_tabs(&self) -> bool {
        self.strip_tabs
    }
}
