//! Reading and running text one command at a time, and ending a shell.

use std::sync::Arc;

use pinfold_gate::{Descriptors, Halt, Limit, Stream};
use pinfold_syntax::{Error, ErrorKind, Parser};

use super::traps::Event;
use crate::flow::{Flow, ShellResult};
use crate::limits::SCRIPT_SIZE;
use crate::options::Flag;
use crate::state::{Shell, Source};
use crate::text::{Cut, show};

impl Shell {
    /// Runs the string of `bash -c`.
    pub(crate) fn run_argument(&mut self, script: &[u8]) -> ShellResult {
        self.dynamic.invocation = Some(b'c');
        match self.run_text(script, None, 1) {
            Err(Flow::Unbound) if !self.has(Flag::Errexit) => Ok(127),
            result => result,
        }
    }

    /// Runs text that starts on `line` of `file`, or of the current file.
    pub(crate) fn run_text(&mut self, text: &[u8], file: Option<&[u8]>, line: u32) -> ShellResult {
        self.check_stack()?;
        if text.len() > SCRIPT_SIZE {
            return Err(self.over_limit(format_args!("script size ({} MiB)", SCRIPT_SIZE >> 20)));
        }
        let name = file
            .or(self.source.as_ref().map(|source| &*source.name))
            .unwrap_or_default()
            .to_vec();
        let source = Source {
            _memory: self.cx.reserve_memory((text.len() + name.len()) as u64)?,
            name,
        };
        let outer = (self.source.replace(Arc::new(source)), self.line);
        // As in bash, NUL bytes are dropped: no argument may hold one.
        let mut parser = match memchr::memchr(0, text) {
            Some(_) => Parser::new(
                &text
                    .iter()
                    .copied()
                    .filter(|&byte| byte != 0)
                    .collect::<Vec<_>>(),
            ),
            None => Parser::new(text),
        };
        self.disposable = false;
        parser.set_line(line);
        let result = self.run_parsed(&mut parser);
        (self.source, self.line) = outer;
        result
    }

    fn run_parsed(&mut self, parser: &mut Parser) -> ShellResult {
        let mut status = 0;
        loop {
            self.configure(parser);
            let parsed = parser.next_command();
            if self.has(Flag::Verbose) {
                self.print_error(parser.last_text());
            }
            for warning in parser.take_warnings() {
                self.complain(format_args!("warning: {warning}"));
            }
            let result = match parsed {
                Ok(None) => return Ok(status),
                Ok(Some(list)) => self.briefly(|shell| {
                    shell.charge(parser.weight())?;
                    shell.run_list(&list)
                }),
                Err(error) if error.is_limit() => return Err(self.parse_limit(&error)),
                Err(error) => {
                    self.print_error(format!("{}: {error}\n", show(self.script_name())).as_bytes());
                    match error.kind {
                        ErrorKind::Array => Err(Flow::Abort),
                        // Bash 5.2 stops here and leaves the status as it was.
                        ErrorKind::Conditional => return Ok(self.status),
                        _ => return Ok(2),
                    }
                }
            };
            status = match result {
                Err(Flow::Abort) if self.dynamic.subshells > 0 => return Err(Flow::Exit(1)),
                Err(Flow::Abort) => 1,
                result => result?,
            };
            self.status = status;
        }
    }

    pub(crate) fn configure(&self, parser: &mut Parser) {
        parser.set_extglob(self.has(Flag::Extglob));
        let expand = self.has(Flag::ExpandAliases) && !self.aliases.is_empty();
        parser.set_aliases(expand.then(|| Arc::clone(&self.aliases)));
        parser.set_budget(
            usize::try_from(self.cx.budget().remaining(Limit::Memory)).unwrap_or(usize::MAX),
        );
    }

    pub(crate) fn parse_limit(&self, error: &Error) -> Flow {
        if error.kind == ErrorKind::TooLarge {
            return self.cx.budget().halt(Halt::Limit(Limit::Memory)).into();
        }
        self.report_limit(&error.to_string())
    }

    /// A file's contents, or at least `most` bytes of them.
    pub(crate) fn read_file(&mut self, path: &[u8], most: usize) -> ShellResult<Vec<u8>> {
        let stream = self.open(path, pinfold_gate::OpenOptions::READ)?;
        self.read_all(&stream, path, most)
    }

    pub(crate) fn read_all(
        &mut self,
        stream: &Stream,
        name: &[u8],
        most: usize,
    ) -> ShellResult<Vec<u8>> {
        let (mut contents, mut chunk) = (Vec::new(), vec![0; 32 << 10]);
        while contents.len() <= most {
            match stream
                .read(&self.cx, &mut chunk)
                .map_err(|error| self.io_failure(show(name), &error))?
            {
                0 => break,
                length => {
                    self.charge(length)?;
                    contents.extend_from_slice(chunk.before(length));
                }
            }
        }
        Ok(contents)
    }

    /// Runs the whole life of a subshell.
    pub(crate) fn conclude(
        mut self: Box<Shell>,
        body: impl FnOnce(&mut Shell) -> ShellResult,
    ) -> Result<u8, Halt> {
        let result = body(&mut self);
        self.finish(result)
    }

    /// Runs the `EXIT` trap, closes the descriptors and gives the exit status.
    pub(crate) fn finish(&mut self, result: ShellResult) -> Result<u8, Halt> {
        let mut status = self.exit_status(result)?;
        self.status = status;
        if let Err(flow) = self.run_trap(Event::Exit) {
            status = self.exit_status(Err(flow))?;
        }
        self.descriptors = Descriptors::default();
        Ok(status)
    }

    fn exit_status(&mut self, result: ShellResult) -> Result<u8, Halt> {
        Ok(match result {
            Ok(status)
            | Err(
                Flow::Exit(status)
                | Flow::Fail(status)
                | Flow::Return(status)
                | Flow::Break(_, status),
            ) => status,
            Err(Flow::Continue(_)) => 0,
            Err(Flow::Abort | Flow::Unbound) => 1,
            // Whoever started this shell looks at its own context, in case the signal was for it too.
            Err(Flow::Halt(Halt::Killed(signal))) if self.cx.budget().halted().is_none() => {
                self.cx = self.process.outer.clone();
                128_u8.saturating_add(signal)
            }
            Err(Flow::Halt(halt)) => return Err(halt),
        })
    }
}
