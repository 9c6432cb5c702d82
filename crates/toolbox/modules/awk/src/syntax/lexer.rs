//! A program's text to tokens.

use toolbox_common::{Failure, Result, lossy};

use crate::code::Builtin;
use crate::number;

/// Where one starts with another, the longer comes first.
const SYMBOLS: &[&str] = &[
    "**=", "**", "+=", "-=", "*=", "/=", "%=", "^=", "==", "<=", ">=", "!=", "!~", "++", "--",
    "&&", "||", "|&", ">>", "\n", "{", "}", "(", ")", "[", "]", ";", ",", "+", "-", "*", "/", "%",
    "^", "!", "<", ">", "|", "?", ":", "~", "$", "=", "@",
];
const KEYWORDS: &[&str] = &[
    "BEGIN",
    "BEGINFILE",
    "END",
    "ENDFILE",
    "break",
    "case",
    "continue",
    "default",
    "delete",
    "do",
    "else",
    "exit",
    "for",
    "func",
    "function",
    "getline",
    "if",
    "in",
    "next",
    "nextfile",
    "print",
    "printf",
    "return",
    "switch",
    "while",
];

#[derive(Clone, PartialEq)]
pub enum Token {
    Number(f64),
    Text(Vec<u8>),
    Regex(Vec<u8>),
    Name(String),
    /// A name with `(` right after it.
    Call(String),
    Builtin(Builtin),
    /// A keyword, an operator or a newline.
    Symbol(&'static str),
    End,
}

/// The tokens, each with its offset. The last is [`Token::End`].
pub fn tokens(source: &[u8]) -> Result<Vec<(Token, usize)>> {
    let mut tokens: Vec<(Token, usize)> = Vec::new();
    let mut rest = source;
    loop {
        rest = skip_blanks(rest);
        let offset = source.len() - rest.len();
        if rest.is_empty() {
            tokens.push((Token::End, offset));
            return Ok(tokens);
        }
        let previous = tokens.last().map(|(token, _)| token);
        let token =
            take_token(&mut rest, previous).map_err(|message| error_at(source, offset, message))?;
        let continues = matches!(
            previous,
            Some(Token::Symbol(
                "," | "&&" | "||" | "?" | ":" | "do" | "else" | "\n"
            ))
        );
        if !(continues && token == Token::Symbol("\n")) {
            tokens.push((token, offset));
        }
    }
}

/// An error that shows the line and points into it.
pub fn error_at(source: &[u8], offset: usize, message: &str) -> Failure {
    let (before, after) = source.split_at(offset.min(source.len()));
    let number = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
    let start = lossy(
        before
            .rsplit(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default(),
    );
    let end = lossy(
        after
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default(),
    );
    let indent: String = start
        .chars()
        .map(|letter| if letter == '\t' { '\t' } else { ' ' })
        .collect();
    Failure::new(format!(
        "line {number}: {message}\n  {start}{end}\n  {indent}^"
    ))
}

fn skip_blanks(mut rest: &[u8]) -> &[u8] {
    loop {
        rest = match rest {
            [b' ' | b'\t' | b'\r', after @ ..]
            | [b'\\', b'\n', after @ ..]
            | [b'\\', b'\r', b'\n', after @ ..] => after,
            [b'#', ..] => &rest[memchr::memchr(b'\n', rest).unwrap_or(rest.len())..],
            _ => return rest,
        };
    }
}

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Could a variable be called this?
pub fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit()) && text.iter().all(is_name_byte)
}

fn take_token(rest: &mut &[u8], previous: Option<&Token>) -> Result<Token, &'static str> {
    let expects_operand = match previous {
        Some(Token::Symbol(symbol)) => !matches!(*symbol, ")" | "]" | "++" | "--"),
        other => other.is_none(),
    };
    match **rest {
        [b'"', ..] => take_text(rest).ok_or("unterminated string"),
        [b'/', ..] if expects_operand => take_regex(rest).ok_or("unterminated regexp"),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let (value, after) = number::scan_with_base(rest).ok_or("malformed number")?;
            *rest = after;
            Ok(Token::Number(value))
        }
        [first, ..] if is_name_byte(&first) => Ok(take_word(rest)),
        _ => {
            let symbol = SYMBOLS
                .iter()
                .find(|symbol| rest.starts_with(symbol.as_bytes()))
                .ok_or("invalid character in the program")?;
            *rest = &rest[symbol.len()..];
            Ok(Token::Symbol(symbol))
        }
    }
}

fn take_word(rest: &mut &[u8]) -> Token {
    let (word, after) = rest.split_at(rest.iter().take_while(|byte| is_name_byte(byte)).count());
    *rest = after;
    let word = lossy(word).into_owned();
    if let Some(keyword) = KEYWORDS.iter().find(|keyword| **keyword == word) {
        Token::Symbol(keyword)
    } else if let Some(builtin) = Builtin::named(&word) {
        Token::Builtin(builtin)
    } else if after.starts_with(b"(") {
        Token::Call(word)
    } else {
        Token::Name(word)
    }
}

fn take_text(rest: &mut &[u8]) -> Option<Token> {
    let mut end = 1;
    loop {
        end += match rest.get(end)? {
            b'"' => break,
            b'\n' => return None,
            b'\\' => 2,
            _ => 1,
        };
    }
    let text = unescape(&rest[1..end]);
    *rest = &rest[end + 1..];
    Some(Token::Text(text))
}

fn take_regex(rest: &mut &[u8]) -> Option<Token> {
    let mut source = Vec::new();
    let mut is_in_brackets = false;
    *rest = &rest[1..];
    loop {
        let length = match **rest {
            [] | [b'\n', ..] => return None,
            [b'/', ..] if !is_in_brackets => {
                *rest = &rest[1..];
                return Some(Token::Regex(source));
            }
            [b'\\', b'\n', ..] => {
                *rest = &rest[2..];
                0
            }
            [b'\\', _, ..] => 2,
            [b'[', b':', ..] if is_in_brackets => {
                memchr::memmem::find(rest, b":]").map_or(1, |at| at + 2)
            }
            [b'[', ..] if !is_in_brackets => {
                is_in_brackets = true;
                let opening = if rest.starts_with(b"[^") { 2 } else { 1 };
                opening + usize::from(rest.get(opening) == Some(&b']'))
            }
            [byte, ..] => {
                is_in_brackets &= byte != b']';
                1
            }
        };
        source.extend_from_slice(rest.split_off(..length)?);
    }
}

/// Replaces the escapes of a string constant, or of an assignment on the command line.
pub fn unescape(mut rest: &[u8]) -> Vec<u8> {
    fn take_code(rest: &mut &[u8], base: u32, most: usize) -> u8 {
        let digits = rest
            .iter()
            .take(most)
            .map_while(|&byte| char::from(byte).to_digit(base));
        let (code, count) = digits.fold((0, 0), |(code, count), digit| {
            (code * base + digit, count + 1)
        });
        *rest = &rest[count..];
        code as u8
    }
    let mut text = Vec::with_capacity(rest.len());
    while let Some(&byte) = rest.split_off_first() {
        let (b'\\', [letter, after @ ..]) = (byte, rest) else {
            text.push(byte);
            continue;
        };
        if matches!(letter, b'0'..=b'7') {
            text.push(take_code(&mut rest, 8, 3));
            continue;
        }
        rest = after;
        text.push(match letter {
            b'\n' => continue,
            b'a' => 7,
            b'b' => 8,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 11,
            b'f' => 12,
            b'r' => b'\r',
            b'x' if rest.first().is_some_and(u8::is_ascii_hexdigit) => take_code(&mut rest, 16, 2),
            other => *other,
        });
    }
    text
}
