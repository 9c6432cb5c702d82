//! File rules as languages. A path is its names, each ended by a `/`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pinfold_policy::view::{
    Anchor, Lock, PathPattern, RuleSet, Scope, Segment, Token, bytes, can_exempt, composed,
};
use pinfold_policy::{Call, Policy, Tool, Verdict};

use super::automata::{Automata, EMPTY, EVERYTHING, Language, NOTHING};
use super::lists::{PROTECTION, SECRECY};
use super::search::{Filter, Question};
use super::{Comparison, Route};

impl Comparison<'_> {
    pub(super) fn files(&mut self) {
        for tool in [Tool::Read, Tool::Edit] {
            for inside in [true, false] {
                for level in [Verdict::Allow, Verdict::Ask] {
                    let mut paths = Paths::new(self.automata, self.new, inside);
                    let [old, new] =
                        [self.old, self.new].map(|policy| paths.filters(policy, tool, level));
                    let (domain, ignored) =
                        (paths.domain(), paths.locked(self.old, self.new, tool));
                    let start = paths.start.clone();
                    // The start is a folder, which is listed and never read.
                    let start_only = if tool == Tool::Read { EMPTY } else { NOTHING };
                    let domain = self.automata.without(domain, start_only);
                    let call = if tool == Tool::Read {
                        Call::Read
                    } else {
                        Call::Edit
                    };
                    self.answer(
                        &Question {
                            domain,
                            ignored,
                            old,
                            new,
                        },
                        Route::Direct,
                        "files",
                        |text| call(path(&start, text)),
                    );
                }
            }
        }
        self.approvals();
        if self.new.native().enabled && self.can_start_program() {
            self.system_folders();
        }
    }

    /// A protected path that the rules no longer refuse is one that a person can be asked for.
    fn approvals(&mut self) {
        for inside in [true, false] {
            let mut paths = Paths::new(self.automata, self.new, inside);
            let [old, new] = [self.old, self.new].map(|policy| {
                let layers = policy.layers();
                let mut filters: Vec<Filter> = layers
                    .map(|it| paths.filter(it, Tool::Edit, Verdict::Ask))
                    .collect();
                let mut restrictions = paths.marked(policy, &SECRECY);
                restrictions.push(paths.protected(policy));
                filters.push(Filter {
                    grants: vec![EVERYTHING],
                    restrictions,
                });
                filters
            });
            let (domain, ignored) = (paths.domain(), paths.locked(self.old, self.new, Tool::Edit));
            let (start, question) = (
                paths.start,
                Question {
                    domain,
                    ignored,
                    old,
                    new,
                },
            );
            self.answer(&question, Route::Approval, "files", |text| {
                Call::Edit(path(&start, text))
            });
        }
    }

    /// Native programs read these with no allow rule, so lifting a deny is enough.
    fn system_folders(&mut self) {
        for level in [Verdict::Allow, Verdict::Ask] {
            let mut paths = Paths::new(self.automata, self.new, false);
            let [old, new] = [self.old, self.new].map(|policy| {
                let one = |layer: &RuleSet| {
                    let places = (0..)
                        .zip(&layer.rules)
                        .filter(|(_, it)| it.tool() == Tool::Read && it.verdict() > level);
                    let restrictions = places
                        .map(|(place, _)| paths.rule(layer, place, false))
                        .collect();
                    Filter {
                        grants: vec![EVERYTHING],
                        restrictions,
                    }
                };
                let mut filters: Vec<Filter> = policy.layers().map(one).collect();
                filters.push(Filter {
                    grants: vec![EVERYTHING],
                    restrictions: paths.marked(policy, &SECRECY),
                });
                filters
            });
            let (domain, ignored) = (paths.domain(), paths.locked(self.old, self.new, Tool::Read));
            let folders = self.baseline.system_paths.iter();
            let folders: Vec<Language> = folders
                .map(|it| self.automata.text(&ended(bytes(it)), EVERYTHING))
                .collect();
            let folders = self.automata.any(&folders);
            let domain = self.automata.all(&[domain, folders]);
            self.answer(
                &Question {
                    domain,
                    ignored,
                    old,
                    new,
                },
                Route::SystemFolder,
                "files",
                |text| Call::Read(path(Path::new("/"), text)),
            );
        }
    }
}

pub(super) fn path(start: &Path, text: &[u8]) -> PathBuf {
    start
        .components()
        .chain(Path::new(OsStr::from_bytes(text)).components())
        .collect()
}

fn ended(path: &[u8]) -> Vec<u8> {
    if path.is_empty() {
        Vec::new()
    } else {
        [&*composed(path), b"/"].concat()
    }
}

/// Makes languages of paths: either relative ones inside the workspace, or absolute ones outside.
pub(super) struct Paths<'a> {
    pub(super) automata: &'a mut Automata,
    workspace: Vec<u8>,
    pub(super) inside: bool,
    /// The folder that its paths start from.
    pub(super) start: PathBuf,
    /// One name, with its `/`.
    pub(super) name: Language,
}

impl<'a> Paths<'a> {
    pub(super) fn new(automata: &'a mut Automata, policy: &Policy, inside: bool) -> Paths<'a> {
        let end = automata.text(b"/", EMPTY);
        let name = automata.run(|byte| byte != b'/', end);
        Paths {
            automata,
            workspace: ended(bytes(policy.workspace())),
            inside,
            start: if inside {
                policy.workspace()
            } else {
                Path::new("/")
            }
            .to_owned(),
            name,
        }
    }

    /// Every resolved path.
    pub(super) fn domain(&mut self) -> Language {
        let automata = &mut *self.automata;
        let end = automata.text(b"/", EMPTY);
        let name = automata.run(|byte| byte != b'/' && byte != 0, end);
        let special = ["/", "./", "../"].map(|it| automata.text(it.as_bytes(), EMPTY));
        let special = automata.any(&special);
        let name = automata.without(name, special);
        let all = automata.repeat(name, EMPTY);
        let workspace = if self.inside {
            NOTHING
        } else {
            automata.text(&self.workspace, EVERYTHING)
        };
        automata.without(all, workspace)
    }

    fn rooted(&mut self, absolute: Language) -> Language {
        if self.inside {
            self.automata.after(absolute, &self.workspace)
        } else {
            absolute
        }
    }

    fn filters(&mut self, policy: &Policy, tool: Tool, level: Verdict) -> Vec<Filter> {
        let mut filters: Vec<Filter> = policy
            .layers()
            .map(|layer| self.filter(layer, tool, level))
            .collect();
        let mut restrictions = self.marked(policy, &SECRECY);
        if tool == Tool::Edit {
            restrictions.push(self.protected(policy));
            restrictions.extend(self.marked(policy, &PROTECTION));
        }
        filters.push(Filter {
            grants: vec![EVERYTHING],
            restrictions,
        });
        filters
    }

    fn filter(&mut self, layer: &RuleSet, tool: Tool, level: Verdict) -> Filter {
        let is_open = layer.inherited.contains(&tool) || (self.inside && layer.default <= level);
        let mut filter = Filter {
            grants: Vec::from_iter(is_open.then_some(EVERYTHING)),
            restrictions: Vec::new(),
        };
        for (place, rule) in layer
            .rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| rule.is_for_files())
        {
            let for_reading = rule.tool() == Tool::Read;
            if rule.verdict() > level && (for_reading || tool == Tool::Edit) {
                filter.restrictions.push(self.rule(layer, place, true));
            } else if rule.verdict() <= level && (!for_reading || tool == Tool::Read) && !is_open {
                filter.grants.push(self.rule(layer, place, false));
            }
        }
        filter.grants.retain(|&it| it != NOTHING);
        filter.restrictions.retain(|&it| it != NOTHING);
        filter
    }

    /// The rule at `place`, less its exemptions. With `strays`, a pattern at any depth also
    /// matches outside the workspace.
    fn rule(&mut self, layer: &RuleSet, place: usize, strays: bool) -> Language {
        let Some([rule, later @ ..]) = layer.rules.get(place..) else {
            return NOTHING;
        };
        let covered = match rule.scope() {
            Scope::Paths(patterns) => self.patterns(patterns, strays),
            Scope::Bare if self.inside => EVERYTHING,
            _ => return NOTHING,
        };
        let mut exempt = Vec::new();
        for other in later {
            if let Scope::Exempt(patterns) = other.scope()
                && can_exempt(other, rule)
            {
                exempt.push(self.patterns(patterns, true));
            }
        }
        let exempt = self.automata.any(&exempt);
        self.automata.without(covered, exempt)
    }

    pub(super) fn patterns(&mut self, patterns: &[PathPattern], strays: bool) -> Language {
        let one = |pattern: &PathPattern| match pattern.anchor {
            Anchor::Root => {
                let absolute = self.segments(&pattern.segments);
                self.rooted(absolute)
            }
            Anchor::Anywhere if strays => self.segments(&pattern.segments),
            _ if self.inside => self.segments(&pattern.segments),
            _ => NOTHING,
        };
        let patterns: Vec<Language> = patterns.iter().map(one).collect();
        self.automata.any(&patterns)
    }

    fn segments(&mut self, segments: &[Segment]) -> Language {
        let before = |rest, segment: &Segment| match segment {
            Segment::Deep => self.automata.repeat(self.name, rest),
            Segment::Name(name) => {
                let end = self.automata.text(b"/", rest);
                name.0
                    .iter()
                    .rev()
                    .fold(end, |rest, it| self.token(it, rest))
            }
        };
        segments.iter().rev().fold(EVERYTHING, before)
    }

    /// `token`, and then `rest`.
    pub(super) fn token(&mut self, token: &Token, rest: Language) -> Language {
        match token {
            Token::Text(text) => self.automata.text(text, rest),
            Token::Any => self.automata.run(|byte| byte != b'/', rest),
            Token::Class(class) => {
                let one = self.automata.one(|byte| byte != b'/' && class.has(byte));
                self.automata.then(one, rest)
            }
        }
    }

    /// Pinfold's own files. Each policy protects itself, which is no difference in their rights.
    fn locked(&mut self, old: &Policy, new: &Policy, tool: Tool) -> Vec<Language> {
        let editing = tool == Tool::Edit;
        let locks = [old, new].into_iter().flat_map(|policy| {
            if editing {
                policy.locks()
            } else {
                policy.read_locks()
            }
        });
        locks
            .filter(|lock| lock.stands_for.is_none())
            .map(|lock| self.lock(lock, editing))
            .collect()
    }

    pub(super) fn lock(&mut self, lock: &Lock, with_ancestors: bool) -> Language {
        let stop = if with_ancestors { EMPTY } else { NOTHING };
        let last = if lock.is_link() { stop } else { EVERYTHING };
        let absolute = ended(lock.path())
            .split_inclusive(|&byte| byte == b'/')
            .rev()
            .fold(last, |rest, name| {
                let further = self.automata.text(name, rest);
                self.automata.any(&[stop, further])
            });
        self.rooted(absolute)
    }
}
