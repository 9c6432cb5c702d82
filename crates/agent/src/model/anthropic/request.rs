//! The body of a Messages request.

use serde_json::{Value, json};

use crate::model::reply::NO_CONTENT;
use crate::model::{History, Message, Reply, ToolAnswer, set, text_at};

/// The API demands a limit. This one leaves room for a large file and is within every current model's.
const DEFAULT_MAX_TOKENS: u32 = 16_384;

pub(in crate::model) fn body(history: &History, model: &str, max_tokens: Option<u32>) -> Value {
    let mut messages: Vec<Value> = history
        .messages
        .iter()
        .map(|message| match &**message {
            Message::User { answers, text } => user_message(answers, text.as_deref()),
            Message::Assistant(reply) => assistant_message(reply),
        })
        .collect();
    // The newest marker writes the cache. The one before it stands where the last request wrote, so that the entry is
    // found even when this turn added more blocks than a marker looks back over.
    let from_user = |message: &&mut Value| text_at(message, "/role") == Some("user");
    for message in messages.iter_mut().rev().filter(from_user).take(2) {
        if let Some(block) = message
            .get_mut("content")
            .and_then(Value::as_array_mut)
            .and_then(|blocks| blocks.last_mut())
        {
            set(block, "cache_control", cache_marker());
        }
    }
    let mut body = json!({
        "model": model,
        "max_tokens": max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
        "stream": true,
        "system": [{"type": "text", "text": history.system, "cache_control": cache_marker()}],
    });
    if !history.tools.is_empty() {
        let tools = history.tools.iter().map(
            |tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}),
        );
        set(&mut body, "tools", tools.collect::<Value>());
    }
    set(&mut body, "messages", messages);
    body
}

fn cache_marker() -> Value {
    json!({"type": "ephemeral"})
}

/// Results come before any text, as the API demands.
pub(crate) fn user_message(answers: &[ToolAnswer], text: Option<&str>) -> Value {
    let results = answers.iter().map(|answer| {
        json!({"type": "tool_result", "tool_use_id": answer.id, "content": answer.content, "is_error": answer.is_error})
    });
    let text = text.map(|text| json!({"type": "text", "text": text}));
    json!({"role": "user", "content": results.chain(text).collect::<Value>()})
}

/// The blocks as they came, but for blank text, which the API sends and yet rejects.
fn assistant_message(reply: &Reply) -> Value {
    let is_blank = |block: &Value| {
        text_at(block, "/type") == Some("text")
            && text_at(block, "/text").is_none_or(|text| text.trim().is_empty())
    };
    let mut blocks: Vec<Value> = reply
        .blocks
        .iter()
        .filter(|block| !is_blank(block))
        .cloned()
        .collect();
    if blocks.is_empty() {
        blocks.push(json!({"type": "text", "text": NO_CONTENT}));
    }
    json!({"role": "assistant", "content": blocks})
}
