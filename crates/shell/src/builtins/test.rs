//! `test` and `[`, and the tests that `[[ ]]` shares with them.

use std::cmp::Ordering;

use pinfold_gate::{Kind, Metadata};
use rustix::process::{getegid, geteuid};

use crate::flow::{Flow, ShellResult, status_of};
use crate::options::Family;
use crate::state::Shell;
use crate::text::{Cut, as_path, base_name, digits, integer, show};

/// What `-eq` or one of its kin says of an order; `None` for any other word.
pub(crate) fn compare(operator: &[u8], order: Ordering) -> Option<bool> {
    Some(match operator {
        b"-eq" => order.is_eq(),
        b"-ne" => order.is_ne(),
        b"-lt" => order.is_lt(),
        b"-le" => order.is_le(),
        b"-gt" => order.is_gt(),
        b"-ge" => order.is_ge(),
        _ => return None,
    })
}

fn is_binary(word: &[u8]) -> bool {
    matches!(
        word,
        b"=" | b"==" | b"!=" | b"<" | b">" | b"-nt" | b"-ot" | b"-ef"
    ) || compare(word, Ordering::Equal).is_some()
}

fn unary_letter(word: &[u8]) -> Option<u8> {
    match word {
        [b'-', letter] if b"abcdefghknoprstuvwxzGLNORS".contains(letter) => Some(*letter),
        _ => None,
    }
}

pub(super) fn test(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    Expression {
        shell,
        argv,
        words: argv.after(1),
    }
    .by_count()
    .map(status_of)
}

pub(super) fn bracket(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    match argv.split_last() {
        Some((last, argv)) if last == b"]" => test(shell, argv),
        _ => Err(shell.misuse(argv, "missing `]'")),
    }
}

struct Expression<'a> {
    shell: &'a mut Shell,
    argv: &'a [Vec<u8>],
    /// What is still to be read.
    words: &'a [Vec<u8>],
}

impl Expression<'_> {
    fn error(&self, word: &[u8], message: &str) -> Flow {
        self.shell
            .misuse(self.argv, format_args!("{}: {message}", show(word)))
    }

    /// POSIX settles what up to four words mean by their number.
    fn by_count(&mut self) -> ShellResult<bool> {
        match self.words {
            [] => Ok(false),
            [word] => Ok(!word.is_empty()),
            [left, operator, right] if is_binary(operator) => self.binary(left, operator, right),
            [left, operator, right] if operator == b"-a" => {
                Ok(!left.is_empty() && !right.is_empty())
            }
            [left, operator, right] if operator == b"-o" => {
                Ok(!left.is_empty() || !right.is_empty())
            }
            [not, rest @ ..] if not == b"!" && rest.len() <= 3 => {
                self.words = rest;
                Ok(!self.by_count()?)
            }
            [operator, operand] => match unary_letter(operator) {
                Some(letter) => self.shell.test_unary(letter, operand),
                None => Err(self.error(operator, "unary operator expected")),
            },
            [open, inner @ .., close] if open == b"(" && close == b")" && inner.len() <= 2 => {
                self.words = inner;
                self.by_count()
            }
            [_, operator, _] => Err(self.error(operator, "binary operator expected")),
            _ => {
                let truth = self.any()?;
                if self.words.is_empty() {
                    Ok(truth)
                } else {
                    Err(self.shell.misuse(self.argv, "too many arguments"))
                }
            }
        }
    }

    fn eat(&mut self, word: &[u8]) -> bool {
        let found = self.words.first().is_some_and(|first| first == word);
        self.words = self.words.after(found.into());
        found
    }

    fn any(&mut self) -> ShellResult<bool> {
        let (mut any, mut all) = (false, self.term()?);
        loop {
            if self.eat(b"-a") {
                all &= self.term()?;
            } else if self.eat(b"-o") {
                (any, all) = (any || all, self.term()?);
            } else {
                return Ok(any || all);
            }
        }
    }

    fn term(&mut self) -> ShellResult<bool> {
        self.shell.check_stack()?;
        if self.eat(b"!") {
            return Ok(!self.term()?);
        }
        if self.eat(b"(") {
            let truth = self.any()?;
            return if self.eat(b")") {
                Ok(truth)
            } else {
                Err(self.shell.misuse(self.argv, "`)' expected"))
            };
        }
        let (truth, rest) = match self.words {
            [] => return Err(self.shell.misuse(self.argv, "argument expected")),
            [left, operator, right, rest @ ..] if is_binary(operator) => {
                (self.binary(left, operator, right)?, rest)
            }
            [operator, operand, rest @ ..] if let Some(letter) = unary_letter(operator) => {
                (self.shell.test_unary(letter, operand)?, rest)
            }
            [word, rest @ ..] => (!word.is_empty(), rest),
        };
        self.words = rest;
        Ok(truth)
    }

    fn binary(&mut self, left: &[u8], operator: &[u8], right: &[u8]) -> ShellResult<bool> {
        let number =
            |word| integer(word).ok_or_else(|| self.error(word, "integer expression expected"));
        Ok(match operator {
            b"=" | b"==" => left == right,
            b"!=" => left != right,
            b"<" => left < right,
            b">" => left > right,
            b"-nt" | b"-ot" | b"-ef" => self.shell.compare_files(left, operator, right)?,
            _ => compare(operator, number(left)?.cmp(&number(right)?)) == Some(true),
        })
    }
}

impl Shell {
    /// The metadata of a path that the script wrote; `None` if there is none to be had.
    pub(crate) fn metadata(&self, path: &[u8], follow: bool) -> ShellResult<Option<Metadata>> {
        let found = match self.descriptor_at(path) {
            Some(number) => self
                .descriptors
                .get(number)
                .and_then(|stream| stream.metadata().ok()),
            None => self
                .absolute(path)
                .and_then(|path| self.cx.metadata(&path, follow))
                .ok(),
        };
        self.cx.check()?;
        Ok(found)
    }

    pub(crate) fn test_unary(&mut self, letter: u8, operand: &[u8]) -> ShellResult<bool> {
        Ok(match letter {
            b'n' => !operand.is_empty(),
            b'z' => operand.is_empty(),
            b'v' => self.is_set(operand)?,
            b'R' => self.referent(&show(operand)).is_some(),
            b'o' => self.options.get(Family::Set, operand) == Some(true),
            b't' => digits(operand)
                .and_then(|number| self.descriptors.get(number))
                .is_some_and(|stream| stream.is_terminal()),
            b'e' | b'f' | b'r' | b's' | b'x' if self.is_program_path(operand) => true,
            b'r' | b'w' | b'x' => self.may_access(operand, letter),
            _ => self
                .metadata(operand, !matches!(letter, b'h' | b'L'))?
                .is_some_and(|file| has_property(&file, letter)),
        })
    }

    /// For `[ -x "$(command -v grep)" ]`: a program can be run from where no file may be read.
    fn is_program_path(&self, path: &[u8]) -> bool {
        let (file, folder) = (
            as_path(path),
            path.before(path.len() - base_name(path).len()),
        );
        if !file.is_absolute() || file.starts_with(self.cx.policy().workspace()) {
            return false;
        }
        self.locate(base_name(path))
            .is_some_and(|found| found == path || (folder == b"/bin/" && found.ends_with(path)))
    }

    fn may_access(&self, path: &[u8], letter: u8) -> bool {
        if let Some(number) = self.descriptor_at(path) {
            return letter != b'x' && self.descriptors.get(number).is_some();
        }
        let mode = match letter {
            b'r' => 4,
            b'w' => 2,
            _ => 1,
        };
        self.absolute(path)
            .and_then(|path| self.cx.access(&path, mode))
            .is_ok()
    }

    pub(crate) fn compare_files(
        &self,
        left: &[u8],
        operator: &[u8],
        right: &[u8],
    ) -> ShellResult<bool> {
        let (left, right) = (self.metadata(left, true)?, self.metadata(right, true)?);
        let modified = |file: Option<Metadata>| file.map(|file| file.modified);
        Ok(match operator {
            b"-nt" => modified(left) > modified(right),
            b"-ot" => modified(left) < modified(right),
            _ => left
                .zip(right)
                .is_some_and(|(left, right)| (left.dev, left.ino) == (right.dev, right.ino)),
        })
    }
}

fn has_property(file: &Metadata, letter: u8) -> bool {
    match letter {
        b'b' => file.kind() == Kind::BlockDevice,
        b'c' => file.kind() == Kind::CharDevice,
        b'd' => file.is_dir(),
        b'f' => file.is_file(),
        b'h' | b'L' => file.is_symlink(),
        b'p' => file.kind() == Kind::Fifo,
        b'S' => file.kind() == Kind::Socket,
        b's' => file.size > 0,
        b'u' => file.mode & 0o4000 != 0,
        b'g' => file.mode & 0o2000 != 0,
        b'k' => file.mode & 0o1000 != 0,
        b'O' => file.uid == geteuid().as_raw(),
        b'G' => file.gid == getegid().as_raw(),
        b'N' => file.modified > file.accessed,
        _ => true,
    }
}
