//! `pinfold policy learn`.

use std::path::{Path, PathBuf};

use clap::Args;
use pinfold_authoring::Learner;
use pinfold_policy::Places;
use pinfold_records::audit::{Event, Reader};

use super::Workspace;
use crate::failure::Failure;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  pinfold run --policy builtin:workspace-write --audit run.jsonl 'grep -rl TODO src > todo.txt'
  pinfold policy learn run.jsonl > learned.toml

Paths are relative to the log's own workspace, if that is here and --workspace is not given.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Learn {
    /// Audit logs, as --audit writes them
    #[arg(required = true, value_name = "AUDIT")]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    workspace: Workspace,
}

impl Learn {
    pub fn run(self) -> Result<u8, Failure> {
        let mut learner = None;
        for log in &self.logs {
            let unreadable =
                |why: String| Failure::new(format!("cannot learn from {}: {why}", log.display()));
            self.read(log, &mut learner).map_err(unreadable)?;
        }
        let learner = learner
            .ok_or_else(|| Failure::new("the log is empty; make one with `--audit FILE`"))?;
        let names: Vec<_> = self.logs.iter().map(|log| log.to_string_lossy()).collect();
        output::print(&learner.toml(&names.join(", "))?)?;
        Ok(0)
    }

    fn read(&self, log: &Path, learner: &mut Option<Learner>) -> Result<(), String> {
        let records = Reader::open(log).map_err(|error| error.to_string())?;
        for (index, record) in records.enumerate() {
            let event = record.map_err(|error| error.to_string())?.event;
            let learned = match (event, learner.as_mut()) {
                (Event::Start { workspace, .. }, None) => {
                    self.learner(&workspace).map(|it| *learner = Some(it))
                }
                (_, None) => return Err("it does not begin with the start of a run".to_owned()),
                (Event::Tool { tool, .. }, Some(learner)) if tool == "Bash" => {
                    learner.ran_script();
                    Ok(())
                }
                (
                    Event::Decision {
                        call,
                        decision,
                        rule,
                        asked,
                        probe: false,
                        ..
                    },
                    Some(learner),
                ) => match &*decision {
                    "allow" if rule.is_some() || asked => learner.allowed(&call),
                    // Started inside a script or program, or in a system folder: it needs no rule.
                    "allow" => Ok(()),
                    _ => learner.refused(&call, rule.as_deref()),
                },
                _ => Ok(()),
            };
            learned.map_err(|error| format!("line {}: {error}", index + 1))?;
        }
        Ok(())
    }

    fn learner(&self, logged: &str) -> Result<Learner, pinfold_policy::Error> {
        let places = match &self.workspace.workspace {
            Some(folder) => Places::from_environment(folder),
            None => Places::from_environment(logged.as_ref())
                .or_else(|_| Places::from_environment(".".as_ref())),
        };
        Learner::new(&places?)
    }
}
