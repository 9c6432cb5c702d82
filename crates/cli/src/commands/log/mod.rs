//! `pinfold log`.

mod tree;

use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use pinfold_records::audit::{self, Event, Reader};

use crate::failure::Failure;
use crate::flags::RunChoice;
use crate::output::{self, counted, one_line};
use crate::summary;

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
    /// Check that a log is whole, and print its last hash. Exits with 1 if it was edited, cut or never closed
    #[command(after_help = "Examples:\n  pinfold log verify\n  pinfold log verify audit.jsonl")]
    Verify(Source),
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
        if let Some(Action::Verify(source)) = &self.action {
            return verify(&source.file()?);
        }
        let file = self.source.file()?;
        let unreadable = |error| unreadable(&file, &error);
        let mut runs = Vec::new();
        for record in Reader::open(&file).map_err(unreadable)? {
            let record = record.map_err(unreadable)?;
            if matches!(record.event, Event::Start { .. })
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
                let places = self.source.choice.places()?;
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
                &self.choice.places()?,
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

fn verify(file: &Path) -> Result<u8, Failure> {
    let verdict = audit::verify(file).map_err(|error| unreadable(file, &error))?;
    let records = counted(verdict.records as usize, "record");
    let open = one_line(
        &verdict
            .open_runs
            .iter()
            .cloned()
            .collect::<Vec<_>>()
            .join(", "),
    );
    let finding = match &verdict.broken {
        Some(why) => format!("edited: {why}"),
        None if verdict.is_torn => {
            format!("cut: the file ends inside a record, after {records} that are sound")
        }
        None if verdict.records == 0 => "cut: the file is empty".to_owned(),
        None if verdict.is_sound() => format!("sound: {records}, chained and closed"),
        None => format!(
            "never closed: {records} are soundly chained, but run {open} has no closing record; it is still going, was killed, or its end was cut off"
        ),
    };
    output::write_line(&finding)?;
    if let Some(hash) = &verdict.last_hash {
        output::write_line(&format!(
            "last {}hash: {hash}",
            if verdict.is_sound() { "" } else { "sound " }
        ))?;
    }
    Ok(u8::from(!verdict.is_sound()))
}

fn unreadable(file: &Path, error: &io::Error) -> Failure {
    Failure::new(format!(
        "cannot read the audit log {}: {error}",
        file.display()
    ))
}
