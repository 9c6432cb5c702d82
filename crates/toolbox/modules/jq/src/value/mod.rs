//! JSON values, and their order.

mod arithmetic;
mod index;
pub mod number;
pub mod path;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use toolbox_common::lossy;

use crate::write::Style;

pub type Object = IndexMap<Rc<str>, Value, FxBuildHasher>;
pub type Error = jaq_core::Error<Value>;
pub type Outcome<T = Value> = Result<T, Error>;

/// The most of a value that an error shows.
const SHOWN_BYTES: usize = 14;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// With the digits that it was written with, if printing the double would not give them.
    Number(f64, Option<Rc<str>>),
    String(Rc<str>),
    Array(Rc<Vec<Value>>),
    Object(Rc<Object>),
}

#[cold]
pub fn error(message: impl Display) -> Error {
    Error::str(message)
}

pub fn sorted_entries(object: &Object) -> Vec<(&str, &Value)> {
    let mut entries: Vec<_> = object.iter().map(|(key, value)| (&**key, value)).collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    entries
}

impl Value {
    pub fn count(count: usize) -> Value {
        Value::from(count as f64)
    }

    pub fn lossy(bytes: &[u8]) -> Value {
        Value::String(lossy(bytes).into())
    }

    pub fn object<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
        let mut object = Object::default();
        for (key, value) in entries {
            object.insert(key.into(), value);
        }
        object.into()
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(..) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        }
    }

    /// A string itself, and anything else as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Value::String(text) => Cow::Borrowed(text),
            other => Cow::Owned(other.to_string()),
        }
    }

    /// The kind and the start of the value, as errors show it: `string ("abc")`.
    pub fn described(&self) -> String {
        let json = self.to_string();
        match json.len() > SHOWN_BYTES {
            true => format!(
                "{} ({}...)",
                self.kind(),
                &json[..json.floor_char_boundary(SHOWN_BYTES - 3)]
            ),
            false => format!("{} ({json})", self.kind()),
        }
    }

    /// An error that describes the value, and goes on with `complaint`.
    #[cold]
    pub fn fault(&self, complaint: &str) -> Error {
        error(format_args!("{} {complaint}", self.described()))
    }

    pub fn as_number(&self) -> Outcome<f64> {
        match self {
            Value::Number(number, _) => Ok(*number),
            other => Err(other.fault("number required")),
        }
    }

    pub fn as_str(&self, complaint: &str) -> Outcome<&str> {
        match self {
            Value::String(text) => Ok(text),
            other => Err(other.fault(complaint)),
        }
    }

    pub fn as_array(&self, complaint: &str) -> Outcome<&[Value]> {
        match self {
            Value::Array(items) => Ok(items),
            other => Err(other.fault(complaint)),
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Value::Null => 0,
            Value::Bool(truth) => 1 + u8::from(*truth),
            Value::Number(number, _) => 3 + u8::from(!number.is_nan()),
            Value::String(_) => 5,
            Value::Array(_) => 6,
            Value::Object(_) => 7,
        }
    }

    /// The order of `sort`, in which NaN equals itself and precedes every number.
    pub fn order(&self, other: &Value) -> Ordering {
        fn first_difference<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Ordering {
            pairs
                .map(|(left, right)| left.order(right))
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        }
        match (self, other) {
            (Value::Number(left, ours), Value::Number(right, theirs))
                if left == right && ours != theirs =>
            {
                number::order_digits(*left, ours.as_deref(), theirs.as_deref())
            }
            (Value::Number(left, _), Value::Number(right, _))
                if !left.is_nan() && !right.is_nan() =>
            {
                left.partial_cmp(right).unwrap_or(Ordering::Equal)
            }
            (Value::String(left), Value::String(right)) => left.cmp(right),
            (Value::Array(left), Value::Array(right)) => {
                first_difference(left.iter().zip(right.iter())).then(left.len().cmp(&right.len()))
            }
            (Value::Object(left), Value::Object(right)) => {
                let (left, right) = (sorted_entries(left), sorted_entries(right));
                let keys = left
                    .iter()
                    .map(|(key, _)| key)
                    .cmp(right.iter().map(|(key, _)| key));
                keys.then_with(|| {
                    first_difference(
                        left.iter()
                            .zip(&right)
                            .map(|(left, right)| (left.1, right.1)),
                    )
                })
            }
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Value::Number(left, _), Value::Number(..)) if left.is_nan() => Some(Ordering::Less),
            // What arithmetic has made is only a double.
            (Value::Number(left, None), Value::Number(right, _))
            | (Value::Number(left, _), Value::Number(right, None))
                if left == right =>
            {
                Some(Ordering::Equal)
            }
            _ => Some(self.order(other)),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut json = Vec::new();
        Style::default().write(&mut json, self, 0);
        formatter.write_str(&lossy(&json))
    }
}

macro_rules! conversions {
    ($($from:ty => |$name:ident| $value:expr,)*) => {
        $(impl From<$from> for Value {
            fn from($name: $from) -> Value {
                $value
            }
        })*
    };
}

conversions! {
    bool => |truth| Value::Bool(truth),
    f64 => |number| Value::Number(number, None),
    isize => |integer| match i32::try_from(integer) {
        Ok(small) => Value::Number(small.into(), None),
        Err(_) => number::parse(&integer.to_string()).unwrap_or_default(),
    },
    &str => |text| Value::String(text.into()),
    String => |text| Value::String(text.into()),
    Vec<Value> => |items| Value::Array(Rc::new(items)),
    Object => |object| Value::Object(Rc::new(object)),
    jaq_core::val::Range<Value> => |range| {
        Value::object([("start", range.start.unwrap_or_default()), ("end", range.end.unwrap_or_default())])
    },
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Value {
        Vec::from_iter(items).into()
    }
}
