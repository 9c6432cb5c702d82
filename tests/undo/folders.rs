//! Build output, installed packages, large new folders, `max_size` and git's own data.

use super::*;

fn journal_bytes(world: &World) -> u64 {
    world
        .host("cat ~/.local/state/pinfold/journals/2* | wc -c")
        .trim()
        .parse()
        .unwrap()
}

fn ignoring(names: &str) -> World {
    let world = World::new();
    world.git_repo();
    world.host(&format!(
        "printf '%s\\n' {names} >> .gitignore; git commit -qam ignore"
    ));
    world
}

#[test]
fn source_in_a_folder_with_a_build_name_is_kept() {
    for (set_up, first) in [
        ("true", "true"),
        (r"printf '*\n!*/\n!*.rs\n' > .gitignore", "true"),
        ("true", "echo target >> .gitignore"),
        (
            "true",
            "echo '*' > src/target/.gitignore; touch src/target/CACHEDIR.TAG",
        ),
        ("echo target >> .gitignore; git add -f src", "true"),
        (
            "echo target >> .gitignore; git add -f src; git update-index --split-index",
            "true",
        ),
    ] {
        let world = ignoring("/target");
        world.write("src/target/x86.rs", "a day of work\n");
        world.host(set_up);
        world
            .run(&format!("{first}; echo gone > src/target/x86.rs"))
            .ok();
        world.pinfold(&["undo"]).ok();
        assert_eq!(
            world.read("src/target/x86.rs"),
            "a day of work\n",
            "{set_up}; {first}"
        );
    }
}

#[test]
fn nothing_hides_in_installed_packages() {
    let world = ignoring("node_modules .venv");
    world.write("node_modules/dep/index.js", "theirs\n");
    world.write(".venv/lib/site-packages/dep.py", "theirs\n");
    let before = state(&world);
    world.run("echo planted | tee -a node_modules/dep/{index,new}.js .venv/lib/site-packages/{dep.py,x.pth}").ok();
    let stat = world.pinfold(&["changes", "--stat"]).ok();
    assert_eq!(stat.matches("+1 -0 | runs later").count(), 4, "{stat}");
    world.pinfold(&["undo"]).ok();
    assert_eq!(state(&world), before);
}

#[test]
fn build_output_is_not_copied_and_what_the_run_wrote_there_goes() {
    for set_up in ["true", "rm -rf .git .gitignore; touch target/CACHEDIR.TAG"] {
        let world = ignoring("/target");
        world.policy(EVERYTHING, &[], "[undo]\nmax_size = '1KiB'");
        for name in ["rebuilt", "untouched", "rebuilt-later"] {
            world.write(format!("target/debug/{name}"), "old\n".repeat(100_000));
        }
        world.host(&format!("{set_up}; sleep 0.05"));
        world
            .run("cd target; mkdir new; echo planted | tee debug/rebuilt{,-later} new/f")
            .ok();
        world.write("target/debug/rebuilt-later", "mine\n");
        assert!(journal_bytes(&world) < 1000);
        assert!(
            world
                .pinfold(&["changes", "--stat"])
                .ok()
                .contains("built    target/new/f")
        );
        let ran = world.pinfold(&["undo"]);
        assert!(
            ran.status == 0 && ran.err.contains("target is build output"),
            "{ran:?}"
        );
        assert_eq!(
            world.host("ls -d target/[dn]*/*"),
            "target/debug/rebuilt-later\ntarget/debug/untouched\n"
        );
        world.pinfold(&["redo"]).ok();
        assert_eq!(world.read("target/new/f"), "planted\n");
        world.pinfold(&["undo"]).ok();
        assert!(!world.exists("target/new"));
    }
}

const INSTALL: &str =
    "mkdir -p node_modules/{1..30}; for f in node_modules/{1..30}/{1..30}; do echo x > $f; done";

#[test]
fn a_large_folder_that_the_run_made_is_one_record() {
    let world = World::new();
    let before = state(&world);
    world.run(INSTALL).ok();
    let after = state(&world);
    assert!(journal_bytes(&world) < 1000);
    let stat = world.pinfold(&["changes", "--stat"]).ok();
    assert!(
        stat.starts_with("added    node_modules | folder of 930 files and folders | runs later"),
        "{stat}"
    );
    world
        .run("echo more >> node_modules/1/1; rm node_modules/2/2")
        .ok();
    world.run("echo x > node_modules/3/3").ok();
    for (command, expected) in [
        ("undo", &after),
        ("undo", &before),
        ("redo", &after),
        ("undo", &before),
    ] {
        world.pinfold(&[command]).ok();
        assert!(state(&world) == *expected, "{command}");
    }
}

#[test]
fn later_work_in_such_a_folder_is_spared() {
    let world = World::new();
    world.write("notes/old", "mine\n");
    let mut client = serve(&world);
    client.bash(INSTALL);
    world.host("cd node_modules; echo mine | tee 1/1 2/new 3/3; mv ../notes .");
    client.bash("echo more | tee -a node_modules/{3/3,4/4}");
    assert_eq!(world.pinfold(&["undo"]).status, 1);
    assert_eq!(
        world.host("cd node_modules; find . -type f | sort"),
        "./1/1\n./2/new\n./3/3\n./notes/old\n"
    );
}

fn cramped() -> World {
    let world = ignoring("dist node_modules data.db");
    world.policy(EVERYTHING, &[], "[undo]\nmax_size = '1KiB'");
    for path in ["big", "data.db", "dist/app", "node_modules/dep/x.js"] {
        world.write(path, "x".repeat(2000));
    }
    world
}

#[test]
fn a_change_past_max_size_is_refused() {
    for script in [
        "echo > big",
        "rm data.db",
        "mv a.txt big",
        "mv big $TMPDIR/",
        "mkdir d; mv big d/; rm d/big",
    ] {
        let world = cramped();
        let before = state(&world);
        let ran = world.run(script);
        assert!(
            ran.status != 0
                && ran.err.contains("could not be undone")
                && ran.err.contains("max_size"),
            "{script}: {ran:?}"
        );
        world.pinfold(&["undo"]).ok();
        assert_eq!(state(&world), before, "{script}");
    }
}

#[test]
fn a_native_program_cannot_lose_a_large_file_by_moving_it_first() {
    let world = jailed!("python3");
    world.policy(EVERYTHING, &[], "[undo]\nmax_size = '1KiB'");
    world.write("big", "x".repeat(2000));
    let ran = world.run(r#"python3 -c "import os; os.mkdir('d'); open('d/f', 'w'); os.rename('big', 'd/big'); os.remove('d/big')""#);
    assert!(ran.status != 0 && ran.err.contains("max_size"), "{ran:?}");
    world.pinfold(&["undo"]).ok();
    assert!(world.read("big").len() == 2000 && !world.exists("d"));
}

#[test]
fn a_person_may_accept_the_loss_and_undo_then_names_it() {
    let world = cramped();
    let mut client = Client::start(&world, "2025-06-18", json!({"elicitation": {}}));
    client.begin(
        "tools/call",
        json!({"name": "Bash", "arguments": {"command": "echo gone | tee big a.txt"}}),
    );
    let question = client.receive();
    assert!(
        question["params"]["message"]
            .as_str()
            .unwrap()
            .contains("could not be undone"),
        "{question}"
    );
    client.send(json!({"id": question["id"], "result": crate::mcp::accept("once")}));
    assert_eq!(client.receive()["result"]["isError"], false);
    let ran = world.pinfold(&["undo"]);
    assert!(
        ran.status == 1
            && ran
                .err
                .contains("left big as it is: its old contents were not kept"),
        "{ran:?}"
    );
    assert_eq!(
        [world.read("big"), world.read("a.txt")],
        ["gone\n", "alpha\n"]
    );
}

#[test]
fn a_large_file_can_be_moved_and_is_moved_back() {
    for script in [
        "mv big other; mv other third; mv node_modules moved",
        "mv big a.txt",
        "mv big other; echo new > big",
    ] {
        let world = cramped();
        let before = state(&world);
        world.run(script).ok();
        let after = state(&world);
        for (command, expected) in [("undo", &before), ("redo", &after), ("undo", &before)] {
            world.pinfold(&[command]).ok();
            assert_eq!(&state(&world), expected, "{script}: {command}");
        }
    }
}

#[test]
fn ignored_build_output_and_the_runs_own_files_may_pass_max_size() {
    let world = cramped();
    let mut client = serve(&world);
    for script in [
        "echo planted | tee dist/app node_modules/dep/x.js",
        "seq 999 > own",
        "seq 998 > own; echo > a.txt",
    ] {
        assert!(!client.bash(script).1, "{script}");
    }
    world.pinfold(&["undo"]).ok();
    assert_eq!(
        world.bash("grep -rl planted .; ls own; cat a.txt").out,
        "alpha\n"
    );
}

#[test]
fn a_change_outside_the_workspace_is_undone_too() {
    let world = World::new();
    world.write("../cache/old", "old\n");
    world.policy(
        &["Bash", &format!("Edit(/{}/cache/**)", world.root.display())],
        &[],
        WASI_ONLY,
    );
    world
        .run("echo new > ../cache/old; echo new > ../cache/new")
        .ok();
    assert!(
        world
            .pinfold(&["changes", "--stat"])
            .ok()
            .contains("/cache/new | +1 -0")
    );
    world.pinfold(&["undo"]).ok();
    assert_eq!(world.host("cat ../cache/*"), "old\n");
}

#[test]
fn undo_deletes_no_git_object_and_git_status_is_no_change() {
    let world = jailed!("git");
    world.git_repo();
    let mut client = serve(&world);
    for script in [
        "echo b >> a.txt; git commit -qam good",
        "echo c > c; git add c; git commit -qm bad",
        "touch a.txt; git status",
    ] {
        assert!(!client.bash(script).1, "{script}");
    }
    let commits = world.host("git rev-parse HEAD HEAD~");
    let history = "git log -1 --format=%s; git status --porcelain; git fsck --no-dangling";
    world.pinfold(&["undo", "--calls", "1"]).ok();
    assert_eq!(world.host(history), "good\n");
    world.pinfold(&["undo"]).ok();
    assert_eq!(world.host(history), "first\n");
    world.host(&format!("git show {}", commits.replace('\n', " ")));
    world.pinfold(&["redo"]).ok();
    assert_eq!(world.host(history), "good\n");
}

#[test]
fn a_repository_is_put_back_whole_or_not_at_all() {
    for later in [
        "git commit -q --allow-empty -m later",
        "touch mine; git add mine",
    ] {
        let world = jailed!("git");
        world.git_repo();
        world.run("echo b > a.txt; git commit -qam agent").ok();
        assert!(!world.pinfold(&["changes"]).ok().contains(".git"));
        let history = world.host(&format!("{later}; git log --format=%s; git ls-files -s"));
        let ran = world.pinfold(&["undo"]);
        assert!(
            ran.status == 1 && ran.err.contains("git has been used"),
            "{ran:?}"
        );
        assert_eq!(world.host("git log --format=%s; git ls-files -s"), history);
        assert_eq!(world.read("a.txt"), "alpha\n");
    }
}
