//! `read` and `mapfile`.

use std::io;
use std::time::{Duration, Instant};

use pinfold_gate::Stream;

use super::flags::Flags;
use super::input::Input;
use super::name_of;
use crate::expand::split::{Class, Separators};
use crate::flow::{ShellResult, status_of};
use crate::quote;
use crate::state::Shell;
use crate::text::{Cut, Encoding, as_name, digits, show};
use crate::variables::{Key, Selector};

/// The status of a `read` that ran out of time: as if by `SIGALRM`.
const TIMED_OUT: u8 = 142;

/// A line, with the offsets of the characters that a backslash protects.
#[derive(Default)]
struct Line {
    text: Vec<u8>,
    escaped: Vec<usize>,
}

/// Takes a line's fields from the front.
struct Fields<'a> {
    line: &'a Line,
    separators: Separators,
    position: usize,
}

impl<'a> Fields<'a> {
    /// The class and length of the character at an offset.
    fn at(&self, offset: usize) -> Option<(Class, usize)> {
        let character = self
            .separators
            .encoding
            .characters(self.line.text.after(offset))
            .next()?;
        let escaped = self.line.escaped.binary_search(&offset).is_ok();
        Some((
            if escaped {
                Class::Ordinary
            } else {
                self.separators.class(character)
            },
            character.len(),
        ))
    }

    fn skip(&mut self, wanted: Class) {
        while let Some((_, length)) = self.at(self.position).filter(|(class, _)| *class == wanted) {
            self.position += length;
        }
    }

    fn is_done(&mut self) -> bool {
        self.skip(Class::Blank);
        self.position >= self.line.text.len()
    }

    fn field(&mut self) -> &'a [u8] {
        self.skip(Class::Blank);
        let start = self.position;
        self.skip(Class::Ordinary);
        let field = self.line.text.between(start, self.position);
        self.skip(Class::Blank);
        if let Some((Class::Hard, length)) = self.at(self.position) {
            self.position += length;
        }
        field
    }

    /// What the last variable gets: one field, or if more follow, all up to the trailing blanks.
    fn rest(&mut self) -> &'a [u8] {
        self.skip(Class::Blank);
        let (start, field) = (self.position, self.field());
        if self.is_done() {
            return field;
        }
        let is_blank = |offset: &usize| matches!(self.at(*offset), Some((Class::Blank, _)));
        let trailing = (start..self.line.text.len())
            .rev()
            .take_while(is_blank)
            .count();
        self.line
            .text
            .between(start, self.line.text.len() - trailing)
    }
}

impl Shell {
    fn number_flag(
        &self,
        argv: &[Vec<u8>],
        flags: &Flags<'_>,
        letter: u8,
    ) -> ShellResult<Option<usize>> {
        let parse = |text| {
            digits(text)
                .ok_or_else(|| self.error(argv, format_args!("{}: invalid number", show(text))))
        };
        flags.value(letter).map(parse).transpose()
    }

    fn input_stream(&self, argv: &[Vec<u8>], flags: &Flags<'_>) -> ShellResult<Stream> {
        let number = self.number_flag(argv, flags, b'u')?.unwrap_or(0);
        let stream = u32::try_from(number)
            .ok()
            .and_then(|number| self.descriptors.get(number));
        stream.cloned().ok_or_else(|| {
            self.error(
                argv,
                format_args!("{number}: invalid file descriptor: Bad file descriptor"),
            )
        })
    }

    /// Reads up to the delimiter or `most` characters, and gives `read`'s status.
    fn read_line(
        &mut self,
        input: &mut Input,
        delimiter: Option<u8>,
        most: usize,
        raw: bool,
        line: &mut Line,
    ) -> ShellResult {
        let utf8 = most != usize::MAX && self.encoding() == Encoding::Utf8;
        let (mut count, mut escaping, mut continuations) = (0, false, 0);
        while count < most || continuations > 0 {
            let byte = match input.next(&self.cx) {
                Ok(Some(byte)) => byte,
                Ok(None) => return Ok(1),
                Err(error)
                    if error.kind() == io::ErrorKind::TimedOut && self.cx.check().is_ok() =>
                {
                    return Ok(TIMED_OUT);
                }
                Err(error) => return Err(self.io_failure("read: read error", &error)),
            };
            match (byte, std::mem::take(&mut escaping)) {
                (b'\n' | 0, true) => continue,
                (_, true) => {
                    self.scratch.add(&self.cx, size_of::<usize>())?;
                    line.escaped.push(line.text.len());
                }
                (b'\\', false) if !raw => {
                    escaping = true;
                    continue;
                }
                _ if Some(byte) == delimiter => break,
                (0, false) => continue,
                _ => {}
            }
            self.scratch.add(&self.cx, 1)?;
            line.text.push(byte);
            if continuations > 0 && byte.leading_ones() == 1 {
                continuations -= 1;
            } else {
                count += 1;
                continuations = if utf8 && byte < 0xf8 {
                    byte.leading_ones().saturating_sub(1)
                } else {
                    0
                };
            }
        }
        Ok(0)
    }

    fn store_fields(&mut self, line: &Line, flags: &Flags<'_>) -> ShellResult<()> {
        let separators = if flags.has(b'N') {
            Separators::none()
        } else {
            self.separators()?
        };
        let mut fields = Fields {
            line,
            separators,
            position: 0,
        };
        if let Some(name) = flags.value(b'a') {
            let name = as_name(name).ok_or_else(|| self.not_an_identifier("read", name))?;
            let mut values = Vec::new();
            while !fields.is_done() {
                let field = fields.field();
                self.charge(field.len())?;
                values.push(field.to_vec());
            }
            return self.set_array(name, values);
        }
        for (index, name) in flags.operands.iter().enumerate() {
            let value = if index + 1 == flags.operands.len() {
                fields.rest()
            } else {
                fields.field()
            };
            let target = self.required_target("read", name)?;
            self.assign(&target, value.to_vec(), false)?;
        }
        if flags.operands.is_empty() {
            self.set("REPLY", line.text.clone())
        } else {
            Ok(())
        }
    }

    /// A bare `read`, for `select`.
    pub(crate) fn read_reply(&mut self) -> ShellResult {
        Ok(crate::flow::recover(read(self, &[b"read".to_vec()]))?.unwrap_or(1))
    }
}

fn delimiter(flags: &Flags<'_>) -> u8 {
    flags
        .value(b'd')
        .map_or(b'\n', |text| text.first().copied().unwrap_or(0))
}

pub(super) fn read(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "a:d:ei:n:N:p:rst:u:")?;
    let stream = shell.input_stream(argv, &flags)?;
    let most = shell.number_flag(argv, &flags, flags.last_of(b"nN").unwrap_or(b'n'))?;
    let seconds = |text| {
        show(text)
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
    };
    let invalid = |text| {
        shell.error(
            argv,
            format_args!("{}: invalid timeout specification", show(text)),
        )
    };
    let timeout = flags
        .value(b't')
        .map(|text| seconds(text).ok_or_else(|| invalid(text)))
        .transpose()?;
    if timeout == Some(Duration::ZERO) {
        return Ok(status_of(
            stream
                .wait_readable(&shell.cx, Duration::ZERO)
                .unwrap_or(false),
        ));
    }
    if stream.is_terminal() {
        if flags.last_of(b"es").is_some() {
            return Err(shell.misuse(argv, "-e and -s are not supported on a terminal"));
        }
        shell.print_error(flags.value(b'p').unwrap_or_default());
    }
    let mut input = Input::careful(
        stream,
        timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
    );
    let (mut line, end) = (
        Line::default(),
        (!flags.has(b'N')).then(|| delimiter(&flags)),
    );
    let status = shell.read_line(
        &mut input,
        end,
        most.unwrap_or(usize::MAX),
        flags.has(b'r'),
        &mut line,
    )?;
    drop(input);
    shell.store_fields(&line, &flags)?;
    Ok(status)
}

pub(super) fn mapfile(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "c:C:d:n:O:s:tu:")?;
    let [every, most, origin, skip] =
        [b'c', b'n', b'O', b's'].map(|letter| shell.number_flag(argv, &flags, letter));
    let (every, most, origin, skip) = (
        every?.unwrap_or(5000),
        most?.filter(|&most| most > 0),
        origin?,
        skip?.unwrap_or(0),
    );
    let word = flags
        .operands
        .first()
        .map_or(&b"MAPFILE"[..], Vec::as_slice);
    let name = as_name(word).ok_or_else(|| shell.not_an_identifier(&name_of(argv), word))?;
    let stream = shell.input_stream(argv, &flags)?;
    let mut target = shell.target(name)?;
    if origin.is_none()
        || shell
            .lookup(&target)
            .is_some_and(|found| found.is_associative())
    {
        shell.set_array(name, [])?;
    }
    let mut input = if most.is_some() {
        Input::careful(stream, None)
    } else {
        Input::greedy(stream)
    };
    let end = delimiter(&flags);
    for number in 0..most.map_or(usize::MAX, |most| most.saturating_add(skip)) {
        let (mut line, mark) = (Line::default(), shell.scratch.mark());
        let complete = shell.read_line(&mut input, Some(end), usize::MAX, true, &mut line)? == 0;
        if !complete && line.text.is_empty() {
            break;
        }
        line.text
            .extend((complete && end != 0 && !flags.has(b't')).then_some(end));
        if let Some(count) = number.checked_sub(skip) {
            let index =
                i64::try_from(origin.unwrap_or(0).saturating_add(count)).unwrap_or(i64::MAX);
            if let Some(callback) = flags
                .value(b'C')
                .filter(|_| (count + 1).is_multiple_of(every))
            {
                shell.run_text(
                    &[
                        callback,
                        format!(" {index} ").as_bytes(),
                        &quote::single(&line.text),
                    ]
                    .concat(),
                    None,
                    shell.line,
                )?;
            }
            target.selector = Selector::Key(Key::Index(index));
            shell.assign(&target, line.text, false)?;
        }
        shell.scratch.release(mark);
    }
    Ok(0)
}
