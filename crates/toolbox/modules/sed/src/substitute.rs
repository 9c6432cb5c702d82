//! The `s` command.

use pinfold_posix::regex::{Captures, Regex};

use crate::escape;
use crate::script::Pattern;

#[derive(Default)]
pub struct Substitution {
    pub pattern: Pattern,
    pieces: Vec<Piece>,
    /// The first match that is replaced, counted from 1.
    pub occurrence: Option<u64>,
    pub is_global: bool,
    pub prints: bool,
    pub executes: bool,
    /// `p` came before `e`.
    pub prints_command: bool,
    pub file: Option<usize>,
}

enum Piece {
    Text(Vec<u8>),
    Group(usize),
    /// `\U`, `\L` or `\E`.
    CaseFromHere(Option<Case>),
    /// `\u` or `\l`.
    CaseOfNext(Case),
}

#[derive(Clone, Copy)]
enum Case {
    Upper,
    Lower,
}

/// Memory that is reused between lines.
#[derive(Default)]
pub struct Scratch {
    captures: Captures,
    pub text: Vec<u8>,
}

impl Substitution {
    pub fn new(mut replacement: &[u8]) -> Substitution {
        let mut pieces = Vec::new();
        while let Some(&byte) = replacement.split_off_first() {
            let piece = match byte {
                b'&' => Piece::Group(0),
                b'\\' => escaped_piece(&mut replacement),
                _ => Piece::Text(vec![byte]),
            };
            match (pieces.last_mut(), piece) {
                (Some(Piece::Text(text)), Piece::Text(more)) => text.extend(more),
                (_, piece) => pieces.push(piece),
            }
        }
        Substitution {
            pieces,
            ..Substitution::default()
        }
    }

    pub fn highest_group(&self) -> usize {
        let groups = self.pieces.iter().map(|piece| match piece {
            Piece::Group(group) => *group,
            _ => 0,
        });
        groups.max().unwrap_or(0)
    }

    /// Edits `text`, and says whether anything was replaced.
    pub fn apply(
        &self,
        regex: &Regex,
        text: &mut Vec<u8>,
        scratch: &mut Scratch,
        is_byte_locale: bool,
    ) -> bool {
        let first = self.occurrence.unwrap_or(1);
        let (mut start, mut copied, mut count, mut last_end) = (0, 0, 0, None);
        scratch.text.clear();
        while let Some(found) = regex.captures_at(text, start, &mut scratch.captures) {
            start = regex.resume_after(text, &found);
            if last_end.replace(found.end) == Some(found.end) {
                continue;
            }
            count += 1;
            if count >= first {
                scratch
                    .text
                    .extend_from_slice(text.get(copied..found.start).unwrap_or_default());
                self.expand(text, scratch, is_byte_locale);
                copied = found.end;
                if !self.is_global {
                    break;
                }
            }
        }
        if count >= first {
            scratch
                .text
                .extend_from_slice(text.get(copied..).unwrap_or_default());
            std::mem::swap(text, &mut scratch.text);
        }
        count >= first
    }

    fn expand(&self, text: &[u8], scratch: &mut Scratch, is_byte_locale: bool) {
        let (mut lasting, mut next) = (None, None);
        for piece in &self.pieces {
            let part = match piece {
                Piece::Text(part) => part.as_slice(),
                Piece::Group(group) => scratch
                    .captures
                    .get(*group)
                    .and_then(|range| text.get(range))
                    .unwrap_or_default(),
                Piece::CaseFromHere(case) => {
                    (lasting, next) = (*case, None);
                    continue;
                }
                Piece::CaseOfNext(case) => {
                    next = Some(*case);
                    continue;
                }
            };
            if lasting.is_none() && next.is_none() {
                scratch.text.extend_from_slice(part);
                continue;
            }
            for character in escape::characters(part, is_byte_locale) {
                push_in_case(&mut scratch.text, character, next.take().or(lasting));
            }
        }
    }
}

fn escaped_piece(rest: &mut &[u8]) -> Piece {
    if let Some(byte) = escape::take(rest) {
        return Piece::Text(vec![byte]);
    }
    match rest.split_off_first().copied().unwrap_or(b'\\') {
        digit @ b'0'..=b'9' => Piece::Group(usize::from(digit - b'0')),
        b'U' => Piece::CaseFromHere(Some(Case::Upper)),
        b'L' => Piece::CaseFromHere(Some(Case::Lower)),
        b'E' => Piece::CaseFromHere(None),
        b'u' => Piece::CaseOfNext(Case::Upper),
        b'l' => Piece::CaseOfNext(Case::Lower),
        other => Piece::Text(vec![other]),
    }
}

fn push_in_case(text: &mut Vec<u8>, character: &[u8], case: Option<Case>) {
    match (character, case) {
        ([byte], Some(Case::Upper)) => text.push(byte.to_ascii_uppercase()),
        ([byte], Some(Case::Lower)) => text.push(byte.to_ascii_lowercase()),
        (_, None) => text.extend_from_slice(character),
        (_, Some(case)) => {
            for letter in String::from_utf8_lossy(character).chars() {
                // As in the C library, a letter never becomes several.
                let changed = match case {
                    Case::Upper => letter
                        .to_uppercase()
                        .next()
                        .filter(|_| letter.to_uppercase().len() == 1),
                    Case::Lower => letter.to_lowercase().next(),
                };
                text.extend(changed.unwrap_or(letter).encode_utf8(&mut [0; 4]).bytes());
            }
        }
    }
}
