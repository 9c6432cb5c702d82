//! The HTTP client that all agents of a run share.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Response, StatusCode};
use serde_json::Value;

use super::endpoint::{alias_variable, shown};
use super::stream::{Parser, StreamError, error_message};
use super::{Endpoint, History, Protocol, Reply, Usage, anthropic, openai, retry, text_at};
use crate::Error;
use crate::text::excerpt;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A local model can be silent this long while it reads a large prompt.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(600);
/// Ends a stream of nothing but pings.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3600);
/// How long to wait for the end of a body after its last event, for the sake of reusing the connection.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_ERROR_BYTES: usize = 64 << 10;
const BYTES_PER_TOKEN: usize = 4;

/// What happens while a request is under way.
pub(crate) enum Update<'a> {
    Text(&'a str),
    /// One attempt's tokens, whether or not it gave a reply.
    Spent(Usage),
    Retrying {
        reason: &'a str,
        wait: Duration,
    },
}

/// Why there is no reply. The message never holds the key.
#[derive(Debug)]
pub(crate) struct Failure {
    pub message: String,
    /// No other request would fare better: the key is bad, or nobody is there.
    pub affects_all: bool,
    transient: bool,
    wait: Option<Duration>,
}

pub(crate) struct Client {
    http: reqwest::Client,
    pub endpoint: Endpoint,
}

impl Client {
    #[expect(
        clippy::disallowed_methods,
        reason = "the model's service is the user's choice, not a tool's"
    )]
    pub fn new(endpoint: Endpoint) -> Result<Self, Error> {
        // An error means that a provider is installed already.
        #[expect(
            deprecated,
            reason = "the provider with post-quantum key exchange adds a large C library to every build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("pinfold/", env!("CARGO_PKG_VERSION")))
            // A redirect would take the key to an address that the user did not name.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE_TIMEOUT)
            .timeout(REQUEST_TIMEOUT);
        if endpoint.is_loopback() {
            builder = builder.no_proxy();
        }
        if endpoint.url.scheme() == "http" {
            // Loading the system's certificates is slow, and fails where there are none.
            builder = builder.tls_certs_only([]);
        }
        let http = builder.build().map_err(|error| {
            Error::new(format!(
                "cannot set up a client for {}: {}",
                shown(&endpoint.url),
                root_cause(&error)
            ))
        })?;
        Ok(Self { http, endpoint })
    }

    /// Gets the next reply. Nothing acts on a reply before it is complete, so any attempt is safe to repeat.
    pub async fn complete(
        &self,
        history: &History,
        model: &str,
        mut on: impl FnMut(Update<'_>),
    ) -> Result<Reply, Failure> {
        let body = Bytes::from(self.body(history, model).to_string());
        let mut failures = 0;
        loop {
            let mut failure = match self.attempt(body.clone(), model, &mut on).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            failures += 1;
            let wait = failure.wait.unwrap_or_else(|| retry::backoff(failures));
            if !failure.transient {
                return Err(failure);
            } else if failures == retry::ATTEMPTS {
                failure.message += &format!(" (tried {failures} times)");
                return Err(failure);
            } else if wait > retry::LONGEST_WAIT {
                failure.message +=
                    &format!(" (the server asks for a wait of {} s)", wait.as_secs());
                return Err(failure);
            }
            on(Update::Retrying {
                reason: &failure.message,
                wait,
            });
            tokio::time::sleep(wait).await;
        }
    }

    fn body(&self, history: &History, model: &str) -> Value {
        match self.endpoint.protocol {
            Protocol::Anthropic => {
                anthropic::request::body(history, model, self.endpoint.max_tokens)
            }
            Protocol::OpenAi => openai::request::body(history, model, &self.endpoint),
        }
    }

    async fn attempt(
        &self,
        body: Bytes,
        model: &str,
        on: &mut impl FnMut(Update<'_>),
    ) -> Result<Reply, Failure> {
        let sent = body.len();
        let mut request = self.http.post(self.endpoint.url.clone());
        request = request
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "text/event-stream, application/json");
        if self.endpoint.protocol == Protocol::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        if let Some(key) = &self.endpoint.key {
            let (name, value) = key.header();
            request = request.header(name, value);
        }
        let response = request
            .body(body)
            .send()
            .await
            .map_err(|error| self.unreachable(error))?;
        if !response.status().is_success() {
            return Err(self.rejected(response, model).await);
        }
        let mut parser = Parser::new(self.endpoint.protocol);
        let reply = receive(response, &mut parser, &mut |text| on(Update::Text(text))).await;
        on(Update::Spent(match &reply {
            Ok(reply) if reply.usage.total() == 0 => estimate(sent, reply),
            _ => parser.usage(),
        }));
        reply.map_err(|error| Failure {
            transient: error.is_transient(),
            ..self.failure(&error.to_string(), "")
        })
    }

    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let affects_all = error.is_connect();
        let cause = root_cause(&error.without_url());
        let is_untrusted = cause.contains("peer certificate");
        let base = self.endpoint.protocol.base_variable();
        let mend = match (affects_all, is_untrusted) {
            (_, true) => {
                format!("check {base}, and that this system trusts the server's certificate")
            }
            (true, _) => format!("check {base} and that the server is running"),
            _ => String::new(),
        };
        Failure {
            affects_all,
            transient: !is_untrusted,
            ..self.failure(&format!("no answer: {cause}"), &mend)
        }
    }

    async fn rejected(&self, response: Response, model: &str) -> Failure {
        let (status, headers) = (response.status(), response.headers());
        let base = self.endpoint.protocol.base_variable();
        if status.is_redirection() {
            let target = headers
                .get(LOCATION)
                .and_then(|target| self.endpoint.url.join(target.to_str().ok()?).ok());
            let target = target
                .as_ref()
                .map_or_else(|| "another address".to_owned(), shown);
            let problem = format!("HTTP {}: a redirect to {target}", status.as_u16());
            let mend = format!("the key is never sent on, so set {base} to the final address");
            return Failure {
                affects_all: true,
                ..self.failure(&problem, &mend)
            };
        }
        let transient = retry::is_transient(status, headers);
        let wait = retry::requested_wait(headers, SystemTime::now());
        let body = error_body(response).await;
        let out_of_credit = text_at(&body, "/error/details/error_code")
            == Some("enforced_spend_limit_reached")
            || text_at(&body, "/error/code") == Some("insufficient_quota");
        let mend = match (
            status.as_u16(),
            self.endpoint.key_variable(),
            alias_variable(model),
        ) {
            (401 | 403, Some(variable), _) => format!("check the key in {variable}"),
            (401 | 403, None, _) => format!(
                "set {}",
                self.endpoint.protocol.key_variables().join(" or ")
            ),
            (400 | 404, _, Some(variable)) => {
                format!("set {variable} to the model that `{model}` stands for")
            }
            (404, ..) => format!("check {base} and the model's name, `{model}`"),
            _ => String::new(),
        };
        let said = body
            .as_str()
            .map_or_else(|| error_message(&body), str::to_owned);
        let problem = format!("HTTP {}: {said}", status.as_u16());
        Failure {
            affects_all: out_of_credit || status == StatusCode::UNAUTHORIZED,
            transient: transient && !out_of_credit,
            wait,
            ..self.failure(problem.trim_end_matches([' ', ':']), &mend)
        }
    }

    fn failure(&self, problem: &str, mend: &str) -> Failure {
        // Redacted before it is shortened, or the first half of a key could remain.
        let problem = self
            .endpoint
            .key
            .as_ref()
            .map_or_else(|| problem.to_owned(), |key| key.redact_message(problem));
        let joint = if mend.is_empty() { "" } else { "; " };
        let message = format!(
            "{}: {}{joint}{mend}",
            shown(&self.endpoint.url),
            excerpt(&problem, 600)
        );
        Failure {
            message,
            affects_all: false,
            transient: false,
            wait: None,
        }
    }
}

async fn receive(
    mut response: Response,
    parser: &mut Parser,
    on_text: &mut impl FnMut(&str),
) -> Result<Reply, StreamError> {
    // A broken connection is one more way for the bytes to end: the parser knows whether they were enough.
    while let Ok(Some(chunk)) = response.chunk().await {
        parser.feed(&chunk, on_text)?;
        if parser.is_closed() {
            let _ = tokio::time::timeout(DRAIN_TIMEOUT, response.chunk()).await;
            break;
        }
    }
    parser.finish(on_text)
}

/// The body as JSON, or else as a string.
async fn error_body(mut response: Response) -> Value {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        bytes.extend_from_slice(&chunk);
    }
    serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into())
}

/// The `tokens` limit must bind even where the server counts nothing.
fn estimate(sent: usize, reply: &Reply) -> Usage {
    let received: usize = reply
        .blocks
        .iter()
        .map(|block| block.to_string().len())
        .sum();
    let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    Usage {
        input_tokens: tokens(sent),
        output_tokens: tokens(received),
        ..Usage::default()
    }
}

fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
