//! Reading JSON, one value at a time.

use std::io;
use std::rc::Rc;

use toolbox_common::{Reader, lossy};

use crate::value::{Object, Value, number};

/// Values are printed, compared and dropped by recursion, so their depth must be bounded.
pub const MAX_DEPTH: usize = 1000;

type Parsed<T> = Result<T, &'static str>;

#[derive(Default)]
pub struct Parser {
    reader: Option<Reader>,
    block: Vec<u8>,
    at: usize,
    /// The line and column at which `block` starts, from 0.
    origin: (usize, usize),
    /// The string or word that is being read.
    token: Vec<u8>,
    /// What ended the input early.
    pub failure: Option<io::Error>,
}

/// The one value that `text` holds.
pub fn single(text: &[u8]) -> Result<Value, String> {
    let mut parser = Parser::of_text(text.to_vec());
    let value = parser.next().ok_or("Expected JSON value")??;
    parser.next().transpose()?.map_or(
        Ok(value),
        |_| Err("Unexpected extra JSON values".to_owned()),
    )
}

impl Iterator for Parser {
    type Item = Result<Value, String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.peek()?;
        if self.origin == (0, 0) && self.at == 0 && self.block.starts_with("\u{feff}".as_bytes()) {
            self.at = 3;
        }
        self.skip_space()?;
        Some(self.value(0).map_err(|message| {
            let end = if self.peek().is_none() { " at EOF" } else { "" };
            let (line, column) = self.place(self.at);
            *self = Parser {
                failure: self.failure.take(),
                ..Parser::default()
            };
            format!("{message}{end} at line {}, column {column}", line + 1)
        }))
    }
}

impl Parser {
    pub fn of_text(block: Vec<u8>) -> Parser {
        Parser {
            block,
            ..Parser::default()
        }
    }

    pub fn of_reader(reader: Reader) -> Parser {
        Parser {
            reader: Some(reader),
            ..Parser::default()
        }
    }

    /// The lines up to the last value, with the one that it ends.
    pub fn lines_read(&self) -> usize {
        let is_inside_line = self.at > 0 && self.block.get(self.at - 1) != Some(&b'\n');
        self.place(self.at).0
            + usize::from(is_inside_line && self.block[self.at..].contains(&b'\n'))
    }

    /// The next line as it is, with its newline.
    pub fn line(&mut self) -> Option<Vec<u8>> {
        self.peek()?;
        self.token.clear();
        if self.gather(|rest| memchr::memchr(b'\n', rest)).is_some() {
            self.token.push(b'\n');
            self.at += 1;
        }
        Some(self.token.clone())
    }

    fn place(&self, at: usize) -> (usize, usize) {
        let (before, (line, column)) = (&self.block[..at], self.origin);
        let column = memchr::memrchr(b'\n', before)
            .map_or(column.saturating_add(at), |newline| at - newline - 1);
        (line + memchr::memchr_iter(b'\n', before).count(), column)
    }

    #[inline]
    fn peek(&mut self) -> Option<u8> {
        self.block.get(self.at).copied().or_else(|| self.refill())
    }

    #[cold]
    fn refill(&mut self) -> Option<u8> {
        self.origin = self.place(self.at);
        self.block.clear();
        self.at = 0;
        match self.reader.as_mut()?.next_block() {
            Ok(block) => self.block.extend_from_slice(block?),
            Err(error) => (self.reader, self.failure) = (None, Some(error)),
        }
        self.block.first().copied()
    }

    fn take_byte(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    fn skip_space(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                other => return Some(other),
            }
        }
    }

    /// Adds to `token` up to the byte that `find` finds, and returns that without taking it.
    #[inline]
    fn gather(&mut self, find: impl Fn(&[u8]) -> Option<usize>) -> Option<u8> {
        loop {
            self.peek()?;
            let rest = &self.block[self.at..];
            let length = find(rest).unwrap_or(rest.len());
            self.token.extend_from_slice(&rest[..length]);
            self.at += length;
            if let Some(&found) = rest.get(length) {
                return Some(found);
            }
        }
    }

    fn punctuation(&mut self) -> Parsed<u8> {
        self.skip_space()
            .and_then(|_| self.take_byte())
            .ok_or("Unfinished JSON term")
    }

    /// Takes `close` if it comes next.
    fn closes(&mut self, close: u8) -> bool {
        self.skip_space() == Some(close) && self.take_byte().is_some()
    }

    /// After an item: is there another?
    fn continues(&mut self, close: u8) -> Parsed<bool> {
        match self.punctuation()? {
            b',' => Ok(true),
            byte if byte == close => Ok(false),
            _ => Err("Expected separator between values"),
        }
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        match self.punctuation()? {
            b'[' | b'{' if depth >= MAX_DEPTH => Err("Exceeds depth limit for parsing"),
            b'"' => self.string().map(Value::String),
            b'[' => {
                let (mut items, mut has_more) = (Vec::new(), !self.closes(b']'));
                while has_more {
                    items.push(self.value(depth + 1)?);
                    has_more = self.continues(b']')?;
                }
                Ok(items.into())
            }
            b'{' => {
                let (mut object, mut has_more) = (Object::default(), !self.closes(b'}'));
                while has_more {
                    let key = match self.punctuation()? {
                        b'"' => self.string()?,
                        b'}' => return Err("Expected another key-value pair"),
                        _ => return Err("Object keys must be strings"),
                    };
                    if self.punctuation()? != b':' {
                        return Err("Objects must consist of key:value pairs");
                    }
                    object.insert(key, self.value(depth + 1)?);
                    has_more = self.continues(b'}')?;
                }
                Ok(object.into())
            }
            b']' | b'}' | b',' | b':' => Err("Expected a value"),
            first => self.word(first),
        }
    }

    fn word(&mut self, first: u8) -> Parsed<Value> {
        self.token.clear();
        self.token.push(first);
        self.gather(|rest| {
            rest.iter().position(|byte| {
                matches!(
                    byte,
                    0..=b' ' | b'"' | b',' | b':' | b'[' | b']' | b'{' | b'}'
                )
            })
        });
        match self.token.as_slice() {
            b"null" => Ok(Value::Null),
            b"true" => Ok(true.into()),
            b"false" => Ok(false.into()),
            [b't' | b'f', ..] | [b'n', b'u', ..] => Err("Invalid literal"),
            word => str::from_utf8(word)
                .ok()
                .and_then(number::parse)
                .ok_or("Invalid numeric literal"),
        }
    }

    fn string(&mut self) -> Parsed<Rc<str>> {
        self.token.clear();
        // Escapes of UTF-16 units, of which two in a row may make one character.
        let mut units = Vec::new();
        loop {
            self.gather(|rest| {
                rest.iter()
                    .position(|byte| matches!(byte, 0..b' ' | b'"' | b'\\'))
            });
            match self.take_byte().ok_or("Unfinished string")? {
                b'"' => return Ok(lossy(&self.token).into()),
                b'\\' => units.push(self.escape()?),
                _ => {
                    return Err(
                        "Invalid string: control characters from U+0000 through U+001F must be escaped",
                    );
                }
            }
            if self.peek() != Some(b'\\') {
                for letter in char::decode_utf16(units.drain(..)) {
                    let letter = letter.unwrap_or(char::REPLACEMENT_CHARACTER);
                    self.token
                        .extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
                }
            }
        }
    }

    fn escape(&mut self) -> Parsed<u16> {
        Ok(match self.take_byte().ok_or("Unfinished string")? {
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            b'b' => 8,
            b't' => 9,
            b'n' => 10,
            b'f' => 12,
            b'r' => 13,
            b'u' => (0..4)
                .try_fold(0, |unit, _| {
                    Some(unit << 4 | char::from(self.take_byte()?).to_digit(16)? as u16)
                })
                .ok_or("Invalid characters in \\uXXXX escape")?,
            _ => return Err("Invalid escape"),
        })
    }
}
