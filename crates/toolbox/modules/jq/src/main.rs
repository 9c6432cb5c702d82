//! jq 1.7 on jaq's parser and interpreter.
//!
//! The values and the built-in filters are our own, because jaq's differ from jq's where agents
//! would notice: in numbers, in null, in the order of keys and in error texts.

mod builtins;
mod inputs;
mod options;
mod program;
mod read;
mod respell;
mod rewrite;
mod value;
mod write;

use std::process::ExitCode;

use jaq_core::{Ctx, Exn, ValT, Vars};
use toolbox_common::{Args, Failure, Result, Stdout, Tool, warn};

use options::Options;
use value::Value;

const USAGE: &str = "[OPTION]... FILTER [FILE]...
  -n, -s, -R           no input; all inputs as one array; lines as strings
  -r, -j, -c, -a, -S   raw strings; and no newlines; compact; ASCII; sorted keys
  --tab, --indent N    how to indent
  -e                   exit with 1 if the last output is false or null, 4 if there is none
  -f                   FILTER names a file that holds it
  --arg NAME TEXT, --argjson NAME JSON, --slurpfile NAME FILE, --rawfile NAME FILE
  --args, --jsonargs   take the operands as $ARGS.positional";

const BAD_FILE: u8 = 2;
const BAD_PROGRAM: u8 = 3;
const NO_OUTPUT: u8 = 4;
const FAILED: u8 = 5;

fn main() -> ExitCode {
    toolbox_common::main(&[Tool::new("jq", run, USAGE).failing_with(BAD_FILE)])
}

fn run(args: Args) -> Result<u8> {
    let options = options::parse(args)?;
    let (names, values): (Vec<String>, Vec<Value>) = options.variables().into_iter().unzip();
    let filter = program::compile(&options.filter, &names)
        .map_err(|failure| failure.with_status(BAD_PROGRAM))?;
    let context = Ctx::<builtins::Data>::new(&filter.lut, Vars::new(values));
    inputs::start(options.files.clone(), options.input);
    let mut null = Some(Ok(Value::Null));
    let (mut has_failed, mut last_truth) = (false, None);
    while let Some(input) = if options.has_null_input {
        null.take()
    } else {
        inputs::next()
    } {
        let input = input.map_err(|message| {
            Failure::new(format!("parse error: {message}")).with_status(FAILED)
        })?;
        // As in jq, only the last input decides the status.
        has_failed = false;
        for output in filter.id.run((context.clone(), input)) {
            let result = output.and_then(|value| {
                last_truth = Some(value.as_bool());
                print(&value, &options).map_err(Exn::from)
            });
            if let Err(exception) = result {
                match exception.get_err() {
                    Ok(error) => report(error.into_val()),
                    Err(halt) => return Ok(halt.get_halt().map_or(FAILED, |status| status as u8)),
                }
                has_failed = true;
                break;
            }
        }
    }
    Ok(match last_truth {
        _ if inputs::has_failed() => BAD_FILE,
        _ if has_failed => FAILED,
        Some(false) if options.sets_status => 1,
        None if options.sets_status => NO_OUTPUT,
        _ => 0,
    })
}

fn print(value: &Value, options: &Options) -> value::Outcome<()> {
    match value {
        Value::String(text) if options.end == b"\0" && text.contains('\0') => {
            return Err(value::error(
                "Cannot dump a string containing NUL with --raw-output0 option",
            ));
        }
        Value::String(text) if options.is_raw && !options.style.is_ascii => {
            Stdout.put(text.as_bytes())
        }
        _ => Stdout.append(|out| options.style.write(out, value, 0)),
    }
    Stdout.put(options.end);
    Ok(())
}

fn report(error: Value) {
    let place = inputs::place();
    match error {
        Value::String(message) => warn(format_args!("error (at {place}): {message}")),
        other => warn(format_args!("error (at {place}) (not a string): {other}")),
    }
}
