//! Where variables live: the globals, and a scope for each call and each `NAME=value command`.

use std::collections::BTreeMap;
use std::sync::Arc;

use pinfold_gate::{Context, Halt};

use super::{Attributes, Value, Variable};
use crate::memory::{OVERHEAD, Shared, Weigh};
use crate::text::as_name;

type Environment = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Clone, Default)]
struct Table {
    variables: BTreeMap<Arc<str>, Shared<Variable>>,
    weight: usize,
}

impl Weigh for Table {
    fn weight(&self) -> usize {
        self.weight
    }
}

impl Table {
    fn insert(&mut self, name: &str, variable: Shared<Variable>) {
        if self.variables.insert(name.into(), variable).is_none() {
            self.weight += name.len() + OVERHEAD;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ScopeKind {
    Global,
    Function,
    /// The assignments before a command.
    Temporary,
}

#[derive(Clone)]
pub(crate) struct Scope {
    kind: ScopeKind,
    table: Option<Shared<Table>>,
}

impl Scope {
    pub(crate) fn new(kind: ScopeKind) -> Scope {
        Scope { kind, table: None }
    }

    fn get(&self, name: &str) -> Option<&Variable> {
        self.table
            .as_ref()?
            .variables
            .get(name)
            .map(|variable| &**variable)
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&str, &Variable)> {
        let tables = self.table.iter();
        tables.flat_map(|table| {
            table
                .variables
                .iter()
                .map(|(name, variable)| (&**name, &**variable))
        })
    }

    fn update<R>(&mut self, cx: &Context, change: impl FnOnce(&mut Table) -> R) -> Result<R, Halt> {
        let table = match &mut self.table {
            Some(table) => table,
            none => none.insert(Shared::new(cx, Table::default())?),
        };
        table.update(cx, change)
    }
}

/// The scopes, outermost first. A scope's index is its level.
#[derive(Clone)]
pub(crate) struct Scopes {
    globals: Scope,
    inner: Vec<Scope>,
    /// Entries of the environment whose names no variable can have. They are passed on as they came.
    pub(crate) foreign: Arc<Environment>,
}

impl Scopes {
    pub(crate) fn from_environment(cx: &Context, environment: Environment) -> Result<Scopes, Halt> {
        let (mut table, mut foreign) = (Table::default(), Vec::new());
        for (name, value) in environment {
            match as_name(&name) {
                Some(name) => {
                    let variable = Variable::new(Value::Scalar(value), Attributes::EXPORT);
                    table.insert(name, Shared::new(cx, variable)?);
                }
                None => foreign.push((name, value)),
            }
        }
        let globals = Scope {
            kind: ScopeKind::Global,
            table: Some(Shared::new(cx, table)?),
        };
        Ok(Scopes {
            globals,
            inner: Vec::new(),
            foreign: foreign.into(),
        })
    }

    pub(crate) fn push(&mut self, scope: Scope) {
        self.inner.push(scope);
    }

    pub(crate) fn pop(&mut self) -> Option<Scope> {
        self.inner.pop()
    }

    pub(crate) fn top(&self) -> usize {
        self.inner.len()
    }

    pub(crate) fn scope(&self, level: usize) -> &Scope {
        level
            .checked_sub(1)
            .and_then(|index| self.inner.get(index))
            .unwrap_or(&self.globals)
    }

    fn scope_mut(&mut self, level: usize) -> &mut Scope {
        level
            .checked_sub(1)
            .and_then(|index| self.inner.get_mut(index))
            .unwrap_or(&mut self.globals)
    }

    pub(crate) fn kind(&self, level: usize) -> ScopeKind {
        self.scope(level).kind
    }

    /// The level of the running function's locals.
    pub(crate) fn function_level(&self) -> Option<usize> {
        self.inner
            .iter()
            .rposition(|scope| scope.kind == ScopeKind::Function)
            .map(|index| index + 1)
    }

    /// The innermost variable of this name at or below `level`.
    pub(crate) fn find_from(&self, level: usize, name: &str) -> Option<(usize, &Variable)> {
        (0..level + 1)
            .rev()
            .find_map(|level| Some((level, self.scope(level).get(name)?)))
    }

    pub(crate) fn find(&self, name: &str) -> Option<(usize, &Variable)> {
        self.find_from(self.top(), name)
    }

    pub(crate) fn at(&self, level: usize, name: &str) -> Option<&Variable> {
        self.scope(level).get(name)
    }

    /// Changes a variable, making it first if need be.
    pub(crate) fn modify<R>(
        &mut self,
        cx: &Context,
        level: usize,
        name: &str,
        change: impl FnOnce(&mut Variable) -> R,
    ) -> Result<R, Halt> {
        self.scope_mut(level)
            .update(cx, |table| match table.variables.get_mut(name) {
                Some(variable) => variable.update(cx, change),
                None => {
                    let mut variable = Variable::default();
                    let result = change(&mut variable);
                    table.insert(name, Shared::new(cx, variable)?);
                    Ok(result)
                }
            })?
    }

    pub(crate) fn put(
        &mut self,
        cx: &Context,
        level: usize,
        name: &str,
        variable: Variable,
    ) -> Result<(), Halt> {
        let variable = Shared::new(cx, variable)?;
        self.scope_mut(level)
            .update(cx, |table| table.insert(name, variable))
    }

    pub(crate) fn remove(&mut self, cx: &Context, level: usize, name: &str) -> Result<(), Halt> {
        self.scope_mut(level).update(cx, |table| {
            if table.variables.remove(name).is_some() {
                table.weight -= name.len() + OVERHEAD;
            }
        })
    }

    /// Every variable that no other hides, by name.
    pub(crate) fn visible(&self) -> BTreeMap<&str, &Variable> {
        (0..=self.top())
            .flat_map(|level| self.scope(level).variables())
            .collect()
    }

    /// The exported strings, by name. A local that is not exported does not hide one that is.
    pub(crate) fn exported(&self) -> BTreeMap<&str, &[u8]> {
        let all = (0..=self.top()).flat_map(|level| self.scope(level).variables());
        all.filter_map(|(name, variable)| match &variable.value {
            Value::Scalar(text) if variable.is(Attributes::EXPORT) => Some((name, &**text)),
            _ => None,
        })
        .collect()
    }
}
