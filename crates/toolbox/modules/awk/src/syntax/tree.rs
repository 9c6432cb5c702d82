//! The syntax tree, with its variables resolved to slots.

use crate::code::{Arithmetic, Builtin, Comparison, Redirect, Source, Variable};

#[derive(Default)]
pub struct Tree {
    pub begin: Vec<Statement>,
    pub begin_file: Vec<Statement>,
    pub rules: Vec<Statement>,
    pub end_file: Vec<Statement>,
    pub end: Vec<Statement>,
    pub functions: Vec<Function>,
    /// The name of each global slot.
    pub globals: Vec<String>,
}

pub struct Function {
    pub name: String,
    pub parameters: usize,
    pub body: Statement,
}

pub enum Statement {
    Block(Vec<Statement>),
    Expression(Expression),
    Print {
        is_formatted: bool,
        values: Vec<Expression>,
        to: Option<(Redirect, Expression)>,
    },
    /// Each condition with its branch, then what follows the last `else`.
    If(Vec<(Expression, Statement)>, Option<Box<Statement>>),
    Loop {
        condition: Option<Expression>,
        step: Option<Box<Statement>>,
        body: Box<Statement>,
        tests_first: bool,
    },
    ForIn {
        key: Variable,
        array: Place,
        body: Box<Statement>,
    },
    /// A case without a value is the default.
    Switch(Expression, Vec<(Option<Expression>, Statement)>),
    /// A rule `first, last { action }`, with the hidden variable that says whether it is on.
    Range {
        is_on: Variable,
        first: Expression,
        last: Expression,
        action: Box<Statement>,
    },
    Delete(Place),
    Break,
    Continue,
    Next,
    NextFile,
    Exit(Option<Expression>),
    Return(Option<Expression>),
}

/// Something that can be assigned to.
pub enum Place {
    Variable(Variable),
    Field(Box<Expression>),
    Element(Box<Place>, Vec<Expression>),
}

impl Place {
    /// `$0`.
    pub fn record() -> Place {
        Place::Field(Box::new(Expression::Number(0.0)))
    }
}

pub enum Expression {
    Number(f64),
    Text(Vec<u8>),
    /// `/x/`, which matches the record unless a regular expression is expected there.
    Regex(Vec<u8>),
    /// `@/x/`.
    TypedRegex(Vec<u8>),
    Place(Place),
    /// One or more expressions in parentheses.
    Group(Vec<Expression>),
    Assign(Place, Option<Arithmetic>, Box<Expression>),
    /// `x++` or `x--`, by what is added.
    PostAdd(Place, i8),
    Conditional(Box<[Expression; 3]>),
    Binary(Operator, Box<[Expression; 2]>),
    Concatenate(Vec<Expression>),
    In(Vec<Expression>, Place),
    Not(Box<Expression>),
    /// A sign, as the factor that it stands for.
    Signed(f64, Box<Expression>),
    Call(String, Vec<Expression>),
    Builtin(Builtin, Vec<Expression>),
    Getline {
        source: Source,
        name: Option<Box<Expression>>,
        into: Option<Place>,
    },
}

#[derive(Clone, Copy)]
pub enum Operator {
    Or,
    And,
    Match { is_negated: bool },
    Compare(Comparison),
    Arithmetic(Arithmetic),
}
