//! `$name` and `${...}`: finding the value, and putting the result into the word.

use pinfold_syntax::{Operator, Parameter, Part, Subscript};

use super::buffer::{Buffer, Origin};
use super::{Setting, Tilde};
use crate::flow::{Flow, ShellResult};
use crate::memory::{OVERHEAD, Weigh};
use crate::options::Flag;
use crate::state::Shell;
use crate::text::{decimal, digits, show};
use crate::variables::{Selector, Target};

/// What a parameter names.
pub(super) enum Subject<'a> {
    /// `$0`, `$1` and on.
    Position(usize),
    /// One of `@*#?-$!`.
    Special(u8),
    Variable(Target<'a>),
}

impl Subject<'_> {
    fn special(name: &[u8]) -> Option<Subject<'static>> {
        match name {
            [sign] if b"@*#?-$!".contains(sign) => Some(Subject::Special(*sign)),
            [b'0'..=b'9', ..] if name.iter().all(u8::is_ascii_digit) => {
                Some(Subject::Position(digits(name).unwrap_or(usize::MAX)))
            }
            _ => None,
        }
    }

    /// For a list, whether it is `*` rather than `@`.
    pub(super) fn joined(&self) -> Option<bool> {
        match self {
            Subject::Special(sign @ (b'@' | b'*')) => Some(*sign == b'*'),
            Subject::Variable(target) if target.is_list() => {
                Some(target.selector == Selector::Joined)
            }
            _ => None,
        }
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Subject::Position(number) => format!("${number}"),
            Subject::Special(sign) => format!("${}", char::from(*sign)),
            Subject::Variable(target) => target.describe(),
        }
    }
}

/// A parameter's value.
pub(super) enum Values {
    Unset,
    One(Vec<u8>),
    Many { items: Vec<Vec<u8>>, joined: bool },
}

impl Shell {
    pub(super) fn expand_parameter(
        &mut self,
        parameter: &Parameter,
        setting: Setting,
        buffer: &mut Buffer,
    ) -> ShellResult<()> {
        self.check_stack()?;
        if let Some(Operator::Names(joined)) = parameter.operator {
            let items = self.names_with_prefix(&parameter.name);
            self.charge(items.weight())?;
            let joined_up = joined && self.scalar("IFS") == Some(b"");
            let values = if joined_up {
                Values::One(items.concat())
            } else {
                Values::Many { items, joined }
            };
            return self.emit(values, setting, buffer);
        }
        let mut subject = self.subject(parameter)?;
        if parameter.indirect {
            if let Some(values) = self.indirect_names(parameter, &subject)? {
                let values = match values {
                    Values::Many {
                        items,
                        joined: true,
                    } if !setting.quoted && self.scalar("IFS") == Some(b"") => {
                        Values::One(items.join(&b' '))
                    }
                    values => self.apply(parameter.operator.as_ref(), &subject, values)?,
                };
                return self.emit(values, setting, buffer);
            }
            subject = self.follow(&subject)?;
        }
        let values = match &parameter.operator {
            Some(Operator::Test { sign, colon, word }) => {
                return self.test_parameter(&subject, (*sign, *colon), word, setting, buffer);
            }
            Some(Operator::Length) => Values::One(decimal(self.length(&subject)?)),
            Some(Operator::Slice(offset, length)) => {
                self.slice(&subject, offset, length.as_deref())?
            }
            operator => {
                let values = self.required_values(&subject)?;
                self.apply(operator.as_ref(), &subject, values)?
            }
        };
        self.emit(values, setting, buffer)
    }

    fn subject<'a>(&mut self, parameter: &'a Parameter) -> ShellResult<Subject<'a>> {
        if let Some(special) = Subject::special(parameter.name.as_bytes()) {
            return Ok(special);
        }
        let mut target = self.target(&parameter.name)?;
        match &parameter.subscript {
            None => {}
            // An element has no elements.
            Some(_) if target.selector != Selector::Whole => target = Target::exactly(""),
            Some(Subscript::Each) => target.selector = Selector::Each,
            Some(Subscript::Joined) => target.selector = Selector::Joined,
            Some(Subscript::One(parts)) => {
                target.selector = Selector::Key(self.expand_key(&target.name, parts)?)
            }
        }
        Ok(Subject::Variable(target))
    }

    pub(crate) fn names_with_prefix(&self, prefix: &str) -> Vec<Vec<u8>> {
        let assigned = self
            .scopes
            .visible()
            .into_iter()
            .filter(|(_, variable)| variable.is_assigned() || variable.array().is_some());
        let dynamic = self
            .dynamic
            .names()
            .filter(|name| self.dynamic_variable(name).is_some());
        let mut names: Vec<_> = assigned
            .map(|(name, _)| name)
            .chain(dynamic.map(|name| -> &str { name }))
            .filter(|name| name.starts_with(prefix))
            .collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().map(Vec::from).collect()
    }

    /// The two forms of `${!...}` that give names: an array's keys, and a reference's referent.
    fn indirect_names(
        &mut self,
        parameter: &Parameter,
        subject: &Subject<'_>,
    ) -> ShellResult<Option<Values>> {
        if parameter.subscript.is_none() {
            return Ok(self
                .referent(&parameter.name)
                .map(|name| Values::One(name.to_vec())));
        }
        let (Subject::Variable(target), Some(joined), None) =
            (subject, subject.joined(), &parameter.operator)
        else {
            return Ok(None);
        };
        let items: Vec<_> = self
            .lookup(target)
            .map(|found| found.entries().iter().map(|(key, _)| key.text()).collect())
            .unwrap_or_default();
        self.charge(items.weight())?;
        Ok(Some(Values::Many { items, joined }))
    }

    /// What the subject's value names.
    fn follow(&mut self, subject: &Subject<'_>) -> ShellResult<Subject<'static>> {
        let name = match (self.values(subject)?, subject) {
            (Values::One(name), _) => name,
            (Values::Many { items, .. }, _) if !items.is_empty() => items.join(&b' '),
            (_, Subject::Variable(target)) if self.lookup(target).is_none() => {
                return Err(self.bad_expansion(format_args!(
                    "{}: invalid indirect expansion",
                    subject.describe()
                )));
            }
            _ => return Ok(Subject::Variable(Target::exactly(""))),
        };
        match Subject::special(&name) {
            Some(special) => Ok(special),
            None => match self.parse_target(&name)? {
                Some(target) => Ok(Subject::Variable(target.into_owned())),
                None => {
                    Err(self.bad_expansion(format_args!("{}: invalid variable name", show(&name))))
                }
            },
        }
    }

    pub(super) fn values(&mut self, subject: &Subject<'_>) -> ShellResult<Values> {
        if let Some(joined) = subject.joined() {
            let items: Vec<_> = match subject {
                Subject::Variable(target) => self
                    .lookup(target)
                    .map(|found| {
                        found
                            .entries()
                            .iter()
                            .map(|(_, value)| value.to_vec())
                            .collect()
                    })
                    .unwrap_or_default(),
                _ => self.parameters.list().to_vec(),
            };
            self.charge(items.weight())?;
            return Ok(Values::Many { items, joined });
        }
        let value = match subject {
            Subject::Variable(target) => self.with_value(target, <[u8]>::to_vec),
            Subject::Position(0) => Some(self.name.to_vec()),
            Subject::Position(number) => self.parameters.list().get(number - 1).cloned(),
            Subject::Special(b'#') => Some(decimal(self.parameters.list().len())),
            Subject::Special(b'?') => Some(decimal(self.status)),
            Subject::Special(b'$') => Some(decimal(self.dynamic.pid)),
            Subject::Special(b'!') => self.dynamic.last_job.map(decimal),
            Subject::Special(_) => Some(
                self.options
                    .letters()
                    .into_iter()
                    .chain(self.dynamic.invocation)
                    .collect(),
            ),
        };
        self.charge(value.as_ref().map_or(0, Vec::len))?;
        Ok(value.map_or(Values::Unset, Values::One))
    }

    /// The values, under `set -u`.
    pub(super) fn required_values(&mut self, subject: &Subject<'_>) -> ShellResult<Values> {
        match self.values(subject)? {
            Values::Unset if self.has(Flag::Nounset) => Err(self.unbound(&subject.describe())),
            values => Ok(values),
        }
    }

    fn length(&mut self, subject: &Subject<'_>) -> ShellResult<usize> {
        let encoding = self.encoding();
        match subject {
            Subject::Special(b'@' | b'*') => Ok(self.parameters.list().len()),
            Subject::Variable(target) if target.selector != Selector::Whole => {
                match self.lookup(target).filter(|found| found.is_assigned()) {
                    None if self.has(Flag::Nounset) => {
                        Err(self.bad_expansion(format_args!("{}: unbound variable", target.name)))
                    }
                    Some(found) if target.is_list() => Ok(found.len()),
                    Some(found) if matches!(&target.selector, Selector::Key(key) if found.place(key).is_none()) => {
                        Err(self.bad_expansion(format_args!(
                            "{}: bad array subscript",
                            target.describe()
                        )))
                    }
                    _ => Ok(self
                        .with_value(target, |text| encoding.count(text))
                        .unwrap_or(0)),
                }
            }
            _ => Ok(match self.required_values(subject)? {
                Values::One(text) => encoding.count(&text),
                _ => 0,
            }),
        }
    }

    /// `${name-word}` and its kin.
    fn test_parameter(
        &mut self,
        subject: &Subject<'_>,
        (sign, colon): (u8, bool),
        word: &[Part],
        setting: Setting,
        buffer: &mut Buffer,
    ) -> ShellResult<()> {
        let values = self.values(subject)?;
        let missing = match &values {
            Values::Unset => true,
            Values::One(text) => colon && text.is_empty(),
            Values::Many { items, joined } => {
                let seamless = items.len() == 1
                    || (*joined && setting.quoted && self.scalar("IFS") == Some(b""));
                items.is_empty() || (colon && seamless && items.iter().all(Vec::is_empty))
            }
        };
        let operand = match setting {
            Setting { quoted: true, .. } => Setting::QUOTED,
            Setting {
                tilde: Tilde::Assigned,
                ..
            } => Setting {
                literal: Origin::Expanded,
                ..setting
            },
            _ => Setting {
                literal: Origin::Expanded,
                ..Setting::WORD
            },
        };
        match (sign, missing) {
            (b'-', true) | (b'+', false) => {
                // `"${name+$@}"` is one empty word even with no parameters.
                let saw_empty_list = buffer.saw_empty_list;
                self.expand_parts(word, operand, buffer)?;
                buffer.saw_empty_list = saw_empty_list;
                Ok(())
            }
            (b'=', true) => {
                let Subject::Variable(target) = subject else {
                    return Err(self.bad_expansion(format_args!(
                        "{}: cannot assign in this way",
                        subject.describe()
                    )));
                };
                let value = self.expand_whole(word, operand)?.into_text();
                self.assign(target, value, false)?;
                let values = self.values(subject)?;
                self.emit(values, setting, buffer)
            }
            (b'?', true) => {
                let message = match (word, colon) {
                    ([], true) => b"parameter null or not set".to_vec(),
                    ([], false) => b"parameter not set".to_vec(),
                    _ => self.expand_string(word)?,
                };
                self.complain(format_args!(
                    "{}: {}",
                    subject.describe().trim_start_matches('$'),
                    show(&message)
                ));
                Err(Flow::Unbound)
            }
            _ => self.emit(values, setting, buffer),
        }
    }

    fn emit(&mut self, values: Values, setting: Setting, buffer: &mut Buffer) -> ShellResult<()> {
        let origin = setting.result();
        let (items, joined) = match values {
            Values::Unset => return Ok(()),
            Values::One(text) => return self.push(buffer, origin, &text),
            Values::Many { items, joined } => (items, joined),
        };
        let separators = self.separators()?;
        let separate = buffer.splits
            && if setting.quoted {
                !joined
            } else {
                separators.first().is_empty()
            };
        let between = if joined || buffer.splits {
            separators.first()
        } else {
            b" "
        };
        buffer.saw_empty_list |= items.is_empty() && separate;
        self.charge(items.weight() + items.len() * OVERHEAD)?;
        for (index, item) in items.iter().enumerate() {
            match index {
                0 => {}
                _ if separate => buffer.mark(Origin::Boundary),
                _ => buffer.push(origin, between),
            }
            buffer.push(origin, item);
            if setting.quoted {
                buffer.keep_field();
            }
        }
        Ok(())
    }
}
