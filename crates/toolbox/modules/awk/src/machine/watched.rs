//! Variables that steer the machine, and the regular expressions that they and the program name.

use std::rc::Rc;

use pinfold_posix::regex::{Options, Regex, Syntax};
use pinfold_posix::text::Encoding;
use toolbox_common::{Result, lossy, parse_count};

use super::Machine;
use crate::code::Pattern;
use crate::input::Terminator;
use crate::printf::DEFAULT_FORMAT;
use crate::record::Splitter;
use crate::value::Value;
use crate::{fatal, variables as var};

/// A program that builds a new expression for each record must not keep them all.
const MAX_CACHED_REGEXES: usize = 1024;

impl Machine<'_> {
    pub(super) fn set_watched(&mut self, slot: usize, value: Value) -> Result<()> {
        let text = value.to_bytes(DEFAULT_FORMAT).into_owned();
        self.stack[slot] = value.clone();
        match slot {
            var::NF if value.number() < 0.0 => return Err(fatal("NF set to negative value")),
            var::NF => return self.record.set_count(value.number() as usize),
            var::OFMT => self.output_format = text,
            var::OFS | var::CONVFMT => {
                // Fields that were assigned before now are joined in the old way.
                self.record.text(&self.conversion);
                *(if slot == var::OFS {
                    &mut self.record.separator
                } else {
                    &mut self.conversion
                }) = text;
            }
            _ => {
                if slot == var::IGNORECASE {
                    self.ignores_case = value.is_true();
                    self.regexes.clear();
                } else if slot != var::RS {
                    self.field_variable = slot;
                }
                return self.update_separators();
            }
        }
        Ok(())
    }

    pub(super) fn update_separators(&mut self) -> Result<()> {
        let terminator = self.stack[var::RS].clone();
        self.terminator = match *self.bytes(&terminator) {
            _ if self.is_csv => Terminator::Csv,
            [] => Terminator::BlankLines,
            [byte] => Terminator::Byte(byte),
            _ => Terminator::Regex(self.regex(&terminator)?),
        };
        let value = self.stack[self.field_variable].clone();
        let splitter = match self.field_variable {
            _ if self.is_csv => Splitter::Csv,
            var::FPAT => Splitter::Content(self.regex(&value)?),
            var::FIELDWIDTHS => {
                let widths = widths(&self.bytes(&value))
                    .ok_or_else(|| fatal("invalid FIELDWIDTHS value"))?;
                Splitter::Widths(widths, self.encoding)
            }
            _ => match self.splitter(&value)? {
                // In a paragraph, a newline separates fields too.
                Splitter::Byte(byte) if matches!(self.terminator, Terminator::BlankLines) => {
                    let either = format!("[\\{byte:03o}\n]");
                    Splitter::Separator(self.regex(&Value::text(either.as_bytes()))?)
                }
                splitter => splitter,
            },
        };
        self.record.set_splitter(splitter);
        Ok(())
    }

    /// What `separator` means as FS, or as the third argument of `split`.
    pub(super) fn splitter(&mut self, separator: &Value) -> Result<Splitter> {
        let is_regex = matches!(separator, Value::Regex(_));
        Ok(match *self.bytes(separator) {
            [] => Splitter::Characters(self.encoding),
            [b' '] if !is_regex => Splitter::Blanks,
            [byte] if !is_regex => Splitter::Byte(byte),
            _ => Splitter::Separator(self.regex(separator)?),
        })
    }

    pub(super) fn regex(&mut self, value: &Value) -> Result<Rc<Regex>> {
        if let Value::Regex(pattern) = value {
            return self.compiled(pattern).cloned();
        }
        let source = self.bytes(value);
        if let Some(regex) = self.regexes.get(&*source) {
            return Ok(regex.clone());
        }
        if self.regexes.len() >= MAX_CACHED_REGEXES {
            self.regexes.clear();
        }
        let regex = self.compile(&source)?;
        self.regexes.insert(source.into_owned(), regex.clone());
        Ok(regex)
    }

    #[inline]
    pub(super) fn compiled<'p>(&self, pattern: &'p Pattern) -> Result<&'p Rc<Regex>> {
        let cell = &pattern.compiled[usize::from(self.ignores_case)];
        match cell.get() {
            Some(regex) => Ok(regex),
            None => self
                .compile(&pattern.source)
                .map(|regex| cell.get_or_init(|| regex)),
        }
    }

    fn compile(&self, source: &[u8]) -> Result<Rc<Regex>> {
        let options = Options {
            ignore_case: self.ignores_case,
            bytes: self.encoding == Encoding::Bytes,
            ..Options::default()
        };
        Regex::new(source, Syntax::Awk, options)
            .map(Rc::new)
            .map_err(|error| fatal(format_args!("invalid regexp: {error}: /{}/", lossy(source))))
    }
}

/// Reads FIELDWIDTHS, whose words are `WIDTH` or `SKIP:WIDTH`, where a width of `*` takes the rest.
fn widths(text: &[u8]) -> Option<Rc<[(usize, usize)]>> {
    let count = |word: &str| match word {
        "*" => Some(usize::MAX),
        _ => usize::try_from(parse_count(word.as_bytes())?).ok(),
    };
    lossy(text)
        .split_ascii_whitespace()
        .map(|word| {
            let (skip, width) = word.split_once(':').unwrap_or(("0", word));
            count(skip).zip(count(width))
        })
        .collect()
}
