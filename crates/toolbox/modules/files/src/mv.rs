//! `mv`. It copies only between devices, never to get round a refusal.

use std::fs;
use std::io::{self, ErrorKind};

use toolbox_common::{Args, Context, Failure, Parsed, Result, Tool, is_cross_device, quote};
use toolbox_sys::{Stat, path};

use crate::copy::{Copier, Modes, Options};
use crate::destination::{self, Clobber, Placed};
use crate::rm::Remover;
use crate::{Status, paths};

pub const TOOL: Tool = Tool::new(
    "mv",
    run,
    "[-bfinTuv] [-S SUFFIX] [-t DIRECTORY] SOURCE... [DESTINATION]",
);

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "b backup? f|force i|interactive n|no-clobber strip-trailing-slashes S|suffix= \
         t|target-directory= T|no-target-directory u update? v|verbose Z|context",
    )?;
    let clobber = Clobber::of(&parsed, parsed.last_of(&["f", "i", "n"]))?;
    let (mut status, mut placed) = (Status::default(), Placed::default());
    for (source, target) in destination::pairs(&parsed, true)? {
        status.check(move_one(source, &target, &clobber, &mut placed));
    }
    Ok(status.0)
}

fn move_one(source: &[u8], target: &[u8], clobber: &Clobber, placed: &mut Placed) -> Result<()> {
    let stat = paths::stat(source, false).context(|| format!("cannot stat {}", quote(source)))?;
    let failed = || format!("cannot move {} to {}", quote(source), quote(target));
    if paths::is_dot(source) {
        return Err(Failure::new(failed() + ": Device or resource busy"));
    }
    let mut backup = None;
    if let Some(old) = destination::existing(target)? {
        if clobber.keeps_all() {
            return Ok(());
        }
        let end = if stat.is_symlink() && !old.is_symlink() {
            paths::peek(source)
        } else {
            Some(stat)
        };
        if end.is_some_and(|end| end.is_same_file(&old))
            && (!clobber.makes_backups() || destination::is_same_entry(source, target))
        {
            return Err(destination::same_file(source, target));
        }
        if !clobber.permits(&stat, target, &old) {
            return Ok(());
        }
        if !clobber.makes_backups() {
            destination::check_kinds(source, &stat, target, &old)?;
            placed.check(source, target)?;
        }
        backup = clobber.back_up(source, target)?;
    }
    match paths::named(target).and_then(|target| fs::rename(path(source), target)) {
        Ok(()) => {}
        Err(error) if is_cross_device(&error) => {
            move_across(source, &stat, target).context(failed)?
        }
        Err(error) => {
            destination::restore(backup.as_deref(), target);
            if error.kind() == ErrorKind::InvalidInput && stat.is_dir() {
                let (source, target) = (quote(source), quote(target));
                return Err(Failure::new(format!(
                    "cannot move {source} to a subdirectory of itself, {target}"
                )));
            }
            return Err(error).context(failed);
        }
    }
    placed.add(target);
    clobber.announce("renamed ", source, target, backup.as_deref());
    Ok(())
}

fn move_across(source: &[u8], stat: &Stat, target: &[u8]) -> io::Result<()> {
    if stat.is_dir() && paths::is_directory(target) {
        fs::remove_dir(path(target))?;
    }
    let options = Options {
        modes: Modes::Preserved,
        is_recursive: true,
        keeps_times: true,
        keeps_links: true,
        removes_first: true,
        ..Options::default()
    };
    let quiet = Clobber::of(&Parsed::default(), None)
        .map_err(|failure| io::Error::other(failure.message()))?;
    let mut copier = Copier::new(options, &quiet);
    copier.copy(source, target);
    if copier.status.0 != 0 {
        return Err(io::Error::other(
            "the copy to the other device is incomplete, so the source is kept",
        ));
    }
    match (Remover {
        is_recursive: true,
        ..Remover::default()
    })
    .remove(source)
    {
        true => Ok(()),
        false => Err(io::Error::other(
            "it was copied to the other device, but not removed",
        )),
    }
}
