//! One variable.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::memory::{OVERHEAD, Weigh};
use crate::quote;
use crate::text::decimal;

/// An element's place in an array.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Index(i64),
    Name(Vec<u8>),
}

impl Key {
    pub(crate) fn text(&self) -> Vec<u8> {
        match self {
            Key::Index(index) => decimal(index),
            Key::Name(name) => name.clone(),
        }
    }

    fn weight(&self) -> usize {
        match self {
            Key::Index(_) => OVERHEAD,
            Key::Name(name) => OVERHEAD + name.len(),
        }
    }
}

/// An indexed or associative array.
#[derive(Clone, Default)]
pub(crate) struct Array {
    pub(crate) associative: bool,
    /// Declared, but never given a value.
    pub(crate) hollow: bool,
    /// Each value with when its key was added.
    elements: BTreeMap<Key, (u64, Vec<u8>)>,
    added: u64,
    weight: usize,
}

impl Array {
    pub(crate) fn new(associative: bool) -> Array {
        Array {
            associative,
            ..Array::default()
        }
    }

    pub(crate) fn of(values: impl IntoIterator<Item = Vec<u8>>) -> Array {
        let mut array = Array::default();
        (0..)
            .zip(values)
            .for_each(|(index, value)| array.set(Key::Index(index), value, false));
        array
    }

    pub(crate) fn len(&self) -> usize {
        self.elements.len()
    }

    /// The element that the array's bare name stands for.
    pub(crate) fn first_key(&self) -> Key {
        if self.associative {
            Key::Name(b"0".to_vec())
        } else {
            Key::Index(0)
        }
    }

    /// One more than the highest index.
    pub(crate) fn end(&self) -> i64 {
        match self.elements.last_key_value() {
            Some((Key::Index(index), _)) => index.saturating_add(1),
            _ => 0,
        }
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&[u8]> {
        self.elements.get(key).map(|element| &*element.1)
    }

    pub(crate) fn set(&mut self, key: Key, value: Vec<u8>, append: bool) {
        self.hollow = false;
        self.added += 1;
        let (weight, added) = (&mut self.weight, self.added);
        let (_, element) = self.elements.entry(key).or_insert_with_key(|key| {
            *weight += key.weight() + OVERHEAD;
            (added, Vec::new())
        });
        *weight -= element.capacity();
        if append {
            element.extend(value);
        } else {
            *element = value;
        }
        *weight += element.capacity();
    }

    pub(crate) fn remove(&mut self, key: &Key) {
        if let Some((_, value)) = self.elements.remove(key) {
            self.weight -= key.weight() + OVERHEAD + value.capacity();
        }
    }

    /// The values from this index on.
    pub(crate) fn values_from(&self, index: i64) -> impl Iterator<Item = &[u8]> {
        self.elements
            .range(Key::Index(index)..)
            .map(|(_, element)| &*element.1)
    }

    /// The elements in bash's order, which for names is that of its hash table.
    pub(crate) fn entries(&self) -> Vec<(&Key, &[u8])> {
        let mut entries: Vec<_> = self.elements.iter().collect();
        if self.associative {
            let mut buckets = 1024;
            while self.len() > 2 * buckets {
                buckets *= 4;
            }
            entries.sort_by_cached_key(|(key, (added, _))| {
                (fnv(&key.text()) as usize % buckets, Reverse(*added))
            });
        }
        entries
            .into_iter()
            .map(|(key, element)| (key, &*element.1))
            .collect()
    }

    /// `([key]="value" ...)`
    pub(crate) fn literal(&self) -> Vec<u8> {
        let mut out = vec![b'('];
        for (key, value) in self.entries() {
            out.extend(
                [
                    b"[",
                    &*quote::key(&key.text()),
                    b"]=",
                    &quote::double(value),
                    b" ",
                ]
                .concat(),
            );
        }
        out.pop_if(|last| *last == b' ' && !self.associative);
        out.push(b')');
        out
    }
}

fn fnv(text: &[u8]) -> u32 {
    text.iter().fold(2_166_136_261, |hash: u32, &byte| {
        hash.wrapping_mul(16_777_619) ^ byte.cast_signed() as u32
    })
}

#[derive(Clone, Default)]
pub(crate) enum Value {
    #[default]
    Unset,
    Scalar(Vec<u8>),
    Array(Array),
}

/// What `declare` says of a variable, besides its shape.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Attributes(u8);

impl Attributes {
    pub(crate) const INTEGER: Attributes = Attributes(1);
    pub(crate) const REFERENCE: Attributes = Attributes(2);
    pub(crate) const READONLY: Attributes = Attributes(4);
    pub(crate) const TRACE: Attributes = Attributes(8);
    pub(crate) const EXPORT: Attributes = Attributes(16);
    pub(crate) const LOWER: Attributes = Attributes(32);
    pub(crate) const UPPER: Attributes = Attributes(64);

    /// In the order that bash prints them.
    pub(crate) const LETTERS: [(u8, Attributes); 7] = [
        (b'i', Attributes::INTEGER),
        (b'n', Attributes::REFERENCE),
        (b'r', Attributes::READONLY),
        (b't', Attributes::TRACE),
        (b'x', Attributes::EXPORT),
        (b'l', Attributes::LOWER),
        (b'u', Attributes::UPPER),
    ];

    /// Whether it has any of them.
    pub(crate) fn has(self, some: Attributes) -> bool {
        self.0 & some.0 != 0
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn set(&mut self, some: Attributes, on: bool) {
        self.0 = if on {
            self.0 | some.0
        } else {
            self.0 & !some.0
        };
    }
}

#[derive(Clone, Default)]
pub(crate) struct Variable {
    pub(crate) value: Value,
    pub(crate) attributes: Attributes,
}

impl Weigh for Variable {
    fn weight(&self) -> usize {
        4 * OVERHEAD
            + match &self.value {
                Value::Unset => 0,
                Value::Scalar(text) => text.capacity().next_multiple_of(64),
                Value::Array(array) => array.weight,
            }
    }
}

impl Variable {
    pub(crate) fn new(value: Value, attributes: Attributes) -> Variable {
        Variable { value, attributes }
    }

    pub(crate) fn is(&self, attribute: Attributes) -> bool {
        self.attributes.has(attribute)
    }

    pub(crate) fn array(&self) -> Option<&Array> {
        match &self.value {
            Value::Array(array) => Some(array),
            _ => None,
        }
    }

    pub(crate) fn is_associative(&self) -> bool {
        self.array().is_some_and(|array| array.associative)
    }

    /// Whether it was ever given a value.
    pub(crate) fn is_assigned(&self) -> bool {
        !matches!(
            &self.value,
            Value::Unset | Value::Array(Array { hollow: true, .. })
        )
    }

    /// What `$name` gives.
    pub(crate) fn first(&self) -> Option<&[u8]> {
        match &self.value {
            Value::Unset => None,
            Value::Scalar(text) => Some(text),
            Value::Array(array) => array.get(&array.first_key()),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.array()
            .map_or(usize::from(self.is_assigned()), Array::len)
    }

    /// The key itself, or the one that a negative index counts back to.
    pub(crate) fn place(&self, key: &Key) -> Option<Key> {
        match key {
            Key::Index(index @ ..0) => {
                let index = index.saturating_add(self.array().map_or(0, Array::end));
                (index >= 0).then_some(Key::Index(index))
            }
            _ => Some(key.clone()),
        }
    }

    pub(crate) fn element(&self, key: &Key) -> Option<&[u8]> {
        match self.array() {
            Some(array) => array.get(&self.place(key)?),
            None => self.first().filter(|_| *key == Key::Index(0)),
        }
    }

    /// A string counts as an array of one.
    pub(crate) fn entries(&self) -> Vec<(&Key, &[u8])> {
        static ZERO: Key = Key::Index(0);
        match self.array() {
            Some(array) => array.entries(),
            None => self.first().map(|text| (&ZERO, text)).into_iter().collect(),
        }
    }

    /// Makes it an array if it is none, with any string as the first element, and changes that.
    pub(crate) fn as_array(&mut self, associative: bool, change: impl FnOnce(&mut Array)) {
        let fresh = Array {
            associative,
            hollow: true,
            ..Array::default()
        };
        let mut array = match std::mem::take(&mut self.value) {
            Value::Array(array) => array,
            Value::Unset => fresh,
            Value::Scalar(text) => {
                let mut array = fresh;
                array.set(array.first_key(), text, false);
                array
            }
        };
        change(&mut array);
        self.value = Value::Array(array);
    }

    /// The letters of its attributes, as `${name@a}` gives them.
    pub(crate) fn letters(&self) -> Vec<u8> {
        let shape = self
            .array()
            .map(|array| if array.associative { b'A' } else { b'a' });
        let others = Attributes::LETTERS
            .iter()
            .filter(|row| self.is(row.1))
            .map(|row| row.0);
        shape.into_iter().chain(others).collect()
    }

    /// The command that makes this variable again, as `declare -p` prints it.
    pub(crate) fn declaration(&self, name: &str) -> Vec<u8> {
        let mut letters = self.letters();
        if letters.is_empty() {
            letters.push(b'-');
        }
        let value = match &self.value {
            Value::Scalar(text) => [b"=", &*quote::double(text)].concat(),
            Value::Array(array) if !array.hollow => [b"=", &*array.literal()].concat(),
            _ => Vec::new(),
        };
        [b"declare -", &*letters, b" ", name.as_bytes(), &value].concat()
    }
}
