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
    Start {
        time: String,
        pinfold: String,
        workspace: String,
        policy: String,
        policy_hash: String,
    },
    Agent {
        agent: String,
        agent_id: u64,
        parent_id: u64,
    },
    Decision {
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
}
