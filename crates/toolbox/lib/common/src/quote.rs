//! Arguments in messages.

use std::borrow::Cow;

/// `bytes` as text, with a replacement character for whatever is not UTF-8.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Any argument but a file name, in the locale's quotes: `invalid number ‘x’`.
pub fn curly(text: &[u8]) -> String {
    pinfold_posix::quote::gnu::curly(text, crate::is_byte_locale())
}
