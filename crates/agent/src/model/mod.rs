//! Talking to a model: where it is, the two wire protocols, and retries.

mod anthropic;
mod client;
mod endpoint;
mod key;
mod openai;
mod reply;
mod retry;
mod sse;
mod stream;

use std::sync::Arc;

use serde_json::Value;

pub(crate) use client::{Client, Update};
pub use endpoint::{Endpoint, ModelOptions};
pub use reply::Usage;
pub(crate) use reply::{Reply, Stop, ToolCall};
pub use stream::parse_stream;

/// The wire protocol that a model server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI-compatible chat completions.
    OpenAi,
}

/// A tool as the model is told of it.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
}

/// What a tool call gave.
#[derive(Clone, Debug)]
pub(crate) struct ToolAnswer {
    pub id: String,
    pub content: String,
    pub is_error: bool,
}

/// One entry of a history.
#[derive(Debug)]
pub(crate) enum Message {
    User {
        answers: Vec<ToolAnswer>,
        text: Option<String>,
    },
    Assistant(Reply),
}

/// All that a request says. Servers cache by prefix, and thinking signatures bind what precedes them, so the system
/// prompt and the tools are fixed and the messages can only be appended to. A clone shares them.
#[derive(Clone, Debug)]
pub(crate) struct History {
    system: Arc<str>,
    tools: Arc<[Offer]>,
    messages: Vec<Arc<Message>>,
}

impl History {
    pub fn new(system: String, tools: Vec<Offer>) -> Self {
        Self {
            system: system.into(),
            tools: tools.into(),
            messages: Vec::new(),
        }
    }

    pub fn push(&mut self, message: Message) {
        self.messages.push(Arc::new(message));
    }

    pub fn tools(&self) -> &[Offer] {
        &self.tools
    }
}

/// A user message in the shape of the Messages API, which is also that of events.
pub(crate) use anthropic::request::user_message;

fn text_at<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value.pointer(pointer)?.as_str()
}

fn number_at(value: &Value, pointer: &str) -> Option<u64> {
    value.pointer(pointer)?.as_u64()
}

fn list_at<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value
        .pointer(pointer)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}

/// Sets a field of an object.
fn set(object: &mut Value, field: &str, value: impl Into<Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.insert(field.to_owned(), value.into());
    }
}
