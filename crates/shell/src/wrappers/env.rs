//! `env` and `printenv`.

use super::FAILED;
use crate::flow::ShellResult;
use crate::state::Shell;
use crate::text::{Cut, reason, show};

pub(crate) fn env(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let (flags, wrapped) = shell.wrapped(argv)?;
    let mut command = shell.command(wrapped.argv)?;
    if wrapped.clears_variables {
        command.env.clear();
    }
    for (_, _, name) in flags.given.iter().filter(|flag| flag.0 == b'u') {
        command
            .env
            .retain(|(each, _)| Some(each.as_slice()) != *name);
    }
    for mut name in wrapped.variables {
        let value = name
            .split_off(memchr::memchr(b'=', &name).unwrap_or(0))
            .after(1)
            .to_vec();
        match command.env.iter_mut().find(|(each, _)| *each == name) {
            Some(entry) => entry.1 = value,
            None => command.env.push((name, value)),
        }
        shell.cx.check()?;
    }
    if let Some(path) = &wrapped.directory {
        let folder = shell
            .absolute(path)
            .and_then(|path| shell.resolve_directory(&path));
        let failure = |error| {
            shell.program_error(
                argv,
                FAILED,
                format_args!(
                    "cannot change directory to '{}': {}",
                    show(path),
                    reason(&error)
                ),
            )
        };
        command.cwd = folder.map_err(failure)?;
    }
    if command.argv.is_empty() {
        return shell.print_environment(&command.env, flags.has(b'0'));
    }
    shell.start_program(command)
}

pub(crate) fn printenv(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.program_flags(argv, "0", &[("null", b'0')])?;
    let (environment, mut status) = (shell.environment()?, 0);
    if flags.operands.is_empty() {
        return shell.print_environment(&environment, flags.has(b'0'));
    }
    for name in flags.operands {
        match environment.iter().find(|(each, _)| each == name) {
            Some((_, value)) => {
                shell.print(&[value.as_slice(), ending(flags.has(b'0'))].concat())?
            }
            None => status = 1,
        }
    }
    Ok(status)
}

fn ending(null: bool) -> &'static [u8] {
    if null { b"\0" } else { b"\n" }
}

impl Shell {
    fn print_environment(&self, environment: &[(Vec<u8>, Vec<u8>)], null: bool) -> ShellResult {
        let lines = environment
            .iter()
            .flat_map(|(name, value)| [name.as_slice(), b"=", value, ending(null)]);
        self.print(&lines.collect::<Vec<_>>().concat()).map(|()| 0)
    }
}
