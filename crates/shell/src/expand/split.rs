//! Splitting into fields at `$IFS`.

use std::collections::BTreeSet;

use super::buffer::{Buffer, Origin};
use crate::flow::ShellResult;
use crate::memory::OVERHEAD;
use crate::options::Flag;
use crate::pattern;
use crate::state::Shell;
use crate::text::{Cut, Encoding};

/// The characters of `$IFS`.
pub(crate) struct Separators {
    first: Vec<u8>,
    /// A bit for each character of one byte.
    narrow: [u128; 2],
    wide: BTreeSet<Vec<u8>>,
    pub(crate) encoding: Encoding,
}

/// What a character is to splitting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Ordinary,
    /// A run of these is one separator, and none at either end.
    Blank,
    /// Each of these ends a field.
    Hard,
}

impl Separators {
    pub(crate) fn none() -> Separators {
        Separators::new(b"", Encoding::Bytes)
    }

    fn new(text: &[u8], encoding: Encoding) -> Separators {
        let (mut narrow, mut wide) = ([0; 2], BTreeSet::new());
        for character in encoding.characters(text) {
            match *character {
                [byte @ ..128] => narrow[0] |= 1 << byte,
                [byte] => narrow[1] |= 1 << (byte - 128),
                _ => drop(wide.insert(character.to_vec())),
            }
        }
        let first = encoding
            .characters(text)
            .next()
            .unwrap_or_default()
            .to_vec();
        Separators {
            first,
            narrow,
            wide,
            encoding,
        }
    }

    pub(crate) fn class(&self, character: &[u8]) -> Class {
        let separates = match *character {
            [byte @ ..128] => self.narrow[0] >> byte & 1 == 1,
            [byte] => self.narrow[1] >> (byte - 128) & 1 == 1,
            _ => self.wide.contains(character),
        };
        match character {
            _ if !separates => Class::Ordinary,
            [b' ' | b'\t' | b'\n' | b'\r' | 11 | 12] => Class::Blank,
            _ => Class::Hard,
        }
    }

    /// What `"$*"` joins with.
    pub(crate) fn first(&self) -> &[u8] {
        &self.first
    }
}

impl Shell {
    pub(crate) fn separators(&mut self) -> ShellResult<Separators> {
        let text = self.scalar("IFS").unwrap_or(b" \t\n");
        let encoding = if text.is_ascii() {
            Encoding::Bytes
        } else {
            self.encoding()
        };
        let separators = Separators::new(text, encoding);
        self.charge(separators.wide.len() * OVERHEAD)?;
        Ok(separators)
    }

    pub(super) fn split_and_glob(
        &mut self,
        buffer: Buffer,
        fields: &mut Vec<Vec<u8>>,
    ) -> ShellResult<()> {
        if buffer.is_all_quoted() {
            fields.push(buffer.into_text());
            return Ok(());
        }
        let separators = self.separators()?;
        let mut field = Buffer::new(false);
        // Whether blanks ended the last field, so that a hard separator now belongs to them.
        let mut after_blank = false;
        for (origin, text) in buffer.spans() {
            if origin != Origin::Expanded {
                after_blank = false;
                if origin == Origin::Boundary {
                    self.end_field(&mut field, fields)?;
                } else {
                    field.push(origin, text);
                    field.mark(origin);
                }
                continue;
            }
            let (mut start, mut end) = (0, 0);
            for character in separators.encoding.characters(text) {
                let class = separators.class(character);
                if class != Class::Ordinary {
                    field.push(origin, text.between(start, end));
                    start = end + character.len();
                    if class == Class::Hard && field.is_empty() && !after_blank {
                        field.keep_field();
                    }
                    after_blank = class == Class::Blank && (after_blank || !field.is_empty());
                    self.end_field(&mut field, fields)?;
                }
                end += character.len();
            }
            field.push(origin, text.after(start));
        }
        self.end_field(&mut field, fields)
    }

    fn end_field(&mut self, field: &mut Buffer, fields: &mut Vec<Vec<u8>>) -> ShellResult<()> {
        if field.is_empty() {
            return Ok(());
        }
        let field = std::mem::replace(field, Buffer::new(false));
        let unquoted = |(origin, text): (Origin, &[u8])| {
            origin != Origin::Quoted && text.iter().any(|byte| b"*?[(".contains(byte))
        };
        if !self.has(Flag::Noglob) && field.spans().any(unquoted) {
            let pattern = field.escaped(pattern::SPECIAL);
            if pattern::has_magic(&pattern, self.has(Flag::Extglob))
                && self.glob_into(&pattern, fields)?
            {
                return Ok(());
            }
        }
        let text = field.into_text();
        self.charge(text.len())?;
        fields.push(text);
        Ok(())
    }
}
