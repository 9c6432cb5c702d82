//! The Bash tool: a script, with its output cut to fit.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pinfold_gate::{Halt, Sink, Stream};

use super::input::{Field, Input, Kind};
use super::saved_output::SavedOutput;
use crate::call::RunningCall;
use crate::engine::lock;
use crate::truncate::Excerpt;
use crate::{Script, ToolResult, script};

pub(super) const ABOUT: &str = "Runs a bash script in a sandbox, and gives its stdout and stderr together. \
    The current directory carries over between calls; variables and background jobs do not. \
    Scratch files go in $TMPDIR. Long output keeps its head and its tail. \
    A command that the policy refuses ends the script. Shell builtins need no rule.";

pub(super) const FIELDS: &[Field] = &[
    Field::required("command", "The script to run."),
    Field::optional(
        "timeout",
        Kind::Count(1),
        "A time limit in milliseconds. The policy's caps it.",
    ),
    Field::optional(
        "description",
        Kind::Text,
        "A few words on what the script is for.",
    ),
];

pub(super) fn timeout(input: &Input<'_>) -> Option<Duration> {
    input.count("timeout").map(Duration::from_millis)
}

pub(super) fn run(call: RunningCall, input: &Input<'_>) -> ToolResult {
    let limit = call.output_limit();
    let output = Arc::new(Output(Mutex::new(Some((
        Excerpt::new(limit),
        SavedOutput::new(&call),
    )))));
    let script = Script::new(input.text("command")).writing_to(Stream::from_sink(output.clone()));
    let outcome = script::run(&call, script);
    let status = outcome.unwrap_or_else(Halt::status);
    let (excerpt, saved) = lock(&output.0)
        .take()
        .unwrap_or_else(|| (Excerpt::new(limit), None));
    let status_line = match outcome {
        Ok(1..) => format!("(exit status {status})"),
        _ => String::new(),
    };
    call.conclude(status, outcome.err(), &status_line, |room| {
        let is_cut = excerpt.characters() > room as u64;
        let note = saved.filter(|_| is_cut).and_then(SavedOutput::finish);
        let Some(note) = note.filter(|note| note.len() < room / 4) else {
            return excerpt.finish(room);
        };
        let text = excerpt.finish(room - note.len() - 1);
        let separator = if text.ends_with('\n') { "" } else { "\n" };
        format!("{text}{separator}{note}")
    })
}

struct Output(Mutex<Option<(Excerpt, Option<SavedOutput>)>>);

impl Sink for Output {
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        if let Some((excerpt, saved)) = &mut *lock(&self.0) {
            excerpt.push(bytes);
            if let Some(saved) = saved {
                saved.push(bytes);
            }
        }
        Ok(())
    }
}
