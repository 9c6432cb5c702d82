//! Defining, calling and exporting functions.

use std::sync::Arc;

use pinfold_gate::Halt;
use pinfold_syntax::{CommandKind, Function, Parser, Part};

use crate::flow::{Flow, ShellResult};
use crate::limits::FUNCTION_DEPTH;
use crate::state::{Definition, Frame, Parameters, Shell, Source};
use crate::text::{integer, show};
use crate::variables::{Scope, ScopeKind};

const EXPORT_PREFIX: &[u8] = b"BASH_FUNC_";
const EXPORT_SUFFIX: &[u8] = b"%%";

impl Shell {
    pub(super) fn define(&mut self, function: &Arc<Function>) -> ShellResult {
        let name = &*function.name.text;
        if !matches!(*function.name.parts, [Part::Literal(_)]) || name.contains(&b'$') {
            return self.fail(1, format_args!("`{}': not a valid identifier", show(name)));
        }
        let old = self.functions.get(name);
        if old.is_some_and(|old| old.readonly) {
            return self.fail(1, format_args!("{}: readonly function", show(name)));
        }
        let definition = Definition {
            function: function.clone(),
            source: self.source.clone(),
            exported: old.is_some_and(|old| old.exported)
                || self.has(crate::options::Flag::Allexport),
            readonly: false,
        };
        self.functions.update(&self.cx, |functions| {
            functions.insert(name.to_vec(), definition)
        })?;
        Ok(0)
    }

    pub(super) fn call(&mut self, definition: Definition, argv: Vec<Vec<u8>>) -> ShellResult {
        let Definition {
            function, source, ..
        } = definition;
        if let Some(most @ 1..) = self.scalar("FUNCNEST").and_then(integer)
            && self.frames.len() as i64 >= most
        {
            return Err(self.abort(format_args!(
                "{}: maximum function nesting level exceeded ({most})",
                show(&function.name.text)
            )));
        }
        let mut parameters = Parameters::new(&self.cx, argv)?;
        parameters.shifted = 1;
        self.enter_frame(Some(function.clone()), source.clone())?;
        let outer = (
            std::mem::replace(&mut self.parameters, parameters),
            std::mem::replace(&mut self.source, source),
            std::mem::take(&mut self.loops),
            self.traps.enter_function(&self.options),
            self.getopts,
        );
        self.scopes.push(Scope::new(ScopeKind::Function));
        let result = self.run_command(&function.body);
        let result = self.leave_frame(result);
        if self
            .scopes
            .pop()
            .is_some_and(|locals| locals.variables().any(|(name, _)| name == "OPTIND"))
        {
            self.getopts = outer.4;
        }
        self.traps.leave_function(outer.3);
        (self.parameters, self.source, self.loops) = (outer.0, outer.1, outer.2);
        result
    }

    pub(crate) fn enter_frame(
        &mut self,
        function: Option<Arc<Function>>,
        source: Option<Arc<Source>>,
    ) -> ShellResult<()> {
        if self.frames.len() >= FUNCTION_DEPTH {
            return Err(self.over_limit(format_args!("function depth ({FUNCTION_DEPTH} calls)")));
        }
        self.frames.push(Frame {
            function,
            source,
            line: self.line,
            options: None,
        });
        Ok(())
    }

    /// Ends a call or a sourced file, which is where `return` arrives.
    pub(crate) fn leave_frame(&mut self, result: ShellResult) -> ShellResult {
        let result = match result {
            Ok(status) | Err(Flow::Return(status)) => self.run_return_trap().map(|()| status),
            Err(flow) => Err(flow),
        };
        if let Some(frame) = self.frames.pop() {
            self.line = frame.line;
            self.options = frame.options.unwrap_or(self.options);
        }
        result
    }

    /// The environment of a program that starts now.
    pub(crate) fn environment(&mut self) -> ShellResult<Vec<(Vec<u8>, Vec<u8>)>> {
        let variables = self
            .scopes
            .exported()
            .into_iter()
            .map(|(name, value)| (name.into(), value.to_vec()));
        let functions = self
            .functions
            .iter()
            .filter(|(_, definition)| definition.exported)
            .map(|(name, definition)| {
                (
                    [EXPORT_PREFIX, name, EXPORT_SUFFIX].concat(),
                    [b"() ", &*crate::print::function_body(&definition.function)].concat(),
                )
            });
        let foreign = self.scopes.foreign.iter().cloned();
        let environment: Vec<(Vec<u8>, Vec<u8>)> =
            variables.chain(functions).chain(foreign).collect();
        self.charge(
            environment
                .iter()
                .map(|(name, value)| name.len() + value.len())
                .sum(),
        )?;
        Ok(environment)
    }

    /// Defines the functions that the environment holds. Nothing in it is ever run.
    pub(crate) fn import_functions(&mut self) -> Result<(), Halt> {
        if self.scopes.foreign.is_empty() {
            return Ok(());
        }
        let mut others = Vec::new();
        for (key, value) in self.scopes.foreign.clone().iter() {
            let Some(name) = key
                .strip_prefix(EXPORT_PREFIX)
                .and_then(|rest| rest.strip_suffix(EXPORT_SUFFIX))
            else {
                others.push((key.clone(), value.clone()));
                continue;
            };
            match self.parse_exported(name, value) {
                Some(function) => {
                    let definition = Definition {
                        function,
                        source: None,
                        exported: true,
                        readonly: false,
                    };
                    self.functions.update(&self.cx, |functions| {
                        functions.insert(name.to_vec(), definition)
                    })?;
                }
                None => self.complain(format_args!(
                    "bash: error importing function definition for `{}'",
                    show(name)
                )),
            }
        }
        self.scopes.foreign = others.into();
        Ok(())
    }

    fn parse_exported(&self, name: &[u8], value: &[u8]) -> Option<Arc<Function>> {
        let mut parser = Parser::new(&[name, b" ", value].concat());
        self.configure(&mut parser);
        parser.set_extglob(true);
        let list = parser.next_command().ok()??;
        match &list.items.first()?.first.commands.first()?.kind {
            CommandKind::Function(function)
                if *function.name.text == *name && !name.contains(&b'/') =>
            {
                Some(function.clone())
            }
            _ => None,
        }
    }
}
