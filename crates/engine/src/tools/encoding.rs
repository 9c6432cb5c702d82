//! Tells what kind of text a file holds.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How much of a file is looked at to tell whether it is binary. As git does.
pub(super) const SNIFFED_BYTES: usize = 8000;

/// The UTF-16 that a file's first bytes show: by a byte-order mark, or by being ASCII with a zero beside each byte.
pub(super) fn utf16(start: &[u8]) -> Option<&'static Encoding> {
    let (units, _) = start.get(..SNIFFED_BYTES).unwrap_or(start).as_chunks::<2>();
    let is_text = |byte: u8| byte >= b' ' || byte.is_ascii_whitespace();
    let is_mostly = |decode: fn([u8; 2]) -> u16| {
        let decoded = || units.iter().map(|&unit| decode(unit));
        let plain = decoded().filter(|&unit| unit < 0x100).count();
        let is_clean = decoded().all(|unit| u8::try_from(unit).map_or(true, is_text));
        units.len() >= 2 && is_clean && plain * 10 >= units.len() * 9
    };
    match units.first()? {
        _ if units.contains(&[0, 0]) => None,
        [0xff, 0xfe] => Some(UTF_16LE),
        [0xfe, 0xff] => Some(UTF_16BE),
        _ if is_mostly(u16::from_le_bytes) => Some(UTF_16LE),
        _ if is_mostly(u16::from_be_bytes) => Some(UTF_16BE),
        _ => None,
    }
}

pub(super) fn is_binary(start: &[u8]) -> bool {
    start.get(..SNIFFED_BYTES).unwrap_or(start).contains(&0) && utf16(start).is_none()
}

/// One line as text: UTF-8, or else Latin-1, in which Edit can then find what was shown.
pub(super) fn line_text(line: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(line) {
        Ok(text) => text.into(),
        Err(_) if has_utf8_characters(line) => String::from_utf8_lossy(line),
        Err(_) => WINDOWS_1252.decode_without_bom_handling(line).0,
    }
}

/// Whether any of it is a valid character beyond ASCII, which Latin-1 text hardly ever is by chance.
pub(super) fn has_utf8_characters(bytes: &[u8]) -> bool {
    bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii())
}
