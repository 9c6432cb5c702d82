//! The engines and loaded code that all calls share. No guest's state is among that.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use pinfold_gate::{Command, Context, Halt, Tier};
use pinfold_policy::{Program, printable};
use wasmtime::{Engine, InstancePre, Result};

use crate::code::Code;
use crate::epoch::Ticker;
use crate::process::{self, Process};
use crate::program::Programs;
use crate::{engine, module, mounts, toolbox};

/// After this many runs of a module, the pooled engine is likely to repay its set-up.
const RUNS_BEFORE_POOLING: u32 = 8;

/// Runs WASI commands. Share one between calls: it keeps what it has loaded.
pub struct Runtime {
    cache: Option<PathBuf>,
    pub(crate) ticker: Ticker,
    plain: OnceLock<Result<Engine, String>>,
    pooled: OnceLock<Result<Engine, String>>,
    pool_in_use: AtomicU32,
    toolbox: [Loaded; toolbox::COUNT],
    programs: Programs,
}

#[derive(Default)]
struct Loaded {
    code: OnceLock<Arc<Code>>,
    runs: AtomicU32,
    plain: OnceLock<InstancePre<Process>>,
    /// `None` if the module cannot be pooled here.
    pooled: OnceLock<Option<InstancePre<Process>>>,
}

/// The right to one of the pool's places.
struct Seat<'a>(&'a AtomicU32);

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Release);
    }
}

impl Runtime {
    /// Does no work. Compiled code is kept below `cache`; without one, each runtime compiles what it needs.
    pub fn new(cache: Option<PathBuf>) -> Runtime {
        Runtime {
            cache,
            ticker: Ticker::default(),
            plain: OnceLock::new(),
            pooled: OnceLock::new(),
            pool_in_use: AtomicU32::new(0),
            toolbox: std::array::from_fn(|_| Loaded::default()),
            programs: Programs::default(),
        }
    }

    /// Runs the toolbox command that the base name of `argv[0]` names. It must have been admitted.
    ///
    /// The command takes up to 1 MiB of the calling thread's stack.
    pub fn run(&self, cx: &Context, command: Command) -> Result<u8, Halt> {
        let cx = cx.in_tier(Tier::Wasi);
        let name = process::name_of(&command);
        let found = toolbox::module_of(name)
            .and_then(|module| Some((module, self.toolbox.get(module.index)?)));
        let Some((module, loaded)) = found else {
            process::complain(&cx, &command, "command not found");
            return Ok(127);
        };
        match self.prepare(&cx, module, loaded, &printable(name)) {
            Ok((linked, _seat)) => {
                let process = Process::new(cx, command, mounts::root())?;
                module::run(linked, &self.ticker, process)
            }
            Err(error) => process::conclude(&cx, &command, Err(error)),
        }
    }

    /// Runs a preview 1 module or a WASI 0.2 command component, already admitted, if its file has the pinned sha256.
    pub fn run_program(
        &self,
        cx: &Context,
        program: &Program,
        command: Command,
    ) -> Result<u8, Halt> {
        let cx = cx.in_tier(Tier::Wasi);
        self.programs.run(self, cx, program, command)
    }

    pub(crate) fn cache(&self) -> Option<&Path> {
        self.cache.as_deref()
    }

    pub(crate) fn plain_engine(&self) -> Result<&Engine> {
        self.engine(&self.plain, engine::plain)
    }

    fn engine<'a>(
        &self,
        slot: &'a OnceLock<Result<Engine, String>>,
        make: fn() -> Result<Engine>,
    ) -> Result<&'a Engine> {
        let made = slot.get_or_init(|| {
            let engine = make().map_err(|error| format!("{error:#}"))?;
            self.ticker.adopt(&engine);
            Ok(engine)
        });
        (made.as_ref()).map_err(|reason| wasmtime::format_err!("{reason}"))
    }

    fn prepare<'a>(
        &'a self,
        cx: &Context,
        module: &'static toolbox::Module,
        loaded: &'a Loaded,
        name: &str,
    ) -> Result<(&'a InstancePre<Process>, Option<Seat<'a>>)> {
        let code = loaded.code.get_or_init(|| {
            let wasm = Cow::Borrowed(module.wasm);
            Arc::new(Code::new(wasm, module.sha256, self.cache()))
        });
        let link = |engine: Result<&Engine>| module::link(&code.load(cx, engine?, name)?);
        let Some(plain) = loaded.plain.get() else {
            let linked = link(self.plain_engine())?;
            return Ok((loaded.plain.get_or_init(|| linked), None));
        };
        if loaded.pooled.get().is_none()
            && loaded.runs.fetch_add(1, Ordering::Relaxed) == RUNS_BEFORE_POOLING
        {
            let linked = link(self.engine(&self.pooled, engine::pooled));
            loaded.pooled.get_or_init(|| linked.ok());
        }
        if let Some(Some(pooled)) = loaded.pooled.get() {
            let taken = self.pool_in_use.fetch_add(1, Ordering::Acquire);
            let seat = Seat(&self.pool_in_use);
            if taken < engine::POOL_SIZE {
                return Ok((pooled, Some(seat)));
            }
        }
        Ok((plain, None))
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Runtime"))
            .field("cache", &self.cache)
            .finish_non_exhaustive()
    }
}
