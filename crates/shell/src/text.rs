//! Bytes as characters, numbers and paths.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Slicing that stops at the end instead of panicking.
pub(crate) trait Cut<T> {
    fn after(&self, start: usize) -> &[T];
    fn before(&self, end: usize) -> &[T];
    fn between(&self, start: usize, end: usize) -> &[T] {
        self.before(end).get(start..).unwrap_or_default()
    }
}

impl<T> Cut<T> for [T] {
    fn after(&self, start: usize) -> &[T] {
        self.get(start..).unwrap_or_default()
    }

    fn before(&self, end: usize) -> &[T] {
        self.get(..end).unwrap_or(self)
    }
}

/// Bytes for a message.
pub(crate) fn show(text: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(text)
}

/// The text, if it can name a variable.
pub(crate) fn as_name(text: &[u8]) -> Option<&str> {
    std::str::from_utf8(text)
        .ok()
        .filter(|_| pinfold_syntax::is_name(text))
}

pub(crate) fn as_path(text: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(text))
}

pub(crate) fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(crate) fn base_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

pub(crate) fn decimal(number: impl ToString) -> Vec<u8> {
    number.to_string().into_bytes()
}

/// A decimal number, perhaps signed and with blanks around it.
pub(crate) fn integer(text: &[u8]) -> Option<i64> {
    std::str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// A number made of digits alone.
pub(crate) fn digits<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    text.iter()
        .all(u8::is_ascii_digit)
        .then(|| show(text).parse().ok())?
}

/// An error as `strerror` words it.
pub(crate) fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}

/// How bytes group into characters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Bytes,
    Utf8,
}

/// A byte that is no character stands for this plus its value.
const STRAY: u32 = 0x11_0000;

impl Encoding {
    /// The first character and its length.
    pub(crate) fn first(self, text: &[u8]) -> Option<(u32, usize)> {
        let byte = *text.first()?;
        Some(self.unit(byte, || bstr::decode_utf8(text)))
    }

    /// The last character and its length.
    pub(crate) fn last(self, text: &[u8]) -> Option<(u32, usize)> {
        let byte = *text.last()?;
        Some(self.unit(byte, || bstr::decode_last_utf8(text)))
    }

    fn unit(self, byte: u8, decode: impl FnOnce() -> (Option<char>, usize)) -> (u32, usize) {
        if byte.is_ascii() {
            return (u32::from(byte), 1);
        }
        match (self, decode()) {
            (Encoding::Utf8, (Some(character), length)) => (character.into(), length),
            _ => (STRAY + u32::from(byte), 1),
        }
    }

    pub(crate) fn characters(self, mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || {
            let (character, rest) = text.split_at(self.first(text)?.1);
            text = rest;
            Some(character)
        })
    }

    pub(crate) fn count(self, text: &[u8]) -> usize {
        if text.is_ascii() {
            text.len()
        } else {
            self.characters(text).count()
        }
    }

    /// The bytes that the first `count` characters take.
    pub(crate) fn offset(self, text: &[u8], count: usize) -> usize {
        match text.before(count) {
            head if head.is_ascii() => head.len(),
            _ => self.characters(text).take(count).map(<[u8]>::len).sum(),
        }
    }

    /// Appends one character in upper (`^`), lower (`,`) or the other (`~`) case.
    pub(crate) fn push_cased(self, character: &[u8], sign: u8, out: &mut Vec<u8>) {
        let Some(letter) = self
            .first(character)
            .and_then(|(unit, _)| char::from_u32(unit))
        else {
            return out.extend_from_slice(character);
        };
        let upper = sign == b'^' || (sign == b'~' && letter.is_lowercase());
        out.extend_from_slice(in_case(letter, upper).encode_utf8(&mut [0; 4]).as_bytes());
    }

    pub(crate) fn cased(self, text: &[u8], sign: u8) -> Vec<u8> {
        let mut out = Vec::with_capacity(text.len());
        self.characters(text)
            .for_each(|character| self.push_cased(character, sign, &mut out));
        out
    }
}

/// The letter in one case, unless that takes several letters, as `ß` does.
pub(crate) fn in_case(letter: char, upper: bool) -> char {
    fn only(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
        (letters.len() == 1).then(|| letters.next())?
    }
    let changed = if upper {
        only(letter.to_uppercase())
    } else {
        only(letter.to_lowercase())
    };
    changed.unwrap_or(letter)
}
