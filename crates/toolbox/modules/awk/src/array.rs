//! Associative arrays.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::number;
use crate::value::Value;

/// A subscript. Text that spells an integer is always held as that integer.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Integer(i64),
    Text(Rc<[u8]>),
}

impl Key {
    /// `format` is CONVFMT.
    pub fn of(value: Value, format: &[u8]) -> Key {
        if let Value::Number(value) = value
            && let Some(integer) = number::as_integer(value)
        {
            return Key::Integer(integer);
        }
        match value {
            Value::Text(text) | Value::Input(text) => match spelled_integer(&text) {
                Some(integer) => Key::Integer(integer),
                None => Key::Text(text),
            },
            other => Key::text(&other.to_bytes(format)),
        }
    }

    pub fn text(text: &[u8]) -> Key {
        spelled_integer(text).map_or_else(|| Key::Text(text.into()), Key::Integer)
    }

    pub fn count(count: usize) -> Key {
        Key::Integer(count as i64)
    }

    /// The subscript as a loop sees it. As in gawk, integers compare as numbers.
    pub fn to_value(&self) -> Value {
        match self {
            Key::Text(text) => Value::Text(text.clone()),
            Key::Integer(integer) => {
                let mut text = Vec::new();
                number::push_integer(&mut text, *integer);
                Value::input(&text)
            }
        }
    }
}

fn spelled_integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => {
            str::from_utf8(text).ok()?.parse().ok()
        }
        _ => None,
    }
}

/// A shared handle on an array.
#[derive(Clone, Default)]
pub struct Array(Rc<RefCell<IndexMap<Key, Value, FxBuildHasher>>>);

impl Array {
    pub fn len(&self) -> usize {
        self.0.borrow().len()
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.0.borrow().contains_key(key)
    }

    pub fn get(&self, key: &Key) -> Option<Value> {
        self.0.borrow().get(key).cloned()
    }

    pub fn set(&self, key: Key, value: Value) {
        self.with(key, |element| *element = value);
    }

    /// Lets `visit` see the element, which is made if it is missing.
    #[inline]
    pub fn with<T>(&self, key: Key, visit: impl FnOnce(&mut Value) -> T) -> T {
        visit(element(&mut self.0.borrow_mut(), key))
    }

    pub fn remove(&self, key: &Key) {
        self.0.borrow_mut().swap_remove(key);
    }

    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    /// Makes this the list of `values`, counted from 1.
    pub fn fill(&self, values: impl IntoIterator<Item = Value>) {
        self.clear();
        for (index, value) in values.into_iter().enumerate() {
            self.set(Key::count(index + 1), value);
        }
    }

    /// The subscripts: text as it was added, then integers in ascending order.
    pub fn keys(&self) -> Vec<Key> {
        let (mut keys, mut integers) = (Vec::with_capacity(self.len()), Vec::new());
        for key in self.0.borrow().keys() {
            match key {
                Key::Integer(integer) => integers.push(*integer),
                Key::Text(_) => keys.push(key.clone()),
            }
        }
        integers.sort_unstable();
        keys.extend(integers.into_iter().map(Key::Integer));
        keys
    }
}

fn element(elements: &mut IndexMap<Key, Value, FxBuildHasher>, key: Key) -> &mut Value {
    elements.entry(key).or_default()
}
