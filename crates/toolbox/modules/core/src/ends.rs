//! What `head` and `tail` share: counts, headers, and finding where the last lines begin.

use std::io::{self, Read, Seek, SeekFrom};

use toolbox_common::{Failure, Parsed, Reader, Result, Stdout, curly, parse_size, quote, warn_io};

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Bytes,
    /// Lines that end in this byte.
    Lines(u8),
}

#[derive(Clone, Copy)]
pub struct Amount {
    pub unit: Unit,
    pub count: u64,
    /// `+` or `-`, if the count had one.
    pub sign: Option<u8>,
}

impl Amount {
    /// What the last of `-n` and `-c` asks for.
    pub fn of(parsed: &Parsed) -> Result<Amount> {
        let lines = Unit::Lines(parsed.line_end());
        let mut amount = Amount {
            unit: lines,
            count: 10,
            sign: None,
        };
        for (key, value) in &parsed.options {
            let (unit, noun) = match *key {
                "n" => (lines, "lines"),
                "c" => (Unit::Bytes, "bytes"),
                _ => continue,
            };
            let digits = value.strip_prefix(b"-").unwrap_or(value);
            let count = parse_size(digits).ok_or_else(|| {
                Failure::new(format!("invalid number of {noun}: {}", curly(digits)))
            })?;
            let sign = value.first().copied().filter(|byte| b"+-".contains(byte));
            amount = Amount { unit, count, sign };
        }
        Ok(amount)
    }
}

/// Prints `==> name <==` between files.
pub struct Headers {
    is_wanted: bool,
    is_first: bool,
}

impl Headers {
    pub fn of(parsed: &Parsed) -> Headers {
        let choice = parsed.last_of(&["q", "v"]);
        Headers {
            is_wanted: choice.map_or(parsed.operands.len() > 1, |key| key == "v"),
            is_first: true,
        }
    }

    pub fn print(&mut self, name: &[u8]) {
        if self.is_wanted {
            Stdout.put(if self.is_first { b"==> " } else { b"\n==> " });
            Stdout.put(shown(name));
            Stdout.put(b" <==\n");
            self.is_first = false;
        }
    }
}

pub fn shown(name: &[u8]) -> &[u8] {
    if name == b"-" {
        b"standard input"
    } else {
        name
    }
}

/// Opens an input, prints its header and gives it to `work`. Warns and gives `None` on failure.
pub fn show(
    name: &[u8],
    headers: &mut Headers,
    work: &dyn Fn(&mut Reader) -> io::Result<()>,
) -> Option<Reader> {
    let mut reader = Reader::open(name)
        .map_err(|error| warn_io(format!("cannot open {} for reading", quote(name)), &error))
        .ok()?;
    headers.print(name);
    work(&mut reader)
        .map_err(|error| warn_io(format!("error reading {}", quote(shown(name))), &error))
        .ok()?;
    Some(reader)
}

/// Reads `count` units, and prints them if `prints`.
pub fn advance(reader: &mut Reader, unit: Unit, mut count: u64, prints: bool) -> io::Result<()> {
    while count > 0
        && let Some(block) = reader.next_block()?
    {
        let mut length = block.len();
        match unit {
            Unit::Bytes => {
                length = count.min(length as u64) as usize;
                count -= length as u64;
            }
            Unit::Lines(end) => {
                for at in memchr::memchr_iter(end, block) {
                    count -= 1;
                    if count == 0 {
                        length = at + 1;
                        break;
                    }
                }
            }
        }
        if prints {
            Stdout.put(&block[..length]);
        }
        let extra = block.len() - length;
        reader.unread(extra);
    }
    Ok(())
}

/// Reads to the end and returns the last `count` units. Prints what comes before if `prints`.
pub fn keep_last(reader: &mut Reader, unit: Unit, count: u64, prints: bool) -> io::Result<Vec<u8>> {
    let trim = |kept: &mut Vec<u8>| {
        let start = match unit {
            Unit::Bytes => (kept.len() as u64).saturating_sub(count) as usize,
            Unit::Lines(_) if count == 0 => kept.len(),
            Unit::Lines(end) => {
                let body = &kept[..kept.len().saturating_sub(1)];
                after_line_ends(body, end, &mut { count }).unwrap_or(0)
            }
        };
        if prints {
            Stdout.put(&kept[..start]);
        }
        kept.drain(..start);
    };
    let (mut kept, mut trim_at) = (Vec::new(), 0);
    while let Some(block) = reader.next_block()? {
        kept.try_reserve(block.len())?;
        kept.extend_from_slice(block);
        // Waiting until it has doubled keeps the work linear.
        if kept.len() >= trim_at {
            trim(&mut kept);
            trim_at = kept.len().saturating_mul(2);
        }
    }
    trim(&mut kept);
    Ok(kept)
}

/// The place after the `count`th line end from the back. Counts down those that it passes.
fn after_line_ends(block: &[u8], end: u8, count: &mut u64) -> Option<usize> {
    memchr::memrchr_iter(end, block)
        .find(|_| {
            *count -= 1;
            *count == 0
        })
        .map(|at| at + 1)
}

/// For a large regular file: its present place, and where its last `count` units begin.
pub fn locate_last(
    reader: &mut Reader,
    unit: Unit,
    mut count: u64,
) -> io::Result<Option<(u64, u64)>> {
    const BLOCK: u64 = 16 * 1024;
    let stat = toolbox_sys::fstat(reader.file())?;
    // Small files may lie about their size, as those in /proc do.
    if !stat.is_file() || stat.size <= BLOCK {
        return Ok(None);
    }
    let Ok(first) = reader.seek(SeekFrom::Current(0)) else {
        return Ok(None);
    };
    let end = match unit {
        Unit::Lines(end) if count > 0 => end,
        _ => return Ok(Some((first, stat.size.saturating_sub(count).max(first)))),
    };
    let (mut file, mut place, mut buffer) = (reader.file(), stat.size - 1, vec![0; BLOCK as usize]);
    while place > first {
        let block = &mut buffer[..BLOCK.min(place - first) as usize];
        place -= block.len() as u64;
        file.seek(SeekFrom::Start(place))?;
        file.read_exact(block)?;
        if let Some(at) = after_line_ends(block, end, &mut count) {
            return Ok(Some((first, place + at as u64)));
        }
    }
    Ok(Some((first, first)))
}
