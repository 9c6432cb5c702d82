//! `wc`.

use std::io::{self, SeekFrom};

use toolbox_common::{
    Args, Context, Failure, Reader, Result, Stdout, Tool, char_width, choose, is_byte_locale,
    lines, quote, quote_if_needed, read_all, warn_io,
};
use toolbox_sys::fstat;

pub const TOOL: Tool = Tool::new(
    "wc",
    run,
    "[-clLmw] [--total=WHEN] [--files0-from=FILE | FILE...]",
);

#[derive(Default)]
struct Counts {
    lines: u64,
    words: u64,
    chars: u64,
    bytes: u64,
    longest: u64,
}

fn run(args: Args) -> Result<u8> {
    let mut parsed =
        args.parse("c|bytes m|chars l|lines L|max-line-length w|words files0-from= total=")?;
    if let Some(list) = parsed.value("files0-from") {
        if let Some(extra) = parsed.operands.first() {
            return Err(Failure::usage(format!(
                "extra operand {}\nfile operands cannot be combined with --files0-from",
                quote(extra)
            )));
        }
        let names =
            read_all(list).context(|| format!("cannot open {} for reading", quote(list)))?;
        parsed.operands = lines(&names, 0).map(Vec::from).collect();
        if parsed.operands.is_empty() {
            return Ok(0);
        }
    }
    let when = parsed.value("total").unwrap_or(b"auto");
    let when = choose("--total", when, &["auto", "always", "only", "never"])?;
    let mut shown = ["l", "w", "m", "c", "L"].map(|key| parsed.has(key));
    if !shown.contains(&true) {
        shown = [true, true, false, true, false];
    }
    let inputs = parsed.inputs();
    let is_one_number = inputs.len() == 1 && shown.iter().filter(|is| **is).count() == 1;
    let is_streamed = parsed.value("files0-from") == Some(b"-");
    let width = if is_one_number || is_streamed || when == "only" {
        1
    } else {
        width(&inputs)
    };
    let print = |counts: &Counts, name: Option<&[u8]>| {
        let all = [
            counts.lines,
            counts.words,
            counts.chars,
            counts.bytes,
            counts.longest,
        ];
        for (index, (count, _)) in all.iter().zip(shown).filter(|(_, is)| *is).enumerate() {
            Stdout.repeat(b' ', index.min(1));
            Stdout.number(*count, width);
        }
        match name {
            Some(name) if name.contains(&b'\n') => Stdout.print(format_args!(" {}", quote(name))),
            Some(name) => Stdout.put(&[b" ", name].concat()),
            None => {}
        }
        Stdout.byte(b'\n');
    };
    let (mut total, mut status) = (Counts::default(), 0);
    for name in &inputs {
        let mut fail = |error| {
            let name = if parsed.operands.is_empty() {
                b"standard input"
            } else {
                *name
            };
            warn_io(quote_if_needed(name), &error);
            status = 1;
        };
        let Ok(mut reader) = Reader::open(name).map_err(&mut fail) else {
            continue;
        };
        let mut counts = Counts::default();
        count(&mut reader, shown, &mut counts).unwrap_or_else(fail);
        if when != "only" {
            print(&counts, (!parsed.operands.is_empty()).then_some(name));
        }
        total.lines += counts.lines;
        total.words += counts.words;
        total.chars += counts.chars;
        total.bytes += counts.bytes;
        total.longest = total.longest.max(counts.longest);
    }
    match when {
        "only" => print(&total, None),
        "never" => {}
        "auto" if inputs.len() == 1 => {}
        _ => print(&total, Some(b"total")),
    }
    Ok(status)
}

/// Wide enough for the sum of the sizes, as far as those are known.
fn width(inputs: &[&[u8]]) -> usize {
    let (mut least, mut sum) = (1, 0u64);
    for name in inputs {
        let stat = match *name {
            b"-" => fstat(toolbox_sys::stdin()),
            _ => toolbox_sys::stat(toolbox_sys::path(name), true),
        };
        match stat {
            Ok(stat) if stat.is_file() => sum = sum.saturating_add(stat.size),
            Ok(_) => least = 7,
            Err(_) => {}
        }
    }
    least.max(sum.checked_ilog10().unwrap_or(0) as usize + 1)
}

fn count(reader: &mut Reader, shown: [bool; 5], counts: &mut Counts) -> io::Result<()> {
    let [wants_lines, wants_words, wants_chars, _, wants_longest] = shown;
    let needs_text = wants_words || wants_chars || wants_longest;
    if !needs_text && !wants_lines {
        // The last part is read, since files in /proc lie about their size.
        let stat = fstat(reader.file())?;
        if stat.is_file()
            && stat.size > 1 << 16
            && let Ok(start) = reader.seek(SeekFrom::Current(0))
        {
            counts.bytes = reader.seek(SeekFrom::Start(start.max(stat.size - 1)))? - start;
        }
    }
    let mut scanner = Scanner {
        is_utf8: needs_text && !is_byte_locale(),
        ..Scanner::default()
    };
    while let Some(block) = reader.next_block()? {
        counts.bytes += block.len() as u64;
        if wants_lines {
            counts.lines += memchr::memchr_iter(b'\n', block).count() as u64;
        }
        if !needs_text {
            continue;
        }
        if wants_longest || !scanner.scan_plain(block, counts) {
            scanner.scan(block, counts);
        }
    }
    counts.longest = counts.longest.max(scanner.column);
    Ok(())
}

#[derive(Default)]
struct Scanner {
    is_utf8: bool,
    is_in_word: bool,
    column: u64,
    /// The start of a character whose other bytes are still to come.
    partial: Vec<u8>,
}

impl Scanner {
    /// Counts a block of printable ASCII and white space, in loops that vectorise.
    fn scan_plain(&mut self, block: &[u8], counts: &mut Counts) -> bool {
        let is_odd = |byte: u8| (byte.wrapping_sub(32) > 94) & (byte.wrapping_sub(9) > 4);
        let [first, ..] = block else { return true };
        if !self.partial.is_empty() || block.iter().fold(false, |any, &byte| any | is_odd(byte)) {
            return false;
        }
        counts.words += u64::from(!self.is_in_word && *first > b' ');
        for (before, after) in block.chunks(240).zip(block[1..].chunks(240)) {
            let starts = before
                .iter()
                .zip(after)
                .map(|(&a, &b)| u8::from((a <= b' ') & (b > b' ')));
            counts.words += u64::from(starts.fold(0, u8::wrapping_add));
        }
        counts.chars += block.len() as u64;
        self.is_in_word = block.last().is_some_and(|last| *last > b' ');
        true
    }

    fn scan(&mut self, block: &[u8], counts: &mut Counts) {
        for &byte in block {
            if byte.is_ascii() {
                self.partial.clear();
                self.take(byte.into(), counts);
            } else if self.is_utf8 {
                if byte >= 0xc0 || self.partial.len() == 4 {
                    self.partial.clear();
                }
                self.partial.push(byte);
                if let Some(character) = str::from_utf8(&self.partial)
                    .ok()
                    .and_then(|text| text.chars().next())
                {
                    self.partial.clear();
                    self.take(character, counts);
                }
            } else {
                counts.chars += 1;
            }
        }
    }

    #[inline]
    fn take(&mut self, character: char, counts: &mut Counts) {
        counts.chars += 1;
        let is_space = match character {
            '!'..='~' | ' ' => {
                self.column += 1;
                character == ' '
            }
            '\n' | '\r' | '\x0c' => {
                counts.longest = counts.longest.max(std::mem::take(&mut self.column));
                true
            }
            '\t' => {
                self.column += 8 - self.column % 8;
                true
            }
            '\x0b' => true,
            _ => {
                let Some(width) = char_width(character) else {
                    return;
                };
                self.column += width as u64;
                character.is_whitespace() || character == '\u{2060}'
            }
        };
        counts.words += u64::from(!is_space && !self.is_in_word);
        self.is_in_word = !is_space;
    }
}
