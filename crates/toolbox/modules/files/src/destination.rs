//! What `cp`, `mv`, `ln` and `install` share: where each file goes, and what to do if one is there.

use std::fs;
use std::io::{Read, Write};

use toolbox_common::{
    Context, Failure, Parsed, Result, Stdout, choose, parse_count, quote, tool_name,
};
use toolbox_sys::{Stat, env_var, path};

use crate::paths;

/// Each source with its destination. A link to a directory counts as one if `follows`.
pub fn pairs(parsed: &Parsed, follows: bool) -> Result<Vec<(&[u8], Vec<u8>)>> {
    let is_directory = |name: &[u8]| {
        paths::stat(name, true).and_then(|stat| {
            stat.is_dir()
                .then_some(())
                .ok_or_else(paths::not_a_directory)
        })
    };
    let (directory, sources) = match (parsed.value("t"), parsed.operands.as_slice()) {
        (_, []) => return Err(Failure::usage("missing file operand")),
        (Some(_), _) if parsed.has("T") => {
            return Err(Failure::new(
                "cannot combine --target-directory (-t) and --no-target-directory (-T)",
            ));
        }
        (Some(directory), sources) => {
            is_directory(directory).context(|| format!("target directory {}", quote(directory)))?;
            (directory, sources)
        }
        (None, [only]) => {
            return Err(Failure::usage(format!(
                "missing destination file operand after {}",
                quote(only)
            )));
        }
        (None, [_, _, extra, ..]) if parsed.has("T") => {
            return Err(Failure::usage(format!("extra operand {}", quote(extra))));
        }
        (None, [source, target])
            if parsed.has("T")
                || !paths::is_directory(target)
                || !follows && paths::read_link(target).is_ok() =>
        {
            if parsed.has("parents") {
                return Err(Failure::usage(
                    "with --parents, the destination must be a directory",
                ));
            }
            return Ok(vec![(stripped(parsed, source), target.clone())]);
        }
        (None, [sources @ .., directory]) => {
            is_directory(directory).context(|| format!("target {}", quote(directory)))?;
            (directory.as_slice(), sources)
        }
    };
    let place = |source: &[u8]| match paths::base(source) {
        _ if parsed.has("parents") => {
            paths::join(directory, source.strip_prefix(b"/").unwrap_or(source))
        }
        b".." => paths::join(directory, b"."),
        base => paths::join(directory, base),
    };
    Ok(sources
        .iter()
        .map(|source| (stripped(parsed, source), place(source)))
        .collect())
}

fn stripped<'a>(parsed: &Parsed, source: &'a [u8]) -> &'a [u8] {
    if parsed.has("strip-trailing-slashes") {
        paths::trim_slashes(source)
    } else {
        source
    }
}

/// What is at `target` now. One that the policy hides counts as absent, so that the refusal
/// names the write, which it then refuses too.
pub fn existing(target: &[u8]) -> Result<Option<Stat>> {
    let directory = paths::parent(target).unwrap_or(b".");
    let is_hidden = |name, access| {
        toolbox_sys::access(path(name), access)
            .is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
    };
    if is_hidden(target, toolbox_sys::Access::Exists)
        && is_hidden(directory, toolbox_sys::Access::Exists)
    {
        return Ok(None);
    }
    match paths::stat(target, false) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        found => found
            .map(Some)
            .context(|| format!("cannot stat {}", quote(target))),
    }
}

/// Do both paths name one entry of one directory?
pub fn is_same_entry(one: &[u8], other: &[u8]) -> bool {
    let directory = |name| paths::peek(paths::parent(name).unwrap_or(b"."));
    paths::base(one) == paths::base(other)
        && directory(one)
            .zip(directory(other))
            .is_some_and(|(one, other)| one.is_same_file(&other))
}

pub fn same_file(source: &[u8], target: &[u8]) -> Failure {
    Failure::new(format!(
        "{} and {} are the same file",
        quote(source),
        quote(target)
    ))
}

/// Fails if a directory would replace a file, or the other way round.
pub fn check_kinds(source: &[u8], new: &Stat, target: &[u8], old: &Stat) -> Result<()> {
    Err(Failure::new(match (new.is_dir(), old.is_dir()) {
        (true, false) => format!(
            "cannot overwrite non-directory {} with directory {}",
            quote(target),
            quote(source)
        ),
        (false, true) => format!(
            "cannot overwrite directory {} with non-directory",
            quote(target)
        ),
        _ => return Ok(()),
    }))
}

/// Asks on standard error, and reads one line of standard input.
pub fn confirm(question: &str) -> bool {
    Stdout.flush();
    // An unseen question can still be answered.
    let _ = toolbox_sys::stderr().write_all(format!("{}: {question}? ", tool_name()).as_bytes());
    let (mut first, mut byte) = (None, [0]);
    while toolbox_sys::stdin().read_exact(&mut byte).is_ok() && byte != *b"\n" {
        first = first.or(Some(byte[0]));
    }
    matches!(first, Some(b'y' | b'Y'))
}

/// The options about files that are in the way.
pub struct Clobber {
    never: bool,
    asks: bool,
    only_older: bool,
    /// `simple`, `numbered` or `existing`.
    backup: Option<&'static str>,
    suffix: Vec<u8>,
    pub is_verbose: bool,
}

impl Clobber {
    /// `choice` is whichever of `-f`, `-i` and `-n` counts.
    pub fn of(parsed: &Parsed, choice: Option<&str>) -> Result<Clobber> {
        let update = match parsed.value("update") {
            Some(which @ [_, ..]) => choose("--update", which, &["all", "none", "older"])?,
            given if given.is_some() || parsed.has("u") => "older",
            _ => "all",
        };
        let mut backup = None;
        if parsed.last_of(&["b", "backup", "S"]).is_some() {
            let given = parsed
                .value("backup")
                .filter(|method| !method.is_empty())
                .map(Vec::from);
            let method = given
                .or_else(|| env_var("VERSION_CONTROL"))
                .filter(|method| !method.is_empty());
            let methods = [
                "none", "off", "simple", "never", "existing", "nil", "numbered", "t",
            ];
            backup = match choose(
                "backup type",
                method.as_deref().unwrap_or(b"existing"),
                &methods,
            )? {
                "none" | "off" => None,
                "simple" | "never" => Some("simple"),
                "numbered" | "t" => Some("numbered"),
                _ => Some("existing"),
            };
        }
        if backup.is_some() && choice == Some("n") {
            return Err(Failure::usage(
                "options --backup and --no-clobber are mutually exclusive",
            ));
        }
        let suffix = parsed
            .value("S")
            .map(Vec::from)
            .or_else(|| env_var("SIMPLE_BACKUP_SUFFIX"));
        Ok(Clobber {
            never: choice == Some("n") || update == "none",
            asks: choice == Some("i"),
            only_older: update == "older",
            backup,
            suffix: suffix
                .filter(|suffix| !suffix.is_empty() && !suffix.contains(&b'/'))
                .unwrap_or(vec![b'~']),
            is_verbose: parsed.has("v"),
        })
    }

    pub fn makes_backups(&self) -> bool {
        self.backup.is_some()
    }

    pub fn keeps_all(&self) -> bool {
        self.never
    }

    /// May `old` be replaced by `new`?
    pub fn permits(&self, new: &Stat, target: &[u8], old: &Stat) -> bool {
        let is_kept = self.never || self.only_older && old.modified >= new.modified;
        !is_kept && (!self.asks || confirm(&format!("overwrite {}", quote(target))))
    }

    /// Moves `target` aside if backups are wanted, and returns its new name.
    pub fn back_up(&self, source: &[u8], target: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(method) = self.backup else {
            return Ok(None);
        };
        let failed = || format!("cannot backup {}", quote(target));
        let (target, mut highest) = (paths::trim_slashes(target), 0);
        if method != "simple" {
            for entry in
                toolbox_walk::list(paths::parent(target).unwrap_or(b".")).context(failed)?
            {
                if let Some([b'.', b'~', digits @ .., b'~']) =
                    entry.name.strip_prefix(paths::base(target))
                {
                    highest = parse_count(digits).unwrap_or(0).max(highest);
                }
            }
        }
        let backup = match highest {
            0 if method != "numbered" => [target, &self.suffix].concat(),
            _ => [
                target,
                format!(".~{}~", highest.saturating_add(1)).as_bytes(),
            ]
            .concat(),
        };
        if is_same_entry(source, &backup) {
            let (target, source) = (quote(target), quote(source));
            return Err(Failure::new(format!(
                "backing up {target} might destroy source;  {source} not copied"
            )));
        }
        fs::rename(path(target), path(&backup)).context(failed)?;
        Ok(Some(backup))
    }

    /// Prints `'a' -> 'b'` under `-v`.
    pub fn announce(&self, verb: &str, source: &[u8], target: &[u8], backup: Option<&[u8]>) {
        if self.is_verbose {
            let note = backup
                .map(|backup| format!(" (backup: {})", quote(backup)))
                .unwrap_or_default();
            Stdout.print(format_args!(
                "{verb}{} -> {}{note}\n",
                quote(source),
                quote(target)
            ));
        }
    }
}

/// Puts a backup back after the change that it made room for has failed.
pub fn restore(backup: Option<&[u8]>, target: &[u8]) {
    if let Some(backup) = backup
        && let Err(error) = fs::rename(path(backup), path(target))
    {
        toolbox_common::warn_io(format!("cannot un-backup {}", quote(target)), &error);
    }
}

/// The files that this command has put in place, which a later operand must not replace.
#[derive(Default)]
pub struct Placed(std::collections::BTreeSet<Vec<u8>>);

impl Placed {
    pub fn check(&self, source: &[u8], target: &[u8]) -> Result<()> {
        if self.0.contains(target) {
            let (target, source) = (quote(target), quote(source));
            return Err(Failure::new(format!(
                "will not overwrite just-created {target} with {source}"
            )));
        }
        Ok(())
    }

    pub fn add(&mut self, target: &[u8]) {
        self.0.insert(target.to_vec());
    }
}
