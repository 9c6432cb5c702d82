//! awk, with gawk's behaviour and its common extensions.
//!
//! `syntax` reads a program to a tree, `compile` turns that into `code` for a stack machine, and
//! `machine` runs it. Calls keep their frames on the heap, so recursion cannot overflow the stack.

mod array;
mod code;
mod compile;
mod input;
mod machine;
mod number;
mod order;
mod printf;
mod random;
mod record;
mod streams;
mod syntax;
mod value;
mod variables;

use std::io::Read;
use std::process::ExitCode;

use toolbox_common::{Args, Context, Failure, Reader, Result, Tool, lossy};

use machine::{Machine, Settings};

const USAGE: &str = "[-F SEPARATOR] [-v NAME=VALUE]... 'PROGRAM' [FILE | NAME=VALUE]...
  -f FILE      read the program from FILE
  -e PROGRAM   add PROGRAM to the program
  -b           count bytes, not characters
  -k, --csv    read comma-separated values
  -i inplace   replace each FILE with what is printed for it";

fn main() -> ExitCode {
    toolbox_common::main(&["awk", "gawk"].map(|name| Tool::new(name, run, USAGE).failing_with(2)))
}

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "+ F|field-separator= v|assign= f|file= e|source= b|characters-as-bytes k|csv i|include= \
         r|re-interval W= V",
    )?;
    let mut settings = Settings {
        counts_bytes: parsed.has("b") || toolbox_common::is_byte_locale(),
        is_csv: parsed.has("k"),
        ..Settings::default()
    };
    let mut sources = Vec::new();
    for (option, value) in parsed.options {
        match (option, value.as_slice()) {
            ("F", _) => settings
                .assignments
                .push([b"FS=", value.as_slice()].concat()),
            ("v", _) => settings.assignments.push(value),
            ("f", _) => sources.push(read_source(&value)?),
            ("e", _) => sources.push(value),
            ("i", b"inplace") => settings.is_in_place = true,
            ("V", _) | ("W", b"version") => return Err(Failure::version()),
            ("i" | "W", _) => {
                return Err(Failure::unsupported(format_args!(
                    "-{option} {}",
                    lossy(&value)
                )));
            }
            _ => {}
        }
    }
    let mut operands = parsed.operands.into_iter();
    if sources.is_empty() {
        sources.push(
            operands
                .next()
                .ok_or_else(|| Failure::usage("no program given"))?,
        );
    }
    settings.operands = operands.collect();
    let program = syntax::parse(&sources.join(&b'\n'))
        .and_then(compile::compile)
        .map_err(|failure| failure.with_status(1))?;
    Machine::new(&program, settings)?.run()
}

fn read_source(name: &[u8]) -> Result<Vec<u8>> {
    let mut source = Vec::new();
    Reader::open(name)
        .and_then(|mut reader| reader.read_to_end(&mut source))
        .context(|| {
            format!(
                "fatal: cannot open source file `{}' for reading",
                lossy(name)
            )
        })?;
    Ok(source)
}

/// An error that ends the program.
#[cold]
fn fatal(message: impl std::fmt::Display) -> Failure {
    Failure::new(format!("fatal: {message}"))
}
