//! `du`.

use std::collections::BTreeSet;

use pinfold_posix::glob::Wildcard;
use pinfold_posix::time::{self, Zone};
use toolbox_common::{
    Args, Context, Failure, Parsed, Result, Stdout, Tool, curly, is_byte_locale, lines,
    parse_count, parse_size, quote, quote_if_needed, read_all,
};
use toolbox_sys::{Stat, Time};
use toolbox_walk::{Step, Walk};

use crate::blocks::Scale;
use crate::{Status, paths};

pub const TOOL: Tool = Tool::new(
    "du",
    run,
    "[-0abcDhHklLmPsSx] [-B SIZE] [-d DEPTH] [-t SIZE] [--apparent-size] [--exclude=PATTERN] \
     [--inodes] [--time] [FILE]...",
);

fn run(args: Args) -> Result<u8> {
    let mut parsed = args.parse(
        "z|0|null a|all apparent-size block-size|B= b|bytes c|total D|H|dereference-args \
         d|max-depth= files0-from= h|human-readable inodes k L|dereference l|count-links m \
         P|no-dereference S|separate-dirs si s|summarize t|threshold= time X|exclude-from= \
         exclude= x|one-file-system",
    )?;
    if parsed.has("a") && parsed.has("s") {
        return Err(Failure::usage("cannot both summarize and show all entries"));
    }
    let read = |name| read_all(name).context(|| quote_if_needed(name));
    if let Some(list) = parsed.value("files0-from") {
        parsed.operands = lines(&read(list)?, 0).map(Vec::from).collect();
    } else if parsed.operands.is_empty() {
        parsed.operands.push(vec![b'.']);
    }
    let mut excluded = Vec::new();
    for (key, value) in &parsed.options {
        let compile = |pattern: &[u8]| Wildcard::new(pattern, false, is_byte_locale());
        match *key {
            "exclude" => excluded.push(compile(value)),
            "X" => excluded.extend(
                lines(&read_all(value).context(|| quote_if_needed(value))?, b'\n').map(compile),
            ),
            _ => {}
        }
    }
    let deepest = match parsed.value("d") {
        Some(text) => parse_count(text)
            .ok_or_else(|| Failure::usage(format!("invalid maximum depth {}", curly(text))))?,
        None if parsed.has("s") => 0,
        None => u64::MAX,
    };
    if parsed.has("s") && deepest != 0 {
        return Err(Failure::usage(format!(
            "warning: summarizing conflicts with --max-depth={deepest}"
        )));
    }
    let threshold = parsed.value("t").unwrap_or(b"0");
    let shown = match threshold {
        [b'-', size @ ..] => parse_size(size).map(|most| 0..=most),
        size => parse_size(size).map(|least| least..=u64::MAX),
    };
    let scale = match parsed.last_of(&["b", "k", "m", "h", "si", "block-size"]) {
        Some("h" | "si") => Scale::of(&parsed)?,
        Some("b") => Some(Scale::unit(1)),
        _ if parsed.has("inodes") => Some(Scale::unit(1)),
        Some("m") => Some(Scale::unit(1 << 20)),
        Some("k") => None,
        _ => Scale::of(&parsed)?,
    };
    let mut counter = Counter {
        parsed: &parsed,
        excluded,
        deepest,
        shown: shown
            .ok_or_else(|| Failure::new(format!("invalid -t argument {}", quote(threshold))))?,
        scale: scale.unwrap_or(Scale::unit(1024)),
        zone: parsed.has("time").then(Zone::local),
        seen: BTreeSet::new(),
        status: Status::default(),
    };
    let mut total = Usage::default();
    for name in &parsed.operands {
        total.add(counter.tree(name));
    }
    if parsed.has("c") {
        counter.print(total, b"total");
    }
    Ok(counter.status.0)
}

#[derive(Clone, Copy, Default)]
struct Usage {
    size: u64,
    latest: Time,
}

impl Usage {
    fn add(&mut self, other: Usage) {
        self.size = self.size.saturating_add(other.size);
        self.latest = self.latest.max(other.latest);
    }
}

/// A file, or a directory with what has been counted below it.
struct Tally {
    stat: Stat,
    all: Usage,
    /// What is shown for it, which under `-S` leaves out its subdirectories.
    own: Usage,
}

struct Counter<'a> {
    parsed: &'a Parsed,
    excluded: Vec<Wildcard>,
    deepest: u64,
    shown: std::ops::RangeInclusive<u64>,
    scale: Scale,
    /// Present if times are shown.
    zone: Option<Zone>,
    seen: BTreeSet<(u64, u64)>,
    status: Status,
}

impl Counter<'_> {
    /// What `root` takes with all below it.
    fn tree(&mut self, root: &[u8]) -> Usage {
        let mut walk = paths::walk(root);
        let mut done = self.visit(&mut walk);
        loop {
            if let Some(Tally { stat, all, own }) = done {
                let depth = walk.depth() as u64;
                let is_listed =
                    depth == 0 || depth <= self.deepest && (stat.is_dir() || self.parsed.has("a"));
                if is_listed && self.shown.contains(&own.size) {
                    self.print(own, walk.path());
                }
                let Some(parent) = walk.parent() else {
                    return all;
                };
                parent.all.add(all);
                if !(stat.is_dir() && self.parsed.has("S")) {
                    parent.own.add(all);
                }
            }
            done = match walk.step() {
                Some(Step::Visit(_)) => self.visit(&mut walk),
                Some(Step::Leave(tally)) => Some(tally),
                None => return Usage::default(),
            };
        }
    }

    /// Measures a file, or enters a directory.
    fn visit(&mut self, walk: &mut Walk<Tally>) -> Option<Tally> {
        let (parsed, name, depth) = (self.parsed, walk.path(), walk.depth());
        let mut tails = (0..name.len()).filter(|&at| at == 0 || name[at - 1] == b'/');
        if !self.excluded.is_empty()
            && tails.any(|at| {
                self.excluded
                    .iter()
                    .any(|pattern| pattern.matches(&name[at..]))
            })
        {
            return None;
        }
        let links = parsed.last_of(&["D", "L", "P"]);
        let found = paths::stat(name, links == Some("L") || links == Some("D") && depth == 0);
        let stat = self
            .status
            .check(found.context(|| format!("cannot access {}", quote(name))))?;
        let may_recur = stat.nlink > 1 || links == Some("L") || parsed.operands.len() > 1;
        let is_repeat = may_recur && !parsed.has("l") && !self.seen.insert((stat.dev, stat.ino));
        let is_elsewhere =
            parsed.has("x") && walk.root().is_some_and(|top| top.stat.dev != stat.dev);
        if is_repeat
            || is_elsewhere
            || walk
                .ancestors()
                .any(|(_, above)| above.stat.is_same_file(&stat))
        {
            return None;
        }
        let size = match parsed.last_of(&["b", "apparent-size"]) {
            _ if parsed.has("inodes") => 1,
            Some(_) => stat.size,
            None => stat.blocks.saturating_mul(512),
        };
        let all = Usage {
            size,
            latest: stat.modified,
        };
        let tally = Tally {
            stat,
            all,
            own: all,
        };
        if !stat.is_dir() {
            return Some(tally);
        }
        let listed =
            toolbox_walk::list(name).context(|| format!("cannot read directory {}", quote(name)));
        walk.enter(self.status.check(listed).unwrap_or_default(), tally);
        None
    }

    fn print(&self, usage: Usage, name: &[u8]) {
        Stdout.line(self.scale.show(usage.size).as_bytes(), b'\t');
        if let Some(zone) = &self.zone {
            Stdout.line(&time::format(b"%F %R", usage.latest, zone), b'\t');
        }
        Stdout.line(name, self.parsed.line_end());
    }
}
