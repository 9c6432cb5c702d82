//! `xxd`.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use toolbox_common::{
    Args, Context, Failure, Parsed, Reader, Result, Stdout, Tool, lossy, quote_if_needed,
};

use crate::dump::{self, Source};

pub const TOOL: Tool = Tool::new(
    "xxd",
    run,
    "[-abCdeipru] [-c COLUMNS] [-g BYTES] [-l LENGTH] [-n NAME] [-o OFFSET] [-s [-]SKIP] [INPUT [OUTPUT]]",
)
.failing_with(2);

/// xxd reads an option by its first letter, whatever follows.
const SPELLINGS: &str = "-autoskip -bits -cols -groupsize -include -len -name -offset -plain -ps -postscript \
                         -revert -seek -skip -uppercase";

fn run(mut args: Args) -> Result<u8> {
    for word in &mut args.words {
        if SPELLINGS
            .split(' ')
            .any(|known| word.len() > 2 && known.as_bytes().starts_with(word))
        {
            word.truncate(2);
        }
    }
    let usage_error = |failure: Failure| failure.with_status(1);
    let parsed = args
        .parse("a b C c= d e g= i l= n= o= p r s= u")
        .map_err(usage_error)?;
    parsed.expect_operands(0, 2).map_err(usage_error)?;
    let name = parsed.inputs()[0];
    let reader = crate::open(name)?;
    let create = |name: &Vec<u8>| {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(!parsed.has("r"))
            .open(toolbox_sys::path(name));
        file.map(BufWriter::new).context(|| quote_if_needed(name))
    };
    let mut file = parsed
        .operands
        .get(1)
        .filter(|name| *name != b"-")
        .map(create)
        .transpose()?;
    let status = if parsed.has("r") {
        revert(reader, &parsed, &mut file)?;
        0
    } else {
        show(
            &reader,
            &parsed,
            file.as_mut()
                .map_or(&mut Stdout as &mut dyn Write, |file| file),
        )?
    };
    file.iter_mut().try_for_each(Write::flush)?;
    Ok(status)
}

fn number(parsed: &Parsed, key: &str) -> Result<Option<i64>> {
    let Some(text) = parsed.value(key) else {
        return Ok(None);
    };
    let digits = text.strip_prefix(b"+").unwrap_or(text);
    let (digits, sign) = digits
        .strip_prefix(b"-")
        .map_or((digits, 1), |digits| (digits, -1));
    let value = dump::number(digits).and_then(|value| i64::try_from(value).ok());
    value
        .map(|value| Some(sign * value))
        .ok_or_else(|| Failure::new(format!("invalid number: {}", lossy(text))))
}

fn show(reader: &Reader, parsed: &Parsed, out: &mut dyn Write) -> Result<u8> {
    let style = parsed.last_of(&["b", "e", "i", "p"]).unwrap_or("");
    let (usual_columns, usual_group) = match style {
        "b" => (6, 1),
        "e" => (16, 4),
        "i" => (12, 1),
        "p" => (30, 1),
        _ => (16, 2),
    };
    let columns = match number(parsed, "c")? {
        Some(0) if style == "p" => usize::MAX,
        None | Some(0) => usual_columns,
        Some(count @ 1..) if count <= 256 || matches!(style, "i" | "p") => {
            count.min(1 << 30) as usize
        }
        Some(_) => return Err(Failure::new("invalid number of columns (max. 256).").with_status(1)),
    };
    let group = number(parsed, "g")?
        .map_or(usual_group, |size| {
            if size < 1 {
                columns
            } else {
                size.min(256) as usize
            }
        })
        .min(columns);
    let (names, mut skipped) = (parsed.inputs(), number(parsed, "s")?.unwrap_or(0));
    if skipped < 0 {
        skipped += toolbox_sys::fstat(reader.file())?.size as i64;
    }
    let mut source = Source::new(&names[..1]);
    source.left = number(parsed, "l")?.map_or(u64::MAX, |length| length as u64);
    source.skip(
        skipped
            .try_into()
            .map_err(|_| Failure::new("Sorry, cannot seek.").with_status(4))?,
    );
    let layout = Layout {
        style,
        columns,
        group,
        is_upper: parsed.has("u"),
        is_decimal: parsed.has("d"),
    };
    let variable = variable_name(parsed).filter(|_| style == "i");
    if let Some([array, _]) = &variable {
        writeln!(out, "unsigned char {array}[] = {{")?;
    }
    let (start, shift) = (source.offset, number(parsed, "o")?.unwrap_or(0));
    let (mut result, mut zeros) = (Ok(()), ZeroRows::default());
    let skips_zeros = parsed.has("a") && matches!(style, "" | "b" | "e");
    source.rows(columns, false, &mut |offset, row| {
        let mut text = layout.row(offset.wrapping_add_signed(shift), row, offset == start);
        if skips_zeros {
            text = zeros.filter(
                text,
                row.len() == columns && row.iter().all(|byte| *byte == 0),
            );
        }
        if result.is_ok() {
            result = out.write_all(&text);
        }
    });
    result?;
    out.write_all(&zeros.finish())?;
    if style == "i" && source.offset > start {
        writeln!(out)?;
    }
    if let Some([_, length]) = variable {
        writeln!(
            out,
            "}};\nunsigned int {length} = {};",
            source.offset - start
        )?;
    }
    Ok(2 * source.status)
}

/// The names of the C array and of its length.
fn variable_name(parsed: &Parsed) -> Option<[String; 2]> {
    let given = parsed.value("n").or(parsed
        .operands
        .first()
        .map(Vec::as_slice)
        .filter(|name| *name != b"-"))?;
    let mut name = String::from(if given.first().is_some_and(u8::is_ascii_digit) {
        "__"
    } else {
        ""
    });
    name.extend(given.iter().map(|&byte| {
        if byte.is_ascii_alphanumeric() {
            char::from(byte)
        } else {
            '_'
        }
    }));
    Some([name.clone(), name + "_len"].map(|name| {
        if parsed.has("C") {
            name.to_ascii_uppercase()
        } else {
            name
        }
    }))
}

struct Layout<'a> {
    style: &'a str,
    columns: usize,
    group: usize,
    is_upper: bool,
    is_decimal: bool,
}

impl Layout<'_> {
    fn row(&self, offset: u64, row: &[u8], is_first: bool) -> Vec<u8> {
        let digits = if self.is_upper {
            b"0123456789ABCDEF"
        } else {
            b"0123456789abcdef"
        };
        let hex = |byte: &u8| {
            [
                digits[usize::from(byte >> 4)],
                digits[usize::from(byte & 15)],
            ]
        };
        if self.style == "p" {
            return row.iter().flat_map(hex).chain([b'\n']).collect();
        } else if self.style == "i" {
            let prefix = if self.is_upper { b"0X" } else { b"0x" };
            let items: Vec<_> = row
                .iter()
                .map(|byte| [*prefix, hex(byte)].concat())
                .collect();
            return [
                if is_first {
                    b"  ".into()
                } else {
                    b",\n  ".into()
                },
                items.join(b", ".as_slice()),
            ]
            .concat();
        }
        let mut text = if self.is_decimal {
            format!("{offset:08}: ")
        } else {
            format!("{offset:08x}: ")
        }
        .into_bytes();
        let (start, each) = (text.len(), if self.style == "b" { 8 } else { 2 });
        let columns = if self.style == "e" {
            self.columns.next_multiple_of(self.group)
        } else {
            self.columns
        };
        text.resize(
            start + columns * each + columns.div_ceil(self.group) + 1,
            b' ',
        );
        for (index, byte) in row.iter().enumerate() {
            let (group, within) = (index / self.group, index % self.group);
            let within = if self.style == "e" {
                self.group - 1 - within
            } else {
                within
            };
            let place = &mut text[start + (group * self.group + within) * each + group..][..each];
            match self.style {
                "b" => place.copy_from_slice(format!("{byte:08b}").as_bytes()),
                _ => place.copy_from_slice(&hex(byte)),
            }
        }
        text.extend(row.iter().copied().map(dump::printable).chain([b'\n']));
        text
    }
}

/// Under `-a`, the rows of zeros after the first wait to be replaced by `*`.
#[derive(Default)]
struct ZeroRows {
    count: u64,
    second: Vec<u8>,
    last: Vec<u8>,
}

impl ZeroRows {
    fn filter(&mut self, text: Vec<u8>, is_zero: bool) -> Vec<u8> {
        if !is_zero {
            return [self.waiting(), text].concat();
        }
        self.count += 1;
        match self.count {
            1 => return text,
            2 => self.second.clone_from(&text),
            _ => {}
        }
        self.last = text;
        Vec::new()
    }

    fn waiting(&mut self) -> Vec<u8> {
        match std::mem::take(&mut self.count) {
            0 | 1 => Vec::new(),
            2 => self.second.clone(),
            _ => b"*\n".to_vec(),
        }
    }

    /// The very last row is always shown.
    fn finish(mut self) -> Vec<u8> {
        if self.count < 2 {
            return Vec::new();
        }
        self.count -= 1;
        [self.waiting(), self.last].concat()
    }
}

/// Turns a dump back into bytes. A file is patched in place.
fn revert(mut reader: Reader, parsed: &Parsed, file: &mut Option<BufWriter<File>>) -> Result<()> {
    if parsed.last_of(&["b", "e", "i"]).is_some() {
        return Err(Failure::new("Sorry, cannot revert this type of hexdump").with_status(255));
    }
    let (is_plain, shift) = (parsed.has("p"), number(parsed, "s")?.unwrap_or(0));
    let columns = number(parsed, "c")?
        .filter(|count| *count > 0)
        .unwrap_or(16);
    let (mut written, mut high) = (0u64, None);
    while let Some(mut line) = reader.next_line(b'\n')? {
        let mut place = if written == 0 {
            shift.max(0) as u64
        } else {
            written
        };
        if !is_plain {
            line = line.trim_ascii_start();
            let length = line
                .iter()
                .take_while(|byte| byte.is_ascii_hexdigit())
                .count();
            let Ok(address) = u64::from_str_radix(&lossy(&line[..length]), 16) else {
                continue;
            };
            (place, line, high) = (
                address.saturating_add_signed(shift),
                line.get(length + 1..).unwrap_or_default(),
                None,
            );
        }
        let (mut bytes, mut gap) = (Vec::new(), 0);
        for &byte in line {
            let digit = char::from(byte).to_digit(16);
            gap = if digit.is_some() { 0 } else { gap + 1 };
            match (high.take(), digit) {
                (Some(high), Some(low)) => bytes.push((high << 4 | low) as u8),
                (None, Some(_)) => high = digit,
                (waiting, None) => {
                    high = waiting.filter(|_| is_plain && byte.is_ascii_whitespace())
                }
            }
            // Two spaces end the digits.
            if !is_plain && (bytes.len() as i64 == columns || gap >= 2 && !bytes.is_empty()) {
                break;
            }
        }
        match file {
            Some(file) if place != written => file
                .seek(SeekFrom::Start(place))
                .and_then(|_| file.write_all(&bytes))?,
            Some(file) => file.write_all(&bytes)?,
            None if place < written => {
                return Err(Failure::new("Sorry, cannot seek backwards.").with_status(5));
            }
            None => {
                _ = io::copy(
                    &mut io::repeat(0).take(place - written).chain(bytes.as_slice()),
                    &mut Stdout,
                )?
            }
        }
        written = place.saturating_add(bytes.len() as u64);
    }
    Ok(())
}
