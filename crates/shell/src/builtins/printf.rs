//! `printf` and `echo`.

use std::convert::Infallible;

use pinfold_posix::decimal::LongDouble;
use pinfold_posix::escape::{Escapes, unescape};
use pinfold_posix::float;
use pinfold_posix::printf::{Spec, skip_size};
use pinfold_posix::text::take_while;
use pinfold_posix::time::{self, Time, Zone};

use crate::flow::ShellResult;
use crate::options::Flag;
use crate::quote;
use crate::state::Shell;
use crate::text::{Cut, Encoding, show};

/// Digits after the point.
const FLOAT_PRECISION: usize = 1100;
/// How much output gathers before it is written.
const BATCH: usize = 64 << 10;

pub(super) fn echo(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let (mut words, mut newline, mut escapes) = (argv.after(1), true, shell.has(Flag::XpgEcho));
    while let Some((word, rest)) = words.split_first()
        && let [b'-', letters @ ..] = word.as_slice()
        && !letters.is_empty()
        && letters.iter().all(|letter| b"neE".contains(letter))
    {
        words = rest;
        newline &= !letters.contains(&b'n');
        escapes = letters
            .iter()
            .rfind(|&&letter| letter != b'n')
            .map_or(escapes, |&letter| letter == b'e');
    }
    let mut out = Vec::with_capacity(words.iter().map(|word| word.len() + 1).sum());
    for (index, word) in words.iter().enumerate() {
        out.extend((index > 0).then_some(b' '));
        if !escapes {
            out.extend_from_slice(word);
        } else if !unescape(word, Escapes::Echo, &mut out) {
            newline = false;
            break;
        }
    }
    out.extend(newline.then_some(b'\n'));
    shell.print(&out).map(|()| 0)
}

pub(super) fn printf(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "v:")?;
    let invalid = |shell: &Shell, name| {
        shell.misuse(
            argv,
            format_args!("`{}': not a valid identifier", show(name)),
        )
    };
    let target = flags
        .value(b'v')
        .map(|name| {
            shell
                .parse_target(name)?
                .ok_or_else(|| invalid(shell, name))
        })
        .transpose()?;
    let Some((format, arguments)) = flags.operands.split_first() else {
        return Err(shell.misuse(argv, "usage: printf [-v var] format [arguments]"));
    };
    let mark = shell.scratch.mark();
    let mut printer = Printer {
        shell,
        arguments,
        out: Vec::new(),
        status: 0,
    };
    loop {
        let left = printer.arguments.len();
        if !printer.pass(format)? || printer.arguments.is_empty() || printer.arguments.len() == left
        {
            break;
        }
        if target.is_none() && printer.out.len() > BATCH {
            printer.shell.print(&std::mem::take(&mut printer.out))?;
            printer.shell.scratch.release(mark);
        }
    }
    let Printer {
        mut out, status, ..
    } = printer;
    match target {
        Some(target) => {
            out.truncate(memchr::memchr(0, &out).unwrap_or(out.len()));
            shell.assign(&target, out, false)?;
        }
        None => shell.print(&out)?,
    }
    Ok(status)
}

struct Printer<'a> {
    shell: &'a mut Shell,
    arguments: &'a [Vec<u8>],
    out: Vec<u8>,
    status: u8,
}

impl<'a> Printer<'a> {
    /// Goes through the format once; false if that is the end of the output.
    fn pass(&mut self, mut format: &[u8]) -> ShellResult<bool> {
        self.shell.charge(format.len())?;
        while let Some(at) = memchr::memchr(b'%', format) {
            unescape(format.before(at), Escapes::Format, &mut self.out);
            format = format.after(at + 1);
            if let [b'%', rest @ ..] = format {
                self.out.push(b'%');
                format = rest;
                continue;
            }
            let spec = self.spec(&mut format);
            if !self.convert(spec, &mut format)? {
                return Ok(false);
            }
        }
        unescape(format, Escapes::Format, &mut self.out);
        Ok(true)
    }

    fn argument(&mut self) -> &'a [u8] {
        let first = self.arguments.first().map_or(&[][..], Vec::as_slice);
        self.arguments = self.arguments.after(1);
        first
    }

    fn complain(&mut self, message: std::fmt::Arguments<'_>) {
        self.shell.complain(format_args!("printf: {message}"));
        self.status = 1;
    }

    fn spec(&mut self, format: &mut &[u8]) -> Spec {
        let Ok(spec) = Spec::parse_with::<Infallible>(format, |format| {
            let star = format.strip_prefix(b"*").map(|rest| *format = rest);
            Ok(star.map(|()| self.integer(true) as i64))
        });
        skip_size(format);
        spec
    }

    fn convert(&mut self, spec: Spec, format: &mut &[u8]) -> ShellResult<bool> {
        let Some((&letter, rest)) = format.split_first() else {
            self.complain(format_args!("`%': missing format character"));
            return Ok(false);
        };
        *format = rest;
        let (mut text, mut whole, mut goes_on) = (Vec::new(), false, true);
        match letter {
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                let value = self.integer(matches!(letter, b'd' | b'i')).cast_signed();
                self.shell.charge(spec.extent())?;
                spec.integer(&mut self.out, letter, value.into());
                return Ok(true);
            }
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                return self.print_float(spec, letter).map(|()| true);
            }
            b's' => text.extend_from_slice(self.argument()),
            b'c' => (text, whole) = (vec![self.argument().first().copied().unwrap_or(0)], true),
            b'b' => goes_on = unescape(self.argument(), Escapes::Argument, &mut text),
            b'q' => text = quote::backslashed(self.argument()),
            b'Q' => {
                (text, whole) = (
                    quote::backslashed(
                        self.argument().before(spec.precision.unwrap_or(usize::MAX)),
                    ),
                    true,
                )
            }
            b'(' if let Some(end) = memchr::memmem::find(rest, b")T") => {
                let seconds = (!self.arguments.is_empty()).then(|| self.integer(true) as i64);
                text = self.shell.format_time(
                    rest.before(end),
                    seconds.filter(|seconds| !matches!(seconds, -1 | -2)),
                )?;
                *format = rest.after(end + 2);
            }
            _ => {
                let why = if b"aAn".contains(&letter) {
                    "this format character is not supported"
                } else {
                    "invalid format character"
                };
                self.complain(format_args!("`{}': {why}", show(&[letter])));
                return Ok(false);
            }
        }
        let precision = spec.precision.filter(|_| !whole);
        self.shell.charge(text.len().max(spec.width))?;
        Spec { precision, ..spec }.text(&mut self.out, &text, Encoding::Bytes);
        Ok(goes_on)
    }

    /// The code of `'c`, if the argument has that form.
    fn character_code(&self, word: &[u8]) -> Option<u32> {
        let [b'\'' | b'"', rest @ ..] = word else {
            return None;
        };
        let unit = self.shell.encoding().first(rest).map_or(0, |first| first.0);
        Some(if char::from_u32(unit).is_some() {
            unit
        } else {
            unit & 0xff
        })
    }

    /// The next argument as C's `strtol` or `strtoul` reads it.
    fn integer(&mut self, signed: bool) -> u64 {
        let word = self.argument();
        if let Some(code) = self.character_code(word) {
            return code.into();
        }
        let text = word.trim_ascii_start();
        let (radix, mut rest) = match text
            .after(usize::from(matches!(text.first(), Some(b'+' | b'-'))))
        {
            [b'0', b'x' | b'X', rest @ ..] if rest.first().is_some_and(u8::is_ascii_hexdigit) => {
                (16, rest)
            }
            rest => (if rest.starts_with(b"0") { 8 } else { 10 }, rest),
        };
        let figures = take_while(&mut rest, |&byte| char::from(byte).is_digit(radix));
        let size = i128::from_str_radix(&show(figures), radix).unwrap_or(if figures.is_empty() {
            0
        } else {
            i128::MAX
        });
        let value = if text.starts_with(b"-") { -size } else { size };
        let fitted = match signed {
            true => value.clamp(i64::MIN.into(), i64::MAX.into()),
            false if size > u64::MAX.into() => u64::MAX.into(),
            false => value,
        };
        if !rest.is_empty() || (figures.is_empty() && !word.is_empty()) {
            self.complain(format_args!("{}: invalid number", show(word)));
        } else if fitted != value {
            self.shell.complain(format_args!(
                "printf: warning: {}: Numerical result out of range",
                show(word)
            ));
        }
        fitted as u64
    }

    fn print_float(&mut self, spec: Spec, letter: u8) -> ShellResult<()> {
        if spec.precision > Some(FLOAT_PRECISION) {
            return Err(self.shell.abort(format_args!(
                "printf: a precision over the limit of {FLOAT_PRECISION} is not supported"
            )));
        }
        let word = self.argument().trim_ascii_start();
        let (value, rest) = match self.character_code(word) {
            Some(code) => (code.into(), &[][..]),
            None => float::parse_prefix(word).unwrap_or((0.0, word)),
        };
        if !rest.is_empty() {
            self.complain(format_args!("{}: invalid number", show(word)));
        }
        self.shell.charge(spec.extent())?;
        let start = self.out.len();
        match LongDouble::parse(word.before(word.len() - rest.len())) {
            Some(value) => spec.float(&mut self.out, letter, &value),
            None => spec.float(&mut self.out, letter, &value),
        }
        self.shell
            .charge((self.out.len() - start).saturating_sub(spec.extent()))
    }
}

impl Shell {
    /// `strftime`, in the zone of an exported `$TZ`, for a moment or for now.
    pub(crate) fn format_time(&self, format: &[u8], seconds: Option<i64>) -> ShellResult<Vec<u8>> {
        if format.len() > 1024 {
            return Err(self.abort(format_args!(
                "printf: %(...)T: the format is longer than the limit of 1024 bytes"
            )));
        }
        let zone = Zone::named(
            self.scopes
                .exported()
                .get("TZ")
                .copied()
                .unwrap_or_default(),
        );
        let moment = seconds.map_or_else(time::now, |seconds| Time { seconds, nanos: 0 });
        let format = if format.is_empty() { b"%X" } else { format };
        Ok(time::format(format, moment, &zone))
    }
}
