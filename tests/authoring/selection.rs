//! Which `pinfold.toml` is in force: from a subfolder, after a change, and with a pin of an earlier version.

use std::fs;

use sha2::{Digest, Sha256};

use crate::world::{CANNOT_START, REFUSED, Ran, World};

const OWN: &str = "extends = ['builtin:workspace-write', 'org.toml']\n";

/// A repository whose policy denies `data/rows.db` through a file that it extends.
fn repository() -> World {
    let world = World::new();
    world.write("data/rows.db", "MARK_SECRET\n");
    world.write("data/open.txt", "open\n");
    world.write("org.toml", "[permissions]\ndeny = ['Read(./data/*.db)']\n");
    world.write("pinfold.toml", OWN);
    world.git_repo();
    world
}

fn trusted() -> World {
    let world = repository();
    world.pinfold(&["trust"]).ok();
    world
}

fn run(world: &World, script: &str) -> Ran {
    world.pinfold(&["run", script])
}

#[test]
fn from_a_subfolder_the_trusted_folder_is_the_workspace_for_every_command() {
    let mut world = trusted();
    world.ws.push("data");
    let ran = run(&world, "cat rows.db open.txt ../a.txt; echo 1 > made");
    assert_eq!(ran.out, "open\nalpha\n");
    let read = world.pinfold(&["tool", "Read", r#"{"file_path": "open.txt"}"#]);
    assert!(read.ok().contains("open"));
    let explained = world.pinfold(&["policy", "explain", "Read(rows.db)"]).ok();
    assert!(
        explained.starts_with("deny: Read(data/rows.db)"),
        "{explained}"
    );
    world.pinfold(&["policy", "check"]).ok();
    assert!(world.pinfold(&["trust"]).ok().contains("trusted already"));
    assert_eq!(world.pinfold(&["init"]).status, CANNOT_START);

    // A run under a named policy has the subfolder for its workspace, and is the last.
    world.run("echo 2 > later; cat ../a.txt");
    world.pinfold(&["undo"]).ok();
    assert!(!world.exists("later") && world.exists("made"));
    world.pinfold(&["undo"]).ok();
    assert!(!world.exists("made"));
}

#[test]
fn every_other_file_on_the_way_gives_its_denies_and_nothing_else() {
    let mut world = repository();
    world.write("data/deep/x", "MARK_SECRET\n");
    world.write("data/users.csv", "MARK_SECRET\n");
    world.write(
        "pinfold.toml",
        format!("{OWN}[permissions]\ndeny = ['Read(data/deep)']\n[secrets]\nhide = ['*.csv']"),
    );
    world.ws.push("data");
    let script = "cat rows.db deep/x users.csv open.txt ../a.txt; echo > new";
    let ran = run(&world, script);
    assert!(
        ran.out == "open\n" && ran.err.contains("../pinfold.toml is not trusted"),
        "{ran:?}"
    );
    assert!(!world.exists("new"));

    world.write(
        "../pinfold.toml",
        format!("{OWN}[permissions]\ndeny = ['Read(data/deep)', 'Read(*.csv)']"),
    );
    world.pinfold(&["trust"]).ok();
    let ran = world.pinfold(&["run", "--workspace", ".", script]);
    assert!(ran.out == "open\n" && !world.exists("new"), "{ran:?}");

    // A nearer file does not hide the trusted one.
    world.write(
        "pinfold.toml",
        "[permissions]\nallow = ['Bash']\ndeny = ['Read(./open.txt)', 'Read(!*.db)']",
    );
    assert_eq!(run(&world, script).out, "alpha\n");
    assert_eq!(run(&world, "make").status, REFUSED);
}

#[test]
fn the_search_ends_at_the_repositorys_root() {
    let mut world = trusted();
    world.write("inner/i.txt", "inner\n");
    world.host("git init -q inner");
    world.ws.push("inner");
    let ran = run(&world, "cat i.txt ../a.txt");
    assert!(
        ran.out == "inner\n" && ran.err.contains("only its deny rules apply"),
        "{ran:?}"
    );
}

#[test]
fn a_trusted_home_is_not_the_workspace_of_all_below_it() {
    let mut world = World::new();
    world.ws = world.root.join("home");
    world.write("pinfold.toml", "extends = ['builtin:read-only']");
    world.write("diary", "MARK_OUTSIDE\n");
    world.write("project/sub/s.txt", "sub\n");
    world.write("project/p.txt", "project\n");
    world.write("project/pinfold.toml", "extends = ['builtin:read-only']");
    world.pinfold(&["trust"]).ok();
    world.ws.push("project/sub");
    let script = "cat s.txt ../p.txt ../../diary";
    assert_eq!(run(&world, script).out, "sub\n");
    world.pinfold(&["trust", "--workspace", ".."]).ok();
    assert_eq!(run(&world, script).out, "sub\nproject\n");
}

#[test]
fn the_trusted_version_outlasts_any_change() {
    for change in [
        "echo '# a comment' >> pinfold.toml",
        "rm pinfold.toml",
        "rm org.toml",
        ": > org.toml",
        "ln -sf pinfold.toml org.toml",
        "ln -sf .env pinfold.toml",
        "echo 'not TOML [' > pinfold.toml",
        "rm pinfold.toml; mkfifo pinfold.toml",
        "echo \"permissions = { allow = ['Bash'], deny = ['Read(!*.db)'] }\" > org.toml",
    ] {
        let world = trusted();
        world.host(change);
        let ran = run(&world, "cat data/rows.db; touch made && echo made; make");
        assert_eq!(
            (ran.status, ran.out.as_str()),
            (REFUSED, "made\n"),
            "{change}: {ran:?}"
        );
        let refusals: Vec<_> = ran
            .err
            .lines()
            .filter(|it| it.contains("refused"))
            .collect();
        assert!(
            refusals.len() == 2 && refusals.iter().all(|it| it.contains("stays in force")),
            "{change}: {ran:?}"
        );
        world.pinfold(&["trust", "--revoke"]).ok();
        assert_eq!(run(&world, "touch made").status, REFUSED);
    }
}

#[test]
fn a_new_deny_holds_at_once_and_one_that_cannot_be_read_stops_the_run() {
    let world = trusted();
    world.write("pinfold.toml", "extends = ['../more.toml']\n");
    let more = |text: &str| {
        world.write("../more.toml", format!("[permissions]\n{text}\n"));
        run(&world, "cat a.txt data/open.txt")
    };
    assert_eq!(run(&world, "cat a.txt").status, CANNOT_START);
    assert_eq!(more("deny = ['Read(a.txt)']").out, "open\n");
    for text in [
        "deny = ['Raed(a.txt)']",
        "deny = 'Read(a.txt)'",
        "denny = ['Read(a.txt)']",
        "```\ndeny = ['Read(a.txt)'\n```",
        "deny = [\n  'Read(a.txt),\n]",
    ] {
        let ran = more(text);
        assert!(
            ran.status == CANNOT_START && ran.err.contains("more.toml:"),
            "{text}: {ran:?}"
        );
    }
}

/// A workspace as the first release pinned it.
fn pinned_by_version_1() -> (World, std::path::PathBuf) {
    let world = World::new();
    world.write("rows.db", "MARK_SECRET\n");
    world.write("pinfold.toml", include_str!("pin-1/pinfold.toml"));
    world.write("org.toml", include_str!("pin-1/org.toml"));
    let digest = Sha256::digest(world.ws.to_str().unwrap());
    let name: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let pin = world
        .root
        .join("home/.local/state/pinfold/trust")
        .join(name);
    world.write(&pin, include_str!("pin-1/pin"));
    (world, pin)
}

#[test]
fn a_pin_of_version_1_counts_and_gains_a_copy() {
    let (world, _) = pinned_by_version_1();
    for _ in 0..2 {
        assert_eq!(
            run(&world, "touch made && cat rows.db a.txt").out,
            "alpha\n"
        );
        world.write("org.toml", "");
    }
}

#[test]
fn a_pin_that_has_no_copy_of_what_changed_stops_the_run() {
    for damage in [
        "echo >> org.toml",
        "rm pinfold.toml",
        "echo { > ../home/.local/state/pinfold/trust/*",
    ] {
        let (world, pin) = pinned_by_version_1();
        world.host(damage);
        let ran = run(&world, "cat rows.db");
        assert!(
            ran.status == CANNOT_START && ran.err.contains("pinfold trust"),
            "{damage}: {ran:?}"
        );
        world.write("pinfold.toml", include_str!("pin-1/pinfold.toml"));
        world.pinfold(&["trust"]).ok();
        run(&world, "touch made").ok();
        assert!(fs::read_to_string(pin).unwrap().contains("Read(*.db)"));
    }
}

#[test]
fn a_repository_made_below_a_trusted_folder_keeps_its_denies() {
    let mut world = World::new();
    world.write("data/rows.db", "MARK_SECRET\n");
    world.write("data/open.txt", "open\n");
    world.write("pinfold.toml", "[permissions]\ndeny = ['Read(*.db)']");
    world.git_repo();
    world.pinfold(&["trust"]).ok();
    world.host("git init -q data");
    world.ws.push("data");
    assert_eq!(
        world.pinfold(&["run", "cat rows.db open.txt"]).out,
        "open\n"
    );
}
