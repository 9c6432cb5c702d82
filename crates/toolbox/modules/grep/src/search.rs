//! Searching one input. Positions are indices into the buffer; offsets count from the input's start.

use std::fs::File;
use std::io;

use memchr::{memchr, memchr_iter, memrchr};

use crate::buffer::{Buffer, Source};
use crate::printer::{Line, Printer};
use crate::settings::{Binary, Report, Settings};

pub struct Search<'a> {
    pub printer: Printer<'a>,
    settings: &'a Settings,
    /// How many lines were selected.
    pub count: u64,
    /// The offset after the last of them.
    pub selected_to: u64,
    /// A line was selected in this input or an earlier one, so a separator goes before a new group.
    follows_group: bool,
    /// A NUL was seen. From there on nothing is printed.
    is_binary: bool,
    is_done: bool,
    /// The offset after the last line printed.
    printed_to: Option<u64>,
    context_owed: u64,
    /// Lines are counted only up to one that is printed: this many end before `counted_to`.
    lines_counted: u64,
    counted_to: usize,
}

/// Whole lines, and the offset at which they start.
#[derive(Clone, Copy)]
struct Block<'a> {
    text: &'a [u8],
    offset: u64,
}

impl<'a> Search<'a> {
    pub fn new(printer: Printer<'a>, follows_group: bool) -> Search<'a> {
        Search {
            settings: printer.settings,
            is_done: printer.settings.max_count == 0,
            printer,
            count: 0,
            selected_to: 0,
            follows_group,
            is_binary: false,
            printed_to: None,
            context_owed: 0,
            lines_counted: 0,
            counted_to: 0,
        }
    }

    pub fn run(&mut self, file: &File, source: Source, buffer: &mut Buffer) -> io::Result<()> {
        let Settings {
            line_end, binary, ..
        } = *self.settings;
        buffer.reset();
        let mut start = 0;
        loop {
            let known = buffer.text().len();
            let fresh = buffer.fill(file, source)?;
            if binary != Binary::Text && line_end != 0 && has_nul(fresh) {
                if binary == Binary::Skip {
                    self.count = 0;
                    return Ok(());
                }
                (self.is_binary, self.context_owed) = (true, 0);
                // As in GNU, a NUL ends a line, which keeps the lines of a binary file short.
                for byte in fresh.iter_mut() {
                    *byte = if *byte == 0 { line_end } else { *byte };
                }
            }
            let last_end = memrchr(line_end, fresh);
            let end = match last_end {
                _ if buffer.is_at_end => buffer.text().len(),
                Some(at) => known + at + 1,
                None => continue,
            };
            let block = Block {
                text: buffer.text().get(..end).unwrap_or_default(),
                offset: buffer.offset,
            };
            self.scan(block, start);
            if buffer.is_at_end || self.is_done && self.context_owed == 0 {
                return Ok(());
            }
            let kept = self.context_start(block, end);
            self.count_lines(block, kept);
            self.counted_to = 0;
            buffer.discard(kept);
            start = end - kept;
        }
    }

    fn scan(&mut self, block: Block, mut start: usize) {
        let length = block.text.len();
        let mut lines = self.printer.regex.lines(block.text);
        while start < length && !self.is_done {
            let found = lines.next_from(start);
            if self.settings.inverts {
                let limit = found.as_ref().map_or(length, |found| found.start);
                while start < limit && !self.is_done {
                    let end = self.line_end(block, start);
                    self.select(block, start, end);
                    start = end + 1;
                }
            } else if let Some(found) = &found {
                self.select(block, found.start, found.end);
            }
            start = found.map_or(length, |found| found.end + 1);
        }
        self.print_owed_context(block, length);
    }

    fn select(&mut self, block: Block, start: usize, end: usize) {
        self.count += 1;
        self.selected_to = block.offset + block.text.len().min(end + 1) as u64;
        self.is_done = self.count >= self.settings.max_count;
        match self.settings.report {
            Report::Count => {}
            Report::Lines if self.is_binary => (self.printer.withheld, self.is_done) = (true, true),
            Report::Lines => {
                self.print_owed_context(block, start);
                let mut at = self.context_start(block, start);
                if self.follows_group && self.printed_to != Some(block.offset + at as u64) {
                    self.printer.group_separator();
                }
                while at < start {
                    at = self.print(block, at, self.line_end(block, at), false);
                }
                self.print(block, start, end, true);
                (self.context_owed, self.follows_group) = (self.settings.after, true);
            }
            _ => self.is_done = true,
        }
    }

    fn print_owed_context(&mut self, block: Block, limit: usize) {
        let mut at = self.unprinted(block);
        while self.context_owed > 0 && at < limit {
            at = self.print(block, at, self.line_end(block, at), false);
            self.context_owed -= 1;
        }
    }

    /// Gives the start of the next line.
    fn print(&mut self, block: Block, start: usize, end: usize, is_selected: bool) -> usize {
        self.count_lines(block, start);
        self.printer.line(&Line {
            text: block.text.get(start..end).unwrap_or_default(),
            number: self.lines_counted + 1,
            offset: block.offset + start as u64,
            is_selected,
        });
        self.printed_to = Some(block.offset + end as u64 + 1);
        end + 1
    }

    /// Where the context before the line at `start` begins.
    fn context_start(&self, block: Block, mut start: usize) -> usize {
        let floor = self.unprinted(block);
        for _ in 0..self.settings.before {
            let Some(earlier) = start
                .checked_sub(1)
                .and_then(|end| block.text.get(floor..end))
            else {
                break;
            };
            start = memrchr(self.settings.line_end, earlier).map_or(floor, |at| floor + at + 1);
        }
        start
    }

    fn unprinted(&self, block: Block) -> usize {
        self.printed_to.unwrap_or(0).saturating_sub(block.offset) as usize
    }

    fn line_end(&self, block: Block, start: usize) -> usize {
        let rest = block.text.get(start..).unwrap_or_default();
        start + memchr(self.settings.line_end, rest).unwrap_or(rest.len())
    }

    fn count_lines(&mut self, block: Block, to: usize) {
        if self.settings.shows_line_numbers {
            let passed = block.text.get(self.counted_to..to).unwrap_or_default();
            self.lines_counted += memchr_iter(self.settings.line_end, passed).count() as u64;
            self.counted_to = to;
        }
    }
}

/// Takes the least byte of whole blocks, which needs no branch for each vector.
fn has_nul(text: &[u8]) -> bool {
    let (blocks, rest) = text.as_chunks::<256>();
    blocks
        .iter()
        .any(|block| block.iter().fold(u8::MAX, |least, &byte| least.min(byte)) == 0)
        || memchr(0, rest).is_some()
}
