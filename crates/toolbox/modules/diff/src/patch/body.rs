//! Reading hunks in the unified, context and normal formats.

use toolbox_common::{Failure, Result, lossy, parse_count, strip_end};

use super::hunk::Hunk;

/// Far beyond any file's lines, and safe to add to.
const MAX_LINE_NUMBER: u64 = 1 << 30;
/// Editors drop blank lines from the end of a patch. Up to this many are put back.
const MAX_LOST_LINES: usize = 3;

/// A first line's number, and a number of lines.
type Span = (usize, usize);
type Marked = Vec<(u8, Vec<u8>)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Unified,
    Context,
    Normal,
}

impl Format {
    /// The format of the hunk that starts with these two lines.
    pub fn of(line: &[u8], following: &[u8]) -> Option<Format> {
        if line.starts_with(b"@@ -") {
            Some(Format::Unified)
        } else if line.starts_with(b"********") && following.starts_with(b"*** ") {
            Some(Format::Context)
        } else {
            (matches!(following.first(), Some(b'<' | b'>')) && normal_header(line).is_some())
                .then_some(Format::Normal)
        }
    }
}

/// `FIRST` or `FIRST,SECOND`.
fn numbers(text: &[u8]) -> Option<(usize, Option<usize>)> {
    let number = |text| {
        parse_count(text)
            .filter(|number| *number < MAX_LINE_NUMBER)
            .map(|number| number as usize)
    };
    match memchr::memchr(b',', text) {
        Some(comma) => Some((number(&text[..comma])?, Some(number(&text[comma + 1..])?))),
        None => Some((number(text)?, None)),
    }
}

/// The first line and the number of lines in `FIRST` or `FIRST,LAST`.
fn span(text: &[u8]) -> Option<(usize, usize)> {
    let (first, last) = numbers(text)?;
    Some((
        first,
        (last.unwrap_or(first) + 1).checked_sub(first.max(1))?,
    ))
}

/// How many lines come before a range. An empty range is named by the line before it.
fn lines_before((first, count): (usize, usize)) -> usize {
    first.saturating_sub(usize::from(count > 0))
}

fn normal_header(line: &[u8]) -> Option<[Span; 2]> {
    let at = line.iter().position(|byte| b"acd".contains(byte))?;
    let (old, new) = (span(&line[..at])?, span(line[at + 1..].trim_ascii_end())?);
    Some([
        (old.0, if line[at] == b'a' { 0 } else { old.1 }),
        (new.0, if line[at] == b'd' { 0 } else { new.1 }),
    ])
}

/// `@@ -1,2 +1,3 @@ section`.
fn unified_header(line: &[u8]) -> Option<([Span; 2], &[u8])> {
    let end = memchr::memmem::find(line, b" @@")?;
    let mut words = line[..end].split(|&byte| byte == b' ').skip(1);
    let mut range = |sign: &[u8]| {
        numbers(words.next()?.strip_prefix(sign)?).map(|(first, count)| (first, count.unwrap_or(1)))
    };
    Some((
        [range(b"-")?, range(b"+")?],
        strip_end(&line[end + 3..], b'\n'),
    ))
}

pub struct Body<'a> {
    pub lines: &'a [&'a [u8]],
    pub at: &'a mut usize,
    pub indent: usize,
    pub strips_carriage_returns: bool,
}

impl<'a> Body<'a> {
    pub fn hunks(mut self, format: Format) -> Result<Vec<Hunk>> {
        let mut hunks = Vec::new();
        while Format::of(self.peek(0), self.peek(1)) == Some(format) {
            let hunk = match format {
                Format::Unified => self.unified(),
                Format::Context => self.context(),
                Format::Normal => self.normal(),
            };
            hunks.push(
                hunk.filter(|hunk| hunk.lines.iter().any(|(mark, _)| *mark != b' '))
                    .ok_or_else(|| self.malformed())?,
            );
        }
        Ok(hunks)
    }

    fn malformed(&self) -> Failure {
        let line = lossy(
            self.lines
                .get(self.at.wrapping_sub(1))
                .map_or(&[], |line| strip_end(line, b'\n')),
        );
        Failure::new(format!("**** malformed patch at line {}: {line}", self.at))
    }

    /// A line without the patch's indentation. It is empty after the end.
    fn peek(&self, ahead: usize) -> &'a [u8] {
        let line = self
            .lines
            .get(*self.at + ahead)
            .copied()
            .unwrap_or_default();
        &line[line
            .iter()
            .take(self.indent)
            .take_while(|byte| matches!(byte, b' ' | b'\t'))
            .count()..]
    }

    fn take(&mut self) -> &'a [u8] {
        let line = self.peek(0);
        *self.at += usize::from(!line.is_empty());
        line
    }

    /// The text of the line just taken, with a newline unless the next line says that it has none.
    fn text(&mut self, line: &[u8]) -> Vec<u8> {
        let mut text = strip_end(line, b'\n').to_vec();
        text.pop_if(|last| self.strips_carriage_returns && *last == b'\r');
        if self.peek(0).starts_with(b"\\") {
            self.take();
        } else {
            text.push(b'\n');
        }
        text
    }

    fn unified(&mut self) -> Option<Hunk> {
        let (ranges, section) = unified_header(self.take())?;
        let mut hunk = Hunk {
            starts: ranges.map(lines_before),
            section: section.to_vec(),
            lines: Vec::new(),
        };
        let [(_, mut old), (_, mut new)] = ranges;
        while old > 0 || new > 0 {
            let (mark, line) = match self.take() {
                [] if old.max(new) > MAX_LOST_LINES => return None,
                [mark @ (b' ' | b'-' | b'+'), line @ ..] => (*mark, line),
                line @ ([] | [b'\n' | b'\t', ..] | b"\r\n") => (b' ', line),
                _ => return None,
            };
            old = old.checked_sub(usize::from(mark != b'+'))?;
            new = new.checked_sub(usize::from(mark != b'-'))?;
            hunk.lines.push((mark, self.text(line)));
        }
        Some(hunk)
    }

    /// Up to `most` lines that start with one of `marks` and a blank.
    fn marked(&mut self, marks: &[u8], most: usize) -> Marked {
        let mut lines = Marked::new();
        while lines.len() < most {
            let (mark, line): (u8, &[u8]) = match self.peek(0) {
                [mark, b' ' | b'\t', line @ ..] => (*mark, line),
                [mark, b'\n'] => (*mark, b"\n"),
                b"\n" => (b' ', b"\n"),
                _ => break,
            };
            if !marks.contains(&mark) {
                break;
            }
            self.take();
            lines.push((mark, self.text(line)));
        }
        lines
    }

    fn normal(&mut self) -> Option<Hunk> {
        let ranges @ [(_, old), (_, new)] = normal_header(self.take())?;
        let mut lines = self.marked(b"<", old);
        if old > 0 && new > 0 {
            self.take().strip_prefix(b"---")?;
        }
        lines.extend(self.marked(b">", new));
        for (mark, _) in &mut lines {
            *mark = if *mark == b'<' { b'-' } else { b'+' };
        }
        (lines.len() == old + new).then(|| Hunk {
            starts: ranges.map(lines_before),
            lines,
            section: Vec::new(),
        })
    }

    /// One side of a context hunk: its first line's number, and its lines unless it has only context.
    fn context_side(&mut self, opening: &[u8], marks: &[u8]) -> Option<(usize, Marked)> {
        let (first, count) = span(
            self.take()
                .strip_prefix(opening)?
                .split(u8::is_ascii_whitespace)
                .next()?,
        )?;
        let lines = self.marked(marks, count);
        (lines.is_empty() || lines.len() == count).then_some((first, lines))
    }

    fn context(&mut self) -> Option<Hunk> {
        let section = strip_end(self.take(), b'\n')
            .iter()
            .copied()
            .skip_while(|&byte| byte == b'*')
            .collect();
        let (old_first, old) = self.context_side(b"*** ", b" -!")?;
        let (new_first, new) = self.context_side(b"--- ", b" +!")?;
        let (mut old, mut new) = (old.into_iter().peekable(), new.into_iter().peekable());
        let mut hunk = Hunk {
            section,
            ..Hunk::default()
        };
        loop {
            let is_change = |(mark, _): &(u8, Vec<u8>)| *mark != b' ';
            let deleted = old.next_if(is_change).map(|(_, line)| (b'-', line));
            let changed = deleted.or_else(|| new.next_if(is_change).map(|(_, line)| (b'+', line)));
            match changed.or_else(|| old.next().or(new.next())) {
                Some(line) => hunk.lines.push(line),
                None => break,
            }
        }
        hunk.starts = [
            lines_before((old_first, hunk.side(0).len())),
            lines_before((new_first, hunk.side(1).len())),
        ];
        Some(hunk)
    }
}
