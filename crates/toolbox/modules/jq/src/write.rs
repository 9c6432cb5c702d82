//! Writing JSON as jq does.

use crate::read::MAX_DEPTH;
use crate::value::{Value, number};

/// The default is compact.
#[derive(Clone, Copy, Default)]
pub struct Style {
    /// One level of indentation. With none, there are no line breaks either.
    pub indent: &'static str,
    pub sorts_keys: bool,
    pub is_ascii: bool,
}

impl Style {
    pub fn write(&self, out: &mut Vec<u8>, value: &Value, depth: usize) {
        match value {
            _ if depth > MAX_DEPTH => out.extend_from_slice(b"<skipped: too deep>"),
            Value::Null => out.extend_from_slice(b"null"),
            Value::Bool(true) => out.extend_from_slice(b"true"),
            Value::Bool(false) => out.extend_from_slice(b"false"),
            Value::Number(_, Some(literal)) => out.extend_from_slice(literal.as_bytes()),
            Value::Number(value, None) => out.extend_from_slice(number::text(*value).as_bytes()),
            Value::String(text) => self.string(out, text),
            Value::Array(items) => self.container(
                out,
                *b"[]",
                &mut items.iter().map(|item| (None, item)),
                depth,
            ),
            Value::Object(object) if self.sorts_keys => {
                let entries = crate::value::sorted_entries(object);
                self.container(
                    out,
                    *b"{}",
                    &mut entries.into_iter().map(|(key, item)| (Some(key), item)),
                    depth,
                );
            }
            Value::Object(object) => self.container(
                out,
                *b"{}",
                &mut object.iter().map(|(key, item)| (Some(&**key), item)),
                depth,
            ),
        }
    }

    fn container(
        &self,
        out: &mut Vec<u8>,
        [open, close]: [u8; 2],
        items: &mut dyn Iterator<Item = (Option<&str>, &Value)>,
        depth: usize,
    ) {
        out.push(open);
        let mut is_empty = true;
        for (key, item) in items {
            if !std::mem::take(&mut is_empty) {
                out.push(b',');
            }
            self.break_line(out, depth + 1);
            if let Some(key) = key {
                self.string(out, key);
                out.extend_from_slice(if self.indent.is_empty() { b":" } else { b": " });
            }
            self.write(out, item, depth + 1);
        }
        if !is_empty {
            self.break_line(out, depth);
        }
        out.push(close);
    }

    fn break_line(&self, out: &mut Vec<u8>, depth: usize) {
        if let Some(blank) = self.indent.bytes().next() {
            out.push(b'\n');
            out.resize(out.len() + depth * self.indent.len(), blank);
        }
    }

    fn string(&self, out: &mut Vec<u8>, mut text: &str) {
        let needs_escape = |byte: u8| {
            matches!(byte, 0..b' ' | b'"' | b'\\' | 0x7f) || self.is_ascii && !byte.is_ascii()
        };
        out.push(b'"');
        while let Some(at) = text.bytes().position(needs_escape) {
            out.extend_from_slice(&text.as_bytes()[..at]);
            let mut rest = text[at..].chars();
            match rest.next().unwrap_or_default() {
                letter @ ('"' | '\\') => out.extend([b'\\', letter as u8]),
                letter @ ('\x08'..='\n' | '\x0c' | '\r') => {
                    out.extend([b'\\', b"btnvfr"[letter as usize - 8]])
                }
                letter => letter
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .for_each(|unit| out.extend(format!("\\u{unit:04x}").bytes())),
            }
            text = rest.as_str();
        }
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    }
}
