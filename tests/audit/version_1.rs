//! A log and journals that the first release wrote, in `tests/data/records-v1`.

use super::*;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/records-v1");

#[test]
fn its_log_verifies_reads_and_takes_more_runs() {
    let world = World::new();
    world.host(&format!("cp '{DATA}/log.jsonl' .."));
    let last = "ed1c08673fe71b2879fd1b35d3f860dec5b0ce1d80ca38c8e5b8019f5c5c31c7";
    world
        .pinfold(&["log", "verify", "--expect", last, "../log.jsonl"])
        .ok();
    assert!(
        world
            .pinfold(&["log", "../log.jsonl"])
            .ok()
            .contains("refused Read(.env)")
    );
    world.run_with(AUDIT, "cat a.txt").ok();
    world.pinfold(&["log", "verify", "../log.jsonl"]).ok();
}

#[test]
fn its_journals_undo_and_redo() {
    let world = World::new();
    let left = "echo gamma > a.txt; seq 1000 > moved; mkdir -p node_modules/dep; echo dep > node_modules/dep/index.js";
    world.host(&format!(
        r#"umask 022; rm a.txt; {left}; echo mine > gone.txt
        to=~/.local/state/pinfold/journals; mkdir -p $to; tag=$(printf %s "$PWD" | sha256sum | head -c 16)
        cd '{DATA}'; for name in 2*; do cp $name $to/${{name/TAG/$tag}}; done"#
    ));
    assert!(
        world
            .pinfold(&["changes"])
            .ok()
            .contains("-alpha\n+gamma\n")
    );
    world.pinfold(&["undo"]).ok();
    let found = world
        .host("ls; cat a.txt; readlink link; stat -c %a dir/x.sh; od -An -tu1 blob; tail -1 big");
    assert_eq!(
        found,
        "a.txt\nbig\nblob\ndir\ngone.txt\nlink\nalpha\na.txt\n755\n   0   1   2\n1000\n"
    );
    // The other run was undone by that release.
    assert!(
        world
            .pinfold(&["undo"])
            .err
            .contains("no run has left changes")
    );
    world.pinfold(&["redo"]).ok();
    assert_eq!(
        world.host("ls; cat a.txt node_modules/dep/*"),
        "a.txt\ngone.txt\nmoved\nnode_modules\ngamma\ndep\n"
    );
}
