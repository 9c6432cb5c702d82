//! `--old-line-format`, `--changed-group-format` and their kin.

use std::ops::Range;

use toolbox_common::{Failure, Parsed, Result, Stdout, lossy, strip_end};

use super::changes::{Change, Lines};

#[derive(Clone)]
enum Piece {
    Byte(u8),
    Line,
    LineWithoutNewline,
    LineNumber,
    /// The group's lines of this kind, by their index in [`Formats::lines`].
    Lines(usize),
}

pub struct Formats {
    /// For old, new and unchanged lines.
    lines: [Vec<Piece>; 3],
    /// For old, new, unchanged and changed groups.
    groups: [Vec<Piece>; 4],
}

fn pieces(format: &[u8], is_group: bool) -> Result<Vec<Piece>> {
    let (mut rest, mut pieces) = (format, Vec::new());
    loop {
        let (piece, length) = match (rest, is_group) {
            ([], _) => return Ok(pieces),
            ([b'%', b'%', ..], _) => (Piece::Byte(b'%'), 2),
            ([b'%', b'L', ..], false) => (Piece::Line, 2),
            ([b'%', b'l', ..], false) => (Piece::LineWithoutNewline, 2),
            ([b'%', b'd', b'n', ..], false) => (Piece::LineNumber, 3),
            ([b'%', b'<', ..], true) => (Piece::Lines(0), 2),
            ([b'%', b'>', ..], true) => (Piece::Lines(1), 2),
            ([b'%', b'=', ..], true) => (Piece::Lines(2), 2),
            _ if rest.starts_with(br"%c'\012'") => (Piece::Byte(b'\n'), 8),
            ([b'%', ..], _) => {
                return Err(Failure::unsupported(format_args!(
                    "the format `{}`",
                    lossy(rest)
                )));
            }
            ([byte, ..], _) => (Piece::Byte(*byte), 1),
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
}

impl Formats {
    pub fn new(parsed: &Parsed) -> Result<Formats> {
        let line = |key| {
            pieces(
                parsed
                    .value(key)
                    .or(parsed.value("line-format"))
                    .unwrap_or(b"%l\n"),
                false,
            )
        };
        let changed = parsed.value("changed-group-format");
        let old = parsed
            .value("old-group-format")
            .or(changed)
            .unwrap_or(b"%<");
        let new = parsed
            .value("new-group-format")
            .or(changed)
            .unwrap_or(b"%>");
        let unchanged = parsed.value("unchanged-group-format").unwrap_or(b"%=");
        Ok(Formats {
            lines: [
                line("old-line-format")?,
                line("new-line-format")?,
                line("unchanged-line-format")?,
            ],
            groups: [
                pieces(old, true)?,
                pieces(new, true)?,
                pieces(unchanged, true)?,
                pieces(changed.unwrap_or(&[old, new].concat()), true)?,
            ],
        })
    }

    pub fn print(&self, lines: &Lines, changes: &[Change]) {
        let (mut x, mut y) = (0, 0);
        for change in changes.iter().filter(|change| !change.is_ignored) {
            let [old, new] = &change.ranges;
            self.group(2, lines, &[x..old.start, y..new.start]);
            self.group(
                if new.is_empty() {
                    0
                } else if old.is_empty() {
                    1
                } else {
                    3
                },
                lines,
                &change.ranges,
            );
            (x, y) = (old.end, new.end);
        }
        self.group(2, lines, &[x..lines[0].len(), y..lines[1].len()]);
    }

    fn group(&self, kind: usize, lines: &Lines, ranges: &[Range<usize>; 2]) {
        if ranges.iter().all(Range::is_empty) {
            return;
        }
        for piece in &self.groups[kind] {
            match *piece {
                Piece::Lines(kind) => ranges[kind % 2]
                    .clone()
                    .for_each(|index| self.line(kind, lines[kind % 2][index], index)),
                Piece::Byte(byte) => Stdout.byte(byte),
                _ => {}
            }
        }
    }

    fn line(&self, kind: usize, line: &[u8], index: usize) {
        for piece in &self.lines[kind] {
            match *piece {
                Piece::Byte(byte) => Stdout.byte(byte),
                Piece::Line => Stdout.put(line),
                Piece::LineWithoutNewline => Stdout.put(strip_end(line, b'\n')),
                Piece::LineNumber => Stdout.number(index as u64 + 1, 0),
                Piece::Lines(_) => {}
            }
        }
    }
}
