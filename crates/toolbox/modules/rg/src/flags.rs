//! The command line. Where flags conflict, the last one wins.

use std::io::IsTerminal;

use toolbox_common::{Args, Failure, Parsed, Result, lossy, parse_count, parse_size};

const OPTIONS: &str = "e|regexp= f|file= s|case-sensitive i|ignore-case S|smart-case crlf no-crlf \
    F|fixed-strings no-fixed-strings v|invert-match no-invert-match x|line-regexp w|word-regexp \
    m|max-count= U|multiline no-multiline multiline-dotall no-multiline-dotall null-data \
    unicode|pcre2-unicode no-unicode|no-pcre2-unicode P|pcre2 no-pcre2|no-auto-hybrid-regex engine= \
    auto-hybrid-regex stop-on-nonmatch a|text no-text binary no-binary E|encoding= no-encoding \
    L|follow no-follow g|glob= iglob= glob-case-insensitive no-glob-case-insensitive .|hidden \
    no-hidden ignore-file= ignore-file-case-insensitive no-ignore-file-case-insensitive \
    d|max-depth|maxdepth= max-filesize= no-ignore ignore no-ignore-dot ignore-dot no-ignore-exclude \
    ignore-exclude no-ignore-files ignore-files no-ignore-parent ignore-parent no-ignore-vcs \
    ignore-vcs no-require-git require-git one-file-system no-one-file-system t|type= T|type-not= \
    type-add= type-clear= u|unrestricted A|after-context= B|before-context= C|context= \
    b|byte-offset no-byte-offset color= colors= column no-column context-separator= \
    no-context-separator field-context-separator= field-match-separator= heading no-heading \
    include-zero no-include-zero n|line-number N|no-line-number M|max-columns= max-columns-preview \
    no-max-columns-preview 0|null o|only-matching path-separator= passthru|passthrough p|pretty \
    q|quiet r|replace= sort= sortr= sort-files no-sort-files trim no-trim vimgrep H|with-filename \
    I|no-filename c|count count-matches l|files-with-matches files-without-match json no-json \
    no-messages messages no-ignore-messages ignore-messages stats no-stats files type-list h|help \
    V|version \
    j|threads= mmap no-mmap dfa-size-limit= regex-size-limit= no-config no-ignore-global \
    ignore-global line-buffered no-line-buffered block-buffered no-block-buffered no-pre \
    no-search-zip \
    z|search-zip pre= pre-glob= debug trace hyperlink-format= hostname-bin= generate= pcre2-version";

/// Known to ripgrep, and refused here by their long names.
const UNSUPPORTED: [(&str, &str); 9] = [
    ("z", "search-zip"),
    ("pre", "pre"),
    ("pre-glob", "pre-glob"),
    ("debug", "debug"),
    ("trace", "trace"),
    ("hyperlink-format", "hyperlink-format"),
    ("hostname-bin", "hostname-bin"),
    ("generate", "generate"),
    ("pcre2-version", "pcre2-version"),
];

pub struct Flags(Parsed);

impl Flags {
    pub fn parse(args: Args) -> Result<Flags> {
        let flags = Flags(args.parse(OPTIONS)?);
        if let Some((_, name)) = UNSUPPORTED.iter().find(|(key, _)| flags.has(key)) {
            return Err(Failure::unsupported(format_args!("--{name}")));
        } else if flags.has("h") {
            return Err(Failure::help());
        } else if flags.has("V") {
            return Err(Failure::version());
        }
        Ok(flags)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.has(key)
    }

    pub fn last_of(&self, keys: &[&str]) -> Option<&'static str> {
        self.0.last_of(keys)
    }

    /// Whether `on` was given, and `off` not after it.
    pub fn is_on(&self, on: &str, off: &str) -> bool {
        self.last_of(&[on, off]) == Some(on)
    }

    /// Each of `keys` that was given, in order, with its value.
    pub fn all<'a>(&'a self, keys: &'a [&str]) -> impl Iterator<Item = (&'static str, &'a [u8])> {
        let given = self.0.options.iter().filter(|(key, _)| keys.contains(key));
        given.map(|(key, value)| (*key, value.as_slice()))
    }

    pub fn value(&self, key: &str) -> Option<&[u8]> {
        self.0.value(key)
    }

    pub fn number(&self, key: &str) -> Result<Option<u64>> {
        let parse = if key == "max-filesize" {
            parse_size
        } else {
            parse_count
        };
        let number = |text: &[u8]| {
            parse(text.strip_prefix(b"=").unwrap_or(text)).ok_or_else(|| {
                bad_value(key, format_args!("'{}' is not a valid number", lossy(text)))
            })
        };
        self.value(key).map(number).transpose()
    }

    pub fn choice(&self, key: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let choose = |text: &[u8]| {
            let choice = choices
                .iter()
                .copied()
                .find(|choice| choice.as_bytes() == text);
            choice.ok_or_else(|| {
                bad_value(
                    key,
                    format_args!("choice '{}' is unrecognized", lossy(text)),
                )
            })
        };
        self.value(key).map(choose).transpose()
    }

    /// How many times `-u` was given.
    pub fn unrestricted(&self) -> usize {
        self.all(&["u"]).count()
    }

    pub fn is_to_terminal(&self) -> bool {
        toolbox_sys::stdout().is_terminal()
    }

    /// The patterns. What is left of the operands are the paths.
    pub fn take_patterns(&mut self) -> Result<Vec<String>> {
        let mut patterns = Vec::new();
        for (key, value) in self.all(&["e", "f"]) {
            if key == "e" {
                patterns.push(value.to_vec());
                continue;
            }
            let text = toolbox_common::read_all(value).map_err(|error| {
                Failure::new(format!("{}: {}", lossy(value), crate::describe(&error)))
            })?;
            let lines = toolbox_common::lines(&text, b'\n');
            patterns.extend(lines.map(|line| toolbox_common::strip_end(line, b'\r').to_vec()));
        }
        if self.last_of(&["e", "f", "files"]).is_none() {
            if self.0.operands.is_empty() {
                return Err(Failure::new(
                    "ripgrep requires at least one pattern to execute a search",
                ));
            }
            patterns.push(self.0.operands.remove(0));
        }
        let patterns: Result<_, _> = patterns.into_iter().map(String::from_utf8).collect();
        patterns.map_err(|_| {
            Failure::new("pattern given is not valid UTF-8; write a byte as in (?-u:\\xFF)")
        })
    }

    pub fn reads_patterns_from_stdin(&self) -> bool {
        self.all(&["f"]).any(|(_, name)| name == b"-")
    }

    pub fn paths(&self) -> &[Vec<u8>] {
        &self.0.operands
    }

    pub fn search_stdin(&mut self) {
        self.0.operands.push(b"-".to_vec());
    }

    pub fn shows_errors(&self) -> bool {
        !self.is_on("no-messages", "messages")
    }

    pub fn warn(&self, path: &[u8], why: &str) {
        if self.shows_errors() {
            toolbox_common::warn(format_args!("{}: {why}", lossy(path)));
        }
    }
}

pub fn bad_value(key: &str, why: impl std::fmt::Display) -> Failure {
    let dashes = if key.len() == 1 { "-" } else { "--" };
    Failure::new(format!("error parsing flag {dashes}{key}: {why}"))
}
