//! From a pattern's text to its nodes.

use memchr::memmem;
use pinfold_gate::Context;

use super::{Member, Node, Syntax, Test, fold, unescape};
use crate::limits::{NEGATION_DEPTH, PATTERN_DEPTH};
use crate::text::{Cut, Encoding};

pub(super) struct Reader<'a> {
    pub(super) cx: &'a Context,
    pub(super) text: &'a [u8],
    pub(super) syntax: Syntax,
    pub(super) encoding: Encoding,
}

impl Reader<'_> {
    fn character(&mut self) -> Option<u32> {
        if let [b'\\', _, ..] = self.text {
            self.text = self.text.after(1);
        }
        let (unit, length) = self.encoding.first(self.text)?;
        self.text = self.text.after(length);
        Some(fold(unit, self.syntax.ignore_case))
    }

    /// Reads to the end, or in a group to the end of one choice. `None` if nested too deep, or halted.
    pub(super) fn sequence(&mut self, depth: usize, negations: usize) -> Option<Vec<Node>> {
        if depth > PATTERN_DEPTH || negations > NEGATION_DEPTH {
            return None;
        }
        let (mut nodes, mut open) = (Vec::new(), 0_usize);
        loop {
            self.cx.check().ok()?;
            let node = match *self.text {
                [] => return Some(nodes),
                [b'|' | b')', ..] if depth > 0 && open == 0 => return Some(nodes),
                [sign @ (b'?' | b'*' | b'+' | b'@' | b'!'), b'(', ..]
                    if self.syntax.extended && closes(self.text) =>
                {
                    let mut choices = Vec::new();
                    self.text = self.text.after(1);
                    while let [b'(' | b'|', rest @ ..] = self.text {
                        self.text = rest;
                        choices
                            .push(self.sequence(depth + 1, negations + usize::from(sign == b'!'))?);
                    }
                    self.text = self.text.after(1);
                    Node::Group(sign, choices)
                }
                [sign @ (b'*' | b'?'), ..] => {
                    self.text = self.text.after(1);
                    if sign == b'*' {
                        Node::Star
                    } else {
                        Node::One(Test::Any)
                    }
                }
                [first, ..] => {
                    open = (open + usize::from(first == b'('))
                        .saturating_sub(usize::from(first == b')'));
                    let start = self.text;
                    match (first == b'[').then(|| self.set()).flatten() {
                        Some(set) => Node::One(set),
                        None => {
                            self.text = start;
                            Node::One(Test::Is(self.character()?))
                        }
                    }
                }
            };
            nodes.push(node);
        }
    }

    /// Reads `[...]`, or gives `None` if nothing closes it.
    fn set(&mut self) -> Option<Test> {
        let negated = matches!(self.text.get(1), Some(b'!' | b'^'));
        self.text = self.text.after(1 + usize::from(negated));
        let mut members = Vec::new();
        loop {
            if let [b']', rest @ ..] = self.text
                && !members.is_empty()
            {
                self.text = rest;
                return Some(Test::Set { negated, members });
            }
            if let [b'[', sign @ (b':' | b'.' | b'='), rest @ ..] = self.text
                && let Some(end) = memmem::find(rest.before(32), &[*sign, b']'])
            {
                let name = unescape(rest.before(end));
                members.push(match self.encoding.first(&name) {
                    Some((unit, length)) if *sign != b':' && length == name.len() => {
                        Member::Range(unit, unit)
                    }
                    _ => Member::Class(class(&name)),
                });
                self.text = rest.after(end + 2);
                continue;
            }
            let low = self.character()?;
            let high = match self.text {
                [b'-', next, ..] if *next != b']' => {
                    self.text = self.text.after(1);
                    self.character()?
                }
                _ => low,
            };
            members.push(Member::Range(low, high));
        }
    }
}

/// Whether the first `(` of the text is closed.
fn closes(text: &[u8]) -> bool {
    let (mut bytes, mut open) = (text.iter(), 0_usize);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'(' => open += 1,
            b')' if open <= 1 => return true,
            b')' => open -= 1,
            _ => {}
        }
    }
    false
}

fn class(name: &[u8]) -> fn(char) -> bool {
    match name {
        b"alnum" => char::is_alphanumeric,
        b"alpha" => char::is_alphabetic,
        b"ascii" => |each| each.is_ascii(),
        b"blank" => |each| each == ' ' || each == '\t',
        b"cntrl" => char::is_control,
        b"digit" => |each| each.is_ascii_digit(),
        b"graph" => |each| !each.is_control() && !each.is_whitespace(),
        b"lower" => char::is_lowercase,
        b"print" => |each| !each.is_control(),
        b"punct" => |each| !each.is_control() && !each.is_whitespace() && !each.is_alphanumeric(),
        b"space" => char::is_whitespace,
        b"upper" => char::is_uppercase,
        b"word" => |each| each.is_alphanumeric() || each == '_',
        b"xdigit" => |each| each.is_ascii_hexdigit(),
        _ => |_| false,
    }
}
