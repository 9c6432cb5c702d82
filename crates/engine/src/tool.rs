//! What a tool is. The built-in ones and an embedder's are held to the same rules, limits and log.

use std::time::Duration;

pub use pinfold_gate::{Context, OpenOptions};
use pinfold_policy::Policy;
pub use pinfold_policy::Tool;
use serde::Serialize;
use serde_json::Value;

pub use crate::call::{Failure, Output, ToolCall};

/// A tool that a model can call. [`Builder::tool`](crate::Builder::tool) adds one.
pub trait ToolHandler: Send + Sync {
    /// The name that models call it by, in any letter case.
    fn name(&self) -> &str;

    /// The built-in tool whose rules it is offered under. An agent that lacks that one lacks this one.
    fn governed_by(&self) -> Tool;

    /// How it is described to a model that has these rights.
    fn spec(&self, policy: &Policy) -> ToolSpec;

    /// A time limit that the input asks for. The policy's caps it.
    fn timeout(&self, _input: &Value) -> Option<Duration> {
        None
    }

    /// Does the work. All that it reaches through [`ToolCall::context`] is decided on, logged and journalled.
    fn run(&self, call: &ToolCall, input: &Value) -> Result<Output, Failure>;
}

/// A tool, as a model is told of it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Its name, as in Claude Code.
    pub name: String,
    /// What it does, and what this policy allows.
    pub description: String,
    /// The JSON Schema of its input.
    pub input_schema: Value,
    /// Whether it can change nothing but `$TMPDIR`, under this policy.
    pub read_only: bool,
    /// Whether it can reach the network, under this policy.
    pub reaches_network: bool,
}

impl ToolSpec {
    /// One that may change files and reach the network, until its fields say otherwise.
    pub fn new(name: &str, description: impl Into<String>, input_schema: Value) -> ToolSpec {
        ToolSpec {
            name: name.to_owned(),
            description: description.into(),
            input_schema,
            read_only: false,
            reaches_network: true,
        }
    }
}
