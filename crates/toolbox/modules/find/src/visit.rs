//! The file at hand, and how the search has gone so far.

use std::cell::OnceCell;
use std::fmt::Display;
use std::io;

use toolbox_common::{curly, error_text, warn};
use toolbox_sys::{Kind, Stat};

#[derive(Default)]
pub struct Progress {
    pub has_failed: bool,
    pub has_quit: bool,
    /// The directory at hand is not to be entered.
    pub is_pruned: bool,
    /// A file that has gone since it was listed is no error.
    pub ignores_races: bool,
}

impl Progress {
    pub fn fail(&mut self, message: impl Display) {
        self.has_failed = true;
        warn(message);
    }

    pub fn fail_on(&mut self, visit: &Visit, error: &io::Error) {
        if !(self.ignores_races && visit.depth > 0 && error.kind() == io::ErrorKind::NotFound) {
            self.fail(format_args!("{}: {}", curly(visit.path), error_text(error)));
        }
    }
}

pub struct Visit<'a> {
    pub path: &'a [u8],
    /// The starting point that it lies below.
    pub root: &'a [u8],
    pub depth: u64,
    pub follows_links: bool,
    pub kind: Kind,
    /// Fetched when first needed. `None` after a failure, which was reported.
    pub stat: OnceCell<Option<Stat>>,
}

impl<'a> Visit<'a> {
    pub fn stat(&self, progress: &mut Progress) -> Option<&Stat> {
        let fetch = || {
            stat(self.path, self.follows_links)
                .map_err(|error| progress.fail_on(self, &error))
                .ok()
        };
        self.stat.get_or_init(fetch).as_ref()
    }

    /// The path up to and with its last inner slash, and what follows.
    pub fn split(&self) -> (&'a [u8], &'a [u8]) {
        let inner = trim_slashes(self.path)
            .iter()
            .rposition(|&byte| byte == b'/');
        let start = inner
            .map(|at| at + 1)
            .filter(|_| self.path.iter().any(|&byte| byte != b'/'));
        self.path
            .split_at_checked(start.unwrap_or(0))
            .unwrap_or_default()
    }

    pub fn name(&self) -> &'a [u8] {
        trim_slashes(self.split().1)
    }

    pub fn link_target(&self) -> Option<Vec<u8>> {
        let target =
            (self.kind == Kind::Symlink).then(|| std::fs::read_link(toolbox_sys::path(self.path)));
        target?.ok().map(toolbox_sys::into_bytes)
    }
}

/// A file's metadata. A link that leads nowhere stands for itself even if links are followed.
pub fn stat(path: &[u8], follows_links: bool) -> io::Result<Stat> {
    let path = toolbox_sys::path(path);
    match toolbox_sys::stat(path, follows_links) {
        Err(error)
            if follows_links
                && matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
        {
            toolbox_sys::stat(path, false)
        }
        other => other,
    }
}

/// The letter of `-type`.
pub fn type_letter(kind: Kind) -> u8 {
    match kind {
        Kind::File => b'f',
        Kind::Directory => b'd',
        Kind::Symlink => b'l',
        Kind::Fifo => b'p',
        Kind::Socket => b's',
        Kind::CharDevice => b'c',
        Kind::BlockDevice => b'b',
        Kind::Unknown => b'U',
    }
}

fn trim_slashes(mut path: &[u8]) -> &[u8] {
    while let Some(shorter @ [_, ..]) = path.strip_suffix(b"/") {
        path = shorter;
    }
    path
}
