//! Listing variables and functions, and `compgen`.

use crate::flow::{ShellResult, status_of};
use crate::state::Shell;
use crate::text::show;
use crate::variables::{Attributes, Value};
use crate::{pattern, print, quote};

impl Shell {
    /// As `declare -p` prints them: those of one scope or of all, with any of the attributes and the shape.
    pub(super) fn list_variables(
        &self,
        level: Option<usize>,
        attributes: Attributes,
        array: Option<bool>,
    ) -> ShellResult {
        let variables = match level {
            Some(level) => self.scopes.scope(level).variables().collect(),
            None => self.scopes.visible(),
        };
        for (name, variable) in variables {
            let shaped =
                array.is_none() || variable.array().map(|array| array.associative) == array;
            if shaped && (attributes.is_empty() || variable.is(attributes)) {
                self.print_line(&variable.declaration(name))?;
            }
        }
        Ok(0)
    }

    /// As a bare `set` prints them.
    pub(super) fn list_settings(&self) -> ShellResult {
        for (name, variable) in self.scopes.visible() {
            let value = match &variable.value {
                Value::Scalar(text) => quote::if_needed(text),
                Value::Array(array) if !array.hollow => array.literal(),
                _ => continue,
            };
            self.print_line(&[name.as_bytes(), b"=", &value].concat())?;
        }
        self.list_functions(Attributes::default(), false)
    }

    pub(super) fn list_functions(&self, attributes: Attributes, names_only: bool) -> ShellResult {
        for (name, definition) in self.functions.iter() {
            let (mut own, mut letters) = (Attributes::default(), String::new());
            for (on, attribute, letter) in [
                (definition.readonly, Attributes::READONLY, 'r'),
                (definition.exported, Attributes::EXPORT, 'x'),
            ] {
                own.set(attribute, on);
                letters.extend(on.then_some(letter));
            }
            if !attributes.is_empty() && !own.has(attributes) {
                continue;
            }
            if !names_only {
                self.print_line(&print::function(&definition.function))?;
            }
            if names_only || !own.is_empty() {
                self.print_line(format!("declare -f{letters} {}", show(name)).as_bytes())?;
            }
        }
        Ok(0)
    }

    fn candidates(
        &mut self,
        argv: &[Vec<u8>],
        letter: u8,
        value: &[u8],
        prefix: &[u8],
    ) -> ShellResult<Vec<Vec<u8>>> {
        let mut start = Vec::new();
        quote::escape_into(prefix, pattern::SPECIAL, &mut start);
        Ok(match (letter, value) {
            (b'G', _) => self.glob(value)?,
            (b'W', _) => {
                let elements = self.parse_text(
                    &[b"(", value, b"\n)"].concat(),
                    pinfold_syntax::Parser::whole_array,
                )?;
                let mut words = Vec::new();
                elements
                    .iter()
                    .try_for_each(|element| self.expand_word(&element.value, &mut words))?;
                words
            }
            (b'a', _) | (b'A', b"alias") => self.aliases.keys().cloned().collect(),
            (b'b', _) | (b'A', b"builtin") => super::ALL
                .iter()
                .filter(|each| each.is_builtin())
                .map(|each| each.0.into())
                .collect(),
            (b'd', _) | (b'A', b"directory") => {
                let mut folders = self.glob(&[&*start, b"*/"].concat())?;
                folders
                    .iter_mut()
                    .for_each(|folder| folder.truncate(folder.len() - 1));
                folders
            }
            (b'e', _) | (b'A', b"export") => {
                self.scopes.exported().into_keys().map(Vec::from).collect()
            }
            (b'f', _) | (b'A', b"file") => self.glob(&[&*start, b"*"].concat())?,
            (b'v', _) | (b'A', b"variable") => self.names_with_prefix(""),
            (b'A', b"function") => self.functions.keys().cloned().collect(),
            _ => return Err(self.misuse(argv, format_args!("-A {}: not supported", show(value)))),
        })
    }
}

pub(super) fn compgen(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "abdefvA:G:W:")?;
    let prefix = flags.operands.first().map_or(&[][..], Vec::as_slice);
    let mut found = false;
    for &(letter, _, value) in &flags.given {
        for word in shell.candidates(argv, letter, value.unwrap_or_default(), prefix)? {
            if letter == b'G' || word.starts_with(prefix) {
                found = true;
                shell.print_line(&word)?;
            }
        }
    }
    Ok(status_of(found))
}
