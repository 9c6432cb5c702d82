//! `asort`, `asorti` and `PROCINFO["sorted_in"]`.

use std::cmp::Ordering;

use toolbox_common::{Result, lossy};

use super::Machine;
use super::places::as_array;
use crate::array::{Array, Key};
use crate::code::Flow;
use crate::value::Value;
use crate::{fatal, variables as var};

/// A comparison function that itself sorts runs on the real stack.
const MAX_NESTED_SORTS: usize = 50;

struct Entry {
    key: Key,
    index: Value,
    value: Value,
}

#[derive(Clone, Copy)]
enum Order {
    IndexText,
    IndexNumber,
    ValueText,
    ValueNumber,
    ValueType,
    Function(usize),
}

impl Machine<'_> {
    /// The subscripts in the order in which a loop visits them.
    pub(super) fn loop_keys(&mut self, array: &Array) -> Result<Vec<Key>> {
        let Some(how) = self.array_in(var::PROCINFO)?.get(&Key::text(b"sorted_in")) else {
            return Ok(array.keys());
        };
        Ok(self
            .sorted(array, &lossy(&self.bytes(&how)))?
            .into_iter()
            .map(|entry| entry.key)
            .collect())
    }

    /// `rest` is the destination, then the name of the order.
    pub(super) fn sort_array(
        &mut self,
        source: &Value,
        rest: &[Value],
        takes_indices: bool,
    ) -> Result<usize> {
        let how = rest
            .get(1)
            .map(|how| lossy(&self.bytes(how)).into_owned())
            .filter(|how| !how.is_empty());
        let default = if takes_indices {
            "@ind_str_asc"
        } else {
            "@val_type_asc"
        };
        let entries = self.sorted(
            &as_array(&mut source.clone())?,
            how.as_deref().unwrap_or(default),
        )?;
        let destination = as_array(&mut rest.first().unwrap_or(source).clone())?;
        destination.fill(entries.into_iter().map(|entry| {
            if takes_indices {
                Value::text(&self.bytes(&entry.index))
            } else {
                entry.value
            }
        }));
        Ok(destination.len())
    }

    fn sorted(&mut self, array: &Array, how: &str) -> Result<Vec<Entry>> {
        let entries = array.keys().into_iter().map(|key| Entry {
            index: key.to_value(),
            value: array.get(&key).unwrap_or_default(),
            key,
        });
        let mut entries: Vec<Entry> = entries.collect();
        let order = match how
            .strip_suffix("_asc")
            .or(how.strip_suffix("_desc"))
            .unwrap_or(how)
        {
            "" | "@unsorted" => return Ok(entries),
            "@ind_str" => Order::IndexText,
            "@ind_num" => Order::IndexNumber,
            "@val_str" => Order::ValueText,
            "@val_num" => Order::ValueNumber,
            "@val_type" => Order::ValueType,
            _ => {
                let function = self
                    .program
                    .functions
                    .iter()
                    .position(|function| function.name == how);
                Order::Function(function.ok_or_else(|| {
                    fatal(format_args!(
                        "sort comparison function `{how}' is not defined"
                    ))
                })?)
            }
        };
        if self.nested_sorts >= MAX_NESTED_SORTS {
            return Err(fatal("sort comparison functions are nested too deeply"));
        }
        self.nested_sorts += 1;
        entries = self.merge_sort(entries, order)?;
        self.nested_sorts -= 1;
        if how.starts_with('@') && how.ends_with("_desc") {
            entries.reverse();
        }
        Ok(entries)
    }

    /// The standard sort cannot fail, and may panic if the program's order is inconsistent.
    fn merge_sort(&mut self, mut entries: Vec<Entry>, order: Order) -> Result<Vec<Entry>> {
        let count = entries.len();
        if count < 2 {
            return Ok(entries);
        }
        let second_half = entries.split_off(count / 2);
        let mut left = self.merge_sort(entries, order)?.into_iter();
        let mut right = self.merge_sort(second_half, order)?.into_iter();
        let mut merged = Vec::with_capacity(count);
        while let ([first, ..], [second, ..]) = (left.as_slice(), right.as_slice()) {
            let side = if self.order(order, first, second)?.is_gt() {
                &mut right
            } else {
                &mut left
            };
            merged.extend(side.next());
        }
        merged.extend(left.chain(right));
        Ok(merged)
    }

    fn order(&mut self, order: Order, left: &Entry, right: &Entry) -> Result<Ordering> {
        let by_number = |left: &Value, right: &Value| {
            left.number()
                .partial_cmp(&right.number())
                .unwrap_or(Ordering::Equal)
        };
        let by_text = || self.text_order(&left.value, &right.value);
        let rank = |value: &Value| (matches!(value, Value::Array(_)), value.numeric().is_none());
        let first = match order {
            Order::IndexText => Ordering::Equal,
            Order::IndexNumber => by_number(&left.index, &right.index),
            Order::ValueText => by_text(),
            Order::ValueNumber => by_number(&left.value, &right.value).then_with(by_text),
            Order::ValueType => match (rank(&left.value), rank(&right.value)) {
                ((false, false), (false, false)) => by_number(&left.value, &right.value),
                (left, right) => left.cmp(&right).then_with(by_text),
            },
            Order::Function(function) => {
                self.stack.extend(
                    [&left.index, &left.value, &right.index, &right.value].map(Value::clone),
                );
                let start = self.enter(function, 4, None)?;
                if self.execute(start)? != Flow::Done {
                    return Err(fatal("a sort comparison function must return"));
                }
                return Ok(by_number(&self.pop(), &Value::Unset));
            }
        };
        Ok(first.then_with(|| self.text_order(&left.index, &right.index)))
    }
}
