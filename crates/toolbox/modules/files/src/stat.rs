//! `stat`.

use pinfold_posix::printf::Spec;
use pinfold_posix::text::{Encoding, take_number};
use pinfold_posix::time::{self, Zone};
use toolbox_common::{Args, Context, Failure, Result, Stdout, Tool, lossy, mode, quote};
use toolbox_sys::{Kind, Stat, Time};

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

/// Wider fields are a mistake, and would only exhaust memory.
const MAX_WIDTH: usize = 1 << 20;

enum Value {
    Text(Vec<u8>),
    /// With its `printf` letter.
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
        let mut spec = Spec::parse(format);
        if spec.extent() > MAX_WIDTH {
            return Err(Failure::new(
                "a width or precision in the format is too large",
            ));
        }
        let has_bare_point = whole[..whole.len() - format.len()].ends_with(b".");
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
        Stdout.append(|out| match value {
            Value::Text(text) => spec.text(out, &text, Encoding::Bytes),
            Value::Number(number, letter) => spec.integer(out, letter, number.into()),
            Value::Moment(Time { seconds, nanos }) => {
                let mut fraction = format!(".{nanos:09}").into_bytes();
                let digits = spec
                    .precision
                    .take()
                    .map_or(0, |digits| if has_bare_point { 9 } else { digits });
                fraction.resize(digits + digits.min(1), b'0');
                let (start, width) = (out.len(), if spec.is_left { 0 } else { spec.width });
                let whole = Spec {
                    width: width.saturating_sub(fraction.len()),
                    ..spec
                };
                whole.integer(out, b'd', seconds.into());
                out.extend(fraction);
                spec.pad(out, start, out.len() - start);
            }
        });
        Ok(())
    }

    fn value(&self, letters: &[u8]) -> Result<Value> {
        let stat = &self.stat;
        let text = |text: &str| Value::Text(text.into());
        let decimal = |number| Value::Number(number, b'u');
        let date = |moment| Value::Text(time::format(b"%F %T.%N %z", moment, self.zone));
        Ok(match letters {
            b"a" => Value::Number(stat.permissions().into(), b'o'),
            b"A" => text(&mode::describe(stat)),
            b"b" => decimal(stat.blocks),
            b"B" => decimal(512),
            b"d" => decimal(stat.dev),
            b"D" => Value::Number(stat.dev, b'x'),
            b"Hd" => decimal(split_device(stat.dev).0),
            b"Ld" => decimal(split_device(stat.dev).1),
            b"f" => Value::Number(stat.mode.into(), b'x'),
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
            b"R" => Value::Number(stat.rdev, b'x'),
            b"Hr" => decimal(split_device(stat.rdev).0),
            b"Lr" => decimal(split_device(stat.rdev).1),
            b"s" => decimal(stat.size),
            b"t" => Value::Number(split_device(stat.rdev).0, b'x'),
            b"T" => Value::Number(split_device(stat.rdev).1, b'x'),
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

/// The byte that a backslash and the start of `format` stand for.
fn take_escape(format: &mut &[u8]) -> u8 {
    match *format {
        [] => b'\\',
        [b'0'..=b'7', ..] => take_number(format, 8, 3).unwrap_or(0) as u8,
        [letter, rest @ ..] => {
            *format = rest;
            match letter {
                b'x' if rest.first().is_some_and(u8::is_ascii_hexdigit) => {
                    take_number(format, 16, 2).unwrap_or(0) as u8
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
