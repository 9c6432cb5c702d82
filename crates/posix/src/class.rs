//! The classes written `[:name:]`, as glibc's C.UTF-8 has them.

/// A class, as a test.
pub type Named = fn(char) -> bool;

/// `\w`.
pub fn is_word(candidate: char) -> bool {
    candidate == '_' || candidate.is_alphanumeric()
}

/// `\s`.
pub fn is_space(candidate: char) -> bool {
    // glibc leaves out the spaces at which a line may not break.
    candidate.is_whitespace() && !matches!(candidate, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
}

/// One of POSIX's twelve classes.
pub fn named(name: &[u8]) -> Option<Named> {
    Some(match name {
        b"alpha" => |c| c.is_alphanumeric() && !c.is_ascii_digit(),
        b"alnum" => char::is_alphanumeric,
        b"digit" => |c| c.is_ascii_digit(),
        b"xdigit" => |c| c.is_ascii_hexdigit(),
        b"upper" => char::is_uppercase,
        b"lower" => char::is_lowercase,
        b"space" => is_space,
        b"blank" => |c| is_space(c) && !matches!(c, '\n'..='\r' | '\u{2028}' | '\u{2029}'),
        b"cntrl" => char::is_control,
        b"print" => |c| !c.is_control(),
        b"graph" => |c| !c.is_control() && !is_space(c),
        b"punct" => |c| !c.is_control() && !is_space(c) && !c.is_alphanumeric(),
        _ => return None,
    })
}

/// One of those, or of the two that bash and Perl add.
pub(crate) fn extended(name: &[u8]) -> Option<Named> {
    match name {
        b"word" => Some(is_word),
        b"ascii" => Some(|c| c.is_ascii()),
        _ => named(name),
    }
}
