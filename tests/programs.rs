//! `[programs]`: one real program, built here both as a preview 1 module and as a WASI 0.2 component.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::Command;
use std::sync::LazyLock;

use sha2::{Digest, Sha256};

use crate::world::*;

const TARGETS: [&str; 2] = ["wasm32-wasip1", "wasm32-wasip2"];

static PROBES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| TARGETS.map(build));

fn build(target: &str) -> Vec<u8> {
    let libraries = finish(
        Command::new("rustc").args(["--print", "target-libdir", "--target", target]),
        b"",
    )
    .ok();
    if fs::read_dir(libraries.trim_end()).is_err() {
        let added = Command::new("rustup")
            .args(["target", "add", target])
            .status();
        assert!(
            added.is_ok_and(|status| status.success()),
            "run `rustup target add {target}`"
        );
    }
    let folder = tempfile::tempdir().unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args([
        "--edition=2024",
        "--crate-name=probe",
        "-Cstrip=symbols",
        "-O",
        "-",
        "--target",
        target,
    ]);
    finish(
        rustc.arg("--out-dir").arg(folder.path()),
        include_bytes!("programs/probe.rs"),
    )
    .ok();
    fs::read(folder.path().join("probe.wasm")).unwrap()
}

/// A world for each kind of program, with `probe` pinned in the workspace.
fn worlds(allow: &[&str], limits: &str) -> [World; 2] {
    std::array::from_fn(|kind| {
        let (world, wasm) = (World::new(), &PROBES[kind]);
        world.write("tools/probe.wasm", wasm);
        let sha256: String = (Sha256::digest(wasm)
            .iter()
            .map(|byte| format!("{byte:02x}")))
        .collect();
        let entry =
            format!("[programs.probe]\nwasm = 'ws/tools/probe.wasm'\nsha256 = '{sha256}'\n");
        world.policy(allow, &[], &format!("{WASI_ONLY}{entry}[limits]\n{limits}"));
        world
    })
}

#[test]
fn a_program_reads_what_is_allowed_and_nothing_else() {
    for world in worlds(&["Bash(probe:*)", "Read"], "") {
        world.host("ln -s .env link");
        assert_eq!(world.run("probe read a.txt").ok(), "alpha\n");
        for (script, refusal) in [
            (
                "probe read .env",
                "refused Read(.env): denied by `Read(.env)`",
            ),
            ("probe read link", "denied by `Read(.env)`"),
            ("probe read ../outside/o.txt", "outside the workspace"),
            (
                "probe read \"${PWD%/ws}/outside/o.txt\"",
                "outside the workspace",
            ),
            ("probe write a.txt changed", "refused Edit(a.txt)"),
        ] {
            let ran = world.run(script);
            let is_told = ran.err.contains(refusal) && ran.err.contains("probe: PermissionDenied");
            assert!(ran.status == 1 && is_told, "{script}: {ran:?}");
        }
        assert_eq!(world.read("a.txt"), "alpha\n");
    }
}

#[test]
fn paths_mean_what_they_do_in_the_shell() {
    for world in worlds(EVERYTHING, "") {
        world.write("sub/a.txt", "beta\n");
        for (script, out) in [
            (
                "cd sub; probe read a.txt; probe read ../a.txt",
                "beta\nalpha\n",
            ),
            ("top=$PWD; cd sub; probe read \"$top/a.txt\"", "alpha\n"),
            ("probe scratch; cat \"$TMPDIR/note\"", "noted\n"),
            (
                "probe read <(echo piped); probe write /dev/null x",
                "piped\n",
            ),
        ] {
            assert_eq!(world.run(script).ok(), out, "{script}");
        }
    }
}

#[test]
fn everyday_file_operations_work() {
    for world in worlds(EVERYTHING, "") {
        assert_eq!(world.run("probe tour").ok(), "second 12 301\n");
        assert_eq!(world.read("kept"), "First second");
        assert!(!world.exists("tour"));
        assert_eq!(world.run("probe read tools").err, "probe: IsADirectory\n");
    }
}

#[test]
fn a_program_is_a_command_like_any_other() {
    for world in worlds(EVERYTHING, "") {
        for (script, out) in [
            ("seq 100000 | probe copy | tail -1", "100000\n"),
            (
                "A=b probe variable A; probe variable ANTHROPIC_API_KEY",
                "Some(\"b\")\nNone\n",
            ),
            ("probe flood | head -1; echo ${PIPESTATUS[0]}", "y\n141\n"),
            ("probe nonesuch 2>/dev/null; echo $?", "134\n"),
            (
                r"find . -maxdepth 1 -name a.txt -exec probe read {} \;",
                "alpha\n",
            ),
        ] {
            assert_eq!(world.run(script).ok(), out, "{script}");
        }
    }
}

#[test]
fn the_limits_hold() {
    for (limit, script, status) in [
        ("timeout = '300ms'", "probe spin", TIMED_OUT),
        ("timeout = '300ms'", "probe sleep", TIMED_OUT),
        ("", "timeout 0.3 probe spin", TIMED_OUT),
        ("timeout = '300ms'", "sleep 100 | probe copy", TIMED_OUT),
        ("memory = '32MiB'", "probe hoard", 137),
        ("written = '10KiB'", "probe flood > big", 137),
    ] {
        for world in worlds(EVERYTHING, limit) {
            assert_eq!(world.run(script).status, status, "{script}");
        }
    }
}

#[test]
fn there_is_no_network_even_to_an_allowed_address() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    for world in worlds(&["Bash", &format!("WebFetch(domain:{address})")], "") {
        assert_eq!(world.run(&format!("probe connect {address}")).status, 1);
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_program_needs_a_rule() {
    for world in worlds(&["Bash(cat:*)", "Read"], "") {
        assert_eq!(world.run("probe read a.txt").status, REFUSED);
        assert_eq!(
            world
                .run_with(&["--allow", "Bash(probe read:*)"], "probe read a.txt")
                .ok(),
            "alpha\n"
        );
    }
}

#[test]
fn only_the_pinned_bytes_run() {
    for world in worlds(EVERYTHING, "") {
        assert_ne!(world.run("echo >> tools/probe.wasm").status, 0);
        assert_eq!(world.run("probe read a.txt").ok(), "alpha\n");
        // An empty custom section: still a valid program, and its code is in the cache.
        world.host(r"printf '\0\1\0' >> tools/probe.wasm");
        let ran = world.run("probe read a.txt || echo went on");
        assert!(
            ran.status == REFUSED && ran.out.is_empty() && ran.err.contains("sha256"),
            "{ran:?}"
        );
    }
}

#[test]
fn a_components_handles_and_calls_are_limited() {
    let [_, world] = worlds(EVERYTHING, "");
    world.run("probe handles 2000 && probe pass 4096").ok();
    for (script, limit) in [
        ("probe handles 2049", "more than 2048"),
        ("probe pass 33554433 > /dev/null", "too much data"),
    ] {
        let ran = world.run(script);
        assert!(ran.status != 0 && ran.err.contains(limit), "{ran:?}");
    }
}
