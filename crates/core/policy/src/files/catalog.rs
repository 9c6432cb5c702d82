//! The built-in lists of names in `data/`. They never reach into installed dependencies.

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use crate::rule::glob::Name;
use crate::rule::path::{Anchor, PathPattern, Segment};

/// What `{b}` stands for in a pattern.
const BACKUP_ENDINGS: &str = ",~,.bak,.backup,.old,.orig,.save";

/// The size of the set of runs that a path is first tested against.
const BITS: usize = 1 << 15;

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
///
/// Every run needs a list, and few paths come near a line of it, so a line is parsed only when one does.
pub struct Catalog {
    lines: Vec<Line>,
    /// For each pattern: four bytes that every path holds in which its first name matches, and its line.
    runs: Vec<(Option<u32>, usize)>,
    /// One bit for the hash of each run.
    used: Vec<u64>,
    /// Some pattern has too little fixed text to have a run.
    has_loose_pattern: bool,
}

struct Line {
    /// Its kind, patterns and reason.
    fields: [&'static str; 3],
    entries: OnceLock<Vec<Entry>>,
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

impl Line {
    fn entries(&self) -> &[Entry] {
        self.entries.get_or_init(|| {
            let ([kind, patterns, reason], mut entries) = (self.fields, Vec::new());
            each_pattern(patterns, |pattern| {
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
            });
            entries
        })
    }
}

impl Catalog {
    fn new(text: &'static str) -> Catalog {
        let (mut lines, mut runs, mut used) = (Vec::new(), Vec::new(), vec![0; BITS / 64]);
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let mut fields = line.split('|').map(str::trim);
            let (Some(kind), Some(patterns), Some(reason)) =
                (fields.next(), fields.next(), fields.next())
            else {
                continue;
            };
            each_pattern(patterns, |pattern| {
                runs.push((run_of(pattern), lines.len()))
            });
            runs.dedup();
            lines.push(Line {
                fields: [kind, patterns, reason],
                entries: OnceLock::new(),
            });
        }
        for bit in runs.iter().filter_map(|(run, _)| run.map(bit)) {
            used.get_mut(bit / 64)
                .into_iter()
                .for_each(|word| *word |= 1 << (bit % 64));
        }
        let has_loose_pattern = runs.iter().any(|(run, _)| run.is_none());
        Catalog {
            lines,
            runs,
            used,
            has_loose_pattern,
        }
    }

    /// In the order of the file.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.lines.iter().flat_map(Line::entries)
    }

    /// The reason on the line with this number.
    pub(crate) fn reason(&self, line: usize) -> Option<&'static str> {
        self.lines.get(line).map(
            |Line {
                 fields: [.., reason],
                 ..
             }| *reason,
        )
    }

    /// The first entry that matches a path and passes `wanted`, with its line's number.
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
        let passes = |(_, it): (_, &Entry)| {
            it.pattern.segments.len() > 2 && it.pattern.passes_through(&folder)
        };
        self.candidates(&folder).any(passes) && dependency_folder(&folder).is_none()
    }

    fn first(&self, path: &[u8], wanted: &dyn Fn(&Entry) -> bool) -> Option<(usize, &Entry)> {
        self.candidates(path).find(|(_, entry)| {
            entry.pattern.covers(path)
                && (entry.is_folder || entry.pattern.matches(path))
                && wanted(entry)
        })
    }

    /// In order, every entry whose first name matches a name in the path, and a few others.
    fn candidates(&self, path: &[u8]) -> impl Iterator<Item = (usize, &Entry)> {
        let (mut lines, mut run) = (Vec::new(), u32::from(b'/'));
        let mut add =
            |wanted| lines.extend(self.runs.iter().filter(|it| it.0 == wanted).map(|it| it.1));
        for &byte in path.iter().chain(b"/") {
            run = run << 8 | u32::from(byte);
            if self
                .used
                .get(bit(run) / 64)
                .is_some_and(|word| word >> (bit(run) % 64) & 1 == 1)
            {
                add(Some(run));
            }
        }
        if self.has_loose_pattern {
            add(None);
        }
        lines.sort_unstable();
        lines.dedup();
        let entries = |line| self.lines.get(line).map_or(&[][..], Line::entries);
        lines
            .into_iter()
            .flat_map(move |line| entries(line).iter().map(move |entry| (line, entry)))
    }
}

fn bit(run: u32) -> usize {
    (run.wrapping_mul(0x9e37_79b9) >> 17) as usize % BITS
}

/// The start of the longest fixed text in a pattern's first name, with a `/` on each side of that name.
fn run_of(pattern: &str) -> Option<u32> {
    let name = pattern.bytes().take_while(|&byte| byte != b'/');
    let (mut longest, mut length, mut run, mut is_in_class) =
        ((3, None), 1, u32::from(b'/'), false);
    for byte in name.chain(*b"/") {
        if is_in_class || matches!(byte, b'*' | b'?' | b'[') {
            (length, is_in_class) = (0, byte == b'[' || (is_in_class && byte != b']'));
            continue;
        }
        length += 1;
        run = if length <= 4 {
            run << 8 | u32::from(byte)
        } else {
            run
        };
        if length > longest.0 {
            longest = (length, Some(run));
        }
    }
    longest.1
}

/// Calls `visit` with each pattern in a line's field, in lower case and with its braces worked out. They do not nest.
fn each_pattern(field: &str, mut visit: impl FnMut(&str)) {
    fn expand(done: &mut String, rest: &str, visit: &mut dyn FnMut(&str)) {
        let (start, rest) = rest.split_once('{').unwrap_or((rest, ""));
        done.push_str(start);
        let Some((choices, rest)) = rest.split_once('}') else {
            done.make_ascii_lowercase();
            return visit(done);
        };
        let length = done.len();
        for choice in if choices == "b" {
            BACKUP_ENDINGS
        } else {
            choices
        }
        .split(',')
        {
            done.truncate(length);
            done.push_str(choice);
            expand(done, rest, visit);
        }
    }
    let mut done = String::new();
    for pattern in field.split(' ') {
        done.clear();
        expand(&mut done, pattern, &mut visit);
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
    use crate::rule::glob::Token;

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
                each_pattern(fields[1], |pattern| {
                    assert!(!pattern.contains(['{', '}', '\\']), "{line}");
                    for name in pattern.split_terminator('/') {
                        assert!(
                            !Name::parse(&mut name.chars()).unwrap().0.is_empty(),
                            "{line}"
                        );
                    }
                });
            }
        }
    }

    #[test]
    fn no_pattern_is_missed_for_its_run() {
        for catalog in [&SECRETS, &PROTECTED, &DEPENDENCIES] {
            for (number, line) in catalog.lines.iter().enumerate() {
                for entry in line.entries() {
                    let names = entry.pattern.segments.iter().map(|segment| match segment {
                        Segment::Deep => b"any".to_vec(),
                        Segment::Name(name) => name.0.iter().flat_map(example).collect(),
                    });
                    let path = names.collect::<Vec<_>>().join(&b'/');
                    let found = catalog.first(&path, &|it| std::ptr::eq(it, entry));
                    assert_eq!(
                        found.map(|it| it.0),
                        Some(number),
                        "{}",
                        path.escape_ascii()
                    );
                }
            }
        }
    }

    fn example(token: &Token) -> Vec<u8> {
        match token {
            Token::Text(text) => text.clone(),
            Token::Any => b"x".to_vec(),
            Token::Class(class) => (b'!'..=b'~').filter(|&it| class.has(it)).take(1).collect(),
        }
    }
}
