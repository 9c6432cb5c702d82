//! `truncate`.

use std::fs::File;
use std::io::ErrorKind;

use toolbox_common::{Args, Context, Failure, Result, Tool, curly, parse_size, quote};

use crate::{for_each, paths};

pub const TOOL: Tool = Tool::new("truncate", run, "[-co] [-r FILE] [-s [+-<>/%]SIZE] FILE...");

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("c|no-create o|io-blocks r|reference= s|size=")?;
    if parsed.last_of(&["r", "s"]).is_none() {
        return Err(Failure::usage(format!(
            "you must specify either {} or {}",
            curly(b"--size"),
            curly(b"--reference")
        )));
    }
    let text = parsed.value("s").unwrap_or(b"+0").trim_ascii_start();
    let (operator, digits) = match text {
        [operator, digits @ ..] if b"+-<>/%".contains(operator) => (*operator, digits),
        _ if parsed.has("r") => {
            return Err(Failure::usage(
                "you must specify a relative ‘--size’ with ‘--reference’",
            ));
        }
        _ => (b'=', text),
    };
    let amount = parse_size(digits)
        .ok_or_else(|| Failure::new(format!("Invalid number: {}", curly(text))))?;
    if amount == 0 && b"/%".contains(&operator) {
        return Err(Failure::new("division by zero"));
    } else if parsed.operands.is_empty() {
        return Err(Failure::usage("missing file operand"));
    }
    let measure = |name| paths::stat(name, true).context(|| format!("cannot stat {}", quote(name)));
    let reference = parsed.value("r").map(measure).transpose()?;
    let mut options = File::options();
    options.write(true).create(!parsed.has("c"));
    for_each(&parsed.operands, &mut |name| {
        let file = match paths::named(name).and_then(|name| options.open(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound && parsed.has("c") => return Ok(()),
            opened => opened.context(|| format!("cannot open {} for writing", quote(name)))?,
        };
        let stat = toolbox_sys::fstat(&file)?;
        let old = reference.unwrap_or(stat).size;
        let amount = amount.saturating_mul(if parsed.has("o") {
            stat.block_size.max(1).into()
        } else {
            1
        });
        let size = match operator {
            b'+' => old.saturating_add(amount),
            b'-' => old.saturating_sub(amount),
            b'<' => old.min(amount),
            b'>' => old.max(amount),
            b'/' => old - old % amount,
            b'%' => old.div_ceil(amount).saturating_mul(amount),
            _ => amount,
        };
        file.set_len(size)
            .context(|| format!("failed to truncate {} at {size} bytes", quote(name)))
    })
}
