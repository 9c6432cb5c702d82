//! The stream of inputs, which the main loop shares with the filters `input` and `inputs`.

use std::cell::RefCell;

use toolbox_common::{Reader, lossy, strip_end, warn_io};

use crate::read::Parser;
use crate::value::{Value, path};

#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub is_raw: bool,
    pub slurps: bool,
    pub is_streamed: bool,
}

/// A value, or why the text is not JSON.
type Input = Result<Value, String>;

#[derive(Default)]
struct Inputs {
    mode: Mode,
    files: std::vec::IntoIter<Vec<u8>>,
    /// The name of the file that is being read.
    name: Option<Vec<u8>>,
    parser: Parser,
    /// What `--stream` has left of the last value.
    events: std::vec::IntoIter<Value>,
    has_slurped: bool,
    has_failed: bool,
}

thread_local! {
    static INPUTS: RefCell<Inputs> = RefCell::default();
}

pub fn start(mut files: Vec<Vec<u8>>, mode: Mode) {
    if files.is_empty() {
        files.push(b"-".to_vec());
    }
    INPUTS.set(Inputs {
        mode,
        files: files.into_iter(),
        ..Inputs::default()
    });
}

pub fn next() -> Option<Input> {
    INPUTS.with_borrow_mut(|inputs| match inputs.mode {
        Mode { slurps: false, .. } => inputs.next(),
        _ if std::mem::replace(&mut inputs.has_slurped, true) => None,
        Mode { is_raw: false, .. } => Some(inputs.collect()),
        _ => Some(
            inputs
                .map(|line| line.map(|line| line.text().into_owned()))
                .collect::<Result<String, _>>()
                .map(Value::from),
        ),
    })
}

/// Could some file not be read?
pub fn has_failed() -> bool {
    INPUTS.with_borrow(|inputs| inputs.has_failed)
}

pub fn file_name() -> Option<String> {
    INPUTS.with_borrow(|inputs| {
        inputs.name.as_ref().map(|name| {
            if name == b"-" {
                "<stdin>".into()
            } else {
                lossy(name).into()
            }
        })
    })
}

pub fn line_number() -> usize {
    INPUTS.with_borrow(|inputs| inputs.parser.lines_read())
}

/// Where the input has come to, for an error.
pub fn place() -> String {
    file_name().map_or_else(
        || "<unknown>".to_owned(),
        |name| format!("{name}:{}", line_number()),
    )
}

impl Iterator for Inputs {
    type Item = Input;

    fn next(&mut self) -> Option<Input> {
        loop {
            if let Some(event) = self.events.next() {
                return Some(Ok(event));
            }
            let input = match self.mode {
                Mode { is_raw: false, .. } => self.parser.next(),
                Mode { slurps: true, .. } => self.parser.line().map(|line| Ok(Value::lossy(&line))),
                _ => self
                    .parser
                    .line()
                    .map(|line| Ok(Value::lossy(strip_end(&line, b'\n')))),
            };
            if let Some(error) = self.parser.failure.take() {
                self.has_failed = true;
                warn_io(
                    format_args!(
                        "error: Could not read {}",
                        lossy(self.name.as_deref().unwrap_or_default())
                    ),
                    &error,
                );
            }
            match input {
                Some(Ok(value)) if self.mode.is_streamed && !self.mode.is_raw => {
                    self.events = path::events(&value).into_iter()
                }
                Some(input) => return Some(input),
                None => {
                    let name = self.files.next()?;
                    match Reader::open(&name) {
                        Ok(reader) => {
                            (self.parser, self.name) = (Parser::of_reader(reader), Some(name))
                        }
                        Err(error) => {
                            self.has_failed = true;
                            warn_io(
                                format_args!("error: Could not open file {}", lossy(&name)),
                                &error,
                            );
                        }
                    }
                }
            }
        }
    }
}
