//! One buffer for all inputs, which holds whole lines and the context before them.

use std::fs::File;
use std::io::{self, Read};

use toolbox_common::Stdout;

/// Most inputs are small, and each page that a fresh instance touches costs a fault.
const FIRST_SIZE: usize = 16 * 1024;
/// GNU's size, so that a NUL makes the same part of a file binary.
const FULL_SIZE: usize = 96 * 1024;

/// What is known about reading from an input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// A file on a disk: a read that does not fill the buffer has reached the end.
    Stored,
    /// Anything else: a read may block, and only an empty one is the end.
    Stream,
}

#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    length: usize,
    /// Where in the input the buffer starts.
    pub offset: u64,
    pub is_at_end: bool,
}

impl Buffer {
    pub fn reset(&mut self) {
        (self.length, self.offset, self.is_at_end) = (0, 0, false);
    }

    pub fn text(&self) -> &[u8] {
        self.bytes.get(..self.length).unwrap_or_default()
    }

    /// Drops the first `count` bytes.
    pub fn discard(&mut self, count: usize) {
        if count > 0 {
            self.bytes.copy_within(count..self.length, 0);
            self.length -= count;
            self.offset += count as u64;
        }
    }

    /// Reads on, and gives the new bytes.
    pub fn fill(&mut self, mut file: &File, source: Source) -> io::Result<&mut [u8]> {
        let start = self.length;
        if self.length >= self.bytes.len() / 2 {
            self.grow((2 * self.bytes.len()).max(FIRST_SIZE))?;
        }
        if source == Source::Stream {
            Stdout.flush();
        }
        loop {
            let room = self.bytes.get_mut(self.length..).unwrap_or_default();
            let count = match file.read(room) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                count => count?,
            };
            let is_full = count == room.len();
            self.length += count;
            self.is_at_end = count == 0 || source == Source::Stored && !is_full;
            if !is_full || self.bytes.len() >= FULL_SIZE {
                break;
            }
            self.grow(FULL_SIZE)?;
            if source == Source::Stream {
                break;
            }
        }
        Ok(self.bytes.get_mut(start..self.length).unwrap_or_default())
    }

    fn grow(&mut self, size: usize) -> io::Result<()> {
        self.bytes
            .try_reserve_exact(size.saturating_sub(self.bytes.len()))?;
        self.bytes.resize(size, 0);
        Ok(())
    }
}
