//! A word while it is expanded: its text, and where each stretch of it came from.

use crate::text::Cut;
use crate::{quote, regex};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Taken as it is. Even an empty stretch makes a field.
    Quoted,
    /// Written unquoted: a pattern, but never split.
    Literal,
    /// From an unquoted expansion: split, and a pattern.
    Expanded,
    /// The boundary between two of `"$@"`; it has no text.
    Boundary,
}

pub(super) struct Buffer {
    text: Vec<u8>,
    /// Each stretch with its end.
    spans: Vec<(Origin, usize)>,
    /// Whether the word may become several.
    pub(super) splits: bool,
    /// An empty `$@` takes its quotes away with it.
    pub(super) saw_empty_list: bool,
}

impl Buffer {
    pub(super) fn new(splits: bool) -> Buffer {
        Buffer {
            text: Vec::new(),
            spans: Vec::new(),
            splits,
            saw_empty_list: false,
        }
    }

    pub(super) fn push(&mut self, origin: Origin, text: &[u8]) {
        if !text.is_empty() {
            self.text.extend_from_slice(text);
            self.mark(origin);
        }
    }

    pub(super) fn mark(&mut self, origin: Origin) {
        match self.spans.last_mut() {
            Some((last, end)) if *last == origin => *end = self.text.len(),
            _ => self.spans.push((origin, self.text.len())),
        }
    }

    /// Makes a field here even if it stays empty.
    pub(super) fn keep_field(&mut self) {
        self.mark(Origin::Quoted);
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = (Origin, &[u8])> {
        let mut start = 0;
        self.spans.iter().map(move |&(origin, end)| {
            (
                origin,
                self.text.between(std::mem::replace(&mut start, end), end),
            )
        })
    }

    pub(super) fn is_all_quoted(&self) -> bool {
        matches!(*self.spans, [(Origin::Quoted, _)])
    }

    pub(super) fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub(super) fn into_text(self) -> Vec<u8> {
        self.text
    }

    /// The text, with a backslash before each quoted byte that is `special`.
    pub(super) fn escaped(&self, special: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.text.len());
        for (origin, text) in self.spans() {
            quote::escape_into(
                text,
                if origin == Origin::Quoted {
                    special
                } else {
                    &[]
                },
                &mut out,
            );
        }
        out
    }

    /// The text as a regular expression. Inside brackets a backslash would be a member.
    pub(super) fn regex(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.text.len());
        let (mut members_from, mut in_class, mut escaped) = (None, false, false);
        for (origin, byte) in self
            .spans()
            .flat_map(|(origin, text)| text.iter().map(move |&byte| (origin, byte)))
        {
            match (members_from, byte) {
                (None, _) if std::mem::take(&mut escaped) => {}
                (None, _) if origin == Origin::Quoted => {
                    out.extend(regex::SPECIAL.contains(&byte).then_some(b'\\'))
                }
                (None, b'\\') => escaped = true,
                (None, b'[') => members_from = Some(out.len() + 1),
                (Some(start), b'^') if start == out.len() => members_from = Some(start + 1),
                (Some(start), b':') if out.len() > start && out.ends_with(b"[") => in_class = true,
                (Some(start), b']') if !std::mem::take(&mut in_class) && out.len() > start => {
                    members_from = None
                }
                _ => {}
            }
            out.push(byte);
        }
        out
    }
}
