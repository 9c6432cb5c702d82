//! Choosing and setting up one of ripgrep's printers.

use std::io::{self, Write};

use grep_printer::{
    ColorSpecs, JSON, JSONBuilder, PathPrinter, PathPrinterBuilder, Standard, StandardBuilder,
    Summary, SummaryBuilder, SummaryKind,
};
use termcolor::{Ansi, ColorSpec, WriteColor};
use toolbox_common::{Result, Stdout, lossy};

use crate::flags::{Flags, bad_value};

pub enum Printer {
    Lines(Standard<Terminal>),
    Summary(Summary<Terminal>),
    Json(JSON<Stdout>),
}

impl Printer {
    pub fn new(flags: &Flags, has_context: bool) -> Result<Printer> {
        let mode = flags.last_of(&[
            "c",
            "count-matches",
            "l",
            "files-without-match",
            "json",
            "no-json",
        ]);
        let kind = match mode {
            Some("files-without-match") if flags.has("q") => SummaryKind::QuietWithoutMatch,
            _ if flags.has("q") => SummaryKind::QuietWithMatch,
            Some("c" | "count-matches") if flags.is_on("v", "no-invert-match") => {
                SummaryKind::Count
            }
            Some("c") if !flags.has("o") => SummaryKind::Count,
            Some("c" | "count-matches") => SummaryKind::CountMatches,
            Some("l") => SummaryKind::PathWithMatch,
            Some("files-without-match") => SummaryKind::PathWithoutMatch,
            Some("json") => {
                let replacement = flags.value("r").map(<[u8]>::to_vec);
                return Ok(Printer::Json(
                    JSONBuilder::new().replacement(replacement).build(Stdout),
                ));
            }
            _ => return lines(flags, has_context).map(Printer::Lines),
        };
        let summary = SummaryBuilder::new()
            .kind(kind)
            .color_specs(colors(flags)?)
            .exclude_zero(!flags.is_on("include-zero", "no-include-zero"))
            .path(shows_paths(flags))
            .path_terminator(flags.has("0").then_some(0))
            .separator_path(path_separator(flags)?)
            .stats(flags.is_on("stats", "no-stats"))
            .build(Terminal::new(flags)?);
        Ok(Printer::Summary(summary))
    }
}

fn lines(flags: &Flags, has_context: bool) -> Result<Standard<Terminal>> {
    let separator = |key, default: &[u8]| unescape(flags.value(key).unwrap_or(default));
    let has_headings = !flags.has("vimgrep")
        && flags
            .last_of(&["heading", "p", "no-heading"])
            .map_or(flags.is_to_terminal(), |key| key != "no-heading");
    let between_groups = (!flags.is_on("no-context-separator", "context-separator"))
        .then(|| separator("context-separator", b"--"));
    let between_files = match has_headings {
        true => Some(Vec::new()),
        false => between_groups.clone().filter(|_| has_context),
    };
    Ok(StandardBuilder::new()
        .byte_offset(flags.is_on("b", "no-byte-offset"))
        .color_specs(colors(flags)?)
        .column(shows_columns(flags))
        .heading(has_headings)
        .max_columns(flags.number("M")?.filter(|&limit| limit > 0))
        .max_columns_preview(flags.is_on("max-columns-preview", "no-max-columns-preview"))
        .only_matching(flags.has("o"))
        .path(shows_paths(flags))
        .path_terminator(flags.has("0").then_some(0))
        .per_match(flags.has("vimgrep"))
        .per_match_one_line(true)
        .replacement(flags.value("r").map(<[u8]>::to_vec))
        .separator_context(between_groups)
        .separator_search(between_files)
        .separator_field_context(separator("field-context-separator", b"-"))
        .separator_field_match(separator("field-match-separator", b":"))
        .separator_path(path_separator(flags)?)
        .stats(flags.is_on("stats", "no-stats"))
        .trim_ascii(flags.is_on("trim", "no-trim"))
        .build(Terminal::new(flags)?))
}

/// The printer for `--files`.
pub fn path_printer(flags: &Flags) -> Result<PathPrinter<Terminal>> {
    Ok(PathPrinterBuilder::new()
        .color_specs(colors(flags)?)
        .separator(path_separator(flags)?)
        .terminator(if flags.has("0") { 0 } else { b'\n' })
        .build(Terminal::new(flags)?))
}

pub fn shows_line_numbers(flags: &Flags) -> bool {
    let by_default = || {
        shows_columns(flags)
            || flags.is_on("json", "no-json")
            || flags.is_to_terminal() && flags.paths() != [b"-"]
    };
    flags
        .last_of(&["n", "p", "N"])
        .map_or_else(by_default, |key| key != "N")
}

fn shows_columns(flags: &Flags) -> bool {
    flags
        .last_of(&["column", "no-column"])
        .map_or(flags.has("vimgrep"), |key| key == "column")
}

fn shows_paths(flags: &Flags) -> bool {
    match (flags.last_of(&["H", "I"]), flags.paths()) {
        (Some(key), _) => key == "H",
        (None, [only]) if !flags.has("vimgrep") => {
            only != b"-"
                && toolbox_sys::stat(toolbox_sys::path(only), true).is_ok_and(|stat| stat.is_dir())
        }
        _ => true,
    }
}

fn colors(flags: &Flags) -> Result<ColorSpecs> {
    let mut specs = grep_printer::default_color_specs();
    // The crate colours paths only where it knows the system.
    specs.extend("path:fg:magenta".parse());
    for (key, spec) in flags.all(&["colors"]) {
        specs.push(lossy(spec).parse().map_err(|error| bad_value(key, error))?);
    }
    Ok(ColorSpecs::new(&specs))
}

fn path_separator(flags: &Flags) -> Result<Option<u8>> {
    match *unescape(flags.value("path-separator").unwrap_or_default()) {
        [] => Ok(None),
        [byte] => Ok(Some(byte)),
        _ => Err(bad_value(
            "path-separator",
            "a path separator must be exactly one byte",
        )),
    }
}

fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match text {
            [] => return bytes,
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', b'0', rest @ ..] => (0, rest),
            [b'\\', b'x', high, low, rest @ ..]
                if let Ok(byte) = u8::from_str_radix(&lossy(&[*high, *low]), 16) =>
            {
                (byte, rest)
            }
            [b'\\', byte @ b'\\', rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        text = rest;
    }
}

/// Standard output, with or without colours.
pub struct Terminal {
    has_colors: bool,
}

impl Terminal {
    fn new(flags: &Flags) -> Result<Terminal> {
        let when = flags.choice("color", &["never", "auto", "always", "ansi"])?;
        let has_colors = match when {
            _ if flags.is_on("p", "color") => true,
            Some("always" | "ansi") => true,
            Some("never") => false,
            _ => {
                let is_capable = toolbox_sys::env_var("TERM").is_some_and(|name| name != b"dumb");
                is_capable && toolbox_sys::env_var("NO_COLOR").is_none() && flags.is_to_terminal()
            }
        };
        Ok(Terminal { has_colors })
    }
}

impl Write for Terminal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Stdout.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Write::flush(&mut Stdout)
    }
}

impl WriteColor for Terminal {
    fn supports_color(&self) -> bool {
        self.has_colors
    }

    fn set_color(&mut self, spec: &ColorSpec) -> io::Result<()> {
        if self.has_colors {
            Ansi::new(Stdout).set_color(spec)
        } else {
            Ok(())
        }
    }

    fn reset(&mut self) -> io::Result<()> {
        if self.has_colors {
            Ansi::new(Stdout).reset()
        } else {
            Ok(())
        }
    }
}
