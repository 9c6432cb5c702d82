//! The one error of this crate: what is wrong, where, and what to do about it.

use std::fmt;
use std::sync::Arc;

use miette::{Diagnostic, LabeledSpan, NamedSource, SourceCode};

use crate::{Origin, printable};

/// A policy that cannot be used. It displays as one line, safe for a terminal.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    message: String,
    origin: Option<Origin>,
    source: Option<Arc<NamedSource<String>>>,
}

impl Error {
    /// An error that has no place.
    pub fn new(message: impl AsRef<str>) -> Error {
        let message = printable(message.as_ref().as_bytes());
        Error(Box::new(Details {
            message,
            origin: None,
            source: None,
        }))
    }

    /// An error at a place.
    pub fn at(origin: &Origin, message: impl AsRef<str>) -> Error {
        let mut error = Error::new(message);
        error.0.origin = Some(origin.clone());
        error
    }

    /// Attaches the file's text, for a snippet. Offsets are kept.
    pub(crate) fn in_text(mut self, text: &str) -> Error {
        if let (Some(origin), None) = (&self.0.origin, &self.0.source) {
            let mut shown = String::with_capacity(text.len());
            for character in text.chars() {
                if crate::text::is_unprintable(character) && !matches!(character, '\n' | '\t') {
                    shown.extend(std::iter::repeat_n('?', character.len_utf8()));
                } else {
                    shown.push(character);
                }
            }
            self.0.source = Some(Arc::new(NamedSource::new(&origin.file, shown)));
        }
        self
    }

    /// The text of the file at fault.
    pub fn text(&self) -> Option<&str> {
        Some(self.0.source.as_ref()?.inner())
    }

    /// What is wrong and what to do about it, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The place at fault, if there is one.
    pub fn origin(&self) -> Option<&Origin> {
        self.0.origin.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.0.origin {
            write!(out, "{origin}: ")?;
        }
        out.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl Diagnostic for Error {
    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.0.source.as_deref().map(|source| source as _)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.0.source.as_ref()?;
        let span = self.0.origin.as_ref()?.span.clone();
        Some(Box::new(std::iter::once(LabeledSpan::underline(span))))
    }
}
