//! A temporary workspace behind a gate, for the tests of the crates above.
#![expect(
    clippy::disallowed_methods,
    clippy::expect_used,
    reason = "tests set their scene from outside the gate, and stop if they cannot"
)]

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use pinfold_policy::{Call, Decision, Invocation, Places, Policy};

use crate::{Budget, Change, Command, Context, Decided, Gate, Halt, Launcher, Observer, Scratch};

/// A workspace, `ROOT/ws`, with a policy and an observer that remembers everything.
pub struct Scene {
    gate: Arc<Gate>,
    record: Arc<Record>,
    root: PathBuf,
    _folder: tempfile::TempDir,
}

#[derive(Default)]
struct Record {
    decided: Mutex<Vec<Decided>>,
    changes: Mutex<Vec<Change>>,
    notices: Mutex<Vec<String>>,
    answer: AtomicBool,
}

impl Scene {
    /// An empty workspace under this policy, in which `{root}` stands for the folder above the workspace.
    pub fn new(policy: &str) -> Scene {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let root = folder.path().canonicalize().expect("its path");
        let workspace = root.join("ws");
        fs::create_dir(&workspace).expect("a workspace");
        let places = Places::bare(&workspace).expect("places");
        let policy = policy.replace("{root}", &root.to_string_lossy());
        let policy = Policy::parse("policy.toml", &policy, &places).expect("a valid policy");
        Scene {
            gate: Gate::new(policy, Arc::new(Scratch::under(&root))).expect("a gate"),
            record: Arc::default(),
            root,
            _folder: folder,
        }
    }

    /// A new call, in which every admitted command is missing.
    pub fn context(&self) -> Context {
        self.context_with(Arc::new(NoCommands))
    }

    /// A new call, with this way to run commands.
    pub fn context_with(&self, launcher: Arc<dyn Launcher>) -> Context {
        let budget = Budget::new(self.gate.policy().limits());
        Context::new(self.gate.clone(), budget, self.record.clone(), launcher)
    }

    /// The folder above the workspace.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The workspace.
    pub fn workspace(&self) -> &Path {
        self.gate.policy().workspace()
    }

    /// A path from the workspace.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.workspace().join(relative)
    }

    /// Writes a file and its folders, from outside the gate.
    pub fn write(&self, relative: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().expect("a folder")).expect("folders");
        fs::write(path, contents).expect("a file");
    }

    /// Makes a symbolic link, from outside the gate.
    pub fn link(&self, target: impl AsRef<Path>, relative: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(relative)).expect("a link");
    }

    /// Reads a file from outside the gate.
    pub fn read(&self, relative: impl AsRef<Path>) -> Option<String> {
        let bytes = fs::read(self.path(relative)).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Sets the answer to every question from now on. It starts as no.
    pub fn answer(&self, allow: bool) {
        self.record.answer.store(allow, Relaxed);
    }

    /// Takes the decisions so far.
    pub fn decisions(&self) -> Vec<Decided> {
        take(&self.record.decided)
    }

    /// Takes the decisions so far, and gives the messages of those that were refusals.
    pub fn refusals(&self) -> Vec<String> {
        let refused = self.decisions().into_iter().filter(|it| !it.allowed);
        let policy = self.gate.policy();
        refused
            .map(|it| policy.refusal(&it.call, &it.decision))
            .collect()
    }

    /// Takes the changes announced so far.
    pub fn changes(&self) -> Vec<Change> {
        take(&self.record.changes)
    }

    /// Takes the notices so far.
    pub fn notices(&self) -> Vec<String> {
        take(&self.record.notices)
    }
}

fn take<T>(list: &Mutex<Vec<T>>) -> Vec<T> {
    std::mem::take(&mut list.lock().expect("no panic"))
}

fn push<T>(list: &Mutex<Vec<T>>, item: T) {
    list.lock().expect("no panic").push(item);
}

impl Observer for Record {
    fn decided(&self, decided: &Decided) -> io::Result<()> {
        push(&self.decided, decided.clone());
        Ok(())
    }

    fn ask(&self, _: &Call, _: &Decision) -> bool {
        self.answer.load(Relaxed)
    }

    fn changing(&self, change: &Change) -> io::Result<()> {
        push(&self.changes, change.clone());
        Ok(())
    }

    fn notice(&self, text: &str) {
        push(&self.notices, text.to_owned());
    }
}

struct NoCommands;

impl Launcher for NoCommands {
    fn launch(&self, cx: &Context, command: Command) -> Result<u8, Halt> {
        cx.admit_command(&command.argv, Invocation::Direct)
            .map(|()| 127)
    }

    fn locate(&self, _: &Context, _: &[u8], _: Option<&[u8]>, _: &Path) -> Option<PathBuf> {
        None
    }
}
