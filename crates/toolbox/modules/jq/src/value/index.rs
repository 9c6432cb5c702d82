//! Reading and updating the parts of a value, as the interpreter asks for them.

use std::mem::take;
use std::ops::Range;
use std::rc::Rc;

use jaq_core::path::Opt;
use jaq_core::{ValT, ValX};

use super::{Error, Object, Outcome, Value, error, number};

/// Assigning beyond this would fill the memory with nulls.
const MAX_INDEX: usize = 1 << 26;

type Bounds<'a> = jaq_core::val::Range<&'a Value>;
/// Gives the new value for an old one, or none to delete it.
type Update<'a, 'f> = &'f dyn Fn(Value) -> ValX<'a, Option<Value>, Value>;

pub fn bounds_of(slice: &Object) -> Bounds<'_> {
    slice.get("start")..slice.get("end")
}

/// The place of `index` in an array of `length`, where negative numbers count from the end.
pub fn position(index: f64, length: usize) -> Option<usize> {
    let index = index.trunc();
    Some(if index < 0.0 {
        index + length as f64
    } else {
        index
    })
    .filter(|index| *index >= 0.0)
    .map(|index| index as usize)
}

pub fn span(bounds: Bounds, length: usize) -> Outcome<Range<usize>> {
    let bound = |bound: Option<&Value>, default, round: fn(f64) -> f64| match bound {
        None | Some(Value::Null) => Ok(default),
        Some(Value::Number(index, _)) if index.is_nan() => Ok(default),
        Some(Value::Number(index, _)) => {
            Ok(position(round(*index), length).unwrap_or(0).min(length))
        }
        Some(_) => Err(error(
            "Start and end indices of an array slice must be numbers",
        )),
    };
    let start = bound(bounds.start, 0, f64::floor)?;
    Ok(start..bound(bounds.end, length, f64::ceil)?.max(start))
}

impl Value {
    pub(super) fn cannot_index(&self, index: &Value) -> Error {
        match index {
            Value::String(key) => error(format_args!(
                "Cannot index {} with string \"{key}\"",
                self.kind()
            )),
            _ => error(format_args!(
                "Cannot index {} with {}",
                self.kind(),
                index.kind()
            )),
        }
    }

    fn cannot_iterate(&self) -> Error {
        error(format_args!("Cannot iterate over {}", self.described()))
    }

    /// The key and value of each part, or the one error.
    fn parts(self) -> impl Iterator<Item = Outcome<(Value, Value)>> {
        let count = match &self {
            Value::Array(items) => items.len(),
            Value::Object(object) => object.len(),
            _ => 1,
        };
        (0..count).map(move |at| {
            let part = match &self {
                Value::Array(items) => items.get(at).map(|item| (Value::count(at), item.clone())),
                Value::Object(object) => object
                    .get_index(at)
                    .map(|(key, item)| (Value::String(key.clone()), item.clone())),
                _ => None,
            };
            part.ok_or_else(|| self.cannot_iterate())
        })
    }

    fn update_parts<'a>(self, opt: Opt, update: Update<'a, '_>) -> ValX<'a, Value> {
        match self {
            Value::Array(items) => Rc::unwrap_or_clone(items)
                .into_iter()
                .filter_map(|item| update(item).transpose())
                .collect(),
            Value::Object(old) => {
                let mut object = Object::default();
                for (key, item) in Rc::unwrap_or_clone(old) {
                    update(item)?.map(|item| object.insert(key, item));
                }
                Ok(object.into())
            }
            other => opt.fail(other, |other| other.cannot_iterate().into()),
        }
    }

    /// Null becomes an object or an array, whichever `index` needs.
    pub(super) fn update_part<'a>(
        self,
        index: &Value,
        opt: Opt,
        update: Update<'a, '_>,
    ) -> ValX<'a, Value> {
        match (self, index) {
            (Value::Null, Value::String(_) | Value::Number(..)) => {
                let Some(item) = update(Value::Null)? else {
                    return Ok(Value::Null);
                };
                let empty = if matches!(index, Value::String(_)) {
                    Object::default().into()
                } else {
                    Value::from(Vec::new())
                };
                empty.update_part(index, opt, &|_| Ok(Some(item.clone())))
            }
            (Value::Object(mut shared), Value::String(key)) => {
                let object = Rc::make_mut(&mut shared);
                match update(object.get_mut(key).map(take).unwrap_or_default())? {
                    Some(item) => object.insert(key.clone(), item),
                    None => object.shift_remove(key),
                };
                Ok(Value::Object(shared))
            }
            (Value::Array(mut shared), Value::Number(index, _)) => {
                let items = Rc::make_mut(&mut shared);
                let at = position(*index, items.len())
                    .ok_or_else(|| error("Out of bounds negative array index"))?;
                match update(items.get_mut(at).map(take).unwrap_or_default())? {
                    Some(_) if at > MAX_INDEX => return Err(error("Array index too large").into()),
                    Some(item) => {
                        items.resize(items.len().max(at + 1), Value::Null);
                        items[at] = item;
                    }
                    None if at < items.len() => drop(items.remove(at)),
                    None => {}
                }
                Ok(Value::Array(shared))
            }
            (whole @ (Value::Null | Value::Array(_)), Value::Object(slice)) => {
                whole.update_slice(bounds_of(slice), opt, update)
            }
            (other, _) => opt.fail(other, |other| other.cannot_index(index).into()),
        }
    }

    fn update_slice<'a>(self, bounds: Bounds, opt: Opt, update: Update<'a, '_>) -> ValX<'a, Value> {
        let mut items = match self {
            Value::Null => Vec::new(),
            Value::Array(items) => Rc::unwrap_or_clone(items),
            other => {
                return opt.fail(other, |other| {
                    error(format_args!(
                        "Cannot update field at object index of {}",
                        other.kind()
                    ))
                    .into()
                });
            }
        };
        let span = span(bounds, items.len())?;
        let after = items.split_off(span.end);
        match update(items.split_off(span.start).into())? {
            Some(Value::Array(new)) => items.extend_from_slice(&new),
            Some(_) => {
                return Err(error("A slice of an array can only be assigned another array").into());
            }
            None => {}
        }
        items.extend(after);
        Ok(items.into())
    }
}

impl ValT for Value {
    fn from_num(text: &str) -> Outcome {
        number::parse(text).ok_or_else(|| error(format_args!("Invalid numeric literal: {text}")))
    }

    fn from_map<I: IntoIterator<Item = (Value, Value)>>(entries: I) -> Outcome {
        let mut object = Object::default();
        for (key, value) in entries {
            let Value::String(key) = key else {
                return Err(error(format_args!(
                    "Cannot use {} as object key",
                    key.described()
                )));
            };
            object.insert(key, value);
        }
        Ok(object.into())
    }

    fn key_values(self) -> Box<dyn Iterator<Item = Outcome<(Value, Value)>>> {
        Box::new(self.parts())
    }

    fn values(self) -> Box<dyn Iterator<Item = Outcome>> {
        Box::new(self.parts().map(|part| part.map(|(_, value)| value)))
    }

    fn index(self, index: &Value) -> Outcome {
        let found = match (&self, index) {
            (Value::Object(object), Value::String(key)) => object.get(key),
            (Value::Array(items), Value::Number(index, _)) => {
                position(*index, items.len()).and_then(|at| items.get(at))
            }
            (Value::Null, Value::String(_) | Value::Number(..) | Value::Object(_)) => None,
            (Value::Array(_) | Value::String(_), Value::Object(slice)) => {
                return self.range(bounds_of(slice));
            }
            (Value::Array(items), Value::Array(run)) => {
                let starts =
                    (0..items.len()).filter(|&at| !run.is_empty() && items[at..].starts_with(run));
                return Ok(starts.map(Value::count).collect());
            }
            _ => return Err(self.cannot_index(index)),
        };
        Ok(found.cloned().unwrap_or_default())
    }

    fn range(self, bounds: Bounds) -> Outcome {
        match &self {
            Value::Null => Ok(self),
            Value::Array(items) => Ok(items[span(bounds, items.len())?].to_vec().into()),
            Value::String(text) => {
                let span = span(bounds, text.chars().count())?;
                Ok(text
                    .chars()
                    .skip(span.start)
                    .take(span.len())
                    .collect::<String>()
                    .into())
            }
            _ => Err(self.cannot_index(&Object::default().into())),
        }
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Value>>>(
        self,
        opt: Opt,
        update: impl Fn(Value) -> I,
    ) -> ValX<'a, Value> {
        self.update_parts(opt, &|old| update(old).next().transpose())
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Value>>>(
        self,
        index: &Value,
        opt: Opt,
        update: impl Fn(Value) -> I,
    ) -> ValX<'a, Value> {
        self.update_part(index, opt, &|old| update(old).next().transpose())
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Value>>>(
        self,
        bounds: Bounds,
        opt: Opt,
        update: impl Fn(Value) -> I,
    ) -> ValX<'a, Value> {
        self.update_slice(bounds, opt, &|old| update(old).next().transpose())
    }

    fn as_bool(&self) -> bool {
        !matches!(self, Value::Null | Value::Bool(false))
    }

    fn into_string(self) -> Value {
        match self {
            Value::String(_) => self,
            other => other.to_string().into(),
        }
    }
}
