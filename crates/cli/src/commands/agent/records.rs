//! The JSON output formats, in Claude Code's shapes.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use pinfold_agent::{Ending, Event, Harness, Speaker, Usage};
use pinfold_policy::Verdict;
use serde_json::{Map, Value, json};

use super::escape;
use super::screen::Screen;

pub struct Records {
    screen: Arc<Screen>,
    /// Whether each event is printed, or the result alone.
    streams: bool,
    session: String,
    started: Instant,
    denials: Mutex<Vec<Value>>,
}

impl Records {
    pub fn new(screen: Arc<Screen>, streams: bool) -> Self {
        Self {
            screen,
            streams,
            session: uuid(),
            started: Instant::now(),
            denials: Mutex::default(),
        }
    }

    pub fn init<'a>(&self, run: &Harness, model: &str, tools: impl Iterator<Item = &'a str>) {
        let policy = run.engine().policy();
        let agents = policy.agents().map(|agent| agent.name.as_str());
        let agents: Value = agents
            .filter(|name| policy.decide_agent(name).verdict != Verdict::Deny)
            .collect();
        self.event([json!({
            "type": "system", "subtype": "init", "cwd": policy.workspace().to_string_lossy(),
            "tools": tools.collect::<Value>(), "agents": agents, "model": model,
            "apiKeySource": run.endpoint().key_variable().unwrap_or("none"), "permissionMode": "default",
            "mcp_servers": [], "slash_commands": [], "skills": [], "plugins": [], "output_style": "default",
            "pinfold_version": env!("CARGO_PKG_VERSION"),
        })]);
    }

    pub fn hear(&self, speaker: &Speaker, event: &Event<'_>) {
        let source = || json!({"parent_tool_use_id": speaker.parent_call, "agent": speaker.name});
        match event {
            Event::Replied(message) if self.streams => {
                self.event([json!({"type": "assistant", "message": message}), source()])
            }
            Event::Answered(message) if self.streams => {
                self.event([json!({"type": "user", "message": message}), source()])
            }
            Event::Retrying { reason, wait, .. } => {
                self.event([json!({"type": "system", "subtype": "api_retry", "error": reason, "retry_delay_ms": wait.as_millis()}), source()]);
            }
            Event::Denied {
                tool,
                id,
                input,
                denial,
                ..
            } => {
                let entry = json!({
                    "tool_name": tool, "tool_use_id": id, "tool_input": input, "agent": speaker.name,
                    "call": denial.call, "rule": denial.rule, "source": denial.source,
                });
                let head = json!({"type": "system", "subtype": "permission_denied", "message": format!("refused {}", denial.call)});
                self.event([head, entry.clone(), source()]);
                self.denials
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(entry);
            }
            _ => {}
        }
    }

    /// The last record. `errors` is empty after a success, and `more` holds the command's own fields.
    pub fn result(
        &self,
        run: &Harness,
        subtype: &str,
        answer: String,
        errors: Vec<String>,
        more: Value,
    ) {
        let verdict = match errors.is_empty() {
            true => json!({"is_error": false, "result": answer}),
            false => json!({"is_error": true, "errors": errors, "partial_result": answer}),
        };
        let spending = run.spending();
        let by_model: Value = spending
            .by_model
            .iter()
            .map(|(model, usage)| (model, model_usage(usage)))
            .collect();
        let totals = json!({
            "duration_ms": self.started.elapsed().as_millis(), "duration_api_ms": spending.request_time.as_millis(),
            "total_cost_usd": 0, "usage": spending.usage, "modelUsage": by_model,
            "permission_denials": std::mem::take(&mut *self.denials.lock().unwrap_or_else(PoisonError::into_inner)),
        });
        self.print([
            json!({"type": "result", "subtype": subtype}),
            verdict,
            more,
            totals,
        ]);
    }

    fn event(&self, parts: impl IntoIterator<Item = Value>) {
        if self.streams {
            self.print(parts);
        }
    }

    /// One object with the fields of all `parts`.
    fn print(&self, parts: impl IntoIterator<Item = Value>) {
        let mut record = Map::new();
        for part in parts
            .into_iter()
            .chain([json!({"session_id": self.session, "uuid": uuid()})])
        {
            if let Value::Object(fields) = part {
                record.extend(fields);
            }
        }
        self.screen.print(&escape::json(&record.into()));
    }
}

/// The `subtype` of a result.
pub fn subtype(ending: &Ending) -> &'static str {
    match ending {
        Ending::Done => "success",
        Ending::TurnLimit(_) => "error_max_turns",
        Ending::TokenLimit(_) => "error_max_budget_usd",
        Ending::Mismatch(_) => "error_max_structured_output_retries",
        _ => "error_during_execution",
    }
}

fn model_usage(usage: &Usage) -> Value {
    json!({
        "inputTokens": usage.input_tokens, "outputTokens": usage.output_tokens,
        "cacheReadInputTokens": usage.cache_read_input_tokens,
        "cacheCreationInputTokens": usage.cache_creation_input_tokens,
    })
}

/// A version 4 UUID. It only tells records apart, so the standard hasher's random keys will do.
fn uuid() -> String {
    let random = |bits: u32| RandomState::new().hash_one(()) >> (64 - bits);
    format!(
        "{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}",
        random(32),
        random(16),
        random(12),
        0x8000 | random(14),
        random(48)
    )
}
