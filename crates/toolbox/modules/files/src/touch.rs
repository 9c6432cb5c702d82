//! `touch`.

use std::fs::File;
use std::io::ErrorKind;

use pinfold_posix::time::{self, Zone};
use toolbox_common::{Args, Context, Failure, Result, Tool, choose, curly, quote};
use toolbox_sys::{SetTime, path};

use crate::{for_each, paths};

pub const TOOL: Tool = Tool::new(
    "touch",
    run,
    "[-achm] [-d DATE | -t STAMP] [-r FILE] FILE...",
);

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("a c|no-create d|date= f h|no-dereference m r|reference= t= time=")?;
    let follows = !parsed.has("h");
    let invalid = |text| Failure::new(format!("invalid date format {}", curly(text)));
    let mut times = None;
    if let Some(name) = parsed.value("r") {
        let stat = paths::stat(name, follows)
            .context(|| format!("failed to get attributes of {}", quote(name)))?;
        times = Some([stat.accessed, stat.modified]);
    }
    if let Some(text) = parsed.value("t") {
        if parsed.has("r") || parsed.has("d") {
            return Err(Failure::usage(
                "cannot specify times from more than one source",
            ));
        }
        times = Some([time::parse_stamp(text, &Zone::local()).ok_or_else(|| invalid(text))?; 2]);
    }
    if let Some(text) = parsed.value("d") {
        let zone = Zone::local();
        let [accessed, modified] = times
            .unwrap_or([time::now(); 2])
            .map(|base| time::parse(text, base, &zone));
        times = Some(accessed.zip(modified).ok_or_else(|| invalid(text))?.into());
    }
    let words = ["atime", "access", "use", "mtime", "modify"];
    let is_modify = parsed
        .value("time")
        .map(|word| choose("--time", word, &words))
        .transpose()?
        .map(|word| word.starts_with('m'));
    let chosen = [
        parsed.has("a") || is_modify == Some(false),
        parsed.has("m") || is_modify == Some(true),
    ];
    let [accessed, modified] = [0, 1].map(|index| match times {
        _ if !chosen[index] && chosen[1 - index] => SetTime::Keep,
        Some(times) => SetTime::To(times[index]),
        None => SetTime::Now,
    });
    if parsed.operands.is_empty() {
        return Err(Failure::usage("missing file operand"));
    }
    let creates = follows && !parsed.has("c");
    for_each(&parsed.operands, &mut |name| {
        if name == b"-" {
            return Err(Failure::unsupported("touching standard output"));
        }
        let set = || toolbox_sys::set_times(path(name), accessed, modified, follows);
        if creates && paths::peek(name).is_none() {
            paths::named(name)
                .and_then(|name| {
                    File::options()
                        .write(true)
                        .create(true)
                        .truncate(false)
                        .open(name)
                })
                .context(|| format!("cannot touch {}", quote(name)))?;
        }
        match set() {
            Err(error) if error.kind() == ErrorKind::NotFound && parsed.has("c") => Ok(()),
            result if creates => result.context(|| format!("cannot touch {}", quote(name))),
            result => result.context(|| format!("setting times of {}", quote(name))),
        }
    })
}
