//! Names in messages, quoted as GNU's tools quote them.

use super::{pieces, push_escape};

/// A file name quoted for the shell, always: `cannot open 'x'`.
pub fn quote(name: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(name)
        && text.contains('\'')
        && !text.contains(|c: char| c.is_control() || "!\"$&()*;<=>?[\\^`|".contains(c))
    {
        return format!("\"{text}\"");
    }
    let mut quoted = String::from("'");
    let mut is_escaping = false;
    for piece in pieces(name) {
        match piece {
            Ok('\'') => quoted.push_str("'\\''"),
            Ok(character) => {
                quoted.push_str(if is_escaping { "''" } else { "" });
                quoted.push(character);
            }
            Err(byte) => {
                quoted.push_str(if is_escaping { "" } else { "'$'" });
                push_escape(&mut quoted, byte);
            }
        }
        is_escaping = piece.is_err();
    }
    quoted + "'"
}

/// A file name quoted only if the shell would need it: `cat: x: Is a directory`.
pub fn quote_if_needed(name: &[u8]) -> String {
    let is_special = |c: char| c.is_control() || " !\"$&'()*:;<=>?[\\^`|".contains(c);
    match str::from_utf8(name) {
        Ok(text)
            if !(text.is_empty() || text.starts_with(['#', '~']) || text.contains(is_special)) =>
        {
            text.to_owned()
        }
        _ => quote(name),
    }
}

/// Any other argument: `invalid number ‘x’`.
pub fn curly(text: &[u8], is_ascii: bool) -> String {
    let (open, close) = if is_ascii {
        ('\'', '\'')
    } else {
        ('‘', '’')
    };
    let mut quoted = String::from(open);
    for piece in pieces(text) {
        match piece {
            Ok('\\') => quoted.push_str("\\\\"),
            Ok(character) => quoted.push(character),
            Err(byte) => push_escape(&mut quoted, byte),
        }
    }
    quoted.push(close);
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_so_that_the_shell_reads_the_name_back() {
        assert_eq!(quote_if_needed("café.txt".as_bytes()), "café.txt");
        assert_eq!(quote_if_needed(b"a b"), "'a b'");
        assert_eq!(quote(b"it's"), "\"it's\"");
        assert_eq!(quote(b"a\nb\xff"), r"'a'$'\n''b'$'\377'");
    }
}
