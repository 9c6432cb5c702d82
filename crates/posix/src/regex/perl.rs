//! The parser for Perl-compatible patterns. As under `grep -P`, `\d`, `\s` and `\w` are ASCII.

use regex_syntax::hir::{Class, ClassUnicode, HirKind};

use super::class::Members;
use super::tree::{Look, MAX_DEPTH, Nesting, Node, Parsed, UNBOUNDED, Unit};
use super::{Error, Options};
use crate::class::{self, Named};
use crate::text::{eat, take_number};

const UNCLOSED_GROUP: Error = Error("missing closing parenthesis");
const UNCLOSED_CLASS: Error = Error("missing terminating ] for character class");
const NO_SUCH_GROUP: Error = Error("reference to non-existent subpattern");
const NOTHING_TO_REPEAT: Error = Error("quantifier does not follow a repeatable item");
const BAD_CODE_POINT: Error = Error("character code point value in \\x{} or \\o{} is too large");
const UNKNOWN_PROPERTY: Error = Error("unknown property after \\P or \\p");
const UNSUPPORTED: Error =
    Error("recursion, conditionals, branch resets, verbs, \\G and \\X are not supported");

/// Gives the class of a name, for a dialect whose classes are not ASCII.
type Classes = fn(&[u8]) -> Option<Named>;

/// The class that `source` writes in the syntax of the `regex` crate.
pub fn unicode_class(source: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(source).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        _ => None,
    }
}

/// With `oniguruma`, it reads jq's dialect.
pub fn parse(
    pattern: &[u8],
    options: Options,
    oniguruma: Option<Classes>,
) -> Result<Parsed, Error> {
    let flags = Flags {
        options,
        dot_all: false,
        spaced: false,
        lazy: false,
    };
    let mut parser = Parser {
        rest: pattern,
        flags,
        oniguruma,
        quoting: false,
        depth: 0,
        groups: 0,
        highest_reference: 0,
        names: Vec::new(),
    };
    let tree = parser.alternatives()?;
    if !parser.rest.is_empty() {
        return Err(Error("unmatched closing parenthesis"));
    }
    if parser.highest_reference > parser.groups {
        return Err(NO_SUCH_GROUP);
    }
    Ok(Parsed {
        tree,
        groups: parser.groups,
        names: parser.names,
        stray_repeats: Vec::new(),
    })
}

/// What `(?imsxU)` switches, until the end of its group.
#[derive(Clone, Copy)]
struct Flags {
    options: Options,
    dot_all: bool,
    spaced: bool,
    lazy: bool,
}

struct Parser<'a> {
    rest: &'a [u8],
    flags: Flags,
    oniguruma: Option<Classes>,
    /// Between `\Q` and `\E`.
    quoting: bool,
    depth: usize,
    groups: usize,
    highest_reference: usize,
    names: Vec<(Vec<u8>, usize)>,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &[u8]) -> bool {
        eat(&mut self.rest, prefix)
    }

    fn unit(&mut self) -> Option<Unit> {
        Unit::take(&mut self.rest, self.flags.options.bytes)
    }

    fn until(&mut self, close: u8) -> Option<&'a [u8]> {
        let length = self.rest.iter().position(|&byte| byte == close)?;
        self.rest.split_off(..=length)?.get(..length)
    }

    fn alternatives(&mut self) -> Result<Node, Error> {
        let mut branches = vec![self.branch()?];
        while self.eat(b"|") {
            branches.push(self.branch()?);
        }
        Ok(Node::either(branches))
    }

    fn branch(&mut self) -> Result<Node, Error> {
        let mut parts = Vec::new();
        loop {
            self.skip_ignored();
            let atom = match self.rest.first() {
                None => break,
                Some(b'|' | b')') if !self.quoting => break,
                Some(_) => self.atom()?,
            };
            self.skip_ignored();
            parts.push(if self.quoting {
                atom
            } else {
                self.repeated(atom)?
            });
        }
        Ok(Node::sequence(parts))
    }

    /// Skips comments, the marks of quoting, and blanks under `(?x)`.
    fn skip_ignored(&mut self) {
        loop {
            if self.eat(b"\\E") {
                self.quoting = false;
            } else if self.quoting {
                return;
            } else if self.eat(b"\\Q") {
                self.quoting = true;
            } else if self.rest.starts_with(b"(?#") && self.until(b')').is_some() {
            } else if self.flags.spaced && self.rest.first().is_some_and(u8::is_ascii_whitespace) {
                self.rest = self.rest.trim_ascii_start();
            } else if self.flags.spaced && self.eat(b"#") {
                if self.until(b'\n').is_none() {
                    self.rest = b"";
                }
            } else {
                return;
            }
        }
    }

    fn quantifier(&mut self) -> Option<(u32, u32)> {
        let (first, mut after) = self.rest.split_first()?;
        let bounds = match first {
            b'*' => (0, UNBOUNDED),
            b'+' => (1, UNBOUNDED),
            b'?' => (0, 1),
            b'{' => {
                let min = take_number(&mut after, 10, usize::MAX)?;
                let max = if eat(&mut after, b",") {
                    take_number(&mut after, 10, usize::MAX).unwrap_or(UNBOUNDED)
                } else {
                    min
                };
                eat(&mut after, b"}").then_some((min, max))?
            }
            _ => return None,
        };
        self.rest = after;
        Some(bounds)
    }

    fn repeated(&mut self, atom: Node) -> Result<Node, Error> {
        let Some((min, max)) = self.quantifier() else {
            return Ok(atom);
        };
        if min > max {
            return Err(Error("numbers out of order in {} quantifier"));
        }
        if min > 65535 || max > 65535 && max != UNBOUNDED {
            return Err(Error("number too big in {} quantifier"));
        }
        let body = Box::new(atom);
        Ok(if self.eat(b"+") {
            Node::Nested(
                Nesting::Atomic,
                Box::new(Node::Repeat {
                    body,
                    min,
                    max,
                    greedy: true,
                }),
            )
        } else {
            Node::Repeat {
                body,
                min,
                max,
                greedy: self.eat(b"?") == self.flags.lazy,
            }
        })
    }

    fn atom(&mut self) -> Result<Node, Error> {
        if !self.quoting && self.quantifier().is_some() {
            return Err(NOTHING_TO_REPEAT);
        }
        let options = self.flags.options;
        Ok(match self.unit().ok_or(NOTHING_TO_REPEAT)? {
            quoted if self.quoting => Node::literal(quoted, options),
            Unit::Char('(') => self.group()?,
            Unit::Char('[') => self.bracket()?,
            Unit::Char('.') => Node::any((!self.flags.dot_all).then_some(b'\n'), options),
            Unit::Char('^') => Node::Look(options.multi_line.map_or(Look::Start, Look::LineStart)),
            Unit::Char('$') if self.oniguruma.is_some() && options.multi_line.is_none() => {
                Node::Look(Look::EndOrFinalNewline)
            }
            Unit::Char('$') => Node::Look(options.multi_line.map_or(Look::End, Look::LineEnd)),
            Unit::Char('\\') => self.escape()?,
            other => Node::literal(other, options),
        })
    }

    fn group(&mut self) -> Result<Node, Error> {
        for (opening, negated) in [(b"?=", false), (b"?!", true)] {
            if self.eat(opening) {
                return Ok(Node::Nested(Nesting::Ahead { negated }, self.group_body()?));
            }
        }
        for (opening, negated) in [(b"?<=", false), (b"?<!", true)] {
            if self.eat(opening) {
                let body = self.group_body()?;
                return match body.reach() {
                    UNBOUNDED => Err(Error("lookbehind assertion is not fixed length")),
                    reach => Ok(Node::Nested(Nesting::Behind { negated, reach }, body)),
                };
            }
        }
        if self.eat(b"?>") {
            return Ok(Node::Nested(Nesting::Atomic, self.group_body()?));
        } else if self.eat(b"?P=") {
            return self.reference(b')');
        } else if self.eat(b"?P<") || self.eat(b"?<") {
            self.name_group(b'>')?;
        } else if self.eat(b"?'") {
            self.name_group(b'\'')?;
        } else if self.eat(b"?") {
            return self.switches();
        } else if self.rest.starts_with(b"*") {
            return Err(UNSUPPORTED);
        }
        self.groups += 1;
        Ok(Node::Group(self.groups, self.group_body()?))
    }

    fn name_group(&mut self, close: u8) -> Result<(), Error> {
        let name = self.until(close).ok_or(Error(
            "syntax error in subpattern name (missing terminator?)",
        ))?;
        self.names.push((name.to_vec(), self.groups + 1));
        Ok(())
    }

    fn group_body(&mut self) -> Result<Box<Node>, Error> {
        if self.depth > MAX_DEPTH {
            return Err(Error("parentheses are too deeply nested"));
        }
        let outer = self.flags;
        self.depth += 1;
        let body = self.alternatives()?;
        self.depth -= 1;
        self.flags = outer;
        if self.eat(b")") {
            Ok(Box::new(body))
        } else {
            Err(UNCLOSED_GROUP)
        }
    }

    /// The rest of `(?i)` or `(?i:...)`.
    fn switches(&mut self) -> Result<Node, Error> {
        let (outer, mut on) = (self.flags, true);
        loop {
            match self.rest.split_off_first().ok_or(UNCLOSED_GROUP)? {
                b'i' => self.flags.options.ignore_case = on,
                b'm' => self.flags.options.multi_line = on.then_some(b'\n'),
                b's' => self.flags.dot_all = on,
                b'x' => self.flags.spaced = on,
                b'U' => self.flags.lazy = on,
                b'-' => on = false,
                b')' => return Ok(Node::Sequence(Vec::new())),
                b':' => {
                    let body = self.group_body()?;
                    self.flags = outer;
                    return Ok(*body);
                }
                b'R' | b'0'..=b'9' | b'&' | b'(' | b'|' | b'P' | b'+' => return Err(UNSUPPORTED),
                _ => return Err(Error("unrecognized character after (? or (?-")),
            }
        }
    }

    /// A back-reference by name or number, up to `close`.
    fn reference(&mut self, close: u8) -> Result<Node, Error> {
        let name = self.until(close).ok_or(NO_SUCH_GROUP)?;
        match self.names.iter().find(|(known, _)| known == name) {
            Some(&(_, group)) => Ok(self.backref(group)),
            None => self.numbered_reference(&mut { name }),
        }
    }

    fn numbered_reference(&mut self, digits: &mut &[u8]) -> Result<Node, Error> {
        let relative = eat(digits, b"-");
        let count = take_number(digits, 10, 5).ok_or(NO_SUCH_GROUP)? as usize;
        match if relative {
            (self.groups + 1).saturating_sub(count)
        } else {
            count
        } {
            0 => Err(NO_SUCH_GROUP),
            group => Ok(self.backref(group)),
        }
    }

    fn backref(&mut self, group: usize) -> Node {
        self.highest_reference = self.highest_reference.max(group);
        Node::Backref {
            group,
            ignore_case: self.flags.options.ignore_case,
        }
    }

    fn escape(&mut self) -> Result<Node, Error> {
        let options = self.flags.options;
        let mut members = Members::default();
        if self.class_escape(&mut members)? {
            return Ok(members.into_node(false, options));
        }
        let before = self.rest;
        Ok(match self.rest.split_off_first() {
            Some(b'b') => Node::Look(Look::Boundary),
            Some(b'B') => Node::Look(Look::NotBoundary),
            Some(b'A') => Node::Look(Look::Start),
            Some(b'z') => Node::Look(Look::End),
            Some(b'Z') => Node::Look(Look::EndOrFinalNewline),
            Some(b'K') => Node::ResetStart,
            Some(b'N') => Node::any(Some(b'\n'), options),
            Some(b'R') => {
                members.add_range(Unit::Char('\n'), Unit::Char('\r'));
                let both = Node::Sequence(vec![Node::Byte(b'\r'), Node::Byte(b'\n')]);
                Node::Nested(
                    Nesting::Atomic,
                    Box::new(Node::Either(vec![both, members.into_node(false, options)])),
                )
            }
            Some(b'G' | b'X') => return Err(UNSUPPORTED),
            Some(b'k' | b'g') if self.eat(b"{") => self.reference(b'}')?,
            Some(b'k') if self.eat(b"<") => self.reference(b'>')?,
            Some(b'k') if self.eat(b"'") => self.reference(b'\'')?,
            Some(b'g') => {
                let mut digits = self.rest;
                let node = self.numbered_reference(&mut digits)?;
                self.rest = digits;
                node
            }
            first => {
                self.rest = before;
                match take_number(&mut self.rest, 10, 5).map(|group| group as usize) {
                    Some(group) if first != Some(&b'0') && group <= self.groups.max(9) => {
                        self.backref(group)
                    }
                    _ => {
                        self.rest = before;
                        Node::literal(self.character_escape()?, options)
                    }
                }
            }
        })
    }

    /// After a backslash, adds a class such as `\d` to `members`, if there is one.
    fn class_escape(&mut self, members: &mut Members) -> Result<bool, Error> {
        let Some((letter, after)) = self.rest.split_first() else {
            return Ok(false);
        };
        let name: &[u8] = match letter.to_ascii_lowercase() {
            b'd' => b"digit",
            b'w' => b"word",
            b's' => b"space",
            b'h' | b'v' if self.oniguruma.is_some() => {
                return Err(Error("\\h and \\v are not supported"));
            }
            b'h' => b"blank",
            b'v' => {
                self.rest = after;
                members.add_ascii(|c| matches!(c, '\n'..='\r'), *letter == b'V');
                return Ok(true);
            }
            b'p' => {
                self.rest = after;
                return self.property(*letter, members).map(|()| true);
            }
            _ => return Ok(false),
        };
        self.rest = after;
        self.add_class(name, letter.is_ascii_uppercase(), members)
            .map(|()| true)
    }

    fn add_class(&self, name: &[u8], negated: bool, members: &mut Members) -> Result<(), Error> {
        let test = self.oniguruma.unwrap_or(class::extended)(name)
            .ok_or(Error("unknown POSIX class name"))?;
        match self.oniguruma {
            Some(_) => members.add_named(test, negated),
            None => members.add_ascii(test, negated),
        }
        Ok(())
    }

    fn property(&mut self, letter: u8, members: &mut Members) -> Result<(), Error> {
        let name = if self.eat(b"{") {
            self.until(b'}')
        } else {
            self.rest.split_off(..1)
        };
        let mut name = name.ok_or(UNKNOWN_PROPERTY)?;
        let letter = if eat(&mut name, b"^") {
            letter ^ 0x20
        } else {
            letter
        };
        let escape = format!(
            "\\{}{{{}}}",
            char::from(letter),
            String::from_utf8_lossy(name)
        );
        let class = unicode_class(&escape).ok_or(UNKNOWN_PROPERTY)?;
        for range in class.ranges() {
            members.add_range(Unit::Char(range.start()), Unit::Char(range.end()));
        }
        Ok(())
    }

    fn character_escape(&mut self) -> Result<Unit, Error> {
        let code = match take_number(&mut self.rest, 8, 3) {
            Some(code) => code,
            None => match self.unit().ok_or(Error("\\ at end of pattern"))? {
                Unit::Char('a') => 7,
                Unit::Char('b') => 8,
                Unit::Char('t') => 9,
                Unit::Char('n') => 10,
                Unit::Char('f') => 12,
                Unit::Char('r') => 13,
                Unit::Char('e') => 27,
                Unit::Char('c') => u32::from(
                    self.rest
                        .split_off_first()
                        .ok_or(Error("\\c at end of pattern"))?
                        .to_ascii_uppercase()
                        ^ 0x40,
                ),
                Unit::Char(base @ ('x' | 'o')) if self.eat(b"{") => {
                    let code =
                        take_number(&mut self.rest, if base == 'x' { 16 } else { 8 }, usize::MAX);
                    code.filter(|_| self.eat(b"}"))
                        .ok_or(Error("malformed \\x{} or \\o{}"))?
                }
                Unit::Char('x') => take_number(&mut self.rest, 16, 2).unwrap_or(0),
                Unit::Char('F' | 'L' | 'l' | 'U' | 'u') => {
                    return Err(Error(
                        "PCRE2 does not support \\F, \\L, \\l, \\N{name}, \\U, or \\u",
                    ));
                }
                Unit::Char('a'..='z' | 'A'..='Z') => {
                    return Err(Error("unrecognized character follows \\"));
                }
                other => return Ok(other),
            },
        };
        match self.flags.options.bytes {
            true => u8::try_from(code).ok().map(Unit::byte),
            false => char::from_u32(code).map(Unit::Char),
        }
        .ok_or(BAD_CODE_POINT)
    }

    fn bracket(&mut self) -> Result<Node, Error> {
        let negated = self.eat(b"^");
        let length = self.rest.len();
        let mut members = Members::default();
        while self.rest.len() == length || !self.eat(b"]") {
            let Some(low) = self.bracket_item(&mut members)? else {
                continue;
            };
            if !matches!(self.rest, [b'-', next, ..] if *next != b']') {
                members.add(low);
                continue;
            }
            self.eat(b"-");
            let high = self
                .bracket_item(&mut members)?
                .ok_or(Error("invalid range in character class"))?;
            if !members.add_range(low, high) {
                return Err(Error("range out of order in character class"));
            }
        }
        Ok(members.into_node(negated, self.flags.options))
    }

    /// Takes one character, or adds a whole class to `members`.
    fn bracket_item(&mut self, members: &mut Members) -> Result<Option<Unit>, Error> {
        let before = self.rest;
        if self.eat(b"[:") {
            let negated = self.eat(b"^");
            if let Some(name) = self.until(b']').and_then(|name| name.strip_suffix(b":")) {
                self.add_class(name, negated, members)?;
                return Ok(None);
            }
            self.rest = before;
        }
        if self.eat(b"\\Q") {
            while !self.eat(b"\\E") {
                members.add(self.unit().ok_or(UNCLOSED_CLASS)?);
            }
            return Ok(None);
        }
        match self.unit().ok_or(UNCLOSED_CLASS)? {
            Unit::Char('\\') if self.class_escape(members)? => Ok(None),
            Unit::Char('\\') => self.character_escape().map(Some),
            other => Ok(Some(other)),
        }
    }
}
