//! What can be done with a file.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::rc::Rc;

use toolbox_common::{Stdout, curly, error_text};
use toolbox_sys::Kind;

use crate::exec::Exec;
use crate::format::{self, Format};
use crate::visit::{Progress, Visit};

pub enum Action {
    /// The path, and this byte after it.
    Print(Destination, u8),
    Format(Destination, Format),
    List(Destination),
    Exec(Exec),
    Delete,
    Prune,
    Quit,
}

#[derive(Clone)]
pub enum Destination {
    Stdout,
    Stderr,
    File(Rc<File>),
}

impl Action {
    pub fn perform(&mut self, visit: &Visit, progress: &mut Progress) -> bool {
        match self {
            Action::Print(Destination::Stdout, end) => Stdout.line(visit.path, *end),
            Action::Print(destination, end) => {
                destination.write(&[visit.path, &[*end]].concat(), progress)
            }
            Action::Format(destination, format) => {
                destination.write(&format.render(visit, progress), progress)
            }
            Action::List(destination) => {
                let line = format::listing(visit, progress).unwrap_or_default();
                destination.write(&line, progress);
            }
            Action::Exec(exec) => return exec.run(visit, progress),
            Action::Delete => return delete(visit, progress),
            Action::Prune => progress.is_pruned = true,
            Action::Quit => progress.has_quit = true,
        }
        true
    }
}

impl Destination {
    fn write(&self, text: &[u8], progress: &mut Progress) {
        let written = match self {
            Destination::Stdout => Stdout.write_all(text),
            Destination::Stderr => toolbox_sys::stderr().write_all(text),
            Destination::File(file) => file.as_ref().write_all(text),
        };
        if let Err(error) = written {
            progress.fail(format_args!("write error: {}", error_text(&error)));
        }
    }
}

fn delete(visit: &Visit, progress: &mut Progress) -> bool {
    let path = toolbox_sys::path(visit.path);
    let is_link = || {
        visit.follows_links && toolbox_sys::stat(path, false).is_ok_and(|stat| stat.is_symlink())
    };
    let removed = match visit.kind {
        _ if visit.path == b"." => Ok(()),
        Kind::Directory if !is_link() => fs::remove_dir(path),
        _ => fs::remove_file(path),
    };
    match removed {
        Err(error) if !(progress.ignores_races && error.kind() == ErrorKind::NotFound) => {
            progress.fail(format_args!(
                "cannot delete {}: {}",
                curly(visit.path),
                error_text(&error)
            ));
            false
        }
        _ => true,
    }
}
