//! Finding each file's patch among other text, and reading its header.

use toolbox_common::{Result, lossy};

use super::body::{Body, Format};
use super::hunk::Hunk;

/// What a patch says about the old or the new file.
#[derive(Default)]
pub struct Version {
    pub name: Option<Vec<u8>>,
    /// What follows the name.
    pub time: Vec<u8>,
    pub is_absent: bool,
    pub mode: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Move {
    Rename,
    Copy,
}

/// The patch for one file.
#[derive(Default)]
pub struct FilePatch<'a> {
    pub versions: [Version; 2],
    /// The name on an `Index:` line.
    pub index: Option<Vec<u8>>,
    pub moves: Option<Move>,
    pub is_git: bool,
    pub is_binary: bool,
    /// The text since the patch before, and the number of the line after it.
    pub leading: (&'a [&'a [u8]], usize),
    pub indent: usize,
    pub has_carriage_returns: bool,
    pub hunks: Vec<Hunk>,
}

impl FilePatch<'_> {
    pub fn reverse(&mut self) {
        self.versions.reverse();
        self.hunks.iter_mut().for_each(Hunk::reverse);
    }

    /// Takes note of a line before the first hunk. True if it is git's, and means a change by itself.
    fn read_header(&mut self, line: &[u8], previous: &[u8]) -> bool {
        let after = |prefix: &str| line.strip_prefix(prefix.as_bytes()).map(<[u8]>::trim_ascii);
        if let Some(text) = after("--- ").or(after("+++ ")).or(after("*** ")) {
            // `---` marks the old file in a unified diff, and the new one in a context diff.
            let is_new = line[0] == b'+' || line[0] == b'-' && previous.starts_with(b"*** ");
            read_version(&mut self.versions[usize::from(is_new)], text);
            self.has_carriage_returns = line.ends_with(b"\r\n");
        } else if let Some(name) = after("Index:") {
            self.index = Some(name.to_vec());
        } else if let Some(names) = after("diff --git ") {
            *self = FilePatch {
                is_git: true,
                ..FilePatch::default()
            };
            (self.versions[0].name, self.versions[1].name) = git_names(names).unzip();
        } else if self.is_git {
            return self.read_git_header(&lossy(line.trim_ascii_end()));
        }
        false
    }

    fn read_git_header(&mut self, line: &str) -> bool {
        for (prefix, side) in [
            ("old mode ", 0),
            ("deleted file mode ", 0),
            ("new mode ", 1),
            ("new file mode ", 1),
        ] {
            if let Some(mode) = line.strip_prefix(prefix) {
                self.versions[side].mode = u32::from_str_radix(mode, 8).ok();
                self.versions[1 - side].is_absent |= prefix.contains("file");
                return true;
            }
        }
        if line.starts_with("rename from ") {
            self.moves = Some(Move::Rename);
        } else if line.starts_with("copy from ") {
            self.moves = Some(Move::Copy);
        } else if line == "GIT binary patch" || line.starts_with("Binary files ") {
            self.is_binary = true;
        } else {
            return false;
        }
        true
    }
}

/// Takes a name in C's quotes, and returns it with what follows.
fn unquote(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let (mut rest, mut name) = (text.strip_prefix(b"\"")?, Vec::new());
    loop {
        let (byte, length) = match *rest {
            [b'"', ..] => return Some((name, &rest[1..])),
            [
                b'\\',
                high @ b'0'..=b'3',
                middle @ b'0'..=b'7',
                low @ b'0'..=b'7',
                ..,
            ] => ((high & 7) << 6 | (middle & 7) << 3 | low & 7, 4),
            [b'\\', letter, ..] => (
                b"abtnvfr"
                    .iter()
                    .position(|&known| known == letter)
                    .map_or(letter, |at| at as u8 + 7),
                2,
            ),
            _ => (*rest.first()?, 1),
        };
        name.push(byte);
        rest = &rest[length..];
    }
}

fn read_version(version: &mut Version, text: &[u8]) {
    let (name, time) = unquote(text).unwrap_or_else(|| {
        let end = memchr::memchr(b'\t', text).or(memchr::memchr(b' ', text));
        // git ends a name that has spaces with a tab, which trimming has taken.
        let end = end
            .filter(|_| version.name.as_deref() != Some(text))
            .unwrap_or(text.len());
        (text[..end].to_vec(), &text[end..])
    });
    version.time = time.to_vec();
    version.is_absent |= name == b"/dev/null" || is_epoch(&lossy(time));
    if name != b"/dev/null" {
        version.name = Some(name);
    }
}

/// Is this the time zero, by which `diff -N` marks an absent file?
fn is_epoch(time: &str) -> bool {
    let parts: Vec<i32> = time
        .split(|letter: char| !letter.is_ascii_digit())
        .filter_map(|part| part.parse().ok())
        .collect();
    let ([year, month, day, hour, minute, second, 0, zone]
    | [year, month, day, hour, minute, second, zone]) = parts[..]
    else {
        return time.trim() == "Thu Jan  1 00:00:00 1970";
    };
    let east = i64::from(zone / 100 * 60 + zone % 100) * if time.contains(" -") { -60 } else { 60 };
    pinfold_posix::time::Zone::utc().moment([year, month, day, hour, minute, second]) == east
}

fn git_names(text: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let (old, rest) = unquote(text).or_else(|| {
        let spaces = || memchr::memchr_iter(b' ', text);
        let starts_name = |&at: &usize| matches!(text[at + 1..], [b'b', b'/', ..] | [b'"', ..]);
        let at = spaces()
            .find(starts_name)
            .or(spaces().find(|&at| at == text.len() / 2))
            .or(spaces().next())?;
        Some((text[..at].to_vec(), &text[at..]))
    })?;
    let rest = rest.trim_ascii_start();
    Some((
        old,
        unquote(rest).map_or_else(|| rest.to_vec(), |(name, _)| name),
    ))
}

/// Reads the next file's patch from the line `at` on, and moves `at` past it.
pub fn next<'a>(
    lines: &'a [&'a [u8]],
    at: &mut usize,
    keeps_carriage_returns: bool,
) -> Result<Option<FilePatch<'a>>> {
    let start = *at;
    let (mut patch, mut is_change) = (FilePatch::default(), false);
    let mut previous: &[u8] = &[];
    while let Some(whole) = lines.get(*at) {
        let indent = whole
            .iter()
            .take_while(|byte| matches!(byte, b' ' | b'\t'))
            .count();
        let line = &whole[indent..];
        if is_change && line.starts_with(b"diff --git ") {
            break;
        }
        let following = lines
            .get(*at + 1)
            .and_then(|line| line.get(indent..))
            .unwrap_or_default();
        if let Some(format) = Format::of(line, following) {
            patch.leading = (&lines[start..*at], *at + 1);
            patch.indent = indent;
            patch.has_carriage_returns &= !keeps_carriage_returns;
            patch.hunks = Body {
                lines,
                at,
                indent,
                strips_carriage_returns: patch.has_carriage_returns,
            }
            .hunks(format)?;
            return Ok(Some(patch));
        }
        is_change |= patch.read_header(line, std::mem::replace(&mut previous, line));
        *at += 1;
    }
    patch.leading = (&lines[start..*at], *at);
    Ok(is_change.then_some(patch))
}
