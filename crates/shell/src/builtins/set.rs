//! `set`, `shopt` and `shift`.

use crate::flow::{Flow, ShellResult};
use crate::options::{Family, Flag, name_of_letter};
use crate::state::{Parameters, Shell};
use crate::text::{Cut, show};

pub(super) fn set(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let (mut words, mut replace) = (argv.after(1), false);
    if words.is_empty() {
        return shell.list_settings();
    }
    let mut options = shell.options;
    while let Some((word, rest)) = words.split_first()
        && let [sign @ (b'-' | b'+'), letters @ ..] = word.as_slice()
    {
        words = rest;
        if word == b"--" || word == b"-" {
            replace = word == b"--";
            options.set(Flag::Xtrace, replace && options.has(Flag::Xtrace));
            options.set(Flag::Verbose, replace && options.has(Flag::Verbose));
            break;
        }
        for &letter in letters {
            let name = match (letter, words.split_first()) {
                (b'o', Some((name, rest))) if !matches!(name.first(), Some(b'-' | b'+')) => {
                    words = rest;
                    name.as_slice()
                }
                (b'o', _) => {
                    options
                        .list(Family::Set)
                        .try_for_each(|row| shell.print_option(Family::Set, row, *sign == b'+'))?;
                    continue;
                }
                _ => name_of_letter(letter)
                    .ok_or_else(|| {
                        shell.misuse(
                            argv,
                            format_args!("{}: invalid option", show(&[*sign, letter])),
                        )
                    })?
                    .as_bytes(),
            };
            options
                .switch(Family::Set, name, *sign == b'-')
                .map_err(|why| shell.misuse(argv, format_args!("{}: {why}", show(name))))?;
        }
    }
    shell.options = options;
    if replace || !words.is_empty() {
        shell.parameters = Parameters::new(&shell.cx, words.to_vec())?;
    }
    Ok(0)
}

pub(super) fn shopt(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "opqsu")?;
    if flags.has(b's') && flags.has(b'u') {
        return Err(shell.error(argv, "cannot set and unset shell options simultaneously"));
    }
    let family = if flags.has(b'o') {
        Family::Set
    } else {
        Family::Shopt
    };
    let wanted = flags.last_of(b"su").map(|letter| letter == b's');
    let print = |shell: &Shell, row: (&str, bool)| {
        if flags.has(b'q') {
            Ok(())
        } else {
            shell.print_option(family, row, flags.has(b'p'))
        }
    };
    if flags.operands.is_empty() {
        let mut rows = shell
            .options
            .list(family)
            .filter(|row| wanted.is_none_or(|on| on == row.1));
        return rows.try_for_each(|row| print(shell, row)).map(|()| 0);
    }
    shell.for_each(flags.operands, |shell, name| {
        let failure = |shell: &Shell, why| shell.error(argv, format_args!("{}: {why}", show(name)));
        if let Some(on) = wanted {
            return shell
                .options
                .switch(family, name, on)
                .map_err(|why| failure(shell, why));
        }
        let on = shell
            .options
            .get(family, name)
            .ok_or_else(|| failure(shell, "invalid shell option name"))?;
        print(shell, (&show(name), on))?;
        if on { Ok(()) } else { Err(Flow::Abort) }
    })
}

pub(super) fn shift(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let count = shell
        .lone_number(argv)?
        .map_err(|()| Flow::Abort)?
        .unwrap_or(1);
    match usize::try_from(count) {
        Ok(count) if count <= shell.parameters.list().len() => shell.parameters.shifted += count,
        Ok(_) if !shell.has(Flag::ShiftVerbose) => return Ok(1),
        _ => return Err(shell.error(argv, format_args!("{count}: shift count out of range"))),
    }
    Ok(0)
}

impl Shell {
    fn print_option(
        &self,
        family: Family,
        (name, on): (&str, bool),
        as_command: bool,
    ) -> ShellResult<()> {
        let line = match (family, as_command) {
            (_, false) => format!("{name:15}\t{}", if on { "on" } else { "off" }),
            (Family::Set, true) => format!("set {}o {name}", if on { '-' } else { '+' }),
            (Family::Shopt, true) => format!("shopt -{} {name}", if on { 's' } else { 'u' }),
        };
        self.print_line(line.as_bytes())
    }
}
