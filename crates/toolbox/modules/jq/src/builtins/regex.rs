//! Regular expressions, as Oniguruma reads Perl's syntax.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use pinfold_posix::regex::{Captures, Options, Regex};
use rustc_hash::FxHashMap;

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

fn compile(source: &str, flags: &str) -> Outcome<Pattern> {
    if !flags.chars().all(|flag| "gixnps".contains(flag)) {
        return Err(error(format_args!(
            "{flags} is not a valid modifier string"
        )));
    }
    let mode = |flag, prefix| if flags.contains(flag) { prefix } else { "" };
    let whole = [mode('x', "(?x)"), mode('p', "(?s)"), source].concat();
    let regex = Regex::oniguruma(
        whole.as_bytes(),
        Options {
            ignore_case: flags.contains('i'),
            ..Options::default()
        },
        flags.contains('n'),
    )
    .map_err(|reason| error(format_args!("{source} is not a valid regex: {reason}")))?;
    let name = |index| {
        regex
            .group_name(index)
            .map(|name| toolbox_common::lossy(name).into_owned())
    };
    let names = (1..=regex.groups()).map(name).collect();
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
            visit(found, &captures);
            if !self.is_global {
                break;
            }
        }
    }

    fn groups<'a>(
        &'a self,
        captures: &'a Captures,
    ) -> impl Iterator<Item = (Option<&'a str>, Option<Range<usize>>)> {
        self.names.iter().enumerate().map(|(index, name)| {
            // In jq every group of an empty match is empty, even one that took no part.
            let empty = captures.get(0).filter(Range::is_empty);
            (name.as_deref(), empty.or(captures.get(index + 1)))
        })
    }
}

fn part(text: &str, range: Option<Range<usize>>) -> Value {
    range
        .and_then(|range| text.get(range))
        .map_or(Value::Null, Value::from)
}

pub fn test(text: Value, source: Value, flags: Value) -> Outcome {
    let text = text.as_str(UNMATCHABLE)?;
    let (pattern, text) = (pattern(&source, &flags)?, text.as_bytes());
    Ok(Value::Bool(match pattern.skips_empty {
        true => pattern.regex.find(text).is_some(),
        false => pattern.regex.is_match(text),
    }))
}

/// The array of what `match` gives.
pub fn matches(text: Value, source: Value, flags: Value) -> Outcome {
    let (text, pattern) = (text.as_str(UNMATCHABLE)?, pattern(&source, &flags)?);
    let count = |range: Range<usize>| text.get(range).map_or(0, |part| part.chars().count());
    // The start of the last match, in bytes and in characters.
    let (mut all, mut known) = (Vec::new(), (0, 0));
    pattern.each_match(text, &mut |found, captures| {
        known = (found.start, known.1 + count(known.0..found.start));
        let describe = |range: Option<Range<usize>>, last: (&'static str, Value)| {
            let Some(range) = range else {
                return Value::object([
                    ("offset", (-1.0).into()),
                    ("string", Value::Null),
                    ("length", Value::count(0)),
                    last,
                ]);
            };
            let offset = known.1 + count(known.0..range.start) - count(range.start..known.0);
            let is_empty_group = range.is_empty() && last.0 == "name";
            let mut middle = [
                ("length", Value::count(count(range.clone()))),
                ("string", part(text, Some(range))),
            ];
            middle.rotate_left(is_empty_group.into());
            Value::object(
                [("offset", Value::count(offset))]
                    .into_iter()
                    .chain(middle)
                    .chain([last]),
            )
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
