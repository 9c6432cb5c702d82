//! Counting characters in bytes that may not be UTF-8, where a stray byte counts as one.

/// What a character is.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Bytes,
    Utf8,
}

impl Encoding {
    /// The length of the first character of `text`.
    #[inline]
    pub fn first_length(self, text: &[u8]) -> usize {
        let length = match text.first() {
            None => return 0,
            Some(0xc2..0xe0) => 2,
            Some(0xe0..0xf0) => 3,
            Some(0xf0..0xf5) => 4,
            Some(_) => return 1,
        };
        let is_whole = |start| str::from_utf8(start).is_ok();
        if self == Encoding::Utf8 && text.get(..length).is_some_and(is_whole) {
            length
        } else {
            1
        }
    }

    /// The number of characters in `text`.
    pub fn count(self, text: &[u8]) -> usize {
        if self == Encoding::Bytes || text.is_ascii() {
            return text.len();
        }
        text.utf8_chunks()
            .map(|chunk| chunk.valid().chars().count() + chunk.invalid().len())
            .sum()
    }

    /// The length of the first `count` characters of `text`.
    pub fn offset(self, text: &[u8], count: usize) -> usize {
        let count = count.min(text.len());
        if self == Encoding::Bytes || text[..count].is_ascii() {
            return count;
        }
        (0..count).fold(0, |at, _| at + self.first_length(&text[at..]))
    }

    /// `text` in upper or lower case. A letter whose other case is several letters stays.
    pub fn change_case(self, text: &[u8], to_upper: bool) -> Vec<u8> {
        if self == Encoding::Bytes || text.is_ascii() {
            return if to_upper {
                text.to_ascii_uppercase()
            } else {
                text.to_ascii_lowercase()
            };
        }
        fn only(mut mapped: impl ExactSizeIterator<Item = char>) -> Option<char> {
            mapped.next().filter(|_| mapped.len() == 0)
        }
        let mut out = Vec::with_capacity(text.len());
        for chunk in text.utf8_chunks() {
            for letter in chunk.valid().chars() {
                let changed = if to_upper {
                    only(letter.to_uppercase())
                } else {
                    only(letter.to_lowercase())
                };
                out.extend_from_slice(
                    changed
                        .unwrap_or(letter)
                        .encode_utf8(&mut [0; 4])
                        .as_bytes(),
                );
            }
            out.extend_from_slice(chunk.invalid());
        }
        out
    }
}
