//! Protected paths and secrets as languages.
//!
//! The built-in lists are the same on both sides, and too long to take in whole. An entry is taken in only when an
//! example runs into it.

use std::path::Path;

use pinfold_policy::view::{
    BARE_MARK, Catalog, DEPENDENCIES, Entry, GIT_FILES, GIT_FOLDERS, GIT_MODULES, GitFile, Mark,
    PROTECTED, RuleSet, SECRETS, Segment, Token, below, bytes,
};
use pinfold_policy::{Call, Policy, Reason, Verdict};

use super::automata::{EMPTY, EVERYTHING, Language, NOTHING};
use super::paths::{Paths, path};
use super::{Comparison, Route};

/// A built-in list, with the keys that add to it and lift it.
pub(super) struct List {
    key: &'static str,
    catalog: fn() -> &'static Catalog,
    marks: fn(&RuleSet) -> &[Mark],
    lifts: fn(&RuleSet) -> Option<&[Mark]>,
    /// A name on it, and the call that it stops.
    example: (&'static str, fn(std::path::PathBuf) -> Call),
}

pub(super) const PROTECTION: List = List {
    key: "permissions.unprotect",
    catalog: || &PROTECTED,
    marks: |layer| &layer.protect,
    lifts: |layer| layer.unprotect.as_deref(),
    example: ("pinfold.toml", Call::Edit),
};

pub(super) const SECRECY: List = List {
    key: "secrets.show",
    catalog: || &SECRETS,
    marks: |layer| &layer.hide,
    lifts: |layer| layer.show.as_deref(),
    example: (".env", Call::Read),
};

/// The kinds of entry that apply whatever a file holds. The others leave a name open for a harmless file.
const BY_NAME: [&str; 2] = ["always", "dotenv"];

impl Comparison<'_> {
    /// Reports each entry of `unprotect` or `show` that covers a path which the old policy does not lift. Any such
    /// path could be, or hold, one that is listed.
    pub(super) fn lifts(&mut self, list: &List) {
        let own = self.new.layers().next().and_then(list.lifts);
        for mark in own.into_iter().flatten() {
            for inside in [true, false] {
                let mut paths = Paths::new(self.automata, self.new, inside);
                let [old, new] = [self.old, self.new].map(|policy| paths.lifted(policy, list));
                let parts = [
                    paths.domain(),
                    paths.patterns(&mark.patterns, false),
                    paths.automata.without(new, old),
                ];
                let (start, newly) = (paths.start.clone(), self.automata.all(&parts));
                match self.automata.shortest(newly) {
                    Ok(None) => continue,
                    Ok(Some(text)) => {
                        let (lifted, (name, call)) = (path(&start, &text), list.example);
                        let _ = self.consider(call(lifted.clone()), Route::Direct)
                            || self.consider(call(lifted.join(name)), Route::Direct);
                    }
                    Err(_) => {}
                }
                self.setting(
                    list.key,
                    None,
                    Some(pinfold_policy::printable(mark.text.as_bytes())),
                );
                break;
            }
        }
    }

    /// If a built-in list closes this call's path under the new policy: all paths that the same entries close.
    pub(super) fn closed_by_list(&mut self, call: &Call, route: Route) -> Option<Language> {
        let (Call::Read(file) | Call::Edit(file)) = call else {
            return None;
        };
        let decision = route.decide(self.new, call);
        let (list, is_secrecy) = match decision.reason {
            Reason::Secret(_) => (&SECRECY, true),
            Reason::Protected(_) if decision.verdict == Verdict::Deny => (&PROTECTION, false),
            _ => return None,
        };
        let inside = below(bytes(self.new.workspace()), bytes(file));
        let name = inside.unwrap_or(bytes(file)).to_ascii_lowercase();
        let mut paths = Paths::new(self.automata, self.new, inside.is_some());
        let entries: Vec<&Entry> = (list.catalog)().entries().collect();
        let closes =
            |it: &&Entry| (!is_secrecy || BY_NAME.contains(&it.kind)) && it.pattern.covers(&name);
        let in_dependency = paths.in_dependency();
        let mut closed = Vec::new();
        for entry in entries.iter().copied().filter(closes) {
            let named = paths.entry(entry, EMPTY);
            let named = paths.automata.without(named, in_dependency);
            closed.push(
                paths
                    .automata
                    .then(named, if entry.is_folder { EVERYTHING } else { EMPTY }),
            );
        }
        let samples = entries.iter().copied().filter(|it| it.kind == "sample");
        let samples: Vec<Language> = samples.map(|it| paths.entry(it, EMPTY)).collect();
        let samples = paths.automata.any(&samples);
        let open = [
            paths.automata.without(samples, in_dependency),
            paths.lifted(self.new, list),
        ];
        let (closed, open) = (self.automata.any(&closed), self.automata.any(&open));
        Some(self.automata.without(closed, open))
    }
}

impl Paths<'_> {
    /// What every layer lifts.
    fn lifted(&mut self, policy: &Policy, list: &List) -> Language {
        let mut layers = Vec::new();
        for marks in policy.layers().filter_map(list.lifts) {
            let marks: Vec<Language> = marks
                .iter()
                .map(|it| self.patterns(&it.patterns, false))
                .collect();
            layers.push(self.automata.any(&marks));
        }
        self.automata.all(&layers)
    }

    /// What each entry of `protect` or `hide` closes. A layer that has no list to lift with lifts none of its own.
    pub(super) fn marked(&mut self, policy: &Policy, list: &List) -> Vec<Language> {
        let lifted = self.lifted(policy, list);
        let mut closed = Vec::new();
        for layer in policy.layers() {
            let lifted = (list.lifts)(layer).map_or(NOTHING, |_| lifted);
            for mark in (list.marks)(layer) {
                let covered = self.patterns(&mark.patterns, true);
                closed.push(self.automata.without(covered, lifted));
            }
        }
        closed
    }

    /// git's own files, and what protected files lead to, less what `unprotect` lifts.
    pub(super) fn protected(&mut self, policy: &Policy) -> Language {
        let mut parts = vec![self.git()];
        if self.inside {
            parts.push(
                self.automata
                    .text(format!("{BARE_MARK}/").as_bytes(), EMPTY),
            );
        }
        let is_lifted =
            |name: &str| policy.is_unprotected(bytes(&policy.workspace().join(Path::new(name))));
        for lock in policy.locks() {
            if lock
                .stands_for
                .as_deref()
                .is_some_and(|name| !is_lifted(name))
            {
                parts.push(self.lock(lock, true));
            }
        }
        let (protected, lifted) = (self.automata.any(&parts), self.lifted(policy, &PROTECTION));
        self.automata.without(protected, lifted)
    }

    /// Strictly below a folder of installed packages.
    fn in_dependency(&mut self) -> Language {
        let something = self.automata.one(|_| true);
        let something = self.automata.then(something, EVERYTHING);
        let entries = DEPENDENCIES.entries();
        let folders: Vec<Language> = entries.map(|it| self.entry(it, something)).collect();
        self.automata.any(&folders)
    }

    /// An entry's pattern in any letter case, and then `rest`.
    fn entry(&mut self, entry: &Entry, rest: Language) -> Language {
        let mut language = rest;
        for segment in entry.pattern.segments.iter().rev() {
            let Segment::Name(name) = segment else {
                language = self.automata.repeat(self.name, language);
                continue;
            };
            language = self.automata.text(b"/", language);
            for token in name.0.iter().rev() {
                language = match token {
                    Token::Text(text) => self.automata.text_in_any_case(text, language),
                    other => self.token(other, language),
                };
            }
        }
        language
    }

    fn git(&mut self) -> Language {
        let (end, below) = (
            self.automata.text(b"/", EMPTY),
            self.automata.text(b"/", EVERYTHING),
        );
        let locked = GIT_FILES.iter().filter(|(_, kind)| *kind != GitFile::Index);
        let locked: Vec<_> = locked.map(|(name, _)| *name).collect();
        let lock = self.in_any_case(&[".lock"], end);
        let obeyed = [
            self.in_any_case(&GIT_FILES.map(|(name, _)| name), end),
            self.in_any_case(&locked, lock),
            self.in_any_case(&GIT_FOLDERS, below),
            self.in_any_case(&[GIT_MODULES], below),
        ];
        let obeyed = self.automata.any(&obeyed);
        let inside = [EMPTY, self.in_any_case(&["", "worktrees/*/"], obeyed)];
        let inside = self.automata.any(&inside);
        let entry = self.in_any_case(&[".git/"], inside);
        self.automata.repeat(self.name, entry)
    }

    /// One of `patterns`, in which `*` is part of a name, and then `rest`.
    fn in_any_case(&mut self, patterns: &[&str], rest: Language) -> Language {
        let automata = &mut *self.automata;
        let one = |pattern: &&str| {
            pattern
                .bytes()
                .rev()
                .fold(rest, |rest, letter| match letter {
                    b'*' => automata.run(|byte| byte != b'/', rest),
                    _ => automata.text_in_any_case(&[letter], rest),
                })
        };
        let patterns: Vec<Language> = patterns.iter().map(one).collect();
        automata.any(&patterns)
    }
}
