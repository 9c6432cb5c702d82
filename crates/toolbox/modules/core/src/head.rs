//! `head`.

use std::io::{self, SeekFrom};

use toolbox_common::{Args, Failure, Reader, Result, Tool};

use crate::ends::{self, Amount, Headers, Unit};

pub const TOOL: Tool = Tool::new("head", run, "[-n [-]LINES | -c [-]BYTES] [-qvz] [FILE]...");

fn run(mut args: Args) -> Result<u8> {
    rewrite_old_form(&mut args.words)?;
    let parsed = args.parse("c|bytes= n|lines= q|quiet|silent v|verbose z|zero-terminated #")?;
    if let Some([digit, ..]) = parsed.value("#") {
        return Err(bad_trailing_option(*digit));
    }
    let (amount, mut headers) = (Amount::of(&parsed)?, Headers::of(&parsed));
    let mut status = 0;
    for name in parsed.inputs() {
        let reader = ends::show(name, &mut headers, &|reader| print(reader, amount));
        status |= u8::from(reader.is_none());
    }
    Ok(status)
}

fn print(reader: &mut Reader, Amount { unit, count, sign }: Amount) -> io::Result<()> {
    if sign != Some(b'-') {
        ends::advance(reader, unit, count, true)?;
    } else if let Some((first, last)) = ends::locate_last(reader, unit, count)? {
        reader.seek(SeekFrom::Start(first))?;
        ends::advance(reader, Unit::Bytes, last - first, true)?;
    } else {
        ends::keep_last(reader, unit, count, true)?;
    }
    reader.give_back();
    Ok(())
}

fn bad_trailing_option(letter: u8) -> Failure {
    Failure::usage(format!("invalid trailing option -- {}", char::from(letter)))
}

/// `-5` means `-n5`, and `-5kq` means `-c5k -q`.
fn rewrite_old_form(words: &mut Vec<Vec<u8>>) -> Result<()> {
    let Some([b'-', b'0'..=b'9', ..]) = words.first().map(Vec::as_slice) else {
        return Ok(());
    };
    let word = words.remove(0);
    let digits = word[1..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let (mut option, mut suffix, mut flags) = (b'n', None, Vec::new());
    for &letter in &word[1 + digits..] {
        match letter {
            b'q' | b'v' | b'z' => flags.push(letter),
            b'c' => (option, suffix) = (b'c', None),
            b'b' | b'k' | b'm' => (option, suffix) = (b'c', Some(letter)),
            b'l' => option = b'n',
            _ => return Err(bad_trailing_option(letter)),
        }
    }
    words.insert(
        0,
        [
            b"-",
            &*flags,
            &[option],
            &word[1..=digits],
            suffix.as_slice(),
        ]
        .concat(),
    );
    Ok(())
}
