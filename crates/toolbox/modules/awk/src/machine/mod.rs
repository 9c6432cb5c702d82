//! The machine's state, and the course of a run.

mod builtins;
mod execute;
mod files;
mod places;
mod sort;
mod strings;
mod watched;

use std::borrow::Cow;
use std::rc::Rc;

use pinfold_posix::regex::Regex;
use pinfold_posix::text::Encoding;
use rustc_hash::FxHashMap;
use toolbox_common::{Failure, Result, lossy};

use crate::array::Key;
use crate::code::{Flow, Program};
use crate::fatal;
use crate::input::Terminator;
use crate::printf::DEFAULT_FORMAT;
use crate::random::Random;
use crate::record::Record;
use crate::streams::Streams;
use crate::value::Value;
use crate::variables as var;

/// What the command line asks for.
#[derive(Default)]
pub struct Settings {
    pub assignments: Vec<Vec<u8>>,
    pub operands: Vec<Vec<u8>>,
    pub counts_bytes: bool,
    pub is_csv: bool,
    pub is_in_place: bool,
}

/// What a call must restore when it returns.
struct Frame {
    /// `None` returns to the built-in function that made the call.
    resume: Option<usize>,
    base: usize,
    loops: usize,
}

pub struct Machine<'a> {
    program: &'a Program,
    /// The globals, then each call's parameters and operands.
    stack: Vec<Value>,
    /// Where the running function's parameters start.
    base: usize,
    frames: Vec<Frame>,
    /// The subscripts that each running `for (key in array)` has left.
    loops: Vec<std::vec::IntoIter<Key>>,
    record: Record,
    files: files::Files,
    streams: Streams,
    terminator: Terminator,
    /// Which of FS, FPAT and FIELDWIDTHS was set last.
    field_variable: usize,
    /// CONVFMT.
    conversion: Vec<u8>,
    /// OFMT.
    output_format: Vec<u8>,
    ignores_case: bool,
    encoding: Encoding,
    is_csv: bool,
    /// Expressions that were built at run time.
    regexes: FxHashMap<Vec<u8>, Rc<Regex>>,
    /// The last long text that proved to be ASCII, so that a loop over its characters checks once.
    known_ascii: Option<Rc<[u8]>>,
    /// Spare room for building text.
    scratch: Vec<u8>,
    random: Random,
    nested_sorts: usize,
    status: u8,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, settings: Settings) -> Result<Self> {
        let mut machine = Machine {
            program,
            stack: vec![Value::Unset; program.globals.len()],
            base: 0,
            frames: Vec::new(),
            loops: Vec::new(),
            record: Record::default(),
            files: files::Files::new(settings.is_in_place),
            streams: Streams::default(),
            terminator: Terminator::Byte(b'\n'),
            field_variable: var::FS,
            conversion: DEFAULT_FORMAT.to_vec(),
            output_format: DEFAULT_FORMAT.to_vec(),
            ignores_case: false,
            encoding: if settings.counts_bytes {
                Encoding::Bytes
            } else {
                Encoding::Utf8
            },
            is_csv: settings.is_csv,
            regexes: FxHashMap::default(),
            known_ascii: None,
            scratch: Vec::new(),
            random: Random::new(1),
            nested_sorts: 0,
            status: 0,
        };
        machine.set_defaults(&settings.operands)?;
        for pattern in &program.patterns {
            machine
                .compiled(pattern)
                .map_err(|failure| failure.with_status(1))?;
        }
        for assignment in &settings.assignments {
            if !machine.assign_operand(assignment)? {
                return Err(Failure::usage(format!(
                    "`{}' argument to `-v' not in `var=value' form",
                    lossy(assignment)
                )));
            }
        }
        Ok(machine)
    }

    fn set_defaults(&mut self, operands: &[Vec<u8>]) -> Result<()> {
        for (slot, text) in [
            (var::FS, " "),
            (var::OFS, " "),
            (var::RS, "\n"),
            (var::ORS, "\n"),
            (var::SUBSEP, "\x1c"),
            (var::CONVFMT, "%.6g"),
            (var::OFMT, "%.6g"),
            (var::FPAT, "[^[:space:]]+"),
            (var::FILENAME, ""),
            (var::RT, ""),
            (var::ERRNO, ""),
        ] {
            self.stack[slot] = Value::text(text.as_bytes());
        }
        for slot in [
            var::NR,
            var::FNR,
            var::RSTART,
            var::RLENGTH,
            var::ARGIND,
            var::IGNORECASE,
        ] {
            self.stack[slot] = Value::Number(0.0);
        }
        self.record.separator = b" ".to_vec();
        self.stack[var::ARGC] = Value::count(operands.len() + 1);
        let arguments = self.array_in(var::ARGV)?;
        arguments.fill(operands.iter().map(|operand| Value::input(operand)));
        arguments.set(
            Key::count(0),
            Value::text(toolbox_common::tool_name().as_bytes()),
        );
        let environment = self.array_in(var::ENVIRON)?;
        for (name, value) in std::env::vars_os() {
            environment.set(
                Key::text(toolbox_sys::bytes(&name)),
                Value::input(toolbox_sys::bytes(&value)),
            );
        }
        let facts = self.array_in(var::PROCINFO)?;
        // Made up, and above any of the host's, as the shell's are.
        let process = (1 << 22) + toolbox_common::Random::default().below(1 << 22);
        facts.set(Key::text(b"pid"), Value::Number(process as f64));
        facts.set(Key::text(b"strftime"), Value::text(builtins::TIME_FORMAT));
        facts.set(Key::text(b"version"), Value::text(b"5.2.1"));
        self.update_separators()
    }

    /// Runs the whole program, and returns its exit status.
    pub fn run(mut self) -> Result<u8> {
        let result = self.run_sections();
        result.and(self.streams.close_all()).map(|()| self.status)
    }

    fn run_sections(&mut self) -> Result<()> {
        let program = self.program;
        self.run_special(program.begin, "BEGIN")?;
        if program
            .rules
            .or(program.end)
            .or(program.begin_file)
            .or(program.end_file)
            .is_some()
        {
            while self.next_record(None)? {
                let Some(rules) = program.rules else { continue };
                match self.run_section(rules)? {
                    Flow::Done | Flow::Next => {}
                    Flow::NextFile => self.close_file()?,
                    Flow::Exit => break,
                }
            }
        }
        self.finish_in_place()?;
        self.files.has_exited = false;
        self.run_special(program.end, "END")
    }

    /// Runs a section that has no record to skip.
    fn run_special(&mut self, start: Option<usize>, name: &str) -> Result<()> {
        match start.map(|start| self.run_section(start)).transpose()? {
            Some(Flow::Next | Flow::NextFile) => {
                return Err(fatal(format_args!(
                    "`next' and `nextfile' cannot be used in {name}"
                )));
            }
            Some(Flow::Exit) => self.files.has_exited = true,
            Some(Flow::Done) | None => {}
        }
        Ok(())
    }

    #[inline]
    fn run_section(&mut self, start: usize) -> Result<Flow> {
        let (stack, frames, loops, base) = (
            self.stack.len(),
            self.frames.len(),
            self.loops.len(),
            self.base,
        );
        let flow = self.execute(start)?;
        if flow != Flow::Done {
            self.stack.truncate(stack);
            self.frames.truncate(frames);
            self.loops.truncate(loops);
            self.base = base;
        }
        Ok(flow)
    }

    #[inline(always)]
    fn pop(&mut self) -> Value {
        self.stack.pop().unwrap_or_default()
    }

    #[inline]
    fn bytes<'v>(&self, value: &'v Value) -> Cow<'v, [u8]> {
        value.to_bytes(&self.conversion)
    }

    /// Lets `fill` build text in the spare room, and hands it to `finish`.
    #[inline]
    fn build<T>(
        &mut self,
        fill: impl FnOnce(&mut Self, &mut Vec<u8>) -> Result<()>,
        finish: impl FnOnce(&mut Self, &[u8]) -> Result<T>,
    ) -> Result<T> {
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        fill(self, &mut text)?;
        let result = finish(self, &text);
        self.scratch = text;
        result
    }

    fn build_text(
        &mut self,
        fill: impl FnOnce(&mut Self, &mut Vec<u8>) -> Result<()>,
    ) -> Result<Value> {
        self.build(fill, |_, text| Ok(Value::text(text)))
    }
}
