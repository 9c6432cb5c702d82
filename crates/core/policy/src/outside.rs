//! Bounds what a policy can open outside the workspace.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::rule::Scope;
use crate::rule::path::{Anchor, PathPattern};
use crate::{Access, Policy, Tool, Verdict};

impl Policy {
    /// The fixed start of each allow or ask pattern that is not anchored in the workspace, with the access that it
    /// gives. Outside the workspace, every path that can be allowed is at or below one of them.
    pub fn outside_roots(&self) -> Vec<(PathBuf, Access)> {
        let mut roots = Vec::new();
        for rule in self.rules().filter(|rule| rule.verdict() != Verdict::Deny) {
            let Scope::Paths(patterns) = &rule.scope else {
                continue;
            };
            let access = match rule.tool() {
                Tool::Read => Access::Read,
                _ => Access::Edit,
            };
            for pattern in patterns.iter().filter(|it| it.anchor == Anchor::Root) {
                roots.push((fixed_start(pattern), access));
            }
        }
        roots
    }

    /// The fixed start of each deny for reading, and of each `hide`, that is not anchored in the workspace.
    pub fn hidden_roots(&self) -> impl Iterator<Item = PathBuf> {
        let denied =
            self.rules()
                .filter_map(|rule| match (&rule.scope, rule.verdict(), rule.tool()) {
                    (Scope::Paths(patterns), Verdict::Deny, Tool::Read) => Some(patterns),
                    _ => None,
                });
        let hidden = self
            .0
            .layers
            .iter()
            .flat_map(|layer| &layer.hide)
            .map(|mark| &mark.patterns);
        denied
            .chain(hidden)
            .flatten()
            .filter(|it| it.anchor == Anchor::Root)
            .map(fixed_start)
    }
}

fn fixed_start(pattern: &PathPattern) -> PathBuf {
    let names: PathBuf = pattern.literal_names().map(OsStr::from_bytes).collect();
    Path::new("/").join(names)
}
