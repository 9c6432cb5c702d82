//! The classes of Oniguruma, jq's engine, which follow Unicode's categories.

use std::sync::OnceLock;

use regex_syntax::hir::ClassUnicode;

use super::perl::unicode_class;
use crate::class::{self, Named};

/// The class written `[:name:]`.
pub fn class(name: &[u8]) -> Option<Named> {
    static DIGITS: OnceLock<Option<ClassUnicode>> = OnceLock::new();
    static MARKS: OnceLock<Option<ClassUnicode>> = OnceLock::new();
    static PUNCTUATION: OnceLock<Option<ClassUnicode>> = OnceLock::new();
    fn is_digit(c: char) -> bool {
        c.is_ascii_digit() || is_in(&DIGITS, r"\p{Nd}", c)
    }
    fn is_alnum(c: char) -> bool {
        c.is_alphabetic() || is_digit(c)
    }
    Some(match name {
        b"alpha" => char::is_alphabetic,
        b"alnum" => is_alnum,
        b"digit" => is_digit,
        b"space" => char::is_whitespace,
        b"punct" => |c| c.is_ascii_punctuation() || is_in(&PUNCTUATION, r"[\pP\pS]", c),
        b"word" => |c| c == '_' || is_alnum(c) || is_in(&MARKS, r"[\pM\p{Pc}]", c),
        _ => return class::extended(name),
    })
}

/// Whether a character beyond ASCII is in the class that `source` writes.
fn is_in(cache: &OnceLock<Option<ClassUnicode>>, source: &str, wide: char) -> bool {
    let holds = |class: &ClassUnicode| {
        let at = class.ranges().partition_point(|range| range.end() < wide);
        (class.ranges().get(at)).is_some_and(|range| range.start() <= wide)
    };
    !wide.is_ascii() && (cache.get_or_init(|| unicode_class(source)).as_ref()).is_some_and(holds)
}
