//! A conversation on a terminal.

use std::io::{BufReader, Read, Write};

use super::*;

/// What the line editor writes once it is ready for a line.
const READY: &str = "\x1b[?2004h";

#[test]
fn a_conversation_asks_in_a_childs_name_and_outlives_a_cancelled_turn() {
    let stage = Stage::new(Protocol::Anthropic, |request| {
        match request.last().as_str() {
            "delegate" => call("Agent", task("CHILD")),
            "CHILD" => call("Write", json!({"file_path": "made", "content": ""})),
            "stall" => call("Agent", task("WAITS")),
            "WAITS" => delivered(Delivery::Never, say("")),
            _ => say(format!("\x1b[8m{} before", request.turn())),
        }
    });
    stage.configure("ask = [\"Edit\"]");
    // `script` gives the command a terminal of its own.
    let mut command = stage.world.command("script");
    command
        .args([
            "-qec",
            &format!("exec {PINFOLD} agent --policy ../policy.toml"),
            "/dev/null",
        ])
        .env("TERM", "xterm");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut shown = BufReader::new(child.stdout.take().unwrap()).bytes();
    let mut step = |awaited: &str, typed: &str| {
        let mut screen = Vec::new();
        while !screen.ends_with(awaited.as_bytes()) {
            screen.push(shown.next().expect("it ended early").unwrap());
        }
        child
            .stdin
            .as_ref()
            .unwrap()
            .write_all(typed.as_bytes())
            .unwrap();
        String::from_utf8(screen).unwrap()
    };
    step(READY, "delegate\r");
    assert_holds(
        step("in this run: ", "y\r"),
        &[
            "general-purpose (a part): Write(made)",
            "Edit(made) for the agent `general-purpose`",
        ],
    );
    assert_holds(
        step(READY, "stall\r"),
        &["(a part): done", "\\x1b[8m1 before"],
    );
    wait_until(|| !stage.server.asked("WAITS").is_empty());
    step("(a part): ...", "\x03");
    assert_holds(step(READY, "go on\r"), &["cancelled"]);
    assert_holds(step(READY, "/clear\r"), &["3 before"]);
    step(READY, "anew\r");
    assert_holds(step(READY, "\x04"), &["0 before"]);
    shown.for_each(drop);
    assert!(child.wait().unwrap().success() && stage.world.exists("made"));
}
