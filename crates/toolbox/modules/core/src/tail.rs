//! `tail`.

use std::io::{self, SeekFrom};
use std::time::Duration;

use pinfold_posix::float;
use toolbox_common::{
    Args, Failure, Reader, Result, Stdout, Tool, choose, curly, quote, quote_if_needed, warn,
    warn_io,
};
use toolbox_sys::{Stat, fstat};

use crate::ends::{self, Amount, Headers, Unit};

pub const TOOL: Tool = Tool::new(
    "tail",
    run,
    "[-n [+]LINES | -c [+]BYTES] [-fFqvz] [-s SECONDS] [FILE]...",
);

fn run(mut args: Args) -> Result<u8> {
    rewrite_old_form(&mut args.words);
    let parsed = args.parse(
        "c|bytes= n|lines= q|quiet|silent v|verbose z|zero-terminated f follow? F retry \
         s|sleep-interval= max-unchanged-stats= pid= #",
    )?;
    if let Some([digit, ..]) = parsed.value("#") {
        let digit = char::from(*digit);
        return Err(Failure::new(format!(
            "option used in invalid context -- {digit}"
        )));
    }
    if parsed.has("pid") {
        return Err(Failure::unsupported("--pid"));
    }
    let by_name = match parsed.value("follow") {
        Some(how @ [_, ..]) => choose("--follow", how, &["descriptor", "name"])? == "name",
        _ => parsed.has("F"),
    };
    let interval = match parsed.value("s") {
        None => Duration::from_millis(100),
        Some(text) => float::parse(text)
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .ok_or_else(|| Failure::new(format!("invalid number of seconds: {}", curly(text))))?,
    };
    let follows = parsed.last_of(&["f", "follow", "F"]).is_some();
    let retries = parsed.has("F") || parsed.has("retry");
    let (amount, mut headers) = (Amount::of(&parsed)?, Headers::of(&parsed));
    if amount.count == 0 && amount.sign != Some(b'+') && !follows {
        return Ok(0);
    }
    let (mut status, mut followed) = (0, Vec::new());
    for name in parsed.inputs() {
        let reader = ends::show(name, &mut headers, &|reader| print(reader, amount));
        status |= u8::from(reader.is_none());
        let can_grow = |reader: &Reader| fstat(reader.file()).is_ok_and(|stat| stat.is_file());
        if follows && reader.as_ref().map_or(retries, can_grow) {
            followed.push(Followed { name, reader });
        }
    }
    if followed.is_empty() {
        if follows && status != 0 {
            warn("no files remaining");
        }
        return Ok(status);
    }
    let mut current = followed.len() - 1;
    loop {
        Stdout.flush();
        std::thread::sleep(interval);
        for (index, file) in followed.iter_mut().enumerate() {
            let name = file.name;
            let mut announce = || {
                if std::mem::replace(&mut current, index) != index {
                    headers.print(name);
                }
            };
            if let Err(error) = file.poll(by_name, &mut announce) {
                warn_io(format!("error reading {}", quote(name)), &error);
                return Ok(1);
            }
        }
    }
}

fn print(reader: &mut Reader, Amount { unit, count, sign }: Amount) -> io::Result<()> {
    if sign == Some(b'+') {
        let skipped = count.saturating_sub(1);
        let has_jumped = unit == Unit::Bytes
            && fstat(reader.file())?.is_file()
            && i64::try_from(skipped).is_ok_and(|by| reader.seek(SeekFrom::Current(by)).is_ok());
        if !has_jumped {
            ends::advance(reader, unit, skipped, false)?;
        }
    } else if let Some((_, start)) = ends::locate_last(reader, unit, count)? {
        reader.seek(SeekFrom::Start(start))?;
    } else {
        Stdout.put(&ends::keep_last(reader, unit, count, false)?);
    }
    ends::advance(reader, Unit::Bytes, u64::MAX, true)
}

struct Followed<'a> {
    name: &'a [u8],
    reader: Option<Reader>,
}

impl Followed<'_> {
    /// Prints what is new, calling `announce` first.
    fn poll(&mut self, by_name: bool, announce: &mut dyn FnMut()) -> io::Result<()> {
        let mut open = None;
        if let Some(reader) = &mut self.reader {
            let stat = open.insert(fstat(reader.file())?);
            if stat.size < reader.seek(SeekFrom::Current(0))? {
                warn(format_args!(
                    "{}: file truncated",
                    quote_if_needed(self.name)
                ));
                reader.seek(SeekFrom::Start(0))?;
            }
            while let Some(block) = reader.next_block()? {
                announce();
                Stdout.put(block);
            }
        }
        if self.name != b"-" && (by_name || open.is_none()) {
            self.reopen(open);
        }
        Ok(())
    }

    fn reopen(&mut self, open: Option<Stat>) {
        let path = toolbox_sys::path(self.name);
        match (toolbox_sys::stat(path, true), open) {
            (Ok(named), Some(open)) if named.is_same_file(&open) => {}
            (Ok(named), _) => {
                // Asking first keeps a refused file from being reported at every poll.
                if named.is_file()
                    && toolbox_sys::access(path, toolbox_sys::Access::Read).is_ok()
                    && let Ok(reader) = Reader::open(self.name)
                {
                    let event = if open.is_some() {
                        "been replaced"
                    } else {
                        "appeared"
                    };
                    warn(format_args!(
                        "{} has {event};  following new file",
                        quote(self.name)
                    ));
                    self.reader = Some(reader);
                }
            }
            (Err(error), Some(_)) => {
                warn_io(
                    format!("{} has become inaccessible", quote(self.name)),
                    &error,
                );
                self.reader = None;
            }
            (Err(_), None) => {}
        }
    }
}

/// Before at most one file, `-5` means `-n -5`, and `+5cf` means `-c +5 -f`.
fn rewrite_old_form(words: &mut Vec<Vec<u8>>) {
    let word = match words.as_slice() {
        [word] => word,
        [word, file] if file.len() < 2 || !file.starts_with(b"-") => word,
        [word, dashes] | [word, dashes, _] if dashes == b"--" => word,
        _ => return,
    };
    let [sign @ (b'+' | b'-'), rest @ ..] = word.as_slice() else {
        return;
    };
    let (digits, rest) =
        rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let unit = rest.strip_suffix(b"f").unwrap_or(rest);
    let (option, suffix): (&[u8], &[u8]) = match unit {
        _ if word == b"-" || word == b"-c" => return,
        b"" | b"l" => (b"-n", b""),
        b"c" => (b"-c", b""),
        b"b" => (b"-c", b"b"),
        _ => return,
    };
    let follows = unit.len() < rest.len();
    let digits = if digits.is_empty() { b"10" } else { digits };
    words[0] = [option, &[*sign], digits, suffix].concat();
    if follows {
        words.insert(0, b"-f".to_vec());
    }
}
