//! `tac` and `rev`.

use std::io::{self, Read, Seek, SeekFrom};

use pinfold_posix::regex::{Options, Regex, Syntax};
use toolbox_common::{
    Args, Failure, Reader, Result, Stdout, Tool, characters, each_input, is_byte_locale, quote,
    quote_if_needed, strip_end, warn_io,
};

pub const TAC: Tool = Tool::new("tac", tac, "[-br] [-s SEPARATOR] [FILE]...");
pub const REV: Tool = Tool::new("rev", rev, "[FILE]...");

const BLOCK: u64 = 128 * 1024;

/// Finds the last separator in a text.
type Finder<'a> = &'a dyn Fn(&[u8]) -> Option<std::ops::Range<usize>>;

fn tac(args: Args) -> Result<u8> {
    let parsed = args.parse("b|before r|regex s|separator=")?;
    let separator =
        parsed.value("s").map_or(
            b"\n".as_slice(),
            |text| if text.is_empty() { b"\0" } else { text },
        );
    let options = Options {
        bytes: true,
        multi_line: Some(b'\n'),
        ..Options::default()
    };
    let regex = parsed
        .has("r")
        .then(|| Regex::new(separator, Syntax::Emacs, options));
    let regex = regex
        .transpose()
        .map_err(|error| Failure::new(error.to_string()))?;
    let find = |text: &[u8]| match (&regex, separator) {
        (Some(regex), _) => (0..text.len()).rev().find_map(|start| {
            regex
                .find_at(text, start)
                .filter(|found| found.start < text.len())
        }),
        (None, [byte]) => memchr::memrchr(*byte, text).map(|at| at..at + 1),
        (None, _) => memchr::memmem::rfind(text, separator).map(|at| at..at + separator.len()),
    };
    let mut status = 0;
    for name in parsed.inputs() {
        let result = Reader::open(name)
            .map_err(|error| {
                warn_io(
                    format!("failed to open {} for reading", quote(name)),
                    &error,
                )
            })
            .and_then(|mut reader| {
                print_backwards(&mut reader, &find, parsed.has("b"), regex.is_none()).map_err(
                    |error| warn_io(format!("{}: read error", quote_if_needed(name)), &error),
                )
            });
        status |= u8::from(result.is_err());
    }
    Ok(status)
}

/// A large file is read from its end, a block at a time, if `may_stream`.
fn print_backwards(
    reader: &mut Reader,
    find: Finder,
    attaches_before: bool,
    may_stream: bool,
) -> io::Result<()> {
    let (stat, mut text) = (toolbox_sys::fstat(reader.file())?, Vec::new());
    let (mut first, mut unread) = (0, 0);
    if may_stream && stat.is_file() && stat.size > BLOCK {
        first = reader.file().stream_position()?;
        unread = stat.size.saturating_sub(first);
    } else {
        reader.read_to_end(&mut text)?;
    }
    // Separators are sought in `text[..limit]`; what follows belongs to the next record.
    let mut limit = text.len();
    loop {
        while let Some(found) = find(&text[..limit]) {
            let start = if attaches_before {
                found.start
            } else {
                found.end
            };
            Stdout.put(&text[start..]);
            text.truncate(start);
            limit = found.start;
        }
        if unread == 0 {
            Stdout.put(&text);
            return Ok(());
        }
        let mut earlier = vec![0; unread.min(BLOCK.max(text.len() as u64)) as usize];
        unread -= earlier.len() as u64;
        reader.file().seek(SeekFrom::Start(first + unread))?;
        reader.file().read_exact(&mut earlier)?;
        limit += earlier.len();
        earlier.extend_from_slice(&text);
        text = earlier;
    }
}

fn rev(args: Args) -> Result<u8> {
    let parsed = args.parse("z|0|zero")?;
    let (end, is_bytes) = (parsed.line_end(), is_byte_locale());
    Ok(each_input(&parsed.inputs(), &mut |_, reader| {
        while let Some(line) = reader.next_line(end)? {
            let text = strip_end(line, end);
            Stdout.append(|out| {
                let start = out.len();
                out.extend_from_slice(text);
                if !is_bytes && !text.is_ascii() {
                    // Reversed twice, each character's bytes keep their order.
                    let mut at = start;
                    for length in characters(text).map(|piece| piece.map_or(1, char::len_utf8)) {
                        out[at..at + length].reverse();
                        at += length;
                    }
                }
                out[start..].reverse();
                out.extend_from_slice(&line[text.len()..]);
            });
        }
        Ok(())
    }))
}
