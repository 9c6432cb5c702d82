//! Nothing that goes through [`printable`] can drive a terminal or hide text.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_normalization::UnicodeNormalization;

/// `bytes` as text that is safe for a terminal: control characters, characters that reorder or
/// hide text, and bad UTF-8 are escaped.
pub fn printable(bytes: &[u8]) -> String {
    if let Some(plain) = plain_ascii(bytes) {
        return plain.to_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            // Writing to a string cannot fail.
            let _ = match character {
                '\n' => text.write_str("\\n"),
                '\r' => text.write_str("\\r"),
                '\t' => text.write_str("\\t"),
                _ if !is_unprintable(character) => text.write_char(character),
                ..='\x7f' => write!(text, "\\x{:02x}", u32::from(character)),
                ..='\u{ffff}' => write!(text, "\\u{:04x}", u32::from(character)),
                _ => write!(text, "\\U{:08x}", u32::from(character)),
            };
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// The usual text, which needs no escape: visible ASCII and spaces, with no backslash.
pub(crate) fn plain_ascii(bytes: &[u8]) -> Option<&str> {
    // With no early exit, many bytes are tested at once.
    let is_plain = |all, &byte| all & matches!(byte, b' '..=b'~') & (byte != b'\\');
    (bytes.iter().fold(true, is_plain)).then(|| str::from_utf8(bytes).ok())?
}

/// Whether a terminal would obey the character, or not show it.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || is_invisible(character)
        || matches!(character, '\u{2028}' | '\u{2029}')
}

/// Whether a character takes no room on a screen, and only hides or reorders text.
pub fn is_invisible(character: char) -> bool {
    matches!(character,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e00ff}')
}

/// For a character that word processors and web pages put in place of a plain one: a sentence
/// that names it and the mend.
#[inline]
pub fn lookalike(character: char) -> Option<String> {
    if matches!(character, ' '..='~') {
        None
    } else {
        name_lookalike(character)
    }
}

#[cold]
fn name_lookalike(character: char) -> Option<String> {
    let (name, mend) = match character {
        '\u{201c}'..='\u{201f}' | '«' | '»' => ("a curly quote", "type a straight `\"`"),
        '\u{2018}'..='\u{201b}' => ("a curly quote", "type a straight `'`"),
        '\u{a0}' | '\u{202f}' | '\u{2007}' => ("a no-break space", "type a plain space"),
        '\u{2000}'..='\u{200a}' | '\u{205f}' | '\u{3000}' => {
            ("a typographic space", "type a plain space")
        }
        '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", "type `-` or `--`"),
        '\u{2026}' => ("an ellipsis", "type three dots"),
        '\u{ff01}'..='\u{ff5e}' => ("a full-width character", "type the plain one"),
        '\n' | '\t' => return None,
        '\r' => (
            "a carriage return with no line feed",
            "save with LF or CRLF line ends",
        ),
        _ if character.is_control() => ("a control character", "remove it"),
        _ if is_unprintable(character) => ("an invisible character", "remove it"),
        _ => return None,
    };
    Some(format!(
        "it holds {name} (U+{:04X}); {mend}",
        u32::from(character)
    ))
}

/// The known word that `typed` was most likely meant to be.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |word: &str| word.trim().to_lowercase().replace(['-', '_'], "");
    let typed = plain(&shortened(typed));
    known
        .into_iter()
        .map(|word| (strsim::damerau_levenshtein(&typed, &plain(word)), word))
        .filter(|(distance, word)| *distance <= word.len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, word)| word)
}

/// What to say after "unknown X": the likely spelling, or else all the choices.
pub fn suggestion(typed: &str, known: &[&str]) -> String {
    if let Some(problem) = typed.chars().find_map(lookalike) {
        return problem;
    }
    match closest(typed, known.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None => format!("the choices are `{}`", known.join("`, `")),
    }
}

/// `text`, cut to a length that suits a message.
pub(crate) fn shortened(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}...", text.get(..end).unwrap_or_default()).into(),
        None => text.into(),
    }
}

/// The composed (NFC) form, so that both spellings of an accent are one name.
pub fn composed(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.is_ascii() {
        return bytes.into();
    }
    map_text(bytes, |text| text.nfc().collect()).into()
}

/// The form in which names that differ only in letter case are equal.
pub fn folded(bytes: &[u8]) -> Vec<u8> {
    if bytes.is_ascii() {
        return bytes.to_ascii_lowercase();
    }
    map_text(bytes, |text| {
        // HFS+ skips the invisible characters when it compares names.
        let visible = text
            .nfd()
            .filter(|&it| it.is_control() || !is_unprintable(it));
        visible
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .nfc()
            .collect()
    })
}

fn map_text(bytes: &[u8], change: impl Fn(&str) -> String) -> Vec<u8> {
    let mut changed = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        changed.extend_from_slice(change(chunk.valid()).as_bytes());
        changed.extend_from_slice(chunk.invalid());
    }
    changed
}
