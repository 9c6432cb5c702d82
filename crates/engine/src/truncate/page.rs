//! The first lines of a listing, as many as fit.

use super::{first_characters, more_characters, more_lines};

pub(crate) struct Page {
    room: usize,
    lines: Vec<String>,
    /// With a newline after each line.
    used: usize,
    /// Characters of the first line that were not handed in.
    first_overflow: u64,
    is_full: bool,
}

impl Page {
    pub(crate) fn new(room: usize) -> Page {
        Page {
            room,
            lines: Vec::new(),
            used: 0,
            first_overflow: 0,
            is_full: false,
        }
    }

    /// Adds a line that goes on for `overflow` more characters. False if it, and so every later one, does not fit.
    ///
    /// The first line is always taken, and cut if need be: otherwise no page could ever show it.
    pub(crate) fn push(&mut self, line: &str, overflow: u64) -> bool {
        let used = self.used + line.chars().count() + 1;
        let fits = !self.is_full && overflow == 0 && used <= self.room.saturating_add(1);
        self.is_full = !fits;
        if self.lines.is_empty() {
            self.first_overflow = overflow;
        } else if !fits {
            return false;
        }
        self.lines.push(line.to_owned());
        self.used = used;
        true
    }

    /// The text, given how many lines were not added. `advice` says how to go on after so many shown lines.
    pub(crate) fn finish(mut self, mut left_out: u64, advice: impl Fn(u64) -> String) -> String {
        let notice = loop {
            let notice = match left_out {
                0 => String::new(),
                _ => format!(
                    "\n{}{}",
                    more_lines(left_out),
                    advice(self.lines.len() as u64)
                ),
            };
            let fits = self.used + notice.chars().count() <= self.room.saturating_add(1);
            if fits || self.lines.len() <= 1 {
                break notice;
            }
            self.used -= self.lines.pop().map_or(0, |line| line.chars().count() + 1);
            left_out += 1;
        };
        let mut text = self.lines.join("\n");
        let room = self.room.saturating_sub(notice.chars().count());
        let total = text.chars().count() as u64 + self.first_overflow;
        if self.first_overflow > 0 || total > room as u64 {
            let shown = first_characters(&text, room.saturating_sub(more_characters(total).len()));
            text = format!(
                "{shown}{}",
                more_characters(total - shown.chars().count() as u64)
            );
        }
        text + &notice
    }
}
