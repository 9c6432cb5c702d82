//! The commands for a policy's author.

mod check;
mod explain;
mod import;
mod init;
mod selection;

use serde_json::Value;

use crate::world::{CANNOT_START, EVERYTHING, REFUSED, Ran, WASI_ONLY, World};

fn explained(world: &World, flags: &[&str], call: &str) -> Value {
    let start = [
        "policy",
        "explain",
        "--json",
        "--policy",
        world.policy_path(),
    ];
    world.pinfold(&[&start, flags, &[call]].concat()).json()
}

#[track_caller]
fn assert_decisions(world: &World, expected: &[(&str, &str)]) {
    for (call, verdict) in expected {
        let answer = explained(world, &[], call);
        assert_eq!(answer["decision"], *verdict, "{call}: {answer}");
    }
}

fn tested(world: &World, flags: &[&str]) -> Ran {
    world.pinfold(&[&["policy", "test", world.policy_path()], flags].concat())
}

#[test]
fn every_preset_passes_its_own_tests() {
    let world = World::new();
    let mut count = 0;
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../policies")).unwrap()
    {
        let name = format!(
            "builtin:{}",
            entry.unwrap().path().file_stem().unwrap().display()
        );
        world.pinfold(&["policy", "test", &name]).ok();
        count += 1;
    }
    assert_eq!(count, pinfold_policy::presets().count());
}

#[test]
fn a_test_passes_only_with_the_verdict_that_comes_of_it() {
    let world = World::new();
    let agent = "ask = ['Bash(touch:*)']\n[agents.reader]\ntools = ['Bash']\n";
    for (test, right) in [
        ("call = 'Bash(cat x | cat)'", "allow"),
        ("call = 'Edit(x)'\nas = 'reader'", "deny"),
        ("run = 'cat sub/x > y'\nfiles = { 'sub/x' = '1' }", "allow"),
        (
            "run = 'cat sub/.e*; true'\nfiles = { 'sub/.env' = '1' }",
            "deny",
        ),
        ("run = 'echo > y'\nas = 'reader'", "deny"),
        ("run = 'touch y'", "ask"),
    ] {
        for expect in ["allow", "ask", "deny"] {
            let more = format!("{agent}[[test]]\n{test}\nexpect = '{expect}'");
            world.policy(&["Edit", "Bash(cat:*)"], &[], &more);
            let ran = tested(&world, &[]);
            assert_eq!(ran.status, i32::from(expect != right), "{test}: {ran:?}");
        }
    }
    assert!(!world.exists("y") && !world.exists("sub"));
}

#[test]
fn a_test_that_shows_nothing_fails() {
    let world = World::new();
    for (test, cause) in [
        ("", "there are none"),
        ("[[test]]\nrun = 'if true'\nexpect = 'allow'", "bad script"),
        (
            "[[test]]\nrun = 'no-such-program'\nexpect = 'allow'",
            "status 127",
        ),
        (
            "[[test]]\ncall = 'Raed(x)'\nexpect = 'deny'",
            "did you mean `Read`",
        ),
        (
            "[[test]]\ncall = 'Read(x)'\nas = 'nobody'\nexpect = 'deny'",
            "unknown agent",
        ),
    ] {
        world.policy(EVERYTHING, &[], test);
        let ran = tested(&world, &[]);
        assert!(
            ran.status == 1 && ran.out.contains(cause),
            "{test}: {ran:?}"
        );
    }
}

#[test]
fn a_failing_test_changes_nothing_outside_and_is_reported_as_junit() {
    let world = World::new();
    let outside = world.root.join("outside");
    let test = format!(
        "[[test]]\nrun = 'echo \"<&\" > {}/new'\nexpect = 'deny'",
        outside.display()
    );
    world.policy(
        &["Bash", &format!("Edit(/{})", outside.display())],
        &[],
        &test,
    );
    let ran = tested(&world, &["--format", "junit"]);
    assert_eq!(ran.status, 1);
    assert!(
        ran.out
            .contains(r#"<failure message="expected deny, got allow">"#),
        "{ran:?}"
    );
    assert!(
        ran.out.contains("echo &quot;&lt;&amp;&quot;")
            && ran.out.contains(r#"tests="1" failures="1""#)
    );
    assert!(!world.exists("../outside/new"));
}

/// Runs the script, and puts the policy that is learned from it in force.
fn learn(world: &World, script: &str) -> String {
    world.run_with(&["--audit", "../log.jsonl"], script);
    let policy = world.pinfold(&["policy", "learn", "../log.jsonl"]).ok();
    world.write(&world.policy_file, &policy);
    policy
}

#[test]
fn a_learned_policy_allows_the_run_and_little_else() {
    let world = World::new();
    world.write("lib/unread.txt", "x");
    world.write("it's [odd]*.txt", "x");
    (0..12).for_each(|number| world.write(format!("src/{number}.rs"), "x"));
    let script = "ls . lib; grep -r x src > found; cat it*; cp a.txt $TMPDIR/b; for n in 1 2 3 4; do seq $n; done";
    let policy = learn(&world, script);
    world.run_with(&["--fail-on-denial"], script).ok();
    assert!(
        policy.contains("\"Read(./src)\"") && policy.contains("\"Bash(seq:*)\""),
        "{policy}"
    );
    let denied = [
        "Read(lib/unread.txt)",
        "Read(.env)",
        "Edit(a.txt)",
        "Bash(grep y src)",
        "Bash(cp a b)",
    ];
    assert_decisions(&world, &denied.map(|call| (call, "deny")));
}

#[test]
fn refusals_are_only_suggested_and_secrets_are_not_learned() {
    let world = World::new();
    world.policy(&["Read", "Bash(cat:*)", "Bash(grep:*)"], &[], WASI_ONLY);
    let policy = learn(
        &world,
        "grep ghp_0123456789abcdefghijklmn a.txt; cat .env; rm a.txt",
    );
    assert!(
        policy.contains("# \"Bash(rm:*)\",") && !policy.contains("Read(./.env)"),
        "{policy}"
    );
    assert!(
        policy.contains("\"Bash(grep:*)\"") && !policy.contains("ghp_"),
        "{policy}"
    );
    assert_decisions(
        &world,
        &[
            ("Bash(rm a.txt)", "deny"),
            ("Read(.env)", "deny"),
            ("Read(a.txt)", "allow"),
        ],
    );
    let ran = world.pinfold(&["policy", "learn", "a.txt"]);
    assert!(
        ran.status == CANNOT_START && ran.err.contains("line 1 is not an audit record"),
        "{ran:?}"
    );
}

#[test]
fn neither_builtins_nor_what_a_script_file_starts_get_a_rule() {
    let world = World::new();
    world.write("ci.sh", "wc -l a.txt\n");
    let policy = learn(&world, "bash ci.sh");
    assert!(
        policy.contains("\"Bash(bash ci.sh)\"") && !policy.contains("wc"),
        "{policy}"
    );
    let world = World::new();
    learn(&world, "echo hi > out");
    world.run_with(&["--fail-on-denial"], "echo hi > out").ok();
}

#[test]
fn trust_shows_the_grants_and_pins_every_file() {
    let world = World::new();
    world.write(
        "pinfold.toml",
        "extends = ['base.toml']\n[env]\npass = ['AWS_PROFILE']\n",
    );
    let base = "[permissions]\nallow = ['Edit', 'Bash(touch:*)', \"Bash(x '\\u001b[2J')\"]\nunprotect = ['.envrc']\n[secrets]\nshow = ['fixtures']\n";
    world.write("base.toml", base);
    let touch = || world.pinfold(&["run", "touch x"]).status;
    assert_eq!(touch(), REFUSED);
    let shown = world.pinfold(&["trust"]).ok();
    for part in [
        "allow Bash(touch:*)",
        "AWS_PROFILE",
        ".envrc",
        "fixtures",
        r"\x1b[2J",
    ] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    assert_eq!(touch(), 0);
    world.write("base.toml", base.replace("touch", "mkdir"));
    assert_eq!(world.pinfold(&["run", "mkdir d"]).status, REFUSED);
    world.pinfold(&["trust"]).ok();
    world.pinfold(&["run", "mkdir d"]).ok();
    world.write("base.toml", base);
    world.pinfold(&["trust"]).ok();
    world.pinfold(&["trust", "--revoke"]).ok();
    assert_eq!(touch(), REFUSED);
}

#[test]
fn a_ceiling_caps_flags_too() {
    let world = World::new();
    world.policy(&["Read"], &[], WASI_ONLY);
    world.write(
        "../ceiling.toml",
        "[permissions]\nallow = ['Read', 'Bash(cat:*)']\n",
    );
    let flags = ["--allow", "Bash", "--ceiling", "../ceiling.toml"];
    world.run_with(&flags[..2], "ls").ok();
    assert_eq!(world.run_with(&flags, "cat a.txt").ok(), "alpha\n");
    assert_eq!(world.run_with(&flags, "ls").status, REFUSED);
    assert_eq!(explained(&world, &flags, "Bash(ls)")["layer"], "ceiling");
}

#[test]
fn the_schema_is_json() {
    let schema = World::new().pinfold(&["policy", "schema"]).json();
    assert_eq!(
        schema["properties"]["undo"]["properties"]["skip"]["type"],
        "array"
    );
}

#[test]
fn tests_run_under_a_ceiling() {
    let world = World::new();
    world.write(
        "../ceiling.toml",
        "[permissions]\nallow = ['Read', 'Bash']\n",
    );
    for test in ["call = 'Edit(x)'", "run = 'echo > x'"] {
        world.policy(
            EVERYTHING,
            &[],
            &format!("[[test]]\n{test}\nexpect = 'deny'"),
        );
        assert_eq!(tested(&world, &[]).status, 1);
        tested(&world, &["--ceiling", "../ceiling.toml"]).ok();
    }
}

#[test]
fn a_rule_for_a_folder_that_is_learned_opens_no_secret_in_it() {
    let world = World::new();
    (0..12).for_each(|number| world.write(format!("src/{number}.rs"), "x"));
    for name in ["src/rows.db", "src/.env", "src/server.key"] {
        world.write(name, "MARK_SECRET");
    }
    world.write(&world.policy_file, "[permissions]\nallow = ['Bash', 'Edit']\nunprotect = ['CLAUDE.md']\n[secrets]\nhide = ['*.db']");
    let script = "grep -rc . src; echo > CLAUDE.md";
    let policy = learn(&world, script);
    assert!(
        policy.contains("Read(./src)") && !policy.contains("unprotect"),
        "{policy}"
    );
    assert!(world.run(script).out.contains("src/1.rs:1"));
    assert_decisions(
        &world,
        &[
            "Read(src/rows.db)",
            "Read(src/.env)",
            "Read(src/server.key)",
        ]
        .map(|it| (it, "deny")),
    );
}
