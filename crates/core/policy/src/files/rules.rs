//! Finds every file rule of one layer that covers a path. An exemption lifts only earlier rules of its own list.

use std::sync::Arc;

use super::Spot;
use super::index::Index;
use crate::rule::Scope;
use crate::rule::path::{Anchor, PathPattern};
use crate::{Rule, Tool, Verdict};

#[derive(Clone, Debug)]
pub(crate) struct FileRules {
    /// Patterns for a path relative to the workspace.
    inside: Patterns,
    /// Patterns for an absolute path.
    rooted: Patterns,
    /// Each `!pattern`, with its place in the layer's list.
    exemptions: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) place: usize,
    pub(super) rule: Arc<Rule>,
    pub(super) pattern: PathPattern,
}

#[derive(Clone, Debug)]
struct Patterns {
    entries: Vec<Entry>,
    index: Index,
    /// For listing: the fixed start of each allow and ask pattern, with a last `/`, in order.
    starts: std::sync::OnceLock<Vec<(Vec<u8>, usize)>>,
}

/// Whether `exemption` is in the same list of the same file as `rule`, and for the same tool.
pub fn can_exempt(exemption: &Rule, rule: &Rule) -> bool {
    exemption.verdict() == rule.verdict()
        && exemption.tool().right() == rule.tool().right()
        && exemption.layer() == rule.layer()
        && exemption.origin().file == rule.origin().file
}

impl FileRules {
    /// With `fold`, only the deny and ask rules, for paths in folded case.
    pub(super) fn new(rules: &[Arc<Rule>], fold: bool) -> FileRules {
        let (mut inside, mut rooted, mut exemptions) = (Vec::new(), Vec::new(), Vec::new());
        let workspace = [PathPattern::WORKSPACE];
        for (place, rule) in rules.iter().enumerate() {
            let patterns = match &rule.scope {
                _ if fold && rule.verdict() == Verdict::Allow => continue,
                Scope::Paths(patterns) | Scope::Exempt(patterns) => patterns.as_slice(),
                Scope::Bare if rule.is_for_files() => &workspace,
                _ => continue,
            };
            for pattern in patterns {
                let list = match pattern.anchor {
                    _ if rule.is_exemption() => &mut exemptions,
                    Anchor::Root => &mut rooted,
                    _ => &mut inside,
                };
                let pattern = if fold {
                    pattern.folded()
                } else {
                    pattern.clone()
                };
                list.push(Entry {
                    place,
                    rule: Arc::clone(rule),
                    pattern,
                });
            }
        }
        FileRules {
            inside: Patterns::new(inside),
            rooted: Patterns::new(rooted),
            exemptions,
        }
    }

    /// Calls `found` for each rule that covers `spot`. Its second argument is true for a rule at
    /// any depth that met a path outside the workspace.
    pub(super) fn covering<'a>(&'a self, spot: Spot, mut found: impl FnMut(&'a Entry, bool)) {
        let mut search = |patterns: &'a Patterns, path, strayed: bool| {
            patterns.index.candidates(path, |id| {
                if let Some(entry) = patterns.entries.get(id)
                    && (!strayed || entry.pattern.anchor == Anchor::Anywhere)
                    && entry.pattern.covers(path)
                    && !self.is_exempt(entry, spot)
                {
                    found(entry, strayed);
                }
            });
        };
        search(
            &self.inside,
            spot.inside.unwrap_or(spot.absolute),
            spot.inside.is_none(),
        );
        search(&self.rooted, spot.absolute, false);
    }

    fn is_exempt(&self, entry: &Entry, spot: Spot) -> bool {
        entry.rule.verdict() != Verdict::Allow
            && self.exemptions.iter().any(|it| {
                it.place > entry.place
                    && can_exempt(&it.rule, &entry.rule)
                    && spot.is_covered_by(&it.pattern)
            })
    }

    /// The mildest allow or ask rule for something below `folder`. Outside the workspace, a folder
    /// above a rule's fixed start counts only with `on_the_way`.
    pub(super) fn granting_below(&self, folder: Spot, on_the_way: bool) -> Option<&Arc<Rule>> {
        let inside = folder
            .inside
            .and_then(|path| self.inside.granting_below(path, true));
        let rooted = self
            .rooted
            .granting_below(folder.absolute, on_the_way || folder.inside.is_some());
        inside
            .into_iter()
            .chain(rooted)
            .min_by_key(|rule| rule.verdict())
    }

    /// Whether a deny or ask rule names `folder` on its way to something strictly below it.
    pub(super) fn restricts_below(&self, folder: Spot) -> bool {
        let restricts = |patterns: &Patterns, path, strayed: bool| {
            patterns.entries.iter().any(|Entry { rule, pattern, .. }| {
                rule.verdict() != Verdict::Allow
                    && (!strayed || pattern.anchor == Anchor::Anywhere)
                    && pattern.passes_through(path)
            })
        };
        let path = folder.inside.unwrap_or(folder.absolute);
        restricts(&self.inside, path, folder.inside.is_none())
            || restricts(&self.rooted, folder.absolute, false)
    }
}

impl Entry {
    pub(super) fn is_edit(&self) -> bool {
        self.rule.tool() != Tool::Read
    }
}

impl Patterns {
    fn new(entries: Vec<Entry>) -> Patterns {
        let index = if entries.is_empty() {
            Index::default()
        } else {
            Index::new(entries.iter().map(|it| &it.pattern))
        };
        Patterns {
            entries,
            index,
            starts: std::sync::OnceLock::new(),
        }
    }

    fn granting_below(&self, folder: &[u8], above_start: bool) -> Option<&Arc<Rule>> {
        let starts = self.starts.get_or_init(|| {
            let granting = self
                .entries
                .iter()
                .enumerate()
                .filter(|(_, it)| it.rule.verdict() != Verdict::Deny);
            let start = |entry: &Entry| {
                entry
                    .pattern
                    .literal_names()
                    .flat_map(|name| [name, b"/"])
                    .flatten()
                    .copied()
                    .collect()
            };
            let mut starts: Vec<_> = granting.map(|(id, entry)| (start(entry), id)).collect();
            starts.sort_unstable();
            starts
        });
        if starts.is_empty() {
            return None;
        }
        let key = if folder.is_empty() {
            Vec::new()
        } else {
            [folder, b"/"].concat()
        };
        let from = |key: &[u8]| {
            starts
                .iter()
                .skip(starts.partition_point(|(start, _)| start.as_slice() < key))
        };
        let above = (0..=key.len())
            .filter_map(|end| key.get(..end))
            .filter(|it| it.is_empty() || it.ends_with(b"/"));
        let started =
            above.flat_map(|above| from(above).take_while(move |(start, _)| start == above));
        let ahead = from(&key).take_while(|(start, _)| above_start && start.starts_with(&key));
        let mut asking = None;
        for entry in started
            .chain(ahead)
            .filter_map(|(_, id)| self.entries.get(*id))
        {
            if entry.pattern.reaches_below(folder, true) {
                if entry.rule.verdict() == Verdict::Allow {
                    return Some(&entry.rule);
                }
                asking.get_or_insert(&entry.rule);
            }
        }
        asking
    }
}
