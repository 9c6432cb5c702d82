//! Associative arrays.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::value::Value;
use crate::{number, order};

/// A subscript. Text that spells an integer is always held as that integer.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Integer(i64),
    Text(Rc<[u8]>, FromInput),
}

/// Whether a key was first given as input, and so compares as a number in a loop. It is no part of the key.
#[derive(Clone, Eq)]
pub struct FromInput(bool);

impl PartialEq for FromInput {
    fn eq(&self, _: &FromInput) -> bool {
        true
    }
}

impl Hash for FromInput {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Key {
    /// `format` is CONVFMT.
    pub fn of(value: Value, format: &[u8]) -> Key {
        if let Value::Number(value) = value
            && let Some(integer) = number::as_integer(value)
        {
            return Key::Integer(integer);
        }
        let from_input = FromInput(matches!(value, Value::Input(_)));
        match value {
            Value::Text(text) | Value::Input(text) | Value::Subscript(text) => {
                match spelled_integer(&text) {
                    Some(integer) => Key::Integer(integer),
                    None => Key::Text(text, from_input),
                }
            }
            other => Key::text(&other.to_bytes(format)),
        }
    }

    pub fn text(text: &[u8]) -> Key {
        spelled_integer(text).map_or_else(|| Key::Text(text.into(), FromInput(false)), Key::Integer)
    }

    pub fn count(count: usize) -> Key {
        Key::Integer(count as i64)
    }

    /// The subscript as a loop sees it.
    pub fn to_value(&self) -> Value {
        match self {
            Key::Text(text, FromInput(true)) => Value::Input(text.clone()),
            Key::Text(text, _) => Value::Text(text.clone()),
            Key::Integer(integer) => Value::Subscript(number::integer_text(*integer).into()),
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
pub struct Array(Rc<RefCell<Table>>);

#[derive(Default)]
struct Table {
    elements: IndexMap<Key, Value, FxBuildHasher>,
    /// A removal moves the last element forward. This says in which order the first ones were added.
    serials: Vec<u64>,
    next_serial: u64,
}

impl Array {
    pub fn len(&self) -> usize {
        self.0.borrow().elements.len()
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.0.borrow().elements.contains_key(key)
    }

    pub fn get(&self, key: &Key) -> Option<Value> {
        self.0.borrow().elements.get(key).cloned()
    }

    pub fn set(&self, key: Key, value: Value) {
        self.with(key, |element| *element = value);
    }

    /// Lets `visit` see the element, which is made if it is missing.
    #[inline]
    pub fn with<T>(&self, key: Key, visit: impl FnOnce(&mut Value) -> T) -> T {
        visit(element(&mut self.0.borrow_mut().elements, key))
    }

    pub fn remove(&self, key: &Key) {
        let table = &mut *self.0.borrow_mut();
        if let Some((index, ..)) = table.elements.swap_remove_full(key) {
            while table.serials.len() <= table.elements.len() {
                table.serials.push(table.next_serial);
                table.next_serial += 1;
            }
            table.serials.swap_remove(index);
        }
    }

    pub fn clear(&self) {
        let mut table = self.0.borrow_mut();
        table.elements.clear();
        table.serials.clear();
    }

    /// Makes this the list of `values`, counted from 1.
    pub fn fill(&self, values: impl IntoIterator<Item = Value>) {
        self.clear();
        for (index, value) in values.into_iter().enumerate() {
            self.set(Key::count(index + 1), value);
        }
    }

    /// The subscripts, in the order of a loop.
    pub fn keys(&self) -> Vec<Key> {
        let table = self.0.borrow();
        let mut all = table.elements.keys();
        let mut moved: Vec<_> = table.serials.iter().zip(&mut all).collect();
        moved.sort_unstable_by_key(|(serial, _)| **serial);
        let added = moved.into_iter().map(|(_, key)| key).chain(all);
        order::arrange(added.collect())
            .into_iter()
            .cloned()
            .collect()
    }
}

fn element(elements: &mut IndexMap<Key, Value, FxBuildHasher>, key: Key) -> &mut Value {
    elements.entry(key).or_default()
}
