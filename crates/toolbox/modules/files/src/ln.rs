//! `ln` and `link`.

use std::fs;
use std::io;

use toolbox_common::{
    Args, Context, Failure, Parsed, Random, Result, Stdout, Tool, quote, quote_if_needed,
};
use toolbox_sys::path;

use crate::Status;
use crate::destination::{self, Clobber, confirm};
use crate::paths::{self, Existing};

pub const LN: Tool = Tool::new(
    "ln",
    ln,
    "[-bfiLnPrsTv] [-S SUFFIX] [-t DIRECTORY] TARGET... [NAME]",
);
pub const LINK: Tool = Tool::new("link", link, "FILE NAME");

fn link(args: Args) -> Result<u8> {
    let parsed = args.parse("")?;
    parsed.expect_operands(2, 2)?;
    let (file, name) = (&parsed.operands[0], &parsed.operands[1]);
    hard_link(file, name)
        .context(|| format!("cannot create link {} to {}", quote(name), quote(file)))?;
    Ok(0)
}

fn hard_link(file: &[u8], name: &[u8]) -> io::Result<()> {
    fs::hard_link(paths::named(file)?, paths::named(name)?)
}

fn ln(args: Args) -> Result<u8> {
    let mut parsed = args.parse(
        "b backup? f|force i|interactive L|logical n|no-dereference P|physical r|relative \
         s|symbolic S|suffix= t|target-directory= T|no-target-directory v|verbose",
    )?;
    if parsed.has("r") && !parsed.has("s") {
        return Err(Failure::new("cannot do --relative without --symbolic"));
    }
    if parsed.operands.len() == 1 && parsed.last_of(&["t", "T"]).is_none() {
        parsed.operands.push(vec![b'.']);
    }
    let (clobber, mut status) = (Clobber::of(&parsed, None)?, Status::default());
    for (source, name) in destination::pairs(&parsed, !parsed.has("n"))? {
        status.check(link_one(source, &name, &parsed, &clobber));
    }
    Ok(status.0)
}

fn link_one(source: &[u8], name: &[u8], parsed: &Parsed, clobber: &Clobber) -> Result<()> {
    let is_symbolic = parsed.has("s");
    let mut text = source.to_vec();
    let inaccessible = || format!("failed to access {}", quote(source));
    if parsed.has("r") {
        let resolve = |name| paths::resolve(name, Existing::None, true).context(inaccessible);
        text = paths::relative(
            &resolve(source)?,
            &resolve(paths::parent(name).unwrap_or(b"."))?,
        );
    } else if !is_symbolic {
        let follows = parsed.last_of(&["L", "P"]) == Some("L");
        if paths::stat(source, follows).context(inaccessible)?.is_dir() {
            return Err(Failure::new(format!(
                "{}: hard link not allowed for directory",
                quote_if_needed(source)
            )));
        } else if follows {
            text = paths::resolve(source, Existing::All, true).context(inaccessible)?;
        }
    }
    let choice = parsed.last_of(&["f", "i"]);
    let old = if choice.is_some() || clobber.makes_backups() {
        destination::existing(name)?
    } else {
        None
    };
    let mut backup = None;
    if let Some(old) = old {
        if old.is_dir() {
            return Err(Failure::new(format!(
                "{}: cannot overwrite directory",
                quote_if_needed(name)
            )));
        } else if destination::is_same_entry(source, name)
            && !(is_symbolic && clobber.makes_backups())
        {
            return Err(destination::same_file(source, name));
        } else if choice == Some("i") && !confirm(&format!("replace {}", quote(name))) {
            return Ok(());
        }
        backup = clobber.back_up(source, name)?;
    }
    let make = |name: &[u8]| match is_symbolic {
        true => toolbox_sys::symlink(path(&text), path(name)),
        false => hard_link(&text, name),
    };
    let result = if old.is_some() && backup.is_none() {
        replace(name, &make)
    } else {
        make(name)
    };
    let (kind, arrow) = if is_symbolic {
        ("symbolic", "->")
    } else {
        ("hard", "=>")
    };
    if let Err(error) = result {
        destination::restore(backup.as_deref(), name);
        let is_brief =
            error.kind() == io::ErrorKind::AlreadyExists || is_symbolic && !source.is_empty();
        let end = if is_brief {
            String::new()
        } else {
            format!(" {arrow} {}", quote(source))
        };
        return Err(error).context(|| format!("failed to create {kind} link {}{end}", quote(name)));
    }
    if clobber.is_verbose {
        let backup = backup
            .map(|backup| quote(&backup) + " ~ ")
            .unwrap_or_default();
        let source = if is_symbolic { &text } else { source };
        Stdout.print(format_args!(
            "{backup}{} {arrow} {}\n",
            quote(name),
            quote(source)
        ));
    }
    Ok(())
}

/// Puts a link in place of `name`, which stays as it is if the link cannot be made.
fn replace(name: &[u8], make: &dyn Fn(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let directory = paths::parent(name).unwrap_or(b".");
    if toolbox_sys::access(path(directory), toolbox_sys::Access::Write).is_err() {
        // The policy may allow this one name, and no other beside it.
        return fs::remove_file(path(name)).and_then(|()| make(name));
    }
    let temporary = paths::join(directory, &Random::default().name(12));
    make(&temporary)?;
    let result = fs::rename(path(&temporary), path(name));
    // Renaming one name of a file onto another leaves both.
    if paths::stat(&temporary, false).is_ok() {
        fs::remove_file(path(&temporary))?;
    }
    result
}
