//! jq's command line, where some options take two values.

use toolbox_common::{Args, Context, Failure, Result, lossy, read_all};

use crate::inputs::Mode;
use crate::read::{self, Parser};
use crate::value::{Object, Value};
use crate::write::Style;

#[derive(Default)]
pub struct Options {
    pub filter: String,
    pub files: Vec<Vec<u8>>,
    pub input: Mode,
    pub has_null_input: bool,
    pub style: Style,
    pub is_raw: bool,
    /// What follows each output.
    pub end: &'static [u8],
    pub sets_status: bool,
    reads_filter_file: bool,
    /// `--args` or `--jsonargs`, once given, as whether operands are JSON.
    takes_json_operands: Option<bool>,
    named: Object,
    positional: Vec<Value>,
}

type Words = std::vec::IntoIter<Vec<u8>>;

pub fn parse(args: Args) -> Result<Options> {
    let mut options = Options {
        end: b"\n",
        style: Style {
            indent: "  ",
            ..Style::default()
        },
        ..Options::default()
    };
    let (mut words, mut filter, mut is_past_options) = (args.words.into_iter(), None, false);
    while let Some(word) = words.next() {
        match word.as_slice() {
            b"--" if !is_past_options => is_past_options = true,
            [b'-', b'-', ..] if !is_past_options => options.set(&lossy(&word), &mut words)?,
            [b'-', first, ..] if !is_past_options && first.is_ascii_alphabetic() => {
                lossy(&word[1..])
                    .chars()
                    .try_for_each(|letter| options.set(&format!("-{letter}"), &mut words))?;
            }
            _ if filter.is_none() => filter = Some(word),
            _ => match options.takes_json_operands {
                Some(true) => options.positional.push(json(&word, "--jsonargs")?),
                Some(false) => options.positional.push(Value::lossy(&word)),
                None => options.files.push(word),
            },
        }
    }
    let filter = match filter {
        Some(name) if options.reads_filter_file => file(&name)?,
        None if options.reads_filter_file => {
            return Err(Failure::usage("-f needs the name of a file"));
        }
        filter => filter.unwrap_or_default(),
    };
    options.filter = lossy(&filter).into_owned();
    Ok(options)
}

fn file(name: &[u8]) -> Result<Vec<u8>> {
    read_all(name).context(|| format!("error: Could not open {}", lossy(name)))
}

fn json(text: &[u8], option: &str) -> Result<Value> {
    read::single(text).map_err(|_| Failure::usage(format!("invalid JSON text passed to {option}")))
}

impl Options {
    fn set(&mut self, option: &str, words: &mut Words) -> Result<()> {
        match option {
            "-n" | "--null-input" => self.has_null_input = true,
            "-s" | "--slurp" => self.input.slurps = true,
            "-R" | "--raw-input" => self.input.is_raw = true,
            "--stream" => self.input.is_streamed = true,
            "-r" | "--raw-output" => self.is_raw = true,
            "-j" | "--join-output" => (self.is_raw, self.end) = (true, b""),
            "--raw-output0" => (self.is_raw, self.end) = (true, b"\0"),
            "-a" | "--ascii-output" => self.style.is_ascii = true,
            "-S" | "--sort-keys" => self.style.sorts_keys = true,
            "-c" | "--compact-output" => self.style.indent = "",
            "--tab" => self.style.indent = "\t",
            "--indent" => {
                let spaces = words
                    .next()
                    .and_then(|count| "       ".get(..lossy(&count).parse().ok()?));
                self.style.indent = spaces
                    .ok_or_else(|| Failure::usage("--indent takes a number between 0 and 7"))?;
            }
            "-e" | "--exit-status" => self.sets_status = true,
            "-f" | "--from-file" => self.reads_filter_file = true,
            "--args" | "--jsonargs" => self.takes_json_operands = Some(option == "--jsonargs"),
            "--arg" | "--argjson" | "--slurpfile" | "--rawfile" => self.define(option, words)?,
            "-M" | "--monochrome-output" | "--unbuffered" | "-b" | "--binary" => {}
            "-h" | "--help" => return Err(Failure::help()),
            "-V" | "--version" => return Err(Failure::version()),
            "-C" | "--color-output" | "--seq" | "--stream-errors" | "-L" => {
                return Err(Failure::unsupported(format_args!("the option {option}")));
            }
            _ => return Err(Failure::usage(format!("Unknown option {option}"))),
        }
        Ok(())
    }

    fn define(&mut self, option: &str, words: &mut Words) -> Result<()> {
        let (Some(name), Some(text)) = (words.next(), words.next()) else {
            return Err(Failure::usage(format!(
                "{option} takes two parameters (e.g. {option} varname value)"
            )));
        };
        let value = match option {
            "--arg" => Value::lossy(&text),
            "--argjson" => json(&text, option)?,
            "--rawfile" => Value::lossy(&file(&text)?),
            _ => Parser::of_text(file(&text)?)
                .collect::<Result<Value, String>>()
                .map_err(|error| {
                    Failure::new(format!(
                        "Bad JSON in {option} {} {}: {error}",
                        lossy(&name),
                        lossy(&text)
                    ))
                })?,
        };
        self.named.entry(lossy(&name).into()).or_insert(value);
        Ok(())
    }

    /// The global variables, each named with its `$`.
    pub fn variables(&self) -> Vec<(String, Value)> {
        let arguments = [
            ("positional", self.positional.clone().into()),
            ("named", self.named.clone().into()),
        ];
        let built_in = [
            ("ENV", crate::builtins::environment()),
            ("ARGS", Value::object(arguments)),
            (
                "__loc__",
                Value::object([("file", "<top-level>".into()), ("line", Value::count(1))]),
            ),
        ];
        let named = self
            .named
            .iter()
            .map(|(name, value)| (&**name, value.clone()));
        built_in
            .into_iter()
            .chain(named)
            .map(|(name, value)| (format!("${name}"), value))
            .collect()
    }
}
