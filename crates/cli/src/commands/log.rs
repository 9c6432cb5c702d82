//! `pinfold log`.

use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use pinfold_records::audit::{self, Event, PublicKey, Reader};
use pinfold_records::journal::Choice;
use pinfold_report::{summary, tree, verdict};

use crate::failure::Failure;
use crate::flags::RunChoice;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  pinfold log                      the last run in this workspace
  pinfold log audit.jsonl --all
  pinfold log verify audit.jsonl";

#[derive(Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
pub struct Log {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    source: Source,
    /// List every file that was read or edited, and what native programs only probed
    #[arg(long)]
    all: bool,
    /// A tree of agents and calls, or a summary of refusals and changes
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Subcommand)]
enum Action {
    /// Check that a log is whole, and print its last hash. Exits with 1 if it was edited, cut, never closed, or is not as the flags demand
    #[command(
        after_help = "Examples:\n  pinfold log verify\n  pinfold log verify audit.jsonl --key signing.pub"
    )]
    Verify(Verify),
}

#[derive(Args)]
struct Verify {
    #[command(flatten)]
    source: Source,
    /// Also check that every run is signed for this Ed25519 public key in PEM
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Also check that the log ends in this hash
    #[arg(long, value_name = "HASH", value_parser = hash)]
    expect: Option<String>,
}

fn hash(text: &str) -> Result<String, &'static str> {
    let is_hash = text.trim().len() == 64 && text.trim().bytes().all(|it| it.is_ascii_hexdigit());
    (is_hash.then(|| text.trim().to_owned()))
        .ok_or("give the 64 hex digits that `pinfold log verify` printed")
}

#[derive(Args)]
struct Source {
    /// An audit log [default: that of the last run in this workspace]
    file: Option<PathBuf>,
    #[command(flatten)]
    choice: RunChoice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
}

impl Log {
    pub fn run(self) -> Result<u8, Failure> {
        if let Some(Action::Verify(verify)) = &self.action {
            return verify.run();
        }
        let file = self.source.file()?;
        let unreadable = |error| unreadable(&file, &error);
        let mut runs = Vec::new();
        for record in Reader::open(&file).map_err(unreadable)? {
            let record = record.map_err(unreadable)?;
            if matches!(record.event, Event::Start(_))
                && record
                    .run
                    .starts_with(self.source.choice.run.as_deref().unwrap_or_default())
            {
                runs.push(record.run.into_owned());
            }
        }
        if runs.is_empty() {
            return Err(Failure::new(format!(
                "{} holds no such run",
                file.display()
            )));
        }
        match self.format {
            Format::Text => output::write_line(
                tree::render(&file, &runs, self.all)
                    .map_err(unreadable)?
                    .trim_end(),
            )?,
            Format::Markdown => {
                let places = self.source.choice.places(Choice::default())?;
                let texts: io::Result<String> = runs
                    .iter()
                    .map(|run| summary::markdown(&file, run, &places))
                    .collect();
                output::write_line(texts?.trim_end())?;
            }
        }
        Ok(0)
    }
}

impl Source {
    fn file(&self) -> Result<PathBuf, Failure> {
        let latest = || {
            Ok(audit::latest_log(
                &self.choice.places(Choice::default())?,
                self.choice.run.as_deref(),
            ))
        };
        let found = self
            .file
            .clone()
            .map_or_else(latest, |file| Ok::<_, Failure>(Some(file)))?;
        found.ok_or_else(|| Failure::new("no such run has a log in the state folder; for one that used --audit, name its file"))
    }
}

impl Verify {
    fn run(&self) -> Result<u8, Failure> {
        let (file, expected) = (self.source.file()?, self.expect.as_deref());
        let key = self.key.as_deref().map(PublicKey::read).transpose()?;
        let found = audit::verify(&file, key.as_ref(), expected)
            .map_err(|error| unreadable(&file, &error))?;
        let (passes, text) = verdict::finding(&found, key.is_some(), expected);
        output::write_line(&text)?;
        Ok(u8::from(!passes))
    }
}

fn unreadable(file: &Path, error: &io::Error) -> Failure {
    Failure::new(format!(
        "cannot read the audit log {}: {error}",
        file.display()
    ))
}
