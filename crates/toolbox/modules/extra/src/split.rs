//! `split`.

use std::fs::File;
use std::io::Write;

use toolbox_common::{
    Args, Context, Failure, Parsed, Reader, Result, Stdout, Tool, curly, parse_count, quote,
    quote_if_needed,
};
use toolbox_sys::{Stat, path};

pub const TOOL: Tool = Tool::new(
    "split",
    run,
    "[-l LINES | -b SIZE | -C SIZE | -n [l/]PARTS] [-dex] [-a LENGTH] [-t CHAR] [--additional-suffix=TEXT] [FILE [PREFIX]]",
);

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "a|suffix-length= additional-suffix= b|bytes= C|line-bytes= d numeric-suffixes? x \
         hex-suffixes? e|elide-empty-files l|lines= n|number= t|separator= u|unbuffered verbose #",
    )?;
    parsed.expect_operands(0, 2)?;
    let mut ways = parsed
        .options
        .iter()
        .map(|(key, _)| *key)
        .filter(|key| ["b", "C", "l", "n", "#"].contains(key));
    let way = ways.next().unwrap_or("l");
    if ways.next().is_some() {
        return Err(Failure::usage("cannot split in more than one way"));
    }
    let end = match parsed.value("t").unwrap_or(b"\n") {
        [byte] => *byte,
        b"\\0" => 0,
        other => {
            return Err(Failure::new(format!(
                "multi-character separator {}",
                curly(other)
            )));
        }
    };
    let name = parsed.inputs()[0];
    let mut reader =
        Reader::open(name).context(|| format!("cannot open {} for reading", quote(name)))?;
    let mut parts = Parts::of(&parsed, toolbox_sys::fstat(reader.file())?)?;
    if let Some(spec) = parsed.value("n") {
        in_equal_parts(spec, end, &mut reader, &mut parts)?;
    } else {
        let by_lines = matches!(way, "l" | "#");
        let most = crate::count(
            &parsed,
            way,
            if by_lines {
                "number of lines"
            } else {
                "number of bytes"
            },
            1,
        )?
        .unwrap_or(1000);
        let mut room = 0;
        while let Some(mut piece) = if way == "b" {
            reader.next_block()
        } else {
            reader.next_line(end)
        }
        .context(|| quote_if_needed(name))?
        {
            if way == "C" && piece.len() as u64 > room {
                room = 0;
            }
            while !piece.is_empty() {
                if room == 0 {
                    parts.start()?;
                    room = most;
                }
                let length = if by_lines {
                    piece.len()
                } else {
                    room.min(piece.len() as u64) as usize
                };
                parts.write(piece.split_off(..length).unwrap_or_default())?;
                room -= if by_lines { 1 } else { length as u64 };
            }
        }
    }
    parts.flush()?;
    Ok(0)
}

fn in_equal_parts(spec: &[u8], end: u8, reader: &mut Reader, parts: &mut Parts) -> Result<()> {
    let (digits, keeps_lines) = spec
        .strip_prefix(b"l/")
        .map_or((spec, false), |digits| (digits, true));
    if digits.contains(&b'/') {
        return Err(Failure::unsupported(format!("-n {}", curly(spec))));
    }
    let count = parse_count(digits).filter(|count| *count > 0);
    let count = count
        .ok_or_else(|| Failure::new(format!("invalid number of chunks: {}", curly(digits))))?;
    if !parts.input.is_file() {
        return Err(Failure::new("cannot determine file size"));
    }
    if parts.can_grow {
        let needed = (count - 1)
            .checked_ilog(parts.digits.len() as u64)
            .unwrap_or(0) as usize
            + 1;
        parts.length = parts.length.max(needed);
        parts.can_grow = false;
    }
    let (each, mut done) = ((parts.input.size / count).max(1), 0);
    for part in 1..=count {
        if parts.parsed.has("e") && reader.is_at_end()? {
            break;
        }
        let goal = if part == count { u64::MAX } else { part * each };
        if done < goal || !parts.parsed.has("e") {
            parts.start()?;
        }
        while done < goal
            && let Some(piece) = if keeps_lines {
                reader.next_line(end)
            } else {
                reader.next_block()
            }?
        {
            let length = if keeps_lines {
                piece.len()
            } else {
                (goal - done).min(piece.len() as u64) as usize
            };
            parts.write(&piece[..length])?;
            done += length as u64;
            let extra = piece.len() - length;
            reader.unread(extra);
        }
    }
    Ok(())
}

/// The files that are written, one after another.
struct Parts<'a> {
    parsed: &'a Parsed,
    input: Stat,
    prefix: Vec<u8>,
    digits: &'static [u8],
    length: usize,
    /// May the suffix get longer when it runs out: `xyz`, then `xzaaa`?
    can_grow: bool,
    next: u64,
    current: Option<(Vec<u8>, File)>,
    buffer: Vec<u8>,
}

impl<'a> Parts<'a> {
    fn of(parsed: &'a Parsed, input: Stat) -> Result<Parts<'a>> {
        let kind = parsed.last_of(&["d", "numeric-suffixes", "x", "hex-suffixes"]);
        let digits: &[u8] = match kind {
            None => b"abcdefghijklmnopqrstuvwxyz",
            Some("x" | "hex-suffixes") => b"0123456789abcdef",
            Some(_) => b"0123456789",
        };
        let start = kind
            .and_then(|key| parsed.value(key))
            .filter(|text| !text.is_empty());
        let read_start = |text| {
            u64::from_str_radix(&toolbox_common::lossy(text), digits.len() as u32).map_err(|_| {
                Failure::usage(format!(
                    "{}: invalid start value for numerical suffix",
                    curly(text)
                ))
            })
        };
        let length = crate::count(parsed, "a", "suffix length", 0)?.filter(|length| *length > 0);
        Ok(Parts {
            parsed,
            input,
            prefix: parsed.operands.get(1).cloned().unwrap_or(vec![b'x']),
            digits,
            length: length.map_or(2, |length| length.min(4096) as usize),
            can_grow: length.is_none() && start.is_none(),
            next: start.map_or(Ok(0), read_start)?,
            current: None,
            buffer: Vec::new(),
        })
    }

    fn next_name(&mut self) -> Result<Vec<u8>> {
        let (base, mut rest) = (self.digits.len() as u64, self.next);
        let mut suffix = vec![0; self.length];
        for place in suffix.iter_mut().rev() {
            (*place, rest) = (self.digits[(rest % base) as usize], rest / base);
        }
        if rest > 0 {
            return Err(Failure::new("output file suffixes exhausted"));
        } else if self.can_grow && suffix.first() == self.digits.last() {
            self.prefix.push(suffix[0]);
            (self.length, self.next) = (self.length + 1, 0);
            return self.next_name();
        }
        self.next = self.next.saturating_add(1);
        Ok([
            &self.prefix,
            &suffix,
            self.parsed.value("additional-suffix").unwrap_or_default(),
        ]
        .concat())
    }

    fn start(&mut self) -> Result<()> {
        self.flush()?;
        let name = self.next_name()?;
        if self.parsed.has("verbose") {
            Stdout.print(format_args!("creating file {}\n", quote(&name)));
        }
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path(&name));
        let file = file.context(|| quote_if_needed(&name))?;
        let stat = toolbox_sys::fstat(&file)?;
        if stat.is_same_file(&self.input) {
            return Err(Failure::new(format!(
                "{} would overwrite input; aborting",
                quote(&name)
            )));
        } else if stat.size > 0 {
            file.set_len(0).context(|| quote_if_needed(&name))?;
        }
        self.current = Some((name, file));
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() < 1 << 16 {
            Ok(())
        } else {
            self.flush()
        }
    }

    fn flush(&mut self) -> Result<()> {
        if let Some((name, file)) = &mut self.current {
            file.write_all(&self.buffer)
                .context(|| quote_if_needed(name))?;
        }
        self.buffer.clear();
        Ok(())
    }
}
