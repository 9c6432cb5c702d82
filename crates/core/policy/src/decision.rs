//! What a policy answers. Of two answers the stricter always stands.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::files::catalog::PROTECTED;
use crate::{Rule, Secret};

/// The answer. The stricter is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Verdict {
    /// Go ahead.
    Allow,
    /// Go ahead if a person agrees.
    Ask,
    /// Refuse.
    Deny,
}

impl Verdict {
    /// `allow`, `ask` or `deny`.
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Allow => "allow",
            Verdict::Ask => "ask",
            Verdict::Deny => "deny",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

/// The part of a policy that a rule comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Layer {
    /// The policy file, or one that it extends.
    Policy,
    /// `--allow` or `--deny`.
    Flag,
    /// The workspace's `pinfold.toml`, when it is not trusted.
    Untrusted,
    /// The ceiling in the named file.
    Ceiling(Arc<str>),
    /// The whitelist of the named agent.
    Agent(Arc<str>),
}

impl fmt::Display for Layer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Layer::Policy => out.write_str("the policy"),
            Layer::Flag => out.write_str("the command line"),
            Layer::Untrusted => out.write_str("the untrusted pinfold.toml"),
            Layer::Ceiling(file) => write!(out, "the ceiling {file}"),
            Layer::Agent(name) => write!(out, "the agent `{name}`"),
        }
    }
}

/// Why a path is protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Protection {
    /// The line with this number in the built-in list.
    Listed(usize),
    /// A policy's `protect`.
    Chosen,
    /// A `.git` entry, or something in it that is not plain data.
    Git,
    /// Pinfold's config or cache folder.
    OwnFolder,
    /// Pinfold's state folder, which cannot be read either.
    State,
    /// The binary, or a policy, program or audit log in use.
    InUse,
    /// A folder or link on the way to a protected path.
    Ancestor,
}

impl Protection {
    /// Whether `unprotect` can lift it.
    pub fn can_be_lifted(self) -> bool {
        self.can_be_approved() || self == Protection::Git
    }

    /// Whether a person may be asked. Nobody can judge a change to git's files or Pinfold's own.
    pub fn can_be_approved(self) -> bool {
        matches!(self, Protection::Listed(_) | Protection::Chosen)
    }
}

impl fmt::Display for Protection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Protection::Listed(line) => PROTECTED
                .reason(*line)
                .unwrap_or("a program outside the sandbox obeys it"),
            Protection::Chosen => "the policy lists it in `protect`",
            Protection::Git => "git runs commands that its own files name",
            Protection::OwnFolder => "it holds Pinfold's own settings or compiled code",
            Protection::State => "it holds Pinfold's trust pins and copies of changed files",
            Protection::InUse => "it is Pinfold's binary, or a policy, program or log in use",
            Protection::Ancestor => {
                "moving or replacing it would replace a protected file below it"
            }
        })
    }
}

/// Why a decision went as it did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reason {
    /// This rule matched.
    Rule(Arc<Rule>),
    /// No rule matched, so the layer's default applied.
    NoRule {
        /// The layer that lacked a rule.
        layer: Layer,
    },
    /// The path is outside the workspace, and no rule opens it.
    Outside,
    /// The path is protected.
    Protected(Protection),
    /// The file is a secret.
    Secret(Secret),
    /// It needs no rule.
    Free,
    /// The path is below `$TMPDIR`.
    Scratch,
    /// The path is in one of the jail's system folders.
    System,
    /// A sentence that says why, and what would work.
    Other(String),
}

/// A verdict with its reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// The answer.
    pub verdict: Verdict,
    /// Why.
    pub reason: Reason,
}

impl Decision {
    /// A decision to go ahead.
    pub fn allow(reason: Reason) -> Decision {
        Decision {
            verdict: Verdict::Allow,
            reason,
        }
    }

    /// A decision to refuse.
    pub fn refuse(reason: Reason) -> Decision {
        Decision {
            verdict: Verdict::Deny,
            reason,
        }
    }

    /// The rule that decided, if one did.
    pub fn rule(&self) -> Option<&Rule> {
        match &self.reason {
            Reason::Rule(rule) => Some(rule),
            _ => None,
        }
    }

    /// The layer that decided, if one did.
    pub fn layer(&self) -> Option<&Layer> {
        match &self.reason {
            Reason::Rule(rule) => Some(rule.layer()),
            Reason::NoRule { layer } => Some(layer),
            _ => None,
        }
    }

    pub(crate) fn by(rule: &Arc<Rule>) -> Decision {
        Decision {
            verdict: rule.verdict(),
            reason: Reason::Rule(Arc::clone(rule)),
        }
    }

    /// The stricter of two. Between equals, a rule that refuses explains more than a missing
    /// rule; otherwise `self` stands.
    pub(crate) fn stricter(self, other: Decision) -> Decision {
        let rank = |it: &Decision| {
            (
                it.verdict,
                it.verdict != Verdict::Allow && it.rule().is_some(),
            )
        };
        if rank(&other) > rank(&self) {
            other
        } else {
            self
        }
    }
}
