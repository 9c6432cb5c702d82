//! `date`.

use pinfold_posix::time::{self, Zone};
use toolbox_common::{
    Args, Context, Failure, Result, Stdout, Tool, choose, curly, lines, quote_if_needed, read_all,
};

use crate::{for_each, paths};

pub const TOOL: Tool = Tool::new(
    "date",
    run,
    "[-u] [-d DATE | -f FILE | -r FILE] [-I[PRECISION] | -R | --rfc-3339=PRECISION | +FORMAT]",
);

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "d|date= f|file= I|iso-8601? R|rfc-email|rfc-822|rfc-2822 rfc-3339= r|reference= s|set= \
         u|utc|universal|uct",
    )?;
    parsed.expect_operands(0, 1)?;
    let mut formats: Vec<&[u8]> = Vec::new();
    for (key, value) in &parsed.options {
        let precision = match *key {
            "I" if value.is_empty() => "date",
            "I" => choose(
                "--iso-8601",
                value,
                &["hours", "minutes", "date", "seconds", "ns"],
            )?,
            "rfc-3339" => choose("--rfc-3339", value, &["date", "seconds", "ns"])?,
            "R" => "",
            _ => continue,
        };
        formats.push(match (*key, precision) {
            (_, "date") => b"%Y-%m-%d",
            ("I", "hours") => b"%Y-%m-%dT%H%:z",
            ("I", "minutes") => b"%Y-%m-%dT%R%:z",
            ("I", "seconds") => b"%Y-%m-%dT%T%:z",
            ("I", _) => b"%Y-%m-%dT%T,%N%:z",
            (_, "seconds") => b"%Y-%m-%d %T%:z",
            (_, "ns") => b"%Y-%m-%d %T.%N%:z",
            _ => b"%a, %d %b %Y %T %z",
        });
    }
    let invalid = |text: &[u8]| Failure::new(format!("invalid date {}", curly(text)));
    let sources = ["d", "f", "r"]
        .into_iter()
        .filter(|key| parsed.has(key))
        .count();
    let mut sets_clock = parsed.has("s");
    match parsed.operands.first().map(Vec::as_slice) {
        None => {}
        Some([b'+', format @ ..]) => formats.push(format),
        Some(other) if sources > 0 => {
            return Err(Failure::usage(format!(
                "the argument {} lacks a leading '+';\nwhen using an option to specify date(s), any \
                 non-option\nargument must be a format string beginning with '+'",
                curly(other)
            )));
        }
        Some(digits) if digits.len() >= 8 && digits[..8].iter().all(u8::is_ascii_digit) => {
            sets_clock = true
        }
        Some(other) => return Err(invalid(other)),
    }
    if sets_clock {
        return Err(Failure::new("cannot set date: Operation not permitted"));
    } else if formats.len() > 1 {
        return Err(Failure::new("multiple output formats specified"));
    } else if sources > 1 {
        return Err(Failure::usage(
            "the options to specify dates for printing are mutually exclusive",
        ));
    }
    let zone = if parsed.has("u") {
        Zone::named(b"UTC0")
    } else {
        Zone::local()
    };
    let format = formats.pop().unwrap_or(b"%a %b %e %T %Z %Y");
    let now = match parsed.value("r") {
        Some(name) => {
            paths::stat(name, true)
                .context(|| quote_if_needed(name))?
                .modified
        }
        None => time::now(),
    };
    let texts = match parsed.value("f") {
        Some(name) => lines(&read_all(name).context(|| quote_if_needed(name))?, b'\n')
            .map(Vec::from)
            .collect(),
        None => vec![parsed.value("d").unwrap_or(b"now").to_vec()],
    };
    for_each(&texts, &mut |text| {
        let moment = time::parse(text, now, &zone).ok_or_else(|| invalid(text))?;
        Stdout.line(&time::format(format, moment, &zone), b'\n');
        Ok(())
    })
}
