//! All that one shell or subshell knows, and how it speaks.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use pinfold_gate::{Command, Context, Descriptors, Halt, Memory};
use pinfold_syntax::{Aliases, Function};

use crate::builtins::getopts::Cursor;
use crate::execute::traps::Traps;
use crate::flow::{Flow, ShellResult};
use crate::limits;
use crate::memory::{OVERHEAD, Scratch, Shared, Weigh};
use crate::options::{Flag, Options};
use crate::process::{Job, Process, SIGPIPE, Session};
use crate::regex::Regex;
use crate::text::{Cut, Encoding, as_path, reason, show};
use crate::variables::{Dynamic, Item, Scopes};

/// A text that is being run. Trees point into it, so whoever keeps a tree keeps this too.
pub(crate) struct Source {
    /// The file's name; empty for a string.
    pub(crate) name: Vec<u8>,
    pub(crate) _memory: Memory,
}

/// A function, with where it came from.
#[derive(Clone)]
pub(crate) struct Definition {
    pub(crate) function: Arc<Function>,
    pub(crate) source: Option<Arc<Source>>,
    pub(crate) exported: bool,
    pub(crate) readonly: bool,
}

pub(crate) type Functions = BTreeMap<Vec<u8>, Definition>;

impl Weigh for Functions {
    fn weight(&self) -> usize {
        self.iter()
            .map(|(name, each)| name.len() + each.function.weight)
            .sum()
    }
}

impl Weigh for Arc<Aliases> {
    fn weight(&self) -> usize {
        self.iter()
            .map(|(name, value)| name.weight() + value.weight())
            .sum()
    }
}

/// A function call or a sourced file in progress.
#[derive(Clone)]
pub(crate) struct Frame {
    /// `None` for a sourced file.
    pub(crate) function: Option<Arc<Function>>,
    pub(crate) source: Option<Arc<Source>>,
    /// The line of the call.
    pub(crate) line: u32,
    /// The options that `local -` saved.
    pub(crate) options: Option<Options>,
}

/// The current directory.
pub(crate) struct Directory {
    /// As `cd` was told it, links and all.
    pub(crate) logical: PathBuf,
    /// What relative paths start from.
    pub(crate) physical: PathBuf,
}

/// `$1` and on. `shift` only moves the start, since scripts call it in loops.
#[derive(Clone)]
pub(crate) struct Parameters {
    all: Shared<Vec<Vec<u8>>>,
    pub(crate) shifted: usize,
}

impl Parameters {
    pub(crate) fn new(cx: &Context, all: Vec<Vec<u8>>) -> Result<Parameters, Halt> {
        Ok(Parameters {
            all: Shared::new(cx, all)?,
            shifted: 0,
        })
    }

    /// Whether both come from the same `set`, whatever was shifted since.
    pub(crate) fn has_list_of(&self, other: &Parameters) -> bool {
        std::ptr::eq(&*self.all, &*other.all)
    }

    pub(crate) fn list(&self) -> &[Vec<u8>] {
        self.all.after(self.shifted)
    }
}

/// A subshell is a clone; all that may be large is shared until it changes.
#[derive(Clone)]
pub(crate) struct Shell {
    pub(crate) cx: Context,
    pub(crate) session: Arc<Session>,
    pub(crate) process: Arc<Process>,
    pub(crate) scratch: Scratch,

    pub(crate) scopes: Scopes,
    pub(crate) dynamic: Dynamic,
    /// `$0`
    pub(crate) name: Arc<[u8]>,
    pub(crate) parameters: Parameters,
    pub(crate) functions: Shared<Functions>,
    pub(crate) aliases: Shared<Arc<Aliases>>,
    pub(crate) traps: Traps,
    pub(crate) options: Options,
    pub(crate) descriptors: Descriptors,
    pub(crate) directory: Arc<Directory>,
    /// What `pushd` saved, the latest first.
    pub(crate) directory_stack: Shared<Vec<Vec<u8>>>,
    pub(crate) jobs: Vec<Arc<Job>>,
    pub(crate) getopts: Cursor,

    /// `$?`
    pub(crate) status: u8,
    /// The status of the current command's last `$(...)`.
    pub(crate) substitution_status: Option<u8>,
    pub(crate) line: u32,
    pub(crate) source: Option<Arc<Source>>,
    pub(crate) frames: Vec<Frame>,
    /// How many loops `break` can leave.
    pub(crate) loops: u32,
    /// Whether something tests the status, so that `set -e` stands back.
    pub(crate) tested: bool,
    /// How many shells and subshells stand around this one.
    pub(crate) depth: u32,
    /// How many of those are `eval` or `$(...)`, which `set -x` shows.
    pub(crate) trace_depth: usize,
    /// Whether a background job keeps standard input.
    pub(crate) input_redirected: bool,
    /// The descriptors of the `<(...)` and `>(...)` that are in use.
    pub(crate) substitutions: Vec<u32>,
    /// The `(...)` operands of the `declare` that is about to run, by their place in its arguments.
    pub(crate) array_operands: Vec<(usize, Vec<Item>)>,
    /// Tells the command that a bare `exec` wants its redirections kept.
    pub(crate) keep_redirections: bool,
    /// Whether this subshell ends with the next command, and so need not hold on to the streams that
    /// the command replaces. A reader of one would wait for it.
    pub(crate) disposable: bool,
    /// What the here-documents that `exec` opened take.
    pub(crate) documents: Option<Shared<Held>>,
    pub(crate) last_regex: Option<Arc<Regex>>,
}

/// A number of bytes that lie elsewhere.
#[derive(Clone)]
pub(crate) struct Held(pub(crate) usize);

impl Weigh for Held {
    fn weight(&self) -> usize {
        self.0
    }
}

impl Shell {
    /// A shell that knows only the command's environment, with its `argv` as `$0`, `$1` and so on.
    pub(crate) fn new(
        cx: &Context,
        session: &Arc<Session>,
        depth: u32,
        command: Command,
    ) -> Result<Box<Shell>, Halt> {
        let Command {
            mut argv,
            env,
            cwd,
            descriptors,
        } = command;
        let name = if argv.is_empty() {
            b"bash".to_vec()
        } else {
            argv.remove(0)
        };
        let process = Process::new(cx, session);
        Ok(Box::new(Shell {
            cx: process.cx.clone(),
            session: session.clone(),
            scratch: Scratch::default(),
            scopes: Scopes::from_environment(cx, env)?,
            dynamic: Dynamic::new(cx, &process)?,
            process,
            name: name.into(),
            parameters: Parameters::new(cx, argv)?,
            functions: Shared::new(cx, Functions::new())?,
            aliases: Shared::new(cx, Arc::default())?,
            traps: Traps::default(),
            options: Options::new(),
            descriptors,
            directory: Arc::new(Directory {
                logical: cwd.clone(),
                physical: cwd,
            }),
            directory_stack: Shared::new(cx, Vec::new())?,
            jobs: Vec::new(),
            getopts: Cursor::default(),
            status: 0,
            substitution_status: None,
            line: 0,
            source: None,
            frames: Vec::new(),
            loops: 0,
            tested: false,
            depth,
            trace_depth: 0,
            input_redirected: false,
            substitutions: Vec::new(),
            array_operands: Vec::new(),
            keep_redirections: false,
            disposable: false,
            documents: None,
            last_regex: None,
        }))
    }

    /// Like [`Shell::new`], and with the variables that bash starts with.
    pub(crate) fn start(
        cx: &Context,
        session: &Arc<Session>,
        depth: u32,
        command: Command,
    ) -> Result<Box<Shell>, Halt> {
        let mut shell = Shell::new(cx, session, depth, command)?;
        shell.set_first_variables()?;
        Ok(shell)
    }

    /// The depth of a shell that this one starts.
    pub(crate) fn child_depth(&self) -> ShellResult<u32> {
        self.check_stack()?;
        if self.depth >= limits::SUBSHELL_DEPTH {
            return Err(
                self.over_limit(format_args!("subshell depth ({})", limits::SUBSHELL_DEPTH))
            );
        }
        Ok(self.depth + 1)
    }

    /// A subshell.
    pub(crate) fn fork(&self) -> ShellResult<Box<Shell>> {
        let depth = self.child_depth()?;
        let mut child = Box::new(self.clone());
        child.depth = depth;
        child.disposable = false;
        child.process = self.process.child(&self.cx, &self.session);
        child.cx = child.process.cx.clone();
        child.dynamic.enter_subshell();
        child.traps.enter_subshell(&self.options);
        child.substitutions.clear();
        Ok(child)
    }

    pub(crate) fn has(&self, flag: Flag) -> bool {
        self.options.has(flag)
    }

    /// Counts memory that the current command is about to take.
    pub(crate) fn charge(&mut self, bytes: usize) -> ShellResult<()> {
        Ok(self.scratch.add(&self.cx, bytes.saturating_add(OVERHEAD))?)
    }

    /// Runs `work`, and gives back the memory that it was charged.
    pub(crate) fn briefly<T>(&mut self, work: impl FnOnce(&mut Shell) -> T) -> T {
        let mark = self.scratch.mark();
        let result = work(self);
        self.scratch.release(mark);
        result
    }

    pub(crate) fn encoding(&self) -> Encoding {
        let set = |name| self.scalar(name).filter(|value| !value.is_empty());
        match set("LC_ALL")
            .or_else(|| set("LC_CTYPE"))
            .or_else(|| set("LANG"))
        {
            Some(b"C" | b"POSIX") => Encoding::Bytes,
            _ => Encoding::Utf8,
        }
    }

    /// The absolute form of a path that the script wrote. An empty one names nothing.
    pub(crate) fn absolute(&self, path: &[u8]) -> io::Result<PathBuf> {
        if path.is_empty() {
            return Err(rustix::io::Errno::NOENT.into());
        }
        Ok(self.directory.physical.join(as_path(path)))
    }

    pub(crate) fn write(&self, descriptor: u32, bytes: &[u8]) -> io::Result<()> {
        let stream = self
            .descriptors
            .get(descriptor)
            .ok_or(rustix::io::Errno::BADF)?;
        stream.write_all(&self.cx, bytes)
    }

    /// Writes to standard output. With no reader left, the shell dies as of SIGPIPE.
    pub(crate) fn print(&self, bytes: &[u8]) -> ShellResult<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.write(1, bytes).or_else(|error| {
            self.cx.check()?;
            if error.kind() == io::ErrorKind::BrokenPipe && !self.process.survives(SIGPIPE) {
                return Err(Flow::Exit(128 + SIGPIPE));
            }
            Err(self.abort(format_args!("write error: {}", reason(&error))))
        })
    }

    pub(crate) fn print_line(&self, line: &[u8]) -> ShellResult<()> {
        self.print(&[line, b"\n"].concat())
    }

    /// Writes to standard error, where a failure has nowhere to be reported.
    pub(crate) fn print_error(&self, bytes: &[u8]) {
        self.write(2, bytes).ok();
    }

    pub(crate) fn script_name(&self) -> &[u8] {
        let file = self.source.as_ref().map(|source| &*source.name);
        file.filter(|name| !name.is_empty()).unwrap_or(&self.name)
    }

    /// Prints a message with its place in the script.
    pub(crate) fn complain(&self, message: impl Display) {
        let text = match (show(self.script_name()), self.line) {
            // A shell that only serves as a program has no script, and the message names the program.
            (_, 0) => format!("{message}\n"),
            (name, line) => format!("{name}: line {line}: {message}\n"),
        };
        self.print_error(text.as_bytes());
    }

    pub(crate) fn abort(&self, message: impl Display) -> Flow {
        self.complain(message);
        Flow::Abort
    }

    /// Complains, and gives `status`.
    pub(crate) fn fail(&self, status: u8, message: impl Display) -> ShellResult {
        self.complain(message);
        Ok(status)
    }

    /// What a failed call to the gate means: a halt, or else an error to report.
    pub(crate) fn io_failure(&self, subject: impl Display, error: &io::Error) -> Flow {
        match self.cx.check() {
            Ok(()) => self.abort(format_args!("{subject}: {}", reason(error))),
            Err(halt) => halt.into(),
        }
    }
}
