//! `paste`.

use toolbox_common::{
    Args, Context, Failure, Result, Stdout, Tool, each_input, lossy, quote_if_needed, strip_end,
};

pub const TOOL: Tool = Tool::new("paste", run, "[-sz] [-d LIST] [FILE]...");

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("d|delimiters= s|serial z|zero-terminated")?;
    let delimiters = delimiters(parsed.value("d").unwrap_or(b"\t"))?;
    let (names, end) = (parsed.inputs(), parsed.line_end());
    if parsed.has("s") {
        return Ok(each_input(&names, &mut |_, reader| {
            let (mut next, mut pending) = (delimiters.iter().cycle(), None);
            while let Some(line) = reader.next_line(end)? {
                Stdout.put(pending.as_slice());
                Stdout.put(strip_end(line, end));
                pending = next.next().copied().flatten();
            }
            Stdout.byte(end);
            Ok(())
        }));
    }
    let mut readers = names
        .iter()
        .map(|name| crate::open(name))
        .collect::<Result<Vec<_>>>()?;
    let first_dash = names.iter().position(|name| *name == b"-").unwrap_or(0);
    let mut row = Vec::new();
    loop {
        let mut has_line = false;
        for ((index, name), delimiter) in names.iter().enumerate().zip(delimiters.iter().cycle()) {
            let reader = &mut readers[if *name == b"-" { first_dash } else { index }];
            if let Some(line) = reader.next_line(end).context(|| quote_if_needed(name))? {
                row.extend_from_slice(strip_end(line, end));
                has_line = true;
            }
            row.extend(delimiter.filter(|_| index + 1 < names.len()));
        }
        if !has_line {
            return Ok(0);
        }
        Stdout.line(&row, end);
        row.clear();
    }
}

/// `\0` stands for no delimiter.
fn delimiters(list: &[u8]) -> Result<Vec<Option<u8>>> {
    let (mut delimiters, mut rest) = (Vec::new(), list);
    while let Some(&byte) = rest.split_off_first() {
        delimiters.push(match (byte == b'\\').then(|| rest.split_off_first()) {
            None => Some(byte),
            Some(None) => {
                return Err(Failure::new(format!(
                    "delimiter list ends with an unescaped backslash: {}",
                    lossy(list)
                )));
            }
            Some(Some(b'0')) => None,
            Some(Some(letter)) => Some(
                b"btnvfr"
                    .iter()
                    .position(|known| known == letter)
                    .map_or(*letter, |index| index as u8 + 8),
            ),
        });
    }
    delimiters.resize(delimiters.len().max(1), None);
    Ok(delimiters)
}
