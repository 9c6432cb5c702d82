//! From a name as written, through references and subscripts, to a variable or one of its elements.

use std::borrow::Cow;

use super::{Attributes, Key, Value, Variable};
use crate::flow::{Flow, ShellResult, recover};
use crate::state::Shell;
use crate::text::{Cut, as_name, show};

/// How many references may stand between a name and its variable, as in bash.
const REFERENCE_CHAIN: usize = 8;

/// Which part of a variable is meant.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Selector {
    Whole,
    /// `[@]`
    Each,
    /// `[*]`
    Joined,
    Key(Key),
}

#[derive(Clone)]
pub(crate) struct Target<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) selector: Selector,
    /// The scope, where it is not the innermost that has the name.
    pub(crate) level: Option<usize>,
}

impl<'a> Target<'a> {
    /// The variable of this very name, even if it is a reference.
    pub(crate) fn exactly(name: &'a str) -> Target<'a> {
        Target {
            name: name.into(),
            selector: Selector::Whole,
            level: None,
        }
    }

    pub(crate) fn into_owned(self) -> Target<'static> {
        Target {
            name: self.name.into_owned().into(),
            selector: self.selector,
            level: self.level,
        }
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self.selector, Selector::Each | Selector::Joined)
    }

    /// As a message names it.
    pub(crate) fn describe(&self) -> String {
        match &self.selector {
            Selector::Whole => self.name.to_string(),
            Selector::Each => format!("{}[@]", self.name),
            Selector::Joined => format!("{}[*]", self.name),
            Selector::Key(key) => format!("{}[{}]", self.name, show(&key.text())),
        }
    }
}

/// The index of the `]` that closes the `[` which `text` starts with.
pub(crate) fn subscript_end(text: &[u8]) -> Option<usize> {
    let (mut open, mut quote) = (0_usize, None);
    let mut bytes = text.iter().enumerate();
    while let Some((index, &byte)) = bytes.next() {
        match (byte, quote) {
            (b'\\', None | Some(b'"')) => drop(bytes.next()),
            (b'\'' | b'"', None) => quote = Some(byte),
            (b'[', None) => open += 1,
            (b']', None) if open <= 1 => return Some(index),
            (b']', None) => open -= 1,
            _ if quote == Some(byte) => quote = None,
            _ => {}
        }
    }
    None
}

/// The pieces of `name` or `name[subscript]`.
pub(crate) fn split_subscript(text: &[u8]) -> Option<(&str, Option<&[u8]>)> {
    let Some(open) = memchr::memchr(b'[', text) else {
        return Some((as_name(text)?, None));
    };
    let close = open + subscript_end(text.after(open))?;
    let whole = close + 1 == text.len() && close > open + 1;
    whole.then_some((
        as_name(text.before(open))?,
        Some(text.between(open + 1, close)),
    ))
}

impl Shell {
    /// The variable of this very name.
    pub(crate) fn variable(&self, name: &str) -> Option<Cow<'_, Variable>> {
        match self.scopes.find(name) {
            Some((_, variable)) => Some(Cow::Borrowed(variable)),
            None => self.dynamic_variable(name).map(Cow::Owned),
        }
    }

    pub(crate) fn lookup(&self, target: &Target<'_>) -> Option<Cow<'_, Variable>> {
        match target.level {
            Some(level) => self.scopes.at(level, &target.name).map(Cow::Borrowed),
            None => self.variable(&target.name),
        }
    }

    /// The value of a variable that steers the shell, such as `IFS`.
    pub(crate) fn scalar(&self, name: &str) -> Option<&[u8]> {
        self.scopes.find(name)?.1.first()
    }

    /// What the reference of this name refers to.
    pub(crate) fn referent(&self, name: &str) -> Option<&[u8]> {
        referent_of(self.scopes.find(name)?.1)
    }

    /// What a name stands for, references followed.
    pub(crate) fn target<'a>(&mut self, name: &'a str) -> ShellResult<Target<'a>> {
        let mut target = Target::exactly(name);
        for _ in 0..=REFERENCE_CHAIN {
            let found = self
                .scopes
                .find_from(target.level.unwrap_or(self.scopes.top()), &target.name);
            let Some(text) = found
                .and_then(|(_, variable)| referent_of(variable))
                .map(<[u8]>::to_vec)
            else {
                return Ok(target);
            };
            match split_subscript(&text) {
                // A local that refers to its own name means the global.
                Some((next, None)) if next == target.name => target.level = Some(0),
                Some((next, None)) => target = Target::exactly(next).into_owned(),
                Some((next, Some(subscript))) => {
                    self.check_stack()?;
                    let selector = self.selector(next, subscript)?;
                    return Ok(Target {
                        selector,
                        ..Target::exactly(next).into_owned()
                    });
                }
                None => {
                    return Err(self.abort(format_args!("{}: invalid variable name", show(&text))));
                }
            }
        }
        self.complain(format_args!("warning: {name}: circular name reference"));
        Ok(Target::exactly(""))
    }

    /// What `name` or `name[subscript]` stands for, or `None` if the text is neither.
    pub(crate) fn parse_target<'a>(&mut self, text: &'a [u8]) -> ShellResult<Option<Target<'a>>> {
        let Some((name, subscript)) = split_subscript(text) else {
            return Ok(None);
        };
        let mut target = self.target(name)?;
        if let Some(subscript) = subscript {
            if target.selector != Selector::Whole {
                return Ok(None);
            }
            target.selector = self.selector(&target.name, subscript)?;
        }
        Ok(Some(target))
    }

    /// The element of `name[key]` if there is one under the key just as it stands. A key that came
    /// from an expansion is then not expanded again.
    pub(crate) fn element_named<'a>(&self, text: &'a [u8]) -> Option<Target<'a>> {
        let open = memchr::memchr(b'[', text)?;
        let (name, key) = (
            as_name(text.before(open))?,
            text.after(open + 1).strip_suffix(b"]")?,
        );
        let key = Key::Name(key.to_vec());
        self.scopes.find(name)?.1.element(&key)?;
        Some(Target {
            selector: Selector::Key(key),
            ..Target::exactly(name)
        })
    }

    /// Like [`Shell::parse_target`], for a builtin that is to assign.
    pub(crate) fn required_target<'a>(
        &mut self,
        builtin: &str,
        text: &'a [u8],
    ) -> ShellResult<Target<'a>> {
        self.parse_target(text)?
            .ok_or_else(|| self.not_an_identifier(builtin, text))
    }

    pub(crate) fn not_an_identifier(&self, builtin: &str, text: &[u8]) -> Flow {
        self.abort(format_args!(
            "{builtin}: `{}': not a valid identifier",
            show(text)
        ))
    }

    /// Expands and evaluates a subscript that arrives as text.
    pub(crate) fn selector(&mut self, name: &str, subscript: &[u8]) -> ShellResult<Selector> {
        Ok(match subscript {
            b"@" => Selector::Each,
            b"*" => Selector::Joined,
            _ => {
                let expanded = self.expand_text(subscript)?;
                Selector::Key(self.key(name, expanded)?)
            }
        })
    }

    /// The key that an expanded subscript is, for this variable.
    pub(crate) fn key(&mut self, name: &str, subscript: Vec<u8>) -> ShellResult<Key> {
        if self
            .scopes
            .find(name)
            .is_some_and(|(_, variable)| variable.is_associative())
        {
            Ok(Key::Name(subscript))
        } else {
            // In bash, a malformed subscript is the end of the shell.
            recover(self.evaluate(&subscript))?
                .map(Key::Index)
                .ok_or(Flow::Exit(1))
        }
    }

    /// The one string at the target, lent to `read`.
    pub(crate) fn with_value<R>(
        &self,
        target: &Target<'_>,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Option<R> {
        let variable = self.lookup(target)?;
        match &target.selector {
            Selector::Key(key) => {
                if matches!(key, Key::Index(..0)) && variable.place(key).is_none() {
                    self.complain(format_args!("{}: bad array subscript", target.name));
                }
                variable.element(key).map(read)
            }
            _ => variable.first().map(read),
        }
    }

    /// A copy of the one string at the target.
    pub(crate) fn value(&mut self, target: &Target<'_>) -> ShellResult<Option<Vec<u8>>> {
        let value = self.with_value(target, <[u8]>::to_vec);
        self.charge(value.as_ref().map_or(0, Vec::len))?;
        Ok(value)
    }

    /// `test -v`
    pub(crate) fn is_set(&mut self, text: &[u8]) -> ShellResult<bool> {
        if let Some(number) = crate::text::digits::<usize>(text) {
            return Ok(number <= self.parameters.list().len());
        }
        let Some(target) = self.parse_target(text)? else {
            return Ok(false);
        };
        Ok(match self.lookup(&target) {
            Some(variable) if target.is_list() && variable.is_associative() => variable
                .element(&Key::Name(
                    text.between(text.len() - 2, text.len() - 1).to_vec(),
                ))
                .is_some(),
            Some(variable) if target.is_list() => variable.len() > 0,
            _ => self.with_value(&target, |_| ()).is_some(),
        })
    }
}

fn referent_of(variable: &Variable) -> Option<&[u8]> {
    match &variable.value {
        Value::Scalar(text) if variable.is(Attributes::REFERENCE) && !text.is_empty() => Some(text),
        _ => None,
    }
}
