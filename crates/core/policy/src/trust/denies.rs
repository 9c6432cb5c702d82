//! The denies of a `pinfold.toml` that is not the policy in force, and of all that it extends. They can only take rights
//! away, and no message quotes a file that it names, which could be a secret.

use std::path::{Path, PathBuf};

use super::FILE;
use super::pin::Pin;
use crate::disk::{self, Chooser};
use crate::document::{MAX_FILE_BYTES, Restrictions, decode};
use crate::rule::Scope;
use crate::text::shortened;
use crate::{Document, Error, Layer, Places, Rule, Verdict, claude};

/// Every run reads a file that was never trusted, so it is held to less than a policy.
const MAX_UNTRUSTED_BYTES: u64 = 64 << 10;
const MAX_FILES: usize = 64;

pub(super) struct Denies<'a> {
    /// Those of the file's own folder.
    places: &'a Places,
    workspace: &'a Path,
    /// With one, a deny that cannot be read stops the run.
    pin: Option<&'a Pin>,
    rules: Vec<Rule>,
    patterns_left: usize,
    seen: Vec<PathBuf>,
    problem: Option<String>,
}

impl<'a> Denies<'a> {
    pub(super) fn new(places: &'a Places, workspace: &'a Path, pin: Option<&'a Pin>) -> Denies<'a> {
        Denies {
            places,
            workspace,
            pin,
            rules: Vec::new(),
            patterns_left: if pin.is_some() {
                usize::MAX
            } else {
                Restrictions::MAX_UNTRUSTED_PATTERNS
            },
            seen: Vec::new(),
            problem: None,
        }
    }

    /// A file beside this `pinfold.toml`, as seen from the workspace.
    pub(super) fn name_of(&self, file: &str) -> String {
        let folder = &self.places.workspace;
        let way = match self.workspace.strip_prefix(folder) {
            Ok(below) => below.iter().map(|_| "..").collect(),
            Err(_) => folder
                .strip_prefix(self.workspace)
                .unwrap_or(folder)
                .to_owned(),
        };
        way.join(file).to_string_lossy().into_owned()
    }

    pub(super) fn read_current(&mut self) -> Result<(), Error> {
        self.read(&self.name_of(FILE), &self.places.workspace.join(FILE))
    }

    pub(super) fn read_pinned(&mut self, pin: &Pin) -> Result<(), Error> {
        for pinned in &pin.documents {
            match &pinned.path {
                Some(path) => {
                    // Under a name of its own, so that no exemption in the new version reaches it.
                    let name = format!("{} as trusted", self.name_of(&pinned.name));
                    self.add(&name, path, &pinned.text, true)?;
                }
                None => self.preset(&pinned.name),
            }
        }
        Ok(())
    }

    fn read(&mut self, name: &str, path: &Path) -> Result<(), Error> {
        let (is_top, real) = (self.seen.is_empty(), disk::resolved(path));
        if self.seen.contains(&real) {
            return Ok(());
        }
        let is_inside = is_top || real.starts_with(&self.places.workspace);
        let bytes = match self.pin.is_some() {
            _ if self.seen.len() >= MAX_FILES => {
                Err(format!("it is not among the first {MAX_FILES} files"))
            }
            true => disk::read(path, Chooser::Policy, MAX_FILE_BYTES).map_err(|it| it.to_string()),
            false if is_inside => disk::read(path, Chooser::Repository, MAX_UNTRUSTED_BYTES)
                .map_err(|it| it.to_string()),
            false => Err("it is outside the policy's folder".to_owned()),
        };
        // Through a link, even the top file could be a secret.
        let may_quote = is_top && real == path;
        self.seen.push(real);
        let text = bytes.and_then(|it| decode(name, &it).map_err(|it| it.message().to_owned()));
        let extends = match text {
            Ok(text) => self.add(name, path, &text, may_quote)?,
            Err(why) => {
                let problem = format!("{}: {why}", shortened(name));
                let is_new = |pin: &Pin| {
                    pin.documents
                        .iter()
                        .all(|it| it.path.as_deref() != Some(path))
                };
                if self.pin.is_some_and(is_new) {
                    return Err(Error::new(format!("cannot read the denies in {problem}")));
                }
                self.problem.get_or_insert(problem);
                return Ok(());
            }
        };
        for target in extends.iter().take(MAX_FILES) {
            if target.starts_with("builtin:") {
                self.preset(target);
            } else if let Ok(written) = self.places.expand_home(target) {
                let name = Path::new(name).with_file_name("").join(&written);
                self.read(
                    &name.to_string_lossy(),
                    &path.with_file_name("").join(written),
                )?;
            }
        }
        Ok(())
    }

    /// Takes one file's denies, and gives what it extends.
    fn add(
        &mut self,
        name: &str,
        path: &Path,
        text: &str,
        may_quote: bool,
    ) -> Result<Vec<String>, Error> {
        let read = match claude::is_settings(path) {
            true => Restrictions::of(
                Document::from_bytes(name, path, text.as_bytes(), self.places),
                &mut self.patterns_left,
            ),
            false => Restrictions::read(name, text, self.places, &mut self.patterns_left),
        };
        self.rules.extend(read.rules);
        if let Some(fault) = read.fault {
            let fault = match fault.origin().filter(|_| !may_quote) {
                Some(origin) => {
                    Error::at(origin, "`pinfold policy check` says what is wrong there")
                }
                None => fault,
            };
            if self.pin.is_some() && read.lost_a_deny {
                return Err(fault);
            }
            self.problem.get_or_insert(fault.to_string());
        }
        Ok(read.extends)
    }

    fn preset(&mut self, name: &str) {
        let documents =
            Document::open_for_use(name, self.places).and_then(|it| it.with_extended(self.places));
        match documents {
            Ok(documents) => {
                for document in documents {
                    if self
                        .rules
                        .iter()
                        .all(|it| *it.origin().file != document.name)
                    {
                        let rules = document.rules.into_iter();
                        self.rules
                            .extend(rules.filter(|it| it.verdict() == Verdict::Deny));
                    }
                }
            }
            Err(error) => drop(self.problem.get_or_insert(error.to_string())),
        }
    }

    /// The rules are listed, since a repository could use them to hide a file from review.
    pub(super) fn effect(&self) -> String {
        let own = self
            .rules
            .iter()
            .filter(|it| !it.origin().file.starts_with("builtin:"));
        let listed: Vec<_> = own
            .map(|it| format!("`{}`", shortened(it.text())))
            .collect();
        match (listed.is_empty(), self.rules.is_empty()) {
            (_, true) => "it is ignored".to_owned(),
            (true, _) => "only the deny rules of its presets apply".to_owned(),
            _ => format!("only its deny rules apply: {}", listed.join(", ")),
        }
    }

    pub(super) fn problem(&self) -> Option<String> {
        (self.problem.as_ref()).map(|it| format!("it could not be read in full: {it}"))
    }

    /// In a layer of their own, so that their exemptions lift nothing else. Paths keep the meaning that they have in
    /// the file's own folder.
    pub(super) fn into_rules(mut self) -> Vec<Rule> {
        let folder = &self.places.workspace;
        for rule in &mut self.rules {
            rule.layer = Layer::Untrusted;
            if let Scope::Paths(patterns) | Scope::Exempt(patterns) = &mut rule.scope
                && folder != self.workspace
            {
                *patterns = patterns.iter().flat_map(|it| it.below(folder)).collect();
            }
        }
        self.rules
    }
}
