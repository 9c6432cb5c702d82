//! The built-in lists of names in `data/`. They never reach into installed dependencies.

use std::borrow::Cow;
use std::sync::LazyLock;

use super::index::Index;
use crate::rule::glob::{self, Name};
use crate::rule::path::{Anchor, PathPattern, Segment};

/// What `{b}` stands for in a pattern.
const BACKUP_ENDINGS: &str = "{,~,.bak,.backup,.old,.orig,.save}";

/// The files that are secret under every policy.
pub static SECRETS: LazyLock<Catalog> =
    LazyLock::new(|| Catalog::new(include_str!("../../data/secrets.txt")));
/// The paths that programs outside the sandbox obey.
pub static PROTECTED: LazyLock<Catalog> =
    LazyLock::new(|| Catalog::new(include_str!("../../data/protected.txt")));
/// The folders of installed packages.
pub static DEPENDENCIES: LazyLock<Catalog> =
    LazyLock::new(|| Catalog::new(include_str!("../../data/dependencies.txt")));

/// One list. Its patterns are in lower case, and so are the paths that it is asked about.
pub struct Catalog {
    /// In the order of the file.
    pub entries: Vec<Entry>,
    index: Index,
}

/// One pattern of a list.
pub struct Entry {
    /// The first field of its line.
    pub kind: &'static str,
    /// What it matches.
    pub pattern: PathPattern,
    /// It covers all below what it matches.
    pub is_folder: bool,
    /// Why it is listed.
    pub reason: &'static str,
}

impl Catalog {
    fn new(text: &'static str) -> Catalog {
        let mut entries = Vec::new();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let mut fields = line.split(" | ");
            let (Some(kind), Some(patterns), Some(reason)) =
                (fields.next(), fields.next(), fields.next())
            else {
                continue;
            };
            let patterns = patterns.replace("{b}", BACKUP_ENDINGS).to_ascii_lowercase();
            for pattern in patterns.split(' ').flat_map(glob::alternatives).flatten() {
                let (mut rest, mut segments) = (pattern.chars(), vec![Segment::Deep]);
                while !rest.as_str().is_empty() {
                    segments.extend(Name::parse(&mut rest).map(Segment::Name));
                }
                let anchor = Anchor::Anywhere;
                entries.push(Entry {
                    kind,
                    pattern: PathPattern { anchor, segments },
                    is_folder: pattern.ends_with('/'),
                    reason,
                });
            }
        }
        let index = Index::new(entries.iter().map(|entry| &entry.pattern));
        Catalog { entries, index }
    }

    /// The first entry that matches a path and passes `wanted`, with its number.
    pub(super) fn find(
        &'static self,
        path: &[u8],
        wanted: impl Fn(&Entry) -> bool,
    ) -> Option<(usize, &'static Entry)> {
        let path = lowercase(path);
        let found = self.first(&path, &wanted)?;
        // What is in a dependency folder has only the marks of the folders above that.
        match dependency_folder(&path) {
            Some(folder) => self.first(folder, &|entry| entry.is_folder && wanted(entry)),
            None => Some(found),
        }
    }

    /// Whether a pattern names `folder` on its way to something below it.
    pub(super) fn passes_through(&self, folder: &[u8]) -> bool {
        let folder = lowercase(folder);
        let mut longer = self
            .entries
            .iter()
            .filter(|it| it.pattern.segments.len() > 2);
        dependency_folder(&folder).is_none() && longer.any(|it| it.pattern.passes_through(&folder))
    }

    fn first(&self, path: &[u8], wanted: &dyn Fn(&Entry) -> bool) -> Option<(usize, &Entry)> {
        let mut first: Option<(usize, &Entry)> = None;
        self.index.candidates(path, |id| {
            if let Some(entry) = self.entries.get(id)
                && first.is_none_or(|(earlier, _)| id < earlier)
                && entry.pattern.covers(path)
                && (entry.is_folder || entry.pattern.matches(path))
                && wanted(entry)
            {
                first = Some((id, entry));
            }
        });
        first
    }
}

/// The outermost dependency folder that `path` is strictly below.
fn dependency_folder(path: &[u8]) -> Option<&[u8]> {
    let mut folders = (0..path.len()).filter(|&end| path.get(end) == Some(&b'/'));
    folders.find_map(|end| path.get(..end).filter(|folder| is_dependency(folder)))
}

/// Whether this is a folder of installed packages, or below one.
pub(super) fn is_dependency(folder: &[u8]) -> bool {
    DEPENDENCIES.first(&lowercase(folder), &|_| true).is_some()
}

fn lowercase(path: &[u8]) -> Cow<'_, [u8]> {
    match path.iter().any(u8::is_ascii_uppercase) {
        true => path.to_ascii_lowercase().into(),
        false => path.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_lists_is_read_whole() {
        for (text, kinds) in [
            (
                include_str!("../../data/secrets.txt"),
                &["sample", "always", "dotenv", "armor", "key", "settings"][..],
            ),
            (
                include_str!("../../data/protected.txt"),
                &["settings", "instructions"],
            ),
            (include_str!("../../data/dependencies.txt"), &["folder"]),
        ] {
            for line in text
                .lines()
                .filter(|it| !it.is_empty() && !it.starts_with('#'))
            {
                let fields: Vec<_> = line.split(" | ").collect();
                assert!(fields.len() == 3 && kinds.contains(&fields[0]), "{line}");
                for pattern in fields[1].split(' ') {
                    for pattern in glob::alternatives(pattern).unwrap() {
                        let names = pattern.split_terminator('/');
                        for name in names {
                            assert!(
                                !Name::parse(&mut name.chars()).unwrap().0.is_empty(),
                                "{line}"
                            );
                        }
                    }
                }
            }
        }
    }
}
