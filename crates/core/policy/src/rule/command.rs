//! Command rules. An allow matches only the words as written; a deny or ask also matches their usual respellings.
//!
//! A command is matched as a *line*: its words, each ended by a NUL. A rule becomes one or more
//! sequences of [`Step`]s, all of which must match the whole line. Each step is a regular
//! language, and matching takes time in proportion to the line's length times the rule's.

use serde::{Deserialize, Serialize};

use super::words::{self, STAR};

/// git's own options that take the next word as their value.
pub const GIT_VALUED: [&str; 9] = [
    "-C",
    "-c",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "--config-env",
    "--attr-source",
    "--super-prefix",
    "--shallow-file",
];

/// git's own options that take none.
pub const GIT_FLAGS: [&str; 13] = [
    "-p",
    "-P",
    "--paginate",
    "--no-pager",
    "--bare",
    "--no-replace-objects",
    "--no-lazy-fetch",
    "--no-optional-locks",
    "--no-advice",
    "--literal-pathspecs",
    "--glob-pathspecs",
    "--noglob-pathspecs",
    "--icase-pathspecs",
];

/// What a `Bash` rule matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandPattern {
    /// Never empty. A wildcard is [`STAR`].
    pub words: Vec<Vec<u8>>,
    /// Whether any further words may follow.
    pub open: bool,
}

/// A part of a sequence.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// These very bytes.
    Text(Vec<u8>),
    /// Any text, across words too.
    Any,
    /// Any text that adds no `/` to the current word.
    AnyInName,
    /// Nothing, or part of a word up to a `/`.
    Folder,
    /// Any number of whole words.
    Words,
    /// Any number of options, with their values.
    Skip(Options),
    /// The end of a word, or `=` and the rest of it.
    Value,
    /// A word of short options that has this one, as `-rf` has `r`.
    Cluster(u8),
}

/// Which options a rule skips.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Options {
    /// `--no-pager` and `-C DIR`.
    GitHarmless,
    /// git's own, by their arity. One that is unknown may have a value.
    Git,
    /// `-x`, perhaps with a value, and `+x`.
    Unknown,
}

impl Options {
    /// Whether `word` may be skipped alone, and whether with the word after it.
    fn arity(self, word: &[u8]) -> (bool, bool) {
        let among = |list: &[&str]| list.iter().any(|known| known.as_bytes() == word);
        let dashed = word.starts_with(b"-");
        match self {
            Options::GitHarmless => (word == b"--no-pager", word == b"-C"),
            Options::Git if among(&GIT_VALUED) => (false, true),
            Options::Git => (
                dashed,
                dashed && !among(&GIT_FLAGS) && !word.contains(&b'='),
            ),
            Options::Unknown => (dashed || word.starts_with(b"+"), dashed),
        }
    }
}

impl CommandPattern {
    pub(crate) fn parse(text: &str) -> Result<CommandPattern, String> {
        let prefix = [":*", " *", "\t*"]
            .iter()
            .find_map(|tail| text.strip_suffix(tail));
        let prefix =
            prefix.filter(|it| it.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0);
        let words = words::split(prefix.unwrap_or(text), STAR)?;
        match words.first() {
            None => Err("it names no program; `Bash` alone covers every command".to_owned()),
            Some(first) if first.is_empty() => Err("the program's name is empty".to_owned()),
            Some(_) if text.starts_with('!') => {
                Err("`!` works only in `Read` and `Edit` rules".to_owned())
            }
            Some(_) if words::is_assignment(text.as_bytes()) => Err(
                "it can never match, since a variable is no part of a command; leave it out, \
                 and name it in `settable` under [env]"
                    .to_owned(),
            ),
            Some(_) => Ok(CommandPattern {
                words,
                open: prefix.is_some(),
            }),
        }
    }

    /// `wide` is for deny and ask. `program` is the line's first word.
    pub fn matches(&self, wide: bool, program: &[u8], line: &[u8]) -> bool {
        let own = self.program();
        let may_match = own.contains(&STAR)
            || if wide {
                base_name(own) == base_name(program)
            } else {
                own == program
            };
        may_match && self.sequences(wide).iter().all(|steps| run(steps, line))
    }

    /// Its first word.
    pub fn program(&self) -> &[u8] {
        self.words.first().map_or(&[], Vec::as_slice)
    }

    /// The sequences that must all match.
    pub fn sequences(&self, wide: bool) -> Vec<Vec<Step>> {
        if wide {
            self.wide()
        } else {
            vec![self.narrow()]
        }
    }

    fn narrow(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        push_word(&mut steps, self.program(), &Step::AnyInName);
        if self.program() == b"git" {
            steps.push(Step::Skip(Options::GitHarmless));
        }
        for word in self.words.iter().skip(1) {
            push_word(&mut steps, word, &Step::Any);
        }
        steps.extend(self.open.then_some(Step::Words));
        steps
    }

    /// One sequence for the words in their order, and one for each option, which may be anywhere.
    fn wide(&self) -> Vec<Vec<Step>> {
        let program = wide_program(self.program());
        let is_git = program == b"git";
        let mut main = vec![Step::Folder];
        push_word(&mut main, program, &Step::Any);
        let mut before_options = main.clone();
        let mut gap = Step::Skip(if is_git {
            Options::Git
        } else {
            Options::Unknown
        });
        let mut sequences = Vec::new();
        let mut in_git_options = is_git;
        let mut words = self.words.iter().skip(1).peekable();
        while let Some(word) = words.next() {
            if is_option(word) {
                let mut steps = before_options.clone();
                steps.push(Step::Words);
                push_option(&mut steps, word);
                steps.extend((self.open || words.peek().is_some()).then_some(Step::Words));
                sequences.push(steps);
                gap = Step::Words;
                continue;
            }
            main.push(std::mem::replace(&mut gap, Step::Skip(Options::Unknown)));
            push_word(&mut main, word, &Step::Any);
            // git's own options are not its subcommand's: `git -C x branch` has no `branch -C`.
            if std::mem::take(&mut in_git_options) && sequences.is_empty() {
                before_options.clone_from(&main);
            }
        }
        main.extend((self.open || gap == Step::Words).then_some(Step::Words));
        sequences.push(main);
        sequences
    }
}

fn is_option(word: &[u8]) -> bool {
    matches!(word, [b'-', _, ..])
}

/// What follows the last `/`.
pub fn base_name(program: &[u8]) -> &[u8] {
    program
        .rsplit(|&byte| byte == b'/')
        .next()
        .unwrap_or(program)
}

/// The base name, unless that has a wildcard: `./scripts/*` must not become `*`.
fn wide_program(program: &[u8]) -> &[u8] {
    let name = base_name(program);
    if !name.contains(&STAR) {
        return name;
    }
    program
        .strip_prefix(b"./")
        .or(program.strip_prefix(b"/"))
        .unwrap_or(program)
}

fn push_text(steps: &mut Vec<Step>, word: &[u8], star: &Step) {
    for (index, text) in word.split(|&byte| byte == STAR).enumerate() {
        steps.extend((index > 0).then(|| star.clone()));
        steps.extend((!text.is_empty()).then(|| Step::Text(text.to_vec())));
    }
}

fn push_word(steps: &mut Vec<Step>, word: &[u8], star: &Step) {
    push_text(steps, word, star);
    steps.push(Step::Text(vec![0]));
}

fn push_option(steps: &mut Vec<Step>, word: &[u8]) {
    match word {
        &[b'-', letter] if letter.is_ascii_alphabetic() => steps.push(Step::Cluster(letter)),
        b"--" => push_word(steps, word, &Step::Any),
        _ => {
            push_text(steps, word, &Step::Any);
            steps.push(Step::Value);
        }
    }
}

/// The words of a command, each ended by a NUL.
pub fn line(argv: &[Vec<u8>]) -> Vec<u8> {
    let mut line = argv.join(&0);
    line.push(0);
    line
}

/// Whether `steps` match the whole line, by tracking every offset that they can reach.
fn run(steps: &[Step], line: &[u8]) -> bool {
    let mut reached = vec![0];
    for (index, step) in steps.iter().enumerate() {
        if reached.is_empty() {
            return false;
        }
        if *step == Step::Words && index + 1 == steps.len() {
            return true;
        }
        reached = advance(step, line, &reached);
    }
    reached.last() == Some(&line.len())
}

/// The offsets at which `step` can end if it starts at one of `starts`. Both are in order.
fn advance(step: &Step, line: &[u8], starts: &[usize]) -> Vec<usize> {
    let rest = |at: usize| line.get(at..).unwrap_or_default();
    let word = |at: usize| {
        rest(at)
            .iter()
            .position(|&byte| byte == 0)
            .and_then(|end| rest(at).get(..end))
    };
    let after_word = |at: usize| word(at).map(|word| at + word.len() + 1);
    let first = starts.first().copied().unwrap_or(line.len());
    let each = starts.iter().copied();
    match step {
        Step::Text(text) => each
            .filter(|&at| rest(at).starts_with(text))
            .map(|at| at + text.len())
            .collect(),
        Step::Any => (first..=line.len()).collect(),
        Step::Words => std::iter::successors(Some(first), |&at| after_word(at)).collect(),
        Step::Folder => {
            let name = word(first).unwrap_or_default().iter().enumerate();
            let folders = name
                .filter(|(_, byte)| **byte == b'/')
                .map(|(at, _)| first + at + 1);
            each.chain(folders).collect()
        }
        Step::AnyInName => {
            let mut ends = Vec::new();
            for start in each {
                if ends.last().is_some_and(|&last| last >= start) {
                    continue;
                }
                let stop = rest(start).iter().position(|byte| matches!(byte, 0 | b'/'));
                let stop = stop
                    .map(|length| start + length)
                    .filter(|&at| line.get(at) == Some(&b'/'));
                ends.extend(start..=stop.unwrap_or(line.len()));
            }
            ends
        }
        Step::Value => {
            let mut ends = Vec::new();
            for start in each.filter(|&at| matches!(line.get(at), Some(0 | b'='))) {
                if ends.last().is_none_or(|&last| last <= start) {
                    ends.extend(after_word(start));
                }
            }
            ends
        }
        Step::Cluster(letter) => {
            let has_letter = |at: usize| match rest(at) {
                [b'-', letters @ ..] => letters
                    .iter()
                    .take_while(|it| it.is_ascii_alphanumeric())
                    .any(|it| it == letter),
                _ => false,
            };
            each.filter(|&at| has_letter(at))
                .filter_map(after_word)
                .collect()
        }
        Step::Skip(options) => {
            let mut pending: std::collections::BTreeSet<usize> = each.collect();
            let mut ends = Vec::new();
            while let Some(at) = pending.pop_first() {
                ends.push(at);
                let (alone, with_value) =
                    word(at).map_or((false, false), |word| options.arity(word));
                pending.extend(after_word(at).filter(|_| alone));
                pending.extend(after_word(at).filter(|_| with_value).and_then(after_word));
            }
            ends
        }
    }
}
