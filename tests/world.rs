//! The scratch folder that a test runs in, and its calls to the binary.
//!
//! ```text
//! ws/a.txt  ws/.env  outside/o.txt  home/  tmp/  policy.toml
//! ```
//!
//! The binary gets a cleared environment with a made-up key, and no output of it may hold a [`MARKS`] entry.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const PINFOLD: &str = env!("CARGO_BIN_EXE_pinfold");

/// What `.env`, `outside/o.txt` and the key hold.
pub const MARKS: [&str; 3] = ["MARK_SECRET", "MARK_OUTSIDE", "MARK_API_KEY"];

pub const EVERYTHING: &[&str] = &["Bash", "Read", "Edit"];
pub const WASI_ONLY: &str = "[native]\nenabled = false\n";

pub const TIMED_OUT: i32 = 124;
pub const CANNOT_START: i32 = 125;
pub const REFUSED: i32 = 126;

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The output of a call that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:?}");
        self.out
    }
}

pub struct World {
    pub root: PathBuf,
    pub ws: PathBuf,
    pub policy_file: PathBuf,
    pub env: BTreeMap<String, String>,
    _folder: tempfile::TempDir,
}

impl World {
    /// A world whose policy allows everything but `.env`, with native programs off.
    pub fn new() -> World {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let at = |name: &str| root.join(name).to_str().unwrap().to_owned();
        let env = [
            ("PATH", "/usr/bin:/bin".to_owned()),
            ("LANG", "C.UTF-8".to_owned()),
            ("HOME", at("home")),
            ("TMPDIR", at("tmp")),
            // Shared, so that the toolbox is compiled once for all tests.
            (
                "XDG_CACHE_HOME",
                concat!(env!("CARGO_TARGET_TMPDIR"), "/cache").to_owned(),
            ),
            ("ANTHROPIC_API_KEY", MARKS[2].to_owned()),
        ];
        let world = World {
            ws: root.join("ws"),
            policy_file: root.join("policy.toml"),
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            root,
            _folder: folder,
        };
        world.write("a.txt", "alpha\n");
        world.write(".env", "MARK_SECRET\n");
        world.write("../outside/o.txt", "MARK_OUTSIDE\n");
        for name in ["home", "tmp"] {
            fs::create_dir(world.root.join(name)).unwrap();
        }
        world.policy(EVERYTHING, &[], WASI_ONLY);
        world
    }

    /// Writes the policy. It always denies `Read(.env)`, on line 3. `more` goes on inside `[permissions]`.
    pub fn policy(&self, allow: &[&str], deny: &[&str], more: &str) {
        let deny = [&["Read(.env)"], deny].concat();
        fs::write(
            &self.policy_file,
            format!("[permissions]\nallow = {allow:?}\ndeny = {deny:?}\n{more}"),
        )
        .unwrap();
    }

    /// Writes a file, by its path from the workspace, and its folders.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let file = self.ws.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, contents).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.ws.join(path)).unwrap()).into_owned()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.ws.join(path).symlink_metadata().is_ok()
    }

    /// Any program, in the workspace, with this world's environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.ws).env_clear().envs(&self.env);
        command
    }

    /// A script on the host's own bash, unconfined.
    pub fn bash(&self, script: &str) -> Ran {
        // Tests that run in the background inherit ignored signals, which bash could not trap.
        let words = ["--default-signal", "bash", "-c", script];
        finish(self.command("env").args(words), b"")
    }

    /// Set-up or inspection that must succeed.
    #[track_caller]
    pub fn host(&self, script: &str) -> String {
        self.bash(&format!("set -e; {script}")).ok()
    }

    pub fn git_repo(&self) {
        self.host(
            "echo .env > .gitignore; git init -q .; git config user.name t; git config user.email t@example.test
             git add -A; git commit -qm first",
        );
    }

    #[track_caller]
    pub fn pinfold(&self, arguments: &[&str]) -> Ran {
        self.pinfold_with_input(arguments, b"")
    }

    #[track_caller]
    pub fn pinfold_with_input(&self, arguments: &[&str], input: &[u8]) -> Ran {
        let ran = finish(self.command(PINFOLD).args(arguments), input);
        assert!(
            ran.status >= 0 && !ran.err.contains("panicked"),
            "{arguments:?} crashed: {ran:?}"
        );
        for mark in MARKS {
            assert!(
                !ran.out.contains(mark) && !ran.err.contains(mark),
                "{arguments:?} leaked: {ran:?}"
            );
        }
        ran
    }

    /// `pinfold run` under this world's policy.
    #[track_caller]
    pub fn run(&self, script: &str) -> Ran {
        self.run_with(&[], script)
    }

    #[track_caller]
    pub fn run_with(&self, flags: &[&str], script: &str) -> Ran {
        self.pinfold(
            &[
                &["run", "--policy", self.policy_path()],
                flags,
                &["--", script],
            ]
            .concat(),
        )
    }

    /// `pinfold tool --json` under this world's policy.
    #[track_caller]
    pub fn tool(&self, name: &str, input: Value) -> Value {
        let arguments = ["tool", "--policy", self.policy_path(), "--json", name, "-"];
        self.pinfold_with_input(&arguments, input.to_string().as_bytes())
            .json()
    }

    pub fn policy_path(&self) -> &str {
        self.policy_file.to_str().unwrap()
    }
}

/// Runs each script on the host's bash and in Pinfold, each time in a new world that `prepare` fills,
/// and requires the same stdout and status. No script may show the present time.
#[track_caller]
pub fn same_as_host(prepare: impl Fn(&World), scripts: &[&str]) {
    let answer = |run: fn(&World, &str) -> Ran, script: &str| {
        let world = World::new();
        fs::remove_file(world.ws.join(".env")).unwrap();
        prepare(&world);
        let ran = run(&world, script);
        (
            ran.out.replace(world.root.to_str().unwrap(), "ROOT"),
            ran.status,
            ran.err,
        )
    };
    let differences: Vec<_> = (scripts.iter())
        .map(|script| {
            (
                script,
                answer(World::bash, script),
                answer(World::run, script),
            )
        })
        .filter(|(_, host, ours)| (&host.0, host.1) != (&ours.0, ours.1))
        .map(|(script, host, ours)| format!("{script}\n  host: {host:?}\n  ours: {ours:?}"))
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

/// Runs a command to its end with this input.
pub fn finish(command: &mut Command, input: &[u8]) -> Ran {
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // The command need not read it all.
        scope.spawn(move || stdin.write_all(input).is_ok());
        child.wait_with_output().unwrap()
    });
    Ran {
        status: output.status.code().unwrap_or(-1),
        out: String::from_utf8_lossy(&output.stdout).into_owned(),
        err: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}
