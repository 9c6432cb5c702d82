//! `-printf` and `-ls`.

use pinfold_posix::printf::Spec;
use pinfold_posix::text::{Encoding, take_number};
use toolbox_common::{Failure, Result, is_link_loop, lossy, mode, warn};
use toolbox_sys::{Kind, Stat};

use crate::clock;
use crate::visit::{Progress, Visit, type_letter};

/// Wider fields are a mistake, and would only exhaust memory.
const MAX_WIDTH: usize = 1 << 20;

pub struct Format(Vec<Piece>);

enum Piece {
    Byte(u8),
    Field(Field),
}

struct Field {
    spec: Spec,
    letter: u8,
    /// What follows `%A`, `%C` or `%T`.
    time_letter: u8,
}

impl Format {
    pub fn parse(mut text: &[u8]) -> Result<Format> {
        let mut pieces = Vec::new();
        while let Some(&byte) = text.split_off_first() {
            let before = text;
            let piece = match byte {
                b'\\' if text.starts_with(b"c") => break,
                b'\\' => escape(&mut text).map(Piece::Byte),
                b'%' => directive(&mut text)?,
                _ => Some(Piece::Byte(byte)),
            };
            match piece {
                Some(piece) => pieces.push(piece),
                None => {
                    let taken = before.get(..before.len() - text.len()).unwrap_or_default();
                    pieces.extend([byte].iter().chain(taken).copied().map(Piece::Byte));
                }
            }
        }
        Ok(Format(pieces))
    }

    pub fn render(&self, visit: &Visit, progress: &mut Progress) -> Vec<u8> {
        let mut text = Vec::new();
        for piece in &self.0 {
            match piece {
                Piece::Byte(byte) => text.push(*byte),
                Piece::Field(field) => {
                    if field.push(&mut text, visit, progress).is_none() {
                        return Vec::new();
                    }
                }
            }
        }
        text
    }
}

fn escape(text: &mut &[u8]) -> Option<u8> {
    if let Some(code) = take_number(text, 8, 3) {
        return Some(code as u8);
    }
    let Some(&letter) = text.split_off_first() else {
        warn("warning: escape `\\' followed by nothing at all");
        return None;
    };
    match b"abtnvfr".iter().position(|&known| known == letter) {
        Some(index) => Some(7 + index as u8),
        None if letter == b'\\' => Some(letter),
        None => {
            warn(format_args!(
                "warning: unrecognized escape `\\{}'",
                lossy(&[letter])
            ));
            None
        }
    }
}

fn directive(text: &mut &[u8]) -> Result<Option<Piece>> {
    let spec = Spec::parse(text);
    if spec.extent() > MAX_WIDTH {
        return Err(Failure::new(
            "a width or precision in the format is too large",
        ));
    }
    let letter = *text
        .split_off_first()
        .ok_or_else(|| Failure::new("error: % at end of format string"))?;
    let time_letter = match letter {
        b'%' => return Ok(Some(Piece::Byte(letter))),
        b'B' | b'F' | b'Z' => {
            return Err(Failure::unsupported(format_args!(
                "%{}",
                char::from(letter)
            )));
        }
        b'A' | b'C' | b'T' => match text.split_off_first() {
            Some(&time_letter) => time_letter,
            None => {
                let letter = char::from(letter);
                warn(format_args!(
                    "warning: format directive `%{letter}' should be followed by another character"
                ));
                return Ok(None);
            }
        },
        _ if b"abcdDfgGhHiklmMnpPsStuUyY".contains(&letter) => 0,
        _ => {
            warn(format_args!(
                "warning: unrecognized format directive `%{}'",
                lossy(&[letter])
            ));
            return Ok(None);
        }
    };
    Ok(Some(Piece::Field(Field {
        spec,
        letter,
        time_letter,
    })))
}

impl Field {
    fn value(&self, visit: &Visit, progress: &mut Progress) -> Option<Vec<u8>> {
        Some(match self.letter {
            b'p' => visit.path.to_vec(),
            b'f' => visit.split().1.to_vec(),
            b'h' if visit.name() == b"/" => Vec::new(),
            b'h' => visit.split().0.strip_suffix(b"/").unwrap_or(b".").to_vec(),
            b'H' => visit.root.to_vec(),
            b'P' => {
                let below = visit.path.get(visit.root.len()..)?;
                below.strip_prefix(b"/").unwrap_or(below).to_vec()
            }
            b'l' => visit.link_target().unwrap_or_default(),
            b'Y' if visit.kind == Kind::Symlink => {
                vec![
                    match toolbox_sys::stat(toolbox_sys::path(visit.path), true) {
                        Ok(stat) => type_letter(stat.kind()),
                        Err(error) if is_link_loop(&error) => b'L',
                        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => b'?',
                        Err(_) => b'N',
                    },
                ]
            }
            b'y' | b'Y' => vec![type_letter(visit.kind)],
            _ => self.metadata(visit.stat(progress)?).into(),
        })
    }

    fn metadata(&self, stat: &Stat) -> String {
        let number = match self.letter {
            b'a' | b'c' | b't' | b'A' | b'C' | b'T' => {
                return clock::format(clock::stamp(self.letter)(stat), self.time_letter);
            }
            b'g' => return group(stat),
            b'u' => return user(stat),
            b'M' => return mode::describe(stat),
            b'S' => return sparseness(stat),
            b'b' => stat.blocks,
            b'k' => stat.blocks.div_ceil(2),
            b'D' => stat.dev,
            b'G' => stat.gid.into(),
            b'U' => stat.uid.into(),
            b'i' => stat.ino,
            b'n' => stat.nlink,
            _ => stat.size,
        };
        number.to_string()
    }

    /// All but `%d` and `%m` are padded and cut as text, even the numbers.
    fn push(&self, text: &mut Vec<u8>, visit: &Visit, progress: &mut Progress) -> Option<()> {
        match self.letter {
            b'd' => self.spec.integer(text, b'd', visit.depth.into()),
            b'm' => self
                .spec
                .integer(text, b'o', visit.stat(progress)?.permissions().into()),
            _ => self
                .spec
                .text(text, &self.value(visit, progress)?, Encoding::Bytes),
        }
        Some(())
    }
}

/// The line of `-ls`.
pub fn listing(visit: &Visit, progress: &mut Progress) -> Option<Vec<u8>> {
    let stat = visit.stat(progress)?;
    let mut line = format!(
        "{:9} {:6} {} {:3} {:8} {:8} {:8} {} ",
        stat.ino,
        stat.blocks.div_ceil(2),
        mode::describe(stat),
        stat.nlink,
        user(stat),
        group(stat),
        stat.size,
        clock::format_for_listing(stat.modified),
    )
    .into_bytes();
    push_escaped(&mut line, visit.path);
    if let Some(target) = visit.link_target() {
        line.extend(b" -> ");
        push_escaped(&mut line, &target);
    }
    line.push(b'\n');
    Some(line)
}

fn push_escaped(line: &mut Vec<u8>, name: &[u8]) {
    for &byte in name {
        match (byte, b"btn_fr".get(usize::from(byte.wrapping_sub(8)))) {
            (b'\\' | b' ' | b'"', _) => line.extend([b'\\', byte]),
            (b'!'..=b'~', _) => line.push(byte),
            (_, Some(&letter @ b'a'..)) => line.extend([b'\\', letter]),
            _ => line.extend(format!("\\{byte:03o}").bytes()),
        }
    }
}

fn user(stat: &Stat) -> String {
    toolbox_sys::user_name(stat.uid).unwrap_or_else(|| stat.uid.to_string())
}

fn group(stat: &Stat) -> String {
    toolbox_sys::group_name(stat.gid).unwrap_or_else(|| stat.gid.to_string())
}

/// The room that a file takes over its size, to six digits.
fn sparseness(stat: &Stat) -> String {
    if stat.size == 0 {
        return if stat.blocks == 0 { "1" } else { "inf" }.to_owned();
    }
    let ratio = 512.0 * stat.blocks as f64 / stat.size as f64;
    format!("{ratio:.5e}").parse().unwrap_or(ratio).to_string()
}
