//! `diff`'s command line.

use pinfold_posix::glob::Wildcard;
use pinfold_posix::regex::{Regex, Syntax};
use toolbox_common::{Args, Context, Failure, Parsed, Result, lossy, parse_count, quote_if_needed};

use super::formats::Formats;

const SPEC: &str = "normal q|brief s|report-identical-files c C= context? u U= unified? # y|side-by-side W|width= \
    left-column suppress-common-lines p|show-c-function F|show-function-line= L|label= t|expand-tabs T|initial-tab \
    tabsize= suppress-blank-empty r|recursive no-dereference N|new-file P|unidirectional-new-file x|exclude= \
    X|exclude-from= S|starting-file= from-file= to-file= i|ignore-case E|ignore-tab-expansion \
    Z|ignore-trailing-space b|ignore-space-change w|ignore-all-space B|ignore-blank-lines I|ignore-matching-lines= \
    a|text strip-trailing-cr d|minimal H|speed-large-files horizon-lines= color? binary v \
    line-format= old-line-format= new-line-format= unchanged-line-format= \
    old-group-format= new-group-format= changed-group-format= unchanged-group-format= \
    e|ed n|rcs D|ifdef= l|paginate ignore-file-name-case";

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Normal,
    Unified,
    Context,
    SideBySide,
    Formats,
}

/// Which differences in white space do not count, from fewest to most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Space {
    Counts,
    Trailing,
    Amount,
    All,
}

pub struct Options {
    pub style: Style,
    pub context: usize,
    /// How many of the common first and last lines take part in the comparison.
    pub horizon: usize,
    pub is_minimal: bool,
    pub is_brief: bool,
    pub reports_identical: bool,
    pub is_recursive: bool,
    pub follows_links: bool,
    pub takes_absent_as_empty: [bool; 2],
    pub takes_all_as_text: bool,
    pub strips_carriage_returns: bool,
    pub ignored_space: Space,
    pub ignores_case: bool,
    pub ignores_tab_expansion: bool,
    pub ignores_blank_lines: bool,
    pub ignored_lines: Option<Regex>,
    pub function_lines: Option<Regex>,
    pub labels: Vec<Vec<u8>>,
    pub width: usize,
    pub tab_size: usize,
    pub expands_tabs: bool,
    pub has_initial_tab: bool,
    pub suppresses_blank_empty: bool,
    pub suppresses_common_lines: bool,
    pub has_left_column_only: bool,
    pub formats: Formats,
    pub starting_file: Vec<u8>,
    /// The options as typed, for the line that introduces each file of a directory.
    pub switches: String,
    excluded: Vec<Wildcard>,
}

impl Options {
    /// Could files whose bytes differ count as the same?
    pub fn ignores_anything(&self) -> bool {
        self.changes_lines() || self.ignores_blank_lines || self.ignored_lines.is_some()
    }

    /// Must lines be brought to a normal form before they are compared?
    pub fn changes_lines(&self) -> bool {
        self.ignored_space != Space::Counts || self.ignores_case || self.ignores_tab_expansion
    }

    pub fn excludes(&self, name: &[u8]) -> bool {
        self.excluded.iter().any(|pattern| pattern.matches(name))
    }
}

/// The options, and the pairs of names to compare.
pub fn parse(args: Args) -> Result<(Options, Vec<[Vec<u8>; 2]>)> {
    let words = args.words.clone();
    let parsed = args.parse(SPEC)?;
    if parsed.has("v") {
        return Err(Failure::version());
    }
    if let Some(name) = parsed.last_of(&["e", "n", "D", "l", "ignore-file-name-case"]) {
        return Err(Failure::unsupported(format_args!(
            "the option {}{name}",
            if name.len() > 1 { "--" } else { "-" }
        )));
    }
    if !matches!(parsed.value("color"), None | Some(b"" | b"auto" | b"never")) {
        return Err(Failure::unsupported("coloured output"));
    }
    let (style, context) = style(&parsed)?;
    let mut function_lines = values(&parsed, "F");
    function_lines.extend(parsed.has("p").then(|| b"^[[:alpha:]$_]".to_vec()));
    let mut excluded = values(&parsed, "x");
    for name in values(&parsed, "X") {
        let list = toolbox_common::read_all(&name).context(|| lossy(&name).into_owned())?;
        excluded.extend(toolbox_common::lines(&list, b'\n').map(<[u8]>::to_vec));
    }
    let spaces = [
        ("w", Space::All),
        ("b", Space::Amount),
        ("Z", Space::Trailing),
    ];
    let options = Options {
        style,
        context,
        horizon: number(&parsed, "horizon-lines", "horizon length", 0)?
            .unwrap_or(0)
            .max(context),
        is_minimal: parsed.has("d"),
        is_brief: parsed.has("q"),
        reports_identical: parsed.has("s"),
        is_recursive: parsed.has("r"),
        follows_links: !parsed.has("no-dereference"),
        takes_absent_as_empty: [parsed.has("N") || parsed.has("P"), parsed.has("N")],
        takes_all_as_text: parsed.has("a"),
        strips_carriage_returns: parsed.has("strip-trailing-cr"),
        ignored_space: spaces
            .into_iter()
            .find(|(key, _)| parsed.has(key))
            .map_or(Space::Counts, |(_, space)| space),
        ignores_case: parsed.has("i"),
        ignores_tab_expansion: parsed.has("E"),
        ignores_blank_lines: parsed.has("B"),
        ignored_lines: any_of(&values(&parsed, "I"))?,
        function_lines: any_of(&function_lines)?,
        labels: values(&parsed, "L"),
        width: number(&parsed, "W", "width", 1)?.unwrap_or(130),
        tab_size: number(&parsed, "tabsize", "tabsize", 1)?.unwrap_or(8),
        expands_tabs: parsed.has("t"),
        has_initial_tab: parsed.has("T"),
        suppresses_blank_empty: parsed.has("suppress-blank-empty"),
        suppresses_common_lines: parsed.has("suppress-common-lines"),
        has_left_column_only: parsed.has("left-column"),
        formats: Formats::new(&parsed)?,
        starting_file: parsed.value("S").unwrap_or_default().to_vec(),
        switches: switches(words, &parsed.operands),
        excluded: excluded
            .iter()
            .map(|pattern| Wildcard::new(pattern, false, toolbox_common::is_byte_locale()))
            .collect(),
    };
    if options.labels.len() > 2 {
        return Err(Failure::new("too many file label options"));
    }
    Ok((options, pairs(&parsed)?))
}

fn values(parsed: &Parsed, key: &str) -> Vec<Vec<u8>> {
    parsed
        .options
        .iter()
        .filter(|(name, _)| *name == key)
        .map(|(_, value)| value.clone())
        .collect()
}

fn count(text: &[u8], what: &str, least: u64) -> Result<usize> {
    // More than any file has lines, and little enough to be doubled.
    const MOST: u64 = 1 << 29;
    let count = parse_count(text).filter(|count| *count >= least);
    count
        .map(|count| count.min(MOST) as usize)
        .ok_or_else(|| Failure::usage(format!("invalid {what} '{}'", lossy(text))))
}

fn number(parsed: &Parsed, key: &str, what: &str, least: u64) -> Result<Option<usize>> {
    parsed
        .value(key)
        .map(|text| count(text, what, least))
        .transpose()
}

/// The style, and its lines of context.
fn style(parsed: &Parsed) -> Result<(Style, usize)> {
    let (mut chosen, mut context) = (None, None);
    for (key, value) in &parsed.options {
        let style = match *key {
            "normal" => Style::Normal,
            "u" | "U" | "unified" => Style::Unified,
            "c" | "C" | "context" => Style::Context,
            "y" => Style::SideBySide,
            _ if key.ends_with("-format") => Style::Formats,
            _ => continue,
        };
        if chosen.replace(style).is_some_and(|before| before != style) {
            return Err(Failure::usage("conflicting output style options"));
        }
        if matches!(style, Style::Unified | Style::Context) {
            context = context.max(Some(if value.is_empty() {
                3
            } else {
                count(value, "context length", 0)?
            }));
        }
    }
    let style = chosen.unwrap_or(if parsed.has("p") {
        Style::Context
    } else {
        Style::Normal
    });
    let context = number(parsed, "#", "context length", 0)?
        .or(context)
        .unwrap_or(3);
    Ok((
        style,
        if matches!(style, Style::Unified | Style::Context) {
            context
        } else {
            0
        },
    ))
}

fn any_of(patterns: &[Vec<u8>]) -> Result<Option<Regex>> {
    let patterns: Vec<&[u8]> = patterns.iter().map(Vec::as_slice).collect();
    let options = pinfold_posix::regex::Options {
        bytes: toolbox_common::is_byte_locale(),
        ..Default::default()
    };
    let regex = (!patterns.is_empty()).then(|| Regex::any_of(&patterns, Syntax::Basic, options));
    regex
        .transpose()
        .map_err(|error| Failure::new(error.to_string()))
}

fn switches(mut words: Vec<Vec<u8>>, operands: &[Vec<u8>]) -> String {
    for operand in operands {
        if let Some(at) = words.iter().rposition(|word| word == operand) {
            words.remove(at);
        }
    }
    words
        .iter()
        .map(|word| format!(" {}", quote_if_needed(word)))
        .collect()
}

fn pairs(parsed: &Parsed) -> Result<Vec<[Vec<u8>; 2]>> {
    let operands = parsed.operands.iter().cloned();
    Ok(match (parsed.value("from-file"), parsed.value("to-file")) {
        (Some(_), Some(_)) => return Err(Failure::new("--from-file and --to-file both specified")),
        (Some(first), None) => operands.map(|second| [first.to_vec(), second]).collect(),
        (None, Some(second)) => operands.map(|first| [first, second.to_vec()]).collect(),
        (None, None) => {
            parsed.expect_operands(2, 2)?;
            parsed.operands.first_chunk().cloned().into_iter().collect()
        }
    })
}
