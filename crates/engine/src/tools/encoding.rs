//! A file's encoding: a byte order mark decides, and without one it is UTF-8.

use encoding_rs::{Encoding, UTF_8};

/// How much of a file is looked at to tell whether it is binary. As git does.
pub(super) const SNIFFED_BYTES: usize = 8000;

/// The UTF-16 that a file's byte order mark names. UTF-32's mark starts with the same bytes.
pub(super) fn utf16(start: &[u8]) -> Option<&'static Encoding> {
    let (encoding, _) = Encoding::for_bom(start)?;
    (encoding != UTF_8 && !is_utf32(start)).then_some(encoding)
}

pub(super) fn is_utf32(start: &[u8]) -> bool {
    start.starts_with(b"\xff\xfe\0\0") || start.starts_with(b"\0\0\xfe\xff")
}

pub(super) fn is_binary(start: &[u8]) -> bool {
    start.get(..SNIFFED_BYTES).unwrap_or(start).contains(&0) && utf16(start).is_none()
}

pub(super) fn without_end(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n")
        .map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line))
}
