//! Commands that are not Pinfold's own: host programs and script files.

mod anticipate;
mod environment;
mod foresee;
mod search;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use anticipate::anticipate;
pub(crate) use environment::base_environment;
use pinfold_gate::{Command, Context, Halt, OpenOptions, Tier};
use pinfold_jail::Program;
use pinfold_policy::{Policy, Standing, Verdict, printable};
use search::Search;
pub(crate) use search::search_path;

const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Lets this program run native programs. Call it first in `main`, before any thread or async runtime is started.
///
/// The jail's supervisor is this same program, executed again. In that process this call does the supervisor's
/// work and never returns; in any other it returns at once. Without it, native programs are refused.
pub fn enable_native() {
    pinfold_jail::enter();
}

pub(crate) struct Native {
    /// The widest of the run's policies: what no tool of it can write, no subagent's can.
    policy: Policy,
    search: OnceLock<Search>,
}

impl Native {
    pub(crate) fn new(policy: &Policy) -> Native {
        Native {
            policy: policy.clone(),
            search: OnceLock::new(),
        }
    }

    /// Decides on a command and runs it.
    pub(crate) fn launch(&self, cx: &Context, mut command: Command) -> Result<u8, Halt> {
        let cx = &cx.in_tier(Tier::Native);
        let name = command.argv.first().cloned().unwrap_or_default();
        let is_path = name.contains(&b'/');
        let file = match is_path {
            true => Some(command.cwd.join(search::as_path(&name))),
            false => self.locate(cx, &name, command.variable("PATH"), &command.cwd),
        };
        // A rule's bare name means the program on the PATH that the script was given.
        if let Some(file) = file.as_ref().filter(|_| !is_path)
            && self.search().find_trusted(cx, &name).as_ref() != Some(file)
        {
            command
                .argv
                .splice(..1, [file.as_os_str().as_bytes().to_vec()]);
        }
        cx.admit_command(&command.argv, Standing::Ordinary)?;
        let Some(file) = file else {
            return Ok(complain(cx, &command, "command not found", NOT_FOUND));
        };
        match (self.search().look_at(cx, &file), obstacle(cx)) {
            (search::Found::Nothing, _) => Ok(complain(
                cx,
                &command,
                "No such file or directory",
                NOT_FOUND,
            )),
            (search::Found::Directory, _) => {
                Ok(complain(cx, &command, "Is a directory", NOT_RUNNABLE))
            }
            (search::Found::Data, _) => {
                Ok(complain(cx, &command, "Permission denied", NOT_RUNNABLE))
            }
            (_, None) => self.run_in_jail(cx, file, command),
            (_, Some(obstacle)) => interpret(self, cx, &file, command, obstacle),
        }
    }

    /// Runs `bash FILE` or `sh FILE`, which has been admitted.
    pub(crate) fn run_script_file(&self, cx: &Context, command: Command) -> Result<u8, Halt> {
        let name = command.argv.first().filter(|_| obstacle(cx).is_none());
        match name.and_then(|name| self.search().find_installed(cx, name)) {
            Some(shell) => self.run_in_jail(&cx.in_tier(Tier::Native), shell, command),
            None => {
                self.check_variables(cx, &command)?;
                pinfold_shell::run(&cx.in_tier(Tier::Shell).within_unit(), command)
            }
        }
    }

    /// The file that a command name stands for.
    pub(crate) fn locate(
        &self,
        cx: &Context,
        name: &[u8],
        search_path: Option<&[u8]>,
        cwd: &Path,
    ) -> Option<PathBuf> {
        self.search().find(cx, name, search_path, cwd)
    }

    fn search(&self) -> &Search {
        self.search.get_or_init(|| Search::new(&self.policy))
    }

    /// A script file in the interpreter gets no more than in the jail: an exported function or a changed `PATH`
    /// would run the caller's commands inside the unit.
    fn check_variables(&self, cx: &Context, command: &Command) -> Result<(), Halt> {
        match cx.is_in_unit() {
            true => Ok(()),
            false => environment::for_program(cx, self.search(), command).map(drop),
        }
    }

    fn run_in_jail(&self, cx: &Context, file: PathBuf, mut command: Command) -> Result<u8, Halt> {
        command.env = environment::for_program(cx, self.search(), &command)?;
        let mut program = Program::new(file, command);
        program.is_installed = self.search().is_installed(&program.path);
        pinfold_jail::run(cx, program)
    }
}

/// Why the jail cannot be used, if it cannot.
fn obstacle(cx: &Context) -> Option<String> {
    match cx.policy().native().enabled {
        true => pinfold_jail::support().err().map(|it| it.to_string()),
        false => Some("it is a native program, and those are off; to allow them, set `enabled = true` under [native]".to_owned()),
    }
}

/// With no jail, a shell script runs in Pinfold's interpreter and anything else is refused.
fn interpret(
    native: &Native,
    cx: &Context,
    file: &Path,
    mut command: Command,
    obstacle: String,
) -> Result<u8, Halt> {
    let mut start = [0; 256];
    let cx = &cx.in_tier(Tier::Shell);
    let read = |start: &mut [u8]| cx.probing().open(file, OpenOptions::READ)?.read(cx, start);
    let length = read(&mut start).ok();
    let Some(mut words) = length.and_then(|length| shell_for(start.get(..length)?)) else {
        return Err(cx.refuse_command(&command.argv, obstacle));
    };
    native.check_variables(cx, &command)?;
    // The script sees itself as it was called.
    let spelled = command
        .argv
        .first()
        .filter(|name| name.contains(&b'/') && !name.starts_with(b"-"));
    words.push(
        spelled
            .cloned()
            .unwrap_or_else(|| file.as_os_str().as_bytes().to_vec()),
    );
    command.argv.splice(..1, words);
    if cx
        .policy()
        .decide_command(&command.argv, Standing::InUnit)
        .verdict
        != Verdict::Allow
    {
        cx.admit_command(&command.argv, Standing::InUnit)?;
    }
    pinfold_shell::run(&cx.within_unit(), command)
}

/// The shell and its options for a file that starts like this, if it is a script for sh or bash.
fn shell_for(start: &[u8]) -> Option<Vec<Vec<u8>>> {
    let line = start.split(|&byte| byte == b'\n').next()?;
    let Some(line) = line.strip_prefix(b"#!") else {
        return (!line.contains(&0)).then(|| vec![b"bash".to_vec()]);
    };
    let base_name = |word: &'_ [u8]| {
        word.rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or(word)
            .to_vec()
    };
    let words = line
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    let mut words = words.skip_while(|word| base_name(word) == b"env" || *word == b"-S");
    let shell = match base_name(words.next()?).as_slice() {
        b"bash" => b"bash".to_vec(),
        b"sh" | b"dash" => b"sh".to_vec(),
        _ => return None,
    };
    Some(
        [shell]
            .into_iter()
            .chain(words.map(<[u8]>::to_vec))
            .collect(),
    )
}

fn complain(cx: &Context, command: &Command, problem: &str, status: u8) -> u8 {
    if let (Some(name), Some(stderr)) = (command.argv.first(), command.descriptors.get(2)) {
        let _ = stderr.write_all(
            cx,
            format!("bash: {}: {problem}\n", printable(name)).as_bytes(),
        );
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_shell_scripts_go_to_the_interpreter() {
        let shell = |start: &str| shell_for(start.as_bytes()).map(|words| words.join(&b' '));
        for (start, expected) in [
            ("#!/bin/sh\nx", Some("sh")),
            ("#! /usr/bin/env -S bash -eu\n", Some("bash -eu")),
            ("echo plain\n", Some("bash")),
            ("#!/usr/bin/env python3\n", None),
            ("#!/bin/zsh\n", None),
            ("\x7fELF\x02\x01\x01\0", None),
        ] {
            assert_eq!(
                shell(start).as_deref(),
                expected.map(str::as_bytes),
                "{start}"
            );
        }
    }
}
