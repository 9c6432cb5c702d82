//! Pipelines. The last stage runs on the calling thread, and each other one on a thread of its own.

use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use pinfold_gate::{Descriptors, Halt, Stream};
use pinfold_syntax::{Command, CommandKind, Pipeline, Timing};
use rustix::time::{ClockId, clock_gettime};

use super::reports_failure;
use crate::flow::{Flow, ShellResult, status_of};
use crate::limits::StackBase;
use crate::options::Flag;
use crate::state::Shell;
use crate::text::Cut;

type Stage<'scope> = ScopedJoinHandle<'scope, Result<u8, Halt>>;

impl Shell {
    pub(super) fn run_pipeline(&mut self, pipeline: &Pipeline) -> ShellResult {
        let stopwatch = pipeline.timing.map(|timing| (timing, Stopwatch::start()));
        let status = self.testing(pipeline.negated, |shell| {
            shell.run_commands(&pipeline.commands)
        })?;
        self.status = if pipeline.negated {
            status_of(status != 0)
        } else {
            status
        };
        if let Some((timing, stopwatch)) = stopwatch {
            let format = self.scalar("TIMEFORMAT").unwrap_or(Stopwatch::DEFAULT);
            self.print_error(&stopwatch.report(if timing == Timing::Posix {
                Stopwatch::POSIX
            } else {
                format
            }));
        }
        self.run_signal_traps()?;
        Ok(self.status)
    }

    fn run_commands(&mut self, commands: &[Command]) -> ShellResult {
        let watched = self.traps.watches_errors();
        let status = match commands {
            [] => return Ok(0),
            [command] => {
                let status = self.run_command(command)?;
                if !reports_failure(&command.kind) {
                    return Ok(status);
                }
                self.dynamic.pipe_status.clear();
                self.dynamic.pipe_status.push(status);
                status
            }
            _ => self.run_stages(commands)?,
        };
        // A subshell that a signal for this shell has ended is no mere failure.
        if status > 128 {
            self.cx.check()?;
        }
        if let Some(command) = commands.last() {
            self.line = command.line;
        }
        self.react_to(status, watched)
    }

    fn run_stages(&mut self, commands: &[Command]) -> ShellResult {
        for command in commands
            .iter()
            .filter(|command| matches!(command.kind, CommandKind::Simple(_)))
        {
            self.arrive_at(command);
            self.run_debug_trap()?;
        }
        let statuses = thread::scope(|scope| {
            let mut stages = Vec::new();
            let last = self.start_stages(scope, commands, &mut stages);
            let others = stages.into_iter().map(|stage| {
                stage
                    .join()
                    .unwrap_or(Err(Halt::Cancelled))
                    .map_err(Flow::from)
            });
            // All are joined before the first error is looked at.
            others.chain([last]).collect::<Vec<ShellResult>>()
        });
        self.dynamic.pipe_status = statuses.into_iter().collect::<ShellResult<_>>()?;
        let mut statuses = self.dynamic.pipe_status.iter().copied();
        Ok(statuses
            .rfind(|&status| status != 0 || !self.has(Flag::Pipefail))
            .unwrap_or(0))
    }

    /// Starts every stage, and gives the last one's status.
    fn start_stages<'scope>(
        &mut self,
        scope: &'scope Scope<'scope, '_>,
        commands: &'scope [Command],
        stages: &mut Vec<Stage<'scope>>,
    ) -> ShellResult {
        let mut input = None;
        for command in commands.before(commands.len() - 1) {
            let process = self.cx.reserve_process()?;
            let (reader, writer) = self.pipe()?;
            let mut child = self.fork_stage(input.replace(reader))?;
            child.descriptors.set(1, writer);
            let stage = thread::Builder::new()
                .stack_size(crate::STACK_SIZE)
                .spawn_scoped(scope, move || {
                    let _held = (process, StackBase::mark());
                    child.conclude(|child| child.run_command(command))
                });
            stages.push(stage.map_err(|error| self.io_failure("cannot start a pipeline", &error))?);
        }
        let (Some(last), Some(input)) = (commands.last(), input) else {
            return Ok(0);
        };
        if !self.has(Flag::Lastpipe) {
            let child = self.fork_stage(Some(input))?;
            if self.disposable {
                self.descriptors = Descriptors::default();
            }
            return Ok(child.conclude(|child| child.run_command(last))?);
        }
        let outer = self.descriptors.close(0);
        self.descriptors.set(0, input);
        let result = self.run_command(last);
        self.restore_descriptor(0, outer);
        result
    }

    fn fork_stage(&self, input: Option<Stream>) -> ShellResult<Box<Shell>> {
        let mut child = self.fork()?;
        child.loops = 0;
        child.disposable = true;
        if let Some(input) = input {
            child.descriptors.set(0, input);
            child.input_redirected = true;
        }
        Ok(child)
    }

    pub(crate) fn pipe(&self) -> ShellResult<(Stream, Stream)> {
        Stream::pipe().map_err(|error| self.io_failure("cannot make a pipe", &error))
    }
}

/// What `time` measures. All of Pinfold's own processor time counts as user time.
pub(crate) struct Stopwatch {
    real: Instant,
    processor: Duration,
}

impl Stopwatch {
    pub(crate) const DEFAULT: &[u8] = b"\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS";
    pub(crate) const POSIX: &[u8] = b"real %2R\nuser %2U\nsys %2S";

    pub(crate) fn start() -> Stopwatch {
        Stopwatch {
            real: Instant::now(),
            processor: processor_time(),
        }
    }

    pub(crate) fn since_start_up() -> Stopwatch {
        Stopwatch {
            real: Instant::now(),
            processor: Duration::ZERO,
        }
    }

    /// The times in the form of `$TIMEFORMAT`.
    pub(crate) fn report(&self, format: &[u8]) -> Vec<u8> {
        let real = self.real.elapsed().as_secs_f64();
        let user = processor_time()
            .saturating_sub(self.processor)
            .as_secs_f64();
        let (mut out, mut bytes) = (Vec::new(), format.iter().copied().peekable());
        while let Some(byte) = bytes.next() {
            if byte != b'%' {
                out.push(byte);
                continue;
            }
            let places = bytes
                .next_if(u8::is_ascii_digit)
                .map_or(3, |digit| usize::from(digit - b'0').min(3));
            let long = bytes.next_if_eq(&b'l').is_some();
            let seconds = |time: f64| match long {
                true => format!("{}m{:.places$}s", (time / 60.0).floor(), time % 60.0),
                false => format!("{time:.places$}"),
            };
            match bytes.next() {
                Some(b'R') => out.extend(seconds(real).bytes()),
                Some(b'U') => out.extend(seconds(user).bytes()),
                Some(b'S') => out.extend(seconds(0.0).bytes()),
                Some(b'P') => out.extend(format!("{:.2}", 100.0 * user / real).bytes()),
                other => out.push(other.unwrap_or(byte)),
            }
        }
        out.extend(format.first().map(|_| b'\n'));
        out
    }
}

fn processor_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}
