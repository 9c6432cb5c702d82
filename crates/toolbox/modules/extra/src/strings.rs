//! `strings`.

use toolbox_common::{Args, Failure, Result, Stdout, Tool, each_input};

pub const TOOL: Tool = Tool::new("strings", run, "[-af] [-n LENGTH] [-t d|o|x] [FILE]...");

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("a|all f|print-file-name n|bytes= o t|radix= #")?;
    let key = parsed.last_of(&["n", "#"]).unwrap_or("n");
    let least = crate::count(&parsed, key, "minimum string length", 1)?.unwrap_or(4);
    let radix = parsed.value("t").or(parsed.has("o").then_some(b"o"));
    if !matches!(radix, None | Some(b"d" | b"o" | b"x")) {
        return Err(Failure::usage("the radix must be d, o or x"));
    }
    Ok(each_input(&parsed.inputs(), &mut |name, reader| {
        let (mut text, mut offset) = (Vec::new(), 0u64);
        let mut take = |byte: u8| {
            offset += 1;
            if matches!(byte, b' '..=b'~' | b'\t') {
                return text.push(byte);
            } else if text.len() as u64 >= least {
                if parsed.has("f") {
                    Stdout.put(
                        &[
                            if name == b"-" {
                                b"{standard input}"
                            } else {
                                name
                            },
                            b": ",
                        ]
                        .concat(),
                    );
                }
                let start = offset - 1 - text.len() as u64;
                match radix {
                    Some(b"d") => Stdout.print(format_args!("{start:7} ")),
                    Some(b"o") => Stdout.print(format_args!("{start:7o} ")),
                    Some(_) => Stdout.print(format_args!("{start:7x} ")),
                    None => {}
                }
                Stdout.line(&text, b'\n');
            }
            text.clear();
        };
        while let Some(block) = reader.next_block()? {
            block.iter().copied().for_each(&mut take);
        }
        take(0);
        Ok(())
    }))
}
