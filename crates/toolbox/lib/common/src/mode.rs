//! File modes: `u+x` and `755` as changes, and `-rwxr-xr-x` as text.

use crate::{Context, Result, quote};
use toolbox_sys::Kind;

const SET_ID: u32 = 0o6000;

/// `old` changed as `text` says, or `None` if that is malformed.
pub fn change(text: &[u8], old: u32, is_directory: bool, umask: u32) -> Option<u32> {
    // A directory keeps its set-id bits unless they are spelled out.
    let kept = if is_directory { SET_ID } else { 0 };
    if text.first()?.is_ascii_digit() {
        return Some(octal(text)? | if text.len() < 5 { old & kept } else { 0 });
    }
    let mut mode = old;
    for mut clause in text.split(|&byte| byte == b',') {
        let mut who = 0;
        while let Some(index) = b"ugoa"
            .iter()
            .position(|letter| clause.first() == Some(letter))
        {
            who |= [0o4700, 0o2070, 0o1007, 0o7777][index];
            clause = &clause[1..];
        }
        loop {
            let operator = *clause.split_off_first()?;
            let length = clause
                .iter()
                .take_while(|byte| !b"+-=".contains(byte))
                .count();
            let letters = clause.split_off(..length)?;
            let mut reach = if who == 0 { !umask } else { who };
            let mut cleared = if who == 0 { 0o7777 } else { who } & !kept;
            let bits = match letters {
                [b'0'..=b'7', ..] if who == 0 && clause.is_empty() => {
                    (reach, cleared) = (0o7777, 0o7777);
                    octal(letters)?
                }
                b"u" => (mode >> 6 & 7) * 0o111,
                b"g" => (mode >> 3 & 7) * 0o111,
                b"o" => (mode & 7) * 0o111,
                _ => letters.iter().try_fold(0, |bits, letter| {
                    let searchable = if is_directory || mode & 0o111 != 0 {
                        0o111
                    } else {
                        0
                    };
                    let index = b"rwxXst".iter().position(|known| known == letter)?;
                    Some(bits | [0o444, 0o222, 0o111, searchable, SET_ID, 0o1000][index])
                })?,
            } & reach;
            mode = match operator {
                b'+' => mode | bits,
                b'-' => mode & !bits,
                b'=' => mode & !cleared | bits,
                _ => return None,
            };
            if clause.is_empty() {
                break;
            }
        }
    }
    Some(mode)
}

fn octal(text: &[u8]) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(text).ok()?, 8)
        .ok()
        .filter(|mode| *mode <= 0o7777)
}

/// Sets a file's permissions, following links.
pub fn set(name: &[u8], mode: u32) -> Result<()> {
    toolbox_sys::set_mode(toolbox_sys::path(name), mode)
        .context(|| format!("changing permissions of {}", quote(name)))
}

/// `rwxr-xr-x`.
pub fn letters(mode: u32) -> String {
    let mut text = String::new();
    for (shift, special, names) in [
        (6, 0o4000, b"-xSs"),
        (3, 0o2000, b"-xSs"),
        (0, 0o1000, b"-xTt"),
    ] {
        let bits = mode >> shift;
        text.push(if bits & 4 != 0 { 'r' } else { '-' });
        text.push(if bits & 2 != 0 { 'w' } else { '-' });
        text.push(names[(bits & 1) as usize + 2 * usize::from(mode & special != 0)].into());
    }
    text
}

/// `drwxr-xr-x`.
pub fn describe(stat: &toolbox_sys::Stat) -> String {
    let kind = match stat.kind() {
        Kind::File => '-',
        Kind::Directory => 'd',
        Kind::Symlink => 'l',
        Kind::Fifo => 'p',
        Kind::Socket => 's',
        Kind::CharDevice => 'c',
        Kind::BlockDevice => 'b',
        Kind::Unknown => '?',
    };
    format!("{kind}{}", letters(stat.mode))
}
