//! With no jail, only a script for sh or bash runs, in Pinfold's own shell.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pinfold_gate::{Context, open_exact};
use pinfold_policy::{Access, Call, Verdict};
use rustix::fs::{Mode, OFlags};

/// The kernel's limit for a `#!` line.
const MAX_FIRST_LINE: u64 = 256;

/// The words that take the place of the program's name, if its file is a shell script that could be read.
pub(crate) fn interpreter(cx: &Context, file: &Path, argv: &[Vec<u8>]) -> Option<Vec<Vec<u8>>> {
    let (Call::Read(real), decision) = cx.preview(file, true, Access::Read).ok()? else {
        return None;
    };
    (decision.verdict != Verdict::Deny).then_some(())?;
    let opened = open_exact(
        &real,
        OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY,
        Mode::empty(),
    );
    let mut start = Vec::new();
    File::from(opened.ok()?)
        .take(MAX_FIRST_LINE)
        .read_to_end(&mut start)
        .ok()?;
    let mut words = shell_for(&start)?;
    // The script sees itself as it was called.
    let spelled = argv
        .first()
        .filter(|name| name.contains(&b'/') && !name.starts_with(b"-"));
    words.push(
        spelled
            .map_or(file.as_os_str().as_bytes(), Vec::as_slice)
            .to_vec(),
    );
    Some(words)
}

/// The shell and its options for a file that starts like this, if it is a script for sh or bash.
fn shell_for(start: &[u8]) -> Option<Vec<Vec<u8>>> {
    let line = start.split(|&byte| byte == b'\n').next()?;
    let Some(line) = line.strip_prefix(b"#!") else {
        return (!line.contains(&0)).then(|| vec![b"bash".to_vec()]);
    };
    let base_name = |word: &'_ [u8]| {
        word.rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or(word)
            .to_vec()
    };
    let words = line
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    let mut words = words.skip_while(|word| base_name(word) == b"env" || *word == b"-S");
    let shell = match base_name(words.next()?).as_slice() {
        b"bash" => b"bash".to_vec(),
        b"sh" | b"dash" => b"sh".to_vec(),
        _ => return None,
    };
    Some(
        [shell]
            .into_iter()
            .chain(words.map(<[u8]>::to_vec))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_shell_scripts_go_to_the_interpreter() {
        let shell = |start: &str| shell_for(start.as_bytes()).map(|words| words.join(&b' '));
        for (start, expected) in [
            ("#!/bin/sh\nx", Some("sh")),
            ("#! /usr/bin/env -S bash -eu\n", Some("bash -eu")),
            ("echo plain\n", Some("bash")),
            ("#!/usr/bin/env python3\n", None),
            ("#!/bin/zsh\n", None),
            ("\x7fELF\x02\x01\x01\0", None),
        ] {
            assert_eq!(
                shell(start).as_deref(),
                expected.map(str::as_bytes),
                "{start}"
            );
        }
    }
}
