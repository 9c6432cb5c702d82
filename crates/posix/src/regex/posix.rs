//! The parser for POSIX's two grammars, with GNU's extensions and each tool's escapes.

use super::class::Members;
use super::tree::{Look, MAX_DEPTH, Node, Parsed, UNBOUNDED, Unit};
use super::{Error, Options, Syntax};
use crate::class;
use crate::text::{eat, take_number};

/// `[:space:]` outside brackets, which is valid POSIX but never what was meant.
pub const BARE_CLASS: Error = Error("character class syntax is [[:space:]], not [:space:]");
/// The pattern is too deep, or would compile to too much.
pub const TOO_BIG: Error = Error("Regular expression too big");
const UNMATCHED_BRACKET: Error = Error("Unmatched [, [^, [:, [., or [=");
const NOTHING_TO_REPEAT: Error = Error("Invalid preceding regular expression");
const BAD_INTERVAL: Error = Error("Invalid content of \\{\\}");
const MAX_REPEAT: u32 = 32767;

pub fn parse(pattern: &[u8], syntax: Syntax, options: Options) -> Result<Parsed, Error> {
    let extended = matches!(
        syntax,
        Syntax::Extended | Syntax::SedExtended | Syntax::Awk | Syntax::Bash
    );
    let mut parser = Parser {
        rest: pattern,
        syntax,
        extended,
        options,
        groups: 0,
        open: Vec::new(),
        stray_repeats: Vec::new(),
    };
    let tree = if syntax == Syntax::Fixed {
        let units = std::iter::from_fn(|| parser.unit());
        Node::sequence(units.map(|unit| Node::literal(unit, options)).collect())
    } else {
        parser.alternatives()?
    };
    Ok(Parsed {
        tree,
        groups: parser.groups,
        names: Vec::new(),
        stray_repeats: parser.stray_repeats,
    })
}

struct Parser<'a> {
    rest: &'a [u8],
    syntax: Syntax,
    extended: bool,
    options: Options,
    groups: usize,
    /// The groups that are not closed yet.
    open: Vec<usize>,
    stray_repeats: Vec<u8>,
}

impl Parser<'_> {
    fn unit(&mut self) -> Option<Unit> {
        Unit::take(&mut self.rest, self.options.bytes)
    }

    /// Takes an operator, which the basic grammar writes after a backslash.
    fn operator(&mut self, symbol: u8) -> bool {
        if self.extended || self.syntax == Syntax::Emacs && matches!(symbol, b'+' | b'?') {
            eat(&mut self.rest, &[symbol])
        } else {
            eat(&mut self.rest, &[b'\\', symbol])
        }
    }

    fn at_branch_end(&mut self) -> bool {
        let before = self.rest;
        let ends = before.is_empty()
            || self.operator(b'|')
            || !self.open.is_empty() && self.operator(b')');
        self.rest = before;
        ends
    }

    fn alternatives(&mut self) -> Result<Node, Error> {
        let mut branches = vec![self.branch()?];
        while self.operator(b'|') {
            branches.push(self.branch()?);
        }
        Ok(Node::either(branches))
    }

    fn branch(&mut self) -> Result<Node, Error> {
        let mut parts = Vec::new();
        while !self.at_branch_end() {
            let repeatable = !matches!(parts.last(), None | Some(Node::Look(_)));
            let before = self.rest;
            let Some((min, max)) = self.repetition(repeatable)? else {
                parts.push(self.atom(parts.is_empty())?);
                continue;
            };
            if repeatable || self.syntax == Syntax::Extended {
                if parts.iter().all(|part| matches!(part, Node::Look(_))) {
                    self.stray_repeats.extend(before.first());
                }
                let body = Box::new(parts.pop().unwrap_or(Node::Sequence(Vec::new())));
                if body.depth() > MAX_DEPTH {
                    return Err(TOO_BIG);
                }
                parts.push(Node::Repeat {
                    body,
                    min,
                    max,
                    greedy: true,
                });
            } else if matches!(self.syntax, Syntax::SedExtended | Syntax::Bash) {
                return Err(NOTHING_TO_REPEAT);
            } else {
                self.rest = before;
                parts.push(self.atom(false)?);
            }
        }
        Ok(Node::sequence(parts))
    }

    fn repetition(&mut self, repeatable: bool) -> Result<Option<(u32, u32)>, Error> {
        let before = self.rest;
        if eat(&mut self.rest, b"*") {
            return Ok(Some((0, UNBOUNDED)));
        } else if self.operator(b'+') {
            return Ok(Some((1, UNBOUNDED)));
        } else if self.operator(b'?') {
            return Ok(Some((0, 1)));
        } else if self.syntax == Syntax::Emacs || !self.operator(b'{') {
            return Ok(None);
        } else if !repeatable
            && matches!(
                self.syntax,
                Syntax::SedBasic | Syntax::SedExtended | Syntax::Bash
            )
        {
            return Err(NOTHING_TO_REPEAT);
        }
        let min = take_number(&mut self.rest, 10, usize::MAX);
        let max = match eat(&mut self.rest, b",") {
            true => take_number(&mut self.rest, 10, usize::MAX).or(Some(UNBOUNDED)),
            false => min,
        };
        let closed = self.operator(b'}');
        let is_text = match self.syntax {
            Syntax::Extended => !closed || max.is_none() && !repeatable,
            Syntax::Awk => !closed || max.is_none(),
            _ => !repeatable,
        };
        match (min.unwrap_or(0), max) {
            _ if is_text => {
                self.rest = before;
                Ok(None)
            }
            _ if !closed && !self.rest.contains(&b'}') => Err(Error("Unmatched \\{")),
            (min, Some(max)) if closed && min <= max => {
                match min > MAX_REPEAT || max > MAX_REPEAT && max != UNBOUNDED {
                    true => Err(TOO_BIG),
                    false => Ok(Some((min, max))),
                }
            }
            _ => Err(BAD_INTERVAL),
        }
    }

    fn atom(&mut self, starts_branch: bool) -> Result<Node, Error> {
        if self.operator(b'(') {
            return self.group();
        }
        if !matches!(self.syntax, Syntax::Extended | Syntax::Awk | Syntax::Bash)
            && self.operator(b')')
        {
            return Err(Error("Unmatched ) or \\)"));
        }
        let newline = self.options.multi_line;
        Ok(match self.unit().ok_or(NOTHING_TO_REPEAT)? {
            Unit::Char('.') => Node::any(newline, self.options),
            Unit::Char('[') => self.bracket()?,
            Unit::Char('^') if self.extended || starts_branch => {
                Node::Look(newline.map_or(Look::Start, Look::LineStart))
            }
            Unit::Char('$') if self.extended || self.at_branch_end() => {
                Node::Look(newline.map_or(Look::End, Look::LineEnd))
            }
            Unit::Char('\\') => self.escape()?,
            other => Node::literal(other, self.options),
        })
    }

    fn group(&mut self) -> Result<Node, Error> {
        if self.open.len() > MAX_DEPTH {
            return Err(TOO_BIG);
        }
        self.groups += 1;
        let index = self.groups;
        self.open.push(index);
        let body = self.alternatives()?;
        if !self.operator(b')') {
            return Err(Error("Unmatched ( or \\("));
        }
        self.open.pop();
        Ok(Node::Group(index, Box::new(body)))
    }

    fn escape(&mut self) -> Result<Node, Error> {
        if let Some(unit) = self.character_escape() {
            return Ok(Node::literal(unit, self.options));
        }
        Ok(match self.unit().ok_or(Error("Trailing backslash"))? {
            Unit::Char(digit @ '1'..='9') if self.syntax != Syntax::Awk => {
                let group = usize::from(digit as u8 - b'0');
                if group > self.groups || self.open.contains(&group) {
                    return Err(Error("Invalid back reference"));
                }
                Node::Backref {
                    group,
                    ignore_case: self.options.ignore_case,
                }
            }
            Unit::Char(letter @ ('w' | 'W' | 's' | 'S')) => {
                let mut members = Members::default();
                members.add_named(
                    if matches!(letter, 'w' | 'W') {
                        class::is_word
                    } else {
                        class::is_space
                    },
                    false,
                );
                members.into_node(letter.is_ascii_uppercase(), self.options)
            }
            Unit::Char('b') => Node::Look(Look::Boundary),
            Unit::Char('y') if self.syntax == Syntax::Awk => Node::Look(Look::Boundary),
            Unit::Char('B') => Node::Look(Look::NotBoundary),
            Unit::Char('<') => Node::Look(Look::WordStart),
            Unit::Char('>') => Node::Look(Look::WordEnd),
            Unit::Char('`') => Node::Look(Look::Start),
            Unit::Char('\'') => Node::Look(Look::End),
            other => Node::literal(other, self.options),
        })
    }

    /// After a backslash, takes one of sed's or awk's ways to write a character.
    fn character_escape(&mut self) -> Option<Unit> {
        let is_sed = matches!(self.syntax, Syntax::SedBasic | Syntax::SedExtended);
        if !is_sed && self.syntax != Syntax::Awk {
            return None;
        }
        let (&letter, mut after) = self.rest.split_first()?;
        let code = match letter {
            b'a' => 7,
            b'b' if !is_sed => 8,
            b't' => 9,
            b'n' => 10,
            b'v' => 11,
            b'f' => 12,
            b'r' => 13,
            b'x' => take_number(&mut after, 16, 2)?,
            b'd' if is_sed => take_number(&mut after, 10, 3)?,
            b'o' if is_sed => take_number(&mut after, 8, 3)?,
            b'c' if is_sed => u32::from(after.split_off_first()?.to_ascii_uppercase() ^ 0x40),
            b'0'..=b'7' if !is_sed => {
                after = self.rest;
                take_number(&mut after, 8, 3)?
            }
            _ => return None,
        };
        self.rest = after;
        Some(Unit::byte(code as u8))
    }

    fn bracket(&mut self) -> Result<Node, Error> {
        let negated = eat(&mut self.rest, b"^");
        let body = self.rest;
        if body.is_empty() {
            return Err(Error("Invalid regular expression"));
        }
        let mut members = Members::default();
        while self.rest.len() == body.len() || !eat(&mut self.rest, b"]") {
            let is_range = |rest: &[u8]| matches!(rest, [b'-', next, ..] if *next != b']');
            if eat(&mut self.rest, b"[:") {
                members.add_named(
                    class::named(self.until(b":]")?)
                        .ok_or(Error("Invalid character class name"))?,
                    false,
                );
            } else {
                let low = self.bracket_unit()?;
                let high = if is_range(self.rest) && eat(&mut self.rest, b"-") {
                    self.bracket_unit()?
                } else {
                    low
                };
                // As the ends of a range, glibc reads bytes that are no characters as Latin-1.
                let is_latin = low != high && !self.options.bytes;
                let [low, high] = [low, high].map(|end| match end {
                    Unit::Byte(byte) if is_latin => Unit::Char(byte.into()),
                    other => other,
                });
                if !members.add_range(low, high) {
                    return Err(Error("Invalid range end"));
                }
            }
            if is_range(self.rest) && self.syntax != Syntax::Awk {
                return Err(Error("Invalid range end"));
            }
        }
        if let Some([b':', name @ .., b':', b']']) = body.get(..body.len() - self.rest.len())
            && !name.is_empty()
            && name.iter().all(u8::is_ascii_alphabetic)
            && !matches!(self.syntax, Syntax::Awk | Syntax::Emacs | Syntax::Bash)
        {
            return Err(BARE_CLASS);
        }
        if let Some(newline) = self.options.multi_line.filter(|_| negated) {
            members.add(Unit::byte(newline));
        }
        Ok(members.into_node(negated, self.options))
    }

    fn bracket_unit(&mut self) -> Result<Unit, Error> {
        for (open, close) in [(b"[.", b".]"), (b"[=", b"=]")] {
            if eat(&mut self.rest, open) {
                let bytes = self.options.bytes;
                let mut name = self.until(close)?;
                return Unit::take(&mut name, bytes)
                    .filter(|_| name.is_empty())
                    .ok_or(Error("Invalid collation character"));
            }
        }
        match self.unit().ok_or(UNMATCHED_BRACKET)? {
            backslash @ Unit::Char('\\') => match (self.character_escape(), self.syntax) {
                (Some(unit), _) => Ok(unit),
                (None, Syntax::Awk) => self.unit().ok_or(UNMATCHED_BRACKET),
                (None, Syntax::SedBasic | Syntax::SedExtended) => {
                    // The second of two backslashes starts no escape.
                    if !self.rest.starts_with(b"\\-") {
                        eat(&mut self.rest, b"\\");
                    }
                    Ok(backslash)
                }
                (None, _) => Ok(backslash),
            },
            other => Ok(other),
        }
    }

    fn until(&mut self, close: &[u8; 2]) -> Result<&[u8], Error> {
        let length = self
            .rest
            .windows(2)
            .position(|pair| pair == close)
            .ok_or(UNMATCHED_BRACKET)?;
        let name = self.rest.split_off(..length).ok_or(UNMATCHED_BRACKET)?;
        eat(&mut self.rest, close);
        Ok(name)
    }
}
