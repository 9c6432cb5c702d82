//! `realpath` and `readlink`.

use std::io;

use toolbox_common::{Args, Context, Parsed, Result, Stdout, Tool, quote_if_needed, warn, warn_io};
use toolbox_sys::path;

use crate::paths::{self, Existing};

pub const REALPATH: Tool = Tool::new(
    "realpath",
    realpath,
    "[-eLmPqsz] [--relative-to=DIRECTORY] [--relative-base=DIRECTORY] FILE...",
);
pub const READLINK: Tool = Tool::new("readlink", readlink, "[-efmnqsvz] FILE...");

fn existing(parsed: &Parsed) -> Option<Existing> {
    parsed.last_of(&["e", "f", "m"]).map(|key| match key {
        "e" => Existing::All,
        "m" => Existing::None,
        _ => Existing::AllButLast,
    })
}

fn realpath(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "e|canonicalize-existing m|canonicalize-missing L|logical P|physical q|quiet relative-to= \
         relative-base= s|strip|no-symlinks z|zero",
    )?;
    parsed.expect_operands(1, usize::MAX)?;
    let (existing, links) = (
        existing(&parsed).unwrap_or(Existing::AllButLast),
        parsed.last_of(&["L", "P", "s"]),
    );
    let resolve = |name: &[u8]| match links {
        Some("L") => paths::resolve(&paths::resolve(name, existing, false)?, existing, true),
        _ => paths::resolve(name, existing, links != Some("s")),
    };
    let directory = |key| {
        parsed
            .value(key)
            .map(|name| resolve(name).context(|| quote_if_needed(name)))
            .transpose()
    };
    let (to, base) = (directory("relative-to")?, directory("relative-base")?);
    let is_below_base = |name: &[u8]| {
        base.as_ref()
            .is_none_or(|base| path(name).starts_with(path(base)))
    };
    let to = to.as_ref().or(base.as_ref()).filter(|to| is_below_base(to));
    Ok(print_each(
        &parsed,
        !parsed.has("q"),
        Some(parsed.line_end()),
        &|name| {
            let resolved = resolve(name)?;
            Ok(to
                .filter(|_| is_below_base(&resolved))
                .map(|to| paths::relative(&resolved, to))
                .unwrap_or(resolved))
        },
    ))
}

fn readlink(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "f|canonicalize e|canonicalize-existing m|canonicalize-missing n|no-newline \
         q|s|quiet|silent v|verbose z|zero",
    )?;
    parsed.expect_operands(1, usize::MAX)?;
    let has_many = parsed.operands.len() > 1;
    if has_many && parsed.has("n") {
        warn("ignoring --no-newline with multiple arguments");
    }
    let end = (has_many || !parsed.has("n")).then(|| parsed.line_end());
    Ok(print_each(
        &parsed,
        parsed.last_of(&["q", "v"]) == Some("v"),
        end,
        &|name| match existing(&parsed) {
            Some(existing) => paths::resolve(name, existing, true),
            None => paths::read_link(name),
        },
    ))
}

fn print_each(
    parsed: &Parsed,
    warns: bool,
    end: Option<u8>,
    answer: &dyn Fn(&[u8]) -> io::Result<Vec<u8>>,
) -> u8 {
    let mut status = 0;
    for name in &parsed.operands {
        match answer(name) {
            Ok(text) => Stdout.put(&[&text, end.as_slice()].concat()),
            Err(error) => {
                status = 1;
                if warns {
                    warn_io(quote_if_needed(name), &error);
                }
            }
        }
    }
    status
}
