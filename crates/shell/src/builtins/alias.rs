//! `alias` and `unalias`.

use std::sync::Arc;

use crate::flow::ShellResult;
use crate::quote;
use crate::state::Shell;
use crate::text::{Cut, show};

pub(super) fn definition(name: &[u8], value: &[u8]) -> Vec<u8> {
    [b"alias ", name, b"=", &quote::single(value)].concat()
}

pub(super) fn alias(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "p")?;
    if flags.operands.is_empty() || flags.has(b'p') {
        shell
            .aliases
            .iter()
            .try_for_each(|(name, value)| shell.print_line(&definition(name, value)))?;
    }
    shell.for_each(flags.operands, |shell, word| {
        let Some(sign @ 1..) = memchr::memchr(b'=', word) else {
            let value = shell
                .aliases
                .get(word)
                .ok_or_else(|| shell.error(argv, format_args!("{}: not found", show(word))))?;
            return shell.print_line(&definition(word, value));
        };
        let (name, value) = (word.before(sign), word.after(sign + 1));
        if name
            .iter()
            .any(|byte| b" \t\n/$`'\"\\|&;()<>".contains(byte))
        {
            return Err(shell.error(argv, format_args!("`{}': invalid alias name", show(name))));
        }
        Ok(shell.aliases.update(&shell.cx, |aliases| {
            drop(Arc::make_mut(aliases).insert(name.to_vec(), value.to_vec()))
        })?)
    })
}

pub(super) fn unalias(shell: &mut Shell, argv: &[Vec<u8>]) -> ShellResult {
    let flags = shell.flags(argv, "a")?;
    if flags.has(b'a') {
        shell
            .aliases
            .update(&shell.cx, |aliases| *aliases = Arc::default())?;
        return Ok(0);
    }
    if flags.operands.is_empty() {
        return Err(shell.misuse(argv, "usage: unalias [-a] name [name ...]"));
    }
    shell.for_each(flags.operands, |shell, name| {
        let removed = shell
            .aliases
            .update(&shell.cx, |aliases| Arc::make_mut(aliases).remove(name))?;
        removed
            .map(drop)
            .ok_or_else(|| shell.error(argv, format_args!("{}: not found", show(name))))
    })
}
