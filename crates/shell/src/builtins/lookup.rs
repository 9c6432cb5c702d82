//! What a name stands for: `type`, `command`, `builtin`, `which` and `hash`.

use super::flags::{Flags, operands};
use super::{Builtin, alias, find};
use crate::flow::{Flow, ShellResult};
use crate::options::Flag;
use crate::print;
use crate::state::Shell;
use crate::text::{path_bytes, show};
use crate::wrappers::words::COMMAND_OPTIONS;

enum Meaning {
    Alias(Vec<u8>),
    Keyword,
    /// With its text.
    Function(Vec<u8>),
    Builtin,
    File(Vec<u8>),
}

impl Meaning {
    fn word(&self) -> &'static [u8] {
        match self {
            Meaning::Alias(_) => b"alias",
            Meaning::Keyword => b"keyword",
            Meaning::Function(_) => b"function",
            Meaning::Builtin => b"builtin",
            Meaning::File(_) => b"file",
        }
    }

    fn sentence(&self, name: &[u8]) -> Vec<u8> {
        match self {
            Meaning::Alias(value) => [name, b" is aliased to `", value, b"'"].concat(),
            Meaning::Keyword => [name, b" is a shell keyword"].concat(),
            Meaning::Function(text) => [name, b" is a function\n", text].concat(),
            Meaning::Builtin => [name, b" is a shell builtin"].concat(),
            Meaning::File(path) => [name, b" is ", path].concat(),
        }
    }
}

impl Shell {
    pub(super) fn locate(&self, name: &[u8]) -> Option<Vec<u8>> {
        if find(name).is_some_and(Builtin::is_program) {
            return Some([b"/usr/bin/", name].concat());
        }
        let path = self
            .cx
            .locate(name, self.scalar("PATH"), &self.directory.physical)?;
        Some(
            if name.contains(&b'/') {
                name
            } else {
                path_bytes(&path)
            }
            .to_vec(),
        )
    }

    pub(crate) fn is_missing_program(&self, argv: &[Vec<u8>]) -> bool {
        argv.first().and_then(|name| self.locate(name)).is_none()
    }

    /// All that the name stands for, starting with what would run.
    fn meanings(&self, name: &[u8]) -> impl Iterator<Item = Meaning> {
        let inner = [
            self.aliases
                .get(name)
                .filter(|_| self.has(Flag::ExpandAliases))
                .cloned()
                .map(Meaning::Alias),
            pinfold_syntax::is_keyword(name).then_some(Meaning::Keyword),
            self.functions
                .get(name)
                .map(|definition| Meaning::Function(print::function(&definition.function))),
            find(name)
                .filter(|builtin| builtin.is_builtin())
                .map(|_| Meaning::Builtin),
        ];
        inner
            .into_iter()
            .chain(std::iter::once_with(move || {
                self.locate(name).map(Meaning::File)
            }))
            .flatten()
    }

    fn not_found(&self, argv: &[Vec<u8>], name: &[u8], quiet: bool) -> Flow {
        if quiet {
            Flow::Abort
        } else {
            self.error(argv, format_args!("{}: not found", show(name)))
        }
    }
}

pub(super) fn type_(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "afpPt")?;
    let form = flags.last_of(b"pPt");
    shell.for_each(flags.operands, |shell, name| {
        let wanted = |meaning: &Meaning| match meaning {
            Meaning::File(_) => true,
            Meaning::Function(_) if flags.has(b'f') => false,
            _ => !flags.has(b'P'),
        };
        let mut found = false;
        for meaning in shell
            .meanings(name)
            .filter(wanted)
            .take(if flags.has(b'a') { usize::MAX } else { 1 })
        {
            found = true;
            match (form, &meaning) {
                (None, _) => shell.print_line(&meaning.sentence(name))?,
                (Some(b't'), _) => shell.print_line(meaning.word())?,
                (_, Meaning::File(path)) => shell.print_line(path)?,
                _ => {}
            }
        }
        if found {
            Ok(())
        } else {
            Err(shell.not_found(argv, name, form.is_some()))
        }
    })
}

pub(super) fn command(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, COMMAND_OPTIONS)?;
    if flags.operands.is_empty() {
        return Ok(0);
    }
    let Some(form) = flags.last_of(b"vV") else {
        return shell.run_builtin_or_program(flags.operands);
    };
    let mut status = 1;
    shell.for_each(flags.operands, |shell, name| {
        let meaning = shell
            .meanings(name)
            .next()
            .ok_or_else(|| shell.not_found(argv, name, form == b'v'))?;
        status = 0;
        shell.print_line(&match meaning {
            _ if form == b'V' => meaning.sentence(name),
            Meaning::Alias(value) => alias::definition(name, &value),
            Meaning::File(path) => path,
            _ => name.clone(),
        })
    })?;
    Ok(status)
}

pub(super) fn builtin(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    match operands(argv) {
        [] => Ok(0),
        words @ [name, ..] if find(name).is_some_and(Builtin::is_builtin) => {
            shell.run_builtin_or_program(words)
        }
        [name, ..] => Err(shell.error(argv, format_args!("{}: not a shell builtin", show(name)))),
    }
}

pub(super) fn which(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = Flags::parse(argv, "as", &[("all", b'a')])
        .map_err(|message| shell.program_error(argv, 2, message))?;
    let status = shell.for_each(flags.operands, |shell, name| {
        let path = shell.locate(name).ok_or(Flow::Abort)?;
        if flags.has(b's') {
            Ok(())
        } else {
            shell.print_line(&path)
        }
    })?;
    Ok(status | u8::from(flags.operands.is_empty()))
}

/// Commands are looked up each time, so the table is always empty.
pub(super) fn hash(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "rt")?;
    if argv.len() == 1 {
        shell.print_line(b"hash: hash table empty")?;
    }
    shell.for_each(flags.operands, |shell, name| {
        match shell.meanings(name).next() {
            Some(Meaning::File(path)) if flags.has(b't') => shell.print_line(&path),
            Some(_) => Ok(()),
            None => Err(shell.not_found(argv, name, false)),
        }
    })
}
