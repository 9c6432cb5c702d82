//! Bytes as characters, numbers and paths.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) use pinfold_posix::text::{Cut, Encoding};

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
