//! Finds what looks like a secret, so that it is not copied into a policy, which gets committed.

use std::ops::Range;

/// How the tokens of well-known services start.
const TOKEN_STARTS: [&str; 16] = [
    "sk-",
    "sk_live_",
    "sk_test_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "npm_",
    "AKIA",
    "ASIA",
    "AIza",
    "eyJ",
];
const SHORTEST_TOKEN: usize = 20;
/// How the name of a variable, option or header that holds one ends.
const NAME_ENDS: [&str; 8] = [
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "pass",
    "credentials",
    "authorization",
];
const SHORTEST_VALUE: usize = 6;

/// The values that are known to be secret. Others are found by their shape.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Remembers a setting's value, if its name says that it is one.
    pub(crate) fn learn(&mut self, name: &str, value: &str) {
        if names_secret(name) && value.len() >= SHORTEST_VALUE {
            self.0.push(value.to_owned());
        }
    }

    /// `text` with `mask` in place of each secret.
    pub fn hidden(&self, text: &str, mask: &str) -> String {
        let mut text = self
            .0
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret, mask));
        for span in by_shape(&text).into_iter().rev() {
            text.replace_range(span, mask);
        }
        text
    }
}

fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    NAME_ENDS.iter().any(|end| name.ends_with(end))
}

fn by_shape(text: &str) -> Vec<Range<usize>> {
    let is_break = |it: char| it.is_whitespace() || "\"'`=:@&?(),;\\".contains(it);
    let mut spans = Vec::new();
    let (mut start, mut previous) = (0, 0..0);
    for piece in text.split_inclusive(is_break) {
        let word = piece.trim_end_matches(is_break);
        let span = start..start + word.len();
        start += piece.len();
        if word.is_empty() {
            continue;
        }
        let name = text.get(previous.clone()).unwrap_or_default();
        let joint = text.get(previous.end..span.start).unwrap_or_default();
        let has_digit = word.contains(|it: char| it.is_ascii_digit());
        let is_token =
            word.len() >= SHORTEST_TOKEN && TOKEN_STARTS.iter().any(|it| word.starts_with(it));
        let is_named = match joint.trim_end_matches(['"', '\'', '\\']) {
            "=" => names_secret(name),
            ":" if name.starts_with("//") || name.contains("//") => piece.ends_with('@'),
            ":" | ": " | "\": " => names_secret(name) && has_digit,
            " " => {
                (name.starts_with("--") && names_secret(name))
                    || (matches!(name, "Bearer" | "Basic" | "token") && has_digit)
            }
            _ => false,
        };
        let is_value =
            word.len() >= SHORTEST_VALUE && !word.starts_with(['$', '<', '-', '*', '/', '.', '~']);
        if is_token || (is_named && is_value) {
            spans.push(span.clone());
        }
        previous = span;
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_the_rest_is_not() {
        let mut secrets = Secrets::default();
        secrets.learn("MY_TOKEN", "opensesame");
        secrets.learn("EDITOR", "helix-editor");
        for (text, expected) in [
            ("login opensesame helix-editor", "login # helix-editor"),
            ("PGPASSWORD=hunter2 psql", "PGPASSWORD=# psql"),
            (
                "curl -H \"Authorization: Bearer abc123def\"",
                "curl -H \"Authorization: Bearer #\"",
            ),
            (
                "curl -H 'x-api-key: abc123def' x",
                "curl -H 'x-api-key: #' x",
            ),
            (
                "psql postgres://me:hunter2@db/x",
                "psql postgres://me:#@db/x",
            ),
            ("gh --token abcdefgh", "gh --token #"),
            ("echo ghp_000000000000000000000000", "echo #"),
            (
                "Read(*.key) Read(secrets/token) ssh-keygen",
                "Read(*.key) Read(secrets/token) ssh-keygen",
            ),
            (
                "API_KEY=$KEY gh auth token:* --key ./a.pem",
                "API_KEY=$KEY gh auth token:* --key ./a.pem",
            ),
        ] {
            assert_eq!(secrets.hidden(text, "#"), expected);
        }
    }
}
