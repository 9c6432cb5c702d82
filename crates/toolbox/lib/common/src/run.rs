//! The multi-call `main`, and messages on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use crate::failure::Kind;
use crate::{Args, Failure, Result, Stdout, error_text, lossy};

/// One command of a module.
#[derive(Clone, Copy)]
pub struct Tool {
    name: &'static str,
    run: fn(Args) -> Result<u8>,
    usage: &'static str,
    failure_status: u8,
}

impl Tool {
    /// `run` returns the exit status. `--help` prints `Usage: NAME ` and then `usage`.
    pub const fn new(name: &'static str, run: fn(Args) -> Result<u8>, usage: &'static str) -> Self {
        Self {
            name,
            run,
            usage,
            failure_status: 1,
        }
    }

    /// Sets the status for a [`Failure`] and for a failed write, which is otherwise 1.
    #[must_use]
    pub const fn failing_with(mut self, status: u8) -> Self {
        self.failure_status = status;
        self
    }
}

static RUNNING: OnceLock<Tool> = OnceLock::new();

/// Runs the tool that the base name of `argv[0]` names, and flushes [`Stdout`].
pub fn main(tools: &[Tool]) -> ExitCode {
    toolbox_sys::init();
    let mut args = toolbox_sys::args().into_iter();
    let program = args.next().unwrap_or_default();
    let name = program
        .rsplit(|&byte| byte == b'/')
        .next()
        .unwrap_or_default();
    let Some(tool) = tools.iter().find(|tool| tool.name.as_bytes() == name) else {
        warn(format_args!("{}: command not found", lossy(name)));
        return ExitCode::from(127);
    };
    let tool = RUNNING.get_or_init(|| *tool);
    let status =
        (tool.run)(Args::new(args.collect())).unwrap_or_else(|failure| report(tool, failure));
    Stdout.flush();
    ExitCode::from(status)
}

fn report(tool: &Tool, failure: Failure) -> u8 {
    let name = tool.name;
    match failure.kind {
        Kind::Message(message) => warn(message),
        Kind::Usage(message) => warn(format_args!(
            "{message}\nTry '{name} --help' for more information."
        )),
        Kind::Help => {
            Stdout.print(format_args!("Usage: {name} {}\n", tool.usage));
            return 0;
        }
        Kind::Version => {
            Stdout.print(format_args!(
                "{name} (Pinfold toolbox) {}\n",
                env!("CARGO_PKG_VERSION")
            ));
            return 0;
        }
    }
    failure.status.unwrap_or(tool.failure_status)
}

/// Ends the command, because its output is being lost.
pub(crate) fn exit_on_write_error(error: &io::Error) -> ! {
    if error.kind() == io::ErrorKind::BrokenPipe {
        std::process::exit(141);
    }
    print_error(&format_args!("write error: {}", error_text(error)));
    std::process::exit(RUNNING.get().map_or(1, |tool| tool.failure_status.into()))
}

/// The name under which this command was started.
pub fn tool_name() -> &'static str {
    RUNNING.get().map_or("toolbox", |tool| tool.name)
}

/// Prints `NAME: message` on standard error, after whatever output is waiting.
pub fn warn(message: impl Display) {
    Stdout.flush();
    print_error(&message);
}

/// Prints `NAME: what: No such file or directory`.
pub fn warn_io(what: impl Display, error: &io::Error) {
    warn(format_args!("{what}: {}", error_text(error)));
}

fn print_error(message: &dyn Display) {
    let line = format!("{}: {message}\n", tool_name());
    // There is nowhere left to report a failure of standard error.
    let _ = toolbox_sys::stderr().write_all(line.as_bytes());
}

/// Does the environment ask for bytes (`LC_ALL=C`) in place of UTF-8 characters?
pub fn is_byte_locale() -> bool {
    ["LC_ALL", "LC_CTYPE", "LANG"]
        .into_iter()
        .filter_map(std::env::var_os)
        .find(|value| !value.is_empty())
        .is_some_and(|value| value == "C" || value == "POSIX")
}
