//! Splitting into fields at `$IFS`.

use super::buffer::{Buffer, Origin};
use crate::flow::Run;
use crate::options::Flag;
use crate::pattern;
use crate::state::Shell;
use crate::text::{Cut, Encoding};

/// The characters of `$IFS`.
pub(crate) struct Separators {
    text: Vec<u8>,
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
        Separators {
            text: Vec::new(),
            encoding: Encoding::Bytes,
        }
    }

    pub(crate) fn class(&self, character: &[u8]) -> Class {
        match character {
            [byte] if !self.text.contains(byte) => Class::Ordinary,
            [b' ' | b'\t' | b'\n' | b'\r' | 11 | 12] => Class::Blank,
            _ if self
                .encoding
                .characters(&self.text)
                .any(|each| each == character) =>
            {
                Class::Hard
            }
            _ => Class::Ordinary,
        }
    }

    /// What `"$*"` joins with.
    pub(crate) fn first(&self) -> &[u8] {
        self.encoding
            .characters(&self.text)
            .next()
            .unwrap_or_default()
    }
}

impl Shell {
    pub(crate) fn separators(&mut self) -> Run<Separators> {
        let text = self.scalar("IFS").unwrap_or(b" \t\n").to_vec();
        self.charge(text.len())?;
        let encoding = if text.is_ascii() {
            Encoding::Bytes
        } else {
            self.encoding()
        };
        Ok(Separators { text, encoding })
    }

    pub(super) fn split_and_glob(&mut self, buffer: Buffer, fields: &mut Vec<Vec<u8>>) -> Run<()> {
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

    fn end_field(&mut self, field: &mut Buffer, fields: &mut Vec<Vec<u8>>) -> Run<()> {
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
