//! A run's records, disk and inodes are bounded, and no run pushes out another's records.

use super::*;
use crate::undo::serve;

#[test]
fn a_flood_ends_its_call_and_then_the_run() {
    let world = World::new();
    world.policy(EVERYTHING, &[], "[limits]\nlog_size = '100KiB'");
    let mut client = serve(&world);
    let flood = "x=$(printf %5000s); while :; do basename \"$x\" > /dev/null; done";
    assert!(
        client
            .bash(flood)
            .0
            .contains("this call alone has used half of the `log_size` limit")
    );
    assert_eq!(client.bash("cat a.txt").0, "alpha");
    for _ in 0..2 {
        assert!(client.bash(flood).0.contains("`log_size` limit"));
    }
    assert!(
        client
            .bash("for i in {1..99}; do : > f$i; done")
            .0
            .contains("this run has reached")
    );
    assert!(!world.exists("f99") && client.close() == Some(0));
    assert!(world.read("../log").len() < 105 << 10);
    world.pinfold(&["log", "verify", "../log"]).ok();
}

#[test]
fn a_long_session_of_searches_stays_within_the_bound() {
    let world = World::new();
    world.policy(EVERYTHING, &[], "[limits]\nlog_size = '200KiB'");
    (0..100).for_each(|n| world.write(format!("d/{n}"), "x"));
    let mut client = serve(&world);
    for _ in 0..20 {
        assert!(!client.bash("grep -rc x d").1);
    }
    client.bash("cat a.txt");
    assert!(world.read("../log").contains("Read(a.txt)"));
}

/// Each script uses 40% of the limit.
fn third_call_is_stopped(world: &World, limit: &str, script: &str) {
    world.policy(EVERYTHING, &[], &format!("[limits]\n{limit}"));
    let mut client = serve(world);
    let said = [1, 2, 3].map(|n| client.bash(&format!("set -- {n}; {script}")));
    let name = limit.split(' ').next().unwrap();
    assert!(
        !said[0].1 && !said[1].1 && said[2].0.contains(&format!("`{name}` limit")),
        "{said:?}"
    );
    assert_eq!(client.bash("cat a.txt").0, "alpha");
}

#[test]
fn disk_and_inodes_are_bounded_over_all_calls() {
    third_call_is_stopped(
        &World::new(),
        "disk = '1MB'",
        "head -c 400000 /dev/zero > f$1",
    );
    third_call_is_stopped(
        &World::new(),
        "inodes = 100",
        "touch $TMPDIR/$1.{1..20}; mkdir $1.{1..20}",
    );
}

#[test]
fn native_programs_count_against_those_bounds() {
    let write = r#"python3 -c "open('f$1', 'wb').write(bytes(400000))""#;
    third_call_is_stopped(&jailed!("python3"), "disk = '1MB'", write);
    let make =
        r#"python3 -c "import os; os.mkdir('d$1'); [open(f'd$1/{n}', 'w') for n in range(39)]""#;
    third_call_is_stopped(&jailed!("python3"), "inodes = 100", make);
}

#[test]
fn large_records_push_no_others_out() {
    let world = World::new();
    world.run("echo first > a.txt").ok();
    // An old record, a recent one, and a huge one from a run that has just ended.
    let listing = world.host(
        "cd ~/.local/state/pinfold; rm */.pruned
        for kind in logs journals; do
            echo old > $kind/20000101-000000; fallocate -l $([ $kind = logs ] && echo 260M || echo 1030M) $kind/$(date -u +%Y%m%d-%H%M%S)-999999
        done; ls */*",
    );
    world.run("echo second > a.txt").ok();
    world.host(&format!(
        "cd ~/.local/state/pinfold; ls {}",
        listing.replace('\n', " ")
    ));
}
