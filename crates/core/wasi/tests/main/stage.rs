//! A workspace and a runtime to run things in.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use pinfold_gate::testing::Scene;
use pinfold_gate::{Command, Context, Descriptors, Halt, Launcher, Sink, Stream};
use pinfold_policy::{Invocation, Places, Policy, Program};
use pinfold_wasi::Runtime;
use sha2::{Digest, Sha256};

use crate::wasm::Module;

pub struct Stage {
    pub scene: Scene,
    pub runtime: Arc<Runtime>,
    pub out: Arc<Output>,
    pub err: Arc<Output>,
}

#[derive(Default)]
pub struct Output(Mutex<Vec<u8>>);

impl Output {
    pub fn take(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *self.0.lock().unwrap())).into_owned()
    }
}

impl Sink for Output {
    fn write(&self, bytes: &[u8]) -> std::io::Result<()> {
        self.0.lock().unwrap().extend(bytes);
        Ok(())
    }
}

/// Toolbox modules are compiled once for all tests.
pub fn shared_cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("wasi-cache")
}

impl Stage {
    pub fn new(limits: &str, cache: Option<PathBuf>) -> Stage {
        let scene = Scene::new(&format!(
            "[permissions]\nallow = ['Bash', 'Read', 'Edit']\ndeny = ['Read(.env)', 'Bash(tee:*)']\n[limits]\n{limits}"
        ));
        scene.write("a.txt", "alpha\n");
        scene.write(".env", "SECRET\n");
        Stage {
            scene,
            runtime: Arc::new(Runtime::new(cache)),
            out: Arc::default(),
            err: Arc::default(),
        }
    }

    pub fn context(&self) -> Context {
        (self.scene).context_with(Arc::new(Toolbox(self.runtime.clone())))
    }

    pub fn command(&self, argv: &[&str]) -> Command {
        let [out, err] = [&self.out, &self.err].map(|sink| Stream::from_sink(sink.clone()));
        Command {
            argv: argv.iter().map(|word| word.as_bytes().to_vec()).collect(),
            env: Vec::new(),
            cwd: self.scene.workspace().to_owned(),
            descriptors: Descriptors::standard(Stream::null(), out, err),
        }
    }

    pub fn pin(&self, wasm: &[u8]) -> Program {
        let file = self.scene.root().join("guest.wasm");
        fs::write(&file, wasm).unwrap();
        let sha256 = hex::encode(Sha256::digest(wasm));
        let text = format!("[programs.guest]\nwasm = {file:?}\nsha256 = '{sha256}'\n");
        let places = Places::bare(self.scene.workspace()).unwrap();
        let policy = Policy::parse("policy.toml", &text, &places).unwrap();
        policy.program("guest").unwrap().clone()
    }

    pub fn run(&self, module: &Module) -> Result<u8, Halt> {
        self.run_in(&self.context(), module)
    }

    pub fn run_in(&self, cx: &Context, module: &Module) -> Result<u8, Halt> {
        (self.runtime).run_program(cx, &self.pin(&module.bytes()), self.command(&["guest"]))
    }

    pub fn tool(&self, argv: &[&str]) -> Result<u8, Halt> {
        self.context().launch(self.command(argv))
    }
}

struct Toolbox(Arc<Runtime>);

impl Launcher for Toolbox {
    fn launch(&self, cx: &Context, command: Command) -> Result<u8, Halt> {
        cx.admit_command(&command.argv, Invocation::Direct)?;
        self.0.run(cx, command)
    }

    fn locate(&self, _: &Context, _: &[u8], _: Option<&[u8]>, _: &Path) -> Option<PathBuf> {
        None
    }
}
