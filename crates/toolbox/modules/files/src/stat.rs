//! `stat`.

use toolbox_common::{
    Args, Context, Failure, Result, Stdout, Tool, lossy, mode, parse_count, quote,
};
use toolbox_sys::{Kind, Stat, Time};
use toolbox_time::{self as time, Zone};

use crate::{for_each, paths};

pub const TOOL: Tool = Tool::new("stat", run, "[-Lt] [-c FORMAT | --printf=FORMAT] FILE...");

const TERSE: &str = "%n %s %b %f %u %g %D %i %h %t %T %X %Y %Z %W %o\n";
const HEAD: &str = "  File: %N\n  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: %Hd,%Ld\tInode: %-11i Links: ";
const TAIL: &str = "\nAccess: (%04a/%10.10A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\n\
                    Access: %x\nModify: %y\nChange: %z\n Birth: %w\n";

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("L|dereference f|file-system c|format= printf= t|terse cached=")?;
    if parsed.has("f") {
        return Err(Failure::unsupported("-f (the state of a file system)"));
    }
    parsed.expect_operands(1, usize::MAX)?;
    let chosen = parsed.last_of(&["c", "printf"]);
    let given = chosen.and_then(|key| parsed.value(key));
    let zone = Zone::local();
    for_each(&parsed.operands, &mut |name| {
        let stat = match name {
            b"-" => toolbox_sys::fstat(toolbox_sys::stdin()),
            _ => paths::stat(name, parsed.has("L")),
        };
        let stat = stat.context(|| format!("cannot statx {}", quote(name)))?;
        let usual = match stat.kind() {
            _ if parsed.has("t") => TERSE.to_owned(),
            Kind::CharDevice | Kind::BlockDevice => {
                [HEAD, "%-5h Device type: %Hr,%Lr", TAIL].concat()
            }
            _ => [HEAD, "%h", TAIL].concat(),
        };
        let file = Subject {
            name,
            stat,
            zone: &zone,
            quotes: given.is_some(),
        };
        file.print(given.unwrap_or(usual.as_bytes()), chosen == Some("printf"))?;
        Stdout.repeat(b'\n', (chosen == Some("c")).into());
        Ok(())
    })
}

pub fn kind_name(stat: &Stat) -> &'static str {
    match stat.kind() {
        Kind::File if stat.size == 0 => "regular empty file",
        Kind::File => "regular file",
        Kind::Directory => "directory",
        Kind::Symlink => "symbolic link",
        Kind::Fifo => "fifo",
        Kind::Socket => "socket",
        Kind::CharDevice => "character special file",
        Kind::BlockDevice => "block special file",
        Kind::Unknown => "weird file",
    }
}

/// The major and the minor number, as Linux packs them.
pub fn split_device(device: u64) -> (u64, u64) {
    (
        device >> 8 & 0xfff | device >> 32 & !0xfff,
        device & 0xff | device >> 12 & 0xffff_ff00,
    )
}

enum Value {
    Text(Vec<u8>),
    /// With its base.
    Number(u64, u8),
    Moment(Time),
}

struct Subject<'a> {
    name: &'a [u8],
    stat: Stat,
    zone: &'a Zone,
    quotes: bool,
}

impl Subject<'_> {
    fn print(&self, mut format: &[u8], has_escapes: bool) -> Result<()> {
        while let Some(&byte) = format.split_off_first() {
            match byte {
                b'\\' if has_escapes => Stdout.byte(take_escape(&mut format)),
                b'%' => self.print_directive(&mut format)?,
                _ => Stdout.byte(byte),
            }
        }
        Ok(())
    }

    fn print_directive(&self, format: &mut &[u8]) -> Result<()> {
        let whole = *format;
        let flags = take(format, b"'-+ #0I", usize::MAX);
        let number = |format: &mut &[u8]| {
            parse_count(take(format, b"0123456789", 6)).map(|count| count as usize)
        };
        let width = number(format).unwrap_or(0);
        let precision = (!take(format, b".", 1).is_empty()).then(|| number(format));
        let is_bare = format.len() == whole.len();
        let length = if matches!(format, [b'H' | b'L', b'd' | b'r', ..]) {
            2
        } else {
            1
        };
        let value = match format.split_off(..length) {
            None | Some(b"%") if is_bare => Value::Text(vec![b'%']),
            None | Some(b"%") => {
                return Err(Failure::new(format!(
                    "'%{}': invalid directive",
                    lossy(&whole[..whole.len() - format.len()])
                )));
            }
            Some(letters) => self.value(letters)?,
        };
        let pads_with_zeros = flags.contains(&b'0') && !matches!(value, Value::Text(_));
        let text = match value {
            Value::Text(mut text) => {
                text.truncate(precision.map_or(usize::MAX, |digits| digits.unwrap_or(0)));
                text
            }
            Value::Number(number, base) => {
                let (prefix, digits) = match base {
                    8 => ("0", format!("{number:o}")),
                    16 => ("0x", format!("{number:x}")),
                    _ => ("", number.to_string()),
                };
                let zeros = "0".repeat(
                    precision
                        .flatten()
                        .unwrap_or(0)
                        .saturating_sub(digits.len()),
                );
                [
                    if flags.contains(&b'#') && number != 0 {
                        prefix
                    } else {
                        ""
                    },
                    &zeros,
                    &digits,
                ]
                .concat()
                .into()
            }
            Value::Moment(Time { seconds, nanos }) => {
                let mut fraction = format!(".{nanos:09}").into_bytes();
                let digits = precision.map_or(0, |digits| digits.unwrap_or(9));
                fraction.resize(digits + digits.min(1), b'0');
                [seconds.to_string().into(), fraction].concat()
            }
        };
        let missing = width.saturating_sub(text.len());
        let after = if flags.contains(&b'-') { missing } else { 0 };
        Stdout.repeat(if pads_with_zeros { b'0' } else { b' ' }, missing - after);
        Stdout.put(&text);
        Stdout.repeat(b' ', after);
        Ok(())
    }

    fn value(&self, letters: &[u8]) -> Result<Value> {
        let stat = &self.stat;
        let text = |text: &str| Value::Text(text.into());
        let decimal = |number| Value::Number(number, 10);
        let date = |moment| Value::Text(time::format(b"%F %T.%N %z", moment, self.zone));
        Ok(match letters {
            b"a" => Value::Number(stat.permissions().into(), 8),
            b"A" => text(&mode::describe(stat)),
            b"b" => decimal(stat.blocks),
            b"B" => decimal(512),
            b"d" => decimal(stat.dev),
            b"D" => Value::Number(stat.dev, 16),
            b"Hd" => decimal(split_device(stat.dev).0),
            b"Ld" => decimal(split_device(stat.dev).1),
            b"f" => Value::Number(stat.mode.into(), 16),
            b"F" => text(kind_name(stat)),
            b"g" => decimal(stat.gid.into()),
            b"G" => text(
                toolbox_sys::group_name(stat.gid)
                    .as_deref()
                    .unwrap_or("UNKNOWN"),
            ),
            b"h" => decimal(stat.nlink),
            b"i" => decimal(stat.ino),
            b"m" => return Err(Failure::unsupported("%m (the mount point)")),
            b"n" => Value::Text(self.name.into()),
            b"N" => {
                let target = stat
                    .is_symlink()
                    .then(|| paths::read_link(self.name))
                    .transpose()?;
                let names = [Some(self.name), target.as_deref()].into_iter().flatten();
                let shown = names.map(|name| {
                    if self.quotes {
                        quote(name).into()
                    } else {
                        name.to_vec()
                    }
                });
                Value::Text(shown.collect::<Vec<_>>().join(b" -> ".as_slice()))
            }
            b"o" => decimal(stat.block_size.into()),
            b"r" => decimal(stat.rdev),
            b"R" => Value::Number(stat.rdev, 16),
            b"Hr" => decimal(split_device(stat.rdev).0),
            b"Lr" => decimal(split_device(stat.rdev).1),
            b"s" => decimal(stat.size),
            b"t" => Value::Number(split_device(stat.rdev).0, 16),
            b"T" => Value::Number(split_device(stat.rdev).1, 16),
            b"u" => decimal(stat.uid.into()),
            b"U" => text(
                toolbox_sys::user_name(stat.uid)
                    .as_deref()
                    .unwrap_or("UNKNOWN"),
            ),
            b"w" => text("-"),
            b"W" => Value::Moment(Time::default()),
            b"x" => date(stat.accessed),
            b"X" => Value::Moment(stat.accessed),
            b"y" => date(stat.modified),
            b"Y" => Value::Moment(stat.modified),
            b"z" => date(stat.changed),
            b"Z" => Value::Moment(stat.changed),
            _ => text("?"),
        })
    }
}

/// Up to `most` leading bytes that are in `set`.
fn take<'a>(text: &mut &'a [u8], set: &[u8], most: usize) -> &'a [u8] {
    let count = text
        .iter()
        .take(most)
        .take_while(|byte| set.contains(byte))
        .count();
    text.split_off(..count).unwrap_or_default()
}

/// The byte that a backslash and the start of `format` stand for.
fn take_escape(format: &mut &[u8]) -> u8 {
    let number = |digits: &[u8], base| u32::from_str_radix(&lossy(digits), base).unwrap_or(0) as u8;
    match *format {
        [] => b'\\',
        [b'0'..=b'7', ..] => number(take(format, b"01234567", 3), 8),
        [letter, rest @ ..] => {
            *format = rest;
            match letter {
                b'x' if rest.first().is_some_and(u8::is_ascii_hexdigit) => {
                    number(take(format, b"0123456789abcdefABCDEF", 2), 16)
                }
                b'e' => 0x1b,
                _ => b"abtnvfr"
                    .iter()
                    .position(|known| known == letter)
                    .map_or(*letter, |index| index as u8 + 7),
            }
        }
    }
}
