//! The current record, split into fields only as far as the program looks.

use std::ops::Range;
use std::rc::Rc;

use pinfold_posix::regex::Regex;
use pinfold_posix::text::Encoding;
use toolbox_common::Result;

use crate::value::Value;
use crate::{fatal, number};

/// Far more fields than a program means to make, and few enough to fit in memory.
const MAX_FIELDS: usize = 1 << 26;

/// How text is cut into fields.
#[derive(Clone, Default)]
pub enum Splitter {
    #[default]
    Blanks,
    Byte(u8),
    Characters(Encoding),
    Separator(Rc<Regex>),
    /// FPAT: the expression matches the fields themselves.
    Content(Rc<Regex>),
    /// FIELDWIDTHS: for each field, the characters to skip and to take.
    Widths(Rc<[(usize, usize)]>, Encoding),
    Csv,
}

impl Splitter {
    /// Adds to `fields` until there are `wanted`, going on after the last. True if none is left.
    pub fn split(&self, text: &[u8], fields: &mut Vec<Range<usize>>, wanted: usize) -> bool {
        if text.is_empty() {
            return true;
        }
        let last_end = fields.last().map(|field| field.end);
        match self {
            Splitter::Blanks => {
                return split_at_blanks(text, last_end.unwrap_or(0), fields, wanted);
            }
            Splitter::Byte(separator) => {
                let mut start = last_end.map_or(0, |end| end + 1);
                while fields.len() < wanted {
                    let Some(rest) = text.get(start..) else {
                        return true;
                    };
                    let end = start
                        + rest
                            .iter()
                            .position(|byte| byte == separator)
                            .unwrap_or(rest.len());
                    fields.push(start..end);
                    start = end + 1;
                }
                return false;
            }
            Splitter::Characters(encoding) => {
                let mut start = 0;
                for character in encoding.characters(text) {
                    let end = start + character.len();
                    fields.push(start..end);
                    start = end;
                }
            }
            Splitter::Separator(regex) => {
                let mut start = 0;
                for separator in regex.find_iter(text).filter(|found| !found.is_empty()) {
                    fields.push(start..separator.start);
                    start = separator.end;
                }
                fields.push(start..text.len());
            }
            Splitter::Content(regex) => fields.extend(regex.find_iter(text)),
            Splitter::Widths(widths, encoding) => {
                let mut end = 0;
                for &(skip, width) in widths.iter() {
                    let start = end + encoding.offset(&text[end..], skip);
                    if start == text.len() {
                        break;
                    }
                    end = start + encoding.offset(&text[start..], width);
                    fields.push(start..end);
                }
            }
            Splitter::Csv => {
                let (mut start, mut is_quoted) = (0, false);
                for (at, &byte) in text.iter().enumerate() {
                    is_quoted ^= byte == b'"' && text[start] == b'"';
                    if byte == b',' && !is_quoted {
                        fields.push(start..at);
                        start = at + 1;
                    }
                }
                fields.push(start..text.len());
            }
        }
        true
    }

    /// The value of a field that [`Splitter::split`] found.
    pub fn value(&self, field: &[u8]) -> Value {
        let (Splitter::Csv, [b'"', quoted @ .., b'"']) = (self, field) else {
            return Value::input(field);
        };
        let mut text = quoted.to_vec();
        let mut is_second = false;
        text.retain(|&byte| {
            is_second = byte == b'"' && !is_second;
            byte != b'"' || is_second
        });
        Value::input(&text)
    }
}

/// Moves on by eight bytes at a time, and stops at or before the first space or control character.
#[inline(always)]
fn skip_visible(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(bytes) = text.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*bytes);
        // The first byte below `!` borrows, which sets its top bit.
        let low = word.wrapping_sub(ONES * u64::from(b'!')) & !word & (ONES << 7);
        if low != 0 {
            return at + low.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at
}

#[inline]
fn split_at_blanks(
    text: &[u8],
    mut at: usize,
    fields: &mut Vec<Range<usize>>,
    wanted: usize,
) -> bool {
    let is_blank = |byte: u8| byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\n');
    while fields.len() < wanted {
        while at < text.len() && is_blank(text[at]) {
            at += 1;
        }
        let start = at;
        at = skip_visible(text, at);
        while at < text.len() && !is_blank(text[at]) {
            at += 1;
        }
        if at == start {
            return true;
        }
        fields.push(start..at);
    }
    false
}

#[derive(Default)]
pub struct Record {
    text: Vec<u8>,
    /// `text` as a value, once it has been asked for.
    whole: Option<Value>,
    splitter: Splitter,
    ranges: Vec<Range<usize>>,
    is_split: bool,
    /// The fields, in place of `ranges`, while `is_edited`.
    values: Vec<Value>,
    is_edited: bool,
    /// `text` must be joined anew from `values`.
    is_stale: bool,
    /// OFS.
    pub separator: Vec<u8>,
}

impl Record {
    #[inline]
    pub fn set_text(&mut self, text: &[u8]) {
        self.text.clear();
        self.text.extend_from_slice(text);
        self.ranges.clear();
        self.whole = None;
        (self.is_split, self.is_edited, self.is_stale) = (false, false, false);
    }

    /// The new way holds from the next record.
    pub fn set_splitter(&mut self, splitter: Splitter) {
        self.count();
        self.splitter = splitter;
    }

    /// `$0`. `format` is CONVFMT, here and below.
    #[inline]
    pub fn text(&mut self, format: &[u8]) -> &[u8] {
        if self.is_stale {
            self.join(format);
        }
        &self.text
    }

    fn join(&mut self, format: &[u8]) {
        self.text.clear();
        for (index, value) in self.values.iter().enumerate() {
            if index > 0 {
                self.text.extend_from_slice(&self.separator);
            }
            value.push_to(&mut self.text, format);
        }
        self.is_stale = false;
    }

    #[inline]
    fn split(&mut self, wanted: usize) {
        if !self.is_split && self.ranges.len() < wanted {
            self.is_split = self.splitter.split(&self.text, &mut self.ranges, wanted);
        }
    }

    /// NF.
    pub fn count(&mut self) -> usize {
        self.split(usize::MAX);
        if self.is_edited {
            self.values.len()
        } else {
            self.ranges.len()
        }
    }

    #[inline]
    fn unedited(&mut self, index: usize) -> Range<usize> {
        self.split(index);
        self.ranges.get(index - 1).cloned().unwrap_or_default()
    }

    pub fn get(&mut self, index: usize, format: &[u8]) -> Value {
        if index == 0 {
            self.text(format);
            self.whole
                // A record that was joined from its fields is no longer input.
                .get_or_insert_with(|| match self.is_edited {
                    true => Value::text(&self.text),
                    false => Value::input(&self.text),
                })
                .clone()
        } else if self.is_edited {
            self.values
                .get(index - 1)
                .cloned()
                .unwrap_or_else(|| Value::input(b""))
        } else {
            let range = self.unedited(index);
            self.splitter.value(&self.text[range])
        }
    }

    #[inline]
    pub fn number(&mut self, index: usize, format: &[u8]) -> f64 {
        if index == 0 || self.is_edited || matches!(self.splitter, Splitter::Csv) {
            return self.get(index, format).number();
        }
        let range = self.unedited(index);
        number::prefix(&self.text[range])
    }

    pub fn set(&mut self, index: usize, value: Value, format: &[u8]) -> Result<()> {
        if index == 0 {
            self.set_text(&value.to_bytes(format));
            self.whole = Some(value).filter(|value| {
                matches!(
                    value,
                    Value::Text(_) | Value::Subscript(_) | Value::Buffer(_) | Value::Number(_)
                )
            });
        } else {
            let count = self.count();
            self.set_count(count.max(index))?;
            self.values[index - 1] = value;
        }
        Ok(())
    }

    pub fn set_count(&mut self, count: usize) -> Result<()> {
        if count > MAX_FIELDS {
            return Err(fatal(format_args!(
                "a record cannot have more than {MAX_FIELDS} fields"
            )));
        }
        if !self.is_edited {
            self.split(usize::MAX);
            self.values.clear();
            let fields = self
                .ranges
                .iter()
                .map(|range| self.splitter.value(&self.text[range.clone()]));
            self.values.extend(fields);
        }
        self.values.resize_with(count, || Value::input(b""));
        self.whole = None;
        (self.is_edited, self.is_stale) = (true, true);
        Ok(())
    }
}
