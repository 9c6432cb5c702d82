//! Bounds what a policy can open outside the workspace.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::rule::Scope;
use crate::rule::path::Anchor;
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
                let names: PathBuf = pattern.literal_names().map(OsStr::from_bytes).collect();
                roots.push((Path::new("/").join(names), access));
            }
        }
        roots
    }
}
