//! Finding the files to search. Each directory is taken in the order of its names.

use std::io;
use std::ops::ControlFlow;

use toolbox_common::{Failure, Result, lossy, warn};
use toolbox_sys::{Kind, Stat, path};
use toolbox_walk::{Entry, Step, Walk, push_name};

use crate::filter::Filter;
use crate::flags::Flags;

#[derive(Clone)]
pub struct Found {
    pub path: Vec<u8>,
    /// The command line names it.
    pub is_named: bool,
}

type Visitor<'a> = dyn FnMut(&Found) -> ControlFlow<()> + 'a;

pub struct Files<'a> {
    flags: &'a Flags,
    filter: Filter,
    follows_links: bool,
    stays_on_device: bool,
    max_depth: u64,
    max_size: Option<u64>,
    /// The file that standard output goes to. Searching that would never end.
    output: Option<Stat>,
    sort_key: Option<&'static str>,
    is_reversed: bool,
    pub has_failed: bool,
}

/// A directory that has been entered.
struct Level {
    absolute_length: usize,
    identity: Option<Stat>,
}

impl<'a> Files<'a> {
    pub fn new(flags: &'a Flags, filter: Filter) -> Result<Files<'a>> {
        let order = flags
            .last_of(&["sort", "sortr", "sort-files", "no-sort-files"])
            .unwrap_or_default();
        let sort_key = match order {
            "sort" | "sortr" => {
                flags.choice(order, &["none", "path", "modified", "accessed", "created"])?
            }
            _ => None,
        };
        if sort_key == Some("created") {
            return Err(Failure::unsupported("sorting by creation time"));
        }
        Ok(Files {
            flags,
            filter,
            follows_links: flags.is_on("L", "no-follow"),
            stays_on_device: flags.is_on("one-file-system", "no-one-file-system"),
            max_depth: flags.number("d")?.unwrap_or(u64::MAX),
            max_size: flags.number("max-filesize")?,
            output: toolbox_sys::fstat(toolbox_sys::stdout())
                .ok()
                .filter(|stat| stat.is_file() && !flags.has("files")),
            sort_key,
            is_reversed: order == "sortr",
            has_failed: false,
        })
    }

    pub fn run(&mut self, visit: &mut Visitor) {
        let key = match self.sort_key {
            Some("path") if !self.is_reversed => None,
            key => key.filter(|&key| key != "none"),
        };
        let Some(key) = key else {
            _ = self.roots(visit);
            return;
        };
        let mut all = Vec::new();
        _ = self.roots(&mut |found| {
            let stat = (key != "path")
                .then(|| toolbox_sys::stat(path(&found.path), true).ok())
                .flatten();
            all.push((
                stat.map(|stat| {
                    if key == "modified" {
                        stat.modified
                    } else {
                        stat.accessed
                    }
                }),
                found.clone(),
            ));
            ControlFlow::Continue(())
        });
        all.sort_by(|(a_time, a), (b_time, b)| {
            (a_time, path(&a.path)).cmp(&(b_time, path(&b.path)))
        });
        if self.is_reversed {
            all.reverse();
        }
        _ = all.iter().try_for_each(|(_, found)| visit(found));
    }

    fn roots(&mut self, visit: &mut Visitor) -> ControlFlow<()> {
        if self.flags.paths().is_empty() {
            return self.tree(b"", toolbox_sys::stat(".", true).ok(), visit);
        }
        for root in self.flags.paths() {
            match (root != b"-").then(|| toolbox_sys::stat(path(root), true)) {
                Some(Err(error)) => self.fail(root, &error),
                Some(Ok(stat)) if stat.is_dir() => self.tree(root, Some(stat), visit)?,
                _ => visit(&Found {
                    path: root.clone(),
                    is_named: true,
                })?,
            }
        }
        ControlFlow::Continue(())
    }

    /// An empty `root` is the current directory, left out of the names.
    fn tree(
        &mut self,
        root: &[u8],
        identity: Option<Stat>,
        visit: &mut Visitor,
    ) -> ControlFlow<()> {
        let mut found = Found {
            path: root.to_vec(),
            is_named: false,
        };
        let mut absolute = match toolbox_sys::real_path(path(or_dot(root))) {
            Ok(absolute) => toolbox_sys::into_bytes(absolute),
            Err(error) => {
                self.fail(root, &error);
                return ControlFlow::Continue(());
            }
        };
        self.filter.start_at(path(&absolute));
        let mut walk = Walk::new(root);
        self.enter(&mut walk, &absolute, identity);
        while let Some(step) = walk.step() {
            let Step::Visit(Entry { name, kind }) = step else {
                self.filter.leave();
                continue;
            };
            walk.path().clone_into(&mut found.path);
            absolute.truncate(walk.parent().map_or(0, |level| level.absolute_length));
            push_name(&mut absolute, &name);
            let skips = |kind| {
                self.filter.skips(
                    path(&found.path),
                    path(&absolute),
                    &name,
                    kind == Kind::Directory,
                )
            };
            let is_settled = matches!(kind, Kind::File | Kind::Directory);
            if is_settled && skips(kind) {
                continue;
            }
            let stat = self
                .needs_stat(kind)
                .then(|| toolbox_sys::stat(path(&found.path), self.follows_links));
            let stat = match stat.transpose() {
                Ok(stat) if !is_settled && stat.is_none_or(|stat| skips(stat.kind())) => continue,
                Ok(stat) => stat,
                Err(_) if skips(kind) => continue,
                Err(error) => {
                    self.fail(&found.path, &error);
                    continue;
                }
            };
            match stat.map_or(kind, |stat| stat.kind()) {
                Kind::Directory => self.enter(&mut walk, &absolute, stat),
                Kind::File if stat.is_none_or(|stat| self.admits(&stat)) => visit(&found)?,
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    fn needs_stat(&self, kind: Kind) -> bool {
        match kind {
            Kind::File => self.max_size.is_some() || self.output.is_some(),
            Kind::Directory => self.follows_links || self.stays_on_device,
            Kind::Symlink => self.follows_links,
            _ => true,
        }
    }

    fn admits(&self, file: &Stat) -> bool {
        self.max_size.is_none_or(|limit| file.size <= limit)
            && self.output.is_none_or(|output| !output.is_same_file(file))
    }

    fn enter(&mut self, walk: &mut Walk<Level>, absolute: &[u8], identity: Option<Stat>) {
        let shown = walk.path();
        let pair = |level: &Level| level.identity.zip(identity);
        let is_on_other_device = walk
            .root()
            .and_then(pair)
            .is_some_and(|(top, this)| top.dev != this.dev);
        if walk.depth() as u64 >= self.max_depth || self.stays_on_device && is_on_other_device {
            return;
        }
        if let Some((ancestor, _)) = walk
            .ancestors()
            .find(|(_, level)| pair(level).is_some_and(|(known, this)| known.is_same_file(&this)))
        {
            self.has_failed = true;
            if self.flags.shows_errors() {
                let ancestor = lossy(or_dot(ancestor));
                warn(format_args!(
                    "File system loop found: {} points to an ancestor {ancestor}",
                    lossy(shown)
                ));
            }
            return;
        }
        let mut entries = match toolbox_walk::list(or_dot(shown)) {
            Ok(entries) => entries,
            Err(error) => return self.fail(shown, &error),
        };
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let holds = |name: &str| {
            entries
                .binary_search_by(|entry| entry.name.as_slice().cmp(name.as_bytes()))
                .is_ok()
        };
        self.filter.enter(path(absolute), &holds);
        walk.enter(
            entries,
            Level {
                absolute_length: absolute.len(),
                identity,
            },
        );
    }

    fn fail(&mut self, path: &[u8], error: &io::Error) {
        self.has_failed = true;
        self.flags.warn(or_dot(path), &crate::describe(error));
    }
}

fn or_dot(path: &[u8]) -> &[u8] {
    if path.is_empty() { b"." } else { path }
}
