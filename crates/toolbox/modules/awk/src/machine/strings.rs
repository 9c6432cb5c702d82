//! The built-in functions on text.

use std::ops::Range;
use std::rc::Rc;

use pinfold_posix::regex::Captures;
use pinfold_posix::text::Encoding;
use toolbox_common::Result;

use super::Machine;
use super::places::{Place, as_array};
use crate::array::{Array, Key};
use crate::code::{Builtin, Target};
use crate::record::Splitter;
use crate::value::Value;
use crate::variables as var;

/// Text shorter than this is checked for ASCII faster than it is remembered.
const LONG_TEXT: usize = 64;

fn cleared(value: &Value) -> Result<Array> {
    as_array(&mut value.clone()).inspect(Array::clear)
}

impl Machine<'_> {
    /// The cheapest way to count the characters of `value`.
    pub(super) fn encoding_of(&mut self, value: &Value) -> Encoding {
        if let Value::Text(text) | Value::Input(text) = value
            && text.len() > LONG_TEXT
            && (self
                .known_ascii
                .as_ref()
                .is_some_and(|known| Rc::ptr_eq(known, text))
                || text.is_ascii())
        {
            self.known_ascii = Some(text.clone());
            return Encoding::Bytes;
        }
        self.encoding
    }

    pub(super) fn substring(
        &mut self,
        text: &Value,
        start: &Value,
        length: Option<&Value>,
    ) -> Value {
        let (encoding, text) = (self.encoding_of(text), self.bytes(text));
        let rest = &text[encoding.offset(&text, (start.number() as usize).saturating_sub(1))..];
        Value::text(
            &rest[..length.map_or(rest.len(), |length| {
                encoding.offset(rest, length.number() as usize)
            })],
        )
    }

    pub(super) fn index(&self, text: &Value, part: &Value) -> usize {
        let (mut text, mut part) = (self.bytes(text), self.bytes(part));
        if self.ignores_case {
            text = self.encoding.change_case(&text, false).into();
            part = self.encoding.change_case(&part, false).into();
        }
        memchr::memmem::find(&text, &part).map_or(0, |at| self.encoding.count(&text[..at]) + 1)
    }

    /// `split` and `patsplit`. `rest` is the separator, then the array for what lay between the parts.
    pub(super) fn split(
        &mut self,
        builtin: Builtin,
        text: &Value,
        array: &Value,
        rest: &[Value],
    ) -> Result<usize> {
        let default = if builtin == Builtin::Split {
            var::FS
        } else {
            var::FPAT
        };
        let separator = rest.first().unwrap_or(&self.stack[default]).clone();
        let splitter = match builtin {
            Builtin::Patsplit => Splitter::Content(self.regex(&separator)?),
            _ if self.is_csv && rest.is_empty() => Splitter::Csv,
            _ => self.splitter(&separator)?,
        };
        let text = self.bytes(text);
        let mut parts = Vec::with_capacity(16);
        splitter.split(&text, &mut parts, usize::MAX);
        cleared(array)?.fill(parts.iter().map(|part| splitter.value(&text[part.clone()])));
        if let Some(gaps) = rest.get(1).map(cleared).transpose()? {
            let mut start = 0;
            let end = text.len()..text.len();
            for (index, part) in parts.iter().chain([&end]).enumerate() {
                let is_inner = index > 0 && index < parts.len();
                if is_inner || start < part.start || builtin == Builtin::Patsplit {
                    gaps.set(Key::count(index), Value::input(&text[start..part.start]));
                }
                start = part.end;
            }
        }
        Ok(parts.len())
    }

    /// `match`.
    pub(super) fn find(
        &mut self,
        text: &Value,
        pattern: &Value,
        groups: Option<&Value>,
    ) -> Result<usize> {
        let (regex, text, encoding) = (self.regex(pattern)?, self.bytes(text), self.encoding);
        let measure = |range: Range<usize>| {
            (
                encoding.count(&text[..range.start]) + 1,
                encoding.count(&text[range]),
            )
        };
        let mut captures = Captures::default();
        let found = regex.captures_at(&text, 0, &mut captures).map(measure);
        let start = found.map_or(0, |(start, _)| start);
        self.stack[var::RSTART] = Value::count(start);
        self.stack[var::RLENGTH] =
            found.map_or(Value::Number(-1.0), |(_, length)| Value::count(length));
        if let Some(groups) = groups.map(cleared).transpose()? {
            let separator = self.bytes(&self.stack[var::SUBSEP]);
            for (index, range) in
                (0..=regex.groups()).filter_map(|index| Some((index, captures.get(index)?)))
            {
                groups.set(Key::count(index), Value::input(&text[range.clone()]));
                let (start, length) = measure(range);
                for (name, count) in [("start", start), ("length", length)] {
                    let key = [index.to_string().as_bytes(), &separator, name.as_bytes()].concat();
                    groups.set(Key::text(&key), Value::count(count));
                }
            }
        }
        Ok(start)
    }

    /// `sub` and `gsub`. Without a target the text is on the stack, and only the count matters.
    pub(super) fn substitute(&mut self, target: Option<Target>, is_global: bool) -> Result<Value> {
        let place: Option<Place> = target.map(|target| self.pop_place(target)).transpose()?;
        let text = match &place {
            Some(place) => self.get(place)?,
            None => self.pop(),
        };
        let (replacement, pattern) = (self.pop(), self.pop());
        let (regex, text, replacement) = (
            self.regex(&pattern)?,
            self.bytes(&text),
            self.bytes(&replacement),
        );
        let mut out = std::mem::take(&mut self.scratch);
        out.clear();
        let (mut count, mut copied) = (0, 0);
        for found in regex
            .find_iter(&text)
            .take(if is_global { usize::MAX } else { 1 })
        {
            out.extend_from_slice(&text[copied..found.start]);
            copied = found.end;
            expand(&mut out, &replacement, &text[found]);
            count += 1;
        }
        if let Some(place) = place.filter(|_| count > 0) {
            out.extend_from_slice(&text[copied..]);
            self.set(place, Value::text(&out))?;
        }
        self.scratch = out;
        Ok(Value::count(count))
    }

    pub(super) fn gensub(
        &mut self,
        pattern: &Value,
        replacement: &Value,
        which: &Value,
        text: &Value,
    ) -> Result<Value> {
        let (regex, text, replacement) = (
            self.regex(pattern)?,
            self.bytes(text),
            self.bytes(replacement),
        );
        let (skipped, most) = match self.bytes(which).first() {
            Some(b'g' | b'G') => (0, usize::MAX),
            _ => ((which.number() as usize).saturating_sub(1), 1),
        };
        self.build_text(|_, out| {
            let (mut captures, mut copied) = (Captures::default(), 0);
            for found in regex.find_iter(&text).skip(skipped).take(most) {
                out.extend_from_slice(&text[copied..found.start]);
                copied = found.end;
                regex.captures_at(&text, found.start, &mut captures);
                expand_groups(out, &replacement, &text, &captures);
            }
            out.extend_from_slice(&text[copied..]);
            Ok(())
        })
    }
}

/// Writes the replacement of `sub`, by gawk's rules for backslashes.
fn expand(out: &mut Vec<u8>, mut replacement: &[u8], matched: &[u8]) {
    loop {
        let (text, rest): (&[u8], _) = match replacement {
            [] => return,
            [b'\\', b'\\', b'\\', b'&', rest @ ..] => (b"\\&", rest),
            [b'\\', b'\\', b'\\', b'\\', rest @ ..] => (b"\\\\", rest),
            [b'\\', b'\\', b'&', ..] => (b"\\", &replacement[2..]),
            [b'\\', b'&', rest @ ..] => (b"&", rest),
            [b'&', rest @ ..] => (matched, rest),
            _ => replacement.split_at(1),
        };
        out.extend_from_slice(text);
        replacement = rest;
    }
}

/// Writes the replacement of `gensub`, in which `\1` is a group.
fn expand_groups(out: &mut Vec<u8>, mut replacement: &[u8], text: &[u8], captures: &Captures) {
    let group = |index: u8| &text[captures.get(index.into()).unwrap_or_default()];
    loop {
        let (part, rest) = match replacement {
            [] => return,
            [b'\\', digit @ b'0'..=b'9', rest @ ..] => (group(digit - b'0'), rest),
            [b'\\', _, ..] => replacement[1..].split_at(1),
            [b'&', rest @ ..] => (group(0), rest),
            _ => replacement.split_at(1),
        };
        out.extend_from_slice(part);
        replacement = rest;
    }
}
