//! Comparing files, and applying the differences.

mod cmp;
mod diff;
mod patch;

use std::process::ExitCode;

use toolbox_common::Tool;

fn main() -> ExitCode {
    toolbox_common::main(&[
        Tool::new("cmp", cmp::run, cmp::USAGE).failing_with(2),
        Tool::new("diff", diff::run, diff::USAGE).failing_with(2),
        Tool::new("patch", patch::run, patch::USAGE).failing_with(2),
    ])
}

/// The lines of `text`, each with its newline if it has one.
fn lines(text: &[u8]) -> Vec<&[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text)
        .map(|at| at + 1)
        .chain([text.len()]);
    ends.map(|end| &text[std::mem::replace(&mut start, end)..end])
        .filter(|line| !line.is_empty())
        .collect()
}

fn base_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/')
        .find(|part| !part.is_empty())
        .unwrap_or(path)
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// A range of lines in a unified hunk's header. `start` counts from 0.
fn unified_range(start: usize, count: usize) -> String {
    match count {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        _ => format!("{},{count}", start + 1),
    }
}
