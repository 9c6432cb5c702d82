//! `md5sum`, the SHA sums and `cksum`.

use std::io::{self, ErrorKind};

use sha2::Digest;
use toolbox_common::{
    Args, Context, Failure, Parsed, Reader, Result, Stdout, Tool, each_input, lines,
    quote_if_needed, read_all, warn, warn_io,
};

const USAGE: &str = "[-btz] [--tag] [FILE]... | -c [-w] [--ignore-missing] [--quiet] [--status] [--strict] [FILE]...";
pub const MD5: Tool = Tool::new(
    "md5sum",
    |args| run(args, "MD5", 16, hash::<md5::Md5>),
    USAGE,
);
pub const SHA1: Tool = Tool::new(
    "sha1sum",
    |args| run(args, "SHA1", 20, hash::<sha1::Sha1>),
    USAGE,
);
pub const SHA224: Tool = Tool::new(
    "sha224sum",
    |args| run(args, "SHA224", 28, hash::<sha2::Sha224>),
    USAGE,
);
pub const SHA256: Tool = Tool::new(
    "sha256sum",
    |args| run(args, "SHA256", 32, hash::<sha2::Sha256>),
    USAGE,
);
pub const SHA384: Tool = Tool::new(
    "sha384sum",
    |args| run(args, "SHA384", 48, hash::<sha2::Sha384>),
    USAGE,
);
pub const SHA512: Tool = Tool::new(
    "sha512sum",
    |args| run(args, "SHA512", 64, hash::<sha2::Sha512>),
    USAGE,
);
pub const CKSUM: Tool = Tool::new("cksum", cksum, "[FILE]...");

type Hash = fn(&mut Reader) -> io::Result<String>;

fn hash<D: Digest>(reader: &mut Reader) -> io::Result<String> {
    let mut digest = D::new();
    while let Some(block) = reader.next_block()? {
        digest.update(block);
    }
    Ok(hex::encode(digest.finalize()))
}

fn run(args: Args, label: &str, size: usize, hash: Hash) -> Result<u8> {
    let parsed =
        args.parse("b|binary c|check tag t|text z|zero ignore-missing quiet status strict w|warn")?;
    if parsed.has("c") {
        if let Some(key) = parsed.last_of(&["tag", "b", "t"]) {
            let what = if key == "tag" {
                "--tag option is"
            } else {
                "--binary and --text options are"
            };
            return Err(Failure::usage(format!(
                "the {what} meaningless when verifying checksums"
            )));
        }
        let checker = Checker {
            parsed: &parsed,
            label,
            digits: 2 * size,
            hash,
        };
        let mut status = 0;
        for list in parsed.inputs() {
            status |= checker.check(list).unwrap_or_else(|failure| {
                warn(failure.message());
                1
            });
        }
        return Ok(status);
    }
    if let Some(key) = parsed.last_of(&["ignore-missing", "quiet", "status", "strict", "w"]) {
        let name = if key == "w" { "warn" } else { key };
        return Err(Failure::usage(format!(
            "the --{name} option is meaningful only when verifying checksums"
        )));
    }
    Ok(each_input(&parsed.inputs(), &mut |name, reader| {
        let sum = hash(reader)?;
        let name = if parsed.has("z") {
            name.to_vec()
        } else {
            mark_and_escape(name)
        };
        let line = match parsed.last_of(&["b", "t"]) {
            _ if parsed.has("tag") => {
                [label.as_bytes(), b" (", &name, b") = ", sum.as_bytes()].concat()
            }
            Some("b") => [sum.as_bytes(), b" *", &name].concat(),
            _ => [sum.as_bytes(), b"  ", &name].concat(),
        };
        Stdout.line(&line, parsed.line_end());
        Ok(())
    }))
}

/// `name` on one line. Prints the backslash that starts a line with escapes.
fn mark_and_escape(name: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::new();
    for &byte in name {
        match byte {
            b'\\' => escaped.extend(b"\\\\"),
            b'\n' => escaped.extend(b"\\n"),
            b'\r' => escaped.extend(b"\\r"),
            _ => escaped.push(byte),
        }
    }
    Stdout.repeat(b'\\', (escaped != name).into());
    escaped
}

fn unescape(mut name: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    while let Some(&byte) = name.split_off_first() {
        plain.push(match byte {
            b'\\' => {
                b"\\\n\r"[name
                    .split_off_first()
                    .and_then(|letter| b"\\nr".iter().position(|known| known == letter))?]
            }
            _ => byte,
        });
    }
    Some(plain)
}

struct Checker<'a> {
    parsed: &'a Parsed,
    label: &'a str,
    digits: usize,
    hash: Hash,
}

impl Checker<'_> {
    /// The sum and the name on one line of a list.
    fn parse<'l>(&self, line: &'l [u8]) -> Option<(&'l [u8], Vec<u8>)> {
        let line = line.trim_ascii_start();
        let (line, is_escaped) = line
            .strip_prefix(b"\\")
            .map_or((line, false), |rest| (rest, true));
        let (sum, name) = if let Some(tagged) = line.strip_prefix(self.label.as_bytes()) {
            let tagged = tagged.trim_ascii_start().strip_prefix(b"(")?;
            let (name, rest) = tagged.split_at(memchr::memrchr(b')', tagged)?);
            (
                rest[1..]
                    .trim_ascii_start()
                    .strip_prefix(b"=")?
                    .trim_ascii_start(),
                name,
            )
        } else {
            match line.split_at_checked(self.digits)? {
                (sum, [b' ' | b'\t', b' ' | b'*', name @ ..] | [b' ' | b'\t', name @ ..]) => {
                    (sum, name)
                }
                _ => return None,
            }
        };
        let is_sound =
            sum.len() == self.digits && sum.iter().all(u8::is_ascii_hexdigit) && !name.is_empty();
        is_sound.then_some((
            sum,
            if is_escaped {
                unescape(name)?
            } else {
                name.to_vec()
            },
        ))
    }

    fn check(&self, list: &[u8]) -> Result<u8> {
        let shown = quote_if_needed(if list == b"-" {
            b"standard input"
        } else {
            list
        });
        let text = read_all(list).context(|| shown.clone())?;
        let manner = self.parsed.last_of(&["quiet", "status", "w"]);
        let (mut malformed, mut unread, mut wrong, mut right, mut skipped) = (0, 0, 0, 0, 0);
        for (number, line) in (1..).zip(lines(&text, b'\n')) {
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            if matches!(line, [] | [b'#', ..]) {
                continue;
            }
            let Some((sum, name)) = self.parse(line) else {
                malformed += 1;
                if manner == Some("w") {
                    warn(format_args!(
                        "{shown}: {number}: improperly formatted {} checksum line",
                        self.label
                    ));
                }
                continue;
            };
            let (tally, verdict) = match Reader::open(&name)
                .and_then(|mut reader| (self.hash)(&mut reader))
            {
                Ok(found) if found.as_bytes().eq_ignore_ascii_case(sum) => {
                    (&mut right, (manner != Some("quiet")).then_some("OK"))
                }
                Ok(_) => (&mut wrong, Some("FAILED")),
                Err(error)
                    if error.kind() == ErrorKind::NotFound && self.parsed.has("ignore-missing") =>
                {
                    (&mut skipped, None)
                }
                Err(error) => {
                    warn_io(quote_if_needed(&name), &error);
                    (&mut unread, Some("FAILED open or read"))
                }
            };
            *tally += 1;
            if let Some(verdict) = verdict.filter(|_| manner != Some("status")) {
                Stdout.put(&if name.contains(&b'\n') {
                    mark_and_escape(&name)
                } else {
                    name
                });
                Stdout.print(format_args!(": {verdict}\n"));
            }
        }
        if unread + wrong + right + skipped == 0 {
            return Err(Failure::new(format!(
                "{shown}: no properly formatted checksum lines found"
            )));
        }
        if manner != Some("status") {
            for (count, one, many, fault) in [
                (malformed, "line is", "lines are", "improperly formatted"),
                (unread, "listed file", "listed files", "could not be read"),
                (
                    wrong,
                    "computed checksum",
                    "computed checksums",
                    "did NOT match",
                ),
            ] {
                if count > 0 {
                    warn(format_args!(
                        "WARNING: {count} {} {fault}",
                        if count == 1 { one } else { many }
                    ));
                }
            }
            if right == 0 && self.parsed.has("ignore-missing") {
                warn(format_args!("{shown}: no file was verified"));
            }
        }
        Ok((right == 0 || unread + wrong > 0 || malformed > 0 && self.parsed.has("strict")).into())
    }
}

fn cksum(args: Args) -> Result<u8> {
    const POLYNOMIAL: u32 = 0x04c1_1db7;
    let parsed = args.parse("")?;
    let table: [u32; 256] = std::array::from_fn(|byte| {
        (0..8).fold((byte as u32) << 24, |crc, _| {
            (crc << 1) ^ ((crc >> 31) * POLYNOMIAL)
        })
    });
    let step = |crc: u32, byte: &u8| crc << 8 ^ table[usize::from((crc >> 24) as u8 ^ byte)];
    Ok(each_input(&parsed.inputs(), &mut |name, reader| {
        let (mut crc, mut size) = (0, 0u64);
        while let Some(block) = reader.next_block()? {
            (crc, size) = (block.iter().fold(crc, step), size + block.len() as u64);
        }
        let length = &size.to_le_bytes()[..8 - size.leading_zeros() as usize / 8];
        Stdout.print(format_args!("{} {size}", !length.iter().fold(crc, step)));
        if !parsed.operands.is_empty() {
            Stdout.put(&[b" ", name].concat());
        }
        Stdout.byte(b'\n');
        Ok(())
    }))
}
