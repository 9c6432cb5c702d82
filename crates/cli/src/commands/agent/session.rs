//! Setting up a run with a model, watching over it, and ending it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, ValueEnum};
use pinfold_agent::{Cancel, Endpoint, Harness, ModelOptions, Outcome, Protocol};
use pinfold_engine::{Asker, Question};
use pinfold_policy::{Call, Policy};
use tokio::runtime::Runtime;

use super::escape;
use super::narrator::Narrator;
use super::records::Records;
use super::screen::Screen;
use crate::failure::Failure;
use crate::flags::SharedFlags;
use crate::signals::Signals;
use crate::terminal::Terminal;

#[derive(Args)]
pub struct SessionFlags {
    /// What goes to stdout: the answer, one JSON result, or a JSON line for each event
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t = Format::Text)]
    pub output_format: Format,
    /// Taken for the sake of scripts written for Claude Code, whose stream-json needs it.
    #[arg(long, hide = true)]
    verbose: bool,
    /// The model, for agents that name none [default: $MODEL_ID]
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    model: Option<String>,
    /// The server's protocol [default: the one whose variables are set]
    #[arg(long, value_enum, help_heading = "Model")]
    protocol: Option<ProtocolName>,
    /// Take the server, key and model from the `env` block of a Claude Code settings.json
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    settings: Option<PathBuf>,
    /// The most tokens in one reply
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Model")]
    max_tokens: Option<u32>,
    #[command(flatten)]
    shared: SharedFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    StreamJson,
}

#[derive(Clone, Copy, ValueEnum)]
enum ProtocolName {
    Anthropic,
    Openai,
}

/// What the person is following, which decides what they are told.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Task,
    Conversation,
    Workflow,
}

pub struct Session {
    pub run: Harness,
    pub screen: Arc<Screen>,
    /// `None` for text output.
    pub records: Option<Arc<Records>>,
    pub(super) signals: Signals,
    pub(super) runtime: Runtime,
    shared: SharedFlags,
}

impl From<pinfold_agent::Error> for Failure {
    fn from(error: pinfold_agent::Error) -> Failure {
        Failure::new(escape::line(&error.to_string()))
    }
}

impl SessionFlags {
    fn endpoint(&self) -> Result<Endpoint, Failure> {
        let mut options = ModelOptions::default();
        options.model.clone_from(&self.model);
        options.settings.clone_from(&self.settings);
        options.max_tokens = self.max_tokens;
        options.protocol = self.protocol.map(|name| match name {
            ProtocolName::Anthropic => Protocol::Anthropic,
            ProtocolName::Openai => Protocol::OpenAi,
        });
        Ok(Endpoint::from_environment(&options)?)
    }

    /// Adds a rule that denies this access to a file that the user named.
    #[expect(clippy::disallowed_methods, reason = "rules match resolved paths")]
    fn deny(&mut self, access: fn(PathBuf) -> Call, file: Option<&Path>) -> Result<(), Failure> {
        // A pipe has no path that a tool could name.
        if let Some(path) = file.and_then(|file| file.canonicalize().ok()) {
            let speller = Policy::parse("", "", &self.shared.policy.places()?)?;
            self.shared
                .policy
                .deny
                .push(speller.exact_rule(&access(path)));
        }
        Ok(())
    }
}

impl Session {
    /// `script` is a file that directs the run, so that no agent may change it.
    pub fn start(
        mut flags: SessionFlags,
        audience: Audience,
        script: Option<&Path>,
    ) -> Result<Session, Failure> {
        let endpoint = flags.endpoint()?;
        flags.deny(Call::Read, flags.settings.clone().as_deref())?;
        flags.deny(Call::Edit, script)?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()?;
        let signals = Signals::watch(&runtime)?;
        let screen = Arc::new(Screen::new(endpoint.clone()));
        let engine = flags.shared.engine(|builder| {
            let (for_notices, for_questions) = (screen.clone(), screen.clone());
            let builder = builder.on_notice(move |text| {
                for_notices.note(&format!("pinfold: {}", escape::line(text)))
            });
            match Terminal::find() {
                Some(terminal) => builder.asker(move |question: &Question| {
                    for_questions.lend(|| terminal.ask(question))
                }),
                None => builder,
            }
        })?;
        let format = flags.output_format;
        let records = (format != Format::Text)
            .then(|| Arc::new(Records::new(screen.clone(), format == Format::StreamJson)));
        let narrator = Narrator {
            screen: screen.clone(),
            audience,
        };
        let recorder = records.clone();
        let run = Harness::new(engine, endpoint, move |speaker, event| {
            narrator.hear(speaker, &event);
            if let Some(records) = &recorder {
                records.hear(speaker, &event);
            }
        })?;
        Ok(Session {
            run,
            screen,
            records,
            signals,
            runtime,
            shared: flags.shared,
        })
    }

    /// Runs `work` to its end. A signal cancels it, and so does a stdout that nobody reads any more.
    pub fn supervise<T>(&self, cancel: &Cancel, work: impl Future<Output = T>) -> T {
        let output = self.runtime.block_on(async {
            let mut work = std::pin::pin!(work);
            loop {
                tokio::select! {
                    output = &mut work => break output,
                    () = self.signals.next() => cancel.cancel(),
                    () = self.screen.broken() => cancel.cancel(),
                }
            }
        });
        self.screen.clear_rows();
        output
    }

    /// Says one line on stderr.
    pub fn notice(&self, text: &str) {
        self.screen
            .note(&format!("pinfold: {}", escape::line(text)));
    }

    pub fn print_answer(&self, outcome: &Outcome) {
        let answer = outcome
            .structured
            .as_ref()
            .map_or_else(|| escape::prose(outcome.text.trim_end()), escape::json);
        if !answer.is_empty() {
            self.screen.print(&answer);
        }
    }

    /// Ends the run, and gives the exit status for one that would otherwise have `status`.
    pub fn finish(self, status: u8) -> Result<u8, Failure> {
        let engine = self.run.engine().clone();
        drop(self.run);
        // A name lookup cannot be cancelled, and is not worth waiting for.
        self.runtime.shutdown_background();
        let status = self.shared.finish(engine, status);
        match self
            .screen
            .take_error()
            .filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
        {
            Some(error) => Ok(Failure::new(format!("cannot write the result: {error}")).report(1)),
            None => Ok(self.signals.status().unwrap_or(status)),
        }
    }
}
