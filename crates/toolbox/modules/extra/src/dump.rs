//! What `od`, `hexdump` and `xxd` share: several files read as one, in rows.

use std::io::SeekFrom;

use toolbox_common::{Reader, Stdout, parse_size, quote_if_needed, warn_io};

/// A number in C's notation, perhaps with a suffix such as `K`.
pub fn number(text: &[u8]) -> Option<u64> {
    let (digits, radix) = match text {
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        [b'0', digits @ ..] if matches!(digits, [.., b'0'..=b'9']) => (digits, 8),
        _ => return parse_size(text),
    };
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

pub fn printable(byte: u8) -> u8 {
    if (b' '..=b'~').contains(&byte) {
        byte
    } else {
        b'.'
    }
}

pub struct Source<'a> {
    names: &'a [&'a [u8]],
    current: Option<(&'a [u8], Reader)>,
    /// How many bytes have been passed.
    pub offset: u64,
    /// How many more may be read.
    pub left: u64,
    pub has_opened: bool,
    pub status: u8,
}

impl<'a> Source<'a> {
    pub fn new(names: &'a [&'a [u8]]) -> Source<'a> {
        Source {
            names,
            current: None,
            offset: 0,
            left: u64::MAX,
            has_opened: false,
            status: 0,
        }
    }

    /// Passes `count` bytes, and keeps them if there is a `row`.
    fn advance(&mut self, count: u64, mut row: Option<&mut Vec<u8>>) {
        let goal = self.offset.saturating_add(count);
        while self.offset < goal || !self.has_opened {
            let Some((name, reader)) = &mut self.current else {
                let Some(name) = self.names.split_off_first() else {
                    return;
                };
                self.current = Reader::open(name)
                    .map_err(|error| self.fail(name, &error))
                    .ok()
                    .map(|reader| (*name, reader));
                self.has_opened |= self.current.is_some();
                continue;
            };
            if row.is_none()
                && let Ok(stat) = toolbox_sys::fstat(reader.file())
                && stat.is_file()
                && let Ok(place) = reader.seek(SeekFrom::Current(0))
                && let Ok(reached) = reader.seek(SeekFrom::Start(
                    place + (goal - self.offset).min(stat.size.saturating_sub(place)),
                ))
            {
                self.offset += reached - place;
            }
            match reader.next_block() {
                Ok(Some(block)) => {
                    let (taken, extra) =
                        block.split_at((goal - self.offset).min(block.len() as u64) as usize);
                    if let Some(row) = &mut row {
                        row.extend_from_slice(taken);
                    }
                    self.offset += taken.len() as u64;
                    let extra = extra.len();
                    reader.unread(extra);
                }
                Ok(None) => self.current = None,
                Err(error) => {
                    let name = *name;
                    self.fail(name, &error);
                    self.current = None;
                }
            }
        }
    }

    fn fail(&mut self, name: &[u8], error: &std::io::Error) {
        warn_io(quote_if_needed(name), error);
        self.status = 1;
    }

    pub fn skip(&mut self, count: u64) {
        self.advance(count, None);
    }

    /// Gives each row and its offset to `print`. If `squeezes`, repeated rows become one `*`.
    pub fn rows(&mut self, width: usize, squeezes: bool, print: &mut dyn FnMut(u64, &[u8])) {
        let (mut row, mut previous, mut is_repeating) = (Vec::new(), Vec::new(), false);
        loop {
            let offset = self.offset;
            row.clear();
            self.advance(self.left.min(width as u64), Some(&mut row));
            self.left -= row.len() as u64;
            if row.is_empty() {
                break;
            }
            let was_repeating = std::mem::replace(&mut is_repeating, squeezes && row == previous);
            if !is_repeating {
                print(offset, &row);
            } else if !was_repeating {
                Stdout.put(b"*\n");
            }
            std::mem::swap(&mut row, &mut previous);
        }
        if let Some((_, reader)) = &mut self.current {
            reader.give_back();
        }
    }
}
