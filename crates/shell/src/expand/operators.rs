//! What `${name OPERATOR ...}` does to a value.

use pinfold_posix::escape::{Escapes, unescape};
use pinfold_syntax::{Operator, Part};

use super::Setting;
use super::parameter::{Subject, Values};
use crate::flow::ShellResult;
use crate::memory::Weigh;
use crate::options::Flag;
use crate::pattern::{Pattern, Syntax};
use crate::quote;
use crate::state::Shell;
use crate::text::Cut;
use crate::variables::Variable;

/// Which matches `${name/pattern/text}` replaces.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    First,
    All,
    Start,
    End,
}

impl Shell {
    /// Applies the operators that work on each value by itself.
    pub(super) fn apply(
        &mut self,
        operator: Option<&Operator>,
        subject: &Subject<'_>,
        values: Values,
    ) -> ShellResult<Values> {
        match operator {
            Some(Operator::Transform(letter)) => self.transform(*letter, subject, values),
            _ if matches!(values, Values::Unset) => Ok(values),
            Some(&Operator::Strip {
                suffix,
                longest,
                ref pattern,
            }) => {
                let text = self.expand_pattern_text(pattern)?;
                let pattern = self.compile(
                    &text,
                    Syntax {
                        ignore_case: false,
                        ..self.operand_syntax(suffix)
                    },
                )?;
                self.map(values, |shell, text| {
                    let length = pattern.anchored(shell, text, longest)?.unwrap_or(0);
                    Ok(if suffix {
                        text.before(text.len() - length)
                    } else {
                        text.after(length)
                    }
                    .to_vec())
                })
            }
            Some(Operator::Replace {
                all,
                pattern,
                replacement,
            }) => self.replace(values, *all, pattern, replacement),
            Some(Operator::Case { sign, all, pattern }) => {
                self.change_case(values, *sign, *all, pattern)
            }
            _ => Ok(values),
        }
    }

    fn operand_syntax(&self, backwards: bool) -> Syntax {
        Syntax {
            extended: self.has(Flag::Extglob),
            ignore_case: self.has(Flag::Nocasematch),
            backwards,
        }
    }

    fn map(
        &mut self,
        mut values: Values,
        mut change: impl FnMut(&mut Shell, &[u8]) -> ShellResult<Vec<u8>>,
    ) -> ShellResult<Values> {
        let texts = match &mut values {
            Values::Unset => &mut [],
            Values::One(text) => std::slice::from_mut(text),
            Values::Many { items, .. } => items.as_mut_slice(),
        };
        for text in texts {
            let changed = change(self, text)?;
            self.charge(changed.len().saturating_sub(text.len()))?;
            *text = changed;
        }
        Ok(values)
    }

    fn replace(
        &mut self,
        values: Values,
        all: bool,
        pattern: &[Part],
        replacement: &[Part],
    ) -> ShellResult<Values> {
        let text = self.expand_pattern_text(pattern)?;
        let (reach, text) = match text.as_slice() {
            text if all => (Reach::All, text),
            [b'#', rest @ ..] => (Reach::Start, rest),
            [b'%', rest @ ..] => (Reach::End, rest),
            text => (Reach::First, text),
        };
        let pieces = self.replacement_pieces(replacement)?;
        if text.is_empty() && matches!(reach, Reach::First | Reach::All) {
            return Ok(values);
        }
        let pattern = self.compile(text, self.operand_syntax(reach == Reach::End))?;
        self.map(values, |shell, text| {
            shell.replace_in(text, &pattern, reach, &pieces)
        })
    }

    /// The replacement's text, cut at each `&` that stands for the match.
    fn replacement_pieces(&mut self, replacement: &[Part]) -> ShellResult<Vec<Vec<u8>>> {
        let buffer = self.expand_whole(replacement, Setting::WORD)?;
        if !self.has(Flag::PatsubReplacement) {
            return Ok(vec![buffer.into_text()]);
        }
        let (mut pieces, mut piece) = (Vec::new(), Vec::new());
        let mut bytes = buffer.escaped(b"&\\").into_iter().peekable();
        while let Some(byte) = bytes.next() {
            match byte {
                b'&' => {
                    self.charge(0)?;
                    pieces.push(std::mem::take(&mut piece));
                }
                b'\\' => piece.push(bytes.next_if(|next| b"&\\".contains(next)).unwrap_or(byte)),
                _ => piece.push(byte),
            }
        }
        pieces.push(piece);
        Ok(pieces)
    }

    fn replace_in(
        &mut self,
        mut text: &[u8],
        pattern: &Pattern,
        reach: Reach,
        pieces: &[Vec<u8>],
    ) -> ShellResult<Vec<u8>> {
        let (mut out, encoding) = (Vec::new(), self.encoding());
        let fixed: usize = pieces.iter().map(Vec::len).sum();
        loop {
            let found = match reach {
                Reach::First | Reach::All => pattern.search(self, text)?,
                Reach::Start => pattern
                    .anchored(self, text, true)?
                    .map(|length| (0, length)),
                Reach::End => pattern
                    .anchored(self, text, true)?
                    .map(|length| (text.len() - length, length)),
            };
            let Some((start, length)) = found else {
                break;
            };
            self.scratch.add(
                &self.cx,
                length.saturating_mul(pieces.len()).saturating_add(fixed),
            )?;
            out.extend_from_slice(text.before(start));
            out.extend(pieces.join(text.between(start, start + length)));
            text = text.after(start + length);
            if length == 0 {
                let step = encoding.offset(text, 1);
                out.extend_from_slice(text.before(step));
                text = text.after(step);
            }
            if reach != Reach::All || text.is_empty() {
                break;
            }
        }
        out.extend_from_slice(text);
        Ok(out)
    }

    fn change_case(
        &mut self,
        values: Values,
        sign: u8,
        all: bool,
        pattern: &[Part],
    ) -> ShellResult<Values> {
        let text = self.expand_pattern_text(pattern)?;
        let pattern = self.compile(
            &text,
            Syntax {
                ignore_case: false,
                ..self.operand_syntax(false)
            },
        )?;
        let (any, encoding) = (text.is_empty(), self.encoding());
        self.map(values, |shell, text| {
            let mut out = Vec::with_capacity(text.len());
            for (index, character) in encoding.characters(text).enumerate() {
                if (all || index == 0) && (any || pattern.matches(shell, character)?) {
                    let is_lower = || encoding.change_case(character, false) == character;
                    encoding.push_in_case(
                        character,
                        sign == b'^' || sign == b'~' && is_lower(),
                        &mut out,
                    );
                } else {
                    out.extend_from_slice(character);
                }
            }
            Ok(out)
        })
    }

    fn transform(
        &mut self,
        letter: u8,
        subject: &Subject<'_>,
        values: Values,
    ) -> ShellResult<Values> {
        let encoding = self.encoding();
        let whole = match subject {
            Subject::Variable(target) => self.lookup(target).and_then(|found| {
                describe(letter, &target.name, &found, subject.joined(), &values)
            }),
            _ => None,
        };
        match (letter, whole) {
            (_, Some(values)) => {
                self.charge(match &values {
                    Values::Many { items, .. } => items.weight(),
                    Values::One(text) => text.len(),
                    Values::Unset => 0,
                })?;
                Ok(values)
            }
            (b'A', _) if matches!(subject, Subject::Special(b'@' | b'*')) => Ok(
                match self.map(values, |_, text| Ok(quote::reusable(text)))? {
                    Values::Many { items, joined } if !items.is_empty() => Values::Many {
                        items: [vec!["set".into(), "--".into()], items].concat(),
                        joined,
                    },
                    none => none,
                },
            ),
            _ => self.map(values, |shell, text| {
                Ok(match letter {
                    b'a' | b'A' => Vec::new(),
                    b'U' => encoding.change_case(text, true),
                    b'L' => encoding.change_case(text, false),
                    b'u' => {
                        let first = encoding.offset(text, 1);
                        [
                            &encoding.change_case(text.before(first), true),
                            text.after(first),
                        ]
                        .concat()
                    }
                    b'E' => {
                        let mut out = Vec::new();
                        unescape(text, Escapes::AnsiC, &mut out);
                        out.truncate(memchr::memchr(0, &out).unwrap_or(out.len()));
                        out
                    }
                    b'P' => shell.expand_prompt(text)?,
                    _ => quote::reusable(text),
                })
            }),
        }
    }

    /// `${name:offset:length}`
    pub(super) fn slice(
        &mut self,
        subject: &Subject<'_>,
        offset: &[Part],
        length: Option<&[Part]>,
    ) -> ShellResult<Values> {
        let is_array = |found: &Variable| found.array().is_some();
        let joined = match subject {
            Subject::Variable(target)
                if self.lookup(target).is_some_and(|found| !is_array(&found)) =>
            {
                None
            }
            _ => subject.joined(),
        };
        let text = match joined {
            Some(_) => Vec::new(),
            None => match self.required_values(subject)? {
                Values::One(text) => text,
                Values::Many { items, .. } => items.concat(),
                Values::Unset => return Ok(Values::Unset),
            },
        };
        let offset = self.arithmetic(offset)?;
        let length = length.map(|length| self.arithmetic(length)).transpose()?;
        let negative = |shell: &Shell| {
            shell.bad_expansion(format_args!(
                "{}: substring expression < 0",
                length.unwrap_or(0)
            ))
        };
        let Some(joined) = joined else {
            let encoding = self.encoding();
            let count = encoding.count(&text);
            let Some(start) = start_of(offset, count as i64) else {
                return Ok(Values::One(Vec::new()));
            };
            let taken = match length {
                Some(back @ ..0) => {
                    usize::try_from((count - start) as i64 + back).map_err(|_| negative(self))?
                }
                _ => length.map_or(count, |length| length as usize),
            };
            let rest = text.after(encoding.offset(&text, start));
            return Ok(Values::One(
                rest.before(encoding.offset(rest, taken)).to_vec(),
            ));
        };
        let taken = length.map_or(Ok(usize::MAX), usize::try_from);
        let items = self.slice_list(subject, offset, taken.unwrap_or(1));
        if taken.is_err() && !items.is_empty() {
            return Err(negative(self));
        }
        self.charge(items.weight())?;
        Ok(Values::Many { items, joined })
    }

    fn slice_list(&self, subject: &Subject<'_>, offset: i64, count: usize) -> Vec<Vec<u8>> {
        let take = |values: &mut dyn Iterator<Item = &[u8]>| {
            values.take(count).map(<[u8]>::to_vec).collect()
        };
        let Subject::Variable(target) = subject else {
            let list = self.parameters.list();
            let all = [&*self.name]
                .into_iter()
                .chain(list.iter().map(Vec::as_slice));
            return start_of(offset, list.len() as i64 + 1)
                .map(|start| take(&mut all.skip(start)))
                .unwrap_or_default();
        };
        let found = self.lookup(target);
        let items = found
            .as_ref()
            .and_then(|found| found.array())
            .and_then(|array| {
                if array.associative {
                    let start = start_of(offset, array.len() as i64 + 1)?.saturating_sub(1);
                    Some(take(
                        &mut array
                            .entries()
                            .into_iter()
                            .skip(start)
                            .map(|(_, value)| value),
                    ))
                } else {
                    Some(take(
                        &mut array.values_from(start_of(offset, array.end())? as i64),
                    ))
                }
            });
        items.unwrap_or_default()
    }
}

/// Where a slice starts, if the offset is within the length. A negative one counts back from it.
fn start_of(offset: i64, length: i64) -> Option<usize> {
    let start = if offset < 0 { length + offset } else { offset };
    usize::try_from(start).ok().filter(|_| start <= length)
}

/// The transformations that tell of the variable rather than its values.
fn describe(
    letter: u8,
    name: &str,
    variable: &Variable,
    joined: Option<bool>,
    values: &Values,
) -> Option<Values> {
    let letters = variable.letters();
    let pairs = || {
        variable
            .entries()
            .into_iter()
            .map(|(key, value)| (key.text(), value))
    };
    Some(
        match (
            letter,
            joined.filter(|_| variable.array().is_some()),
            values,
        ) {
            (b'a', _, Values::Many { items, joined }) => Values::Many {
                items: vec![letters; items.len().max(1)],
                joined: *joined,
            },
            (b'a', ..) => Values::One(letters),
            (b'A', Some(_), _) => Values::One(variable.declaration(name)),
            (b'A', None, _) => {
                let value = match values {
                    Values::One(text) => [b"=", &*quote::reusable(text)].concat(),
                    _ if letters.is_empty() => return None,
                    _ => Vec::new(),
                };
                let command = if letters.is_empty() {
                    Vec::new()
                } else {
                    [b"declare -", &*letters, b" "].concat()
                };
                Values::One([&command, name.as_bytes(), &value].concat())
            }
            (b'K', Some(_), _) => {
                let mut text: Vec<u8> = pairs()
                    .flat_map(|(key, value)| {
                        [&*quote::key(&key), b" ", &quote::double(value), b" "].concat()
                    })
                    .collect();
                text.pop_if(|_| !variable.is_associative());
                Values::One(text)
            }
            (b'k', Some(joined), _) => Values::Many {
                items: pairs()
                    .flat_map(|(key, value)| [key, value.to_vec()])
                    .collect(),
                joined,
            },
            _ => return None,
        },
    )
}
