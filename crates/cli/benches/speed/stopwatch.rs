//! Measures a command from a small process in between, which is this program again.
//!
//! A child's peak memory starts at its parent's, and setting up a network namespace is no part of a peer's time.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, fs, mem};

use crate::race::{Way, answer, process};
use crate::world::{World, around};

pub const ROLE: &str = "--stopwatch";

/// Runs the command that follows a file's name, and writes its seconds and peak bytes to that file.
pub fn serve(arguments: &[String]) -> ExitCode {
    let started = Instant::now();
    let status = Command::new(&arguments[1]).args(&arguments[2..]).status();
    let seconds = started.elapsed().as_secs_f64();
    fs::write(&arguments[0], format!("{seconds} {}", peak_of_children())).unwrap();
    ExitCode::from(u8::from(!status.is_ok_and(|it| it.success())))
}

#[expect(unsafe_code, reason = "neither std nor rustix has getrusage")]
fn peak_of_children() -> i64 {
    // SAFETY: `rusage` holds only integers, and the call is given one to fill.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage), 0);
        usage
    };
    usage.ru_maxrss * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

fn watched(readings: &Path, command: &Command) -> Command {
    let mut stopwatch = Command::new(env::current_exe().unwrap());
    stopwatch.arg(ROLE).arg(readings);
    around(stopwatch, command)
}

fn read(readings: &Path) -> (f64, f64) {
    let text = fs::read_to_string(readings).unwrap();
    let (seconds, bytes) = text.split_once(' ').unwrap();
    (seconds.parse().unwrap(), bytes.parse().unwrap())
}

/// The command's peak resident bytes, and its output. It runs once.
pub fn peak(world: &World, command: &Command) -> (f64, Vec<u8>) {
    let readings = world.path("readings");
    let output = answer(&mut process(watched(&readings, command)));
    (read(&readings).1, output)
}

/// The command, in a network namespace that holds nothing.
pub fn offline(world: &World, command: &Command) -> Command {
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--net"]);
    around(unshare, &watched(&world.path("readings"), command))
}

/// Times what [`offline`] gave from inside its namespace.
pub fn timed_inside(world: &World, command: Command) -> Way<'_> {
    let mut way = process(command);
    Box::new(move |kept| {
        way(kept);
        read(&world.path("readings")).0
    })
}
