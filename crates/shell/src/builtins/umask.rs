//! `umask`

use crate::flow::ShellResult;
use crate::state::Shell;
use crate::text::show;

const CLASSES: [(u8, u32); 3] = [(b'u', 0o700), (b'g', 0o070), (b'o', 0o007)];
const RIGHTS: [(u8, u32); 3] = [(b'r', 0o444), (b'w', 0o222), (b'x', 0o111)];

fn bits(table: &[(u8, u32)], letter: u8) -> Option<u32> {
    table.iter().find(|row| row.0 == letter).map(|row| row.1)
}

/// Applies `u=rwx,go-w` to the permissions that a mask leaves.
fn symbolic(text: &[u8], mut allowed: u32) -> Option<u32> {
    for clause in text.split(|&byte| byte == b',') {
        let (who, change) = clause.split_at(clause.iter().position(|byte| b"+-=".contains(byte))?);
        let (sign, rights) = change.split_first()?;
        let who = who.iter().try_fold(0, |all, &letter| {
            Some(
                all | if letter == b'a' {
                    0o777
                } else {
                    bits(&CLASSES, letter)?
                },
            )
        })?;
        let who = if who == 0 { 0o777 } else { who };
        let rights = who
            & rights
                .iter()
                .try_fold(0, |all, &letter| Some(all | bits(&RIGHTS, letter)?))?;
        allowed = match sign {
            b'+' => allowed | rights,
            b'-' => allowed & !rights,
            _ => (allowed & !who) | rights,
        };
    }
    Some(allowed)
}

pub(super) fn umask(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "pS")?;
    if let Some(word) = flags.operands.first() {
        let mask = match word.first() {
            Some(b'0'..=b'9') => u32::from_str_radix(&show(word), 8)
                .ok()
                .filter(|&mask| mask <= 0o7777),
            _ => symbolic(word, !shell.cx.umask()).map(|allowed| !allowed),
        };
        shell.cx = shell.cx.with_umask(
            mask.ok_or_else(|| shell.error(argv, format_args!("{}: invalid mode", show(word))))?,
        );
        if !flags.has(b'S') {
            return Ok(0);
        }
    }
    let mask = shell.cx.umask();
    let clause = |(class, own): (u8, u32)| {
        let rights = RIGHTS
            .iter()
            .filter(|right| right.1 & own & !mask != 0)
            .map(|right| right.0);
        [class, b'='].into_iter().chain(rights).collect::<Vec<u8>>()
    };
    let (command, text) = match flags.has(b'S') {
        true => ("umask -S ", CLASSES.map(clause).join(&b',')),
        false => ("umask ", format!("{mask:04o}").into_bytes()),
    };
    shell
        .print_line(
            &[
                if flags.has(b'p') {
                    command.as_bytes()
                } else {
                    &[]
                },
                &text,
            ]
            .concat(),
        )
        .map(|()| 0)
}
