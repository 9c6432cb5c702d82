//! The one way in which a test may pass without running. Under `CI` there is none.

use std::io::Write;

use crate::world::World;

/// Says what this host lacks for the running test, which must then return. Fails it if `CI` is set.
#[track_caller]
pub fn skip(why: &str) {
    let is_ci = std::env::var_os("CI").is_some_and(|value| !value.is_empty());
    assert!(!is_ci, "no test is skipped under CI: {why}");
    let thread = std::thread::current();
    let line = format!("skipped {}: {why}\n", thread.name().unwrap());
    // Straight to stderr, so that it shows for a test that passes.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Whether `probe` succeeds on the host's bash. If not, the test is [`skip`]ped.
#[track_caller]
pub fn host_has(world: &World, probe: &str) -> bool {
    let is_there = world.bash(probe).status == 0;
    if !is_there {
        skip(&format!("`{probe}` fails on this host"));
    }
    is_there
}
