//! Reading a command's options.

use std::fmt::Display;

use super::name_of;
use crate::flow::{Flow, ShellResult};
use crate::state::Shell;
use crate::text::{Cut, show};

/// The options before the first operand.
pub(crate) struct Flags<'a> {
    /// Each letter, whether it came after `-` rather than `+`, and its value.
    pub(crate) given: Vec<(u8, bool, Option<&'a [u8]>)>,
    pub(crate) operands: &'a [Vec<u8>],
}

impl<'a> Flags<'a> {
    /// In `spec`, `:` after a letter means a value and `;` an optional one; a leading `+` allows
    /// `+x`. Each long option stands for a letter, which is a control character if it has none.
    pub(crate) fn parse(
        argv: &'a [Vec<u8>],
        spec: &str,
        long: &[(&str, u8)],
    ) -> Result<Flags<'a>, String> {
        let mut flags = Flags {
            given: Vec::new(),
            operands: argv.after(1),
        };
        while let Some((word, rest)) = flags.operands.split_first() {
            let (on, mut letters) = match word.as_slice() {
                [b'-', letters @ ..] if !letters.is_empty() => (true, letters),
                [b'+', letters @ ..] if !letters.is_empty() && spec.starts_with('+') => {
                    (false, letters)
                }
                _ => break,
            };
            flags.operands = rest;
            if word == b"--" {
                break;
            }
            if let Some(text) = word.strip_prefix(b"--") {
                flags.long(text, spec, long)?;
                continue;
            }
            while let Some((&letter, rest)) = letters.split_first() {
                let name = || show(&[b'-', letter]).into_owned();
                let takes = takes(spec, letter).filter(|_| letter.is_ascii_alphanumeric());
                let value = match takes.ok_or_else(|| format!("{}: invalid option", name()))? {
                    b':' if rest.is_empty() => Some(flags.next_value(&name())?),
                    b':' | b';' if !rest.is_empty() => Some(rest),
                    _ => None,
                };
                letters = if value.is_some() { &[] } else { rest };
                flags.given.push((letter, on, value));
            }
        }
        Ok(flags)
    }

    fn long(&mut self, text: &'a [u8], spec: &str, long: &[(&str, u8)]) -> Result<(), String> {
        let sign = memchr::memchr(b'=', text);
        let (name, mut value) = (
            text.before(sign.unwrap_or(text.len())),
            sign.map(|at| text.after(at + 1)),
        );
        let mut begun = long.iter().filter(|row| row.0.as_bytes().starts_with(name));
        let exact = long.iter().find(|row| row.0.as_bytes() == name);
        let name = format!("--{}", show(name));
        let &(_, letter) = exact
            .or_else(|| begun.next().filter(|_| begun.next().is_none()))
            .ok_or_else(|| format!("{name}: invalid option"))?;
        match takes(spec, letter) {
            Some(b':') if value.is_none() => value = Some(self.next_value(&name)?),
            Some(b':' | b';') => {}
            _ if value.is_some() => return Err(format!("{name}: option takes no argument")),
            _ => {}
        }
        self.given.push((letter, true, value));
        Ok(())
    }

    fn next_value(&mut self, option: &str) -> Result<&'a [u8], String> {
        let (value, rest) = self
            .operands
            .split_first()
            .ok_or_else(|| format!("{option}: option requires an argument"))?;
        self.operands = rest;
        Ok(value)
    }

    /// Whether the letter came after `-` or `+`, if it came at all.
    pub(crate) fn sign(&self, letter: u8) -> Option<bool> {
        self.given
            .iter()
            .rfind(|flag| flag.0 == letter)
            .map(|flag| flag.1)
    }

    pub(crate) fn has(&self, letter: u8) -> bool {
        self.sign(letter) == Some(true)
    }

    pub(crate) fn value(&self, letter: u8) -> Option<&'a [u8]> {
        self.given.iter().rfind(|flag| flag.0 == letter)?.2
    }

    /// Which of these letters came last.
    pub(crate) fn last_of(&self, letters: &[u8]) -> Option<u8> {
        self.given
            .iter()
            .map(|flag| flag.0)
            .rfind(|letter| letters.contains(letter))
    }
}

/// What follows the letter in `spec`.
fn takes(spec: &str, letter: u8) -> Option<u8> {
    let at = memchr::memchr(letter, spec.as_bytes())?;
    Some(spec.as_bytes().get(at + 1).copied().unwrap_or(0))
}

impl Shell {
    pub(super) fn flags<'a>(&self, argv: &'a [Vec<u8>], spec: &str) -> ShellResult<Flags<'a>> {
        Flags::parse(argv, spec, &[]).map_err(|message| self.misuse(argv, message))
    }

    /// Complains, and ends the builtin with 2.
    pub(super) fn misuse(&self, argv: &[Vec<u8>], message: impl Display) -> Flow {
        self.complain(format_args!("{}: {message}", name_of(argv)));
        Flow::Fail(2)
    }

    /// Complains, and ends the builtin with 1.
    pub(super) fn error(&self, argv: &[Vec<u8>], message: impl Display) -> Flow {
        self.abort(format_args!("{}: {message}", name_of(argv)))
    }
}

/// The arguments of a builtin that has no options.
pub(super) fn operands(argv: &[Vec<u8>]) -> &[Vec<u8>] {
    argv.after(if argv.get(1).is_some_and(|word| word == b"--") {
        2
    } else {
        1
    })
}
