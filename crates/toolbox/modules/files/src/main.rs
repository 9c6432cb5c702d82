//! The commands that list, describe and change files, and `date`, which shares their clock.

mod blocks;
mod chmod;
mod copy;
mod cp;
mod date;
mod destination;
mod du;
mod install;
mod ln;
mod ls;
mod mkdir;
mod mktemp;
mod mv;
mod paths;
mod realpath;
mod rm;
mod stat;
mod touch;
mod tree;
mod truncate;

use toolbox_common::{Result, warn};

fn main() -> std::process::ExitCode {
    toolbox_common::main(&[
        chmod::TOOL,
        cp::TOOL,
        date::TOOL,
        du::TOOL,
        install::TOOL,
        ln::LINK,
        ln::LN,
        ls::TOOL,
        mkdir::MKDIR,
        mkdir::RMDIR,
        mktemp::TOOL,
        mv::TOOL,
        realpath::READLINK,
        realpath::REALPATH,
        rm::RM,
        rm::UNLINK,
        stat::TOOL,
        touch::TOOL,
        tree::TOOL,
        truncate::TOOL,
    ])
}

/// The exit status of a command that goes on after a failure.
#[derive(Default)]
pub struct Status(u8);

impl Status {
    /// Warns of a failure, and remembers it.
    fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        if let Err(failure) = &result {
            warn(failure.message());
            self.0 = self.0.max(1);
        }
        result.ok()
    }
}

/// Does `work` for each of `names`, and returns the exit status.
fn for_each(names: &[Vec<u8>], work: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<u8> {
    let mut status = Status::default();
    for name in names {
        status.check(work(name));
    }
    Ok(status.0)
}
