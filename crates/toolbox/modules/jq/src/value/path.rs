//! Paths: lists of keys, indices and slices that lead into a value.

use std::rc::Rc;

use jaq_core::path::Opt;
use jaq_core::{ValT, ValX};

use super::index::{bounds_of, position, span};
use super::{Outcome, Value, error};
use crate::read::MAX_DEPTH;

pub fn steps(path: &Value) -> Outcome<&[Value]> {
    match path {
        Value::Array(steps) if steps.len() > MAX_DEPTH => Err(error("Path too deep")),
        Value::Array(steps) => Ok(steps),
        _ => Err(error("Path must be specified as an array")),
    }
}

pub fn get(value: Value, path: &[Value]) -> Outcome {
    path.iter().try_fold(value, Value::index)
}

pub fn set<'a>(value: Value, path: &[Value], new: &Value) -> ValX<'a, Value> {
    match path.split_first() {
        Some((step, rest)) => {
            value.update_part(step, Opt::Essential, &|old| set(old, rest, new).map(Some))
        }
        None => Ok(new.clone()),
    }
}

/// Deletes all the paths at once, so that each index means what it did before any was deleted.
pub fn delete<'a>(mut value: Value, paths: &[&[Value]]) -> ValX<'a, Value> {
    if matches!(value, Value::Null) || paths.iter().any(|path| path.is_empty()) {
        return Ok(Value::Null);
    }
    let mut doomed = Vec::new();
    for group in paths.chunk_by(|left, right| left[0] == right[0]) {
        let (step, rests): (_, Vec<&[Value]>) =
            (&group[0][0], group.iter().map(|path| &path[1..]).collect());
        if rests.iter().any(|rest| rest.is_empty()) {
            doomed.push(step);
        } else if !matches!(value.clone().index(step)?, Value::Null) {
            value =
                value.update_part(step, Opt::Essential, &|old| delete(old, &rests).map(Some))?;
        }
    }
    Ok(delete_parts(value, &doomed)?)
}

fn delete_parts(mut value: Value, steps: &[&Value]) -> Outcome {
    let count = match &value {
        Value::Array(items) => items.len(),
        Value::Object(object) => object.len(),
        _ => 0,
    };
    let mut is_kept = vec![true; count];
    for &step in steps {
        let one = |at: Option<usize>| at.filter(|&at| at < count).map_or(0..0, |at| at..at + 1);
        let doomed = match (&value, step) {
            (Value::Object(object), Value::String(key)) => one(object.get_index_of(key)),
            (Value::Array(_), Value::Number(index, _)) => one(position(*index, count)),
            (Value::Array(_), Value::Object(slice)) => span(bounds_of(slice), count)?,
            _ => return Err(value.cannot_index(step)),
        };
        is_kept[doomed].fill(false);
    }
    let mut is_kept = is_kept.into_iter();
    match &mut value {
        Value::Array(items) => Rc::make_mut(items).retain(|_| is_kept.next() == Some(true)),
        Value::Object(object) => Rc::make_mut(object).retain(|_, _| is_kept.next() == Some(true)),
        _ => {}
    }
    Ok(value)
}

/// What `tostream` gives: `[path, leaf]` for each leaf, and `[path]` after the last part of anything.
pub fn events(value: &Value) -> Vec<Value> {
    fn visit(value: &Value, path: &mut Vec<Value>, events: &mut Vec<Value>) {
        let mut last = None;
        for (key, part) in value.clone().key_values().flatten() {
            path.push(key);
            visit(&part, path, events);
            last = path.pop();
        }
        events.push(match last {
            Some(key) => vec![path.iter().cloned().chain([key]).collect()].into(),
            None => vec![path.clone().into(), value.clone()].into(),
        });
    }
    let mut events = Vec::new();
    visit(value, &mut Vec::new(), &mut events);
    events
}
