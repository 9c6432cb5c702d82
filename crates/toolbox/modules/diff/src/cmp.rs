//! `cmp`: where two files first differ.

use std::io::{self, BufRead, Read};

use toolbox_common::{
    Args, Context, Failure, Parsed, Reader, Result, Stdout, lossy, parse_size, warn,
};

pub const USAGE: &str = "[-b] [-l | -s] [-i SKIP[:SKIP]] [-n LIMIT] FILE1 [FILE2 [SKIP1 [SKIP2]]]";

pub fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "b|c|print-bytes|print-chars i|ignore-initial= l|verbose n|bytes= s|quiet|silent v",
    )?;
    if parsed.has("v") {
        return Err(Failure::version());
    }
    parsed.expect_operands(1, 4)?;
    if parsed.has("l") && parsed.has("s") {
        return Err(Failure::usage("options -l and -s are incompatible"));
    }
    let operand = |index: usize| parsed.operands.get(index).map(Vec::as_slice);
    let names = [0, 1].map(|index| operand(index).unwrap_or(b"-"));
    let both = parsed
        .value("i")
        .unwrap_or(b"0")
        .splitn(2, |&byte| byte == b':');
    let skips = both.collect::<Vec<_>>().repeat(2);
    let skip = |index: usize| size("ignore-initial", operand(index + 2).unwrap_or(skips[index]));
    let skips = [skip(0)?, skip(1)?];
    let limit = parsed
        .value("n")
        .map_or(Ok(u64::MAX), |limit| size("bytes", limit))?;
    let open = |index: usize| {
        let mut reader = Reader::open(names[index])?;
        io::copy(&mut reader.by_ref().take(skips[index]), &mut io::sink())?;
        Ok(reader)
    };
    let open = |index: usize| open(index).context(|| lossy(names[index]).into_owned());
    match open(0).and_then(|first| Ok([first, open(1)?])) {
        Err(_) if parsed.has("s") => Ok(2),
        Ok(_) if names[0] == names[1] && skips[0] == skips[1] => Ok(0),
        readers => compare(readers?, names, skips, limit, &parsed),
    }
}

fn size(option: &str, text: &[u8]) -> Result<u64> {
    let hexadecimal = || u64::from_str_radix(lossy(text).strip_prefix("0x")?, 16).ok();
    parse_size(text)
        .or_else(hexadecimal)
        .ok_or_else(|| Failure::usage(format!("invalid --{option} value '{}'", lossy(text))))
}

fn compare(
    mut readers: [Reader; 2],
    names: [&[u8]; 2],
    skips: [u64; 2],
    limit: u64,
    parsed: &Parsed,
) -> Result<u8> {
    let (lists_all, shows_bytes, is_silent) = (parsed.has("l"), parsed.has("b"), parsed.has("s"));
    let sizes = readers.iter().zip(skips).filter_map(|(reader, skip)| {
        let stat = toolbox_sys::fstat(reader.file()).ok()?;
        stat.is_file().then(|| stat.size.saturating_sub(skip))
    });
    let width = sizes
        .fold(limit.min(i64::MAX as u64), u64::min)
        .to_string()
        .len();
    let names = names.map(lossy);
    let (mut offset, mut line, mut is_at_line_start, mut status) = (0, 1, true, 0);
    while offset < limit {
        let [first, second] = &mut readers;
        let left = first.fill_buf().context(|| names[0].to_string())?;
        let right = second.fill_buf().context(|| names[1].to_string())?;
        let count = left
            .len()
            .min(right.len())
            .min(usize::try_from(limit - offset).unwrap_or(usize::MAX));
        if count == 0 {
            if left.len() != right.len() && !is_silent {
                let name = &names[usize::from(right.is_empty())];
                warn(match offset {
                    0 => format!("EOF on {name} which is empty"),
                    _ if lists_all => format!("EOF on {name} after byte {offset}"),
                    _ if is_at_line_start => {
                        format!("EOF on {name} after byte {offset}, line {}", line - 1)
                    }
                    _ => format!("EOF on {name} after byte {offset}, in line {line}"),
                });
            }
            return Ok(status | u8::from(left.len() != right.len()));
        }
        let (left, right) = (&left[..count], &right[..count]);
        let candidates = if left == right { 0..0 } else { 0..count };
        for at in candidates.filter(|&at| left[at] != right[at]) {
            let (position, old, new) = (offset + at as u64 + 1, left[at], right[at]);
            status = 1;
            if is_silent {
                return Ok(status);
            } else if !lists_all {
                let line = line + newlines(&left[..at]);
                let unit = if toolbox_common::is_byte_locale() && !shows_bytes {
                    "char"
                } else {
                    "byte"
                };
                Stdout.print(format_args!(
                    "{} {} differ: {unit} {position}, line {line}",
                    names[0], names[1]
                ));
                if shows_bytes {
                    Stdout.print(format_args!(
                        " is {old:3o} {} {new:3o} {}",
                        visible(old),
                        visible(new)
                    ));
                }
                Stdout.byte(b'\n');
                return Ok(status);
            } else if shows_bytes {
                Stdout.print(format_args!(
                    "{position:width$} {old:3o} {:4} {new:3o} {}\n",
                    visible(old),
                    visible(new)
                ));
            } else {
                Stdout.print(format_args!("{position:width$} {old:3o} {new:3o}\n"));
            }
        }
        offset += count as u64;
        line += newlines(left);
        is_at_line_start = left.ends_with(b"\n");
        first.consume(count);
        second.consume(count);
    }
    Ok(status)
}

fn newlines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// A byte as `cat -v` shows it.
fn visible(byte: u8) -> String {
    match byte {
        0x80.. => format!("M-{}", visible(byte - 0x80)),
        ..0x20 | 0x7f => format!("^{}", char::from(byte ^ 0x40)),
        _ => char::from(byte).to_string(),
    }
}
