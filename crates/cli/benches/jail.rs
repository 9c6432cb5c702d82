//! What the native jail costs against the bare program and bubblewrap: `cargo bench -p pinfold-cli --bench jail`.
//!
//! The ways take turns and each figure is a median, so that a busy machine slows all alike.
#![allow(
    clippy::disallowed_methods,
    clippy::indexing_slicing,
    clippy::unwrap_used,
    reason = "a benchmark works from outside the sandbox, and stops at the first surprise"
)]

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

const POLICY: &str =
    "extends = ['builtin:rust', 'builtin:git']\n[permissions]\nallow = ['Bash(./nothing)']";
const BUBBLEWRAP: &str =
    "--ro-bind / / --dev /dev --proc /proc --unshare-all --die-with-parent --new-session";

/// Milliseconds for the bare program, in Pinfold, and in bubblewrap if that runs here.
struct Times(f64, f64, Option<f64>);

fn main() -> ExitCode {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    fs::write(root.join("policy.toml"), POLICY).unwrap();

    let setup = "echo 'int main(void) { return 0; }' | cc -x c -o nothing -";
    let Times(bare, ours, other) = compare(root, setup, "", "./nothing", 301);
    let beside = other.map_or(String::new(), |it| {
        format!(", bubblewrap +{:.2} ms", it - bare)
    });
    println!(
        "start-up: bare {bare:.2} ms, Pinfold +{:.2} ms{beside}",
        ours - bare
    );
    let mut is_met = other.is_none_or(|other| ours < other);

    let repository = "git init -q .; for d in $(seq 100); do mkdir d$d; for f in $(seq 50); do echo $d $f > d$d/f$f; done; done
                      sleep 1; git add -A; git -c user.name=a -c user.email=a@example.test commit -qm first";
    let package = "mkdir src; echo 'fn main() { println!(\"hello\"); }' > src/main.rs
                   printf '[package]\\nname = \"small\"\\nedition = \"2021\"\\n' > Cargo.toml";
    for (name, setup, reset, command, rounds, target) in [
        (
            "git status, 5,000 files",
            repository,
            "",
            "git status",
            151,
            1.6,
        ),
        (
            "cargo build, one small crate",
            package,
            "rm -rf target",
            "cargo build",
            31,
            1.25,
        ),
    ] {
        let Times(bare, ours, other) = compare(root, setup, reset, command, rounds);
        let beside = other.map_or(String::new(), |it| {
            format!(", bubblewrap {:.2} x", it / bare)
        });
        println!(
            "{name}: bare {bare:.1} ms, Pinfold {:.2} x (at most {target}){beside}",
            ours / bare
        );
        is_met &= ours / bare <= target;
    }
    ExitCode::from(u8::from(!is_met))
}

fn compare(root: &Path, setup: &str, reset: &str, command: &str, rounds: usize) -> Times {
    let folder = tempfile::tempdir_in(root).unwrap();
    let workspace = folder.path();
    let prepare = |script: &str| {
        let status = Command::new("sh")
            .args(["-ec", script])
            .current_dir(workspace)
            .status();
        assert!(status.unwrap().success(), "{script}");
    };
    prepare(setup);

    let words: Vec<_> = command.split(' ').collect();
    let mut bare = Command::new(words[0]);
    bare.args(&words[1..]);
    let mut ours = Command::new(env!("CARGO_BIN_EXE_pinfold"));
    ours.args(["run", "--fail-on-denial", "--policy"])
        .arg(root.join("policy.toml"))
        .arg(command);
    let mut other = Command::new("bwrap");
    other
        .args(BUBBLEWRAP.split(' '))
        .arg("--bind")
        .args([root, root])
        .args(&words);
    let mut ways = [bare, ours, other].map(|mut way| {
        way.env_clear()
            .current_dir(workspace)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        way.envs(std::env::vars().filter(|(name, _)| {
            ["PATH", "HOME", "CARGO_HOME", "RUSTUP_HOME"].contains(&name.as_str())
        }));
        way.env("TMPDIR", root)
            .env("XDG_STATE_HOME", root.join("state"));
        (way, Vec::new())
    });

    for _ in 0..rounds {
        for (way, times) in &mut ways {
            if !reset.is_empty() {
                prepare(reset);
            }
            let started = Instant::now();
            if way.status().is_ok_and(|status| status.success()) {
                times.push(started.elapsed().as_secs_f64() * 1e3);
            }
        }
    }
    let [bare, ours, other] = ways.map(|(_, mut times)| {
        times.sort_by(f64::total_cmp);
        (times.len() == rounds).then(|| times[rounds / 2])
    });
    assert!(bare.is_some() && ours.is_some(), "`{command}` failed");
    Times(bare.unwrap(), ours.unwrap(), other)
}
