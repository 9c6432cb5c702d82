//! Going through the trees.

use std::cell::OnceCell;

use toolbox_common::curly;
use toolbox_sys::{Kind, Stat};
use toolbox_walk::Step;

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
    let mut search = Search {
        options,
        expression,
        progress: Progress {
            ignores_races: options.ignores_races,
            ..Progress::default()
        },
    };
    for root in &options.roots {
        if !search.progress.has_quit {
            search.tree(root);
        }
    }
    search.expression.finish(&mut search.progress);
    u8::from(search.progress.has_failed)
}

struct Search<'a> {
    options: &'a Options,
    expression: Expression,
    progress: Progress,
}

/// Each directory keeps its metadata, if that was fetched.
type Walk = toolbox_walk::Walk<OnceCell<Option<Stat>>>;

fn identity(stat: &OnceCell<Option<Stat>>) -> Option<&Stat> {
    stat.get()?.as_ref()
}

impl Search<'_> {
    fn tree(&mut self, root: &[u8]) {
        let mut walk = Walk::new(root);
        self.arrive(root, &mut walk, Kind::Unknown);
        while !self.progress.has_quit
            && let Some(step) = walk.step()
        {
            match step {
                Step::Visit(entry) => self.arrive(root, &mut walk, entry.kind),
                Step::Leave(stat) if self.options.is_depth_first => self.evaluate(&Visit {
                    stat,
                    ..self.visit(root, &walk, Kind::Directory)
                }),
                Step::Leave(_) => {}
            }
        }
    }

    fn visit<'a>(&self, root: &'a [u8], walk: &'a Walk, kind: Kind) -> Visit<'a> {
        let follow = self.options.follow;
        Visit {
            path: walk.path(),
            root,
            depth: walk.depth() as u64,
            follows_links: follow == Follow::Always
                || follow == Follow::StartingPoints && walk.depth() == 0,
            kind,
            stat: OnceCell::new(),
        }
    }

    fn arrive(&mut self, root: &[u8], walk: &mut Walk, kind: Kind) {
        let options = self.options;
        let mut visit = self.visit(root, walk, kind);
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
            if self.closes_loop(walk, &stat) {
                return;
            }
            let top = walk.root().and_then(identity);
            is_on_other_device =
                options.stays_on_device && top.is_some_and(|top| top.dev != stat.dev);
        }
        self.progress.is_pruned = false;
        if !options.is_depth_first {
            self.evaluate(&visit);
        }
        let stops = self.progress.is_pruned || self.progress.has_quit || is_on_other_device;
        if visit.kind == Kind::Directory && !stops && options.max_depth != Some(visit.depth) {
            match toolbox_walk::list(visit.path) {
                Ok(entries) => {
                    let stat = visit.stat;
                    return walk.enter(entries, stat);
                }
                Err(error) => self.progress.fail_on(&visit, &error),
            }
        }
        if options.is_depth_first {
            self.evaluate(&visit);
        }
    }

    fn closes_loop(&mut self, walk: &Walk, stat: &Stat) -> bool {
        let is_same = |known: &Stat| known.is_same_file(stat);
        let Some((ancestor, _)) = walk
            .ancestors()
            .find(|(_, known)| identity(known).is_some_and(is_same))
        else {
            return false;
        };
        self.progress.fail(format_args!(
            "File system loop detected; {} is part of the same file system loop as {}.",
            curly(walk.path()),
            curly(ancestor)
        ));
        true
    }

    fn evaluate(&mut self, visit: &Visit) {
        if visit.depth >= self.options.min_depth {
            self.expression.evaluate(visit, &mut self.progress);
        }
    }
}
