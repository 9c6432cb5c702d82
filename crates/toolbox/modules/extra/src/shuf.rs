//! `shuf`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};

use toolbox_common::{
    Args, Context, Failure, Random, Result, Stdout, Tool, curly, lines, parse_count,
    quote_if_needed, read_all,
};

pub const TOOL: Tool = Tool::new(
    "shuf",
    run,
    "[-rz] [-n COUNT] [-o FILE] [FILE | -e WORD... | -i LOW-HIGH]",
);

fn run(args: Args) -> Result<u8> {
    let parsed =
        args.parse("e|echo i|input-range= n|head-count= o|output= r|repeat z|zero-terminated")?;
    let text;
    let end = parsed.line_end();
    let (mut items, mut low) = (Vec::new(), None);
    let count = match parsed.value("i") {
        Some(_) if parsed.has("e") => {
            return Err(Failure::usage("cannot combine -e and -i options"));
        }
        Some(range) => {
            parsed.expect_operands(0, 0)?;
            let mut bounds = range.splitn(2, |&byte| byte == b'-').map(parse_count);
            low = bounds.next().flatten();
            let count = bounds
                .next()
                .flatten()
                .and_then(|high| high.checked_add(1)?.checked_sub(low?));
            count.ok_or_else(|| Failure::new(format!("invalid input range: {}", curly(range))))?
        }
        None if parsed.has("e") => {
            items.extend(parsed.operands.iter().map(Vec::as_slice));
            items.len() as u64
        }
        None => {
            parsed.expect_operands(0, 1)?;
            let name = parsed.inputs()[0];
            text = read_all(name).context(|| quote_if_needed(name))?;
            items.extend(lines(&text, end));
            items.len() as u64
        }
    };
    let (wanted, repeats) = (
        crate::count(&parsed, "n", "line count", 0)?.unwrap_or(u64::MAX),
        parsed.has("r"),
    );
    if repeats && count == 0 && wanted > 0 {
        return Err(Failure::new("no lines to repeat"));
    }
    let mut out: Box<dyn Write> = match parsed.value("o") {
        Some(name) => Box::new(BufWriter::new(
            File::create(toolbox_sys::path(name)).context(|| quote_if_needed(name))?,
        )),
        None => Box::new(Stdout),
    };
    // Fisher and Yates's shuffle. For a range, only the places that have changed are kept.
    let (mut random, mut moved) = (Random::default(), BTreeMap::new());
    for done in 0..if repeats { wanted } else { wanted.min(count) } {
        let first = if repeats { 0 } else { done };
        let pick = first + random.below(count - first);
        if let Some(low) = low {
            let value = moved.get(&pick).copied().unwrap_or(pick);
            if !repeats {
                let displaced = moved.remove(&first).unwrap_or(first);
                moved.insert(pick, displaced);
            }
            write!(out, "{}", low + value)?;
        } else {
            items.swap(first as usize, pick as usize);
            out.write_all(items[first as usize])?;
        }
        out.write_all(&[end])?;
    }
    out.flush()?;
    Ok(0)
}
