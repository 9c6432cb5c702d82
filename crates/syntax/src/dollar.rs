//! What follows `$`, and backquotes.

use pinfold_posix::escape::{Escapes, unescape};

use crate::error::Result;
use crate::parser::is_name_byte;
use crate::quoting::Mode;
use crate::{List, Operator, Parameter, Parser, Part, Subscript, is_name};

const SPECIAL: &[u8] = b"@*#?-$!";

impl Parser {
    /// The expansion that the `$` here starts, if any. `quotes` allows `$'...'` and `$"..."`.
    pub(crate) fn dollar(&mut self, quoted: bool, quotes: bool) -> Result<Option<Part>> {
        let start = self.position;
        self.position += 1;
        let name = match self.peek() {
            Some(b'\'') if quotes => return self.ansi_c().map(Some),
            Some(b'"') if quotes => return self.double_quoted(Mode::Word).map(Some),
            Some(b'{') => return self.braced(start, quoted).map(Some),
            Some(b'(') => {
                return Ok(Some(match self.double_parentheses()? {
                    Some(expression) => Part::Arithmetic(expression.parts),
                    None => Part::Command(self.substitution()?),
                }));
            }
            Some(b'[') => {
                self.position += 1;
                let expression = self.parts(Mode::Arithmetic(b"]"))?;
                self.position += 1;
                return Ok(Some(Part::Arithmetic(expression)));
            }
            Some(byte) if byte.is_ascii_digit() || SPECIAL.contains(&byte) => {
                self.position += 1;
                char::from(byte).into()
            }
            _ => self.name(),
        };
        if name.is_empty() {
            self.position = start;
            return Ok(None);
        }
        let parameter = Parameter {
            name,
            subscript: None,
            indirect: false,
            operator: None,
        };
        Ok(Some(Part::Parameter(Box::new(parameter))))
    }

    pub(crate) fn name(&mut self) -> String {
        self.take_while(is_name_byte)
    }

    fn take_while(&mut self, wanted: fn(u8) -> bool) -> String {
        let mut text = String::new();
        while let Some(byte) = self.peek().filter(|&byte| wanted(byte)) {
            text.push(char::from(byte));
            self.position += 1;
        }
        text
    }

    /// The `(list)` of a command or process substitution.
    pub(crate) fn substitution(&mut self) -> Result<List> {
        let start = self.position;
        self.position += 1;
        let outer = std::mem::take(&mut self.pending);
        self.substitutions += 1;
        let list = self.optional_list();
        self.substitutions -= 1;
        self.pending.splice(0..0, outer);
        let list = list?;
        match self.peek() {
            Some(b')') => self.position += 1,
            Some(_) => return Err(self.unexpected()),
            None => return Err(self.unclosed(start, ')')),
        }
        Ok(list)
    }

    pub(crate) fn backquoted(&mut self, in_double_quotes: bool) -> Result<Part> {
        let start = self.position;
        self.position += 1;
        let mut text = Vec::new();
        while !self.eat_byte(b'`') {
            let (byte, length) = match (self.raw(0), self.raw(1)) {
                (Some(b'\\'), Some(next @ (b'$' | b'`' | b'\\'))) => (next, 2),
                (Some(b'\\'), Some(b'"')) if in_double_quotes => (b'"', 2),
                (Some(byte), _) => (byte, 1),
                (None, _) => return Err(self.unclosed(start, '`')),
            };
            text.push(byte);
            self.position += length;
        }
        let mut inner = self.inner(&text);
        let mut list = List::default();
        let part = loop {
            match inner.complete_command() {
                Ok(Some(more)) => list.items.extend(more.items),
                Ok(None) => break Part::Command(list),
                Err(error) if error.is_limit() => return Err(error),
                Err(error) => break Part::BadCommand(error.message),
            }
        };
        self.weight = inner.weight;
        Ok(part)
    }

    fn ansi_c(&mut self) -> Result<Part> {
        let mut length = 1;
        loop {
            match self.raw(length) {
                Some(b'\'') => break,
                Some(b'\\') => length += 2,
                Some(_) => length += 1,
                None => return Err(self.unclosed(self.position, '\'')),
            }
        }
        let mut text = Vec::new();
        unescape(
            self.rest().get(1..length).unwrap_or_default(),
            Escapes::AnsiC,
            &mut text,
        );
        text.truncate(
            text.iter()
                .position(|&byte| byte == 0)
                .unwrap_or(text.len()),
        );
        self.position += length + 1;
        Ok(Part::Quoted(text))
    }

    fn braced(&mut self, start: usize, quoted: bool) -> Result<Part> {
        self.position += 1;
        if let Some(parameter) = self.parameter(quoted)?
            && self.eat_byte(b'}')
        {
            return Ok(Part::Parameter(parameter));
        }
        self.parts(Mode::Operand(b"}"))?;
        self.position += 1;
        let text = self.text_from(start);
        let shown = String::from_utf8_lossy(text.get(..200).unwrap_or(&text));
        Ok(Part::Bad(format!("{shown}: bad substitution").into()))
    }

    /// The inside of `${...}`, or `None` where it makes no sense.
    fn parameter(&mut self, quoted: bool) -> Result<Option<Box<Parameter>>> {
        let names = |byte: Option<u8>| byte.is_some_and(is_name_byte);
        let special = |byte: Option<u8>| byte.is_some_and(|byte| SPECIAL.contains(&byte));
        let (first, second, third) = (self.peek(), self.raw(1), self.raw(2));
        let length =
            first == Some(b'#') && (names(second) || (special(second) && third == Some(b'}')));
        let indirect = first == Some(b'!')
            && (names(second) || matches!(second, Some(b'#' | b'?' | b'@' | b'*')));
        self.position += usize::from(length || indirect);
        let name = match self.peek() {
            Some(b'0'..=b'9') => self.take_while(|byte| byte.is_ascii_digit()),
            Some(byte) if SPECIAL.contains(&byte) && self.eat_byte(byte) => char::from(byte).into(),
            _ => self.name(),
        };
        if name.is_empty() {
            return Ok(None);
        }
        let variable = is_name(name.as_bytes());
        let subscript = if variable { self.subscript()? } else { None };
        let operator = if length {
            Some(Operator::Length)
        } else if self.at("}") {
            None
        } else if indirect && variable && subscript.is_none() && (self.at("*}") || self.at("@}")) {
            let joined = self.at("*");
            self.position += 1;
            Some(Operator::Names(joined))
        } else {
            match self.operator(quoted)? {
                None => return Ok(None),
                operator => operator,
            }
        };
        Ok(Some(Box::new(Parameter {
            name,
            subscript,
            indirect,
            operator,
        })))
    }

    fn subscript(&mut self) -> Result<Option<Subscript>> {
        if self.eat("[@]") {
            return Ok(Some(Subscript::Each));
        }
        if self.eat("[*]") {
            return Ok(Some(Subscript::Joined));
        }
        if self.at("[]") || !self.eat_byte(b'[') {
            return Ok(None);
        }
        let index = self.parts(Mode::Subscript)?;
        self.position += 1;
        Ok(Some(Subscript::One(index)))
    }

    fn operator(&mut self, quoted: bool) -> Result<Option<Operator>> {
        let colon = self.eat_byte(b':');
        let Some(sign) = self.peek() else {
            return Ok(None);
        };
        let operand = Mode::Operand(b"}");
        Ok(Some(match sign {
            b'-' | b'=' | b'?' | b'+' => {
                self.position += 1;
                let word = self.parts(if quoted { Mode::QuotedOperand } else { operand })?;
                Operator::Test { sign, colon, word }
            }
            b'}' => return Ok(None),
            _ if colon => {
                let offset = self.parts(Mode::Arithmetic(b"}:"))?;
                let length = self
                    .eat_byte(b':')
                    .then(|| self.parts(Mode::Arithmetic(b"}")));
                Operator::Slice(offset, length.transpose()?)
            }
            b'#' | b'%' => {
                let longest = self.doubled(sign);
                Operator::Strip {
                    suffix: sign == b'%',
                    longest,
                    pattern: self.parts(operand)?,
                }
            }
            b'^' | b',' | b'~' => {
                let all = self.doubled(sign);
                Operator::Case {
                    sign,
                    all,
                    pattern: self.parts(operand)?,
                }
            }
            b'/' => self.replacement()?,
            b'@' => match self.raw(1) {
                Some(letter) if b"QEPAKaUuLk".contains(&letter) => {
                    self.position += 2;
                    Operator::Transform(letter)
                }
                _ => return Ok(None),
            },
            _ => return Ok(None),
        }))
    }

    fn doubled(&mut self, sign: u8) -> bool {
        self.position += 1;
        self.eat_byte(sign)
    }

    fn replacement(&mut self) -> Result<Operator> {
        let all = self.doubled(b'/');
        let slash = all && self.eat_byte(b'/');
        let mut pattern = self.parts(Mode::Operand(b"/}"))?;
        if slash {
            pattern.insert(0, Part::Quoted(b"/".to_vec()));
        }
        let replacement = if self.eat_byte(b'/') {
            self.parts(Mode::Operand(b"}"))?
        } else {
            Vec::new()
        };
        Ok(Operator::Replace {
            all,
            pattern,
            replacement,
        })
    }
}
