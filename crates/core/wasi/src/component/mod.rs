//! Runs WASI 0.2 command components. Every import is Pinfold's own, so none leads past the gate.
//!
//! The interfaces are wasmtime-wasi's bindings, but none of its implementations: those reach files by themselves, and
//! wait in ways that a halt could not end.

mod cli;
mod filesystem;
mod io;
mod sockets;
mod types;

use pinfold_gate::Halt;
use wasmtime::Result;
use wasmtime::component::{Component, HasSelf, Linker, Resource};
use wasmtime::error::Context as _;
use wasmtime_wasi::p2::bindings::sync::{self as wasi, CommandPre};

use crate::epoch::Ticker;
use crate::mounts;
use crate::process::Process;

const MAX_HANDLES: usize = 2048;
/// The most that one call may hand to the host, which copies it.
const MAX_CALL_BYTES: usize = 32 << 20;
/// The most that one read gives.
const MAX_READ: u64 = 256 << 10;

pub(crate) type Linked = CommandPre<Process>;

pub(crate) fn link(component: &Component) -> Result<Linked> {
    let mut linker = Linker::new(component.engine());
    macro_rules! define {
        ($($package:ident: $($interface:ident),*;)*) => {
            $($(wasi::$package::$interface::add_to_linker::<_, HasSelf<Process>>(&mut linker, |process| process)?;)*)*
        };
    }
    define! {
        cli: environment, exit, stdin, stdout, stderr;
        cli: terminal_input, terminal_output, terminal_stdin, terminal_stdout, terminal_stderr;
        clocks: monotonic_clock, wall_clock;
        filesystem: preopens, types;
        io: error, poll, streams;
        random: insecure, insecure_seed, random;
    }
    sockets::refuse(&mut linker, component)?;
    CommandPre::new(linker.instantiate_pre(component)?).context("it is not a `wasi:cli` command")
}

pub(crate) fn run(linked: &Linked, ticker: &Ticker, mut process: Process) -> Result<u8, Halt> {
    process.mounts = mounts::around(&process.cx, &process.command);
    process.handles.set_max_capacity(MAX_HANDLES);
    process.run(linked.engine(), ticker, |store| {
        store.set_hostcall_fuel(MAX_CALL_BYTES);
        let command = linked.instantiate(&mut *store)?;
        Ok(command.wasi_cli_run().call_run(store)?.is_err().into())
    })
}

/// The bindings name a type for each kind of handle. What a handle stands for here is a `T` of our own.
impl Process {
    fn hand_out<T: Send + 'static, Named: 'static>(&mut self, value: T) -> Result<Resource<Named>> {
        let handle = (self.handles.push(value)).with_context(|| {
            format!("it holds more than {MAX_HANDLES} streams and other handles")
        })?;
        Ok(Resource::new_own(handle.rep()))
    }

    fn held<T: 'static>(&mut self, handle: u32) -> Result<&mut T> {
        Ok(self.handles.get_mut(&Resource::new_borrow(handle))?)
    }

    fn take_back<T: 'static>(&mut self, handle: u32) -> Result<()> {
        self.handles.delete::<T>(Resource::new_own(handle))?;
        Ok(())
    }
}
