//! Going through the trees.

use std::cell::OnceCell;

use toolbox_common::curly;
use toolbox_sys::{Kind, Stat};
use toolbox_walk::Entry;

use crate::expression::Expression;
use crate::visit::{Progress, Visit};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Follow {
    #[default]
    Never,
    StartingPoints,
    Always,
}

#[derive(Default)]
pub struct Options {
    pub roots: Vec<Vec<u8>>,
    pub follow: Follow,
    pub min_depth: u64,
    pub max_depth: Option<u64>,
    pub is_depth_first: bool,
    pub stays_on_device: bool,
    pub ignores_races: bool,
}

/// Evaluates `expression` for every file, and gives the exit status.
pub fn run(options: &Options, expression: Expression) -> u8 {
    let mut walk = Walk {
        options,
        expression,
        progress: Progress {
            ignores_races: options.ignores_races,
            ..Progress::default()
        },
        levels: Vec::new(),
    };
    for root in &options.roots {
        if !walk.progress.has_quit {
            walk.tree(root);
        }
    }
    walk.expression.finish(&mut walk.progress);
    u8::from(walk.progress.has_failed)
}

struct Walk<'a> {
    options: &'a Options,
    expression: Expression,
    progress: Progress,
    levels: Vec<Level>,
}

/// A directory that has been entered.
struct Level {
    entries: std::vec::IntoIter<Entry>,
    path_length: usize,
    stat: OnceCell<Option<Stat>>,
}

impl Level {
    fn identity(&self) -> Option<&Stat> {
        self.stat.get()?.as_ref()
    }
}

impl Walk<'_> {
    fn tree(&mut self, root: &[u8]) {
        let mut path = root.to_vec();
        self.arrive(root, &path, Kind::Unknown);
        while !self.progress.has_quit
            && let Some(level) = self.levels.last_mut()
        {
            path.truncate(level.path_length);
            if let Some(entry) = level.entries.next() {
                toolbox_walk::push_name(&mut path, &entry.name);
                self.arrive(root, &path, entry.kind);
            } else if let Some(Level { stat, .. }) =
                self.levels.pop().filter(|_| self.options.is_depth_first)
            {
                self.evaluate(&Visit {
                    stat,
                    ..self.visit(root, &path, Kind::Directory)
                });
            }
        }
    }

    fn visit<'a>(&self, root: &'a [u8], path: &'a [u8], kind: Kind) -> Visit<'a> {
        let follow = self.options.follow;
        Visit {
            path,
            root,
            depth: self.levels.len() as u64,
            follows_links: follow == Follow::Always
                || follow == Follow::StartingPoints && self.levels.is_empty(),
            kind,
            stat: OnceCell::new(),
        }
    }

    fn arrive(&mut self, root: &[u8], path: &[u8], kind: Kind) {
        let options = self.options;
        let mut visit = self.visit(root, path, kind);
        let needs_stat = match kind {
            Kind::File => false,
            Kind::Directory => visit.follows_links || options.stays_on_device,
            Kind::Symlink => visit.follows_links,
            _ => true,
        };
        let mut is_on_other_device = false;
        if needs_stat {
            let Some(&stat) = visit.stat(&mut self.progress) else {
                return;
            };
            visit.kind = stat.kind();
            if self.closes_loop(path, &stat) {
                return;
            }
            let top = self.levels.first().and_then(Level::identity);
            is_on_other_device =
                options.stays_on_device && top.is_some_and(|top| top.dev != stat.dev);
        }
        self.progress.is_pruned = false;
        if !options.is_depth_first {
            self.evaluate(&visit);
        }
        let stops = self.progress.is_pruned || self.progress.has_quit || is_on_other_device;
        if visit.kind == Kind::Directory && !stops && options.max_depth != Some(visit.depth) {
            match toolbox_walk::list(path) {
                Ok(entries) => {
                    return self.levels.push(Level {
                        entries: entries.into_iter(),
                        path_length: path.len(),
                        stat: visit.stat,
                    });
                }
                Err(error) => self.progress.fail_on(&visit, &error),
            }
        }
        if options.is_depth_first {
            self.evaluate(&visit);
        }
    }

    fn closes_loop(&mut self, path: &[u8], stat: &Stat) -> bool {
        let is_same = |level: &&Level| {
            level
                .identity()
                .is_some_and(|known| known.is_same_file(stat))
        };
        let Some(ancestor) = self.levels.iter().find(is_same) else {
            return false;
        };
        self.progress.fail(format_args!(
            "File system loop detected; {} is part of the same file system loop as {}.",
            curly(path),
            curly(path.get(..ancestor.path_length).unwrap_or_default())
        ));
        true
    }

    fn evaluate(&mut self, visit: &Visit) {
        if visit.depth >= self.options.min_depth {
            self.expression.evaluate(visit, &mut self.progress);
        }
    }
}
