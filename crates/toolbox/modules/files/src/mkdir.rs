//! `mkdir` and `rmdir`.

use std::fs;
use std::io::{self, ErrorKind};

use toolbox_common::{
    Args, Context, Failure, Result, Stdout, Tool, curly, is_not_empty, mode, quote, tool_name,
};

use crate::{for_each, paths};

pub const MKDIR: Tool = Tool::new("mkdir", mkdir, "[-pv] [-m MODE] DIRECTORY...");
pub const RMDIR: Tool = Tool::new(
    "rmdir",
    rmdir,
    "[-pv] [--ignore-fail-on-non-empty] DIRECTORY...",
);

fn mkdir(args: Args) -> Result<u8> {
    let parsed = args.parse("m|mode= p|parents v|verbose Z")?;
    parsed.expect_operands(1, usize::MAX)?;
    let read_mode = |text| {
        mode::change(text, 0o777, true, toolbox_sys::umask())
            .ok_or_else(|| Failure::new(format!("invalid mode {}", curly(text))))
    };
    let wanted = parsed.value("m").map(read_mode).transpose()?;
    let announce = |name: &[u8]| {
        if parsed.has("v") {
            Stdout.print(format_args!(
                "{}: created directory {}\n",
                tool_name(),
                quote(name)
            ));
        }
    };
    for_each(&parsed.operands, &mut |name| {
        let is_new = if parsed.has("p") {
            create_all(name, &announce)?
        } else {
            paths::named(name)
                .and_then(fs::create_dir)
                .context(|| cannot_create(name))?;
            announce(name);
            true
        };
        wanted
            .filter(|_| is_new)
            .map_or(Ok(()), |wanted| mode::set(name, wanted))
    })
}

fn cannot_create(name: &[u8]) -> String {
    format!("cannot create directory {}", curly(name))
}

/// Makes a directory and its missing ancestors. False if it was there already.
///
/// It never tries to make one that exists, which the policy would refuse outside the workspace.
pub fn create_all(name: &[u8], announce: &dyn Fn(&[u8])) -> Result<bool> {
    let mut missing = Vec::new();
    for ancestor in std::iter::successors(Some(name), |name| paths::parent(name)) {
        match toolbox_sys::access(toolbox_sys::path(ancestor), toolbox_sys::Access::Exists) {
            Ok(()) if paths::is_directory(ancestor) => break,
            Ok(()) if ancestor != name => {
                return Err(paths::not_a_directory()).context(|| cannot_create(ancestor));
            }
            found => {
                missing.push(ancestor);
                if !found.as_ref().is_err_and(paths::is_missing) {
                    break;
                }
            }
        }
    }
    let mut is_new = false;
    for directory in missing.into_iter().rev() {
        is_new = match paths::named(directory).and_then(fs::create_dir) {
            Err(error)
                if error.kind() == ErrorKind::AlreadyExists && paths::is_directory(directory) =>
            {
                false
            }
            result => result.map(|()| true).context(|| cannot_create(directory))?,
        };
        if is_new {
            announce(directory);
        }
    }
    Ok(is_new)
}

fn rmdir(args: Args) -> Result<u8> {
    let parsed = args.parse("ignore-fail-on-non-empty p|parents v|verbose")?;
    parsed.expect_operands(1, usize::MAX)?;
    for_each(&parsed.operands, &mut |name| {
        let count = if parsed.has("p") { usize::MAX } else { 1 };
        for directory in std::iter::successors(Some(name), |name| paths::parent(name)).take(count) {
            if parsed.has("v") {
                Stdout.print(format_args!(
                    "rmdir: removing directory, {}\n",
                    quote(directory)
                ));
            }
            match remove(directory) {
                Err(error) if is_not_empty(&error) && parsed.has("ignore-fail-on-non-empty") => {
                    break;
                }
                result => {
                    let noun = if directory == name { "" } else { "directory " };
                    result.context(|| format!("failed to remove {noun}{}", quote(directory)))?;
                }
            }
        }
        Ok(())
    })
}

fn remove(directory: &[u8]) -> io::Result<()> {
    // WASI's C library would put the current directory's name in place of the dot.
    if paths::base(directory) == b"." {
        return Err(io::Error::other("Invalid argument"));
    }
    fs::remove_dir(paths::named(directory)?)
}
