//! One path's change in git's patch format, with modes, links and binary files.

use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use pinfold_records::journal::{Changes, Shape};
use sha1::{Digest, Sha1};
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag};

use super::listing::{Difference, Listing};
use crate::text::{inert, paint};

const CONTEXT_LINES: usize = 3;

/// After this, a diff is still right but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(2);

const LINK_MODE: u32 = 0o120_000;
const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// Writes a patch that `git apply` takes. For a terminal it is coloured, and has no binary data.
pub fn write_patch(
    changes: &Changes,
    listing: &Listing,
    is_terminal: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    for file in listing.files.iter().filter(|it| it.omission().is_none()) {
        let text = FilePatch::of(changes, file, !is_terminal)?.text;
        match is_terminal {
            true => out.write_all(coloured(&text).as_bytes())?,
            false => out.write_all(&text)?,
        }
    }
    Ok(())
}

fn coloured(patch: &[u8]) -> String {
    let mut is_header = true;
    let mut line = |line: &str| {
        is_header = line.starts_with("diff ") || (is_header && !line.starts_with("@@"));
        let style = match line.as_bytes() {
            _ if is_header => Style::new().bold(),
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            [b'+', ..] => AnsiColor::Green.on_default(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        paint(style, &inert(line)) + "\n"
    };
    String::from_utf8_lossy(patch)
        .split_terminator('\n')
        .map(&mut line)
        .collect()
}

/// The lines that are added and removed.
pub(super) fn count_changed_lines(before: &[u8], after: &[u8]) -> (usize, usize) {
    let changed = diff(&lines(before), &lines(after))
        .into_iter()
        .filter(|it| it.tag() != DiffTag::Equal);
    changed.fold((0, 0), |(added, removed), it| {
        (added + it.new_range().len(), removed + it.old_range().len())
    })
}

/// As git splits them: a carriage return ends none.
fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

fn diff(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + DIFF_TIME),
    )
}

#[derive(Default)]
struct FilePatch {
    text: Vec<u8>,
}

/// A file or link as git sees it. Git knows nothing of folders.
#[derive(PartialEq)]
struct Blob {
    mode: u32,
    bytes: Vec<u8>,
}

impl FilePatch {
    /// Without `binary_data`, a binary file is only said to differ.
    fn of(changes: &Changes, file: &Difference, binary_data: bool) -> io::Result<FilePatch> {
        let old = Blob::of(&file.before, || {
            let mut bytes = Vec::new();
            changes
                .paths
                .get(&file.path)
                .map_or(Ok(()), |it| changes.write_before(it, &mut bytes))?;
            Ok(bytes)
        })?;
        let new = Blob::of(&file.now, || {
            let mut bytes = Vec::new();
            changes.contents(&file.path)?.read_to_end(&mut bytes)?;
            Ok(bytes)
        })?;
        let mut patch = FilePatch::default();
        match (&old, &new) {
            _ if old == new => {}
            (Some(a), Some(b)) if (a.mode == LINK_MODE) != (b.mode == LINK_MODE) => {
                patch.add(&file.path, Some(a), None, binary_data)?;
                patch.add(&file.path, None, Some(b), binary_data)?;
            }
            _ => patch.add(&file.path, old.as_ref(), new.as_ref(), binary_data)?,
        }
        Ok(patch)
    }

    fn add(
        &mut self,
        path: &Path,
        old: Option<&Blob>,
        new: Option<&Blob>,
        binary_data: bool,
    ) -> io::Result<()> {
        let (a, b) = (quoted("a/", path), quoted("b/", path));
        writeln!(self.text, "diff --git {a} {b}")?;
        match (old.map(|it| it.mode), new.map(|it| it.mode)) {
            (None, Some(mode)) => writeln!(self.text, "new file mode {mode:o}")?,
            (Some(mode), None) => writeln!(self.text, "deleted file mode {mode:o}")?,
            (Some(old), Some(new)) if old != new => {
                writeln!(self.text, "old mode {old:o}\nnew mode {new:o}")?
            }
            _ => {}
        }
        let [before, after] = [old, new].map(|blob| blob.map_or(&[][..], |it| &it.bytes));
        if before == after {
            return Ok(());
        }
        let [a, b] =
            [(old, a), (new, b)].map(|(blob, name)| blob.map_or("/dev/null".to_owned(), |_| name));
        if !before.contains(&0) && !after.contains(&0) {
            // The tab tells `patch` where a name with spaces ends.
            let tab = |name: &str| if name.contains(' ') { "\t" } else { "" };
            writeln!(self.text, "--- {a}{}\n+++ {b}{}", tab(&a), tab(&b))?;
            return self.add_hunks(before, after);
        }
        if !binary_data {
            return writeln!(self.text, "Binary files {a} and {b} differ");
        }
        writeln!(
            self.text,
            "index {}..{}\nGIT binary patch",
            object_id(old),
            object_id(new)
        )?;
        self.add_literal(after)?;
        self.add_literal(before)
    }

    fn add_hunks(&mut self, before: &[u8], after: &[u8]) -> io::Result<()> {
        let (old, new) = (lines(before), lines(after));
        for hunk in similar::group_diff_ops(diff(&old, &new), CONTEXT_LINES) {
            writeln!(self.text, "{}", UnifiedHunkHeader::new(&hunk))?;
            for change in hunk.iter().flat_map(|step| step.iter_changes(&old, &new)) {
                write!(self.text, "{}", change.tag())?;
                self.text.extend_from_slice(change.value());
                if !change.value().ends_with(b"\n") {
                    self.text
                        .extend_from_slice(b"\n\\ No newline at end of file\n");
                }
            }
        }
        Ok(())
    }

    /// Deflated, in lines of base 85 that each begin with a letter for their length.
    fn add_literal(&mut self, bytes: &[u8]) -> io::Result<()> {
        writeln!(self.text, "literal {}", bytes.len())?;
        for line in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6).chunks(52) {
            self.text
                .extend((b'A'..=b'Z').chain(b'a'..=b'z').nth(line.len() - 1));
            for group in line.chunks(4) {
                let value = (0..4).fold(0, |value, at| {
                    value << 8 | u32::from(*group.get(at).unwrap_or(&0))
                });
                self.text.extend(
                    (0..5)
                        .rev()
                        .filter_map(|power| BASE85.get((value / 85u32.pow(power) % 85) as usize)),
                );
            }
            self.text.push(b'\n');
        }
        writeln!(self.text)
    }
}

impl Blob {
    fn of(
        shape: &Shape,
        contents: impl FnOnce() -> io::Result<Vec<u8>>,
    ) -> io::Result<Option<Blob>> {
        let (mode, bytes) = match shape {
            Shape::File { mode, .. } => (
                if mode & 0o100 == 0 {
                    0o100_644
                } else {
                    0o100_755
                },
                contents()?,
            ),
            Shape::Link { target } => (LINK_MODE, target.to_path().into_os_string().into_vec()),
            _ => return Ok(None),
        };
        Ok(Some(Blob { mode, bytes }))
    }
}

fn object_id(blob: Option<&Blob>) -> String {
    let hash = |blob: &Blob| {
        Sha1::new()
            .chain_update(format!("blob {}\0", blob.bytes.len()))
            .chain_update(&blob.bytes)
            .finalize()
    };
    hex::encode(blob.map(hash).unwrap_or_default())
}

/// As git quotes a name: in C's way, if it holds anything but plain ASCII.
fn quoted(prefix: &str, path: &Path) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let name: String = path.as_os_str().as_bytes().iter().map(escape).collect();
    if name.contains('\\') {
        format!("\"{prefix}{name}\"")
    } else {
        format!("{prefix}{name}")
    }
}
