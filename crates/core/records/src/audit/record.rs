//! One line of an audit log. `docs/audit.md` describes the format.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub(super) const VERSION: u32 = 1;

/// One line of an audit log, less its hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record<'a> {
    /// The version of the format.
    pub v: u32,
    /// The run that wrote it.
    pub run: Cow<'a, str>,
    /// What happened.
    #[serde(flatten)]
    pub event: Event<'a>,
}

/// What happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "docs/audit.md describes each field")]
pub enum Event<'a> {
    Start(Box<Start>),
    Client {
        client: String,
    },
    Agent {
        agent: String,
        agent_id: u64,
        parent_id: u64,
    },
    Decision {
        #[serde(default)]
        time: String,
        agent: Cow<'a, str>,
        tool_call: u64,
        call: Cow<'a, str>,
        decision: Cow<'a, str>,
        rule: Option<Cow<'a, str>>,
        source: Option<Cow<'a, str>>,
        tier: Cow<'a, str>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        asked: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        probe: bool,
    },
    Request {
        time: String,
        agent: Cow<'a, str>,
        tool_call: u64,
        method: Cow<'a, str>,
        url: Cow<'a, str>,
    },
    Model {
        time: String,
        agent: Cow<'a, str>,
        model: Cow<'a, str>,
        #[serde(flatten)]
        tokens: Tokens,
    },
    Tool {
        agent: Cow<'a, str>,
        agent_id: u64,
        tool_call: u64,
        tool: Cow<'a, str>,
        status: u8,
        started_ms: u64,
        duration_ms: u64,
    },
    End {
        time: String,
        duration_ms: u64,
        denials: u64,
    },
    /// A type that a later version has added.
    #[serde(other)]
    Unknown,
}

/// A run's opening record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "docs/audit.md describes each field")]
pub struct Start {
    pub time: String,
    pub pinfold: String,
    pub workspace: String,
    pub policy: String,
    pub policy_hash: String,
    pub user: String,
    pub host: String,
    pub commit: Option<String>,
    pub ci_run: Option<String>,
    pub client: Option<String>,
    pub session: Option<String>,
}

/// What one request to a model used. The three kinds of input do not overlap.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tokens {
    /// Input that did not involve the server's cache.
    pub input_tokens: u64,
    /// Input that was written to the cache.
    pub cache_creation_input_tokens: u64,
    /// Input that was read from the cache.
    pub cache_read_input_tokens: u64,
    /// Output, with thinking.
    pub output_tokens: u64,
}

/// The present, as records give it.
pub fn now() -> String {
    jiff::Timestamp::now().to_string()
}
