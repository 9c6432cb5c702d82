//! Variables: their values, their scopes, and assigning to them.

mod assign;
mod dynamic;
mod scopes;
mod target;
mod value;

pub(crate) use assign::Item;
pub(crate) use dynamic::Dynamic;
pub(crate) use scopes::{Scope, ScopeKind, Scopes};
pub(crate) use target::{Selector, Target, split_subscript, subscript_end};
pub(crate) use value::{Array, Attributes, Key, Value, Variable};
