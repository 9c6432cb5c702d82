//! Decisions on files.

pub(crate) mod git;
mod index;
mod lock;
pub(crate) mod protected;
mod rules;

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) use lock::Lock;
use rules::Entry;
pub(crate) use rules::{FileRules, can_exempt};

use crate::rule::path::{Anchor, PathPattern};
use crate::rule_set::RuleSet;
use crate::text::{composed, folded};
use crate::{Access, Decision, Policy, Protection, Reason, Tool, Verdict};

/// An absolute path as bytes, without `/` at either end.
pub(crate) fn bytes(path: &Path) -> &[u8] {
    let path = path.as_os_str().as_bytes();
    let path = path.strip_prefix(b"/").unwrap_or(path);
    path.strip_suffix(b"/").unwrap_or(path)
}

/// The rest of `path`, if it is `folder` or below it.
pub(crate) fn below<'a>(folder: &[u8], path: &'a [u8]) -> Option<&'a [u8]> {
    match path.strip_prefix(folder)? {
        rest if rest.is_empty() || folder.is_empty() => Some(rest),
        rest => rest.strip_prefix(b"/"),
    }
}

/// A path as patterns see it.
#[derive(Clone, Copy)]
struct Spot<'a> {
    absolute: &'a [u8],
    /// Relative to the workspace, if it is in there.
    inside: Option<&'a [u8]>,
}

impl Spot<'_> {
    fn is_covered_by(self, pattern: &PathPattern) -> bool {
        match pattern.anchor {
            Anchor::Root => pattern.covers(self.absolute),
            Anchor::Anywhere => pattern.covers(self.inside.unwrap_or(self.absolute)),
            Anchor::Workspace => self.inside.is_some_and(|path| pattern.covers(path)),
        }
    }
}

/// Holds the bytes of a [`Spot`]. They are borrowed unless they had to be respelled.
struct Spelling<'a> {
    absolute: Cow<'a, [u8]>,
    inside: Option<Cow<'a, [u8]>>,
}

impl<'a> Spelling<'a> {
    fn composed(workspace: &[u8], path: &'a [u8]) -> Spelling<'a> {
        Spelling {
            absolute: composed(path),
            inside: below(workspace, path).map(composed),
        }
    }

    fn folded(workspace: &[u8], path: &[u8]) -> Spelling<'a> {
        let path = folded(path);
        let inside = below(&folded(workspace), &path).map(|rest| rest.to_vec().into());
        Spelling {
            absolute: path.into(),
            inside,
        }
    }

    fn spot(&self) -> Spot<'_> {
        Spot {
            absolute: &self.absolute,
            inside: self.inside.as_deref(),
        }
    }
}

/// The first rule of each kind that covers a path.
#[derive(Default)]
struct Found<'a> {
    deny: Option<&'a Entry>,
    /// A deny at any depth that met a path outside the workspace.
    strayed_deny: Option<&'a Entry>,
    /// An ask rule that only tightens what another rule allows.
    tighten: Option<&'a Entry>,
    ask: Option<&'a Entry>,
    allow: Option<&'a Entry>,
    /// For reading: an ask rule for editing, which opens no less.
    ask_to_edit: Option<&'a Entry>,
}

impl<'a> Found<'a> {
    /// `may_grant` is false for every spelling of the path but the resolved one.
    fn note(&mut self, entry: &'a Entry, editing: bool, strayed: bool, may_grant: bool) {
        let may_grant = may_grant && !strayed;
        let slot = match (entry.rule.verdict(), entry.is_edit(), editing) {
            (Verdict::Allow, false, true) | (Verdict::Deny, true, false) => return,
            (Verdict::Allow, ..) | (Verdict::Ask, true, false) if !may_grant => return,
            (Verdict::Allow, ..) => &mut self.allow,
            (Verdict::Ask, true, false) => &mut self.ask_to_edit,
            (Verdict::Ask, for_edit, _) if may_grant && for_edit == editing => &mut self.ask,
            (Verdict::Ask, ..) => &mut self.tighten,
            (Verdict::Deny, ..) if strayed => &mut self.strayed_deny,
            (Verdict::Deny, ..) => &mut self.deny,
        };
        // For reading, a `Read` rule explains more than an `Edit` rule.
        let order = |entry: &Entry| (entry.is_edit() != editing, entry.place);
        if slot.is_none_or(|earlier| order(entry) < order(earlier)) {
            *slot = Some(entry);
        }
    }
}

impl RuleSet {
    fn file_rules(&self, fold: bool) -> &FileRules {
        let rules = if fold {
            &self.folded_files
        } else {
            &self.files
        };
        rules.get_or_init(|| FileRules::new(&self.rules, fold))
    }

    fn decide_file(&self, access: Access, found: &Found, spot: Spot) -> Decision {
        let by = |entry: &Entry| Decision::by(&entry.rule);
        if let Some(entry) = found.deny.or(found.ask) {
            return by(entry);
        }
        let right = if access == Access::Edit {
            Tool::Edit
        } else {
            Tool::Read
        };
        let listing = || {
            let rule = (access == Access::List)
                .then(|| self.file_rules(false).granting_below(spot, false));
            rule.flatten().map(Decision::by)
        };
        let granted = found
            .allow
            .map(by)
            .or_else(|| {
                self.inherited
                    .contains(&right)
                    .then(|| Decision::allow(Reason::Free))
            })
            .or_else(listing)
            .or_else(|| found.ask_to_edit.map(by));
        match (granted, found.tighten) {
            (Some(_), Some(entry)) => by(entry),
            (Some(decision), None) => decision,
            (None, _) if spot.inside.is_some() => self.no_rule(),
            (None, _) => Decision::refuse(Reason::Outside),
        }
    }
}

impl Policy {
    /// Decides on a file. Both paths are absolute, with no `.` or `..`; `resolved` has no link.
    ///
    /// Allow needs the resolved path to match, and deny either. Reading a path in ASCII allocates
    /// nothing, and costs about the same under any number of rules.
    pub fn decide_file(&self, access: Access, given: &Path, resolved: &Path) -> Decision {
        let (given, resolved) = (bytes(given), bytes(resolved));
        if access == Access::Stat {
            return self.decide_stat(given, resolved);
        }
        let protection = |path| match access {
            Access::Edit => self.protection(path),
            _ => self.is_hidden(path).then_some(Protection::State),
        };
        match protection(resolved)
            .or_else(|| (given != resolved).then(|| protection(given)).flatten())
        {
            Some(why) => Decision::refuse(Reason::Protected(why)),
            None => self.decide_by_rules(access, given, resolved),
        }
    }

    /// Decides on a path relative to `$TMPDIR`, which is free of rules. Only a `native` program
    /// may write the protected names there.
    pub fn decide_scratch(&self, access: Access, relative: &Path, native: bool) -> Decision {
        let protection = (access == Access::Edit && !native)
            .then(|| protected::by_name_anywhere(&self.comparable(bytes(relative))));
        match protection.flatten() {
            Some(why) => Decision::refuse(Reason::Protected(why)),
            None => Decision::allow(Reason::Scratch),
        }
    }

    /// Whether a deny or ask rule or a protected path leads through `directory`, or that is
    /// inside a `.git`. A link made there would put the guarded name on another file.
    pub fn guards_below(&self, directory: &Path) -> bool {
        let (workspace, path) = (bytes(self.workspace()), bytes(directory));
        let fold = self.places().ignore_case;
        let spelling = if fold {
            Spelling::folded(workspace, path)
        } else {
            Spelling::composed(workspace, path)
        };
        let (spot, path) = (spelling.spot(), self.comparable(path));
        below(&path, &self.comparable(workspace)).is_some()
            || spot
                .inside
                .unwrap_or(spot.absolute)
                .split(|&byte| byte == b'/')
                .any(git::is_git)
            || self.locks().iter().any(|lock| lock.forbids_link(&path))
            || self
                .0
                .layers
                .iter()
                .any(|layer| layer.file_rules(fold).restricts_below(spot))
    }

    fn decide_by_rules(&self, access: Access, given: &[u8], resolved: &[u8]) -> Decision {
        let workspace = bytes(self.workspace());
        let spelling = Spelling::composed(workspace, resolved);
        let given = (given != resolved).then_some(given);
        let fold = self.places().ignore_case;
        // The other spellings, each with whether its case is folded.
        let others = [
            given.map(|path| (Spelling::composed(workspace, path), false)),
            fold.then(|| (Spelling::folded(workspace, resolved), true)),
            given
                .filter(|_| fold)
                .map(|path| (Spelling::folded(workspace, path), true)),
        ];
        let (spot, editing) = (spelling.spot(), access == Access::Edit);
        let mut strictest: Option<Decision> = None;
        let (mut strayed_deny, mut is_asked, mut closed_by) = (None, false, None);
        for layer in &self.0.layers {
            let mut found = Found::default();
            layer.file_rules(false).covering(spot, |entry, strayed| {
                found.note(entry, editing, strayed, true)
            });
            for (other, fold) in others.iter().flatten() {
                layer
                    .file_rules(*fold)
                    .covering(other.spot(), |entry, strayed| {
                        // The folders above the workspace do not count, by whatever name it is reached.
                        if !(strayed && spot.inside.is_some()) {
                            found.note(entry, editing, strayed, false);
                        }
                    });
            }
            strayed_deny = strayed_deny.or(found.strayed_deny);
            let decision = layer.decide_file(access, &found, spot);
            is_asked |= decision.verdict == Verdict::Ask;
            if decision.reason == Reason::Outside {
                closed_by.get_or_insert(&layer.layer);
            }
            let so_far = match strictest {
                Some(earlier) => earlier.stricter(decision),
                None => decision,
            };
            // Where nothing opens the path, `Outside` stays the reason: `Read(*.pem)` and `Read(lib/**)`
            // are not about the jail's system folders.
            strictest = Some(match strayed_deny {
                Some(entry) if so_far.verdict != Verdict::Deny => Decision::by(&entry.rule),
                _ => so_far,
            });
        }
        match (strictest, closed_by) {
            // The jail opens system folders that are merely `Outside`, which would skip the question.
            (Some(decision), Some(layer)) if is_asked && decision.reason == Reason::Outside => {
                let layer = layer.clone();
                Decision::refuse(Reason::NoRule { layer })
            }
            (decision, _) => decision.unwrap_or(Decision::refuse(Reason::Outside)),
        }
    }

    fn decide_stat(&self, given: &[u8], resolved: &[u8]) -> Decision {
        let list = |given, resolved| {
            if self.is_hidden(resolved) {
                return Decision::refuse(Reason::Protected(Protection::State));
            }
            self.decide_by_rules(Access::List, given, resolved)
        };
        let own = list(given, resolved);
        if own.verdict == Verdict::Allow {
            return own;
        }
        let workspace = bytes(self.workspace());
        let folder = resolved
            .rsplitn(2, |&byte| byte == b'/')
            .nth(1)
            .unwrap_or_default();
        let is_on_the_way = || {
            let spelling = Spelling::composed(workspace, resolved);
            self.0.layers.iter().all(|layer| {
                layer.inherited.contains(&Tool::Read)
                    || layer
                        .file_rules(false)
                        .granting_below(spelling.spot(), true)
                        .is_some()
                    || self.layer_opens(layer, spelling.spot())
            })
        };
        let is_open = own.verdict == Verdict::Ask
            || below(resolved, workspace).is_some()
            || list(folder, folder).verdict != Verdict::Deny
            || (own.reason == Reason::Outside && is_on_the_way());
        if is_open {
            Decision::allow(Reason::Free)
        } else {
            own
        }
    }

    fn layer_opens(&self, layer: &RuleSet, spot: Spot) -> bool {
        let mut opens = false;
        layer.file_rules(false).covering(spot, |entry, strayed| {
            opens |= !strayed && entry.rule.verdict() != Verdict::Deny;
        });
        opens
    }

    /// `path` as locks hold theirs.
    fn comparable<'a>(&self, path: &'a [u8]) -> Cow<'a, [u8]> {
        if self.places().ignore_case {
            folded(path).into()
        } else {
            path.into()
        }
    }

    fn is_hidden(&self, path: &[u8]) -> bool {
        let path = self.comparable(path);
        self.0.hidden.iter().any(|lock| lock.holds(&path))
    }

    /// Whether `unprotect` covers `path` in every layer.
    pub(crate) fn is_unprotected(&self, path: &[u8]) -> bool {
        let spelling = Spelling::composed(bytes(self.workspace()), path);
        self.0
            .layers
            .iter()
            .filter_map(|layer| layer.unprotect.as_ref())
            .all(|entries| {
                let mut patterns = entries.iter().flat_map(|(_, patterns)| patterns);
                patterns.any(|pattern| {
                    (pattern.anchor == Anchor::Root || spelling.inside.is_some())
                        && spelling.spot().is_covered_by(pattern)
                })
            })
    }

    fn protection(&self, path: &[u8]) -> Option<Protection> {
        let workspace = bytes(self.workspace());
        let comparable = self.comparable(path);
        let locked = self.locks().iter().find_map(|lock| {
            lock.against(&comparable).filter(|_| {
                lock.stands_for.as_ref().is_none_or(|name| {
                    !self.is_unprotected(path)
                        && !self.is_unprotected(bytes(&self.workspace().join(name)))
                })
            })
        });
        let named = || match below(&self.comparable(workspace), &comparable) {
            Some(inside) if *inside == *self.comparable(git::BARE_MARK.as_bytes()) => {
                Some(Protection::Git)
            }
            Some(inside) => protected::by_name(inside),
            None => git::in_git(&comparable),
        };
        locked.or_else(|| named().filter(|_| !self.is_unprotected(path)))
    }
}
