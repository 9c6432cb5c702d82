//! `getopts`

use crate::flow::ShellResult;
use crate::state::Shell;
use crate::text::{Cut, as_name, decimal, integer, show};
use crate::variables::Target;

/// How far into a word such as `-abc` the last call got; 0 at a word's start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor(usize);

impl Cursor {
    pub(crate) fn reset(&mut self) {
        self.0 = 0;
    }
}

enum Found {
    End,
    Option(u8, Option<Vec<u8>>),
    Unknown(u8),
    MissingValue(u8),
}

/// Reads one option, moving the word's `index` (from 0) and the `offset` in it.
fn next(words: &[Vec<u8>], spec: &[u8], index: &mut usize, offset: &mut usize) -> Found {
    *index = words.len().min(*index);
    let word = words.get(*index).map_or(&[][..], Vec::as_slice);
    if *offset == 0 || *offset >= word.len() {
        *offset = 0;
        if word == b"--" || !matches!(word, [b'-', _, ..]) {
            *index += usize::from(word == b"--");
            return Found::End;
        }
        *offset = 1;
    }
    let Some((&letter, rest)) = word.after(*offset).split_first() else {
        return Found::End;
    };
    let known = memchr::memchr(letter, spec).filter(|_| letter != b':');
    let takes_value = known.is_some_and(|at| spec.get(at + 1) == Some(&b':'));
    *offset += 1;
    if rest.is_empty() || takes_value {
        (*index, *offset) = (*index + 1, 0);
    }
    match words.get(*index) {
        _ if known.is_none() => Found::Unknown(letter),
        _ if !takes_value => Found::Option(letter, None),
        _ if !rest.is_empty() => Found::Option(letter, Some(rest.to_vec())),
        Some(value) => {
            *index += 1;
            Found::Option(letter, Some(value.clone()))
        }
        None => Found::MissingValue(letter),
    }
}

pub(super) fn getopts(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let [spec, name, words @ ..] = shell.flags(argv, "")?.operands else {
        return Err(shell.misuse(argv, "usage: getopts optstring name [arg ...]"));
    };
    let mut index = usize::try_from(shell.scalar("OPTIND").and_then(integer).unwrap_or(1))
        .unwrap_or(0)
        .saturating_sub(1);
    let mut offset = shell.getopts.0;
    let found = next(
        if words.is_empty() {
            shell.parameters.list()
        } else {
            words
        },
        spec,
        &mut index,
        &mut offset,
    );
    shell.set("OPTIND", decimal(index + 1))?;
    shell.getopts = Cursor(offset);
    let (silent, status) = (
        spec.starts_with(b":"),
        u8::from(matches!(found, Found::End)),
    );
    let report = |problem: &str, letter: u8| {
        if shell.scalar("OPTERR") != Some(b"0") {
            shell.print_error(
                format!("{}: {problem} -- {}\n", show(&shell.name), show(&[letter])).as_bytes(),
            );
        }
        (b'?', None)
    };
    let (letter, value) = match found {
        Found::End => (b'?', None),
        Found::Option(letter, value) => (letter, value),
        Found::Unknown(letter) if silent => (b'?', Some(vec![letter])),
        Found::MissingValue(letter) if silent => (b':', Some(vec![letter])),
        Found::Unknown(letter) => report("illegal option", letter),
        Found::MissingValue(letter) => report("option requires an argument", letter),
    };
    match value {
        Some(value) => shell.set("OPTARG", value)?,
        None => shell.unset(&Target::exactly("OPTARG"))?,
    }
    shell.set(
        as_name(name).ok_or_else(|| shell.not_an_identifier("getopts", name))?,
        vec![letter],
    )?;
    Ok(status)
}
