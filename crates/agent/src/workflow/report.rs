//! What a workflow gives back, and what one step hands to the next.

use pinfold_policy::printable;

use super::state::State;
use crate::{Error, Outcome};

/// What became of each step.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// In the order of the file.
    pub steps: Vec<StepReport>,
    /// Whether the spawn gate refused a step before anything ran.
    pub refused: bool,
    pub(super) state: Option<State>,
}

/// What became of one step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepReport {
    /// Its name.
    pub name: String,
    /// One for each item that was begun, in order; one in all without `for_each`.
    pub items: Vec<ItemReport>,
    /// Why it did not run, or not for all its items.
    pub problem: Option<String>,
}

/// What one subagent of a workflow gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ItemReport {
    /// Its item, if the step has a `for_each`.
    pub item: Option<String>,
    /// Its result, or why there is none.
    pub outcome: Outcome,
    /// Whether the result was saved by an earlier run.
    pub resumed: bool,
}

/// How far a workflow is.
#[derive(Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// A step begins.
    #[non_exhaustive]
    Began {
        /// Its name.
        step: &'a str,
        /// How many subagents it takes.
        total: usize,
    },
    /// One of a step's subagents has ended, or its saved result was found.
    #[non_exhaustive]
    Advanced {
        /// The step's name.
        step: &'a str,
        /// How many have ended, with this one.
        ended: usize,
        /// How many there are.
        total: usize,
        /// What it gave.
        item: &'a ItemReport,
    },
    /// Results are not being saved, for this reason. The workflow goes on.
    Unsaved(&'a str),
}

impl Report {
    /// Whether every step gave a result for every item.
    pub fn is_success(&self) -> bool {
        self.steps.iter().all(|step| {
            step.problem.is_none() && step.items.iter().all(|item| item.outcome.is_done())
        })
    }

    /// Whether running the workflow again would use this run's results.
    pub fn can_resume(&self) -> bool {
        self.state.is_some() && self.steps.iter().any(StepReport::has_results)
    }

    /// Call this once the results are delivered. After a success it removes the saved ones, so the next run starts afresh.
    pub fn close(self) -> Result<(), Error> {
        let is_success = self.is_success();
        self.state
            .filter(|_| is_success)
            .map_or(Ok(()), State::remove)
    }
}

impl StepReport {
    pub(super) fn without_items(name: &str, problem: String) -> Self {
        Self {
            name: name.to_owned(),
            items: Vec::new(),
            problem: Some(problem),
        }
    }

    pub(super) fn has_results(&self) -> bool {
        self.items.iter().any(|item| item.outcome.is_done())
    }

    /// Each result, whole, in an element that names its source. Defusing keeps a result from closing its element.
    pub(super) fn hand_off(&self) -> String {
        let elements = self.items.iter().map(|report| {
            let item = report
                .item
                .as_ref()
                .map_or_else(String::new, |item| format!(" item=\"{}\"", attribute(item)));
            let status = if report.outcome.is_done() {
                ""
            } else {
                " status=\"failed\""
            };
            format!(
                "<step-result step=\"{}\"{item}{status}>\n{}\n</step-result>",
                self.name,
                report.outcome.summary()
            )
        });
        elements.collect::<Vec<_>>().join("\n")
    }
}

fn attribute(text: &str) -> String {
    printable(text.as_bytes())
        .replace('&', "&amp;")
        .replace('"', "&quot;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
