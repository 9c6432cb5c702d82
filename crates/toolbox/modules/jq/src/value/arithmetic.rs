//! The operators.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};
use std::rc::Rc;

use super::{Error, Object, Outcome, Value, error};

const MAX_REPEATED_BYTES: f64 = (1u32 << 30) as f64;

fn mismatch(left: &Value, right: &Value, what: &str) -> Error {
    left.fault(&format!("and {} cannot be {what}", right.described()))
}

impl Add for Value {
    type Output = Outcome;

    fn add(self, other: Value) -> Outcome {
        Ok(match (self, other) {
            (Value::Null, value) | (value, Value::Null) => value,
            (Value::Number(left, _), Value::Number(right, _)) => (left + right).into(),
            (Value::String(left), Value::String(right)) => [&*left, &*right].concat().into(),
            (Value::Array(mut left), Value::Array(right)) => {
                Rc::make_mut(&mut left).extend_from_slice(&right);
                Value::Array(left)
            }
            (Value::Object(mut left), Value::Object(right)) => {
                let object = Rc::make_mut(&mut left);
                for (key, value) in right.iter() {
                    object.insert(key.clone(), value.clone());
                }
                Value::Object(left)
            }
            (left, right) => return Err(mismatch(&left, &right, "added")),
        })
    }
}

impl Sub for Value {
    type Output = Outcome;

    fn sub(self, other: Value) -> Outcome {
        match (&self, &other) {
            (Value::Number(left, _), Value::Number(right, _)) => Ok((left - right).into()),
            (Value::Array(left), Value::Array(right)) => Ok(left
                .iter()
                .filter(|item| !right.contains(item))
                .cloned()
                .collect()),
            _ => Err(mismatch(&self, &other, "subtracted")),
        }
    }
}

fn merge(left: &mut Object, right: &Object) {
    for (key, new) in right {
        match (left.entry(key.clone()).or_default(), new) {
            (Value::Object(old), Value::Object(new)) => merge(Rc::make_mut(old), new),
            (old, _) => *old = new.clone(),
        }
    }
}

impl Mul for Value {
    type Output = Outcome;

    fn mul(self, other: Value) -> Outcome {
        Ok(match (self, other) {
            (Value::Number(left, _), Value::Number(right, _)) => (left * right).into(),
            (Value::String(text), Value::Number(count, _))
            | (Value::Number(count, _), Value::String(text)) => match count {
                _ if count * text.len() as f64 > MAX_REPEATED_BYTES => {
                    return Err(error("Repeat string result too long"));
                }
                0.0.. => text.repeat(count as usize).into(),
                _ => Value::Null,
            },
            (Value::Object(mut left), Value::Object(right)) => {
                merge(Rc::make_mut(&mut left), &right);
                Value::Object(left)
            }
            (left, right) => return Err(mismatch(&left, &right, "multiplied")),
        })
    }
}

impl Div for Value {
    type Output = Outcome;

    fn div(self, other: Value) -> Outcome {
        match (&self, &other) {
            (Value::Number(..), Value::Number(0.0, _)) => Err(mismatch(
                &self,
                &other,
                "divided because the divisor is zero",
            )),
            (Value::Number(left, _), Value::Number(right, _)) => Ok((left / right).into()),
            (Value::String(text), Value::String(separator)) => {
                // Splitting at nothing, or splitting nothing, gives empty parts that jq does not have.
                let keeps_empty = !text.is_empty() && !separator.is_empty();
                Ok(text
                    .split(&**separator)
                    .filter(|part| keeps_empty || !part.is_empty())
                    .map(Value::from)
                    .collect())
            }
            _ => Err(mismatch(&self, &other, "divided")),
        }
    }
}

impl Rem for Value {
    type Output = Outcome;

    fn rem(self, other: Value) -> Outcome {
        match (&self, &other) {
            (Value::Number(left, _), Value::Number(right, _))
                if left.is_nan() || right.is_nan() =>
            {
                Ok(f64::NAN.into())
            }
            (Value::Number(left, _), Value::Number(right, _)) => match *right as i64 {
                0 => Err(mismatch(
                    &self,
                    &other,
                    "divided (remainder) because the divisor is zero",
                )),
                right => Ok(((*left as i64).wrapping_rem(right) as f64).into()),
            },
            _ => Err(mismatch(&self, &other, "divided (remainder)")),
        }
    }
}

impl Neg for Value {
    type Output = Outcome;

    fn neg(self) -> Outcome {
        self.as_number()
            .map(|number| (-number).into())
            .map_err(|_| self.fault("cannot be negated"))
    }
}
