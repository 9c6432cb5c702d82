//! ripgrep's own matcher, or ours where it would use PCRE2.

use grep_matcher::{ByteSet, Captures, LineMatchKind, LineTerminator, Match, Matcher, NoError};
use grep_regex::{RegexCaptures, RegexMatcher, RegexMatcherBuilder};
use pinfold_posix::regex::{Extent, Options, Regex};
use toolbox_common::{Failure, Result};

use crate::failure;
use crate::flags::Flags;

/// One type for both, so that the searcher and the printers are compiled once.
pub enum Engine {
    Default(Box<RegexMatcher>),
    Perl(Box<Regex>),
}

pub enum Groups {
    Default(RegexCaptures),
    Perl(pinfold_posix::regex::Captures, usize),
}

impl Engine {
    /// `skips_binary` forbids a NUL in the patterns, which could never match.
    pub fn new(flags: &Flags, patterns: &[String], skips_binary: bool) -> Result<Engine> {
        let named = flags.choice("engine", &["default", "pcre2", "auto"])?;
        match (
            flags.last_of(&["P", "no-pcre2", "engine", "auto-hybrid-regex"]),
            named,
        ) {
            (Some("P"), _) | (Some("engine"), Some("pcre2")) => perl(flags, patterns),
            (Some("auto-hybrid-regex"), _) | (Some("engine"), Some("auto")) => {
                default(flags, patterns, skips_binary)
                    .or_else(|first| perl(flags, patterns).map_err(|_| first))
            }
            _ => default(flags, patterns, skips_binary),
        }
    }
}

fn default(flags: &Flags, patterns: &[String], skips_binary: bool) -> Result<Engine> {
    let case = flags.last_of(&["s", "i", "S"]);
    let extent = flags.last_of(&["w", "x"]);
    let mut builder = RegexMatcherBuilder::new();
    builder
        .multi_line(true)
        .unicode(!flags.is_on("no-unicode", "unicode"))
        .fixed_strings(flags.is_on("F", "no-fixed-strings"))
        .case_insensitive(case == Some("i"))
        .case_smart(case == Some("S"))
        .word(extent == Some("w"))
        .whole_line(extent == Some("x"))
        .ban_byte(skips_binary.then_some(0));
    let is_crlf = flags.is_on("crlf", "no-crlf");
    if flags.is_on("U", "no-multiline") {
        let dot_all = flags.is_on("multiline-dotall", "no-multiline-dotall");
        builder
            .dot_matches_new_line(dot_all)
            .crlf(is_crlf)
            .line_terminator(None);
    } else if flags.has("null-data") {
        builder.line_terminator(Some(0));
    } else if is_crlf {
        builder.crlf(true);
    } else {
        builder.line_terminator(Some(b'\n'));
    }
    match builder.build_many(patterns) {
        Ok(matcher) => Ok(Engine::Default(Box::new(matcher))),
        Err(error) => Err(with_advice(error.to_string())),
    }
}

fn with_advice(message: String) -> Failure {
    let advice = if message.contains("backreferences") || message.contains("look-around") {
        "Consider enabling PCRE2 with the --pcre2 flag, which can handle backreferences\nand look-around."
    } else if message.contains("the literal") && message.contains("not allowed") {
        "Consider enabling multiline mode with the --multiline flag (or -U for short).\n\
         When multiline mode is enabled, new line characters can be matched."
    } else if message.contains("pattern contains \"\\0\"") {
        "Consider enabling text mode with the --text flag (or -a for short)."
    } else {
        return Failure::new(message);
    };
    Failure::new(format!("{message}\n\n{advice}"))
}

fn perl(flags: &Flags, patterns: &[String]) -> Result<Engine> {
    let is_fixed = flags.is_on("F", "no-fixed-strings");
    let group = |pattern: &String| match is_fixed {
        true => format!(r"(?:\Q{}\E)", pattern.replace(r"\E", r"\E\\E\Q")),
        false => format!("(?:{pattern})"),
    };
    let mut pattern = Vec::from_iter(patterns.iter().map(group)).join("|");
    let extent = flags.last_of(&["w", "x"]);
    if extent == Some("x") {
        pattern = format!("^(?:{pattern})$");
    }
    if flags.is_on("U", "no-multiline") && flags.is_on("multiline-dotall", "no-multiline-dotall") {
        pattern.insert_str(0, "(?s)");
    }
    let options = Options {
        ignore_case: match flags.last_of(&["s", "i", "S"]) {
            Some("S") => !patterns.iter().any(|pattern| has_capital(pattern)),
            case => case == Some("i"),
        },
        bytes: flags.is_on("no-unicode", "unicode"),
        multi_line: Some(b'\n'),
        line_terminator: None,
        extent: if extent == Some("w") {
            Extent::Word
        } else {
            Extent::Anywhere
        },
    };
    let regex = Regex::perl(pattern.as_bytes(), options);
    Ok(Engine::Perl(Box::new(regex.map_err(|error| {
        failure(format_args!("PCRE2: error compiling pattern: {error}"))
    })?)))
}

/// Whether a capital stands for itself, and not in an escape such as `\S`.
fn has_capital(pattern: &str) -> bool {
    let mut is_escaped = false;
    pattern.chars().any(|character| {
        let was_escaped = is_escaped;
        is_escaped = character == '\\' && !was_escaped;
        character.is_uppercase() && !was_escaped
    })
}

impl Matcher for Engine {
    type Captures = Groups;
    type Error = NoError;

    fn find_at(&self, text: &[u8], at: usize) -> Result<Option<Match>, NoError> {
        match self {
            Engine::Default(matcher) => matcher.find_at(text, at),
            Engine::Perl(regex) => Ok(regex
                .find_at(text, at)
                .map(|found| Match::new(found.start, found.end))),
        }
    }

    fn shortest_match_at(&self, text: &[u8], at: usize) -> Result<Option<usize>, NoError> {
        match self {
            Engine::Default(matcher) => matcher.shortest_match_at(text, at),
            Engine::Perl(regex) if at == 0 && !regex.is_match(text) => Ok(None),
            Engine::Perl(regex) => Ok(regex.find_at(text, at).map(|found| found.end)),
        }
    }

    fn new_captures(&self) -> Result<Groups, NoError> {
        match self {
            Engine::Default(matcher) => matcher.new_captures().map(Groups::Default),
            Engine::Perl(_) => Ok(Groups::Perl(
                pinfold_posix::regex::Captures::default(),
                self.capture_count(),
            )),
        }
    }

    fn captures_at(&self, text: &[u8], at: usize, groups: &mut Groups) -> Result<bool, NoError> {
        match (self, groups) {
            (Engine::Default(matcher), Groups::Default(groups)) => {
                matcher.captures_at(text, at, groups)
            }
            (Engine::Perl(regex), Groups::Perl(groups, _)) => {
                Ok(regex.captures_at(text, at, groups).is_some())
            }
            _ => Ok(false),
        }
    }

    fn capture_count(&self) -> usize {
        match self {
            Engine::Default(matcher) => matcher.capture_count(),
            Engine::Perl(regex) => regex.groups() + 1,
        }
    }

    fn capture_index(&self, name: &str) -> Option<usize> {
        match self {
            Engine::Default(matcher) => matcher.capture_index(name),
            Engine::Perl(regex) => regex.group_named(name.as_bytes()),
        }
    }

    fn non_matching_bytes(&self) -> Option<&ByteSet> {
        match self {
            Engine::Default(matcher) => matcher.non_matching_bytes(),
            Engine::Perl(_) => None,
        }
    }

    fn line_terminator(&self) -> Option<LineTerminator> {
        match self {
            Engine::Default(matcher) => matcher.line_terminator(),
            Engine::Perl(_) => None,
        }
    }

    fn find_candidate_line(&self, text: &[u8]) -> Result<Option<LineMatchKind>, NoError> {
        match self {
            Engine::Default(matcher) => matcher.find_candidate_line(text),
            Engine::Perl(_) => Ok(self.shortest_match(text)?.map(LineMatchKind::Confirmed)),
        }
    }
}

impl Captures for Groups {
    fn len(&self) -> usize {
        match self {
            Groups::Default(groups) => groups.len(),
            Groups::Perl(_, count) => *count,
        }
    }

    fn get(&self, index: usize) -> Option<Match> {
        match self {
            Groups::Default(groups) => groups.get(index),
            Groups::Perl(groups, count) => {
                let range = (index < *count).then(|| groups.get(index))??;
                Some(Match::new(range.start, range.end))
            }
        }
    }
}
