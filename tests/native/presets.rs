//! The presets, on small real projects, with the toolchains of whoever runs the tests.

use crate::world::World;

/// Gives the world the real home and `PATH`. Pinfold's own folders stay in the world.
fn with_toolchain(world: &mut World, presets: &str, probe: &str) -> bool {
    for name in [
        "HOME",
        "PATH",
        "CARGO_HOME",
        "RUSTUP_HOME",
        "RUSTUP_TOOLCHAIN",
    ] {
        world.env.extend(
            std::env::var(name)
                .ok()
                .map(|value| (name.to_owned(), value)),
        );
    }
    for name in ["XDG_CONFIG_HOME", "XDG_STATE_HOME"] {
        world
            .env
            .insert(name.into(), world.root.join(name).display().to_string());
    }
    std::fs::write(&world.policy_file, format!("extends = [{presets}]")).unwrap();
    crate::skip::host_has(world, probe)
}

#[track_caller]
fn without_denials(world: &World, script: &str) -> String {
    world.run_with(&["--fail-on-denial"], script).ok()
}

#[test]
fn cargo_builds_and_tests_a_crate_whose_build_script_is_confined() {
    let mut world = jailed!();
    if !with_toolchain(
        &mut world,
        "'builtin:rust', 'builtin:git'",
        "cargo --version",
    ) {
        return;
    }
    world.write(
        "Cargo.toml",
        "[package]\nname = 'small'\nedition = '2021'\n",
    );
    world.write(
        "build.rs",
        r#"fn main() { assert!(std::fs::write("src/lib.rs", "").is_err()); }"#,
    );
    world.write(
        "src/lib.rs",
        "/// ```\n/// small::f();\n/// ```\npub fn f() {}\n#[test] fn t() { f() }\n",
    );
    let out = without_denials(&world, "RUST_BACKTRACE=1 cargo test");
    assert_eq!(out.matches("1 passed").count(), 2, "{out}");
}

#[test]
fn python_runs_from_a_virtual_environment() {
    let mut world = jailed!();
    if !with_toolchain(&mut world, "'builtin:python'", "python3 -m venv .venv") {
        return;
    }
    world.write("test_x.py", "import sys, unittest\nclass T(unittest.TestCase):\n  def test(self): assert '.venv' in sys.prefix\n");
    assert!(without_denials(&world, "python -m unittest 2>&1").ends_with("OK\n"));
    assert!(
        without_denials(&world, "source .venv/bin/activate && pip show pip").contains("/.venv/")
    );
    assert!(!world.exists("__pycache__"));
}

#[test]
fn npm_runs_a_packages_tests() {
    let mut world = jailed!();
    if !with_toolchain(
        &mut world,
        "'builtin:node'",
        "npm --version && node -e 'require(\"node:test\")'",
    ) {
        return;
    }
    world.write(
        "package.json",
        r#"{"name": "small", "scripts": {"test": "node --test"}}"#,
    );
    world.write(
        "x.test.js",
        "require('node:test')('adds', () => require('assert').equal(1 + 1, 2));",
    );
    assert!(without_denials(&world, "npm test").contains("pass 1"));
}

#[test]
fn no_preset_opens_a_credential_file() {
    let world = jailed!("python3");
    let all = "extends = ['builtin:workspace-write', 'builtin:git', 'builtin:rust', 'builtin:python', 'builtin:node']";
    std::fs::write(&world.policy_file, all).unwrap();
    let open = |file: &str| {
        world.write(format!("../home/{file}"), "MARK_SECRET");
        format!("open('../home/{file}')")
    };
    super::expect(
        &world,
        &[
            (&open(".cargo/registry/index"), "ok"),
            (&open(".cargo/credentials.toml"), "EACCES"),
            (&open(".cargo/credentials"), "EACCES"),
            (&open(".npmrc"), "EACCES"),
            (&open(".pypirc"), "EACCES"),
            (&open(".config/pip/pip.conf"), "EACCES"),
            (&open(".git-credentials"), "EACCES"),
        ],
    );
}
