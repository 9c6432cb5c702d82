//! `fold`. As in GNU's, a byte takes one column.

use toolbox_common::{Args, Result, Stdout, Tool, each_input};

pub const TOOL: Tool = Tool::new("fold", run, "[-bs] [-w WIDTH] [FILE]...");

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("b|bytes s|spaces w|width= #")?;
    let key = parsed.last_of(&["w", "#"]).unwrap_or("w");
    let width = crate::count(&parsed, key, "number of columns", 1)?.unwrap_or(80);
    let (counts_bytes, breaks_at_blanks) = (parsed.has("b"), parsed.has("s"));
    let after = |column: u64, byte: &u8| match byte {
        _ if counts_bytes => column + 1,
        b'\x08' => column.saturating_sub(1),
        b'\r' => 0,
        b'\t' => column + 8 - column % 8,
        _ => column + 1,
    };
    Ok(each_input(&parsed.inputs(), &mut |_, reader| {
        let (mut line, mut column) = (Vec::new(), 0);
        while let Some(block) = reader.next_block()? {
            for byte in block {
                if *byte == b'\n' {
                    Stdout.line(&line, b'\n');
                    line.clear();
                    column = 0;
                    continue;
                }
                while after(column, byte) > width && !line.is_empty() {
                    let blank = if breaks_at_blanks {
                        memchr::memrchr2(b' ', b'\t', &line)
                    } else {
                        None
                    };
                    let length = blank.map_or(line.len(), |at| at + 1);
                    Stdout.line(&line[..length], b'\n');
                    line.drain(..length);
                    column = line.iter().fold(0, after);
                }
                column = after(column, byte);
                line.push(*byte);
            }
        }
        Stdout.put(&line);
        Ok(())
    }))
}
