//! `trap`

use super::jobs::signal_table;
use crate::execute::traps::Event;
use crate::flow::ShellResult;
use crate::quote;
use crate::state::Shell;
use crate::text::{digits, show};

pub(super) fn trap(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "lp")?;
    if flags.has(b'l') {
        return shell.print(&signal_table()).map(|()| 0);
    }
    let event = |shell: &Shell, word: &[u8]| {
        Event::parse(word).ok_or_else(|| {
            shell.error(
                argv,
                format_args!("{}: invalid signal specification", show(word)),
            )
        })
    };
    let print = |shell: &Shell, only: Option<Event>| {
        let mut traps = shell
            .traps
            .list()
            .filter(|trap| only.is_none_or(|only| only == trap.0));
        traps.try_for_each(|(event, action)| {
            shell.print_line(
                &[
                    b"trap -- ",
                    &*quote::single(action),
                    b" ",
                    event.name().as_bytes(),
                ]
                .concat(),
            )
        })
    };
    let (action, words) = match flags.operands {
        [] => return print(shell, None).map(|()| 0),
        words if flags.has(b'p') => {
            return shell.for_each(words, |shell, word| print(shell, Some(event(shell, word)?)));
        }
        words @ [first, rest @ ..]
            if Event::parse(first).is_some()
                && (rest.is_empty() || digits::<u8>(first).is_some()) =>
        {
            (None, words)
        }
        [_] => return Err(shell.misuse(argv, "usage: trap [-lp] [[arg] signal_spec ...]")),
        [action, words @ ..] => ((action != b"-").then_some(action.as_slice()), words),
    };
    shell.for_each(words, |shell, word| {
        shell.set_trap(event(shell, word)?, action)
    })
}
