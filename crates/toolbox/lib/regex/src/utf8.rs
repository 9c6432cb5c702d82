//! Characters in bytes that may not be UTF-8.

/// The character that starts at `at`, if a whole one does.
#[inline]
pub fn char_at(text: &[u8], at: usize) -> Option<char> {
    let length = match *text.get(at)? {
        byte @ 0..0x80 => return Some(char::from(byte)),
        0xc2..0xe0 => 2,
        0xe0..0xf0 => 3,
        0xf0..0xf5 => 4,
        _ => return None,
    };
    std::str::from_utf8(text.get(at..at + length)?)
        .ok()?
        .chars()
        .next()
}

/// The character that ends at `at`, if a whole one does.
pub fn char_before(text: &[u8], at: usize) -> Option<char> {
    (1..=at.min(4))
        .find_map(|back| char_at(text, at - back).filter(|found| found.len_utf8() == back))
}

/// Whether `at` lies between two bytes of one character.
#[inline]
pub fn splits_char(text: &[u8], at: usize) -> bool {
    matches!(text.get(at), Some(0x80..0xc0))
        && (1..=at.min(3))
            .any(|back| char_at(text, at - back).is_some_and(|found| found.len_utf8() > back))
}

/// `letter` in both cases. A case that takes several characters, or leads into ASCII, is not used.
pub fn cases(letter: char) -> [char; 2] {
    fn only(mut mapped: impl ExactSizeIterator<Item = char>, letter: char) -> char {
        let single = mapped.len() == 1;
        mapped
            .next()
            .filter(|other| single && other.is_ascii() == letter.is_ascii())
            .unwrap_or(letter)
    }
    let upper = only(letter.to_uppercase(), letter);
    [only(upper.to_lowercase(), letter), upper]
}
