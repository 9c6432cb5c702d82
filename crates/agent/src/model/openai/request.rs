//! The body of a chat completions request.

use serde_json::{Value, json};

use crate::model::reply::NO_CONTENT;
use crate::model::{Endpoint, History, Message, Reply, ToolAnswer, set};

pub(in crate::model) fn body(history: &History, model: &str, endpoint: &Endpoint) -> Value {
    let mut messages = vec![json!({"role": "system", "content": history.system})];
    for message in &history.messages {
        match &**message {
            Message::User { answers, text } => {
                messages.extend(answers.iter().map(tool_message));
                messages.extend(
                    text.iter()
                        .map(|text| json!({"role": "user", "content": text})),
                );
            }
            Message::Assistant(reply) => messages.push(assistant_message(reply)),
        }
    }
    let mut body =
        json!({"model": model, "stream": true, "stream_options": {"include_usage": true}});
    // No limit by default: some servers reject one that is beyond their context window.
    if let Some(limit) = endpoint.max_tokens {
        let is_openai = endpoint.url.host_str().is_some_and(|host| {
            host.ends_with(".openai.com") || host.ends_with(".openai.azure.com")
        });
        set(
            &mut body,
            if is_openai {
                "max_completion_tokens"
            } else {
                "max_tokens"
            },
            limit,
        );
    }
    if !history.tools.is_empty() {
        let tools = history.tools.iter().map(|tool| {
            json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}})
        });
        set(&mut body, "tools", tools.collect::<Value>());
    }
    set(&mut body, "messages", messages);
    body
}

/// The protocol has no error flag, so the text says it.
fn tool_message(answer: &ToolAnswer) -> Value {
    let label = if answer.is_error { "Error: " } else { "" };
    json!({"role": "tool", "tool_call_id": answer.id, "content": format!("{label}{}", answer.content)})
}

fn assistant_message(reply: &Reply) -> Value {
    let text = reply.text();
    let content = if text.is_empty() && reply.calls.is_empty() {
        NO_CONTENT
    } else {
        &text
    };
    let mut message = json!({"role": "assistant", "content": content});
    let reasoning = reply.joined("thinking");
    if !reasoning.is_empty() {
        set(&mut message, "reasoning_content", reasoning);
    }
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().map(|call| {
            let function = json!({"name": call.name, "arguments": call.input.to_string()});
            let mut entry = json!({"id": call.id, "type": "function", "function": function});
            if let Some(echo) = &call.echo {
                set(&mut entry, "extra_content", echo.clone());
            }
            entry
        });
        set(&mut message, "tool_calls", calls.collect::<Value>());
    }
    message
}
