//! The instructions of the stack machine.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::rc::Rc;

use pinfold_posix::regex::Regex;

use crate::value::Value;
use crate::variables;

/// A compiled program. Each section is the place in `code` where it starts, if it has any rule.
#[derive(Default)]
pub struct Program {
    pub code: Vec<Op>,
    pub constants: Vec<Value>,
    pub patterns: Vec<Rc<Pattern>>,
    pub functions: Vec<Function>,
    pub globals: Vec<String>,
    pub begin: Option<usize>,
    pub begin_file: Option<usize>,
    pub rules: Option<usize>,
    pub end_file: Option<usize>,
    pub end: Option<usize>,
}

pub struct Function {
    pub name: String,
    pub parameters: usize,
    pub start: usize,
}

/// A regular expression, compiled at its first use.
pub struct Pattern {
    pub source: Vec<u8>,
    /// Indexed by whether case is ignored.
    pub compiled: [OnceCell<Rc<Regex>>; 2],
}

impl Pattern {
    pub fn new(source: Vec<u8>) -> Rc<Pattern> {
        Rc::new(Pattern {
            source,
            compiled: Default::default(),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Variable {
    Global(u32),
    Local(u32),
    /// A built-in variable that the machine must keep up with, such as NF or FS.
    Watched(u32),
}

impl Variable {
    pub fn global(slot: usize) -> Variable {
        if variables::is_watched(slot) {
            Variable::Watched(slot as u32)
        } else {
            Variable::Global(slot as u32)
        }
    }
}

/// Where a value goes. A field's number, or an array and a subscript, lie on top of the stack.
#[derive(Clone, Copy)]
pub enum Target {
    Variable(Variable),
    Field,
    Element,
}

#[derive(Clone, Copy)]
pub enum Op {
    Number(f64),
    Constant(u32),
    Pop,
    Duplicate,
    /// Pushes a variable, which must not be an array.
    Load(Variable),
    /// Pushes a variable as an argument: an array, or an unset variable, goes by reference.
    Pass(Variable),
    /// Pushes a variable as an array.
    Array(Variable),
    Field,
    /// A field that only arithmetic will see, which spares making a string of it.
    FieldNumber,
    /// `Field` and `FieldNumber` with a constant for the field's number.
    FieldAt(u32),
    FieldNumberAt(u32),
    Element,
    /// Like `Element`, where the element may be an array.
    PassElement,
    Subarray,
    /// Joins this many subscripts with SUBSEP.
    Subscripts(u32),
    In,
    Delete,
    Clear,
    Store {
        target: Target,
        keeps: bool,
    },
    Update {
        target: Target,
        operator: Arithmetic,
        keeps: bool,
    },
    PostAdd(Target, i8),
    /// `x = x ...`, with this many values after `x`.
    Append(Variable, u32),
    Arithmetic(Arithmetic),
    Compare(Comparison),
    Not,
    Concatenate(u32),
    Match,
    MatchRecord(u32),
    Jump(u32),
    /// Jumps if the truth of the top value is the one given.
    JumpIf(bool, u32),
    /// `Compare` and `JumpIf` in one.
    JumpIfCompare(Comparison, bool, u32),
    StartKeys,
    /// Pushes the loop's next subscript, or jumps.
    NextKey(u32),
    EndKeys,
    Call {
        function: u32,
        arguments: u32,
    },
    Return,
    Builtin(Builtin, u32),
    Substitute {
        target: Option<Target>,
        is_global: bool,
    },
    Getline(Source, Option<Target>),
    Print {
        is_formatted: bool,
        count: u32,
        to: Option<Redirect>,
    },
    SetStatus,
    Stop(Flow),
}

/// Why a section stopped.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Done,
    Next,
    NextFile,
    Exit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Redirect {
    Write,
    Append,
    Pipe,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Main,
    File,
    Command,
}

#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

#[derive(Clone, Copy)]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

impl Comparison {
    #[inline(always)]
    pub fn holds(self, left: f64, right: f64) -> bool {
        match self {
            Comparison::Less => left < right,
            Comparison::AtMost => left <= right,
            Comparison::Equal => left == right,
            Comparison::Unequal => left != right,
            Comparison::AtLeast => left >= right,
            Comparison::Greater => left > right,
        }
    }

    pub fn accepts(self, order: Ordering) -> bool {
        self.holds(f64::from(order as i8), 0.0)
    }
}

macro_rules! builtins {
    ($($variant:ident $name:literal $least:literal $most:expr,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Builtin { $($variant),* }

        impl Builtin {
            pub fn named(name: &str) -> Option<Builtin> {
                match name { $($name => Some(Builtin::$variant),)* _ => None }
            }

            /// The name, and the least and most arguments.
            pub fn signature(self) -> (&'static str, usize, usize) {
                match self { $(Builtin::$variant => ($name, $least, $most)),* }
            }
        }
    };
}

builtins! {
    And "and" 2 usize::MAX,
    Asort "asort" 1 3,
    Asorti "asorti" 1 3,
    Atan2 "atan2" 2 2,
    Close "close" 1 1,
    Compl "compl" 1 1,
    Cos "cos" 1 1,
    Exp "exp" 1 1,
    Fflush "fflush" 0 1,
    Gensub "gensub" 3 4,
    Gsub "gsub" 2 3,
    Index "index" 2 2,
    Int "int" 1 1,
    Isarray "isarray" 1 1,
    Length "length" 0 1,
    Log "log" 1 1,
    Lshift "lshift" 2 2,
    Match "match" 2 3,
    Mktime "mktime" 1 2,
    Or "or" 2 usize::MAX,
    Patsplit "patsplit" 2 4,
    Rand "rand" 0 0,
    Rshift "rshift" 2 2,
    Sin "sin" 1 1,
    Split "split" 2 4,
    Sprintf "sprintf" 1 usize::MAX,
    Sqrt "sqrt" 1 1,
    Srand "srand" 0 1,
    Strftime "strftime" 0 3,
    Strtonum "strtonum" 1 1,
    Sub "sub" 2 3,
    Substr "substr" 2 3,
    System "system" 1 1,
    Systime "systime" 0 0,
    Tolower "tolower" 1 1,
    Toupper "toupper" 1 1,
    Typeof "typeof" 1 1,
    Xor "xor" 2 usize::MAX,
}
