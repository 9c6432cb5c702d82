//! Workflows: many subagents, scripted, outside any conversation.

mod file;
mod report;
mod runner;
mod state;
mod template;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinfold_policy::{Call, Policy, Verdict};

pub use report::{ItemReport, Progress, Report, StepReport};
use template::Template;

use crate::Error;
use crate::schema::Schema;
use crate::text::{read_named_file, suggestion};

/// Steps, each a prompt for one subagent or for one for each item. Its names are all known and it has no cycle.
#[derive(Debug)]
pub struct Workflow {
    /// For messages.
    name: String,
    /// With the workspace, this says whose saved results are whose.
    identity: PathBuf,
    steps: Vec<Step>,
}

#[derive(Debug)]
struct Step {
    name: String,
    line: usize,
    prompt: Template,
    agent: String,
    /// The steps in `needs` or in the prompt, by position.
    needs: Vec<usize>,
    for_each: Option<Items>,
    schema: Option<Arc<Schema>>,
}

#[derive(Debug)]
enum Items {
    Glob(String),
    List(Vec<String>),
}

impl Workflow {
    /// Reads and checks a workflow file.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let workflow = Self::parse(&path.display().to_string(), &read_named_file(path)?)?;
        #[expect(
            clippy::disallowed_methods,
            reason = "every spelling of the user's path must find the same saved results"
        )]
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Ok(Self {
            identity,
            ..workflow
        })
    }

    /// Checks a workflow's text. `name` stands for it in messages, and its saved results go by it.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        Ok(Self {
            name: name.to_owned(),
            identity: name.into(),
            steps: file::parse(name, text)?,
        })
    }

    /// The first step that could never pass the spawn gate. An agent that is not defined is an error.
    fn first_refused(&self, policy: &Policy) -> Result<Option<&Step>, Error> {
        if let Some(step) = self
            .steps
            .iter()
            .find(|step| policy.agent(&step.agent).is_none())
        {
            let mend = suggestion(
                &step.agent,
                policy.agents().map(|agent| agent.name.as_str()),
            );
            return Err(Error::new(format!(
                "{}:{}: step `{}` names the unknown agent `{}`{mend}",
                self.name, step.line, step.name, step.agent
            )));
        }
        Ok(self
            .steps
            .iter()
            .find(|step| policy.decide(&Call::Agent(step.agent.clone())).verdict == Verdict::Deny))
    }
}
