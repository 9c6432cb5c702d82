//! Brace expansion. As in bash it works on a word's source, and each result is read again.

use pinfold_syntax::{Parser, Part, Word};

use super::Tilde;
use crate::flow::ShellResult;
use crate::limits::BRACE_WORDS;
use crate::memory::OVERHEAD;
use crate::state::Shell;
use crate::text::{Cut, integer};

/// A `{` and its `}`, with the commas that stand directly between them.
struct Group {
    open: usize,
    commas: Vec<usize>,
    close: usize,
}

/// `{first..last..step}`
struct Sequence {
    first: i64,
    step: i128,
    count: u128,
    /// The width that zeros pad to; `None` for letters.
    width: Option<usize>,
}

impl Sequence {
    fn parse(text: &[u8]) -> Option<Sequence> {
        let mut pieces = std::str::from_utf8(text.before(128))
            .ok()?
            .splitn(3, "..")
            .map(str::as_bytes);
        let (from, to) = (pieces.next()?, pieces.next()?);
        let step = i128::from(pieces.next().map_or(Some(1), integer)?)
            .abs()
            .max(1);
        let padded = |text: &[u8]| matches!(text, [b'0', _, ..] | [b'-', b'0', _, ..]);
        let (first, last, width) = match (from, to) {
            ([from], [to]) if from.is_ascii_alphabetic() && to.is_ascii_alphabetic() => {
                (i64::from(*from), i64::from(*to), None)
            }
            _ if padded(from) || padded(to) => {
                (integer(from)?, integer(to)?, Some(from.len().max(to.len())))
            }
            _ => (integer(from)?, integer(to)?, Some(0)),
        };
        let count = u128::from(first.abs_diff(last)) / step.unsigned_abs() + 1;
        Some(Sequence {
            first,
            step: if first <= last { step } else { -step },
            count,
            width,
        })
    }

    fn words(&self) -> Vec<Vec<u8>> {
        let values =
            (0..self.count.cast_signed()).map(|index| i128::from(self.first) + index * self.step);
        values
            .map(|value| match (self.width, value as u8) {
                (Some(width), _) => format!("{value:0width$}").into_bytes(),
                (None, b'\\') => b"''".to_vec(),
                (None, b'`') => b"\\`".to_vec(),
                (None, letter) => vec![letter],
            })
            .collect()
    }
}

/// The word's groups, by where they open.
fn groups(word: &Word) -> Vec<Group> {
    let (mut open, mut closed) = (Vec::new(), Vec::new());
    for &at in &word.braces {
        match word.text.get(at) {
            Some(b'{') => open.push(Group {
                open: at,
                commas: Vec::new(),
                close: at,
            }),
            Some(b',') => open
                .last_mut()
                .into_iter()
                .for_each(|group| group.commas.push(at)),
            _ => closed.extend(open.pop().map(|group| Group { close: at, ..group })),
        }
    }
    closed.sort_by_key(|group| group.open);
    closed
}

impl Shell {
    pub(super) fn expand_braces(
        &mut self,
        word: &Word,
        fields: &mut Vec<Vec<u8>>,
    ) -> ShellResult<()> {
        self.charge(word.braces.len() * OVERHEAD)?;
        let texts = self.alternatives(&word.text, &groups(word), 0, word.text.len())?;
        for text in texts.into_iter().filter(|text| !text.is_empty()) {
            if text
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(byte))
            {
                fields.push(text);
            } else {
                let mark = self.scratch.mark();
                let parts: Vec<Part> = self.parse_text(&text, Parser::whole_word)?.parts;
                self.scratch.release(mark);
                self.expand_fields(&parts, Tilde::Start, fields)?;
            }
        }
        Ok(())
    }

    /// All that the text from `start` to `end` stands for.
    fn alternatives(
        &mut self,
        text: &[u8],
        groups: &[Group],
        mut start: usize,
        end: usize,
    ) -> ShellResult<Vec<Vec<u8>>> {
        self.check_stack()?;
        let inside = groups.after(groups.partition_point(|group| group.open < start));
        // Each factor is the text before a group, and the group's choices.
        let mut factors = Vec::new();
        let mut count = 1_u128;
        for group in inside.iter().take_while(|group| group.open < end) {
            if group.open < start {
                continue;
            }
            let mut choices = Vec::new();
            if group.commas.is_empty() {
                let Some(sequence) = Sequence::parse(text.between(group.open + 1, group.close))
                else {
                    continue;
                };
                self.check_word_count(count * sequence.count)?;
                self.charge(sequence.count as usize * (OVERHEAD + sequence.width.unwrap_or(0)))?;
                choices = sequence.words();
            }
            let mut from = group.open + 1;
            for &to in group
                .commas
                .iter()
                .chain(group.commas.first().map(|_| &group.close))
            {
                choices.extend(self.alternatives(text, groups, from, to)?);
                self.check_word_count(count * choices.len() as u128)?;
                from = to + 1;
            }
            count *= choices.len() as u128;
            factors.push((text.between(start, group.open), choices));
            start = group.close + 1;
        }
        let mut words = Vec::new();
        for number in 0..count as usize {
            let (mut word, mut stride) = (Vec::new(), count as usize);
            for (before, choices) in &factors {
                stride /= choices.len();
                word.extend_from_slice(before);
                word.extend(
                    choices
                        .get(number / stride % choices.len())
                        .into_iter()
                        .flatten(),
                );
            }
            word.extend_from_slice(text.between(start, end));
            self.charge(word.len())?;
            words.push(word);
        }
        Ok(words)
    }

    fn check_word_count(&self, count: u128) -> ShellResult<()> {
        if count > BRACE_WORDS as u128 {
            return Err(self.over_limit(format_args!("brace expansion ({BRACE_WORDS} words)")));
        }
        Ok(())
    }
}
