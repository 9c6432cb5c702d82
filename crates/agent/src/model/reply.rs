//! A model's complete reply, whichever protocol carried it.

use std::ops::AddAssign;

use serde::Serialize;
use serde_json::{Value, json};

use crate::text::excerpt;

/// Tokens that requests have used. The three kinds of input do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Input that was neither read from the server's cache nor written to it.
    pub input_tokens: u64,
    /// Input that was written to the cache.
    pub cache_creation_input_tokens: u64,
    /// Input that was read from the cache.
    pub cache_read_input_tokens: u64,
    /// Output, with thinking.
    pub output_tokens: u64,
}

impl Usage {
    /// What counts against the `tokens` limit: all input and all output.
    pub fn total(&self) -> u64 {
        self.input_tokens
            .saturating_add(self.cache_creation_input_tokens)
            .saturating_add(self.cache_read_input_tokens)
            .saturating_add(self.output_tokens)
    }
}

impl From<Usage> for pinfold_engine::Tokens {
    fn from(usage: Usage) -> Self {
        Self {
            input_tokens: usage.input_tokens,
            cache_creation_input_tokens: usage.cache_creation_input_tokens,
            cache_read_input_tokens: usage.cache_read_input_tokens,
            output_tokens: usage.output_tokens,
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        for (sum, count) in [
            (&mut self.input_tokens, more.input_tokens),
            (
                &mut self.cache_creation_input_tokens,
                more.cache_creation_input_tokens,
            ),
            (
                &mut self.cache_read_input_tokens,
                more.cache_read_input_tokens,
            ),
            (&mut self.output_tokens, more.output_tokens),
        ] {
            *sum = sum.saturating_add(count);
        }
    }
}

/// Why the model stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// It had its say. Servers disagree on the name for that when there are calls, so the calls alone decide.
    Done,
    /// The reply reached its length limit.
    Length,
    /// The conversation fills the context window.
    ContextWindow,
    /// The server wants the history again, with this reply and nothing new.
    Pause,
    /// The model or a filter declined, perhaps with a reason.
    Refusal(Option<String>),
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ToolCall {
    pub id: String,
    pub name: String,
    /// Always an object, since servers reject a history with anything else: empty if the input was malformed.
    pub input: Value,
    /// What is wrong with the input as it was sent. Such a call is never run.
    pub fault: Option<String>,
    /// Data that the server wants back with the call, such as a thought signature.
    pub echo: Option<Value>,
}

impl ToolCall {
    /// Parses strictly: a guess at what the model meant could run something that it did not mean.
    pub fn new(id: String, name: String, arguments: &str) -> Self {
        let parsed = match arguments.trim() {
            "" => Ok(json!({})),
            text => serde_json::from_str(text),
        };
        let (input, problem) = match parsed {
            Ok(input @ Value::Object(_)) => (input, None),
            Ok(_) => (json!({}), Some("not a JSON object".to_owned())),
            Err(error) => (json!({}), Some(format!("not valid JSON ({error})"))),
        };
        let fault = problem.map(|problem| {
            let sent = excerpt(arguments, 200);
            format!("the call was not run: its input is {problem}: {sent}\nSend the call again with one JSON object.")
        });
        Self {
            id,
            name,
            input,
            fault,
            echo: None,
        }
    }

    pub fn block(&self) -> Value {
        json!({"type": "tool_use", "id": self.id, "name": self.name, "input": self.input})
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reply {
    pub id: String,
    /// Content blocks in the shape of the Messages API, with every field that the server gave them.
    pub blocks: Vec<Value>,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    /// The stop reason by its name in the Messages API.
    pub stop_reason: String,
    pub usage: Usage,
}

impl Reply {
    /// What the model said, without its thinking.
    pub fn text(&self) -> String {
        self.joined("text")
    }

    /// The text of the blocks of one type, which keep it in a field of the same name.
    pub(super) fn joined(&self, kind: &str) -> String {
        self.blocks
            .iter()
            .filter(|block| super::text_at(block, "/type") == Some(kind))
            .filter_map(|block| block.get(kind)?.as_str())
            .collect()
    }

    /// The reply as a message of the Messages API.
    pub fn message(&self, model: &str) -> Value {
        json!({
            "id": self.id, "type": "message", "role": "assistant", "model": model, "content": self.blocks,
            "stop_reason": self.stop_reason, "stop_sequence": null, "usage": self.usage,
        })
    }
}

/// Stands in a history for a reply with nothing in it, which servers would reject.
pub(super) const NO_CONTENT: &str = "(no content)";

/// An id that none of the `earlier` calls has, so that each answer finds its call.
pub(super) fn distinct_id(given: &str, earlier: &[ToolCall]) -> String {
    let mut id = given.to_owned();
    let mut number = earlier.len();
    while id.is_empty() || earlier.iter().any(|call| call.id == id) {
        id = format!("call_{number}");
        number += 1;
    }
    id
}
