//! Integer arithmetic, evaluated while it is read, as bash does.

use crate::flow::{Flow, ShellResult};
use crate::limits::ARITHMETIC_DEPTH;
use crate::options::Flag;
use crate::state::Shell;
use crate::text::{Cut, decimal, show};
use crate::variables::{Target, subscript_end};

/// The binary operators with their precedence; where one starts another, the longer comes first.
const BINARY: [(&[u8], u8); 19] = [
    (b"||", 1),
    (b"&&", 2),
    (b"|", 3),
    (b"^", 4),
    (b"&", 5),
    (b"==", 6),
    (b"!=", 6),
    (b"<<", 8),
    (b">>", 8),
    (b"<=", 7),
    (b">=", 7),
    (b"<", 7),
    (b">", 7),
    (b"+", 9),
    (b"-", 9),
    (b"**", 11),
    (b"*", 10),
    (b"/", 10),
    (b"%", 10),
];

impl Shell {
    /// The value of an expression whose `$` expansions are done.
    pub(crate) fn evaluate(&mut self, text: &[u8]) -> ShellResult<i64> {
        self.evaluate_at(text, 0)
    }

    fn evaluate_at(&mut self, text: &[u8], depth: u32) -> ShellResult<i64> {
        if let Some(number) = plain_number(text) {
            return Ok(number);
        }
        // Variables that name each other twice over take exponential time.
        self.cx.check()?;
        let mut reader = Reader {
            shell: self,
            text,
            position: 0,
            depth,
            live: true,
        };
        if reader.peek().is_none() {
            return Ok(0);
        }
        let value = reader.sequence()?;
        match reader.peek() {
            None => Ok(value),
            Some(b'=') => Err(reader.error("attempted assignment to non-variable")),
            Some(_) => Err(reader.error("syntax error in expression")),
        }
    }
}

/// What nearly every variable holds.
fn plain_number(text: &[u8]) -> Option<i64> {
    let plain = matches!(text, [b'1'..=b'9', ..] | b"0") && text.len() < 19;
    plain.then(|| {
        text.iter().try_fold(0, |sum, byte| {
            byte.is_ascii_digit()
                .then(|| sum * 10 + i64::from(byte - b'0'))
        })
    })?
}

struct Reader<'a> {
    shell: &'a mut Shell,
    text: &'a [u8],
    position: usize,
    depth: u32,
    /// False in an operand that `&&`, `||` or `?:` skips.
    live: bool,
}

impl<'a> Reader<'a> {
    fn error(&self, message: &str) -> Flow {
        let (text, token) = (
            show(self.text.trim_ascii().before(200)),
            show(self.rest().before(200)),
        );
        self.shell.abort(format_args!(
            "{text}: {message} (error token is \"{token}\")"
        ))
    }

    fn rest(&self) -> &'a [u8] {
        self.text.after(self.position)
    }

    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.get(self.position) {
                Some(b' ' | b'\t' | b'\n') => self.position += 1,
                next => return next.copied(),
            }
        }
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.position += usize::from(found);
        found
    }

    fn nested(
        &mut self,
        live: bool,
        read: impl FnOnce(&mut Self) -> ShellResult<i64>,
    ) -> ShellResult<i64> {
        if self.depth >= ARITHMETIC_DEPTH {
            return Err(self.error(&format!(
                "expression recursion level exceeded (the limit is {ARITHMETIC_DEPTH})"
            )));
        }
        self.shell.check_stack()?;
        let outer = self.live;
        (self.depth, self.live) = (self.depth + 1, outer && live);
        let value = read(self);
        (self.depth, self.live) = (self.depth - 1, outer);
        value
    }

    fn sequence(&mut self) -> ShellResult<i64> {
        let mut value = self.assignment()?;
        while self.eat(b',') {
            value = self.assignment()?;
        }
        Ok(value)
    }

    fn assignment(&mut self) -> ShellResult<i64> {
        let start = self.position;
        if let Some(place) = self.place()?
            && let Some(operator) = self.assignment_operator()
        {
            if operator.is_empty() {
                let value = self.nested(true, Self::assignment)?;
                let target = self.target(place)?;
                return self.store(target.as_ref(), value);
            }
            let target = self.target(place)?;
            let old = self.load(target.as_ref())?;
            let operand = self.nested(true, Self::assignment)?;
            let value = self.apply(operator, old, operand)?;
            return self.store(target.as_ref(), value);
        }
        self.position = start;
        self.choice()
    }

    /// Takes `=` or `OPERATOR=`, and gives the operator.
    fn assignment_operator(&mut self) -> Option<&'a [u8]> {
        self.peek();
        let rest = self.rest();
        let length = match rest {
            [b'=', b'=', ..] => return None,
            [b'=', ..] => 0,
            [
                b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'^' | b'|',
                b'=',
                ..,
            ] => 1,
            [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => 2,
            _ => return None,
        };
        self.position += length + 1;
        Some(rest.before(length))
    }

    fn choice(&mut self) -> ShellResult<i64> {
        let condition = self.binary(1)?;
        if !self.eat(b'?') {
            return Ok(condition);
        }
        let yes = self.nested(condition != 0, Self::sequence)?;
        if !self.eat(b':') {
            return Err(self.error("`:' expected for conditional expression"));
        }
        let no = self.nested(condition == 0, Self::choice)?;
        Ok(if condition != 0 { yes } else { no })
    }

    fn binary(&mut self, lowest: u8) -> ShellResult<i64> {
        let mut left = self.unary()?;
        // Bash reads a token ahead, so a stray character stops an assignment before it is made.
        if self
            .peek()
            .is_some_and(|next| !next.is_ascii() || b"#$.;@[]{}\\'\"`".contains(&next))
        {
            return Err(self.error("syntax error: invalid arithmetic operator"));
        }
        while let Some(next) = self.peek()
            && let Some(&(operator, precedence)) = BINARY
                .iter()
                .find(|row| row.0.first() == Some(&next) && self.rest().starts_with(row.0))
            && precedence >= lowest
        {
            self.position += operator.len();
            let live = match operator {
                b"&&" => left != 0,
                b"||" => left == 0,
                _ => true,
            };
            let right = self.nested(live, |reader| {
                reader.binary(precedence + u8::from(operator != b"**"))
            })?;
            left = self.apply(operator, left, right)?;
        }
        Ok(left)
    }

    fn apply(&self, operator: &[u8], left: i64, right: i64) -> ShellResult<i64> {
        Ok(match operator {
            _ if !self.live => 0,
            b"+" => left.wrapping_add(right),
            b"-" => left.wrapping_sub(right),
            b"*" => left.wrapping_mul(right),
            b"/" | b"%" if right == 0 => return Err(self.error("division by 0")),
            b"/" => left.wrapping_div(right),
            b"%" => left.wrapping_rem(right),
            b"**" if right < 0 => return Err(self.error("exponent less than 0")),
            b"**" => (0..63).rev().fold(1_i64, |power, bit| {
                power
                    .wrapping_mul(power)
                    .wrapping_mul(if right >> bit & 1 == 1 { left } else { 1 })
            }),
            b"<<" => left.wrapping_shl(right as u32),
            b">>" => left.wrapping_shr(right as u32),
            b"&" => left & right,
            b"^" => left ^ right,
            b"|" => left | right,
            b"<" => (left < right).into(),
            b">" => (left > right).into(),
            b"<=" => (left <= right).into(),
            b">=" => (left >= right).into(),
            b"==" => (left == right).into(),
            b"!=" => (left != right).into(),
            b"&&" => (left != 0 && right != 0).into(),
            _ => (left != 0 || right != 0).into(),
        })
    }

    /// Takes `++` or `--`, and gives the step.
    fn step(&mut self) -> Option<i64> {
        self.peek();
        let step = match self.rest() {
            [b'+', b'+', ..] => 1,
            [b'-', b'-', ..] => -1,
            _ => return None,
        };
        self.position += 2;
        Some(step)
    }

    fn unary(&mut self) -> ShellResult<i64> {
        let start = self.position;
        if let Some(step) = self.step()
            && let Some(place) = self.place()?
        {
            let target = self.target(place)?;
            let value = self.load(target.as_ref())?.wrapping_add(step);
            return self.store(target.as_ref(), value);
        }
        self.position = start;
        let Some(sign @ (b'+' | b'-' | b'!' | b'~')) = self.peek() else {
            return self.primary();
        };
        self.position += 1;
        let value = self.nested(true, Self::unary)?;
        Ok(match sign {
            b'-' => value.wrapping_neg(),
            b'!' => (value == 0).into(),
            b'~' => !value,
            _ => value,
        })
    }

    fn primary(&mut self) -> ShellResult<i64> {
        if self.eat(b'(') {
            let value = self.nested(true, Self::sequence)?;
            return if self.eat(b')') {
                Ok(value)
            } else {
                Err(self.error("missing `)'"))
            };
        }
        if self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            return self.number();
        }
        let Some(place) = self.place()? else {
            return Err(self.error("syntax error: operand expected"));
        };
        let target = self.target(place)?;
        let value = self.load(target.as_ref())?;
        if let Some(step) = self.step() {
            self.store(target.as_ref(), value.wrapping_add(step))?;
        }
        Ok(value)
    }

    fn number(&mut self) -> ShellResult<i64> {
        let length = self
            .rest()
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"#@_".contains(byte))
            .count();
        let (base, digits) = match self.rest().before(length) {
            [b'0', b'x' | b'X', digits @ ..] => (16, digits),
            [b'0', digits @ ..] => (8, digits),
            token => match memchr::memchr(b'#', token) {
                None => (10, token),
                Some(at) if at + 1 == token.len() => {
                    return Err(self.error("invalid integer constant"));
                }
                Some(at) => match plain_number(token.before(at)) {
                    Some(base @ 2..=64) => (base, token.after(at + 1)),
                    _ => return Err(self.error("invalid arithmetic base")),
                },
            },
        };
        let mut value = 0_i64;
        for &byte in digits {
            let digit = match byte {
                b'0'..=b'9' => byte - b'0',
                b'a'..=b'z' => byte - b'a' + 10,
                b'A'..=b'Z' => byte - b'A' + if base > 36 { 36 } else { 10 },
                b'@' => 62,
                b'_' => 63,
                _ => return Err(self.error("invalid number")),
            };
            if i64::from(digit) >= base {
                return Err(self.error("value too great for base"));
            }
            value = value.wrapping_mul(base).wrapping_add(digit.into());
        }
        self.position += length;
        Ok(value)
    }

    /// Takes `name` or `name[subscript]`.
    fn place(&mut self) -> ShellResult<Option<&'a [u8]>> {
        if !self
            .peek()
            .is_some_and(|byte| byte.is_ascii_alphabetic() || byte == b'_')
        {
            return Ok(None);
        }
        let rest = self.rest();
        let mut length = rest
            .iter()
            .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_')
            .count();
        if rest.get(length) == Some(&b'[') {
            length += 1 + subscript_end(rest.after(length))
                .ok_or_else(|| self.error("bad array subscript"))?;
        }
        self.position += length;
        Ok(Some(rest.before(length)))
    }

    fn target(&mut self, place: &'a [u8]) -> ShellResult<Option<Target<'a>>> {
        if !self.live {
            return Ok(None);
        }
        self.shell.check_stack()?;
        let target = self
            .shell
            .parse_target(place)?
            .filter(|target| !target.is_list());
        if target.is_none() {
            self.shell
                .complain(format_args!("{}: bad array subscript", show(place)));
        }
        Ok(target)
    }

    fn load(&mut self, target: Option<&Target<'_>>) -> ShellResult<i64> {
        let Some(target) = target else {
            return Ok(0);
        };
        match self.shell.with_value(target, |text| {
            plain_number(text).ok_or_else(|| text.to_vec())
        }) {
            Some(Ok(number)) => Ok(number),
            Some(Err(text)) => self.nested(true, |reader| {
                let depth = reader.depth;
                reader.shell.briefly(|shell| {
                    shell.charge(text.len())?;
                    shell.evaluate_at(&text, depth)
                })
            }),
            None if self.shell.has(Flag::Nounset)
                && !self
                    .shell
                    .lookup(target)
                    .is_some_and(|found| found.is_assigned()) =>
            {
                Err(self.shell.unbound(&target.name))
            }
            None => Ok(0),
        }
    }

    fn store(&mut self, target: Option<&Target<'_>>, value: i64) -> ShellResult<i64> {
        if let Some(target) = target {
            self.shell.assign(target, decimal(value), false)?;
        }
        Ok(value)
    }
}
