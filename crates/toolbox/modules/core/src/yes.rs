//! `yes`.

use toolbox_common::{Args, Result, Stdout, Tool};

pub const TOOL: Tool = Tool::new("yes", run, "[TEXT]...");

fn run(args: Args) -> Result<u8> {
    let words = args.parse("")?.operands;
    let mut line = if words.is_empty() {
        vec![b'y']
    } else {
        words.join(&b' ')
    };
    line.push(b'\n');
    let block = line.repeat((32 * 1024 / line.len()).max(1));
    loop {
        Stdout.put_now(&block);
    }
}
