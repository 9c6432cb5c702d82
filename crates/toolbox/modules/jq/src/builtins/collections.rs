//! Filters on arrays and objects.

use std::cmp::Ordering;

use jaq_core::ValT;

use crate::value::{Outcome, Value, error};

const UNSORTABLE: &str = "cannot be sorted, as it is not an array";

pub fn length(input: Value) -> Outcome {
    Ok(Value::count(match &input {
        Value::Null => 0,
        Value::Bool(_) => return Err(input.fault("has no length")),
        Value::Number(number, _) => return Ok(number.abs().into()),
        Value::String(text) => text.chars().count(),
        Value::Array(items) => items.len(),
        Value::Object(object) => object.len(),
    }))
}

pub fn keys(input: Value) -> Outcome {
    input
        .clone()
        .key_values()
        .map(|part| {
            part.map(|(key, _)| key)
                .map_err(|_| input.fault("has no keys"))
        })
        .collect()
}

pub fn has(input: Value, key: Value) -> Outcome {
    Ok(Value::Bool(match (&input, &key) {
        (Value::Null, _) => false,
        (Value::Object(object), Value::String(key)) => object.contains_key(key),
        (Value::Array(items), Value::Number(index, _)) => (0.0..items.len() as f64).contains(index),
        _ => {
            return Err(error(format_args!(
                "Cannot check whether {} has a {} key",
                input.kind(),
                key.kind()
            )));
        }
    }))
}

pub fn contains(whole: Value, part: Value) -> Outcome {
    fn holds(whole: &Value, part: &Value) -> bool {
        match (whole, part) {
            (Value::Object(whole), Value::Object(part)) => part
                .iter()
                .all(|(key, part)| whole.get(key).is_some_and(|whole| holds(whole, part))),
            (Value::Array(whole), Value::Array(part)) => part
                .iter()
                .all(|part| whole.iter().any(|whole| holds(whole, part))),
            (Value::String(whole), Value::String(part)) => whole.contains(&**part),
            _ => whole == part,
        }
    }
    if whole.kind() != part.kind() {
        return Err(whole.fault(&format!(
            "and {} cannot have their containment checked",
            part.described()
        )));
    }
    Ok(holds(&whole, &part).into())
}

pub fn add(input: Value) -> Outcome {
    let mut items: Vec<Value> = input.values().collect::<Outcome<_>>()?;
    items.retain(|item| !matches!(item, Value::Null));
    // Adding strings one by one would take quadratic time.
    if !items.is_empty() && items.iter().all(|item| matches!(item, Value::String(_))) {
        return Ok(items.iter().map(Value::text).collect::<String>().into());
    }
    items
        .into_iter()
        .try_fold(Value::Null, |sum, item| sum + item)
}

pub fn reverse(input: Value) -> Outcome {
    match &input {
        _ if length(input.clone())? == Value::count(0) => Ok(Vec::new().into()),
        Value::String(text) => Ok(text.chars().rev().collect::<String>().into()),
        _ => Ok(input
            .as_array("cannot be reversed")?
            .iter()
            .rev()
            .cloned()
            .collect()),
    }
}

/// The places of `keys` in ascending order. Equal keys keep their order.
fn ranking(keys: &[Value]) -> Vec<usize> {
    let mut places: Vec<usize> = (0..keys.len()).collect();
    places.sort_by(|&left, &right| keys[left].order(&keys[right]));
    places
}

pub fn sort(input: Value) -> Outcome {
    let items = input.as_array(UNSORTABLE)?;
    Ok(ranking(items)
        .into_iter()
        .map(|at| items[at].clone())
        .collect())
}

/// `keys` holds the key of each item, here and below.
pub fn group_by(items: Value, keys: Value) -> Outcome {
    let (items, keys) = (items.as_array(UNSORTABLE)?, keys.as_array(UNSORTABLE)?);
    let group = |places: &[usize]| {
        places
            .iter()
            .filter_map(|&at| items.get(at).cloned())
            .collect()
    };
    Ok(ranking(keys)
        .chunk_by(|&left, &right| keys[left] == keys[right])
        .map(group)
        .collect())
}

pub fn extreme(items: Value, keys: Value, is_greatest: bool) -> Outcome {
    let pairs = items
        .as_array(UNSORTABLE)?
        .iter()
        .zip(keys.as_array(UNSORTABLE)?);
    let best = pairs.reduce(|best, next| {
        if next.1.order(best.1).is_ge() == is_greatest {
            next
        } else {
            best
        }
    });
    Ok(best.map(|(item, _)| item.clone()).unwrap_or_default())
}

pub fn search(items: Value, wanted: Value) -> Outcome {
    let items = items.as_array("cannot be searched from")?;
    // Of equal items the standard search may pick another than jq's.
    let (mut start, mut end) = (0, items.len());
    while start < end {
        let middle = (start + end - 1) / 2;
        match items[middle].order(&wanted) {
            Ordering::Equal => return Ok(Value::count(middle)),
            Ordering::Less => start = middle + 1,
            Ordering::Greater => end = middle,
        }
    }
    Ok((-1.0 - start as f64).into())
}
