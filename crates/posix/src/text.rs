//! Characters in bytes that need not be UTF-8. A byte that is part of no character counts as one.

/// Slicing that stops at the end instead of panicking.
pub trait Cut<T> {
    /// From `start` on.
    fn after(&self, start: usize) -> &[T];
    /// Up to `end`.
    fn before(&self, end: usize) -> &[T];
    /// From `start` up to `end`.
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

/// Takes the bytes at the front that are `wanted`.
pub fn take_while<'a>(text: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| wanted(byte)).count());
    *text = rest;
    taken
}

/// Takes `prefix` off `text`, if it is there.
pub(crate) fn eat(text: &mut &[u8], prefix: &[u8]) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

/// Takes a number of at most `most` digits. One that is too large counts as `u32::MAX - 1`.
pub fn take_number(text: &mut &[u8], radix: u32, most: usize) -> Option<u32> {
    let digits = (text.iter().take(most)).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, count) = digits.fold((0u32, 0), |(sum, count), digit| {
        (sum.saturating_mul(radix).saturating_add(digit), count + 1)
    });
    *text = text.after(count);
    (count > 0).then_some(value.min(u32::MAX - 1))
}

/// The character that starts at `at`, if a whole one does.
#[inline]
pub(crate) fn char_at(text: &[u8], at: usize) -> Option<char> {
    let length = match *text.get(at)? {
        byte @ 0..0x80 => return Some(char::from(byte)),
        0xc2..0xe0 => 2,
        0xe0..0xf0 => 3,
        0xf0..0xf5 => 4,
        _ => return None,
    };
    let encoded = text.get(at..at + length)?;
    str::from_utf8(encoded).ok()?.chars().next()
}

/// The character that ends at `at`, if a whole one does.
pub(crate) fn char_before(text: &[u8], at: usize) -> Option<char> {
    (1..=at.min(4))
        .find_map(|back| char_at(text, at - back).filter(|found| found.len_utf8() == back))
}

/// Whether `at` lies between two bytes of one character.
#[inline]
pub(crate) fn splits_char(text: &[u8], at: usize) -> bool {
    matches!(text.get(at), Some(0x80..0xc0))
        && (1..=at.min(3))
            .any(|back| char_at(text, at - back).is_some_and(|found| found.len_utf8() > back))
}

/// The letter in one case, unless that takes several letters, as `ß` does.
pub(crate) fn in_case(letter: char, upper: bool) -> char {
    fn only(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
        (letters.len() == 1).then(|| letters.next())?
    }
    let changed = match upper {
        true => only(letter.to_uppercase()),
        false => only(letter.to_lowercase()),
    };
    changed.unwrap_or(letter)
}

/// `letter` in lower and upper case. A case that leads into ASCII is not used.
pub(crate) fn cases(letter: char) -> [char; 2] {
    let kept = |other: char| match other.is_ascii() == letter.is_ascii() {
        true => other,
        false => letter,
    };
    let upper = kept(in_case(letter, true));
    [kept(in_case(upper, false)), upper]
}

/// How bytes group into characters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// Each byte is a character, as under `LC_ALL=C`.
    Bytes,
    /// UTF-8.
    Utf8,
}

/// A byte that is no character stands for this plus its value.
const STRAY: u32 = 0x11_0000;

impl Encoding {
    /// The first character and its length.
    #[inline]
    pub fn first(self, text: &[u8]) -> Option<(u32, usize)> {
        Some(self.unit(*text.first()?, || char_at(text, 0)))
    }

    /// The last character and its length.
    #[inline]
    pub fn last(self, text: &[u8]) -> Option<(u32, usize)> {
        Some(self.unit(*text.last()?, || char_before(text, text.len())))
    }

    #[inline]
    fn unit(self, byte: u8, decode: impl FnOnce() -> Option<char>) -> (u32, usize) {
        if byte.is_ascii() {
            return (u32::from(byte), 1);
        }
        match (self, decode()) {
            (Encoding::Utf8, Some(character)) => (character.into(), character.len_utf8()),
            _ => (STRAY + u32::from(byte), 1),
        }
    }

    /// The bytes of each character.
    pub fn characters(self, mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || text.split_off(..self.first(text)?.1))
    }

    /// The number of characters.
    #[inline]
    pub fn count(self, text: &[u8]) -> usize {
        if self == Encoding::Bytes || text.is_ascii() {
            return text.len();
        }
        text.utf8_chunks()
            .map(|chunk| chunk.valid().chars().count() + chunk.invalid().len())
            .sum()
    }

    /// The bytes that the first `count` characters take.
    #[inline]
    pub fn offset(self, text: &[u8], count: usize) -> usize {
        match text.before(count) {
            head if self == Encoding::Bytes || head.is_ascii() => head.len(),
            _ => self.characters(text).take(count).map(<[u8]>::len).sum(),
        }
    }

    /// Appends `text` in upper or lower case.
    pub fn push_in_case(self, text: &[u8], upper: bool, out: &mut Vec<u8>) {
        if self == Encoding::Bytes || text.is_ascii() {
            return match upper {
                true => out.extend(text.iter().map(u8::to_ascii_uppercase)),
                false => out.extend(text.iter().map(u8::to_ascii_lowercase)),
            };
        }
        for chunk in text.utf8_chunks() {
            for letter in chunk.valid().chars() {
                out.extend_from_slice(in_case(letter, upper).encode_utf8(&mut [0; 4]).as_bytes());
            }
            out.extend_from_slice(chunk.invalid());
        }
    }

    /// `text` in upper or lower case.
    pub fn change_case(self, text: &[u8], upper: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity(text.len());
        self.push_in_case(text, upper, &mut out);
        out
    }
}
