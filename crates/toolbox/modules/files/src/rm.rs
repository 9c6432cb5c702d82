//! `rm` and `unlink`.

use std::fs;

use toolbox_common::{Args, Context, Failure, Result, Stdout, Tool, choose, quote};
use toolbox_sys::path;

use crate::destination::confirm;
use crate::{Status, paths, stat};

pub const RM: Tool = Tool::new("rm", rm, "[-dfiIrRv] [--one-file-system] FILE...");
pub const UNLINK: Tool = Tool::new("unlink", unlink, "FILE");

fn unlink(args: Args) -> Result<u8> {
    let parsed = args.parse("")?;
    parsed.expect_operands(1, 1)?;
    let name = &parsed.operands[0];
    paths::named(name)
        .and_then(fs::remove_file)
        .context(|| format!("cannot unlink {}", quote(name)))?;
    Ok(0)
}

fn rm(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "d|dir f|force i I interactive? one-file-system no-preserve-root preserve-root? \
         r|R|recursive v|verbose",
    )?;
    let when = match (
        parsed.last_of(&["f", "i", "I", "interactive"]),
        parsed.value("interactive"),
    ) {
        (Some("interactive"), Some(when @ [_, ..])) => choose(
            "--interactive",
            when,
            &["never", "no", "none", "once", "always", "yes"],
        )?,
        (Some("i" | "interactive"), _) => "always",
        (Some("I"), _) => "once",
        _ => "never",
    };
    let mut remover = Remover {
        is_recursive: parsed.has("r"),
        takes_empty: parsed.has("d"),
        ignores_missing: parsed.last_of(&["f", "i", "I"]) == Some("f"),
        asks: matches!(when, "always" | "yes"),
        is_verbose: parsed.has("v"),
        ..Remover::default()
    };
    parsed.expect_operands((!remover.ignores_missing).into(), usize::MAX)?;
    let count = parsed.operands.len();
    if when == "once" && (count > 3 || remover.is_recursive) {
        let plural = if count == 1 { "" } else { "s" };
        let manner = if remover.is_recursive {
            " recursively"
        } else {
            ""
        };
        if !confirm(&format!("remove {count} argument{plural}{manner}")) {
            return Ok(0);
        }
    }
    for name in &parsed.operands {
        remover.device = parsed
            .has("one-file-system")
            .then(|| paths::peek(name))
            .flatten()
            .map(|stat| stat.dev);
        remover.remove(name);
    }
    Ok(remover.status.0)
}

#[derive(Default)]
pub struct Remover {
    pub is_recursive: bool,
    pub takes_empty: bool,
    pub ignores_missing: bool,
    pub asks: bool,
    pub is_verbose: bool,
    /// The only device to work on.
    pub device: Option<u64>,
    pub status: Status,
}

impl Remover {
    /// Removes `name`, never following a link. True if it is gone.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        let result = self.try_remove(name);
        self.status.check(result).unwrap_or(false)
    }

    fn try_remove(&mut self, name: &[u8]) -> Result<bool> {
        let failed = || format!("cannot remove {}", quote(name));
        let stat = match paths::stat(name, false) {
            Err(error) if self.ignores_missing && paths::is_missing(&error) => return Ok(true),
            found => found.context(failed)?,
        };
        if stat.is_dir() {
            if !self.is_recursive && !self.takes_empty {
                return Err(Failure::new(failed() + ": Is a directory"));
            } else if paths::is_dot(name) {
                return Err(Failure::new(format!(
                    "refusing to remove '.' or '..' directory: skipping {}",
                    quote(name)
                )));
            } else if paths::trim_slashes(name) == b"/" {
                return Err(Failure::new(
                    "it is dangerous to operate recursively on '/'",
                ));
            } else if self.device.is_some_and(|device| device != stat.dev) {
                return Err(Failure::new(format!(
                    "skipping {}, since it's on a different device",
                    quote(name)
                )));
            } else if self.is_recursive && !self.empty(name)? {
                return Ok(false);
            }
        }
        if self.asks
            && !confirm(&format!(
                "remove {} {}",
                stat::kind_name(&stat),
                quote(name)
            ))
        {
            return Ok(false);
        }
        match if stat.is_dir() {
            fs::remove_dir(path(name))
        } else {
            fs::remove_file(path(name))
        } {
            Err(error) if self.ignores_missing && paths::is_missing(&error) => return Ok(true),
            result => result.context(failed)?,
        }
        if self.is_verbose {
            let noun = if stat.is_dir() { "directory " } else { "" };
            Stdout.print(format_args!("removed {noun}{}\n", quote(name)));
        }
        Ok(true)
    }

    /// Removes what is in a directory. True if all is gone.
    fn empty(&mut self, directory: &[u8]) -> Result<bool> {
        let entries = match paths::list(directory) {
            // One that cannot be read may still be empty.
            Err(_) if toolbox_sys::access(path(directory), toolbox_sys::Access::Write).is_ok() => {
                return Ok(true);
            }
            listed => listed.context(|| format!("cannot remove {}", quote(directory)))?,
        };
        if self.asks
            && !entries.is_empty()
            && !confirm(&format!("descend into directory {}", quote(directory)))
        {
            return Ok(false);
        }
        let mut is_empty = true;
        for entry in entries {
            is_empty &= self.remove(&paths::join(directory, &entry.name));
        }
        Ok(is_empty)
    }
}
