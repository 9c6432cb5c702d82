//! The script behind `action.yml`, run as a GitHub runner would.

use crate::world::{PINFOLD, REFUSED, Ran, World, finish};

fn step(world: &World, inputs: &[(&str, &str)]) -> Ran {
    let mut command = world.command("bash");
    command
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../action/run.sh"))
        .env("RUNNER_TEMP", world.root.join("tmp"))
        .env("GITHUB_OUTPUT", world.root.join("outputs"))
        .env("GITHUB_STEP_SUMMARY", world.root.join("summary"));
    let defaults = [
        ("BINARY", PINFOLD),
        ("POLICY", world.policy_path()),
        ("WORKSPACE", "."),
        ("FAIL_ON_DENIAL", "false"),
    ];
    for (name, value) in defaults.iter().chain(inputs) {
        command.env(format!("INPUT_{name}"), value);
    }
    finish(&mut command, b"")
}

#[test]
fn all_output_stands_between_a_new_token_and_its_end() {
    let world = World::new();
    let script = "echo ::error::a >&2; echo < .env; printf ::error::b";
    let tokens = [("false", 0), ("true", REFUSED)].map(|(strict, status)| {
        let inputs = [
            ("COMMAND", "run"),
            ("SCRIPT", script),
            ("FAIL_ON_DENIAL", strict),
        ];
        let ran = step(&world, &inputs);
        let lines: Vec<_> = ran.out.lines().collect();
        let token = lines[0].strip_prefix("::stop-commands::").unwrap();
        assert_eq!(*lines.last().unwrap(), format!("::{token}::"));
        assert!(lines.contains(&"::error::a") && lines.contains(&"::error::b"));
        assert_eq!((ran.status, ran.err.as_str()), (status, ""));
        token.to_owned()
    });
    assert_ne!(tokens[0], tokens[1]);
    assert!(world.read("../summary").contains("Read(.env)"));
    assert!(world.read("../outputs").contains("audit-log="));
}

#[test]
fn a_wider_policy_fails_the_step() {
    let world = World::new();
    let (narrow, wide) = ("builtin:read-only", "builtin:workspace-write");
    for (new, status) in [(narrow, 0), (wide, 1), ("missing.toml", 125)] {
        let inputs = [
            ("COMMAND", "policy-diff"),
            ("POLICY", narrow),
            ("NEW_POLICY", new),
        ];
        assert_eq!(step(&world, &inputs).status, status, "{new}");
    }
    assert!(world.read("../summary").contains("Edit("));
}

#[test]
fn a_wider_extended_file_fails_the_step() {
    let world = World::new();
    world.write("pinfold.toml", "extends = ['org.toml']");
    world.write("org.toml", "");
    world.git_repo();
    let inputs = [("COMMAND", "policy-diff"), ("BASE", "HEAD")];
    assert_eq!(step(&world, &inputs).status, 0);
    world.write("org.toml", "permissions.allow = ['Edit']");
    assert_eq!(step(&world, &inputs).status, 1);
}
