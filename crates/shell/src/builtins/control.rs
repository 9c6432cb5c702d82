//! Builtins that steer the script: `break`, `return`, `exit`, `eval`, `source`, `exec` and a few more.

use std::sync::Arc;

use super::flags::operands;
use super::name_of;
use crate::execute::Stopwatch;
use crate::flow::{Flow, ShellResult, status_of};
use crate::limits::SCRIPT_SIZE;
use crate::options::Flag;
use crate::state::{Parameters, Shell, Source};
use crate::text::{digits, integer, show};
use crate::wrappers::words::EXEC_OPTIONS;

impl Shell {
    /// The one optional number of `exit` and its kin. The inner error means that it is no number.
    pub(super) fn lone_number(&self, argv: &[Vec<u8>]) -> ShellResult<Result<Option<i64>, ()>> {
        let Some((word, rest)) = operands(argv).split_first() else {
            return Ok(Ok(None));
        };
        let Some(number) = integer(word) else {
            self.complain(format_args!(
                "{}: {}: numeric argument required",
                name_of(argv),
                show(word)
            ));
            return Ok(Err(()));
        };
        if !rest.is_empty() {
            self.complain(format_args!("{}: too many arguments", name_of(argv)));
            return Err(Flow::Exit(1));
        }
        Ok(Ok(Some(number)))
    }

    fn status_operand(&self, argv: &[Vec<u8>], default: u8) -> ShellResult {
        Ok(self
            .lone_number(argv)?
            .map_or(2, |number| number.map_or(default, |number| number as u8)))
    }

    /// The file that `source` reads for this name.
    fn find_sourced(&self, name: &[u8]) -> Vec<u8> {
        let search = self
            .scalar("PATH")
            .filter(|_| !name.contains(&b'/') && self.has(Flag::Sourcepath));
        let folders = search
            .into_iter()
            .flat_map(|path| path.split(|&byte| byte == b':'));
        let readable = |path: &Vec<u8>| {
            // `access` comes first because a no from it is not a refusal.
            self.absolute(path).is_ok_and(|path| {
                self.cx.access(&path, 4).is_ok()
                    && self
                        .cx
                        .metadata(&path, true)
                        .is_ok_and(|found| !found.is_dir())
            })
        };
        let mut paths = folders
            .filter(|folder| !folder.is_empty())
            .map(|folder| [folder, b"/", name].concat());
        paths.find(readable).unwrap_or_else(|| name.to_vec())
    }

    /// Runs a file's text in a frame of its own.
    pub(crate) fn run_file(&mut self, path: &[u8], text: &[u8]) -> ShellResult {
        if text
            .iter()
            .take(80)
            .take_while(|&&byte| byte != b'\n')
            .any(|&byte| byte == 0)
        {
            return self.fail(
                126,
                format_args!("{}: cannot execute binary file", show(path)),
            );
        }
        let source = Source {
            name: path.to_vec(),
            _memory: self.cx.reserve_memory(path.len() as u64)?,
        };
        self.enter_frame(None, Some(Arc::new(source)))?;
        let result = self.run_text(text, Some(path), 1);
        self.leave_frame(result)
    }
}

/// `break` and `continue`.
pub(super) fn leave_loop(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    if shell.loops == 0 {
        return shell.fail(
            0,
            format_args!(
                "{}: only meaningful in a `for', `while', or `until' loop",
                name_of(argv)
            ),
        );
    }
    let levels = shell
        .lone_number(argv)?
        .map_err(|()| Flow::Exit(shell.status | 128))?
        .unwrap_or(1);
    if levels < 1 {
        shell.complain(format_args!(
            "{}: {levels}: loop count out of range",
            name_of(argv)
        ));
        return Err(Flow::Break(shell.loops, 1));
    }
    let levels = levels.min(shell.loops.into()) as u32;
    Err(if name_of(argv) == "break" {
        Flow::Break(levels, 0)
    } else {
        Flow::Continue(levels)
    })
}

pub(super) fn return_(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let status = shell.status_operand(argv, shell.status)?;
    // A script file's own frame has no line.
    if shell.frames.last().is_none_or(|frame| frame.line == 0) {
        return Err(shell.misuse(argv, "can only `return' from a function or sourced script"));
    }
    Err(Flow::Return(status))
}

pub(super) fn exit(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    Err(Flow::Exit(shell.status_operand(
        argv,
        shell.traps.entry_status.unwrap_or(shell.status),
    )?))
}

pub(super) fn eval(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let text = shell.flags(argv, "")?.operands.join(&b' ');
    shell.charge(text.len())?;
    shell.trace_depth += 1;
    let result = shell.run_text(&text, None, shell.line);
    shell.trace_depth -= 1;
    result
}

pub(super) fn source(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let Some((name, arguments)) = shell.flags(argv, "")?.operands.split_first() else {
        return Err(shell.misuse(argv, "filename argument required"));
    };
    let path = shell.find_sourced(name);
    let text = shell.read_file(&path, SCRIPT_SIZE).map_err(|flow| {
        if matches!(flow, Flow::Abort) {
            Flow::Fail(1)
        } else {
            flow
        }
    })?;
    let given = (!arguments.is_empty())
        .then(|| Parameters::new(&shell.cx, arguments.to_vec()))
        .transpose()?;
    let outer = given
        .clone()
        .map(|given| std::mem::replace(&mut shell.parameters, given));
    shell.trace_depth += 1;
    let result = shell.run_file(&path, &text);
    shell.trace_depth -= 1;
    // Outside a function, parameters that the file set itself stay.
    if let (Some(outer), Some(given)) = (outer, given)
        && (given.has_list_of(&shell.parameters) || shell.scopes.function_level().is_some())
    {
        shell.parameters = outer;
    }
    result
}

pub(super) fn exec(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, EXEC_OPTIONS)?;
    if flags.operands.is_empty() {
        shell.keep_redirections = true;
        return Ok(0);
    }
    if flags.last_of(b"al").is_some() {
        return Err(shell.misuse(
            argv,
            "-a and -l are not supported: rules match a program by its real name",
        ));
    }
    let mut command = shell.command(flags.operands.to_vec())?;
    if flags.has(b'c') {
        command.env.clear();
    }
    shell.traps.forget_exit();
    Err(Flow::Exit(shell.start_program(command)?))
}

pub(super) fn let_(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let mut last = None;
    for expression in operands(argv) {
        last = Some(shell.evaluate(expression)?);
    }
    Ok(status_of(
        last.ok_or_else(|| shell.error(argv, "expression expected"))? != 0,
    ))
}

pub(super) fn caller(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let index = operands(argv)
        .first()
        .map(|word| digits(word).ok_or_else(|| shell.misuse(argv, "invalid number")))
        .transpose()?;
    let line = match (shell.caller(index.unwrap_or(0)), index) {
        (Some((line, Some([function, file]))), Some(_)) => {
            format!("{line} {} {}", show(&function), show(&file))
        }
        (Some((line, outer)), None) => format!(
            "{line} {}",
            show(outer.as_ref().map_or(b"NULL", |[_, file]| file))
        ),
        _ => return Ok(1),
    };
    shell.print_line(line.as_bytes()).map(|()| 0)
}

pub(super) fn times(shell: &mut Shell, _: &[Vec<u8>]) -> ShellResult {
    shell
        .print(&Stopwatch::since_start_up().report(b"%3lU %3lS\n%3lS %3lS"))
        .map(|()| 0)
}
