//! The one way to stdout and stderr while agents work: lasting text, with live rows below it on a terminal.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pinfold_agent::Endpoint;
use tokio::sync::Notify;

/// Rows that scroll off the top could not be erased.
const MAX_ROWS: usize = 12;

/// What a live row is about, in the order in which they are shown.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Row {
    Step(String),
    Agent(u64),
}

/// It blanks the key, but escapes nothing: its callers do.
pub struct Screen {
    /// Whether stderr can show live rows.
    pub is_live: bool,
    stdout_is_terminal: bool,
    endpoint: Endpoint,
    state: Mutex<State>,
    failed: Notify,
}

#[derive(Default)]
struct State {
    rows: BTreeMap<Row, String>,
    drawn: usize,
    /// Streamed text has left the cursor within a line.
    within_line: bool,
    /// How many questions are open. Meanwhile nothing is drawn and lines for the terminal wait.
    questions: usize,
    waiting: Vec<(Stream, String)>,
    write_error: Option<io::Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Out,
    Err,
}

impl Screen {
    pub fn new(endpoint: Endpoint) -> Self {
        let is_live = io::stderr().is_terminal()
            && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        Self {
            is_live,
            stdout_is_terminal: io::stdout().is_terminal(),
            endpoint,
            state: Mutex::default(),
            failed: Notify::new(),
        }
    }

    /// A line on stderr.
    pub fn note(&self, line: &str) {
        self.change(|state| {
            state.end_line();
            state.waiting.push((Stream::Err, format!("{line}\n")));
        });
    }

    /// A line on stdout.
    pub fn print(&self, line: &str) {
        self.stream(&format!("{line}\n"));
    }

    /// Part of a line on stdout.
    pub fn stream(&self, text: &str) {
        if !text.is_empty() {
            self.change(|state| {
                state.within_line = !text.ends_with('\n');
                state.waiting.push((Stream::Out, text.to_owned()));
            });
        }
    }

    pub fn end_line(&self) {
        self.change(State::end_line);
    }

    pub fn set_row(&self, row: Row, text: Option<String>) {
        if self.is_live {
            self.change(|state| match text {
                Some(text) => drop(state.rows.insert(row, self.endpoint.redact(text))),
                None => drop(state.rows.remove(&row)),
            });
        }
    }

    pub fn clear_rows(&self) {
        self.change(|state| state.rows.clear());
    }

    /// Leaves the terminal to `ask` while it runs, so that nothing can draw over a question.
    pub fn lend<T>(&self, ask: impl FnOnce() -> T) -> T {
        self.end_line();
        self.change(|state| state.questions += 1);
        let answer = ask();
        self.change(|state| state.questions -= 1);
        answer
    }

    /// Waits until stdout has failed, so that nobody would get a result.
    pub async fn broken(&self) {
        self.failed.notified().await;
    }

    pub fn has_failed(&self) -> bool {
        self.state().write_error.is_some()
    }

    pub fn take_error(&self) -> Option<io::Error> {
        self.state().write_error.take()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let state = &mut *self.state();
        change(state);
        let mut frame = match std::mem::take(&mut state.drawn) {
            0 => String::new(),
            rows => format!("\r\x1b[{rows}A\x1b[J"),
        };
        let is_free = state.questions == 0;
        let can_go = |(stream, _): &mut (Stream, String)| {
            is_free || (*stream == Stream::Out && !self.stdout_is_terminal)
        };
        for (stream, text) in state.waiting.extract_if(.., can_go) {
            let text = self.endpoint.redact(text);
            match stream {
                Stream::Err => frame += &text,
                Stream::Out => {
                    to_stderr(&std::mem::take(&mut frame));
                    let mut stdout = io::stdout().lock();
                    if let Err(error) = stdout
                        .write_all(text.as_bytes())
                        .and_then(|()| stdout.flush())
                    {
                        state.write_error.get_or_insert(error);
                        self.failed.notify_one();
                    }
                }
            }
        }
        if is_free && !state.within_line {
            state.draw_rows(&mut frame);
        }
        to_stderr(&frame);
    }
}

impl State {
    fn end_line(&mut self) {
        if std::mem::take(&mut self.within_line) {
            self.waiting.push((Stream::Out, "\n".to_owned()));
        }
    }

    fn draw_rows(&mut self, frame: &mut String) {
        let hidden = self.rows.len().saturating_sub(MAX_ROWS);
        let more = (hidden > 0).then(|| format!("... ({hidden} more)"));
        for row in self.rows.values().take(MAX_ROWS).chain(&more) {
            // With wrapping off, a row takes one line however narrow the terminal is.
            *frame += &format!("\x1b[?7l{row}\x1b[?7h\n");
            self.drawn += 1;
        }
    }
}

/// Progress is not worth failing a run for.
fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
