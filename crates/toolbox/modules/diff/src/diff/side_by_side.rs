//! `diff -y`.

use toolbox_common::{Stdout, strip_end};

use super::changes::{Change, Lines};
use super::options::Options;

const GUTTER: usize = 3;

struct Layout<'a> {
    options: &'a Options,
    /// The width of each column.
    half: usize,
    /// Where the right column starts.
    right: usize,
}

pub fn print(options: &Options, [old, new]: &Lines, changes: &[Change]) {
    let step = if options.expands_tabs {
        1
    } else {
        options.tab_size
    };
    let offset = (options.width + step + GUTTER) / (2 * step) * step;
    let half = offset
        .saturating_sub(GUTTER)
        .min(options.width.saturating_sub(offset));
    let layout = Layout {
        options,
        half,
        right: if half > 0 { offset } else { options.width },
    };
    let (mut x, mut y) = (0, 0);
    for change in changes.iter().filter(|change| !change.is_ignored) {
        let [deleted, added] = change.ranges.clone();
        layout.common(&old[x..deleted.start], &new[y..added.start]);
        (x, y) = (deleted.end, added.end);
        layout.rows(&old[deleted], &new[added], *b"|<>");
    }
    layout.common(&old[x..], &new[y..]);
}

impl Layout<'_> {
    fn common(&self, old: &[&[u8]], new: &[&[u8]]) {
        match (
            self.options.suppresses_common_lines,
            self.options.has_left_column_only,
        ) {
            (true, _) => {}
            (_, true) => self.rows(old, &[], *b" ()"),
            _ => self.rows(old, new, *b" ()"),
        }
    }

    fn rows(&self, old: &[&[u8]], new: &[&[u8]], [both, only_old, only_new]: [u8; 3]) {
        for index in 0..old.len().max(new.len()) {
            let (left, right) = (old.get(index).copied(), new.get(index).copied());
            let ends = [left, right].map(|line| line.map(|line| line.ends_with(b"\n")));
            let mark = match ends {
                [_, None] => only_old,
                [None, _] => only_new,
                [Some(true), Some(false)] if both == b'|' => b'/',
                [Some(false), Some(true)] if both == b'|' => b'\\',
                _ => both,
            };
            let mut column = self.cell(left.unwrap_or_default(), 0);
            if mark != b' ' {
                column = self.pad(column, (self.half + self.right - 1) / 2) + 1;
                Stdout.byte(mark);
            }
            if let Some(right) = right.filter(|line| *line != b"\n") {
                self.cell(right, self.pad(column, self.right));
            }
            if ends.contains(&Some(true)) {
                Stdout.byte(b'\n');
            }
        }
    }

    fn next_tab_stop(&self, column: usize) -> usize {
        (column + 1).next_multiple_of(self.options.tab_size)
    }

    fn pad(&self, mut from: usize, to: usize) -> usize {
        while !self.options.expands_tabs && self.next_tab_stop(from) <= to {
            Stdout.byte(b'\t');
            from = self.next_tab_stop(from);
        }
        Stdout.repeat(b' ', to.saturating_sub(from));
        to
    }

    /// Prints as much of `line` as fits in the column at `indent`, and returns the width that it took.
    fn cell(&self, line: &[u8], indent: usize) -> usize {
        // These part once the line is cut.
        let (mut wanted, mut taken) = (0, 0);
        for chunk in strip_end(line, b'\n').utf8_chunks() {
            for letter in chunk.valid().chars() {
                match letter {
                    '\t' => {
                        let stop = self.next_tab_stop(wanted);
                        if wanted == taken && self.options.expands_tabs {
                            taken = stop.min(self.half);
                            Stdout.repeat(b' ', taken - wanted);
                        } else if wanted == taken && stop < self.half {
                            taken = stop;
                            Stdout.byte(b'\t');
                        }
                        wanted = stop;
                    }
                    '\r' => {
                        Stdout.byte(b'\r');
                        self.pad(0, indent);
                        (wanted, taken) = (0, 0);
                    }
                    _ => {
                        wanted += toolbox_common::char_width(letter).unwrap_or(0);
                        if wanted <= self.half {
                            taken = wanted;
                            Stdout.put(letter.encode_utf8(&mut [0; 4]).as_bytes());
                        }
                    }
                }
            }
            if wanted < self.half {
                Stdout.put(chunk.invalid());
            }
        }
        taken
    }
}
