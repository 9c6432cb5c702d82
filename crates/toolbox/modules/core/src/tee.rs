//! `tee`.

use std::fs::File;
use std::io::Write;

use toolbox_common::{
    Args, Context, Reader, Result, Stdout, Tool, choose, quote_if_needed, warn_io,
};

pub const TOOL: Tool = Tool::new("tee", run, "[-aip] [FILE]...");

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("a|append i|ignore-interrupts p output-error?")?;
    let modes = ["warn", "warn-nopipe", "exit", "exit-nopipe"];
    let stops_at_error = match parsed.value("output-error") {
        Some(mode @ [_, ..]) => choose("--output-error", mode, &modes)?.starts_with("exit"),
        _ => false,
    };
    let appends = parsed.has("a");
    let mut options = File::options();
    options
        .write(true)
        .create(true)
        .append(appends)
        .truncate(!appends);
    let mut files = Vec::new();
    for name in &parsed.operands {
        match options.open(toolbox_sys::path(name)) {
            Ok(file) => files.push((name, file)),
            Err(error) => warn_io(quote_if_needed(name), &error),
        }
    }
    let mut reader = Reader::stdin();
    while !(stops_at_error && files.len() < parsed.operands.len())
        && let Some(block) = reader.next_block().context(|| "read error".into())?
    {
        // The files come first: a closed pipe ends the command.
        files.retain_mut(|(name, file)| {
            let written = file.write_all(block);
            written
                .map_err(|error| warn_io(quote_if_needed(name), &error))
                .is_ok()
        });
        Stdout.put_now(block);
    }
    Ok((files.len() < parsed.operands.len()).into())
}
