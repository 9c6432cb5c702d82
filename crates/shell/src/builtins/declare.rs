//! `declare`, `local`, `export`, `readonly` and `unset`.

use pinfold_syntax::Parser;

use super::flags::Flags;
use super::name_of;
use crate::flow::{Flow, ShellResult};
use crate::options::Flag;
use crate::state::Shell;
use crate::text::{Cut, show};
use crate::variables::{
    Attributes, Item, ScopeKind, Target, Value, Variable, split_subscript, subscript_end,
};

/// What is asked of each operand.
struct Request<'a> {
    builtin: &'a str,
    on: Attributes,
    off: Attributes,
    /// To make it an array, and whether an associative one.
    array: Option<bool>,
    /// The scope to declare it in; else wherever it is.
    level: Option<usize>,
    /// Whether a new local starts as a copy of the variable that it hides.
    inherit: bool,
}

/// `name[subscript]+=value`
struct Operand<'a> {
    name: &'a str,
    subscript: Option<&'a [u8]>,
    append: bool,
    value: Option<&'a [u8]>,
}

impl Operand<'_> {
    fn parse(text: &[u8]) -> Option<Operand<'_>> {
        let mut end = text
            .iter()
            .take_while(|byte| !b"[+=".contains(byte))
            .count();
        if text.get(end) == Some(&b'[') {
            end += subscript_end(text.after(end))? + 1;
        }
        let (name, subscript) = split_subscript(text.before(end))?;
        let (append, value) = match text.after(end) {
            [] => (false, None),
            [b'=', value @ ..] => (false, Some(value)),
            [b'+', b'=', value @ ..] => (true, Some(value)),
            _ => return None,
        };
        Some(Operand {
            name,
            subscript,
            append,
            value,
        })
    }
}

fn shape(flags: &Flags<'_>) -> Option<bool> {
    (flags.has(b'a') || flags.has(b'A')).then(|| flags.has(b'A'))
}

pub(super) fn declare(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let builtin = &*name_of(argv);
    if builtin == "local" && shell.scopes.function_level().is_none() {
        return Err(shell.error(argv, "can only be used in a function"));
    }
    let flags = shell.flags(argv, "+aAfFgiIlnprtux")?;
    let mut request = Request {
        builtin,
        on: Attributes::default(),
        off: Attributes::default(),
        array: shape(&flags),
        level: if flags.has(b'g') {
            Some(0)
        } else {
            shell.scopes.function_level()
        },
        inherit: flags.has(b'I') || shell.has(Flag::LocalvarInherit),
    };
    for (letter, attribute) in Attributes::LETTERS {
        request.on.set(attribute, flags.has(letter));
        request
            .off
            .set(attribute, flags.sign(letter) == Some(false));
    }
    request.off.set(
        Attributes::LOWER,
        flags.has(b'u') || flags.sign(b'l') == Some(false),
    );
    request.off.set(
        Attributes::UPPER,
        flags.has(b'l') || flags.sign(b'u') == Some(false),
    );
    if flags.last_of(b"fF").is_some() {
        return shell.declare_functions(&request, &flags);
    }
    if flags.operands.is_empty() {
        let level = request.level.filter(|_| builtin == "local");
        let plain = level.is_none() && flags.given.is_empty();
        return if plain {
            shell.list_settings()
        } else {
            shell.list_variables(level, request.on, request.array)
        };
    }
    if flags.has(b'p') {
        return shell.for_each(flags.operands, |shell, name| {
            match shell.variable(&show(name)) {
                Some(variable) => shell.print_line(&variable.declaration(&show(name))),
                None => Err(shell.error(argv, format_args!("{}: not found", show(name)))),
            }
        });
    }
    if flags.sign(b'a') == Some(false) || flags.sign(b'A') == Some(false) {
        let is_array = |name: &&Vec<u8>| {
            shell
                .variable(&show(name))
                .is_some_and(|found| found.array().is_some())
        };
        if let Some(name) = flags.operands.iter().find(is_array) {
            return Err(shell.error(
                argv,
                format_args!("{}: cannot destroy array variables in this way", show(name)),
            ));
        }
    }
    shell.declare_all(&request, argv, flags.operands)
}

/// `export` and `readonly`.
pub(super) fn export(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let (builtin, flags) = (&*name_of(argv), shell.flags(argv, "aAfnp")?);
    let attribute = if builtin == "export" {
        Attributes::EXPORT
    } else {
        Attributes::READONLY
    };
    let none = Attributes::default();
    let (on, off) = if flags.has(b'n') {
        (none, attribute)
    } else {
        (attribute, none)
    };
    let request = Request {
        builtin,
        on,
        off,
        array: shape(&flags),
        level: None,
        inherit: false,
    };
    if flags.has(b'f') {
        shell.declare_functions(&request, &flags)
    } else if flags.operands.is_empty() {
        shell.list_variables(None, attribute, request.array)
    } else {
        shell.declare_all(&request, argv, flags.operands)
    }
}

pub(super) fn unset(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "fnv")?;
    shell.for_each(flags.operands, |shell, word| {
        let target = match crate::text::as_name(word) {
            _ if flags.has(b'f') => None,
            Some(name) if flags.has(b'n') => {
                return if shell.referent(name).is_some() {
                    shell.unset(&Target::exactly(name))
                } else {
                    Ok(())
                };
            }
            _ if let Some(element) = shell.element_named(word) => Some(element),
            _ => shell.parse_target(word)?,
        };
        match target {
            Some(target)
                if flags.has(b'v')
                    || !shell.functions.contains_key(word)
                    || shell.lookup(&target).is_some() =>
            {
                shell.unset(&target)
            }
            None if flags.has(b'v') => Err(shell.not_an_identifier("unset", word)),
            _ if shell
                .functions
                .get(word)
                .is_some_and(|definition| definition.readonly) =>
            {
                Err(shell.error(
                    argv,
                    format_args!("{}: cannot unset: readonly function", show(word)),
                ))
            }
            _ => Ok(shell
                .functions
                .update(&shell.cx, |functions| drop(functions.remove(word)))?),
        }
    })
}

impl Shell {
    fn declare_all(
        &mut self,
        request: &Request<'_>,
        argv: &[Vec<u8>],
        operands: &[Vec<u8>],
    ) -> ShellResult {
        let mut arrays = std::mem::take(&mut self.array_operands)
            .into_iter()
            .peekable();
        self.for_each(
            (argv.len() - operands.len()..).zip(operands),
            |shell, (index, text)| {
                if text == b"-" && request.builtin == "local" {
                    let options = shell.options;
                    shell
                        .frames
                        .iter_mut()
                        .rev()
                        .filter(|frame| frame.function.is_some())
                        .take(1)
                        .for_each(|frame| {
                            frame.options.get_or_insert(options);
                        });
                    return Ok(());
                }
                let items = arrays
                    .next_if(|array| array.0 == index)
                    .map(|array| array.1);
                let marks_only = matches!(request.builtin, "export" | "readonly");
                match Operand::parse(text)
                    .filter(|operand| operand.subscript.is_none() || !marks_only)
                {
                    Some(operand) => shell.declare_one(request, &operand, items),
                    None => Err(shell.not_an_identifier(request.builtin, text)),
                }
            },
        )
    }

    fn declare_one(
        &mut self,
        request: &Request<'_>,
        operand: &Operand<'_>,
        mut items: Option<Vec<Item>>,
    ) -> ShellResult<()> {
        let failure = |shell: &Shell, why: &str| {
            shell.abort(format_args!("{}: {}: {why}", request.builtin, operand.name))
        };
        let makes_reference = request.on.has(Attributes::REFERENCE);
        if let Some(referent) = operand.value.filter(|_| makes_reference) {
            if split_subscript(referent).is_none() {
                return Err(self.not_an_identifier(request.builtin, referent));
            }
            if referent == operand.name.as_bytes() && request.level.is_none_or(|level| level == 0) {
                return Err(failure(
                    self,
                    "nameref variable self references not allowed",
                ));
            }
        }
        let mut target = self.place_declared(request, operand.name)?;
        let level = target.level.unwrap_or(0);
        let (attributes, shape) = match self.lookup(&target) {
            Some(found) => (
                found.attributes,
                found.array().map(|array| array.associative),
            ),
            None => (self.dynamic_attributes(&target.name), None),
        };
        match (shape, request.array) {
            _ if attributes.has(Attributes::READONLY)
                && (operand.value.is_some() || request.off.has(Attributes::READONLY)) =>
            {
                return Err(failure(self, "readonly variable"));
            }
            (Some(false), Some(true)) => {
                return Err(failure(self, "cannot convert indexed to associative array"));
            }
            (Some(true), Some(false)) => {
                return Err(failure(self, "cannot convert associative to indexed array"));
            }
            (Some(_), _) if makes_reference => {
                return Err(failure(self, "reference variable cannot be an array"));
            }
            _ => {}
        }
        let wanted = request.array.or(operand.subscript.map(|_| false));
        self.scopes
            .modify(&self.cx, level, &target.name, |variable| {
                let readonly = variable.is(Attributes::READONLY);
                variable.attributes.set(request.on, true);
                variable.attributes.set(request.off, false);
                variable.attributes.set(Attributes::READONLY, readonly);
                if let Some(associative) = wanted {
                    variable.as_array(associative, |_| ());
                }
            })?;
        let takes_list = request.array.or(shape.filter(|_| {
            operand.subscript.is_none() && !matches!(request.builtin, "export" | "readonly")
        }));
        if let (None, Some(associative), Some(text @ [b'(', .., b')'])) =
            (&items, takes_list, operand.value)
        {
            let elements = self.parse_text(text, Parser::whole_array)?;
            items = Some(self.expand_elements(&elements, associative)?);
        }
        if let Some(items) = items {
            self.assign_array(&target, items, operand.append)?;
        } else if let Some(value) = operand.value {
            if let Some(subscript) = operand.subscript {
                target.selector = self.selector(&target.name, subscript)?;
            }
            self.assign(&target, value.to_vec(), operand.append)?;
        }
        if request.on.has(Attributes::READONLY) {
            self.scopes
                .modify(&self.cx, level, &target.name, |variable| {
                    variable.attributes.set(Attributes::READONLY, true)
                })?;
        }
        Ok(())
    }

    /// Finds the variable to declare and its scope, and makes it if it is a new local.
    fn place_declared<'a>(
        &mut self,
        request: &Request<'_>,
        name: &'a str,
    ) -> ShellResult<Target<'a>> {
        let itself =
            request.on.has(Attributes::REFERENCE) || request.off.has(Attributes::REFERENCE);
        let found = self.scopes.find(name).map(|(level, _)| level);
        if let Some(level) = request
            .level
            .filter(|&level| level > 0 && self.scopes.at(level, name).is_none())
        {
            self.make_local(level, name, request)?;
            return Ok(Target {
                level: Some(level),
                ..Target::exactly(name)
            });
        }
        if request.level.is_some() && (found != request.level || self.referent(name).is_none()) {
            return Ok(Target {
                level: request.level,
                ..Target::exactly(name)
            });
        }
        let mut target = if itself {
            Target::exactly(name)
        } else {
            self.target(name)?
        };
        if target.name.is_empty() {
            return Err(Flow::Abort);
        }
        let mut level = target
            .level
            .or_else(|| Some(self.scopes.find(&target.name)?.0))
            .unwrap_or(0);
        // `name=value export name` makes the value last.
        if level == self.scopes.top()
            && self.scopes.kind(level) == ScopeKind::Temporary
            && !request.on.is_empty()
        {
            let variable = self
                .scopes
                .at(level, &target.name)
                .cloned()
                .unwrap_or_default();
            level = self
                .scopes
                .find_from(level - 1, &target.name)
                .map_or(0, |found| found.0);
            self.scopes.put(&self.cx, level, &target.name, variable)?;
        } else if self.scopes.at(level, &target.name).is_none()
            && let Some(dynamic) = self.dynamic_variable(&target.name)
        {
            self.scopes.put(&self.cx, level, &target.name, dynamic)?;
        }
        target.level = Some(level);
        Ok(target)
    }

    fn make_local(&mut self, level: usize, name: &str, request: &Request<'_>) -> ShellResult<()> {
        let local = match self.scopes.find(name) {
            Some((0, hidden)) if hidden.is(Attributes::READONLY) => {
                return Err(self.abort(format_args!(
                    "{}: {name}: readonly variable",
                    request.builtin
                )));
            }
            Some((at, hidden))
                if request.inherit || self.scopes.kind(at) == ScopeKind::Temporary =>
            {
                hidden.clone()
            }
            Some((_, hidden)) if hidden.is(Attributes::EXPORT) => {
                Variable::new(Value::Unset, Attributes::EXPORT)
            }
            _ => Variable::default(),
        };
        Ok(self.scopes.put(&self.cx, level, name, local)?)
    }

    fn declare_functions(&mut self, request: &Request<'_>, flags: &Flags<'_>) -> ShellResult {
        let (export, readonly) = (Attributes::EXPORT, Attributes::READONLY);
        if flags.operands.is_empty() {
            return self.list_functions(request.on, flags.has(b'F'));
        }
        self.for_each(flags.operands, |shell, name| {
            let Some(definition) = shell.functions.get(name) else {
                let quiet = !matches!(request.builtin, "export" | "readonly");
                return Err(if quiet {
                    Flow::Abort
                } else {
                    shell.abort(format_args!(
                        "{}: {}: not a function",
                        request.builtin,
                        show(name)
                    ))
                });
            };
            if request.on.is_empty() && request.off.is_empty() {
                return shell.print_line(&if flags.has(b'F') {
                    name.clone()
                } else {
                    crate::print::function(&definition.function)
                });
            }
            Ok(shell.functions.update(&shell.cx, |functions| {
                if let Some(definition) = functions.get_mut(name) {
                    definition.exported =
                        (definition.exported || request.on.has(export)) && !request.off.has(export);
                    definition.readonly |= request.on.has(readonly);
                }
            })?)
        })
    }
}
