//! Shell patterns, as `fnmatch` reads them with no flags: `*` also matches a slash and a leading dot.

/// A compiled pattern.
pub struct Wildcard {
    parts: Vec<Part>,
    ignore_case: bool,
    bytes: bool,
    /// What every match ends with, which turns most names away in one comparison.
    suffix: Vec<u8>,
}

enum Part {
    Unit(u32),
    AnyUnit,
    AnyText,
    Set { negated: bool, members: Vec<Member> },
}

enum Member {
    Range(u32, u32),
    Named(fn(char) -> bool),
}

/// Bytes that are no character are numbered from here, past the last code point.
const STRAY_BYTES: u32 = 0x11_0000;

impl Wildcard {
    /// Compiles `pattern`. With `bytes`, each byte is a character, as under `LC_ALL=C`.
    pub fn new(pattern: &[u8], ignore_case: bool, bytes: bool) -> Wildcard {
        let is_plain = |byte: &&u8| !b"*?[]\\".contains(byte) && !ignore_case;
        let plain = pattern.iter().rev().take_while(is_plain).count();
        let mut wildcard = Wildcard {
            parts: Vec::new(),
            ignore_case,
            bytes,
            suffix: pattern
                .iter()
                .skip(pattern.len() - plain)
                .copied()
                .collect(),
        };
        let mut rest = pattern;
        while let Some(&first) = rest.first() {
            let unit = wildcard.take(&mut rest).unwrap_or_default();
            let part = match first {
                b'*' => Part::AnyText,
                b'?' => Part::AnyUnit,
                b'[' => wildcard.set(&mut rest).unwrap_or(Part::Unit(unit)),
                // A backslash at the end matches nothing.
                b'\\' => Part::Unit(wildcard.take(&mut rest).unwrap_or(u32::MAX)),
                _ => Part::Unit(unit),
            };
            wildcard.parts.push(part);
        }
        wildcard
    }

    /// Whether the pattern matches all of `text`.
    pub fn matches(&self, mut text: &[u8]) -> bool {
        if !text.ends_with(&self.suffix) {
            return false;
        }
        let mut parts = self.parts.as_slice();
        // Only the latest `*` ever needs to take more, so the time is at most quadratic.
        let mut retry = None;
        loop {
            match parts.split_off_first() {
                Some(Part::AnyText) if parts.is_empty() => return true,
                Some(Part::AnyText) => retry = Some((parts, text)),
                Some(part)
                    if self
                        .take(&mut text)
                        .is_some_and(|unit| self.holds(part, unit)) => {}
                None if text.is_empty() => return true,
                _ => {
                    let Some((after_star, untaken)) = &mut retry else {
                        return false;
                    };
                    if self.take(untaken).is_none() {
                        return false;
                    }
                    (parts, text) = (after_star, untaken);
                }
            }
        }
    }

    fn holds(&self, part: &Part, unit: u32) -> bool {
        let is_member = |member: &Member| match *member {
            Member::Range(low, high) => (low..=high).contains(&unit),
            Member::Named(test) => char::from_u32(unit).is_some_and(|found| {
                test(found) || self.ignore_case && found.to_uppercase().all(test)
            }),
        };
        match part {
            Part::Unit(wanted) => *wanted == unit,
            Part::AnyUnit | Part::AnyText => true,
            Part::Set { negated, members } => members.iter().any(is_member) != *negated,
        }
    }

    /// Takes a character or a stray byte off `rest`, in lower case if case is ignored.
    #[inline]
    fn take(&self, rest: &mut &[u8]) -> Option<u32> {
        let whole = *rest;
        match *rest.split_off_first()? {
            byte @ 0..0x80 if self.ignore_case => Some(byte.to_ascii_lowercase().into()),
            byte @ 0..0x80 => Some(byte.into()),
            byte => {
                let encoded = whole.get(..byte.leading_ones() as usize);
                let decoded =
                    encoded.and_then(|encoded| str::from_utf8(encoded).ok()?.chars().next());
                let Some(found) = decoded.filter(|_| !self.bytes) else {
                    return Some(STRAY_BYTES + u32::from(byte));
                };
                *rest = whole.get(found.len_utf8()..)?;
                let lower = found.to_lowercase().next().filter(|_| self.ignore_case);
                Some(lower.unwrap_or(found).into())
            }
        }
    }

    /// Takes what follows a `[`, unless it is never closed.
    fn set(&self, after_bracket: &mut &[u8]) -> Option<Part> {
        let mut rest = *after_bracket;
        let negated = matches!(rest.first(), Some(b'!' | b'^'));
        rest = rest.get(usize::from(negated)..)?;
        let mut members = Vec::new();
        while members.is_empty() || !rest.starts_with(b"]") {
            if let Some(inside) = rest.strip_prefix(b"[:")
                && let Some(length) = inside.windows(2).position(|pair| pair == b":]")
            {
                members.push(Member::Named(named(inside.get(..length)?)));
                rest = inside.get(length + 2..)?;
                continue;
            }
            let low = self.take_member(&mut rest)?;
            let high = match rest {
                [b'-', after @ ..] if !after.starts_with(b"]") => {
                    rest = after;
                    self.take_member(&mut rest)?
                }
                _ => low,
            };
            members.push(Member::Range(low, high));
        }
        *after_bracket = rest.get(1..)?;
        Some(Part::Set { negated, members })
    }

    fn take_member(&self, rest: &mut &[u8]) -> Option<u32> {
        *rest = rest.strip_prefix(b"\\").unwrap_or(rest);
        self.take(rest)
    }
}

fn named(name: &[u8]) -> fn(char) -> bool {
    match name {
        b"alpha" => char::is_alphabetic,
        b"alnum" => char::is_alphanumeric,
        b"digit" => |c| c.is_ascii_digit(),
        b"xdigit" => |c| c.is_ascii_hexdigit(),
        b"upper" => char::is_uppercase,
        b"lower" => char::is_lowercase,
        b"space" => char::is_whitespace,
        b"blank" => |c| matches!(c, ' ' | '\t'),
        b"cntrl" => char::is_control,
        b"print" => |c| !c.is_control(),
        b"graph" => |c| !c.is_control() && !c.is_whitespace(),
        b"punct" => |c| !c.is_control() && !c.is_whitespace() && !c.is_alphanumeric(),
        _ => |_| false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_fnmatch_does() {
        for (pattern, text, expected) in [
            ("*.rs", ".a/b.rs", true),
            ("*.rs", "b.rss", false),
            ("?", "é", true),
            ("a*b*c", "abxbc", true),
            ("[!a-c][]x]", "d]", true),
            ("[[:upper:]]*", "readme", false),
            ("[a", "[a", true),
            (r"\*", "a", false),
            (r"a\", r"a\", false),
            ("", "", true),
        ] {
            let wildcard = Wildcard::new(pattern.as_bytes(), false, false);
            assert_eq!(wildcard.matches(text.as_bytes()), expected, "{pattern}");
        }
        assert!(Wildcard::new("É*.MD".as_bytes(), true, false).matches("éa.md".as_bytes()));
    }
}
