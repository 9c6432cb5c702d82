//! Putting a call to a person.

use std::sync::Arc;

use pinfold_gate::Budget;

/// Someone who decides the calls that the policy leaves open. Without one, those are refused.
pub trait Asker: Send + Sync {
    /// Waits for an answer, on one of the engine's threads. The call's clock stands still meanwhile.
    fn ask(&self, question: &Question) -> Answer;
}

impl<F: Fn(&Question) -> Answer + Send + Sync> Asker for F {
    fn ask(&self, question: &Question) -> Answer {
        self(question)
    }
}

/// A call that waits for a person. Its texts hold no control characters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// The agent that made it.
    pub agent: String,
    /// The call, such as `Bash(git commit -m x)`.
    pub call: String,
    /// The ask rule that matched, unless the policy asks by default.
    pub rule: Option<String>,
    /// That rule's file and line.
    pub source: Option<String>,
    pub(crate) budget: Arc<Budget>,
}

impl Question {
    /// Whether the call has been cancelled, so that nobody waits for the answer any more.
    pub fn is_withdrawn(&self) -> bool {
        self.budget.check().is_err()
    }
}

/// A person's decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// Refuse it.
    No,
    /// Allow it in this tool call.
    Once,
    /// For the rest of the run, allow all that the same ask rule matches; without a rule, this very call.
    ForRun,
}
