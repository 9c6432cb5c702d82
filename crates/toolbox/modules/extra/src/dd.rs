//! `dd`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::Instant;

use toolbox_common::{
    Args, Context, Failure, Parsed, Result, Tool, choose, curly, lossy, parse_size, quote,
};
use toolbox_sys::path;

pub const TOOL: Tool = Tool::new(
    "dd",
    run,
    "[if=FILE] [of=FILE] [bs|ibs|obs=SIZE] [count|skip|seek=N] [conv=LIST] [iflag|oflag=LIST] [status=none|noxfer]",
);

const KEYS: [&str; 12] = [
    "if", "of", "bs", "ibs", "obs", "count", "skip", "seek", "conv", "iflag", "oflag", "status",
];
const FLAGS: [(&str, &[&str]); 3] = [
    (
        "conv",
        &[
            "notrunc",
            "nocreat",
            "excl",
            "sync",
            "lcase",
            "ucase",
            "swab",
            "fsync",
            "fdatasync",
        ],
    ),
    ("iflag", &["fullblock", "count_bytes", "skip_bytes"]),
    ("oflag", &["append", "seek_bytes"]),
];

/// The operands as options, with each flag as an option of its own.
fn read_operands(args: Args) -> Result<Parsed> {
    let mut parsed = Parsed::default();
    for operand in args.parse("")?.operands {
        let split = KEYS.iter().find_map(|key| {
            Some((
                *key,
                operand.strip_prefix(key.as_bytes())?.strip_prefix(b"=")?,
            ))
        });
        let (key, value) = split
            .ok_or_else(|| Failure::usage(format!("unrecognized operand {}", curly(&operand))))?;
        let Some((_, known)) = FLAGS.iter().find(|(name, _)| *name == key) else {
            parsed.options.push((key, value.to_vec()));
            continue;
        };
        for flag in value.split(|&byte| byte == b',') {
            let found = known.iter().find(|name| name.as_bytes() == flag);
            parsed.options.push((
                found.ok_or_else(|| Failure::unsupported(format!("{key}={}", lossy(flag))))?,
                Vec::new(),
            ));
        }
    }
    Ok(parsed)
}

fn number(parsed: &Parsed, key: &str) -> Result<Option<u64>> {
    let Some(text) = parsed.value(key) else {
        return Ok(None);
    };
    let product = text
        .split(|&byte| byte == b'x')
        .try_fold(1u64, |product, factor| {
            product.checked_mul(match factor {
                [digits @ .., b'w'] => parse_size(digits)?.checked_mul(2)?,
                [digits @ .., b'0'..=b'9', b'c' | b'B'] => parse_size(&factor[..=digits.len()])?,
                _ => parse_size(factor)?,
            })
        });
    let product = product.filter(|&value| {
        value <= i64::MAX as u64 && (!key.ends_with("bs") || (1..1 << 31).contains(&value))
    });
    product
        .map(Some)
        .ok_or_else(|| Failure::new(format!("invalid number: {}", curly(text))))
}

fn run(args: Args) -> Result<u8> {
    let (parsed, started) = (read_operands(args)?, Instant::now());
    let report = choose(
        "status",
        parsed.value("status").unwrap_or(b"progress"),
        &["none", "noxfer", "progress"],
    )?;
    let both = number(&parsed, "bs")?;
    let (in_size, out_size) = (
        both.or(number(&parsed, "ibs")?).unwrap_or(512),
        both.or(number(&parsed, "obs")?).unwrap_or(512),
    );
    let is_in_bytes = |key: &str| {
        parsed.has(&format!("{key}_bytes"))
            || parsed.value(key).is_some_and(|text| text.ends_with(b"B"))
    };
    let offset = |key, size| {
        number(&parsed, key).map(|count| {
            count
                .unwrap_or(0)
                .saturating_mul(if is_in_bytes(key) { 1 } else { size })
        })
    };
    let (skipped, sought, mut left) = (
        offset("skip", in_size)?,
        offset("seek", out_size)?,
        number(&parsed, "count")?.unwrap_or(u64::MAX),
    );
    let open = |key, options: &std::fs::OpenOptions| {
        parsed
            .value(key)
            .map(|name| {
                options
                    .open(path(name))
                    .context(|| format!("failed to open {}", quote(name)))
            })
            .transpose()
    };
    let source = open("if", File::options().read(true))?;
    let mut options = File::options();
    options
        .write(true)
        .append(parsed.has("append"))
        .create(!parsed.has("nocreat"))
        .create_new(parsed.has("excl"));
    let target = open("of", &options)?;
    let (mut input, mut output) = (
        source.as_ref().unwrap_or(toolbox_sys::stdin()),
        target.as_ref().unwrap_or(toolbox_sys::stdout()),
    );
    if target.is_some() && !parsed.has("notrunc") && toolbox_sys::fstat(output)?.is_file() {
        output
            .set_len(sought)
            .context(|| "failed to truncate".into())?;
    }
    if skipped > 0
        && input
            .seek(SeekFrom::Current(skipped.try_into().unwrap_or(i64::MAX)))
            .is_err()
    {
        io::copy(&mut input.take(skipped), &mut io::sink())?;
    }
    if sought > 0 {
        output
            .seek(SeekFrom::Current(sought.try_into().unwrap_or(i64::MAX)))
            .context(|| "cannot seek".into())?;
    }
    let (mut block, counts_bytes) = (vec![0; in_size as usize], is_in_bytes("count"));
    // Whole and partial blocks.
    let (mut read, mut bytes) = ([0u64; 2], 0u64);
    let mut written = read;
    while left > 0 {
        let wanted = if counts_bytes {
            in_size.min(left)
        } else {
            in_size
        } as usize;
        let mut length = 0;
        while length < wanted && (length == 0 || parsed.has("fullblock")) {
            match input
                .read(&mut block[length..wanted])
                .context(|| "error reading".into())?
            {
                0 => break,
                count => length += count,
            }
        }
        if length == 0 {
            break;
        }
        left -= if counts_bytes { length as u64 } else { 1 };
        read[usize::from(length < block.len())] += 1;
        if parsed.has("sync") {
            block[length..].fill(0);
            length = block.len();
        }
        convert(&mut block[..length], &parsed);
        output
            .write_all(&block[..length])
            .context(|| "error writing".into())?;
        written[usize::from(length < block.len())] += 1;
        bytes += length as u64;
    }
    if parsed.last_of(&["fsync", "fdatasync"]).is_some() {
        output.sync_all().context(|| "fsync failed".into())?;
    }
    if both.is_none() {
        written = [bytes / out_size, (bytes % out_size).min(1)];
    }
    let mut summary = format!(
        "{}+{} records in\n{}+{} records out\n",
        read[0], read[1], written[0], written[1]
    );
    if report == "progress" {
        summary += &format!(
            "{bytes} bytes copied, {:.6} s\n",
            started.elapsed().as_secs_f64()
        );
    }
    if report != "none" {
        toolbox_sys::stderr().write_all(summary.as_bytes())?;
    }
    Ok(0)
}

fn convert(block: &mut [u8], parsed: &Parsed) {
    match parsed.last_of(&["lcase", "ucase"]) {
        Some("lcase") => block.make_ascii_lowercase(),
        Some(_) => block.make_ascii_uppercase(),
        None => {}
    }
    if parsed.has("swab") {
        block.chunks_exact_mut(2).for_each(<[u8]>::reverse);
    }
}
