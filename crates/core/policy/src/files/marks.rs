//! `protect` and `hide`, which add to the built-in lists, and `unprotect` and `show`, which lift.
//!
//! A ceiling's marks are lifted only by the ceiling's own list.

use serde::{Deserialize, Serialize};

use super::{Spelling, Spot, bytes};
use crate::rule::path::{Anchor, PathPattern};
use crate::rule_set::RuleSet;
use crate::{Origin, Policy};

/// An entry in one of the four lists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    /// As it is written.
    pub text: String,
    /// Where it is written.
    pub origin: Origin,
    /// What it covers.
    pub patterns: Vec<PathPattern>,
}

impl Policy {
    /// Whether each layer that has such a list lifts the path. The policy's own layer always has one.
    pub(super) fn is_lifted(&self, spot: Spot, lifts: fn(&RuleSet) -> Option<&[Mark]>) -> bool {
        let mut lists = self.0.layers.iter().filter_map(|layer| lifts(layer));
        lists.all(|list| {
            let mut patterns = list.iter().flat_map(|mark| &mark.patterns);
            patterns.any(|pattern| {
                (pattern.anchor == Anchor::Root || spot.inside.is_some())
                    && spot.is_covered_by(pattern)
            })
        })
    }

    /// The first mark that covers the path and is not lifted.
    pub(super) fn marked(
        &self,
        path: &[u8],
        marks: fn(&RuleSet) -> &[Mark],
        lifts: fn(&RuleSet) -> Option<&[Mark]>,
    ) -> Option<&Mark> {
        let workspace = bytes(self.workspace());
        let covers = |pattern: &PathPattern| match self.places().ignore_case {
            true => Spelling::folded(workspace, path)
                .spot()
                .is_covered_by(&pattern.folded()),
            false => Spelling::composed(workspace, path)
                .spot()
                .is_covered_by(pattern),
        };
        self.0.layers.iter().find_map(|layer| {
            let mark = marks(layer)
                .iter()
                .find(|mark| mark.patterns.iter().any(covers))?;
            let spelling = Spelling::composed(workspace, path);
            (lifts(layer).is_none() || !self.is_lifted(spelling.spot(), lifts)).then_some(mark)
        })
    }

    /// `unprotect` as it is written, before any ceiling.
    pub fn unprotected(&self) -> impl Iterator<Item = &str> {
        self.own_marks(|layer| layer.unprotect.as_deref())
    }

    /// `protect` as it is written, before any ceiling.
    pub fn protected(&self) -> impl Iterator<Item = &str> {
        self.own_marks(|layer| Some(&layer.protect))
    }

    /// `show` as it is written, before any ceiling.
    pub fn shown(&self) -> impl Iterator<Item = &str> {
        self.own_marks(|layer| layer.show.as_deref())
    }

    /// `hide` as it is written, before any ceiling.
    pub fn hidden(&self) -> impl Iterator<Item = &str> {
        self.own_marks(|layer| Some(&layer.hide))
    }

    fn own_marks(&self, list: fn(&RuleSet) -> Option<&[Mark]>) -> impl Iterator<Item = &str> {
        let own = self.0.layers.first().and_then(|layer| list(layer));
        own.into_iter().flatten().map(|mark| mark.text.as_str())
    }
}
