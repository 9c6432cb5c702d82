//! Feeds audit logs to a learner.

use std::path::{Path, PathBuf};

use pinfold_policy::{Error, Places};
use pinfold_records::audit::{Event, Reader};

use super::Learner;

/// A policy, as commented TOML, that allows what the logged runs did. Paths are relative to `workspace`, or else to the
/// first log's own.
pub fn learn(logs: &[PathBuf], workspace: Option<&Path>) -> Result<String, Error> {
    let mut learner = None;
    for log in logs {
        read(log, workspace, &mut learner)
            .map_err(|why| Error::new(format!("cannot learn from {}: {why}", log.display())))?;
    }
    let learner =
        learner.ok_or_else(|| Error::new("the log is empty; make one with `--audit FILE`"))?;
    let names: Vec<_> = logs.iter().map(|log| log.to_string_lossy()).collect();
    learner.toml(&names.join(", "))
}

fn read(log: &Path, workspace: Option<&Path>, learner: &mut Option<Learner>) -> Result<(), String> {
    let records = Reader::open(log).map_err(|error| error.to_string())?;
    for (index, record) in records.enumerate() {
        let event = record.map_err(|error| error.to_string())?.event;
        let learned = match (event, learner.as_mut()) {
            (Event::Start(logged), None) => {
                start(&logged.workspace, workspace).map(|it| *learner = Some(it))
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
                    probe,
                    ..
                },
                Some(learner),
            ) => match &*decision {
                "deny" if probe => learner.passed_over(&call),
                _ if probe => Ok(()),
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

fn start(logged: &str, workspace: Option<&Path>) -> Result<Learner, Error> {
    let places = match workspace {
        Some(folder) => Places::from_environment(folder),
        None => Places::from_environment(logged.as_ref())
            .or_else(|_| Places::from_environment(".".as_ref())),
    };
    Learner::new(&places?)
}
