//! Characters in text that need not be UTF-8, and their widths on a terminal.

use unicode_width::UnicodeWidthChar;

/// Each character of `text`, and each byte that is not part of one.
pub fn characters(text: &[u8]) -> impl Iterator<Item = Result<char, u8>> {
    text.utf8_chunks().flat_map(|chunk| {
        let invalid = chunk.invalid().iter().copied().map(Err);
        chunk.valid().chars().map(Ok).chain(invalid)
    })
}

/// The columns that `character` takes, or `None` if it cannot be printed.
pub fn char_width(character: char) -> Option<usize> {
    character.width()
}

/// The columns that `text` takes. A stray byte takes one.
pub fn text_width(text: &[u8]) -> usize {
    characters(text)
        .map(|piece| piece.map_or(1, |character| char_width(character).unwrap_or(0)))
        .sum()
}
