//! rg: ripgrep's matcher, searcher, printers and ignore rules, under our own command line and walk.

mod filter;
mod flags;
mod matcher;
mod printer;
mod search;
mod walk;

use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::process::ExitCode;

use toolbox_common::{Args, Failure, Result, Stdout, Tool, error_text};
use toolbox_sys::Kind;

use filter::Filter;
use flags::Flags;
use search::Search;
use walk::{Files, Found};

const USAGE: &str = "[OPTION]... PATTERN [PATH]...
Search for PATTERN below each PATH, but not in hidden, ignored or binary files.

Patterns: -e PATTERN  -f FILE  -F -i -s -S -v -w -x -P -U  --multiline-dotall  --crlf  -m NUM
Files:    -g GLOB  --iglob GLOB  -t TYPE  -T TYPE  --type-add NAME:GLOB  -u -uu -uuu  --hidden
          --no-ignore  --ignore-file FILE  -L  -d NUM  --max-filesize SIZE  -a  --binary  -E ENCODING
Output:   -n -N -H -I -o -b -0 -p -q  -A NUM  -B NUM  -C NUM  -r TEXT  -M NUM  --column  --heading
          --color WHEN  --sort KEY  --sortr KEY  --trim  --vimgrep  --passthru  --stats
Modes:    -c  --count-matches  -l  --files-without-match  --json  --files  --type-list

The status is 0 after a match, 1 without one, and 2 after an error.";

fn main() -> ExitCode {
    toolbox_common::main(&[Tool::new("rg", run, USAGE).failing_with(2)])
}

fn run(args: Args) -> Result<u8> {
    let mut flags = Flags::parse(args)?;
    if flags.has("type-list") {
        return list_types(&flags);
    }
    let patterns = flags.take_patterns()?;
    let is_listing = flags.has("files");
    if flags.paths().is_empty() && !is_listing && !flags.reads_patterns_from_stdin() && has_input()
    {
        flags.search_stdin();
    }
    let mut search = match is_listing {
        true => None,
        false
            if patterns.is_empty() && !flags.is_on("v", "no-invert-match")
                || flags.number("m")? == Some(0) =>
        {
            return Ok(1);
        }
        false => Some(Search::new(&flags, &patterns)?),
    };
    let mut walk = Files::new(&flags, Filter::new(&flags)?)?;
    let (mut has_files, mut has_matched, mut has_failed) = (false, false, false);
    let stops_early = flags.has("q") && !flags.is_on("stats", "no-stats");
    let mut list = printer::path_printer(&flags)?;
    walk.run(&mut |found: &Found| {
        has_files = true;
        let outcome = match &mut search {
            Some(search) => search.file(found),
            None if flags.has("q") => Ok(true),
            None => list.write(toolbox_sys::path(&found.path)).map(|()| true),
        };
        match outcome {
            Ok(matched) => has_matched |= matched,
            Err(error) => {
                has_failed = true;
                flags.warn(&found.path, &describe(&error));
            }
        }
        if has_matched && stops_early {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    if let Some(search) = search {
        search.finish();
        if !has_files && flags.paths().is_empty() && flags.shows_errors() {
            return Err(Failure::new(
                "No files were searched, which means ripgrep probably applied a filter you didn't expect.",
            ));
        }
    }
    Ok(match (has_matched, has_failed || walk.has_failed) {
        (true, failed) if !failed || flags.has("q") => 0,
        (_, true) => 2,
        _ => 1,
    })
}

fn list_types(flags: &Flags) -> Result<u8> {
    for definition in filter::types(flags)?.definitions() {
        Stdout.print(format_args!(
            "{}: {}\n",
            definition.name(),
            definition.globs().join(", ")
        ));
    }
    Ok(0)
}

/// Whether standard input is something to search, rather than a terminal or `/dev/null`.
fn has_input() -> bool {
    let stat = toolbox_sys::fstat(toolbox_sys::stdin());
    stat.is_ok_and(|stat| matches!(stat.kind(), Kind::File | Kind::Fifo | Kind::Socket))
}

/// An error as ripgrep words it on Linux.
fn describe(error: &io::Error) -> String {
    let number = match error.kind() {
        ErrorKind::NotFound => 2,
        ErrorKind::PermissionDenied => 13,
        ErrorKind::NotADirectory => 20,
        ErrorKind::IsADirectory => 21,
        _ if toolbox_common::is_link_loop(error) => 40,
        _ => return error_text(error),
    };
    format!("{} (os error {number})", error_text(error))
}

fn failure(error: impl ToString) -> Failure {
    Failure::new(error.to_string())
}
