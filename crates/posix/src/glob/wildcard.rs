//! Shell patterns, as `fnmatch` reads them with no flags: `*` also matches a slash and a leading dot.

use super::parse::Reader;
use super::{Node, Syntax, Test, fold};
use crate::text::{Cut, Encoding};

/// A compiled pattern.
pub struct Wildcard {
    nodes: Vec<Node>,
    ignore_case: bool,
    encoding: Encoding,
    /// What every match ends with, which turns most names away in one comparison.
    suffix: Vec<u8>,
}

impl Wildcard {
    /// Compiles `pattern`. With `bytes`, each byte is a character, as under `LC_ALL=C`.
    pub fn new(pattern: &[u8], ignore_case: bool, bytes: bool) -> Wildcard {
        let trailing =
            |test: &dyn Fn(&u8) -> bool| pattern.iter().rev().take_while(|byte| test(byte)).count();
        let encoding = if bytes {
            Encoding::Bytes
        } else {
            Encoding::Utf8
        };
        let syntax = Syntax {
            ignore_case,
            ..Syntax::default()
        };
        let mut reader = Reader {
            may_go_on: &|| true,
            text: pattern,
            syntax,
            encoding,
        };
        let mut nodes = reader.sequence(0, 0).unwrap_or_default();
        // A backslash at the end matches nothing.
        if trailing(&|&byte| byte == b'\\') % 2 == 1 {
            nodes.push(Node::One(Test::Is(u32::MAX)));
        }
        let plain = trailing(&|byte| !b"*?[]\\".contains(byte) && !ignore_case);
        let suffix = pattern.after(pattern.len() - plain).to_vec();
        Wildcard {
            nodes,
            ignore_case,
            encoding,
            suffix,
        }
    }

    /// Whether the pattern matches all of `text`.
    pub fn matches(&self, mut text: &[u8]) -> bool {
        if !text.ends_with(&self.suffix) {
            return false;
        }
        let take = |text: &mut &[u8]| {
            let (unit, length) = self.encoding.first(text)?;
            *text = text.after(length);
            Some(unit)
        };
        let mut nodes = self.nodes.as_slice();
        // Only the latest `*` ever needs to take more, so the time is at most quadratic.
        let mut retry = None;
        loop {
            match nodes.split_off_first() {
                Some(Node::Star) if nodes.is_empty() => return true,
                Some(Node::Star) => retry = Some((nodes, text)),
                Some(Node::One(test))
                    if take(&mut text)
                        .is_some_and(|unit| test.accepts(unit, fold(unit, self.ignore_case))) => {}
                None if text.is_empty() => return true,
                _ => {
                    let Some((after_star, untaken)) = &mut retry else {
                        return false;
                    };
                    if take(untaken).is_none() {
                        return false;
                    }
                    (nodes, text) = (after_star, untaken);
                }
            }
        }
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
