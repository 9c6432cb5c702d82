//! `wasi:cli`, `wasi:clocks` and `wasi:random`. A component gets its command's words, variables and streams, and none of the host's.

use std::time::Duration;

use pinfold_gate::Stream;
use rustix::time::ClockId;
use wasmtime::component::Resource;
use wasmtime::error::Context as _;
use wasmtime::{Result, ensure};
use wasmtime_wasi::p2::bindings::cli::terminal_input::{self, TerminalInput};
use wasmtime_wasi::p2::bindings::cli::terminal_output::{self, TerminalOutput};
use wasmtime_wasi::p2::bindings::cli::{
    environment, exit, stderr, stdin, stdout, terminal_stderr, terminal_stdin, terminal_stdout,
};
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, DynPollable};

use super::MAX_CALL_BYTES;
use super::io::{Flow, Position};
use crate::ambient::{fill_randomly, monotonic_now, nanos, now};
use crate::process::{Ending, Process};
use crate::wait::Awaited;

fn text(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes).ok().map(str::to_owned)
}

impl environment::Host for Process {
    fn get_environment(&mut self) -> Result<Vec<(String, String)>> {
        let variables = self.command.env.iter();
        Ok((variables.filter_map(|(name, value)| text(name).zip(text(value)))).collect())
    }

    fn get_arguments(&mut self) -> Result<Vec<String>> {
        let arguments: Option<_> = self.command.argv.iter().map(|word| text(word)).collect();
        arguments.context("a component's arguments must be UTF-8")
    }

    /// None, so that relative paths go to the mount `.`, as they do with runtimes that never ask.
    fn initial_cwd(&mut self) -> Result<Option<String>> {
        Ok(None)
    }
}

impl exit::Host for Process {
    fn exit(&mut self, status: Result<(), ()>) -> Result<()> {
        self.exit_with_code(status.is_err().into())
    }

    fn exit_with_code(&mut self, status: u8) -> Result<()> {
        Err(Ending::Exit(status).into())
    }
}

impl Process {
    fn standard<Named: 'static>(&mut self, fd: u32) -> Result<Resource<Named>> {
        self.hand_out(Flow {
            stream: self.command.descriptors.get(fd).cloned(),
            position: Position::Cursor,
        })
    }

    /// A terminal's handle stands for nothing.
    fn terminal<Named: 'static>(&self, fd: u32) -> Result<Option<Resource<Named>>> {
        let is_terminal = (self.command.descriptors.get(fd)).is_some_and(Stream::is_terminal);
        Ok(is_terminal.then(|| Resource::new_own(0)))
    }

    fn random_bytes(&self, length: u64) -> Result<Vec<u8>> {
        ensure!(
            length <= MAX_CALL_BYTES as u64,
            "it asked for {length} random bytes at once"
        );
        let mut bytes = vec![0; length as usize];
        match fill_randomly(&self.cx, &mut bytes) {
            Ok(()) => Ok(bytes),
            Err(fault) => Err(self.survive(fault)?.into()),
        }
    }
}

impl stdin::Host for Process {
    fn get_stdin(&mut self) -> Result<Resource<DynInputStream>> {
        self.standard(0)
    }
}

impl stdout::Host for Process {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        self.standard(1)
    }
}

impl stderr::Host for Process {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        self.standard(2)
    }
}

impl terminal_input::Host for Process {}

impl terminal_input::HostTerminalInput for Process {
    fn drop(&mut self, _: Resource<TerminalInput>) -> Result<()> {
        Ok(())
    }
}

impl terminal_output::Host for Process {}

impl terminal_output::HostTerminalOutput for Process {
    fn drop(&mut self, _: Resource<TerminalOutput>) -> Result<()> {
        Ok(())
    }
}

impl terminal_stdin::Host for Process {
    fn get_terminal_stdin(&mut self) -> Result<Option<Resource<TerminalInput>>> {
        self.terminal(0)
    }
}

impl terminal_stdout::Host for Process {
    fn get_terminal_stdout(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        self.terminal(1)
    }
}

impl terminal_stderr::Host for Process {
    fn get_terminal_stderr(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        self.terminal(2)
    }
}

impl monotonic_clock::Host for Process {
    fn now(&mut self) -> Result<u64> {
        Ok(nanos(monotonic_now()))
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, time: u64) -> Result<Resource<DynPollable>> {
        self.hand_out(Awaited::Time(Duration::from_nanos(time)))
    }

    fn subscribe_duration(&mut self, time: u64) -> Result<Resource<DynPollable>> {
        self.hand_out(Awaited::Time(monotonic_now() + Duration::from_nanos(time)))
    }
}

impl wall_clock::Host for Process {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        let time = now(ClockId::Realtime);
        Ok(wall_clock::Datetime {
            seconds: time.as_secs(),
            nanoseconds: time.subsec_nanos(),
        })
    }

    fn resolution(&mut self) -> Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime {
            seconds: 0,
            nanoseconds: 1,
        })
    }
}

impl random::Host for Process {
    fn get_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        self.random_bytes(length)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(
            self.random_bytes(8)?.as_slice().try_into()?,
        ))
    }
}

impl insecure::Host for Process {
    fn get_insecure_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        self.random_bytes(length)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        random::Host::get_random_u64(self)
    }
}

impl insecure_seed::Host for Process {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok((
            random::Host::get_random_u64(self)?,
            random::Host::get_random_u64(self)?,
        ))
    }
}
