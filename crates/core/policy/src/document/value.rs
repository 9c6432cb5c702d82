//! TOML values that know their place, so that every complaint can point at its line.

use std::ops::Range;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Origin;
use crate::Error;
use crate::text::{closest, lookalike, shortened, suggestion};

/// The text of a file, with its lines counted.
pub(super) struct Source<'a> {
    name: Arc<str>,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Source<'a> {
    pub(super) fn new(name: &str, text: &'a str) -> Source<'a> {
        Source {
            name: name.into(),
            text,
            line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        }
    }

    fn origin(&self, span: Range<usize>) -> Origin {
        let line = self.line_ends.partition_point(|&end| end < span.start) + 1;
        Origin {
            file: Arc::clone(&self.name),
            line: u32::try_from(line).unwrap_or(u32::MAX),
            span,
        }
    }

    /// As much of the file as can be read, and its first fault.
    pub(super) fn parse(&self) -> (Spanned<DeValue<'a>>, Option<Error>) {
        let (table, errors) = DeTable::parse_recoverable(self.text);
        let first = errors
            .iter()
            .min_by_key(|error| error.span().map_or(usize::MAX, |span| span.start));
        (
            Spanned::new(table.span(), DeValue::Table(table.into_inner())),
            first.map(|error| self.syntax_error(error)),
        )
    }

    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let origin = self.origin(error.span().unwrap_or_default());
        let line = self
            .text
            .split('\n')
            .nth((origin.line as usize).saturating_sub(1))
            .unwrap_or_default();
        let code = line.split(" #").next().unwrap_or(line);
        let why = if self.text.trim_start().starts_with('{') {
            "this looks like JSON, not TOML; `pinfold policy import` converts it".to_owned()
        } else if line.trim_start().starts_with("```") {
            "it is a Markdown fence; remove it, and the one at the end".to_owned()
        } else if let Some(problem) = code.chars().find_map(lookalike) {
            problem
        } else if error.message().contains("escape") {
            "in double quotes, TOML takes a backslash for an escape; use single quotes, and `/` between folders".to_owned()
        } else {
            error.message().replace('\n', "; ")
        };
        Error::at(
            &origin,
            format!("cannot read `{}`: {why}", shortened(line.trim())),
        )
    }

    pub(super) fn root<'b>(&'b self, value: &'b Spanned<DeValue<'a>>) -> Value<'b> {
        Value {
            source: self,
            key: "",
            key_span: 0..0,
            value,
        }
    }
}

/// A value, with the key that it is under.
#[derive(Clone)]
pub(super) struct Value<'a> {
    source: &'a Source<'a>,
    pub(super) key: &'a str,
    key_span: Range<usize>,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Value<'a> {
    pub(super) fn origin(&self) -> Origin {
        self.source.origin(self.value.span())
    }

    pub(super) fn key_origin(&self) -> Origin {
        self.source.origin(self.key_span.clone())
    }

    pub(super) fn error(&self, message: impl AsRef<str>) -> Error {
        Error::at(&self.origin(), message)
    }

    pub(super) fn key_error(&self, message: impl AsRef<str>) -> Error {
        Error::at(&self.key_origin(), message)
    }

    /// "`key` takes `wanted`, not `this`".
    pub(super) fn expected(&self, wanted: &str) -> Error {
        let written = self.source.text.get(self.value.span()).unwrap_or_default();
        self.error(format!(
            "`{}` takes {wanted}, not `{}`",
            shortened(self.key),
            shortened(written)
        ))
    }

    pub(super) fn as_text(&self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub(super) fn text(&self) -> Result<&'a str, Error> {
        self.as_text()
            .ok_or_else(|| self.expected("text in quotes"))
    }

    pub(super) fn switch(&self) -> Result<bool, Error> {
        self.value
            .get_ref()
            .as_bool()
            .ok_or_else(|| self.expected("`true` or `false`, without quotes"))
    }

    pub(super) fn as_number(&self) -> Option<u64> {
        let integer = self.value.get_ref().as_integer()?;
        u64::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    pub(super) fn number(&self, least: u64, most: u64) -> Result<u64, Error> {
        let number = self
            .as_number()
            .filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| {
            self.expected(&format!(
                "a whole number from {least} to {most}, without quotes"
            ))
        })
    }

    /// One of `choices`, in any letter case.
    pub(super) fn choice<T: Copy>(
        &self,
        choices: &[T],
        name: fn(T) -> &'static str,
    ) -> Result<T, Error> {
        let text = self.text()?.trim();
        choices
            .iter()
            .copied()
            .find(|&it| name(it).eq_ignore_ascii_case(text))
            .ok_or_else(|| {
                let names: Vec<&str> = choices.iter().map(|&it| name(it)).collect();
                self.error(format!(
                    "`{}` cannot be `{}`; {}",
                    self.key,
                    shortened(text),
                    suggestion(text, &names)
                ))
            })
    }

    pub(super) fn list(&self) -> Result<impl Iterator<Item = Value<'a>> + use<'a>, Error> {
        let wanted = if self.key == "test" {
            "entries that each start with `[[test]]`"
        } else {
            "a list in square brackets"
        };
        let items = self
            .value
            .get_ref()
            .as_array()
            .ok_or_else(|| self.expected(wanted))?;
        let list = self.clone();
        Ok(items.iter().map(move |value| Value {
            value,
            ..list.clone()
        }))
    }

    /// The entries of a table with any keys, in the file's order.
    pub(super) fn entries(&self) -> Result<Vec<Value<'a>>, Error> {
        let table = self
            .value
            .get_ref()
            .as_table()
            .ok_or_else(|| self.expected("a table"))?;
        let mut entries: Vec<Value> = table
            .iter()
            .map(|(key, value)| Value {
                source: self.source,
                key: key.get_ref(),
                key_span: key.span(),
                value,
            })
            .collect();
        entries.sort_by_key(|entry| entry.key_span.start);
        Ok(entries)
    }

    /// The entries of a table that may have only the `known` keys.
    pub(super) fn fields(&self, known: &[&str]) -> Result<Vec<Value<'a>>, Error> {
        let entries = self.entries()?;
        let Some(unknown) = entries.iter().find(|entry| !known.contains(&entry.key)) else {
            return Ok(entries);
        };
        let key = unknown.key;
        let home = super::sections::keys::TABLES
            .iter()
            .find(|(_, keys)| keys.contains(&key));
        let advice = match home.filter(|_| closest(key, known.iter().copied()).is_none()) {
            Some(("", _)) => "it belongs at the top of the file, before any table".to_owned(),
            Some((table, _)) => format!("it belongs under {table}"),
            None => suggestion(key, known),
        };
        Err(unknown.key_error(format!("unknown key `{}`; {advice}", shortened(key))))
    }

    pub(super) fn to_json(&self) -> Result<serde_json::Value, Error> {
        let number = |parsed: Option<serde_json::Number>| {
            parsed
                .map(Into::into)
                .ok_or_else(|| self.expected("a number that JSON has"))
        };
        match self.value.get_ref() {
            DeValue::String(text) => Ok(text.as_ref().into()),
            DeValue::Boolean(switch) => Ok((*switch).into()),
            DeValue::Integer(it) => number(
                i64::from_str_radix(it.as_str(), it.radix())
                    .ok()
                    .map(Into::into),
            ),
            DeValue::Float(it) => number(
                it.as_str()
                    .parse()
                    .ok()
                    .and_then(serde_json::Number::from_f64),
            ),
            DeValue::Datetime(time) => Ok(time.to_string().into()),
            DeValue::Array(_) => self.list()?.map(|item| item.to_json()).collect(),
            DeValue::Table(_) => self
                .entries()?
                .iter()
                .map(|it| Ok((it.key, it.to_json()?)))
                .collect(),
        }
    }
}
