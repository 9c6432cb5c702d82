//! Path patterns. Paths here are bytes with no leading `/`; the empty path is the root.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::glob::{self, Name, Token};
use crate::text::{composed, lookalike};
use crate::{Places, Verdict, disk};

/// A pattern without braces. It covers what it matches, and all below that.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PathPattern {
    /// Where it starts.
    pub anchor: Anchor,
    /// What it matches from there.
    pub segments: Vec<Segment>,
}

/// Where a pattern starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Anchor {
    /// From the workspace's root.
    Workspace,
    /// At any depth: the segments start with [`Segment::Deep`]. It grants only in the workspace,
    /// but also restricts what other rules open outside it.
    Anywhere,
    /// From the file system's root.
    Root,
}

/// A part of a pattern between two `/`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Segment {
    /// One name.
    Name(Name),
    /// `**`: any number of names.
    Deep,
}

impl PathPattern {
    /// What a bare `Read` or `Edit` covers.
    pub const WORKSPACE: PathPattern = PathPattern {
        anchor: Anchor::Workspace,
        segments: Vec::new(),
    };

    pub(crate) fn parse(
        text: &str,
        verdict: Verdict,
        places: &Places,
    ) -> Result<Vec<PathPattern>, String> {
        check_spelling(text)?;
        let text = composed(text.as_bytes());
        let text = String::from_utf8_lossy(&text);
        let mut patterns = Vec::new();
        let mut texts = glob::alternatives(&text)?;
        // `app/[id]` and `{{name}}` are also names of real folders, which a deny must not miss.
        let (as_patterns, home) = (texts.len(), OnceCell::new());
        if verdict != Verdict::Allow {
            texts.extend(glob::literal_readings(&text));
        }
        for (place, text) in texts.iter().enumerate() {
            let pattern = match PathPattern::parse_one(text, verdict, places, &home) {
                Ok(Some(pattern)) if place < as_patterns || !patterns.contains(&pattern) => pattern,
                Err(why) if place < as_patterns => return Err(why),
                _ => continue,
            };
            // A deny through a link holds at the real place too. An allow must not follow one:
            // a tool could have made it.
            let real = (verdict != Verdict::Allow)
                .then(|| pattern.through_links())
                .flatten();
            patterns.push(pattern);
            patterns.extend(real);
        }
        Ok(patterns)
    }

    /// The leading names that hold no wildcard.
    pub fn literal_names(&self) -> impl Iterator<Item = &[u8]> {
        self.segments.iter().map_while(|segment| match segment {
            Segment::Name(name) => name.as_literal(),
            Segment::Deep => None,
        })
    }

    /// What it matches where `folder` is the workspace, as patterns for any other workspace.
    pub(crate) fn below(&self, folder: &Path) -> Vec<PathPattern> {
        let rooted = PathPattern {
            anchor: Anchor::Root,
            segments: literal_segments(folder)
                .chain(self.segments.clone())
                .collect(),
        };
        match self.anchor {
            Anchor::Workspace => vec![rooted],
            Anchor::Anywhere => vec![self.clone(), rooted],
            Anchor::Root => vec![self.clone()],
        }
    }

    /// The same in folded case.
    pub fn folded(&self) -> PathPattern {
        let fold = |segment: &Segment| match segment {
            Segment::Name(name) => Segment::Name(name.folded()),
            Segment::Deep => Segment::Deep,
        };
        PathPattern {
            anchor: self.anchor,
            segments: self.segments.iter().map(fold).collect(),
        }
    }

    /// Whether it matches `path` or a folder above it.
    pub fn covers(&self, path: &[u8]) -> bool {
        let (mut segments, mut rest) = (self.segments.as_slice(), path);
        // Only the last `**` ever needs to take more.
        let mut retry = None;
        loop {
            match segments {
                [] => return true,
                [Segment::Deep, after @ ..] => (segments, rest) = *retry.insert((after, rest)),
                [Segment::Name(pattern), after @ ..] => {
                    let Some((name, below)) = first_name(rest) else {
                        return false;
                    };
                    if pattern.matches(name) {
                        (segments, rest) = (after, below);
                    } else if let Some((after, from)) = retry
                        && let Some((_, below)) = first_name(from)
                    {
                        (segments, rest) = *retry.insert((after, below));
                    } else {
                        return false;
                    }
                }
            }
        }
    }

    /// Whether it matches `path` itself.
    pub(crate) fn matches(&self, path: &[u8]) -> bool {
        matches_whole(&self.segments, path)
    }

    /// Whether it can match something strictly below `folder`. `deep` is the answer for a folder
    /// that only a `**` reaches.
    pub(crate) fn reaches_below(&self, mut folder: &[u8], deep: bool) -> bool {
        for segment in &self.segments {
            match (segment, first_name(folder)) {
                (_, None) => return true,
                (Segment::Deep, _) => return deep,
                (Segment::Name(pattern), Some((name, below))) if pattern.matches(name) => {
                    folder = below
                }
                _ => return false,
            }
        }
        false
    }

    /// Whether one of its names, other than the last, can stand for `folder` itself.
    pub(crate) fn passes_through(&self, folder: &[u8]) -> bool {
        let is_name = |segment: Option<&Segment>| matches!(segment, Some(Segment::Name(_)));
        let ends_at_folder = |length: usize| {
            let start = self.segments.get(..length).unwrap_or_default();
            is_name(start.last()) && matches_whole(start, folder)
        };
        let is_anchored = self.anchor != Anchor::Anywhere;
        (is_anchored && self.reaches_below(folder, false))
            || (1..self.segments.len()).any(ends_at_folder)
    }

    /// `None` for `~/` where there is no home.
    fn parse_one(
        text: &str,
        verdict: Verdict,
        places: &Places,
        real_home: &OnceCell<PathBuf>,
    ) -> Result<Option<PathPattern>, String> {
        let mut segments = Vec::new();
        let (anchor, rest) = if let Some(rest) = text.strip_prefix("//") {
            (Anchor::Root, rest)
        } else if let Some(rest) = text.strip_prefix("~/").or((text == "~").then_some("")) {
            let Some(home) = &places.home else {
                return Ok(None);
            };
            segments.extend(literal_segments(
                real_home.get_or_init(|| disk::resolved(home)),
            ));
            (Anchor::Root, rest)
        } else if text.starts_with('/') || text.starts_with("./") || text == "." {
            (Anchor::Workspace, text)
        } else if text.is_empty() {
            return Err("the pattern is empty".to_owned());
        } else if verdict == Verdict::Allow && text.contains('/') && !text.starts_with("**/") {
            (Anchor::Workspace, text)
        } else {
            segments.push(Segment::Deep);
            (Anchor::Anywhere, text)
        };
        let mut rest = rest.chars();
        while !rest.as_str().is_empty() {
            let name = Name::parse(&mut rest)?;
            match (name.0.as_slice(), name.as_literal()) {
                ([], _) | (_, Some(b".")) => {}
                (_, Some(b"..")) => {
                    return Err(
                        "`..` can never match, since paths are resolved first; name a \
                                place outside the workspace as `//abs/path` or `~/path`"
                            .to_owned(),
                    );
                }
                ([Token::Any, Token::Any], _) if segments.last() == Some(&Segment::Deep) => {}
                ([Token::Any, Token::Any], _) => segments.push(Segment::Deep),
                _ => segments.push(Segment::Name(name)),
            }
        }
        // `src/**` is all that is in `src`. An allow covers `src` too, so that it can be made.
        if segments.pop_if(|last| *last == Segment::Deep).is_some() {
            let any = Segment::Name(Name(vec![Token::Any]));
            if segments
                .last()
                .is_some_and(|last| verdict != Verdict::Allow || *last == any)
            {
                segments.push(any);
            } else if anchor == Anchor::Anywhere && segments.is_empty() {
                segments.push(Segment::Deep);
            }
        }
        Ok(Some(PathPattern { anchor, segments }))
    }

    fn through_links(&self) -> Option<PathPattern> {
        if self.anchor != Anchor::Root {
            return None;
        }
        let written: PathBuf = self.literal_names().map(OsStr::from_bytes).collect();
        let trail = disk::trail(Path::new("/"), &written);
        let rest = self
            .segments
            .iter()
            .skip(self.literal_names().count())
            .cloned();
        (!trail.links.is_empty()).then(|| PathPattern {
            anchor: Anchor::Root,
            segments: literal_segments(&trail.end).chain(rest).collect(),
        })
    }
}

/// Whether the segments match all of `path`, by tracking each count of its names that they can take.
fn matches_whole(segments: &[Segment], path: &[u8]) -> bool {
    let names: Vec<&[u8]> = path.split(|&byte| byte == b'/').collect();
    let mut taken = vec![0];
    for segment in segments {
        taken = match (segment, taken.first()) {
            (_, None) => return false,
            (Segment::Deep, Some(&fewest)) => (fewest..=names.len()).collect(),
            (Segment::Name(pattern), _) => (taken.iter())
                .filter(|&&count| names.get(count).is_some_and(|name| pattern.matches(name)))
                .map(|count| count + 1)
                .collect(),
        };
    }
    taken.last() == Some(&names.len())
}

fn literal_segments(absolute: &Path) -> impl Iterator<Item = Segment> {
    absolute
        .iter()
        .skip(1)
        .map(|name| Segment::Name(Name::literal(&composed(name.as_bytes()))))
}

/// The first name of a path, and the rest.
pub(crate) fn first_name(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut parts = path.splitn(2, |&byte| byte == b'/');
    let name = parts.next().filter(|name| !name.is_empty())?;
    Some((name, parts.next().unwrap_or_default()))
}

/// Refuses what would load and then match nothing that its author meant.
fn check_spelling(text: &str) -> Result<(), String> {
    if text.starts_with(['"', '\'']) {
        return Err(
            "quotes would be part of the name; leave them out, even around spaces".to_owned(),
        );
    }
    if text.starts_with("$HOME")
        || text.starts_with("${")
        || text.starts_with("$TMPDIR")
        || text.starts_with("$PWD")
    {
        return Err(
            "variables are not expanded; write `~/` for home and `./` for the workspace".to_owned(),
        );
    }
    let mut later = text.split(',').skip(1).map(str::trim_start);
    if !text.contains(['{', '\\']) && later.any(|it| it.starts_with(['*', '.', '~'])) {
        return Err("it holds several patterns; give each its own rule, or write `\\,` for a comma in a name".to_owned());
    }
    if text.ends_with(":*") {
        return Err("`:*` is for commands; a folder's name already covers all below it".to_owned());
    }
    if text.contains("\\**") || text.contains(['\n', '\t', '\r', '\x08', '\x0c']) {
        return Err(glob::BACKSLASH.to_owned());
    }
    let mut previous = None;
    for character in text.chars() {
        // Inside a name, an apostrophe, a dash or a wide letter may well be meant.
        let may_be_meant = previous.is_some()
            && matches!(character, '\u{2019}' | '\u{2010}'..='\u{2015}' | '\u{2026}' | '\u{3000}' | '\u{ff01}'..='\u{ff5e}');
        if let Some(problem) =
            lookalike(character).filter(|_| !may_be_meant && previous != Some('\\'))
        {
            return Err(format!(
                "{problem}, or put a backslash before it if it is meant"
            ));
        }
        previous = Some(character);
    }
    Ok(())
}
