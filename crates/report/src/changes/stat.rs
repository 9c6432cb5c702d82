//! Each changed path with its added and removed lines. A file of any size takes the same, small memory.

use std::io::{self, Write};
use std::ops::Range;

use anstyle::AnsiColor;
use pinfold_records::journal::{Changes, Contents, Shape};

use super::listing::{Difference, Listing, Subject};
use super::patch::count_changed_lines;
use crate::text::{counted, paint, path};

const CHUNK: u64 = 64 << 10;

/// The most that is compared line by line, once the equal beginnings and ends are set aside.
const MAX_COMPARED: u64 = 2 << 20;

/// Lists the changes.
pub fn write_stat(changes: &Changes, listing: &Listing, out: &mut impl Write) -> io::Result<()> {
    let (mut added, mut removed) = (0, 0);
    let items = listing.items();
    for item in &items {
        let detail = match &item.subject {
            Subject::Other(text) => text.clone(),
            Subject::File(file) => {
                let lines = lines(changes, file)?;
                let (more, fewer) = lines.unwrap_or_default();
                (added, removed) = (added + more, removed + fewer);
                let text = lines.map_or_else(str::to_owned, |_| counts(more, fewer));
                match (&file.before, &file.now) {
                    (Shape::File { mode: old, .. }, Shape::File { mode: new, .. })
                        if old != new =>
                    {
                        format!("{text}, mode {old:o} to {new:o}")
                    }
                    _ => text,
                }
            }
        };
        let mark = item.runs_later.map(|why| {
            format!(
                " | {}",
                paint(
                    AnsiColor::Yellow.on_default(),
                    &format!("runs later: {why}")
                )
            )
        });
        writeln!(
            out,
            "{:8} {} | {detail}{}",
            item.verb,
            path(item.path),
            mark.unwrap_or_default()
        )?;
    }
    let total = listing.files.len() + listing.outputs.values().map(Vec::len).sum::<usize>();
    writeln!(
        out,
        "{} changed by run {}, {}",
        counted(total, "path"),
        changes.run(),
        counts(added, removed)
    )
}

/// The added and removed lines, or what to say in their place.
fn lines(changes: &Changes, file: &Difference) -> io::Result<Result<(usize, usize), &'static str>> {
    let is_file = |shape: &Shape| matches!(shape, Shape::File { .. });
    let is_link = |shape: &Shape| matches!(shape, Shape::Link { .. });
    if !file.before.is_kept() {
        return Ok(Err("old state not kept"));
    }
    if file.is_huge() {
        return Ok(Err("too large to compare"));
    }
    let old = changes
        .paths
        .get(&file.path)
        .filter(|_| is_file(&file.before))
        .map(|it| changes.old_contents(it));
    let new = is_file(&file.now).then(|| changes.contents(&file.path));
    let (old, new) = match (old.transpose()?, new.transpose()) {
        (_, Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => {
            return Ok(Err("cannot be read"));
        }
        (old, new) => (old, new?),
    };
    let links = (
        usize::from(is_link(&file.now)),
        usize::from(is_link(&file.before)),
    );
    if old.is_none() && new.is_none() && links == (0, 0) {
        return Ok(Err("folder"));
    }
    let size = |side: &Option<Contents>| side.as_ref().map_or(0, Contents::size);
    for side in [&old, &new] {
        if read(side, 0..size(side).min(MAX_COMPARED))?.contains(&0) {
            return Ok(Err("binary"));
        }
    }
    let (old_size, new_size) = (size(&old), size(&new));
    let start = equal_lines(old_size.min(new_size), false, |at| {
        Ok([read(&old, at.clone())?, read(&new, at)?])
    })?;
    let from_end = |size: u64, at: &Range<u64>| size - at.end..size - at.start;
    let end = equal_lines(old_size.min(new_size) - start, true, |at| {
        Ok([
            read(&old, from_end(old_size, &at))?,
            read(&new, from_end(new_size, &at))?,
        ])
    })?;
    let (gone, come) = (start..old_size - end, start..new_size - end);
    let length = |range: &Range<u64>| range.end - range.start;
    let (added, removed) = if length(&gone).max(length(&come)) <= MAX_COMPARED {
        count_changed_lines(&read(&old, gone)?, &read(&new, come)?)
    } else if gone.is_empty() || come.is_empty() {
        (count_lines(&new, come)?, count_lines(&old, gone)?)
    } else {
        return Ok(Err("too large to compare"));
    };
    Ok(Ok((added + links.0, removed + links.1)))
}

/// The length of the whole lines that two files begin with, or end with. `pair` reads both at a distance from there.
fn equal_lines(
    most: u64,
    is_from_end: bool,
    pair: impl Fn(Range<u64>) -> io::Result<[Vec<u8>; 2]>,
) -> io::Result<u64> {
    let mut length = 0;
    for at in (0..most).step_by(CHUNK as usize) {
        let [mut a, mut b] = pair(at..most.min(at + CHUNK))?;
        if is_from_end {
            a.reverse();
            b.reverse();
        }
        let equal = if a == b {
            a.len()
        } else {
            a.iter().zip(&b).take_while(|(a, b)| a == b).count()
        };
        let line_end = memchr::memrchr(b'\n', a.get(..equal).unwrap_or_default());
        length = line_end.map_or(length, |it| at + it as u64 + u64::from(!is_from_end));
        if equal < a.len() {
            break;
        }
    }
    Ok(length)
}

fn count_lines(side: &Option<Contents>, range: Range<u64>) -> io::Result<usize> {
    let (mut count, mut is_open) = (0, false);
    for at in range.clone().step_by(CHUNK as usize) {
        let bytes = read(side, at..range.end.min(at + CHUNK))?;
        count += memchr::memchr_iter(b'\n', &bytes).count();
        is_open = !bytes.ends_with(b"\n");
    }
    Ok(count + usize::from(is_open))
}

fn read(side: &Option<Contents>, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    side.iter()
        .try_for_each(|it| it.read_at(&mut bytes, range.start))?;
    Ok(bytes)
}

fn counts(added: usize, removed: usize) -> String {
    let (green, red) = (AnsiColor::Green.on_default(), AnsiColor::Red.on_default());
    format!(
        "{} {}",
        paint(green, &format!("+{added}")),
        paint(red, &format!("-{removed}"))
    )
}
