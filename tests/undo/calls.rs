//! `--calls`, `--dry-run` and `redo`.

use super::*;

#[test]
fn the_last_calls_that_changed_something_are_undone_while_the_server_runs() {
    let world = World::new();
    let mut client = serve(&world);
    for script in [
        "echo 1 >> a.txt",
        "echo 2 >> a.txt; mkdir d; echo 2 > d/f",
        "echo 3 >> d/f; rm a.txt",
        "cat d/f; touch t; rm t",
    ] {
        assert!(!client.bash(script).1);
    }
    let patch = world.pinfold(&["changes", "--calls", "1"]).ok();
    assert!(
        patch.contains("\n 2\n+3\n") && patch.contains("-alpha\n-1\n-2\n"),
        "{patch}"
    );
    world.pinfold(&["undo", "--calls", "1"]).ok();
    assert_eq!(
        [world.read("a.txt"), world.read("d/f")],
        ["alpha\n1\n2\n", "2\n"]
    );
    client.bash("echo 4 >> a.txt");
    world.pinfold(&["undo", "--calls", "2"]).ok();
    assert!(world.read("a.txt") == "alpha\n1\n" && !world.exists("d"));
    world.pinfold(&["undo", "--calls", "99"]).ok();
    assert_eq!(world.read("a.txt"), "alpha\n");
    assert_eq!(
        world.pinfold(&["undo", "--calls", "0"]).status,
        CANNOT_START
    );
}

#[test]
fn an_edit_between_two_calls_outlasts_the_undo_of_either() {
    let world = World::new();
    let mut client = serve(&world);
    client.bash("echo 1 >> a.txt");
    world.host("echo mine >> a.txt");
    client.bash("echo 2 >> a.txt");
    assert_eq!(world.pinfold(&["undo", "--dry-run"]).status, 1);
    world.pinfold(&["undo", "--calls", "1"]).ok();
    assert_eq!(world.pinfold(&["undo"]).status, 1);
    assert_eq!(world.read("a.txt"), "alpha\n1\nmine\n");
}

#[test]
fn a_dry_run_says_all_and_changes_nothing() {
    let world = project();
    world
        .run("echo x | tee a.txt long.txt new; rm link; mkdir d")
        .ok();
    world.host("echo mine > long.txt; touch d/mine");
    let before = state(&world) + &world.host("ls -l ~/.local/state/pinfold/journals");
    let ran = world.pinfold(&["undo", "--dry-run"]);
    let expected =
        "would restore a.txt\nwould restore link\nwould remove  new\nwould put back 3 paths";
    assert!(ran.status == 1 && ran.out.starts_with(expected), "{ran:?}");
    assert!(
        ran.err.contains("would leave long.txt") && ran.err.contains("would leave d "),
        "{ran:?}"
    );
    assert_eq!(
        state(&world) + &world.host("ls -l ~/.local/state/pinfold/journals"),
        before
    );
    assert!(world.pinfold(&["undo"]).out.starts_with("put back 3 paths"));
}

#[test]
fn undos_are_redone_in_turn_and_can_be_undone_again() {
    let world = World::new();
    assert!(world.pinfold(&["redo"]).err.contains("no undo"));
    world.run("echo 1 > a.txt").ok();
    world.run("echo 2 > a.txt").ok();
    for (command, expected) in [
        ("undo", "1"),
        ("undo", "alpha"),
        ("redo", "1"),
        ("redo", "2"),
        ("redo", "2"),
        ("undo", "1"),
    ] {
        world.pinfold(&[command]).ok();
        assert_eq!(world.read("a.txt").trim(), expected, "{command}");
    }
}

#[test]
fn redo_spares_later_work_and_keeps_it_when_forced() {
    let world = World::new();
    world.run("echo agent > a.txt").ok();
    world.pinfold(&["undo"]).ok();
    world.write("a.txt", "mine\n");
    assert!(world.pinfold(&["redo"]).status == 1 && world.read("a.txt") == "mine\n");
    let said = world.pinfold(&["redo", "--force"]).ok();
    assert_eq!(world.read("a.txt"), "agent\n");
    let way_back: Vec<_> = said.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    world.pinfold(&way_back).ok();
    assert_eq!(world.read("a.txt"), "mine\n");
}

#[test]
fn a_run_with_a_conflict_does_not_hold_up_the_one_before() {
    let world = World::new();
    world.run("echo 1 > one").ok();
    world.run("echo 1 | tee two three").ok();
    world.write("two", "mine\n");
    let ran = world.pinfold(&["undo"]);
    assert!(ran.status == 1 && !world.exists("three"), "{ran:?}");
    world.pinfold(&["undo"]).ok();
    assert!(!world.exists("one") && world.read("two") == "mine\n");
    let forced: Vec<_> = ran
        .err
        .split('`')
        .nth(3)
        .unwrap()
        .split(' ')
        .skip(1)
        .collect();
    world.pinfold(&forced).ok();
    assert!(!world.exists("two"));
}

/// Runs `script`, which must make `written` and wait for `go`, and `meanwhile` on the host between the two.
fn during(world: &World, script: &str, meanwhile: &str) {
    std::thread::scope(|scope| {
        scope.spawn(|| world.run(script).ok());
        world.host(&format!(
            "until [ -e written ]; do sleep 0.05; done; sleep 2; {meanwhile}; touch go"
        ));
    });
}

const WAIT: &str = ": > written; until [ -e go ]; do sleep 0.05; done";

#[test]
fn a_save_during_a_call_is_spared_and_can_be_had_back() {
    for (after, expected) in [
        ("", "alpha\nagent\nmine\n"),
        ("; echo more >> a.txt", "alpha\nagent\nmine\nmore\n"),
    ] {
        let world = World::new();
        during(
            &world,
            &format!("echo agent >> a.txt; {WAIT}{after}"),
            "echo mine >> a.txt",
        );
        let ran = world.pinfold(&["undo"]);
        assert!(
            ran.status == 1 && world.read("a.txt") == expected,
            "{ran:?}"
        );
        world.pinfold(&["undo", "--force"]).ok();
        assert_eq!(world.read("a.txt"), "alpha\n");
        world.pinfold(&["redo"]).ok();
        assert_eq!(world.read("a.txt"), expected);
    }
}

#[test]
fn a_slow_writer_of_the_run_is_not_taken_for_a_person() {
    let world = World::new();
    during(
        &world,
        &format!("{{ echo 1; {WAIT}; echo 2; }} >> a.txt"),
        "true",
    );
    world.pinfold(&["undo"]).ok();
    assert_eq!(world.read("a.txt"), "alpha\n");
}

#[test]
fn a_native_writer_is_told_from_a_person_too() {
    let world = jailed!("python3");
    let code = "import os, time
open('closed', 'w').write('agent')
held = open('a.txt', 'a', buffering=1)
held.write('1\\n'); open('written', 'w')
while not os.path.exists('go'): time.sleep(0.05)
held.write('2\\n')";
    world.write("slow.py", code);
    during(&world, "python3 slow.py", "echo mine >> closed");
    assert_eq!(world.pinfold(&["undo"]).status, 1);
    assert_eq!(
        [world.read("a.txt"), world.read("closed")],
        ["alpha\n", "agentmine\n"]
    );
}

#[test]
fn a_large_file_that_undo_replaces_is_kept_without_a_copy() {
    let world = World::new();
    world
        .run("echo x | dd of=a.txt bs=1 conv=notrunc seek=70M")
        .ok();
    let inode = world.host("stat -c %i a.txt");
    for _ in 0..2 {
        world.pinfold(&["undo"]).ok();
        assert_eq!(world.read("a.txt"), "alpha\n");
        world.pinfold(&["redo"]).ok();
        assert_eq!(world.host("stat -c %i a.txt"), inode);
    }
}
