//! Filters on strings.

use jaq_core::ValT;

use crate::read;
use crate::value::{Outcome, Value, error};

pub const NOT_TEXT: &str = "is not a string";

pub fn both<'a>(filter: &str, left: &'a Value, right: &'a Value) -> Outcome<(&'a str, &'a str)> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Ok((left, right)),
        _ => Err(error(format_args!("{filter}() requires string inputs"))),
    }
}

pub fn from_json(input: Value) -> Outcome {
    let text = input.as_str("only strings can be parsed")?;
    read::single(text.as_bytes())
        .map_err(|message| error(format_args!("{message} (while parsing '{text}')")))
}

pub fn to_number(input: Value) -> Outcome {
    let parsed = if matches!(input, Value::String(_)) {
        from_json(input.clone())?
    } else {
        input.clone()
    };
    Some(parsed)
        .filter(|parsed| matches!(parsed, Value::Number(..)))
        .ok_or_else(|| input.fault("cannot be parsed as a number"))
}

pub fn explode(text: Value) -> Outcome {
    Ok(text
        .as_str(NOT_TEXT)?
        .chars()
        .map(|letter| Value::count(letter as usize))
        .collect())
}

pub fn implode(codes: Value) -> Outcome {
    let letter = |code: &Value| {
        if code.as_number()?.is_nan() {
            return Err(code.fault("cannot be imploded"));
        }
        Ok(char::from_u32(code.as_number()? as i64 as u32).unwrap_or(char::REPLACEMENT_CHARACTER))
    };
    codes
        .as_array("cannot be imploded")?
        .iter()
        .map(letter)
        .collect::<Outcome<String>>()
        .map(Value::from)
}

/// Anything that is not a string passes through.
pub fn trim(
    input: Value,
    part: Value,
    strip: for<'a> fn(&'a str, &str) -> Option<&'a str>,
) -> Value {
    match (&input, &part) {
        (Value::String(text), Value::String(part)) => {
            strip(text, part).map(Value::from).unwrap_or(input)
        }
        _ => input,
    }
}

pub fn split(text: Value, separator: Value) -> Outcome {
    both("split", &text, &separator)
        .map_err(|_| error("split input and separator must be strings"))?;
    text / separator
}

pub fn join(items: Value, separator: Value) -> Outcome {
    let mut text = String::new();
    for (index, item) in items.values().enumerate() {
        let item = item?;
        let item = if matches!(item, Value::Bool(_) | Value::Number(..)) {
            item.into_string()
        } else {
            item
        };
        for part in [&separator, &item]
            .into_iter()
            .skip(usize::from(index == 0))
        {
            match part {
                Value::Null => {}
                Value::String(part) => text.push_str(part),
                other => return Value::from(text) + other.clone(),
            }
        }
    }
    Ok(text.into())
}

pub fn indices(text: Value, part: Value) -> Outcome {
    let (text, part) = both("indices", &text, &part)?;
    // jq 1.7 counts these in bytes.
    let starts = (text.char_indices().map(|(at, _)| at))
        .filter(|&at| !part.is_empty() && text[at..].starts_with(part));
    Ok(starts.map(Value::count).collect())
}
