//! Giving variables values, and taking them away.

use pinfold_syntax::{Assigned, Assignment, Element};

use super::{Array, Attributes, Key, Selector, Target, Value, Variable, split_subscript};
use crate::flow::{Flow, ShellResult};
use crate::options::Flag;
use crate::quote;
use crate::state::Shell;
use crate::text::{decimal, show};

/// An element of `name=(...)`, expanded.
#[derive(Clone)]
pub(crate) struct Item {
    key: Option<Vec<u8>>,
    append: bool,
    value: Vec<u8>,
}

impl Item {
    pub(crate) fn plain(value: Vec<u8>) -> Item {
        Item {
            key: None,
            append: false,
            value,
        }
    }
}

impl Shell {
    /// The level to write the target at, and its attributes, unless it cannot be written.
    pub(crate) fn writable(&mut self, target: &Target<'_>) -> ShellResult<(usize, Attributes)> {
        let name = &*target.name;
        let found = match target.level {
            Some(level) => self
                .scopes
                .at(level, name)
                .map(|variable| (level, variable)),
            None => self.scopes.find(name),
        };
        let (level, attributes) = match found {
            Some((level, variable)) => (level, variable.attributes),
            None => (target.level.unwrap_or(0), self.dynamic_attributes(name)),
        };
        if attributes.has(Attributes::READONLY) {
            return Err(self.abort(format_args!("{name}: readonly variable")));
        }
        // A circular reference, which has been reported.
        if name.is_empty() {
            Err(Flow::Abort)
        } else {
            Ok((level, attributes))
        }
    }

    /// Assigns to the variable of this name, or to what it refers to.
    pub(crate) fn set(&mut self, name: &str, value: Vec<u8>) -> ShellResult<()> {
        let target = self.target(name)?;
        self.assign(&target, value, false)
    }

    pub(crate) fn assign(
        &mut self,
        target: &Target<'_>,
        mut value: Vec<u8>,
        mut append: bool,
    ) -> ShellResult<()> {
        let (level, attributes) = self.writable(target)?;
        let key = self.key_to_assign(target)?;
        if attributes.has(Attributes::REFERENCE) {
            if split_subscript(&value).is_none() {
                return Err(self.abort(format_args!("`{}': not a valid identifier", show(&value))));
            }
        } else if attributes.has(Attributes::INTEGER) {
            let old = if std::mem::take(&mut append) {
                self.value(target)?
            } else {
                None
            };
            let old = self.evaluate(&old.unwrap_or_default())?;
            value = decimal(old.wrapping_add(self.evaluate(&value)?));
        } else if attributes.has(Attributes::UPPER) {
            value = self.encoding().change_case(&value, true);
        } else if attributes.has(Attributes::LOWER) {
            value = self.encoding().change_case(&value, false);
        }
        if level == 0 && self.assign_dynamic(&target.name, &value)? {
            return Ok(());
        }
        if target.name == "OPTIND" {
            self.getopts.reset();
        }
        let export = self.has(Flag::Allexport);
        self.scopes
            .modify(&self.cx, level, &target.name, |variable| {
                match (&mut variable.value, key) {
                    (Value::Array(array), None) => array.set(array.first_key(), value, append),
                    (_, Some(key)) => {
                        variable.as_array(false, |array| array.set(key, value, append))
                    }
                    (Value::Scalar(text), None) if append => text.extend(value),
                    (old, None) => *old = Value::Scalar(value),
                }
                if export && variable.array().is_none() {
                    variable.attributes.set(Attributes::EXPORT, true);
                }
            })?;
        Ok(())
    }

    fn key_to_assign(&self, target: &Target<'_>) -> ShellResult<Option<Key>> {
        let named = |name: &[u8]| {
            self.lookup(target)
                .filter(|found| found.is_associative())
                .map(|_| Key::Name(name.to_vec()))
        };
        let key = match &target.selector {
            Selector::Whole => return Ok(None),
            Selector::Each => named(b"@"),
            Selector::Joined => named(b"*"),
            Selector::Key(Key::Name(name)) if name.is_empty() => None,
            Selector::Key(key @ Key::Index(..0)) => {
                self.lookup(target).and_then(|found| found.place(key))
            }
            Selector::Key(key) => Some(key.clone()),
        };
        key.map(Some)
            .ok_or_else(|| self.abort(format_args!("{}: bad array subscript", target.describe())))
    }

    /// Runs `name=value`, `name[index]=value` or `name=(...)`.
    pub(crate) fn run_assignment(&mut self, assignment: &Assignment) -> ShellResult<()> {
        let mut target = self.target(&assignment.name)?;
        let word = match &assignment.value {
            Assigned::Scalar(word) => word,
            Assigned::Array(elements) => {
                self.trace(|| assignment.text.to_vec())?;
                if assignment.index.is_some() {
                    return Err(self.abort(format_args!(
                        "{}: cannot assign list to array member",
                        assignment.name
                    )));
                }
                let associative = self
                    .lookup(&target)
                    .is_some_and(|variable| variable.is_associative());
                let items = self.expand_elements(elements, associative)?;
                return self.assign_array(&target, items, assignment.append);
            }
        };
        let value = self.expand_assigned(&word.parts)?;
        self.trace_assignment(assignment, &value)?;
        if let Some(index) = &assignment.index {
            if target.selector != Selector::Whole {
                return Err(self.abort(format_args!(
                    "`{}': not a valid identifier",
                    target.describe()
                )));
            }
            target.selector = match &*index.text {
                b"" => Selector::Key(Key::Name(Vec::new())),
                b"@" => Selector::Each,
                b"*" => Selector::Joined,
                _ => Selector::Key(self.expand_key(&target.name, &index.parts)?),
            };
        }
        self.assign(&target, value, assignment.append)
    }

    pub(crate) fn trace_assignment(
        &mut self,
        assignment: &Assignment,
        value: &[u8],
    ) -> ShellResult<()> {
        self.trace(|| {
            let index = assignment
                .index
                .as_ref()
                .map(|index| [b"[", &*index.text, b"]"].concat());
            let sign: &[u8] = if assignment.append { b"+=" } else { b"=" };
            let value = if value.is_empty() {
                Vec::new()
            } else {
                quote::traced(value)
            };
            [
                assignment.name.as_bytes(),
                &index.unwrap_or_default(),
                sign,
                &value,
            ]
            .concat()
        })
    }

    pub(crate) fn expand_elements(
        &mut self,
        elements: &[Element],
        associative: bool,
    ) -> ShellResult<Vec<Item>> {
        let mut items = Vec::new();
        for element in elements {
            match &element.key {
                Some(key) => items.push(Item {
                    key: Some(self.expand_without_tilde(&key.parts)?),
                    append: element.append,
                    value: if associative {
                        self.expand_without_tilde(&element.value.parts)?
                    } else {
                        self.expand_assigned(&element.value.parts)?
                    },
                }),
                None if associative => {
                    items.push(Item::plain(self.expand_string(&element.value.parts)?))
                }
                None => {
                    let mut fields = Vec::new();
                    self.expand_word(&element.value, &mut fields)?;
                    items.extend(fields.into_iter().map(Item::plain));
                }
            }
        }
        Ok(items)
    }

    /// Replaces an array's elements, or adds to them.
    pub(crate) fn assign_array(
        &mut self,
        target: &Target<'_>,
        items: Vec<Item>,
        append: bool,
    ) -> ShellResult<()> {
        if target.selector != Selector::Whole {
            return Err(self.abort(format_args!(
                "`{}': not a valid identifier",
                target.describe()
            )));
        }
        let (level, _) = self.writable(target)?;
        let (mut associative, mut next) = (false, 0);
        self.scopes
            .modify(&self.cx, level, &target.name, |variable| {
                variable.attributes.set(Attributes::REFERENCE, false);
                variable.as_array(false, |array| {
                    if !append {
                        *array = Array::new(array.associative);
                    }
                    array.hollow = false;
                    (associative, next) = (array.associative, array.end());
                });
            })?;
        let pairs = associative && items.first().is_some_and(|item| item.key.is_none());
        let mut target = Target {
            name: (&*target.name).into(),
            selector: Selector::Whole,
            level: Some(level),
        };
        let mut items = items.into_iter();
        while let Some(Item {
            key,
            append,
            mut value,
        }) = items.next()
        {
            let key = match key {
                None if pairs => Key::Name(std::mem::replace(
                    &mut value,
                    items.next().map(|item| item.value).unwrap_or_default(),
                )),
                None if associative => {
                    self.complain(format_args!(
                        "{}: {}: must use subscript when assigning associative array",
                        target.name,
                        show(&value)
                    ));
                    continue;
                }
                None => Key::Index(next),
                Some(name) if associative => Key::Name(name),
                Some(index) => Key::Index(self.evaluate(&index)?),
            };
            target.selector = Selector::Key(key);
            let Ok(Some(key)) = self.key_to_assign(&target) else {
                continue;
            };
            if let Key::Index(index) = key {
                next = index.saturating_add(1);
            }
            self.assign(&target, value, append)?;
        }
        Ok(())
    }

    /// Makes the variable an indexed array of these values.
    pub(crate) fn set_array(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = Vec<u8>>,
    ) -> ShellResult<()> {
        let target = self.target(name)?;
        if self
            .lookup(&target)
            .is_some_and(|variable| variable.is_associative())
        {
            return Err(self.abort(format_args!("{name}: not an indexed array")));
        }
        self.assign_array(
            &target,
            values.into_iter().map(Item::plain).collect(),
            false,
        )
    }

    pub(crate) fn unset(&mut self, target: &Target<'_>) -> ShellResult<()> {
        let name = &*target.name;
        if self
            .lookup(target)
            .is_some_and(|variable| variable.is(Attributes::READONLY))
        {
            return Err(self.abort(format_args!(
                "unset: {name}: cannot unset: readonly variable"
            )));
        }
        let Some((level, variable)) = self
            .scopes
            .find_from(target.level.unwrap_or(self.scopes.top()), name)
        else {
            self.dynamic.forget(name);
            return Ok(());
        };
        let key = match (&target.selector, variable.array()) {
            (Selector::Whole, _) | (Selector::Key(Key::Index(0)), None) => {
                if name == "OPTIND" {
                    self.getopts.reset();
                }
                // A function's own local stays local.
                if self.scopes.function_level() == Some(level) {
                    return Ok(self
                        .scopes
                        .put(&self.cx, level, name, Variable::default())?);
                }
                return Ok(self.scopes.remove(&self.cx, level, name)?);
            }
            (_, None) if !variable.is_assigned() => return Ok(()),
            (_, None) => {
                return Err(self.abort(format_args!("unset: {name}: not an array variable")));
            }
            (Selector::Each | Selector::Joined, Some(array)) if !array.associative => None,
            _ => self.key_to_assign(target)?,
        };
        Ok(self.scopes.modify(&self.cx, level, name, |variable| {
            variable.as_array(false, |array| match key {
                Some(key) => array.remove(&key),
                None => *array = Array::new(false),
            });
        })?)
    }
}
