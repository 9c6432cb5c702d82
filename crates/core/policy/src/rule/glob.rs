//! globset's syntax, one file name at a time. Nothing is compiled, and matching a name takes at
//! most its length times the pattern's.

use std::str::Chars;

use serde::{Deserialize, Serialize};

use crate::text::folded;

const MAX_ALTERNATIVES: usize = 256;
const MAX_EXPANDED_BYTES: usize = 64 << 10;

/// A pattern for one name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name(pub Vec<Token>);

/// A part of a name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Token {
    /// These very bytes.
    Text(Vec<u8>),
    /// `*`.
    Any,
    /// `?` or `[...]`: one byte.
    Class(Class),
}

/// A set of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Class {
    ascii: u128,
    others: bool,
}

impl Class {
    /// Whether the byte is in it.
    pub fn has(self, byte: u8) -> bool {
        self.ascii
            .checked_shr(byte.into())
            .map_or(self.others, |bits| bits & 1 == 1)
    }
}

impl Name {
    pub(crate) fn literal(name: &[u8]) -> Name {
        Name(vec![Token::Text(name.to_vec())])
    }

    /// A pattern in which only `*` is special.
    pub(crate) fn starred(pattern: &str) -> Name {
        let mut name = Name(Vec::new());
        for character in pattern.chars() {
            match character {
                '*' => name.0.push(Token::Any),
                _ => name.push(character),
            }
        }
        name
    }

    /// Reads up to the next `/`, and takes that too.
    pub(crate) fn parse(rest: &mut Chars) -> Result<Name, String> {
        let mut name = Name(Vec::with_capacity(2));
        loop {
            let text = rest.as_str();
            let plain = text
                .bytes()
                .take_while(|byte| !b"/*?[\\".contains(byte))
                .count();
            let (plain, after) = text.split_at(plain);
            name.push_text(plain);
            *rest = after.chars();
            let Some(character) = rest.next() else { break };
            match character {
                '/' => break,
                '*' => name.0.push(Token::Any),
                '?' => name.0.push(Token::Class(Class {
                    ascii: u128::MAX,
                    others: true,
                })),
                '[' => name.0.push(Token::Class(class(rest)?)),
                '\\' => match rest.next() {
                    Some(next) if !(next.is_alphanumeric() || "./_".contains(next)) => {
                        name.push(next)
                    }
                    _ => return Err(BACKSLASH.to_owned()),
                },
                _ => name.push(character),
            }
        }
        Ok(name)
    }

    fn push(&mut self, character: char) {
        self.push_text(character.encode_utf8(&mut [0; 4]));
    }

    fn push_text(&mut self, text: &str) {
        let bytes = text.as_bytes();
        match self.0.last_mut() {
            _ if bytes.is_empty() => {}
            Some(Token::Text(text)) => text.extend_from_slice(bytes),
            _ => self.0.push(Token::Text(bytes.to_vec())),
        }
    }

    /// The one name that it matches, if there is only one.
    pub fn as_literal(&self) -> Option<&[u8]> {
        match self.0.as_slice() {
            [Token::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// The pattern for names that have been through [`folded`].
    pub(crate) fn folded(&self) -> Name {
        const CAPITALS: u128 = ((1 << 26) - 1) << b'A';
        let fold = |token: &Token| match token {
            Token::Text(text) => Token::Text(folded(text)),
            Token::Any => Token::Any,
            Token::Class(class) => Token::Class(Class {
                ascii: class.ascii | (class.ascii & CAPITALS) << 32,
                ..*class
            }),
        };
        Name(self.0.iter().map(fold).collect())
    }

    pub(crate) fn matches(&self, name: &[u8]) -> bool {
        let (mut tokens, mut rest) = (self.0.as_slice(), name);
        // Only the last `*` ever needs to take more.
        let mut retry: Option<(&[Token], &[u8])> = None;
        loop {
            let next = match tokens {
                [] if rest.is_empty() => return true,
                [] => None,
                [Token::Any] => return true,
                [Token::Any, Token::Text(text)] => return rest.ends_with(text),
                [Token::Any, after @ ..] => {
                    retry = Some((after, rest));
                    Some((after, rest))
                }
                [Token::Text(text), after @ ..] => {
                    rest.strip_prefix(text.as_slice()).map(|it| (after, it))
                }
                [Token::Class(class), after @ ..] => rest
                    .split_first()
                    .filter(|(byte, _)| class.has(**byte))
                    .map(|(_, it)| (after, it)),
            };
            (tokens, rest) = match (next, retry) {
                (Some(next), _) => next,
                (None, Some((after, [_, later @ ..]))) => *retry.insert((after, later)),
                (None, _) => return false,
            };
        }
    }
}

pub(crate) const BACKSLASH: &str =
    "a backslash escapes the next character; folders are separated by `/`";

/// Reads what follows a `[`.
fn class(rest: &mut Chars) -> Result<Class, String> {
    let negated = rest.as_str().starts_with(['!', '^']) && rest.next().is_some();
    let mut ascii = 0_u128;
    let mut first = true;
    loop {
        let low = rest
            .next()
            .ok_or("a `[` is not closed; write `\\[` for the character itself")?;
        if low == ']' && !first {
            break;
        }
        first = false;
        if low == '[' && rest.as_str().starts_with(':') {
            ascii |= named_class(rest)?;
            continue;
        }
        let mut ahead = rest.clone();
        let high = match (ahead.next(), ahead.next()) {
            (Some('-'), Some(high)) if high != ']' => {
                *rest = ahead;
                high
            }
            _ => low,
        };
        if !(low.is_ascii() && high.is_ascii()) {
            return Err("`[...]` takes only ASCII; list other characters as `{é,è}`".to_owned());
        }
        if low > high {
            return Err(format!(
                "the range `{low}-{high}` runs backwards; for a name with brackets in it, write `\\[`"
            ));
        }
        ascii = (low..=high).fold(ascii, |bits, it| bits | 1 << u32::from(it));
    }
    Ok(Class {
        ascii: if negated { !ascii } else { ascii },
        others: negated,
    })
}

/// Reads the `:alpha:]` of `[[:alpha:]]`.
fn named_class(rest: &mut Chars) -> Result<u128, String> {
    let name: String = rest.by_ref().take_while(|&it| it != ']').collect();
    let has: fn(&u8) -> bool = match name.as_str() {
        ":alnum:" => u8::is_ascii_alphanumeric,
        ":alpha:" => u8::is_ascii_alphabetic,
        ":blank:" => |it| matches!(it, b' ' | b'\t'),
        ":cntrl:" => u8::is_ascii_control,
        ":digit:" => u8::is_ascii_digit,
        ":graph:" => u8::is_ascii_graphic,
        ":lower:" => u8::is_ascii_lowercase,
        ":print:" => |it| matches!(it, b' '..=b'~'),
        ":punct:" => u8::is_ascii_punctuation,
        ":space:" => |it| matches!(it, b' ' | b'\t'..=b'\r'),
        ":upper:" => u8::is_ascii_uppercase,
        ":xdigit:" => u8::is_ascii_hexdigit,
        _ => return Err(format!("`[{name}]` is not a class such as `[:digit:]`")),
    };
    Ok((0..128).filter(has).fold(0, |bits, byte| bits | 1 << byte))
}

/// The patterns that `{a,b}` stands for.
pub(crate) fn alternatives(pattern: &str) -> Result<Vec<String>, String> {
    if !pattern.contains(['{', '}']) {
        return Ok(vec![pattern.to_owned()]);
    }
    let most = MAX_ALTERNATIVES.min(MAX_EXPANDED_BYTES / pattern.len());
    let too_many = || format!("its braces make more than {most} patterns; split it");
    // For each open brace: the texts before it, and the branches that have ended.
    let mut open: Vec<(Vec<String>, Vec<String>)> = Vec::new();
    let mut current = vec![String::new()];
    let mut rest = pattern;
    loop {
        let (piece, after) = rest.split_at(before_brace(rest)?);
        current.iter_mut().for_each(|text| text.push_str(piece));
        let mut after = after.chars();
        let Some(character) = after.next() else { break };
        rest = after.as_str();
        match (character, open.last_mut()) {
            ('{', _) => open.push((
                std::mem::replace(&mut current, vec![String::new()]),
                Vec::new(),
            )),
            (',', Some((_, ended))) => {
                ended.append(&mut std::mem::replace(&mut current, vec![String::new()]))
            }
            ('}', _) => {
                let (before, mut ended) = open
                    .pop()
                    .ok_or("a `}` has no `{`; write `\\}` for the character itself")?;
                ended.append(&mut current);
                if before.len() * ended.len() > most {
                    return Err(too_many());
                }
                current = before
                    .iter()
                    .flat_map(|head| ended.iter().map(move |tail| [head.as_str(), tail].concat()))
                    .collect();
            }
            _ => current.iter_mut().for_each(|text| text.push(character)),
        }
        if open.last().is_some_and(|(_, ended)| ended.len() > most) {
            return Err(too_many());
        }
    }
    if !open.is_empty() {
        return Err("a `{` is not closed; write `\\{` for the character itself".to_owned());
    }
    Ok(current)
}

/// The other patterns that it could be meant as, with some of its `[...]`, or all its braces, as themselves.
pub(crate) fn literal_readings(pattern: &str) -> Vec<String> {
    const MAX_READINGS: usize = 32;
    if !pattern.contains(['[', '{']) || pattern.contains('\\') {
        return Vec::new();
    }
    let escaped = |text: &str, special: &str| {
        (special.chars()).fold(text.to_owned(), |text, it| {
            text.replace(it, &format!("\\{it}"))
        })
    };
    let (mut readings, mut depth) = (vec![String::new()], 0);
    let groups = pattern.split_inclusive(|character| {
        depth += i32::from(character == '[') - i32::from(character == ']' && depth > 0);
        character == ']' && depth == 0
    });
    for group in groups {
        let mut literal = readings.clone();
        literal
            .iter_mut()
            .for_each(|text| *text += &escaped(group, "[]"));
        readings.iter_mut().for_each(|text| *text += group);
        if group.contains('[') {
            // Past the bound, the readings with the most literal brackets are kept.
            readings.splice(..0, literal);
            readings.truncate(MAX_READINGS);
        }
    }
    let expanded = readings
        .iter()
        .flat_map(|text| alternatives(text))
        .flatten();
    // Braces with a comma are choices.
    let braced = readings
        .iter()
        .filter(|text| !text.contains(','))
        .map(|text| escaped(text, "{}"));
    expanded.take(MAX_ALTERNATIVES).chain(braced).collect()
}

/// The length of what comes before the first `{`, `,` or `}` that is neither escaped nor in a class.
fn before_brace(pattern: &str) -> Result<usize, String> {
    let mut rest = pattern.chars();
    loop {
        let length = pattern.len() - rest.as_str().len();
        match rest.next() {
            None | Some('{' | ',' | '}') => return Ok(length),
            Some('\\') => drop(rest.next()),
            Some('[') => drop(class(&mut rest)?),
            Some(_) => {}
        }
    }
}
