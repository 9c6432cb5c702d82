//! The API key, which leaves this type only as a header.

use std::fmt;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use crate::Error;

const REDACTED: &str = "[redacted]";

/// Shorter keys are the placeholders that local servers take, such as `ollama`: words that files hold too.
const SHORTEST_SECRET: usize = 12;

#[derive(Clone)]
pub(super) struct Key {
    pub variable: &'static str,
    secret: String,
    header: (HeaderName, HeaderValue),
}

impl Key {
    pub fn new(variable: &'static str, secret: String) -> Result<Self, Error> {
        let (name, value) = match variable {
            "ANTHROPIC_API_KEY" => (HeaderName::from_static("x-api-key"), secret.clone()),
            _ => (AUTHORIZATION, format!("Bearer {secret}")),
        };
        let value = HeaderValue::from_str(&value)
            .ok()
            .filter(|_| secret.is_ascii());
        let mut value = value.ok_or_else(|| {
            Error::new(format!("{variable} holds a line break or another character that no key has; copy the key again"))
        })?;
        value.set_sensitive(true);
        Ok(Self {
            variable,
            secret,
            header: (name, value),
        })
    }

    pub fn header(&self) -> (HeaderName, HeaderValue) {
        self.header.clone()
    }

    /// For what the server says about a request, which may quote its headers.
    pub fn redact_message(&self, text: &str) -> String {
        if self.secret.len() < 4 {
            text.to_owned()
        } else {
            text.replace(&self.secret, REDACTED)
        }
    }

    /// For what tools and users say, which must otherwise stay exact.
    pub fn redact_content(&self, text: String) -> String {
        if self.secret.len() >= SHORTEST_SECRET && text.contains(&self.secret) {
            return self.redact_message(&text);
        }
        text
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({})", self.variable)
    }
}
