//! Reading the text of a script, and saying where in it a fault lies.

use toolbox_common::{Failure, Result, lossy};

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The number of the `-e`.
    Expression(usize),
    File(&'a [u8]),
}

/// What stands between two delimiters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Regex,
    Replacement,
    Characters,
}

pub struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
    origin: Origin<'a>,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], origin: Origin<'a>) -> Cursor<'a> {
        Cursor {
            text,
            at: 0,
            origin,
        }
    }

    pub fn fault(&self, message: &str) -> Failure {
        self.fault_at(self.at, message)
    }

    /// A fault that is noticed later, for which GNU gives no column.
    pub fn late_fault(&self, message: &str) -> Failure {
        self.fault_at(0, message)
    }

    fn fault_at(&self, column: usize, message: &str) -> Failure {
        let place = match self.origin {
            Origin::Expression(number) => format!("-e expression #{number}, char {column}"),
            Origin::File(name) => {
                let newlines = self
                    .text
                    .iter()
                    .take(self.at)
                    .filter(|&&byte| byte == b'\n');
                format!("file {} line {}", lossy(name), newlines.count() + 1)
            }
        };
        Failure::new(format!("{place}: {message}")).with_status(crate::BAD_USAGE)
    }

    pub fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    pub fn take(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.take().is_some()
    }

    pub fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a [u8] {
        let start = self.at;
        while self.peek().is_some_and(&test) {
            self.at += 1;
        }
        self.text.get(start..self.at).unwrap_or_default()
    }

    /// Skips blanks, and gives what follows without taking it.
    pub fn skip_blanks(&mut self) -> Option<u8> {
        self.take_while(|byte| matches!(byte, b' ' | b'\t'));
        self.peek()
    }

    pub fn number(&mut self) -> Option<u64> {
        self.skip_blanks();
        toolbox_common::parse_count(self.take_while(|byte| byte.is_ascii_digit()))
    }

    pub fn label(&mut self) -> &'a [u8] {
        self.skip_blanks();
        self.take_while(|byte| !b" \t\n;}#".contains(&byte))
    }

    pub fn file_name(&mut self) -> Result<&'a [u8]> {
        self.skip_blanks();
        match self.take_while(|byte| byte != b'\n') {
            b"" => Err(self.fault("missing filename in r/R/w/W commands")),
            name => Ok(name),
        }
    }

    pub fn end_of_command(&mut self) -> Result<()> {
        if matches!(self.skip_blanks(), Some(b'}' | b'#'))
            || matches!(self.take(), None | Some(b'\n' | b';'))
        {
            return Ok(());
        }
        Err(self.fault("extra characters after command"))
    }

    /// Takes the delimiter of an `s`, a `y` or an address.
    pub fn delimiter(&mut self, unterminated: &str) -> Result<u8> {
        match self.take() {
            None => Err(self.fault(unterminated)),
            Some(0x80..) if !toolbox_common::is_byte_locale() => {
                Err(self.fault("delimiter character is not a single-byte character"))
            }
            Some(delimiter) => Ok(delimiter),
        }
    }

    /// The text up to `delimiter`, in which an escaped delimiter or newline has lost its backslash.
    pub fn delimited(&mut self, delimiter: u8, part: Part) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            match self.take_in_line()? {
                byte if byte == delimiter => return Some(text),
                b'\\' => {
                    let escaped = self.take()?;
                    let stays_escaped =
                        escaped != delimiter || part == Part::Replacement && escaped == b'&';
                    if escaped != b'\n' && stays_escaped {
                        text.push(b'\\');
                    }
                    text.push(escaped);
                }
                b'[' if part == Part::Regex => {
                    let start = self.at - 1;
                    self.skip_bracket()?;
                    text.extend(self.text.get(start..self.at)?);
                }
                byte => text.push(byte),
            }
        }
    }

    fn take_in_line(&mut self) -> Option<u8> {
        self.peek().filter(|&byte| byte != b'\n')?;
        self.take()
    }

    /// A delimiter means nothing between brackets.
    fn skip_bracket(&mut self) -> Option<()> {
        self.eat(b'^');
        self.eat(b']');
        loop {
            match (self.take_in_line()?, self.peek()) {
                (b']', _) => return Some(()),
                (b'[', Some(mark @ (b':' | b'.' | b'='))) => {
                    self.take();
                    while !(self.take_in_line()? == mark && self.eat(b']')) {}
                }
                _ => {}
            }
        }
    }
}
