//! `printf` and `echo`.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use pinfold_syntax::{Escapes, unescape};

use super::float;
use crate::flow::{Flow, Run};
use crate::options::Flag;
use crate::quote;
use crate::state::Shell;
use crate::text::{Cut, digits, show};

/// Digits after the point; a double has no more that matter.
const FLOAT_PRECISION: usize = 1100;
/// How much output gathers before it is written.
const BATCH: usize = 64 << 10;

pub(super) fn echo(shell: &mut Shell, argv: &[Vec<u8>]) -> Run {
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

pub(super) fn printf(shell: &mut Shell, argv: &[Vec<u8>]) -> Run {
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

/// What stands between `%` and its letter.
#[derive(Clone, Copy)]
struct Directive<'a> {
    flags: &'a [u8],
    left: bool,
    width: usize,
    precision: Option<usize>,
}

impl Directive<'_> {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        [
            (negative, "-"),
            (self.has(b'+'), "+"),
            (self.has(b' '), " "),
        ]
        .into_iter()
        .find(|row| row.0)
        .map_or("", |row| row.1)
    }
}

struct Printer<'a> {
    shell: &'a mut Shell,
    arguments: &'a [Vec<u8>],
    out: Vec<u8>,
    status: u8,
}

impl<'a> Printer<'a> {
    /// Goes through the format once; false if that is the end of the output.
    fn pass(&mut self, mut format: &[u8]) -> Run<bool> {
        self.shell.charge(format.len())?;
        while let Some(at) = memchr::memchr(b'%', format) {
            unescape(format.before(at), Escapes::Format, &mut self.out);
            format = format.after(at + 1);
            if let [b'%', rest @ ..] = format {
                self.out.push(b'%');
                format = rest;
                continue;
            }
            let directive = self.directive(&mut format);
            if !self.convert(directive, &mut format)? {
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

    fn directive<'f>(&mut self, format: &mut &'f [u8]) -> Directive<'f> {
        let flags = take(format, |byte| b"-+ #0'".contains(byte));
        let width = self.count(format);
        let precision = format.starts_with(b".").then(|| {
            *format = format.after(1);
            // Like a negative `*`, a negative precision counts as none.
            if take(format, |byte| *byte == b'-').is_empty() {
                self.count(format)
            } else {
                -1 - self.count(format)
            }
        });
        take(format, |byte| b"hjlLtz".contains(byte));
        let precision = precision.and_then(|precision| usize::try_from(precision).ok());
        Directive {
            flags,
            left: width < 0 || flags.contains(&b'-'),
            width: width.unsigned_abs() as usize,
            precision,
        }
    }

    fn count(&mut self, format: &mut &[u8]) -> i64 {
        if let [b'*', rest @ ..] = format {
            *format = rest;
            return self.integer(true) as i64;
        }
        match take(format, u8::is_ascii_digit) {
            [] => 0,
            text => digits(text).unwrap_or(i64::MAX),
        }
    }

    fn convert(&mut self, directive: Directive<'_>, format: &mut &[u8]) -> Run<bool> {
        let Some((&letter, rest)) = format.split_first() else {
            self.complain(format_args!("`%': missing format character"));
            return Ok(false);
        };
        *format = rest;
        let (mut text, mut whole, mut goes_on) = (Vec::new(), false, true);
        match letter {
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                return self.print_integer(directive, letter).map(|()| true);
            }
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                return self.print_float(directive, letter).map(|()| true);
            }
            b's' => text.extend_from_slice(self.argument()),
            b'c' => (text, whole) = (vec![self.argument().first().copied().unwrap_or(0)], true),
            b'b' => goes_on = unescape(self.argument(), Escapes::Argument, &mut text),
            b'q' => text = quote::backslashed(self.argument()),
            b'Q' => {
                (text, whole) = (
                    quote::backslashed(
                        self.argument()
                            .before(directive.precision.unwrap_or(usize::MAX)),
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
        let shown = text.before(directive.precision.filter(|_| !whole).unwrap_or(usize::MAX));
        self.pad(directive, "", 0, shown).map(|()| goes_on)
    }

    /// Prints a prefix, zeros and a body, with blanks up to the width.
    fn pad(
        &mut self,
        directive: Directive<'_>,
        prefix: &str,
        zeros: usize,
        body: &[u8],
    ) -> Run<()> {
        let length = zeros.saturating_add(prefix.len() + body.len());
        self.shell.charge(length.max(directive.width))?;
        let blanks = directive.width.saturating_sub(length);
        self.out.resize(
            self.out.len() + if directive.left { 0 } else { blanks },
            b' ',
        );
        self.out.extend_from_slice(prefix.as_bytes());
        self.out.resize(self.out.len() + zeros, b'0');
        self.out.extend_from_slice(body);
        self.out.resize(
            self.out.len() + if directive.left { blanks } else { 0 },
            b' ',
        );
        Ok(())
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
        let figures = take(&mut rest, |&byte| char::from(byte).is_digit(radix));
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

    fn print_integer(&mut self, directive: Directive<'_>, letter: u8) -> Run<()> {
        let value = self.integer(matches!(letter, b'd' | b'i'));
        let marked = |prefix| {
            if directive.has(b'#') && value != 0 {
                prefix
            } else {
                ""
            }
        };
        let (prefix, mut body) = match letter {
            b'o' => ("", format!("{}{value:o}", marked("0"))),
            b'u' => ("", value.to_string()),
            b'x' => (marked("0x"), format!("{value:x}")),
            b'X' => (marked("0X"), format!("{value:X}")),
            _ => (
                directive.sign(value.cast_signed() < 0),
                value.cast_signed().unsigned_abs().to_string(),
            ),
        };
        if value == 0 && directive.precision == Some(0) {
            body.clear();
        }
        let filled = if directive.has(b'0') && !directive.left {
            directive.width.saturating_sub(prefix.len())
        } else {
            0
        };
        self.pad(
            directive,
            prefix,
            directive
                .precision
                .unwrap_or(filled)
                .saturating_sub(body.len()),
            body.as_bytes(),
        )
    }

    fn print_float(&mut self, directive: Directive<'_>, letter: u8) -> Run<()> {
        let word = self
            .arguments
            .first()
            .map_or(&[][..], |word| word.trim_ascii_start());
        let value = if matches!(word, [b'\'' | b'"', ..] | [b'0', b'x' | b'X', ..]) {
            self.integer(true).cast_signed() as f64
        } else {
            let (value, length) = float::parse(word);
            if length < word.len() {
                self.complain(format_args!("{}: invalid number", show(word)));
            }
            self.argument();
            value
        };
        let precision = directive.precision.unwrap_or(6);
        if precision > FLOAT_PRECISION {
            return Err(self.shell.abort(format_args!(
                "printf: a precision over the limit of {FLOAT_PRECISION} is not supported"
            )));
        }
        let (sign, body) = (
            directive.sign(value.is_sign_negative()),
            float::format(value.abs(), letter, precision, directive.has(b'#')),
        );
        let filled = if directive.has(b'0') && !directive.left && value.is_finite() {
            directive.width
        } else {
            0
        };
        self.pad(
            directive,
            sign,
            filled.saturating_sub(sign.len() + body.len()),
            body.as_bytes(),
        )
    }
}

/// Takes the bytes at the front that are `wanted`.
fn take<'a>(text: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| wanted(byte)).count());
    *text = rest;
    taken
}

impl Shell {
    /// `strftime`, in the zone of an exported `$TZ`, for a moment or for now.
    pub(crate) fn format_time(&self, format: &[u8], seconds: Option<i64>) -> Run<Vec<u8>> {
        let failure = |why: &dyn std::fmt::Display| -> Flow {
            self.abort(format_args!("printf: %(...)T: {why}"))
        };
        let zone = match self
            .scopes
            .exported()
            .get("TZ")
            .copied()
            .unwrap_or_default()
        {
            b"" | b"UTC" | b"Etc/UTC" => TimeZone::UTC,
            b"GMT" => TimeZone::posix("GMT0").unwrap_or(TimeZone::UTC),
            name => TimeZone::posix(&show(name)).map_err(|_| {
                failure(&"named time zones are not supported; write TZ as an offset, such as JST-9")
            })?,
        };
        if format.len() > 1024 {
            return Err(failure(
                &"the format is longer than the limit of 1024 bytes",
            ));
        }
        let moment = seconds
            .map_or(Ok(Timestamp::now()), Timestamp::from_second)
            .map_err(|error| failure(&error))?;
        let config = jiff::fmt::strtime::Config::new()
            .custom(jiff::fmt::strtime::PosixCustom::new())
            .lenient(true);
        let time = jiff::fmt::strtime::BrokenDownTime::from(&moment.to_zoned_datetime(zone));
        let text =
            time.to_string_with_config(&config, if format.is_empty() { b"%X" } else { format });
        text.map(String::into_bytes)
            .map_err(|error| failure(&error))
    }
}
