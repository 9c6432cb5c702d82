//! `base64` and `base32`. As GNU's do, they print what they can decode before they fail.

use toolbox_common::{Args, Context, Failure, Reader, Result, Stdout, Tool};

const USAGE: &str = "[-di] [-w COLUMNS] [FILE]";
pub const BASE64: Tool = Tool::new(
    "base64",
    |args| {
        run(
            args,
            b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
            4,
        )
    },
    USAGE,
);
pub const BASE32: Tool = Tool::new(
    "base32",
    |args| run(args, b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 8),
    USAGE,
);

/// `group` is the number of letters that padding fills up to.
fn run(args: Args, alphabet: &[u8], group: u32) -> Result<u8> {
    let parsed = args.parse("d|decode i|ignore-garbage w|wrap=")?;
    let width = crate::count(&parsed, "w", "wrap size", 0)?.unwrap_or(76);
    parsed.expect_operands(0, 1)?;
    let mut reader = crate::open(parsed.inputs()[0])?;
    match parsed.has("d") {
        true => decode(&mut reader, alphabet, group, parsed.has("i")),
        false => encode(&mut reader, alphabet, group, width),
    }?;
    Ok(0)
}

fn encode(reader: &mut Reader, alphabet: &[u8], group: u32, width: u64) -> Result<()> {
    let (step, mask) = (alphabet.len().ilog2(), alphabet.len() - 1);
    let (mut bits, mut count, mut letters, mut column) = (0usize, 0, 0u32, 0);
    let mut put = |out: &mut Vec<u8>, letter| {
        if column == width && width > 0 {
            out.push(b'\n');
            column = 0;
        }
        out.push(letter);
        column += 1;
        letters = letters.wrapping_add(1);
        letters % group == 0
    };
    while let Some(block) = reader.next_block().context(|| "read error".into())? {
        Stdout.append(|out| {
            for &byte in block {
                (bits, count) = (bits << 8 | usize::from(byte), count + 8);
                while count >= step {
                    count -= step;
                    put(out, alphabet[bits >> count & mask]);
                }
            }
        });
    }
    Stdout.append(|out| {
        let mut is_whole = count == 0 || put(out, alphabet[bits << (step - count) & mask]);
        while !is_whole {
            is_whole = put(out, b'=');
        }
    });
    Stdout.repeat(b'\n', (width > 0 && column > 0).into());
    Ok(())
}

fn decode(reader: &mut Reader, alphabet: &[u8], group: u32, ignores_garbage: bool) -> Result<()> {
    let (step, mut values) = (alphabet.len().ilog2(), [None; 256]);
    for (value, &letter) in (0u32..).zip(alphabet) {
        values[usize::from(letter)] = Some(value);
    }
    let (mut bits, mut count, mut place, mut is_padding, mut is_valid) = (0u32, 0, 0, false, true);
    while is_valid && let Some(block) = reader.next_block().context(|| "read error".into())? {
        Stdout.append(|out| {
            for &byte in block {
                match values[usize::from(byte)] {
                    Some(value) if !is_padding => {
                        (bits, count) = (bits << step | value, count + step)
                    }
                    None if byte == b'=' && place > 0 && count < step => {
                        (is_padding, count) = (true, 0)
                    }
                    None if byte == b'\n' || ignores_garbage && byte != b'=' => continue,
                    _ => return is_valid = false,
                }
                if count >= 8 {
                    count -= 8;
                    out.push((bits >> count) as u8);
                }
                place = (place + 1) & (group - 1);
                is_padding &= place > 0;
            }
        });
    }
    if is_valid && place == 0 {
        Ok(())
    } else {
        Err(Failure::new("invalid input"))
    }
}
