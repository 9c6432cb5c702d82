//! From a pattern's text to its nodes.

use memchr::memmem;

use super::{MAX_DEPTH, MAX_NEGATIONS, Member, Node, Syntax, Test, fold, unescape};
use crate::class;
use crate::text::{Cut, Encoding};

pub(super) struct Reader<'a> {
    pub(super) may_go_on: &'a dyn Fn() -> bool,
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
        if depth > MAX_DEPTH || negations > MAX_NEGATIONS {
            return None;
        }
        let (mut nodes, mut open) = (Vec::new(), 0_usize);
        loop {
            (self.may_go_on)().then_some(())?;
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
                    _ => Member::Class(class::extended(&name).unwrap_or(|_| false)),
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
