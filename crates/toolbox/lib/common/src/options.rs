//! Options as `getopt_long` reads them, with its error texts.

use lexopt::Arg;

use crate::{Failure, Result, curly, lossy};

/// A command's arguments, without its name.
#[derive(Clone, Debug)]
pub struct Args {
    /// The arguments as given, for a command with a syntax of its own.
    pub words: Vec<Vec<u8>>,
}

/// A command line, taken apart.
#[derive(Debug, Default)]
pub struct Parsed {
    /// Each option in order, under the first of its names, with its value (empty if it has none).
    pub options: Vec<(&'static str, Vec<u8>)>,
    /// Everything else.
    pub operands: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    Value,
    OptionalValue,
}

#[derive(Clone, Copy)]
struct Entry {
    names: &'static str,
    takes: Takes,
}

impl Entry {
    fn names(self) -> impl Iterator<Item = &'static str> {
        self.names.split('|')
    }

    fn key(self) -> &'static str {
        self.names().next().unwrap_or_default()
    }
}

fn entries(spec: &'static str) -> impl Iterator<Item = Entry> {
    spec.split_ascii_whitespace().map(|word| {
        if let Some(names) = word.strip_suffix('=') {
            Entry {
                names,
                takes: Takes::Value,
            }
        } else if let Some(names) = word.strip_suffix('?') {
            Entry {
                names,
                takes: Takes::OptionalValue,
            }
        } else {
            Entry {
                names: word,
                takes: Takes::Nothing,
            }
        }
    })
}

impl Args {
    /// Wraps `words`.
    pub fn new(words: Vec<Vec<u8>>) -> Self {
        Self { words }
    }

    /// Takes the arguments apart by `spec`, such as `"n|lines= q|quiet|silent color? #"`.
    ///
    /// Each word lists the names of one option; a name of one character is short. A final `=`
    /// means that it needs a value, and `?` that it may have one attached. The word `#` accepts
    /// `-NUM`, as the option `#`. A leading word `+` ends the options at the first operand.
    /// Long names may be abbreviated. `--help` and `--version` work unless `spec` names them.
    pub fn parse(self, spec: &'static str) -> Result<Parsed> {
        let (spec, is_ordered) = spec
            .strip_prefix("+ ")
            .map_or((spec, false), |rest| (rest, true));
        let mut parser =
            lexopt::Parser::from_args(self.words.into_iter().map(toolbox_sys::os_string));
        parser.set_short_equals(false);
        let mut parsed = Parsed::default();
        let mut is_in_number = false;
        while let Some(arg) = parser
            .next()
            .map_err(|error| Failure::usage(error.to_string()))?
        {
            let continues_number = std::mem::take(&mut is_in_number);
            match arg {
                Arg::Value(operand) => {
                    parsed.operands.push(operand.into_encoded_bytes());
                    if is_ordered && let Some(rest) = parser.try_raw_args() {
                        parsed
                            .operands
                            .extend(rest.map(|word| word.into_encoded_bytes()));
                    }
                }
                Arg::Short(digit @ '0'..='9') if entries(spec).any(|entry| entry.names == "#") => {
                    match parsed.options.last_mut() {
                        Some((_, digits)) if continues_number => digits.push(digit as u8),
                        _ => parsed.options.push(("#", vec![digit as u8])),
                    }
                    is_in_number = parser.try_raw_args().is_none();
                }
                Arg::Short(letter) => parsed.options.push(short(spec, letter, &mut parser)?),
                Arg::Long(name) => {
                    let (name, entry) = find_long(spec, name)?;
                    parsed.options.push(long(name, entry, &mut parser)?);
                }
            }
        }
        Ok(parsed)
    }
}

fn short(
    spec: &'static str,
    letter: char,
    parser: &mut lexopt::Parser,
) -> Result<(&'static str, Vec<u8>)> {
    let entry = entries(spec)
        .find(|entry| {
            letter != '#'
                && entry
                    .names()
                    .any(|name| name.len() == 1 && name.starts_with(letter))
        })
        .ok_or_else(|| Failure::usage(format!("invalid option -- '{letter}'")))?;
    let value =
        match entry.takes {
            Takes::Nothing => None,
            Takes::OptionalValue => parser.optional_value(),
            Takes::Value => Some(parser.value().map_err(|_| {
                Failure::usage(format!("option requires an argument -- '{letter}'"))
            })?),
        };
    Ok((entry.key(), value.unwrap_or_default().into_encoded_bytes()))
}

fn long(name: &str, entry: Entry, parser: &mut lexopt::Parser) -> Result<(&'static str, Vec<u8>)> {
    let complain = |what| Failure::usage(format!("option '--{name}' {what} an argument"));
    let value = match entry.takes {
        Takes::Value => Some(parser.value().map_err(|_| complain("requires"))?),
        Takes::OptionalValue => parser.optional_value(),
        Takes::Nothing if parser.optional_value().is_some() => {
            return Err(complain("doesn't allow"));
        }
        Takes::Nothing => None,
    };
    Ok((entry.key(), value.unwrap_or_default().into_encoded_bytes()))
}

fn find_long(spec: &'static str, given: &str) -> Result<(&'static str, Entry)> {
    let candidates: Vec<_> = entries(spec)
        .flat_map(|entry| entry.names().map(move |name| (name, entry)))
        .filter(|(name, _)| name.len() > 1 && name.starts_with(given))
        .collect();
    if let Some(&exact) = candidates.iter().find(|(name, _)| *name == given) {
        return Ok(exact);
    }
    match candidates.first() {
        _ if given == "help" => Err(Failure::help()),
        _ if given == "version" => Err(Failure::version()),
        None => Err(Failure::usage(format!("unrecognized option '--{given}'"))),
        Some(&first)
            if candidates
                .iter()
                .all(|(_, entry)| entry.names == first.1.names) =>
        {
            Ok(first)
        }
        Some(_) => {
            let names: String = candidates
                .iter()
                .map(|(name, _)| format!(" '--{name}'"))
                .collect();
            Err(Failure::usage(format!(
                "option '--{given}' is ambiguous; possibilities:{names}"
            )))
        }
    }
}

impl Parsed {
    /// Was the option given?
    pub fn has(&self, key: &str) -> bool {
        self.value(key).is_some()
    }

    /// The last value of the option.
    pub fn value(&self, key: &str) -> Option<&[u8]> {
        self.options
            .iter()
            .rfind(|(name, _)| *name == key)
            .map(|(_, value)| value.as_slice())
    }

    /// Whichever of `keys` was given last.
    pub fn last_of(&self, keys: &[&str]) -> Option<&'static str> {
        self.options
            .iter()
            .map(|(name, _)| *name)
            .rfind(|name| keys.contains(name))
    }

    /// The operands, or `-` if there is none.
    pub fn inputs(&self) -> Vec<&[u8]> {
        if self.operands.is_empty() {
            return vec![b"-"];
        }
        self.operands.iter().map(Vec::as_slice).collect()
    }

    /// The byte that ends a line: NUL if the option `z` was given.
    pub fn line_end(&self) -> u8 {
        if self.has("z") { 0 } else { b'\n' }
    }

    /// Fails unless there are between `least` and `most` operands.
    pub fn expect_operands(&self, least: usize, most: usize) -> Result<()> {
        let message = match (self.operands.get(most), self.operands.last()) {
            (Some(extra), _) => format!("extra operand {}", curly(extra)),
            _ if self.operands.len() >= least => return Ok(()),
            (None, Some(last)) => format!("missing operand after {}", curly(last)),
            (None, None) => "missing operand".to_owned(),
        };
        Err(Failure::usage(message))
    }
}

/// The one of `choices` that `value` names or abbreviates. `option` is spelled as in `--sort`.
pub fn choose(option: &str, value: &[u8], choices: &[&'static str]) -> Result<&'static str> {
    let given = lossy(value);
    let mut matching = choices.iter().filter(|choice| choice.starts_with(&*given));
    let fault = match (
        choices.iter().find(|choice| **choice == given),
        matching.next(),
        matching.next(),
    ) {
        (Some(choice), ..) | (None, Some(choice), None) => return Ok(choice),
        (None, None, _) => "invalid",
        _ => "ambiguous",
    };
    let list: String = choices
        .iter()
        .map(|choice| format!("\n  - ‘{choice}’"))
        .collect();
    Err(Failure::usage(format!(
        "{fault} argument {} for ‘{option}’\nValid arguments are:{list}",
        curly(value)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(spec: &'static str, line: &str) -> String {
        match Args::new(line.split(' ').map(Vec::from).collect()).parse(spec) {
            Ok(parsed) => {
                let options = parsed
                    .options
                    .iter()
                    .map(|(key, value)| format!("{key}:{}", lossy(value)));
                let operands = parsed.operands.iter().map(|word| lossy(word).into_owned());
                options.chain(operands).collect::<Vec<_>>().join(" ")
            }
            Err(failure) => failure.message().to_owned(),
        }
    }

    #[test]
    fn reads_options_as_getopt_does() {
        for (line, expected) in [
            ("a -qn5 b", "q: n:5 a b"),
            ("-n -3 --li=4 --lines 5", "n:-3 n:4 n:5"),
            ("-n=3", "n:=3"),
            ("--color x --color=y", "color: color:y x"),
            ("-12 -3q4", "#:12 #:3 q: #:4"),
            ("- -- -q", "- -q"),
            ("-x", "invalid option -- 'x'"),
            ("-n", "option requires an argument -- 'n'"),
            ("--sil=1", "option '--silent' doesn't allow an argument"),
            (
                "--co",
                "option '--co' is ambiguous; possibilities: '--color' '--count'",
            ),
        ] {
            assert_eq!(
                parse("n|lines= q|quiet|silent color? count #", line),
                expected
            );
        }
    }

    #[test]
    fn a_plus_ends_options_at_the_first_operand() {
        assert_eq!(parse("+ q", "-q a -q --"), "q: a -q --");
    }
}
