//! The Read tool: numbered lines of a file of any size, in constant memory.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use pinfold_gate::OpenOptions;

use super::built_in::{BuiltIn, rules};
use super::encoding;
use super::encoding::without_end;
use super::input::{Field, Input, Kind};
use crate::call::{Failure, ToolCall};
use crate::tool::Tool;
use crate::truncate::counted;
use crate::truncate::{Decoder, Page};

pub(super) const TOOL: BuiltIn = BuiltIn {
    tool: Tool::Read,
    about: ABOUT,
    fields: FIELDS,
    describe: |policy, spec| spec.description += &rules(policy, "Files", Tool::Read),
    run: |call, input| run(call, input).map(Into::into),
};

const ABOUT: &str = "Reads a text file, and gives its lines with their numbers, as `cat -n` does. \
    If it stops early, it says how many lines remain and how to go on.";

const FIELDS: &[Field] = &[
    Field::required(
        "file_path",
        "The file's path, absolute or from the current directory.",
    ),
    Field::optional(
        "offset",
        Kind::Count(0),
        "The number of the first line to give. Lines count from 1.",
    ),
    Field::optional(
        "limit",
        Kind::Count(1),
        "How many lines to give at most. The default is 2000.",
    ),
];

const DEFAULT_LINES: u64 = 2000;
const BUFFER: usize = 64 << 10;

fn run(call: &ToolCall, input: &Input<'_>) -> Result<String, Failure> {
    let path = call.absolute(input.filled("file_path")?);
    let failed = |error: io::Error| call.file_failure("read", &path, &error);
    let file = call.cx.open(&path, OpenOptions::READ).map_err(failed)?;
    let mut start = Vec::with_capacity(encoding::SNIFFED_BYTES);
    let mut sniffed = file.reading(&call.cx).take(encoding::SNIFFED_BYTES as u64);
    sniffed.read_to_end(&mut start).map_err(failed)?;
    if encoding::is_binary(&start) {
        let size = counted(file.metadata().map_err(failed)?.size, "byte");
        let name = call.display(&path);
        return Err(Failure::Message(format!(
            "{name} is a binary file of {size}, or UTF-16 with no byte order mark; `xxd` or `od` in Bash can show it"
        )));
    }
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(start.as_slice().chain(file.reading(&call.cx)));
    let first = input.count("offset").unwrap_or(1).max(1);
    let most = input.count("limit").unwrap_or(DEFAULT_LINES);
    match page(
        &mut BufReader::with_capacity(BUFFER, text),
        first,
        most,
        call.output_limit(),
    )
    .map_err(failed)?
    {
        Ok(text) => Ok(text),
        Err(0) if first == 1 => Ok(String::new()),
        Err(lines) => {
            let (name, lines) = (call.display(&path), counted(lines, "line"));
            Err(Failure::Message(format!(
                "`offset` is {first}, but {name} has only {lines}"
            )))
        }
    }
}

/// The page, or the file's number of lines if it ends before `first`.
fn page(
    text: &mut impl BufRead,
    first: u64,
    most: u64,
    room: usize,
) -> io::Result<Result<String, u64>> {
    let skipped = skip_lines(text, first - 1)?;
    let (mut page, mut taken, mut left_out) = (Page::new(room), 0, 0);
    while taken < most && left_out == 0 {
        let Some((line, overflow)) = next_line(text, room)? else {
            break;
        };
        match page.push(&format!("{:>6}\t{line}", first + taken), overflow) {
            true => taken += 1,
            false => left_out = 1,
        }
    }
    if taken == 0 {
        return Ok(Err(skipped));
    }
    left_out += skip_lines(text, u64::MAX)?;
    Ok(Ok(page.finish(left_out, |shown| {
        format!("\nTo go on, read with offset {}.", first + shown)
    })))
}

/// Skips up to `count` lines, and says how many there were.
fn skip_lines(text: &mut impl BufRead, count: u64) -> io::Result<u64> {
    let (mut skipped, mut is_inside_line) = (0, false);
    while skipped < count {
        let buffer = text.fill_buf()?;
        let Some(&last) = buffer.last() else {
            return Ok(skipped + u64::from(is_inside_line));
        };
        let newlines = || memchr::memchr_iter(b'\n', buffer);
        let found = (newlines().count() as u64).min(count - skipped);
        skipped += found;
        is_inside_line = last != b'\n';
        let end = (skipped == count)
            .then(|| newlines().nth(found as usize - 1))
            .flatten();
        let used = end.map_or(buffer.len(), |newline| newline + 1);
        text.consume(used);
    }
    Ok(skipped)
}

/// The next line without its end, and how many more characters it has than could ever be shown.
fn next_line(text: &mut impl BufRead, room: usize) -> io::Result<Option<(String, u64)>> {
    let enough = (room as u64).saturating_mul(4).saturating_add(4);
    let mut bytes = Vec::new();
    if text.take(enough).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    if bytes.ends_with(b"\n") || (bytes.len() as u64) < enough {
        return Ok(Some((
            String::from_utf8_lossy(without_end(&bytes)).into_owned(),
            0,
        )));
    }
    let (mut decoder, mut line, mut overflow) = (Decoder::default(), String::new(), 0);
    decoder.push(&bytes, false, &mut |piece| line += piece);
    let mut count = |piece: &str| overflow += piece.chars().count() as u64;
    while !bytes.is_empty() && !bytes.ends_with(b"\n") {
        bytes.clear();
        text.take(BUFFER as u64).read_until(b'\n', &mut bytes)?;
        decoder.push(without_end(&bytes), false, &mut count);
    }
    decoder.push(&[], true, &mut count);
    Ok(Some((line, overflow)))
}
