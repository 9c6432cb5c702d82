//! A parsed script.

use std::cell::Cell;

use pinfold_posix::regex::Regex;
use toolbox_common::{Failure, Result};

use crate::address::Selector;
use crate::substitute::Substitution;

#[derive(Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub regexes: Regexes,
    /// The files of `w` and `W`, each once.
    pub written: Vec<Vec<u8>>,
    /// The files of `R`, each once.
    pub read: Vec<Vec<u8>>,
    /// It starts with the line `#n`.
    pub is_quiet: bool,
}

pub struct Command {
    pub selector: Selector,
    pub action: Action,
}

/// Texts end in a newline unless they are empty. Jumps hold the index of a command.
pub enum Action {
    /// `{`, with the command after its `}`.
    Block(usize),
    Jump(Condition, usize),
    Append(Vec<u8>),
    Insert(Vec<u8>),
    Change(Vec<u8>),
    /// `e`. With no command, the pattern space is one.
    Execute(Vec<u8>),
    List(Option<u64>),
    Quit {
        prints: bool,
        status: u8,
    },
    AppendFile(Vec<u8>),
    /// `0r`.
    InsertFile(Vec<u8>),
    AppendLine(usize),
    Write {
        file: usize,
        first_line: bool,
    },
    Substitute(Box<Substitution>),
    /// `y`: each character, and what it becomes.
    Translate(Vec<(Vec<u8>, Vec<u8>)>),
    /// One of the commands with no argument, by its letter.
    Plain(u8),
}

#[derive(Clone, Copy)]
pub enum Condition {
    Always,
    Replaced,
    NotReplaced,
}

/// An index into [`Regexes`]. `None` is the empty pattern, which stands for the last one used.
pub type Pattern = Option<usize>;

#[derive(Default)]
pub struct Regexes {
    all: Vec<Regex>,
    last_used: Cell<Pattern>,
}

impl Regexes {
    pub fn add(&mut self, regex: Regex) -> Pattern {
        self.all.push(regex);
        Some(self.all.len() - 1)
    }

    pub fn groups(&self, pattern: Pattern) -> Option<usize> {
        self.all.get(pattern?).map(Regex::groups)
    }

    pub fn get(&self, pattern: Pattern) -> Result<&Regex> {
        self.last_used.set(pattern.or(self.last_used.get()));
        let regex = self.last_used.get().and_then(|index| self.all.get(index));
        regex.ok_or_else(|| {
            Failure::new("-e expression #1, char 0: no previous regular expression")
                .with_status(crate::BAD_USAGE)
        })
    }
}
