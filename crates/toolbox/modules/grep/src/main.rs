//! grep, egrep and fgrep, with GNU's flags, output and statuses.

mod buffer;
mod colors;
mod filter;
mod printer;
mod search;
mod settings;
mod walk;

use std::process::ExitCode;

use toolbox_common::{Args, Result, Tool, lossy, warn};

use settings::Settings;

const USAGE: &str = "[OPTION]... PATTERNS [FILE]...
Search for PATTERNS in each FILE.

Patterns:  -E -F -G -P  -e PATTERNS  -f FILE  -i --no-ignore-case  -w -x -v -z
Output:    -c -l -L -o -q -s  -m NUM  -b -n -H -h -T -Z  --label=NAME  --color[=WHEN]
           --line-buffered
Context:   -A NUM  -B NUM  -C NUM  -NUM  --group-separator=TEXT  --no-group-separator
Files:     -r -R  -a -I  --binary-files=TYPE  -d ACTION  -D ACTION  --include=GLOB
           --exclude=GLOB  --exclude-from=FILE  --exclude-dir=GLOB

The status is 0 if a line is selected, 1 if none is, and 2 after an error.";

fn main() -> ExitCode {
    toolbox_common::main(&[
        Tool::new("grep", |args| run(args, None), USAGE).failing_with(2),
        Tool::new("egrep", |args| run(args, Some("E")), USAGE).failing_with(2),
        Tool::new("fgrep", |args| run(args, Some("F")), USAGE).failing_with(2),
    ])
}

fn run(args: Args, matcher: Option<&'static str>) -> Result<u8> {
    let Some((settings, regex)) = Settings::parse(args, matcher)? else {
        return Ok(2);
    };
    for operator in regex.stray_repeats() {
        let shown = if *operator == b'{' {
            b"{...}"
        } else {
            std::slice::from_ref(operator)
        };
        warn(format_args!(
            "warning: {} at start of expression",
            lossy(shown)
        ));
    }
    Ok(walk::search_all(&settings, &regex))
}
