//! What is known of a script's words, variables and directory without running it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use pinfold_gate::Command;
use pinfold_syntax::{Argument, Assigned, Assignment, Part, Word};

/// The variables whose first values are the same in every run, or mean the same.
const STEADY: [&str; 3] = ["TMPDIR", "HOME", "PATH"];

/// A word's value, or if that depends on expansion, its source.
#[derive(Clone)]
pub(super) struct Guess {
    pub(super) text: Vec<u8>,
    pub(super) is_known: bool,
}

impl Guess {
    pub(super) fn known(text: Vec<u8>) -> Guess {
        Guess {
            text,
            is_known: true,
        }
    }
}

/// The shell's state at one point of a script.
#[derive(Clone)]
pub(super) struct State {
    pub(super) env: Vec<(Vec<u8>, Vec<u8>)>,
    pub(super) cwd: PathBuf,
    /// After a `cd`, which may fail or be skipped, `cwd` is only the likeliest.
    pub(super) has_moved: bool,
}

impl State {
    pub(super) fn command(&self, argv: Vec<Vec<u8>>) -> Command {
        Command {
            argv,
            env: self.env.clone(),
            cwd: self.cwd.clone(),
            ..Command::default()
        }
    }

    pub(super) fn path(&self, name: &[u8]) -> PathBuf {
        self.cwd.join(OsStr::from_bytes(name))
    }

    pub(super) fn enter(&mut self, folder: Option<&[u8]>) {
        self.cwd = self.path(folder.unwrap_or(b"."));
        self.has_moved = true;
    }

    /// Takes `NAME=value`. Without `export`, only a variable that is exported already changes.
    pub(super) fn assign(&mut self, assignment: &[u8], export: bool) {
        let mut halves = assignment.splitn(2, |&byte| byte == b'=');
        let (name, value) = (halves.next().unwrap_or_default(), halves.next());
        match (self.env.iter_mut().find(|(other, _)| other == name), value) {
            (Some(variable), Some(value)) => variable.1 = value.to_vec(),
            (None, _) if export => self
                .env
                .push((name.to_vec(), value.unwrap_or_default().to_vec())),
            _ => {}
        }
    }

    pub(super) fn argument(&self, argument: &Argument) -> Guess {
        match argument {
            Argument::Word(word) => self.word(word),
            Argument::Assignment(assignment) => self.assignment(assignment),
        }
    }

    pub(super) fn assignment(&self, assignment: &Assignment) -> Guess {
        let value = match &assignment.value {
            Assigned::Scalar(word) if !assignment.append => self.word(word),
            _ => Guess {
                text: b"$unknown".to_vec(),
                is_known: false,
            },
        };
        Guess {
            text: [assignment.name.as_bytes(), b"=", &value.text].concat(),
            ..value
        }
    }

    pub(super) fn word(&self, word: &Word) -> Guess {
        if let Some(text) = word.constant() {
            return Guess::known(text);
        }
        let mut text = Vec::new();
        let is_known = word.braces.is_empty() && self.push(&word.parts, &mut text).is_some();
        match text
            .strip_prefix(b"~")
            .filter(|_| word.text.starts_with(b"~"))
        {
            None if is_known => Guess::known(text),
            Some(rest @ ([] | [b'/', ..])) if is_known && let Some(home) = self.steady("HOME") => {
                Guess::known([home, rest].concat())
            }
            // Quotes go, so that `bash -c "rm $x"` still shows its program.
            _ => {
                let inside = word
                    .text
                    .strip_prefix(b"\"")
                    .and_then(|it| it.strip_suffix(b"\""));
                Guess {
                    text: inside
                        .filter(|it| !it.contains(&b'"'))
                        .unwrap_or(&word.text)
                        .to_vec(),
                    is_known: false,
                }
            }
        }
    }

    fn push(&self, parts: &[Part], text: &mut Vec<u8>) -> Option<()> {
        for part in parts {
            match part {
                Part::Literal(plain) if !plain.iter().any(|byte| b"*?[(".contains(byte)) => {
                    text.extend(plain)
                }
                Part::Quoted(plain) => text.extend(plain),
                Part::DoubleQuoted(inner) => self.push(inner, text)?,
                Part::Parameter(it)
                    if it.operator.is_none() && it.subscript.is_none() && !it.indirect =>
                {
                    text.extend(self.steady(&it.name)?);
                }
                _ => return None,
            }
        }
        Some(())
    }

    fn steady(&self, name: &str) -> Option<&[u8]> {
        let (_, value) = self
            .env
            .iter()
            .find(|(other, _)| other == name.as_bytes())?;
        (STEADY.contains(&name) && !value.iter().any(|byte| b"$`*?[ ".contains(byte)))
            .then_some(value)
    }
}
