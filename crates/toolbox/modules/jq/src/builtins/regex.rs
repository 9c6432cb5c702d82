//! Regular expressions, in Perl's syntax.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use toolbox_regex::{Captures, Options, Regex};

use super::strings::NOT_TEXT;
use crate::value::{Outcome, Value, error};

const UNMATCHABLE: &str = "cannot be matched, as it is not a string";
/// A filter that builds a new expression for each input must not keep them all.
const MAX_CACHED: usize = 256;

/// An expression and its flags.
type Source = (String, String);

thread_local! {
    static CACHE: RefCell<FxHashMap<Source, Rc<Pattern>>> = RefCell::default();
}

struct Pattern {
    regex: Regex,
    /// For each group from the first, its name.
    names: Vec<Option<String>>,
    is_global: bool,
    skips_empty: bool,
}

/// In jq `\w` matches the letters of every script, and in Perl's syntax only ASCII.
fn with_unicode_words(source: &str) -> String {
    const WORD: &str = r"\w\p{L}\p{M}\p{Nd}";
    let (mut out, mut rest, mut is_in_class) = (String::new(), source, false);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => rest.ceil_char_boundary(2),
            '[' if is_in_class && rest.starts_with("[:") => rest.find(":]").map_or(1, |at| at + 2),
            // A `]` that comes first does not close the class.
            '[' if !is_in_class => ["[]", "[^]"]
                .iter()
                .find(|start| rest.starts_with(**start))
                .map_or(1, |start| start.len()),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        match (token, is_in_class) {
            (r"\w", true) => out.push_str(WORD),
            (r"\w", false) => out.extend(["[", WORD, "]"]),
            (r"\W", false) => out.extend(["[^", WORD, "]"]),
            _ => out.push_str(token),
        }
        is_in_class = first == '[' || is_in_class && first != ']';
        rest = after;
    }
    out
}

fn compile(source: &str, flags: &str) -> Outcome<Pattern> {
    if !flags.chars().all(|flag| "gixnps".contains(flag)) {
        return Err(error(format_args!(
            "{flags} is not a valid modifier string"
        )));
    }
    let mode = |flag, prefix| if flags.contains(flag) { prefix } else { "" };
    let whole = [
        mode('x', "(?x)"),
        mode('p', "(?s)"),
        &with_unicode_words(source),
    ]
    .concat();
    let regex = Regex::perl(
        whole.as_bytes(),
        Options {
            ignore_case: flags.contains('i'),
            ..Options::default()
        },
    )
    .map_err(|reason| error(format_args!("{source} is not a valid regex: {reason}")))?;
    let name = |index| {
        source
            .split(['<', '>', '\''])
            .find(|word| regex.group_named(word.as_bytes()) == Some(index))
    };
    let names = (1..=regex.groups())
        .map(|index| name(index).map(str::to_owned))
        .collect();
    Ok(Pattern {
        regex,
        names,
        is_global: flags.contains('g'),
        skips_empty: flags.contains('n'),
    })
}

fn pattern(source: &Value, flags: &Value) -> Outcome<Rc<Pattern>> {
    let flags = if matches!(flags, Value::Null) {
        ""
    } else {
        flags.as_str(NOT_TEXT)?
    };
    let key = (source.as_str(NOT_TEXT)?.to_owned(), flags.to_owned());
    CACHE.with_borrow_mut(|cache| {
        if let Some(pattern) = cache.get(&key) {
            return Ok(pattern.clone());
        }
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        let pattern = Rc::new(compile(&key.0, &key.1)?);
        cache.insert(key, pattern.clone());
        Ok(pattern)
    })
}

impl Pattern {
    fn each_match(&self, text: &str, visit: &mut dyn FnMut(Range<usize>, &Captures)) {
        let (mut start, mut captures) = (0, Captures::default());
        while let Some(found) = self
            .regex
            .captures_at(text.as_bytes(), start, &mut captures)
        {
            start = self.regex.resume_after(text.as_bytes(), &found);
            if !(self.skips_empty && found.is_empty()) {
                visit(found, &captures);
                if !self.is_global {
                    break;
                }
            }
        }
    }

    fn groups<'a>(
        &'a self,
        captures: &'a Captures,
    ) -> impl Iterator<Item = (Option<&'a str>, Option<Range<usize>>)> {
        self.names
            .iter()
            .enumerate()
            .map(|(index, name)| (name.as_deref(), captures.get(index + 1)))
    }
}

fn part(text: &str, range: Option<Range<usize>>) -> Value {
    range
        .and_then(|range| text.get(range))
        .map_or(Value::Null, Value::from)
}

pub fn test(text: Value, source: Value, flags: Value) -> Outcome {
    let text = text.as_str(UNMATCHABLE)?;
    Ok(pattern(&source, &flags)?
        .regex
        .is_match(text.as_bytes())
        .into())
}

/// The array of what `match` gives.
pub fn matches(text: Value, source: Value, flags: Value) -> Outcome {
    let (text, pattern) = (text.as_str(UNMATCHABLE)?, pattern(&source, &flags)?);
    let count = |range: Range<usize>| text.get(range).map_or(0, |part| part.chars().count());
    // The start of the last match, in bytes and in characters.
    let (mut all, mut known) = (Vec::new(), (0, 0));
    pattern.each_match(text, &mut |found, captures| {
        known = (found.start, known.1 + count(known.0..found.start));
        let describe = |range: Option<Range<usize>>, last| {
            let Some(range) = range else {
                return Value::object([
                    ("offset", (-1.0).into()),
                    ("string", Value::Null),
                    ("length", Value::count(0)),
                    last,
                ]);
            };
            let offset = known.1 + count(known.0..range.start) - count(range.start..known.0);
            Value::object([
                ("offset", Value::count(offset)),
                ("length", Value::count(count(range.clone()))),
                ("string", part(text, Some(range))),
                last,
            ])
        };
        let groups = pattern
            .groups(captures)
            .map(|(name, range)| describe(range, ("name", name.map_or(Value::Null, Value::from))));
        all.push(describe(Some(found), ("captures", groups.collect())));
    });
    Ok(all.into())
}

/// The text between the matches as strings, and in place of each match the object of its named groups.
pub fn pieces(text: Value, source: Value, flags: Value) -> Outcome {
    let (text, pattern) = (text.as_str(UNMATCHABLE)?, pattern(&source, &flags)?);
    let (mut all, mut copied) = (Vec::new(), 0);
    pattern.each_match(text, &mut |found, captures| {
        let named = pattern
            .groups(captures)
            .filter_map(|(name, range)| Some((name?, part(text, range))));
        all.extend([part(text, Some(copied..found.start)), Value::object(named)]);
        copied = found.end;
    });
    all.push(part(text, Some(copied..text.len())));
    Ok(all.into())
}
