//! Which entries a walk leaves out: globs, ignore files, types and hidden names, in that order.

use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};
use toolbox_common::{Result, lossy, warn};
use toolbox_sys::Access;

use crate::failure;
use crate::flags::Flags;

/// A directory's ignore files, strongest first. Git's come last.
const IGNORE_FILES: [&str; 4] = [".rgignore", ".ignore", ".gitignore", ".git/info/exclude"];
const FIRST_OF_GIT: usize = 2;

pub struct Filter {
    globs: Override,
    types: Types,
    /// From `--ignore-file`.
    named: Vec<Gitignore>,
    /// The rules of each directory from the root down to the one being listed.
    directories: Vec<Rules>,
    obeys: [bool; IGNORE_FILES.len()],
    obeys_parents: bool,
    requires_git: bool,
    ignores_case: bool,
    shows_hidden: bool,
    shows_errors: bool,
}

struct Rules {
    files: [Option<Gitignore>; IGNORE_FILES.len()],
    starts_repository: bool,
    is_in_repository: bool,
}

impl Filter {
    pub fn new(flags: &Flags) -> Result<Filter> {
        let obeys_any = !flags.is_on("no-ignore", "ignore")
            && (flags.unrestricted() == 0 || flags.is_on("ignore", "u"));
        let obeys = |kind: &str| {
            obeys_any && !flags.is_on(&format!("no-ignore-{kind}"), &format!("ignore-{kind}"))
        };
        let current = std::env::current_dir()?;
        let mut filter = Filter {
            globs: globs(flags, &current).map_err(failure)?,
            types: match flags.last_of(&["t", "T"]) {
                Some(_) => types(flags)?.build().map_err(failure)?,
                None => Types::empty(),
            },
            named: Vec::new(),
            directories: Vec::new(),
            obeys: [
                obeys("dot"),
                obeys("dot"),
                obeys("vcs"),
                obeys("vcs") && obeys("exclude"),
            ],
            obeys_parents: obeys("parent"),
            requires_git: !flags.is_on("no-require-git", "require-git"),
            ignores_case: flags.is_on(
                "ignore-file-case-insensitive",
                "no-ignore-file-case-insensitive",
            ),
            shows_hidden: flags.is_on(".", "no-hidden")
                || flags.unrestricted() > 1 && !flags.is_on("no-hidden", "u"),
            shows_errors: flags.shows_errors()
                && !flags.is_on("no-ignore-messages", "ignore-messages"),
        };
        if !flags.is_on("no-ignore-files", "ignore-files") {
            let named = flags
                .all(&["ignore-file"])
                .filter_map(|(_, file)| filter.read(&current, toolbox_sys::path(file)));
            filter.named = named.collect();
        }
        Ok(filter)
    }

    /// Starts again, with the rules of the directories above `root`, which is absolute.
    pub fn start_at(&mut self, root: &Path) {
        self.directories.clear();
        for parent in Vec::from_iter(root.ancestors().skip(1)).into_iter().rev() {
            let exists =
                |name: &str| toolbox_sys::access(parent.join(name), Access::Exists).is_ok();
            let obeys_parents = self.obeys_parents;
            self.enter(parent, &|name| {
                (obeys_parents || name == ".git") && exists(name)
            });
        }
    }

    /// Adds the rules of `directory`, which is absolute. `holds` tells whether it has an entry.
    pub fn enter(&mut self, directory: &Path, holds: &dyn Fn(&str) -> bool) {
        let starts_repository = holds(".git") || holds(".jj");
        let is_in_repository = starts_repository
            || self
                .directories
                .last()
                .is_some_and(|above| above.is_in_repository);
        let files = std::array::from_fn(|kind| {
            let name = IGNORE_FILES
                .get(kind)
                .filter(|_| self.obeys.get(kind) == Some(&true))?;
            let file = holds(name.split('/').next()?).then(|| directory.join(name))?;
            // Asking first keeps a file that may not be read from counting as a refusal.
            toolbox_sys::access(&file, Access::Read).ok()?;
            self.read(directory, &file)
        });
        self.directories.push(Rules {
            files,
            starts_repository,
            is_in_repository,
        });
    }

    pub fn leave(&mut self) {
        self.directories.pop();
    }

    /// Whether to leave out an entry of the directory last entered.
    pub fn skips(&self, shown: &Path, absolute: &Path, name: &[u8], is_directory: bool) -> bool {
        if let Some(skips) = verdict(self.globs.matched(shown, is_directory)) {
            return skips;
        }
        let by_rules = (0..IGNORE_FILES.len())
            .find_map(|kind| self.ask(kind, absolute, is_directory))
            .or_else(|| {
                self.named
                    .iter()
                    .rev()
                    .find_map(|rules| verdict(rules.matched(shown, is_directory)))
            });
        match (by_rules, verdict(self.types.matched(shown, is_directory))) {
            (None, None) => !self.shows_hidden && name.starts_with(b"."),
            (by_rules, by_type) => by_rules == Some(true) || by_type == Some(true),
        }
    }

    /// What the nearest ignore file of one kind says, of those that say anything.
    fn ask(&self, kind: usize, path: &Path, is_directory: bool) -> Option<bool> {
        let needs_repository = kind >= FIRST_OF_GIT && self.requires_git;
        for directory in self.directories.iter().rev() {
            if needs_repository && !directory.is_in_repository {
                break;
            }
            let rules = directory.files.get(kind)?.as_ref();
            let answer = rules.and_then(|rules| verdict(rules.matched(path, is_directory)));
            if answer.is_some() || needs_repository && directory.starts_repository {
                return answer;
            }
        }
        None
    }

    fn read(&self, root: &Path, file: &Path) -> Option<Gitignore> {
        let complain = |why: String| {
            if self.shows_errors {
                warn(format_args!("{}: {why}", file.display()));
            }
        };
        let text = std::fs::read(file)
            .map_err(|error| complain(crate::describe(&error)))
            .ok()?;
        let mut builder = GitignoreBuilder::new(root);
        builder.case_insensitive(self.ignores_case).ok()?;
        for (number, line) in (1..).zip(lossy(&text).trim_start_matches('\u{feff}').lines()) {
            if let Err(error) = builder.add_line(None, line) {
                complain(format!("line {number}: {error}"));
            }
        }
        builder
            .build()
            .map_err(|error| complain(error.to_string()))
            .ok()
    }
}

/// Whether a rule leaves the entry out, if one matched.
fn verdict<T>(matched: Match<T>) -> Option<bool> {
    (!matched.is_none()).then(|| matched.is_ignore())
}

fn globs(flags: &Flags, root: &Path) -> Result<Override, ignore::Error> {
    let mut builder = OverrideBuilder::new(root);
    let ignores_case = flags.is_on("glob-case-insensitive", "no-glob-case-insensitive");
    for (key, glob) in flags.all(&["g"]).chain(flags.all(&["iglob"])) {
        builder
            .case_insensitive(ignores_case || key == "iglob")?
            .add(&lossy(glob))?;
    }
    builder.build()
}

pub fn types(flags: &Flags) -> Result<TypesBuilder> {
    let mut builder = TypesBuilder::new();
    builder.add_defaults();
    for (key, value) in flags.all(&["t", "T", "type-add", "type-clear"]) {
        let value = lossy(value.strip_prefix(b"=").unwrap_or(value));
        match key {
            "t" => _ = builder.select(&value),
            "T" => _ = builder.negate(&value),
            "type-clear" => _ = builder.clear(&value),
            _ => builder.add_def(&value).map_err(failure)?,
        }
    }
    Ok(builder)
}
