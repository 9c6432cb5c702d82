//! `pinfold changes`, `undo` and `redo`.

mod calls;
mod folders;
mod listing;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::mcp::Client;
use crate::world::*;

/// One run of many calls. Its log is `../log`.
pub fn serve(world: &World) -> Client {
    Client::start(world, "2025-06-18", json!({}))
}

/// Names, types, modes, link targets, link counts and contents.
fn state(world: &World) -> String {
    world.host(r"find . -type d -printf '%p %m\n' -o -printf '%p %y %m %l %n\n' | sort; find . -type f -exec cksum {} + | sort")
}

fn project() -> World {
    let world = World::new();
    world.write("dir/deep/x.sh", "x\n");
    world.write(
        "long.txt",
        (0..40).map(|n| format!("line {n}\n")).collect::<String>(),
    );
    world.write("my notes é.txt", b"na\xefve\r\nno end");
    world.write("blob", (0..=255).cycle().take(999).collect::<Vec<u8>>());
    world.host("chmod 751 dir/deep/x.sh; chmod 750 dir; ln -s a.txt link; mkdir empty; echo h > one; ln one two");
    world
}

#[test]
fn undo_and_redo_restore_exactly() {
    for script in [
        "sed -i s/alpha/beta/ a.txt; echo more >> a.txt; echo n > new.txt; rm link blob",
        "mv dir moved && echo y > moved/deep/x.sh && mkdir -p dir/deep/x.sh",
        "rm -r dir empty a.txt; mkdir a.txt; touch a.txt/f; echo file > empty; ln -s ../outside dir",
        "chmod 600 a.txt; chmod 500 dir/deep; ln -sf blob link; mv blob long.txt",
        "mkdir -p x/y; touch x/y/f; chmod 0 x/y x",
        "rm one two",
        "ln a.txt b.txt; echo more >> b.txt",
        "mv dir $TMPDIR/; mkdir $TMPDIR/d; touch $TMPDIR/d/f $'odd\\xff\\nname'; mv $TMPDIR/d .",
    ] {
        let world = project();
        let before = state(&world);
        world.run(script).ok();
        // A folder that the run has closed can be listed only by root.
        let after = world
            .bash("find . -printf '%p %y %m %l\\n' | sort; cat a.txt")
            .out;
        for command in ["undo", "redo", "undo"] {
            let ran = world.pinfold(&[command]);
            assert!(ran.status == 0 && ran.err.is_empty(), "{script}: {ran:?}");
            match command {
                "undo" => assert_eq!(state(&world), before, "{script}"),
                _ => assert_eq!(
                    world
                        .bash("find . -printf '%p %y %m %l\\n' | sort; cat a.txt")
                        .out,
                    after,
                    "{script}"
                ),
            }
        }
        assert_eq!(world.host("ls ../outside"), "o.txt\n");
    }
}

#[test]
fn git_apply_takes_the_patch() {
    let world = project();
    let script = r"sed -i '2d; 20s/$/!/; $a end' long.txt; printf more >> my*; printf '\0' | tee -a blob > new.bin
        chmod +x a.txt; rm link; echo now a file > link; ln -s dir to-dir; rm dir/deep/x.sh; touch dir/deep/$'odd\xff\t'";
    world.run(script).ok();
    let after = state(&world);
    let stat = world.pinfold(&["changes", "--stat"]).ok();
    for line in [
        "modified long.txt | +2 -2",
        "added    new.bin | binary",
        "modified a.txt | +0 -0, mode 644 to 755",
    ] {
        assert!(stat.contains(line), "{stat}");
    }
    world.host(&format!("{PINFOLD} changes > ../patch; {PINFOLD} undo; git apply ../patch 2>/dev/null; chmod 750 dir"));
    assert_eq!(state(&world), after);
}

#[test]
fn undo_spares_later_work_unless_forced() {
    let world = World::new();
    world.run("echo agent | tee a.txt b.txt; mkdir d").ok();
    world.write("a.txt", "person\n");
    world.write("d/theirs", "");
    assert!(
        world
            .pinfold(&["changes"])
            .err
            .contains("a.txt has changed since")
    );
    let ran = world.pinfold(&["undo"]);
    assert!(
        ran.status == 1 && ran.err.contains("left a.txt") && ran.err.contains("left d "),
        "{ran:?}"
    );
    assert!(world.read("a.txt") == "person\n" && !world.exists("b.txt"));
    world.pinfold(&["undo", "--force"]);
    assert!(world.read("a.txt") == "alpha\n" && world.exists("d/theirs"));
}

#[test]
fn runs_are_undone_from_the_last_or_by_id() {
    let world = World::new();
    world.run("echo first > a.txt; touch kept").ok();
    let stat = world.pinfold(&["changes", "--stat"]).ok();
    let first = stat
        .split("by run ")
        .nth(1)
        .unwrap()
        .split(',')
        .next()
        .unwrap();
    world.tool(
        "Write",
        json!({"file_path": "a.txt", "content": "second\n"}),
    );
    world.run("cat a.txt; touch passing; rm passing").ok();
    assert!(
        world
            .pinfold(&["changes", "--run", first])
            .ok()
            .contains("kept")
    );
    for expected in ["first\n", "alpha\n", "alpha\n"] {
        world.pinfold(&["undo"]).ok();
        assert_eq!(world.read("a.txt"), expected);
    }
    assert_eq!(
        world.pinfold(&["undo", "--run", "1999"]).status,
        CANNOT_START
    );
}

#[test]
fn a_killed_run_can_be_undone() {
    let world = project();
    let before = state(&world);
    let mut command = world.command(PINFOLD);
    command.args([
        "run",
        "--policy",
        world.policy_path(),
        "rm -r dir; exec 3> a.txt; sleep 1.5; echo; while echo y >&3; do :; done",
    ]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next();
    child.kill().unwrap();
    child.wait().unwrap();
    world.pinfold(&["undo"]).ok();
    assert_eq!(state(&world), before);
}

#[test]
fn a_damaged_copy_is_not_put_back() {
    let world = World::new();
    world.run("echo agent > a.txt").ok();
    world.host("sed -i s/alpha/ALPHA/ ~/.local/state/pinfold/journals/2*");
    let ran = world.pinfold(&["undo"]);
    assert!(
        ran.status == 1 && ran.err.contains("damaged") && world.read("a.txt") == "agent\n",
        "{ran:?}"
    );
}
