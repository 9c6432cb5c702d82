//! What a variable, a field or an element holds.

use std::borrow::Cow;
use std::rc::Rc;

use crate::array::{Array, Key};
use crate::number;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unset,
    Number(f64),
    /// A parameter that was given this unset slot. If it becomes an array, so does the slot.
    Link(usize),
    /// The same for an unset element.
    ElementLink(Rc<(Array, Key)>),
    Text(Rc<[u8]>),
    /// Text from outside the program, which compares as a number if it looks like one.
    Input(Rc<[u8]>),
    /// An integer key as a loop gives it: text, except when it is compared with a number.
    Subscript(Rc<[u8]>),
    /// Text with room to grow, so that `s = s x` in a loop takes linear time.
    Buffer(Rc<Vec<u8>>),
    Regex(Rc<crate::code::Pattern>),
    Array(Array),
}

impl Value {
    pub fn text(bytes: &[u8]) -> Value {
        Value::Text(bytes.into())
    }

    pub fn input(bytes: &[u8]) -> Value {
        Value::Input(bytes.into())
    }

    pub fn count(count: usize) -> Value {
        Value::Number(count as f64)
    }

    pub fn truth(is_true: bool) -> Value {
        Value::Number(f64::from(u8::from(is_true)))
    }

    /// The text of anything but a number.
    #[inline]
    fn bytes(&self) -> &[u8] {
        match self {
            Value::Text(text) | Value::Input(text) | Value::Subscript(text) => text,
            Value::Buffer(text) => text,
            Value::Regex(pattern) => &pattern.source,
            _ => &[],
        }
    }

    #[inline(always)]
    pub fn number(&self) -> f64 {
        match self {
            Value::Number(number) => *number,
            other => other.parsed(),
        }
    }

    fn parsed(&self) -> f64 {
        number::prefix(self.bytes())
    }

    /// The number, if this compares as one.
    #[inline]
    pub fn numeric(&self) -> Option<f64> {
        match self {
            Value::Number(number) => Some(*number),
            Value::Input(text) => number::whole(text),
            Value::Unset | Value::Link(_) | Value::ElementLink(_) => Some(0.0),
            _ => None,
        }
    }

    /// The number, if this compares as one with `other`.
    #[inline]
    pub fn numeric_beside(&self, other: &Value) -> Option<f64> {
        match (self, other) {
            (Value::Subscript(_), Value::Number(_) | Value::Input(_) | Value::Unset) => {
                Some(self.parsed())
            }
            _ => self.numeric(),
        }
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        self.numeric()
            .map_or_else(|| !self.bytes().is_empty(), |number| number != 0.0)
    }

    /// The text, with `format` for a number that is not an integer.
    #[inline]
    pub fn to_bytes(&self, format: &[u8]) -> Cow<'_, [u8]> {
        let Value::Number(value) = self else {
            return Cow::Borrowed(self.bytes());
        };
        let mut text = Vec::new();
        number::push(&mut text, *value, format);
        Cow::Owned(text)
    }

    /// Appends what [`Value::to_bytes`] gives.
    pub fn push_to(&self, out: &mut Vec<u8>, format: &[u8]) {
        match self {
            Value::Number(value) => number::push(out, *value, format),
            other => out.extend_from_slice(other.bytes()),
        }
    }

    /// What `typeof` says.
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Unset | Value::Link(_) | Value::ElementLink(_) => "untyped",
            Value::Number(_) => "number",
            Value::Input(_) if self.numeric().is_some() => "strnum",
            Value::Text(_) | Value::Input(_) | Value::Subscript(_) | Value::Buffer(_) => "string",
            Value::Regex(_) => "regexp",
            Value::Array(_) => "array",
        }
    }
}
