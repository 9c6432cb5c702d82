//! `nl`.

use std::io;

use pinfold_posix::regex::{Options, Regex, Syntax};
use toolbox_common::{
    Args, Failure, Parsed, Result, Stdout, Tool, curly, each_input, is_byte_locale, lines,
    parse_integer,
};

pub const TOOL: Tool = Tool::new(
    "nl",
    run,
    "[-b|-h|-f a|t|n|pREGEX] [-n ln|rn|rz] [-w WIDTH] [-s TEXT] [-v FIRST] [-i STEP] [-l COUNT] \
     [-d CC] [-p] [FILE]...",
);

enum Style {
    All,
    NonEmpty,
    None,
    Matching(Box<Regex>),
}

fn style(parsed: &Parsed, key: &str, section: &str, default: &[u8]) -> Result<Style> {
    match parsed.value(key).unwrap_or(default) {
        [b'a', ..] => Ok(Style::All),
        [b't', ..] => Ok(Style::NonEmpty),
        [b'n', ..] => Ok(Style::None),
        [b'p', pattern @ ..] => {
            let options = Options {
                bytes: is_byte_locale(),
                ..Options::default()
            };
            Regex::new(pattern, Syntax::Basic, options)
                .map(|regex| Style::Matching(regex.into()))
                .map_err(|error| Failure::new(error.to_string()))
        }
        other => Err(Failure::usage(format!(
            "invalid {section} numbering style: {}",
            curly(other)
        ))),
    }
}

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "b|body-numbering= d|section-delimiter= f|footer-numbering= h|header-numbering= \
         i|line-increment= l|join-blank-lines= n|number-format= p|no-renumber \
         s|number-separator= v|starting-line-number= w|number-width=",
    )?;
    let number = |key, what, default, least, most| {
        let Some(text) = parsed.value(key) else {
            return Ok(default);
        };
        let fault = |detail| Failure::new(format!("invalid {what}: {}{detail}", curly(text)));
        match parse_integer(text) {
            Some(value) if (least..=most).contains(&value) => Ok(value),
            Some(_) => Err(fault(": Numerical result out of range")),
            None => Err(fault("")),
        }
    };
    let first = number("v", "starting line number", 1, i64::MIN, i64::MAX)?;
    let step = number("i", "line number increment", 1, i64::MIN, i64::MAX)?;
    let blank_run = number("l", "line number of blank lines", 1, 1, i64::MAX)?;
    let width = number("w", "line number field width", 6, 1, i32::MAX.into())? as usize;
    let separator = parsed.value("s").unwrap_or(b"\t");
    let format = parsed.value("n").unwrap_or(b"rn");
    if !matches!(format, b"ln" | b"rn" | b"rz") {
        return Err(Failure::usage(format!(
            "invalid line numbering format: {}",
            curly(format)
        )));
    }
    let delimiter = match parsed.value("d").unwrap_or(b"\\:") {
        [only] => vec![*only, b':'],
        other => other.to_vec(),
    };
    // A section starts at a line of one, two or three delimiters.
    let styles = [
        style(&parsed, "f", "footer", b"n")?,
        style(&parsed, "b", "body", b"t")?,
        style(&parsed, "h", "header", b"n")?,
    ];
    let marks = [1, 2, 3].map(|count| delimiter.repeat(count));
    let (mut current, mut next, mut blanks) = (&styles[1], Some(first), 0);
    Ok(each_input(&parsed.inputs(), &mut |_, reader| {
        while let Some(block) = reader.next_lines(b'\n')? {
            for line in lines(block, b'\n') {
                if !line.is_empty()
                    && let Some(section) = marks.iter().position(|mark| mark == line)
                {
                    current = &styles[section];
                    if !parsed.has("p") {
                        next = Some(first);
                    }
                    Stdout.byte(b'\n');
                    continue;
                }
                let is_numbered = match current {
                    Style::All => {
                        blanks = if line.is_empty() {
                            (blanks + 1) % blank_run
                        } else {
                            0
                        };
                        blanks == 0
                    }
                    Style::NonEmpty => !line.is_empty(),
                    Style::None => false,
                    // `find` needs no DFA, which keeps that out of this module.
                    Style::Matching(regex) => regex.find(line).is_some(),
                };
                if is_numbered {
                    let number = next.ok_or_else(|| io::Error::other("line number overflow"))?;
                    print_number(number, format, width);
                    Stdout.put(separator);
                    next = number.checked_add(step);
                } else {
                    Stdout.repeat(b' ', width + separator.len());
                }
                Stdout.line(line, b'\n');
            }
        }
        Ok(())
    }))
}

fn print_number(number: i64, format: &[u8], width: usize) {
    let sign: &[u8] = if number < 0 { b"-" } else { b"" };
    let digits = number.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
    let padding = |wanted: &[u8]| {
        if format == wanted {
            width.saturating_sub(sign.len() + digits)
        } else {
            0
        }
    };
    Stdout.repeat(b' ', padding(b"rn"));
    Stdout.put(sign);
    Stdout.repeat(b'0', padding(b"rz"));
    Stdout.number(number.unsigned_abs(), 0);
    Stdout.repeat(b' ', padding(b"ln"));
}
