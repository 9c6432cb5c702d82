//! The normal, unified and context formats.

use std::ops::Range;

use pinfold_posix::time::Zone;
use toolbox_common::{Stdout, strip_end};

use super::changes::{Change, Lines};
use super::options::{Options, Style};
use super::{Side, side_by_side};
use crate::unified_range;

/// The most of a function's line that a hunk's header shows.
const FUNCTION_WIDTH: usize = 40;

struct Printer<'a> {
    options: &'a Options,
    lines: &'a Lines<'a>,
    /// How far the old file has been searched for a function's line, and the last that was found.
    function: (usize, Option<&'a [u8]>),
}

pub fn print(
    options: &Options,
    sides: &[Side; 2],
    is_in_directory: bool,
    lines: &Lines,
    changes: &[Change],
) {
    let name = |index: usize| {
        options
            .labels
            .get(index)
            .cloned()
            .unwrap_or_else(|| quoted(&sides[index].name))
    };
    if is_in_directory {
        super::say(&[
            b"diff",
            options.switches.as_bytes(),
            b" ",
            &name(0),
            b" ",
            &name(1),
        ]);
    }
    let mut printer = Printer {
        options,
        lines,
        function: (0, None),
    };
    let marks = match options.style {
        Style::Normal => {
            return changes
                .iter()
                .filter(|change| !change.is_ignored)
                .for_each(|change| printer.normal(change));
        }
        Style::SideBySide => return side_by_side::print(options, lines, changes),
        Style::Formats => return options.formats.print(lines, changes),
        Style::Unified => [b"--- ", b"+++ "],
        Style::Context => [b"*** ", b"--- "],
    };
    for (index, mark) in marks.into_iter().enumerate() {
        let time = if index < options.labels.len() {
            Vec::new()
        } else {
            modified(&sides[index], options.style)
        };
        super::say(&[mark, &name(index), &time]);
    }
    let are_near = |before: &Change, after: &Change| {
        let reach = if after.is_ignored {
            options.context
        } else {
            2 * options.context + 1
        };
        after.ranges[0].start - before.ranges[0].end < reach
    };
    for hunk in changes
        .chunk_by(are_near)
        .filter(|hunk| hunk.iter().any(|change| !change.is_ignored))
    {
        let spans = [0, 1].map(|side| {
            let (first, last) = (&hunk[0].ranges[side], &hunk[hunk.len() - 1].ranges[side]);
            first.start.saturating_sub(options.context)
                ..lines[side].len().min(last.end + options.context)
        });
        if options.style == Style::Unified {
            printer.unified(hunk, spans);
        } else {
            printer.context(hunk, spans);
        }
    }
}

/// A name in C's quotes, if `patch` could not read it back without them.
fn quoted(name: &[u8]) -> Vec<u8> {
    if !name
        .iter()
        .any(|byte| matches!(byte, 0..=b' ' | b'"' | b'\\'))
    {
        return name.to_vec();
    }
    let mut text = vec![b'"'];
    for &byte in name {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            ..b' ' => {
                let mut escape = String::new();
                pinfold_posix::quote::push_escape(&mut escape, byte);
                text.extend(escape.bytes());
            }
            _ => text.push(byte),
        }
    }
    text.push(b'"');
    text
}

fn modified(side: &Side, style: Style) -> Vec<u8> {
    let mut time = side.stat.map(|stat| stat.modified).unwrap_or_default();
    // A time of zero would tell `patch` that the file is absent.
    if side.name == b"-"
        || side
            .stat
            .is_some_and(|stat| !stat.is_file() && stat.modified.seconds == 0)
    {
        time = pinfold_posix::time::now();
    }
    let is_traditional = style == Style::Context && toolbox_common::is_byte_locale();
    let format = if is_traditional {
        "\t%c"
    } else {
        "\t%F %T.%N %z"
    };
    pinfold_posix::time::format(format.as_bytes(), time, &Zone::local())
}

/// The first and last line, or the one line, or the line before an empty range.
fn line_range(range: &Range<usize>) -> String {
    if range.len() > 1 {
        format!("{},{}", range.start + 1, range.end)
    } else {
        range.end.to_string()
    }
}

impl Printer<'_> {
    fn lines(&self, mark: u8, side: usize, range: Range<usize>) {
        let options = self.options;
        let prefix: &[u8] = match (options.style == Style::Unified, options.has_initial_tab) {
            (true, true) if mark == b' ' => b"\t",
            (true, false) => &[mark],
            (_, true) => &[mark, b'\t'],
            (false, false) => &[mark, b' '],
        };
        for line in &self.lines[side][range] {
            Stdout.put(if options.suppresses_blank_empty && *line == b"\n" {
                prefix.trim_ascii_end()
            } else {
                prefix
            });
            if options.expands_tabs {
                self.expanded(line);
            } else {
                Stdout.put(line);
            }
            if !line.ends_with(b"\n") {
                Stdout.put(b"\n\\ No newline at end of file\n");
            }
        }
    }

    fn expanded(&self, line: &[u8]) {
        let mut parts = line.split(|&byte| byte == b'\t').peekable();
        while let Some(part) = parts.next() {
            Stdout.put(part);
            if parts.peek().is_some() {
                let width = part
                    .iter()
                    .filter(|byte| matches!(byte, b' '..=b'~'))
                    .count();
                Stdout.repeat(b' ', self.options.tab_size - width % self.options.tab_size);
            }
        }
    }

    fn normal(&self, change: &Change) {
        let [old, new] = change.ranges.clone();
        let letter = if old.is_empty() {
            'a'
        } else if new.is_empty() {
            'd'
        } else {
            'c'
        };
        Stdout.print(format_args!(
            "{}{letter}{}\n",
            line_range(&old),
            line_range(&new)
        ));
        self.lines(b'<', 0, old);
        if letter == 'c' {
            Stdout.put(b"---\n");
        }
        self.lines(b'>', 1, new);
    }

    /// Ends the header of a hunk that starts at `start`, with the function that it is in.
    fn end_header(&mut self, start: usize) {
        if let Some(regex) = &self.options.function_lines {
            let (searched, last) = self.function;
            let mut unseen = self.lines[0][searched.min(start)..start]
                .iter()
                .map(|line| strip_end(line, b'\n'));
            self.function = (start, unseen.rfind(|line| regex.is_match(line)).or(last));
        }
        if let Some(line) = self.function.1.map(<[u8]>::trim_ascii_start) {
            Stdout.byte(b' ');
            Stdout.put(line[..line.len().min(FUNCTION_WIDTH)].trim_ascii_end());
        }
        Stdout.byte(b'\n');
    }

    fn unified(&mut self, hunk: &[Change], [old, new]: [Range<usize>; 2]) {
        Stdout.print(format_args!(
            "@@ -{} +{} @@",
            unified_range(old.start, old.len()),
            unified_range(new.start, new.len())
        ));
        self.end_header(old.start);
        let mut at = old.start;
        for change in hunk {
            let [deleted, added] = change.ranges.clone();
            self.lines(b' ', 0, at..deleted.start);
            at = deleted.end;
            self.lines(b'-', 0, deleted);
            self.lines(b'+', 1, added);
        }
        self.lines(b' ', 0, at..old.end);
    }

    fn context(&mut self, hunk: &[Change], spans: [Range<usize>; 2]) {
        Stdout.put(b"***************");
        self.end_header(spans[0].start);
        for (side, (before, after, alone)) in [("***", "****", b'-'), ("---", "----", b'+')]
            .into_iter()
            .enumerate()
        {
            Stdout.print(format_args!(
                "{before} {} {after}\n",
                line_range(&spans[side])
            ));
            if hunk.iter().all(|change| change.ranges[side].is_empty()) {
                continue;
            }
            let mut at = spans[side].start;
            for change in hunk {
                let range = change.ranges[side].clone();
                self.lines(b' ', side, at..range.start);
                at = range.end;
                self.lines(
                    if change.ranges[1 - side].is_empty() {
                        alone
                    } else {
                        b'!'
                    },
                    side,
                    range,
                );
            }
            self.lines(b' ', side, at..spans[side].end);
        }
    }
}
