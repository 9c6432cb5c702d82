//! Reading and assigning variables, fields and elements.

use std::rc::Rc;

use toolbox_common::{Failure, Result};

use super::Machine;
use super::execute::calculate;
use crate::array::{Array, Key};
use crate::code::{Arithmetic, Target, Variable};
use crate::value::Value;
use crate::{fatal, variables as var};

/// A [`Target`] whose operands have been taken off the stack.
#[derive(Clone)]
pub enum Place {
    Variable(Variable),
    Field(usize),
    Element(Array, Key),
}

#[inline]
pub fn scalar(value: &mut Value) -> Result<&mut Value> {
    match value {
        Value::Array(_) => Err(fatal("attempt to use an array in a scalar context")),
        _ => Ok(value),
    }
}

/// The array in `value`, which becomes one if it is unset.
pub fn as_array(value: &mut Value) -> Result<Array> {
    if matches!(value, Value::Unset) {
        *value = Value::Array(Array::default());
    }
    match value {
        Value::Array(array) => Ok(array.clone()),
        _ => Err(fatal("attempt to use a scalar as an array")),
    }
}

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn slot(&self, variable: Variable) -> usize {
        match variable {
            Variable::Global(slot) | Variable::Watched(slot) => slot as usize,
            Variable::Local(index) => self.base + index as usize,
        }
    }

    /// The slot that an unset parameter stands for, or else `slot` itself.
    fn linked(&self, slot: usize) -> usize {
        match self.stack[slot] {
            Value::Link(origin) if matches!(self.stack[origin], Value::Unset | Value::Array(_)) => {
                origin
            }
            _ => slot,
        }
    }

    pub(super) fn pass(&self, slot: usize) -> Value {
        let slot = self.linked(slot);
        match &self.stack[slot] {
            Value::Unset => Value::Link(slot),
            value => value.clone(),
        }
    }

    pub(super) fn array_in(&mut self, slot: usize) -> Result<Array> {
        let slot = self.linked(slot);
        if let Value::ElementLink(link) = &self.stack[slot] {
            self.stack[slot] = Value::Array(link.0.with(link.1.clone(), as_array)?);
        }
        as_array(&mut self.stack[slot]).map_err(|_| self.misuse(slot, "scalar", "as an array"))
    }

    #[inline(never)]
    pub(super) fn scalar_in(&self, slot: usize) -> Result<Value> {
        match &self.stack[slot] {
            Value::Array(_) => Err(self.misuse(slot, "array", "in a scalar context")),
            Value::Link(_) | Value::ElementLink(_) => Ok(Value::Unset),
            value => Ok(value.clone()),
        }
    }

    #[cold]
    fn misuse(&self, slot: usize, kind: &str, how: &str) -> Failure {
        match self.program.globals.get(slot) {
            Some(name) => fatal(format_args!("attempt to use {kind} `{name}' {how}")),
            None => fatal(format_args!(
                "attempt to use a function's {kind} parameter {how}"
            )),
        }
    }

    #[inline(always)]
    pub(super) fn pop_field_index(&mut self) -> Result<usize> {
        match self.pop_number() {
            index if index > -1.0 => Ok(index as usize),
            index => Err(fatal(format_args!(
                "attempt to access field {}",
                index as i64
            ))),
        }
    }

    pub(super) fn pop_element(&mut self) -> Result<(Array, Key)> {
        let key = Key::of(self.pop(), &self.conversion);
        match self.pop() {
            Value::Array(array) => Ok((array, key)),
            mut other => Ok((as_array(&mut other)?, key)),
        }
    }

    #[inline]
    pub(super) fn pop_place(&mut self, target: Target) -> Result<Place> {
        match target {
            Target::Variable(variable) => Ok(Place::Variable(variable)),
            Target::Field => self.pop_field_index().map(Place::Field),
            Target::Element => self
                .pop_element()
                .map(|(array, key)| Place::Element(array, key)),
        }
    }

    pub(super) fn get_variable(&mut self, variable: Variable) -> Result<Value> {
        match self.slot(variable) {
            var::NF => Ok(Value::count(self.record.count())),
            slot => self.scalar_in(slot),
        }
    }

    pub(super) fn get(&mut self, place: &Place) -> Result<Value> {
        match place {
            Place::Variable(variable) => self.get_variable(*variable),
            Place::Field(index) => Ok(self.record.get(*index, &self.conversion)),
            Place::Element(array, key) => {
                array.with(key.clone(), |element| scalar(element).cloned())
            }
        }
    }

    #[inline]
    pub(super) fn set(&mut self, place: Place, value: Value) -> Result<()> {
        match place {
            Place::Variable(Variable::Watched(slot)) => self.set_watched(slot as usize, value),
            Place::Variable(variable) => {
                let slot = self.slot(variable);
                if matches!(self.stack[slot], Value::Array(_)) {
                    return Err(self.misuse(slot, "array", "in a scalar context"));
                }
                self.stack[slot] = value;
                Ok(())
            }
            Place::Field(index) => self.record.set(index, value, &self.conversion),
            Place::Element(array, key) => array.with(key, |element| {
                scalar(element).map(|element| *element = value)
            }),
        }
    }

    /// Applies `operator` with `right`, or else the value on the stack. Returns the old and new number.
    #[inline(never)]
    pub(super) fn update(
        &mut self,
        target: Target,
        operator: Arithmetic,
        right: Option<f64>,
    ) -> Result<(f64, f64)> {
        let place = self.pop_place(target)?;
        let right = right.unwrap_or_else(|| self.pop_number());
        if let Place::Element(array, key) = place {
            return array.with(key, |element| {
                let before = scalar(element)?.number();
                let after = calculate(operator, before, right)?;
                *element = Value::Number(after);
                Ok((before, after))
            });
        }
        let before = self.get(&place)?.number();
        let after = calculate(operator, before, right)?;
        self.set(place, Value::Number(after))?;
        Ok((before, after))
    }

    /// Pops `count` values onto the end of a variable's text.
    pub(super) fn append(&mut self, slot: usize, count: usize) -> Result<()> {
        let mut buffer = match self.scalar_in(slot)? {
            Value::Buffer(buffer) => buffer,
            other => Rc::new(self.bytes(&other).into_owned()),
        };
        self.stack[slot] = Value::Unset;
        let text = Rc::make_mut(&mut buffer);
        for part in self.stack.drain(self.stack.len() - count..) {
            part.push_to(text, &self.conversion);
        }
        self.stack[slot] = Value::Buffer(buffer);
        Ok(())
    }
}
