//! Choosing the file to patch, and changing files.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use toolbox_common::{Context, Result, quote_if_needed};
use toolbox_sys::{Replacement, Stat, path};

use super::Options;
use super::parse::FilePatch;

/// The host's own calls do not know that `-d` has changed the directory, so they get whole paths.
fn anchored(name: &[u8]) -> io::Result<PathBuf> {
    std::env::current_dir().map(|directory| directory.join(path(name)))
}

pub fn stat(name: &[u8]) -> Option<Stat> {
    toolbox_sys::stat(anchored(name).ok()?, false).ok()
}

/// `name` without its first `count` directories, or without all of them.
pub fn strip(name: &[u8], count: Option<usize>) -> Option<&[u8]> {
    let Some(count) = count else {
        return Some(crate::base_name(name));
    };
    let stripped = (0..count).try_fold(name, |rest, _| {
        let rest = &rest[memchr::memchr(b'/', rest)?..];
        Some(&rest[rest.iter().take_while(|&&byte| byte == b'/').count()..])
    });
    stripped.filter(|name| !name.is_empty())
}

fn components(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|&byte| byte == b'/')
}

/// The patch's old, new and index names, without those that lead out of the current directory.
pub fn names(patch: &FilePatch, options: &Options) -> [Option<Vec<u8>>; 3] {
    let mut warned = None;
    [
        &patch.versions[0].name,
        &patch.versions[1].name,
        &patch.index,
    ]
    .map(|name| {
        let name = strip(name.as_ref()?, options.strip)?;
        if !name.starts_with(b"/") && components(name).all(|part| part != b"..") {
            return Some(name.to_vec());
        }
        if warned.replace(name) != Some(name) {
            options.say(format_args!(
                "Ignoring potentially dangerous file name {}",
                quote_if_needed(name)
            ));
        }
        None
    })
}

/// The simplest of `names` that exists, or else that `may_be_missing` allows.
pub fn choose(names: &[Option<Vec<u8>>; 3], may_be_missing: bool) -> Option<Vec<u8>> {
    let considered = if names[..2].iter().any(Option::is_some) {
        &names[..2]
    } else {
        names
    };
    let candidates = considered
        .iter()
        .flatten()
        .map(|name| (stat(name).is_none(), name));
    let best = candidates.min_by_key(|(is_missing, name)| {
        (
            *is_missing,
            components(name).count(),
            crate::base_name(name).len(),
            name.len(),
        )
    });
    best.filter(|(is_missing, _)| may_be_missing || !is_missing)
        .map(|(_, name)| name.clone())
}

/// Replaces a file in one step, or makes it and its directories.
pub fn write(name: &[u8], text: &[u8], mode: Option<u32>) -> Result<()> {
    let write = || -> io::Result<()> {
        if stat(name).is_some_and(|stat| stat.is_file()) {
            let mut replacement = Replacement::begin(anchored(name)?)?;
            replacement.write_all(text)?;
            replacement.commit()?;
        } else {
            if let Some(parent) = path(name).parent().filter(|parent| !parent.is_dir()) {
                fs::create_dir_all(parent)?;
            }
            fs::write(path(name), text)?;
        }
        match mode.map(|mode| mode & 0o777) {
            Some(mode) if stat(name).is_some_and(|stat| stat.permissions() != mode) => {
                toolbox_sys::set_mode(anchored(name)?, mode)
            }
            _ => Ok(()),
        }
    };
    write().context(|| format!("**** Can't write file {} ", quote_if_needed(name)))
}

/// Removes a file, and the directories that this leaves empty.
pub fn remove(name: &[u8]) -> Result<()> {
    fs::remove_file(path(name))
        .context(|| format!("**** Can't remove file {} ", quote_if_needed(name)))?;
    for parent in path(name).ancestors().skip(1) {
        let is_empty = fs::read_dir(parent).is_ok_and(|mut entries| entries.next().is_none());
        if !is_empty || fs::remove_dir(parent).is_err() {
            break;
        }
    }
    Ok(())
}
