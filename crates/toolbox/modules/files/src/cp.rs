//! `cp`.

use std::collections::BTreeSet;

use toolbox_common::{Args, Failure, Parsed, Result, Stdout, Tool, choose, quote, warn};

use crate::copy::{Copier, Method, Modes, Options};
use crate::destination::{self, Clobber};
use crate::{mkdir, paths};

pub const TOOL: Tool = Tool::new(
    "cp",
    run,
    "[-abdfHilLnpPrRsTuvx] [--parents] [--preserve=LIST] [-S SUFFIX] [-t DIRECTORY] SOURCE... [DESTINATION]",
);

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "a|archive attributes-only b backup? d f|force H i|interactive l|link L|dereference \
         n|no-clobber P|no-dereference p preserve? no-preserve= parents r|R|recursive reflink? \
         remove-destination sparse= strip-trailing-slashes s|symbolic-link S|suffix= \
         t|target-directory= T|no-target-directory u update? v|verbose x|one-file-system Z",
    )?;
    let clobber = Clobber::of(&parsed, parsed.last_of(&["i", "n"]))?;
    let mut copier = Copier::new(options(&parsed)?, &clobber);
    let pairs = destination::pairs(&parsed, true)?;
    let mut seen = BTreeSet::new();
    for (source, target) in &pairs {
        if !seen.insert(source.to_vec()) && !clobber.makes_backups() {
            let noun = if paths::is_directory(source) {
                "directory"
            } else {
                "file"
            };
            warn(format_args!(
                "warning: source {noun} {} specified more than once",
                quote(source)
            ));
            continue;
        }
        if parsed.has("parents")
            && paths::peek(source).is_some()
            && let Some(directory) = paths::parent(target)
        {
            let announce = |made: &[u8]| {
                if clobber.is_verbose {
                    let origin = &source[..source.len().saturating_sub(target.len() - made.len())];
                    Stdout.put(&[origin, b" -> ", made, b"\n"].concat());
                }
            };
            if copier
                .status
                .check(mkdir::create_all(directory, &announce))
                .is_none()
            {
                continue;
            }
        }
        copier.copy(source, target);
    }
    Ok(copier.status.0)
}

fn options(parsed: &Parsed) -> Result<Options> {
    if parsed.has("l") && parsed.has("s") {
        return Err(Failure::usage("cannot make both hard and symbolic links"));
    } else if matches!(parsed.value("reflink"), Some(b"" | b"always")) {
        return Err(Failure::unsupported("--reflink=always"));
    }
    let is_recursive = parsed.has("r") || parsed.has("a");
    let links = parsed.last_of(&["a", "d", "P", "H", "L"]);
    let follows_all = links.map_or(!is_recursive || parsed.has("l"), |key| key == "L");
    let mut options = Options {
        method: match parsed.last_of(&["l", "s", "attributes-only"]) {
            Some("l") => Method::HardLink,
            Some("s") => Method::SymbolicLink,
            Some(_) => Method::AttributesOnly,
            None => Method::Contents,
        },
        is_recursive,
        follows_operands: follows_all || links == Some("H"),
        follows_all,
        is_forced: parsed.has("f"),
        removes_first: parsed.has("remove-destination"),
        stays_on_device: parsed.has("x"),
        ..Options::default()
    };
    for (key, value) in &parsed.options {
        let list: &[u8] = match *key {
            "a" => b"all",
            "d" => b"links",
            "p" | "preserve" if value.is_empty() => b"mode,timestamps",
            "preserve" | "no-preserve" => value,
            _ => continue,
        };
        let keeps = *key != "no-preserve";
        for word in list.split(|&byte| byte == b',') {
            let known = [
                "mode",
                "timestamps",
                "ownership",
                "links",
                "context",
                "xattr",
                "all",
            ];
            let attribute = choose(&format!("--{key}"), word, &known)?;
            let is_named = |name| attribute == name || attribute == "all";
            if is_named("mode") {
                options.modes = if keeps {
                    Modes::Preserved
                } else {
                    Modes::Fresh
                };
            }
            if is_named("timestamps") {
                options.keeps_times = keeps;
            }
            if is_named("links") {
                options.keeps_links = keeps;
            }
        }
    }
    Ok(options)
}
