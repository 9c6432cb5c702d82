//! From the bytes of a response to a reply. Nothing here does any I/O.

use serde_json::{Value, json};

use super::{Protocol, Reply, Usage, anthropic, openai, sse, text_at};
use crate::text::excerpt;

/// Far above any real reply; it bounds the memory that a broken server can take.
const MAX_BYTES: usize = 128 << 20;

/// More blocks or calls than this in one reply are a server gone wrong.
pub(super) const MAX_PARTS: usize = 4096;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum StreamError {
    #[error("the reply broke off before its end")]
    Cut,
    #[error("the reply is malformed: {0}")]
    Malformed(String),
    #[error("the reply is over the limit of {} MiB or {MAX_PARTS} parts", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the server reported an error: {message}")]
    Reported { message: String, transient: bool },
}

impl StreamError {
    /// The error that an event holds in place of a reply, if any.
    fn reported_in(event: &Value) -> Option<Self> {
        let error = event.get("error").filter(|error| !error.is_null())?;
        let lasting_kind = matches!(
            text_at(error, "/type"),
            Some(
                "invalid_request_error"
                    | "authentication_error"
                    | "permission_error"
                    | "billing_error"
                    | "not_found_error"
                    | "request_too_large"
            )
        );
        let lasting_code = matches!(super::number_at(error, "/code"), Some(400..=404 | 413));
        Some(Self::Reported {
            message: error_message(event),
            transient: !lasting_kind && !lasting_code,
        })
    }

    pub fn is_transient(&self) -> bool {
        match self {
            Self::Cut | Self::Malformed(_) => true,
            Self::TooLarge => false,
            Self::Reported { transient, .. } => *transient,
        }
    }
}

/// The sentence in an error body, wherever this server keeps it.
pub(super) fn error_message(body: &Value) -> String {
    ["/error/message", "/error", "/message", "/detail"]
        .iter()
        .find_map(|pointer| text_at(body, pointer))
        .map_or_else(|| body.to_string(), str::to_owned)
}

/// Builds a reply from one protocol's events.
pub(super) trait Assembler: Send {
    /// Takes an event, and gives the text that it adds.
    fn event(&mut self, event: &Value) -> Result<String, StreamError>;
    /// Takes a complete response, from a server that does not stream.
    fn whole(&mut self, body: &Value) -> Result<String, StreamError>;
    /// Takes the `[DONE]` line.
    fn done(&mut self) {}
    /// Whether the last event of the stream has come.
    fn is_closed(&self) -> bool;
    fn usage(&self) -> Usage;
    fn finish(&mut self) -> Result<Reply, StreamError>;
}

pub(super) struct Parser {
    assembler: Box<dyn Assembler>,
    decoder: sse::Decoder,
    /// The body so far, if it is one JSON object and no stream.
    unstreamed: Option<Vec<u8>>,
    started: bool,
    size: usize,
}

impl Parser {
    pub fn new(protocol: Protocol) -> Self {
        let assembler: Box<dyn Assembler> = match protocol {
            Protocol::Anthropic => Box::<anthropic::Assembly>::default(),
            Protocol::OpenAi => Box::<openai::Assembly>::default(),
        };
        Self {
            assembler,
            decoder: sse::Decoder::default(),
            unstreamed: None,
            started: false,
            size: 0,
        }
    }

    pub fn feed(
        &mut self,
        bytes: &[u8],
        on_text: &mut impl FnMut(&str),
    ) -> Result<(), StreamError> {
        self.size = self.size.saturating_add(bytes.len());
        if self.size > MAX_BYTES {
            return Err(StreamError::TooLarge);
        }
        if !self.started
            && let Some(&first) = bytes.trim_ascii_start().first()
        {
            self.started = true;
            self.unstreamed = (first == b'{').then(Vec::new);
        }
        if let Some(body) = &mut self.unstreamed {
            body.extend_from_slice(bytes);
            return Ok(());
        }
        self.decoder
            .feed(bytes)
            .iter()
            .try_for_each(|data| self.take(data, on_text))
    }

    pub fn is_closed(&self) -> bool {
        self.assembler.is_closed()
    }

    /// What the server has counted so far. It is owed even if the reply breaks off.
    pub fn usage(&self) -> Usage {
        self.assembler.usage()
    }

    pub fn finish(&mut self, on_text: &mut impl FnMut(&str)) -> Result<Reply, StreamError> {
        if let Some(body) = self.unstreamed.take() {
            // How much of the leading space was kept depends on where the first chunk ended.
            on_text(&self.assembler.whole(&parse(body.trim_ascii_start())?)?);
        } else if let Some(data) = self.decoder.finish() {
            match self.take(&data, on_text) {
                // Half an event. Whether the reply needed it is for the assembler to say.
                Ok(()) | Err(StreamError::Malformed(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.assembler.finish()
    }

    fn take(&mut self, data: &[u8], on_text: &mut impl FnMut(&str)) -> Result<(), StreamError> {
        if self.is_closed() {
            return Ok(());
        }
        if data.trim_ascii() == b"[DONE]" {
            self.assembler.done();
            return Ok(());
        }
        let text = self.assembler.event(&parse(data)?)?;
        if !text.is_empty() {
            on_text(&text);
        }
        Ok(())
    }
}

fn parse(data: &[u8]) -> Result<Value, StreamError> {
    let event =
        serde_json::from_slice(data).map_err(|error| StreamError::Malformed(error.to_string()))?;
    StreamError::reported_in(&event).map_or(Ok(event), Err)
}

/// Parses a response body that arrives in `chunks`. The outcome never depends on where they are split.
pub fn parse_stream<'a>(
    protocol: Protocol,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Value, String> {
    let mut parser = Parser::new(protocol);
    let reply = chunks
        .into_iter()
        .try_for_each(|chunk| parser.feed(chunk, &mut |_| {}))
        .and_then(|()| parser.finish(&mut |_| {}))
        .map_err(|error| excerpt(&error.to_string(), 500))?;
    let faults: Vec<_> = reply.calls.iter().map(|call| &call.fault).collect();
    Ok(json!({"message": reply.message(""), "faults": faults}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_reply_is_refused_by_its_limit() {
        let (megabyte, start) = (vec![b' '; 1 << 20], b"{".as_slice());
        let padded = std::iter::once(start).chain(std::iter::repeat(megabyte.as_slice()));
        let error = parse_stream(Protocol::Anthropic, padded).unwrap_err();
        assert!(error.contains("128 MiB"), "{error}");

        let block = |index| {
            let event = json!({"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}});
            format!("data: {event}\n\n")
        };
        let blocks: String = (0..=MAX_PARTS).map(block).collect();
        let error = parse_stream(Protocol::Anthropic, [blocks.as_bytes()]).unwrap_err();
        assert!(error.contains("4096 parts"), "{error}");
    }
}
