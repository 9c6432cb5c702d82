//! `expr`.

use num_bigint::BigInt;
use pinfold_posix::regex::{Captures, Options, Regex, Syntax};
use toolbox_common::{Args, Failure, Result, Stdout, Tool, characters, curly, is_byte_locale};

pub const TOOL: Tool = Tool::new("expr", run, "EXPRESSION").failing_with(2);

/// The binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 6] = [
    &["|"],
    &["&"],
    &["<", "<=", "=", "==", "!=", ">=", ">"],
    &["+", "-"],
    &["*", "/", "%"],
    &[":"],
];
const DEEPEST: usize = 200;

type Value = Vec<u8>;

fn run(args: Args) -> Result<u8> {
    let words = match args.words.as_slice() {
        [only] if only == b"--help" => return Err(Failure::help()),
        [only] if only == b"--version" => return Err(Failure::version()),
        [first, rest @ ..] if first == b"--" => rest,
        all => all,
    };
    if words.is_empty() {
        return Err(Failure::usage("missing operand"));
    }
    let mut parser = Parser {
        words,
        at: 0,
        depth: 0,
    };
    let value = parser.binary(0, true)?;
    if let Some(extra) = words.get(parser.at) {
        return Err(syntax("unexpected argument", extra));
    }
    Stdout.line(&value, b'\n');
    Ok(is_null(&value).into())
}

fn syntax(fault: &str, word: &[u8]) -> Failure {
    Failure::new(format!("syntax error: {fault} {}", curly(word)))
}

fn integer(value: &[u8]) -> Option<BigInt> {
    let digits = value.strip_prefix(b"-").unwrap_or(value);
    digits
        .iter()
        .all(u8::is_ascii_digit)
        .then(|| BigInt::parse_bytes(value, 10))?
}

fn is_null(value: &[u8]) -> bool {
    value.is_empty() || integer(value) == Some(BigInt::ZERO)
}

fn number(count: usize) -> Value {
    count.to_string().into()
}

/// Each character's bytes.
fn split(mut text: &[u8]) -> Vec<&[u8]> {
    if is_byte_locale() {
        return text.chunks(1).collect();
    }
    characters(text)
        .filter_map(|piece| text.split_off(..piece.map_or(1, char::len_utf8)))
        .collect()
}

struct Parser<'a> {
    words: &'a [Vec<u8>],
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// An operand that `|` or `&` skips is not `live`: it is parsed, but cannot fail.
    fn binary(&mut self, level: usize, live: bool) -> Result<Value> {
        let Some(operators) = LEVELS.get(level) else {
            return self.operand(live);
        };
        let mut left = self.binary(level + 1, live)?;
        while let Some(&operator) = self
            .words
            .get(self.at)
            .and_then(|word| operators.iter().find(|known| known.as_bytes() == word))
        {
            self.at += 1;
            let is_needed = match operator {
                "|" => is_null(&left),
                "&" => !is_null(&left),
                _ => true,
            };
            let right = self.binary(level + 1, live && is_needed)?;
            if live {
                left = apply(operator, left, right)?;
            }
        }
        Ok(left)
    }

    fn word(&mut self) -> Result<&'a [u8]> {
        self.at += 1;
        let word = self.words.get(self.at - 1).map(Vec::as_slice);
        word.ok_or_else(|| syntax("missing argument after", &self.words[self.words.len() - 1]))
    }

    fn operand(&mut self, live: bool) -> Result<Value> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(Failure::new("the expression is nested too deeply"));
        }
        let value = match self.word()? {
            b"+" => self.word()?.to_vec(),
            b"length" => number(split(&self.operand(live)?).len()),
            b"match" => {
                let (text, pattern) = (self.operand(live)?, self.operand(live)?);
                if live { search(&text, &pattern)? } else { text }
            }
            b"index" => {
                let (text, set) = (self.operand(live)?, self.operand(live)?);
                let set = split(&set);
                number(
                    split(&text)
                        .iter()
                        .position(|character| set.contains(character))
                        .map_or(0, |at| at + 1),
                )
            }
            b"substr" => {
                let (text, start, length) = (
                    self.operand(live)?,
                    self.operand(live)?,
                    self.operand(live)?,
                );
                let size = |value| usize::try_from(integer(value)?.min(usize::MAX.into())).ok();
                match (size(&start), size(&length)) {
                    (Some(start @ 1..), Some(length)) => split(&text)
                        .into_iter()
                        .skip(start - 1)
                        .take(length)
                        .flatten()
                        .copied()
                        .collect(),
                    _ => Value::new(),
                }
            }
            b"(" => {
                let value = self.binary(0, live)?;
                match self.words.get(self.at) {
                    Some(word) if word == b")" => self.at += 1,
                    Some(word) => return Err(syntax("expecting ')' instead of", word)),
                    None => return Err(syntax("expecting ')' after", &self.words[self.at - 1])),
                }
                value
            }
            b")" => return Err(Failure::new("syntax error: unexpected ')'")),
            word => word.to_vec(),
        };
        self.depth -= 1;
        Ok(value)
    }
}

fn apply(operator: &str, left: Value, right: Value) -> Result<Value> {
    let integers = integer(&left).zip(integer(&right));
    Ok(match operator {
        "|" => [left, right]
            .into_iter()
            .find(|value| !is_null(value))
            .unwrap_or(number(0)),
        "&" if is_null(&left) || is_null(&right) => number(0),
        "&" => left,
        ":" => search(&left, &right)?,
        "+" | "-" | "*" | "/" | "%" => {
            let (left, right) = integers.ok_or_else(|| Failure::new("non-integer argument"))?;
            let result = match operator {
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                _ if right == BigInt::ZERO => return Err(Failure::new("division by zero")),
                "/" => left / right,
                _ => left % right,
            };
            result.to_string().into()
        }
        _ => {
            let order = integers.map_or_else(|| left.cmp(&right), |(left, right)| left.cmp(&right));
            let holds = match operator {
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                "!=" => order.is_ne(),
                ">=" => order.is_ge(),
                ">" => order.is_gt(),
                _ => order.is_eq(),
            };
            number(holds.into())
        }
    })
}

/// The first group of a match at the start of `text`, or else the match's length.
fn search(text: &[u8], pattern: &[u8]) -> Result<Value> {
    let options = Options {
        bytes: is_byte_locale(),
        ..Options::default()
    };
    let regex = Regex::new(pattern, Syntax::Basic, options)
        .map_err(|error| Failure::new(error.to_string()))?;
    let mut captures = Captures::default();
    let found = regex
        .captures_at(text, 0, &mut captures)
        .filter(|found| found.start == 0);
    Ok(match regex.groups() {
        0 => number(found.map_or(0, |found| split(&text[found]).len())),
        _ => found
            .and(captures.get(1))
            .map_or(Value::new(), |group| text[group].to_vec()),
    })
}
