//! The command line.

use std::io::{IsTerminal, Read, Write};

use pinfold_posix::regex::{Extent, Options, Regex, Syntax};
use toolbox_common::{Args, Context, Failure, Reader, Result, choose, lossy, parse_count, warn};

use crate::colors::Colors;
use crate::filter::Filter;

const OPTIONS: &str = "E|extended-regexp F|fixed-strings|fixed-regexp G|basic-regexp P|perl-regexp \
    e|regexp= f|file= i|y|ignore-case no-ignore-case w|word-regexp x|line-regexp z|null-data \
    s|no-messages v|invert-match V m|max-count= b|byte-offset n|line-number line-buffered \
    H|with-filename h|no-filename label= o|only-matching q|quiet|silent binary-files= a|text I \
    d|directories= D|devices= r|recursive R|dereference-recursive include= exclude= exclude-from= \
    exclude-dir= L|files-without-match l|files-with-matches c|count T|initial-tab Z|null \
    B|before-context= A|after-context= C|context= # group-separator= no-group-separator \
    color|colour? U|binary u|unix-byte-offsets";

/// What is printed for each file.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Report {
    #[default]
    Lines,
    Count,
    NameIfSelected,
    NameUnlessSelected,
    Nothing,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Binary {
    /// Say that the file matches, and print none of it.
    #[default]
    Mention,
    Text,
    Skip,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Directories {
    #[default]
    Read,
    Recurse,
    Skip,
}

#[derive(Default)]
pub struct Settings {
    pub operands: Vec<Vec<u8>>,
    pub report: Report,
    pub binary: Binary,
    pub directories: Directories,
    /// `None` reads the devices that the command line names, and skips the others.
    pub reads_devices: Option<bool>,
    pub follows_links: bool,
    pub file_filter: Filter,
    pub directory_filter: Filter,
    pub inverts: bool,
    pub max_count: u64,
    pub line_end: u8,
    pub is_byte_locale: bool,
    pub hides_errors: bool,
    /// `None` names files if there are several.
    pub shows_names: Option<bool>,
    pub shows_line_numbers: bool,
    pub shows_offsets: bool,
    pub only_matching: bool,
    pub aligns: bool,
    pub ends_names_with_nul: bool,
    pub is_line_buffered: bool,
    pub before: u64,
    pub after: u64,
    pub group_separator: Option<Vec<u8>>,
    pub stdin_label: Vec<u8>,
    pub colors: Colors,
}

impl Settings {
    /// Gives `None` after printing how grep is used.
    pub fn parse(
        args: Args,
        mut matcher: Option<&'static str>,
    ) -> Result<Option<(Settings, Regex)>> {
        let mut parsed = match args.parse(OPTIONS) {
            Err(failure) if !failure.message().is_empty() => {
                warn(failure.message());
                return Ok(print_usage());
            }
            parsed => parsed?,
        };
        let mut settings = Settings {
            report: match parsed.last_of(&["l", "L"]) {
                _ if parsed.has("q") => Report::Nothing,
                Some("l") => Report::NameIfSelected,
                Some(_) => Report::NameUnlessSelected,
                None if parsed.has("c") => Report::Count,
                None => Report::Lines,
            },
            follows_links: parsed.has("R"),
            inverts: parsed.has("v"),
            max_count: u64::MAX,
            line_end: parsed.line_end(),
            is_byte_locale: toolbox_common::is_byte_locale(),
            hides_errors: parsed.has("s"),
            shows_names: parsed.last_of(&["H", "h"]).map(|key| key == "H"),
            shows_line_numbers: parsed.has("n"),
            shows_offsets: parsed.has("b"),
            only_matching: parsed.has("o"),
            aligns: parsed.has("T"),
            ends_names_with_nul: parsed.has("Z"),
            is_line_buffered: parsed.has("line-buffered"),
            group_separator: Some(b"--".to_vec()),
            stdin_label: parsed
                .value("label")
                .unwrap_or(b"(standard input)")
                .to_vec(),
            ..Settings::default()
        };
        // Each pattern ends in a newline.
        let mut patterns: Option<Vec<u8>> = None;
        let (mut before, mut after, mut around) = (None, None, None);
        for (key, value) in &parsed.options {
            match *key {
                "E" | "F" | "G" | "P" => {
                    if matcher.replace(key).is_some_and(|earlier| earlier != *key) {
                        return Err(Failure::new("conflicting matchers specified"));
                    }
                }
                "e" => patterns
                    .get_or_insert_default()
                    .extend(value.iter().chain(b"\n")),
                "f" => patterns.get_or_insert_default().extend(read_lines(value)?),
                "A" => after = Some(context_length(value)?),
                "B" => before = Some(context_length(value)?),
                "C" | "#" => around = Some(context_length(value)?),
                _ => settings.apply(key, value)?,
            }
        }
        if before.or(after).or(around).is_none() {
            settings.group_separator = None;
        }
        settings.before = before.or(around).unwrap_or(0);
        settings.after = after.or(around).unwrap_or(0);
        let patterns = match patterns {
            Some(patterns) => patterns,
            None if parsed.operands.is_empty() => return Ok(print_usage()),
            None => [parsed.operands.remove(0), vec![b'\n']].concat(),
        };
        let options = Options {
            ignore_case: parsed.last_of(&["i", "no-ignore-case"]) == Some("i"),
            bytes: settings.is_byte_locale,
            multi_line: None,
            line_terminator: Some(settings.line_end),
            extent: match (parsed.has("x"), parsed.has("w")) {
                (true, _) => Extent::Whole,
                (false, true) => Extent::Word,
                (false, false) => Extent::Anywhere,
            },
        };
        settings.operands = parsed.operands;
        Ok(Some((settings, compile(&patterns, matcher, options)?)))
    }

    fn apply(&mut self, key: &str, value: &[u8]) -> Result<()> {
        match (key, value) {
            ("u", _) => warn("warning: --unix-byte-offsets (-u) is obsolete"),
            ("V", _) => return Err(Failure::version()),
            ("m", _) => {
                let unlimited = value
                    .strip_prefix(b"-")
                    .and_then(parse_count)
                    .map(|_| u64::MAX);
                self.max_count = parse_count(value)
                    .or(unlimited)
                    .ok_or_else(|| Failure::new("invalid max count"))?;
            }
            ("a", _) | ("binary-files", b"text") => self.binary = Binary::Text,
            ("I", _) | ("binary-files", b"without-match") => self.binary = Binary::Skip,
            ("binary-files", b"binary") => self.binary = Binary::Mention,
            ("binary-files", _) => return Err(Failure::new("unknown binary-files type")),
            ("r" | "R", _) => self.directories = Directories::Recurse,
            ("d", _) => {
                let action = choose("--directories", value, &["read", "recurse", "skip"]);
                self.directories = match action.map_err(|failure| failure.with_status(1))? {
                    "read" => Directories::Read,
                    "recurse" => Directories::Recurse,
                    _ => Directories::Skip,
                }
            }
            ("D", b"read" | b"skip") => self.reads_devices = Some(value == b"read"),
            ("D", _) => return Err(Failure::new("unknown devices method")),
            ("include" | "exclude", _) => self.file_filter.add(value, key == "include"),
            ("exclude-from", _) => {
                for pattern in toolbox_common::lines(&read_lines(value)?, b'\n') {
                    self.file_filter.add(pattern.trim_ascii_end(), false);
                }
            }
            ("exclude-dir", _) => self.directory_filter.add(trim_slashes(value), false),
            ("group-separator", _) => self.group_separator = Some(value.to_vec()),
            ("no-group-separator", _) => self.group_separator = None,
            ("color", _) => {
                let is_on = match value.to_ascii_lowercase().as_slice() {
                    b"always" | b"yes" | b"force" => true,
                    b"never" | b"no" | b"none" => false,
                    b"" | b"auto" | b"tty" | b"if-tty" => {
                        toolbox_sys::stdout().is_terminal()
                            && toolbox_sys::env_var("TERM").is_some_and(|name| name != b"dumb")
                    }
                    _ => return Err(Failure::help()),
                };
                self.colors = is_on.then(Colors::from_environment).unwrap_or_default();
            }
            _ => {}
        }
        Ok(())
    }
}

/// `path` without the slashes at its end, unless it is the root.
pub fn trim_slashes(mut path: &[u8]) -> &[u8] {
    while let Some(shorter @ [_, ..]) = path.strip_suffix(b"/") {
        path = shorter;
    }
    path
}

fn compile(patterns: &[u8], matcher: Option<&str>, options: Options) -> Result<Regex> {
    let mut patterns: Vec<&[u8]> = toolbox_common::lines(patterns, b'\n').collect();
    patterns.dedup();
    match (matcher, patterns.as_slice()) {
        (Some("P"), [only]) => Regex::perl(only, options),
        (Some("P"), [_, ..]) => {
            return Err(Failure::new("the -P option only supports a single pattern"));
        }
        (Some("E"), _) => Regex::any_of(&patterns, Syntax::Extended, options),
        (Some("F"), _) => Regex::any_of(&patterns, Syntax::Fixed, options),
        _ => Regex::any_of(&patterns, Syntax::Basic, options),
    }
    .map_err(|error| Failure::new(error.to_string()))
}

/// The contents of a file, with a newline after its last line.
fn read_lines(name: &[u8]) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    Reader::open(name)
        .and_then(|mut reader| reader.read_to_end(&mut text))
        .context(|| lossy(name).into_owned())?;
    if text.last().is_some_and(|&last| last != b'\n') {
        text.push(b'\n');
    }
    Ok(text)
}

fn context_length(value: &[u8]) -> Result<u64> {
    parse_count(value)
        .ok_or_else(|| Failure::new(format!("{}: invalid context length argument", lossy(value))))
}

fn print_usage<T>() -> Option<T> {
    // There is nowhere left to report a failure of standard error.
    let _ = toolbox_sys::stderr().write_all(
        b"Usage: grep [OPTION]... PATTERNS [FILE]...\nTry 'grep --help' for more information.\n",
    );
    None
}
