//! A policy author's own programs, each pinned by its sha256.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pinfold_gate::{Command, Context, Halt};
use pinfold_policy::{Program, printable};
use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};
use wasmtime::{InstancePre, Result};

use crate::code::Code;
use crate::process::{self, Process};
use crate::{Runtime, component, extension, module, mounts};

const MAX_BYTES: u64 = 256 << 20;
const MAX_LOADED: usize = 32;

/// The programs that have run, the latest last.
#[derive(Default)]
pub(crate) struct Programs(Mutex<Vec<Arc<Loaded>>>);

struct Loaded {
    sha256: [u8; 32],
    is_component: bool,
    code: Arc<Code>,
    linked: OnceLock<Linked>,
}

enum Linked {
    Module(InstancePre<Process>),
    Component(component::Linked),
}

impl Programs {
    pub(crate) fn run(
        &self,
        runtime: &Runtime,
        cx: Context,
        program: &Program,
        command: Command,
    ) -> Result<u8, Halt> {
        let wasm = read_pinned(program).map_err(|why| cx.refuse_command(&command.argv, why))?;
        if !wasm.starts_with(b"\0asm") {
            let error =
                wasmtime::format_err!("{} is not a WebAssembly binary", program.wasm.display());
            return process::conclude(&cx, &command, Err(error));
        }
        let loaded = self.remember(wasm, program.sha256, runtime.cache());
        let name = printable(process::name_of(&command));
        match loaded.link(runtime, &cx, &name) {
            Ok(Linked::Module(linked)) => {
                let mut imports = linked.module().imports();
                let asks = imports.any(|import| {
                    (import.module(), import.name()) == (extension::MODULE, "current_dir")
                });
                let mounts = if asks {
                    mounts::root()
                } else {
                    mounts::around(&cx, &command)
                };
                module::run(linked, &runtime.ticker, Process::new(cx, command, mounts)?)
            }
            Ok(Linked::Component(linked)) => component::run(
                linked,
                &runtime.ticker,
                Process::new(cx, command, Vec::new())?,
            ),
            Err(error) => process::conclude(&cx, &command, Err(error)),
        }
    }

    fn remember(&self, wasm: Vec<u8>, sha256: [u8; 32], cache: Option<&Path>) -> Arc<Loaded> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let loaded = match all.iter().position(|loaded| loaded.sha256 == sha256) {
            Some(position) => all.remove(position),
            None => Arc::new(Loaded {
                sha256,
                // After the magic number come a version and a layer, which is 1 for a component.
                is_component: wasm.get(6..8) == Some(&[1, 0]),
                code: Arc::new(Code::new(Cow::Owned(wasm), sha256, cache)),
                linked: OnceLock::new(),
            }),
        };
        if all.len() == MAX_LOADED {
            all.remove(0);
        }
        all.push(Arc::clone(&loaded));
        loaded
    }
}

impl Loaded {
    fn link(&self, runtime: &Runtime, cx: &Context, name: &str) -> Result<&Linked> {
        if let Some(linked) = self.linked.get() {
            return Ok(linked);
        }
        let engine = runtime.plain_engine()?;
        let linked = if self.is_component {
            Linked::Component(component::link(&self.code.load(cx, engine, name)?)?)
        } else {
            Linked::Module(module::link(&self.code.load(cx, engine, name)?)?)
        };
        Ok(self.linked.get_or_init(|| linked))
    }
}

/// The file is read once, so the bytes that were hashed are those that are compiled.
fn read_pinned(program: &Program) -> Result<Vec<u8>, String> {
    let path = printable(program.wasm.as_os_str().as_encoded_bytes());
    let wasm = read(&program.wasm)
        .map_err(|error| format!("cannot read {path} to check its sha256: {error}"))?;
    let found: [u8; 32] = Sha256::digest(&wasm).into();
    if found != program.sha256 {
        return Err(format!(
            "the sha256 of {path} is {}, but the policy pins {}; if you trust the new file, update `sha256`",
            hex::encode(found),
            hex::encode(program.sha256)
        ));
    }
    Ok(wasm)
}

/// Not through the gate: the policy names this file, and the command needs no right to read it.
#[expect(
    clippy::disallowed_methods,
    reason = "the policy names the file, and its digest is checked"
)]
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(io::Error::other(format!(
            "it is not a file of at most {limit} MiB"
        )));
    }
    let mut wasm = Vec::with_capacity(metadata.len() as usize);
    file.take(MAX_BYTES).read_to_end(&mut wasm)?;
    Ok(wasm)
}
