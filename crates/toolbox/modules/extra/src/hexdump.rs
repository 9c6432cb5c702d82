//! `hexdump`, with its ready-made formats.

use toolbox_common::{Args, Failure, Result, Stdout, Tool, quote};

use crate::dump::{self, Source};
use crate::od::Type;

pub const TOOL: Tool = Tool::new("hexdump", run, "[-bcCdovx] [-n LENGTH] [-s SKIP] [FILE]...");

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse(
        "b|one-byte-octal c|one-byte-char C|canonical d|two-bytes-decimal o|two-bytes-octal \
         x|two-bytes-hex n|length= s|skip= v|no-squeezing e|f|format|format-file=",
    )?;
    if parsed.has("e") {
        return Err(Failure::unsupported("a format of your own (try od or xxd)"));
    }
    let number = |key| {
        let fault = |text| Failure::new(format!("failed to parse number: {}", quote(text)));
        parsed
            .value(key)
            .map(|text| dump::number(text).ok_or_else(|| fault(text)))
            .transpose()
    };
    let mut formats: Vec<_> = parsed
        .options
        .iter()
        .map(|(key, _)| *key)
        .filter(|key| "bcCdox".contains(key))
        .collect();
    formats.resize(formats.len().max(1), "");
    let names = parsed.inputs();
    let mut source = Source::new(&names);
    source.left = number("n")?.unwrap_or(u64::MAX);
    source.skip(number("s")?.unwrap_or(0));
    source.rows(16, !parsed.has("v"), &mut |offset, row| {
        formats
            .iter()
            .for_each(|format| print_row(format, offset, row));
    });
    if source.offset > 0 {
        let digits = if formats.last() == Some(&"C") { 8 } else { 7 };
        Stdout.print(format_args!("{:0digits$x}\n", source.offset));
    }
    Ok(source.status)
}

fn print_row(format: &str, offset: u64, row: &[u8]) {
    let (letter, size, width) = match format {
        "C" => (b'x', 1, 3),
        "b" => (b'o', 1, 4),
        "c" => (b'c', 1, 4),
        "d" => (b'u', 2, 8),
        "o" => (b'o', 2, 8),
        "x" => (b'x', 2, 8),
        _ => (b'x', 2, 5),
    };
    let (kind, mut items) = (
        Type {
            letter,
            size,
            shows_text: false,
        },
        row.chunks(size),
    );
    let digits = if format == "C" { 8 } else { 7 };
    Stdout.print(format_args!("{offset:0digits$x}"));
    for index in 0..16 / size {
        let least = if format == "d" { 5 } else { 0 };
        let text = items
            .next()
            .map(|item| format!("{:0>least$}", kind.show(item, false)))
            .unwrap_or_default();
        let width = width + usize::from(format == "C" && index % 8 == 0);
        Stdout.print(format_args!("{text:>width$}"));
    }
    if format == "C" {
        Stdout.put(b"  |");
        Stdout.append(|out| out.extend(row.iter().copied().map(dump::printable).chain([b'|'])));
    }
    Stdout.byte(b'\n');
}
