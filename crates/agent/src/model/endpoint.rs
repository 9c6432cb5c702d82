//! Which server, key and model a run uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reqwest::Url;
use serde_json::Value;

use super::Protocol;
use super::key::Key;
use crate::Error;

/// Model names from Claude Code's agent files, and the variables that say which model each one means.
const ALIASES: [(&str, &str); 4] = [
    ("haiku", "ANTHROPIC_DEFAULT_HAIKU_MODEL"),
    ("sonnet", "ANTHROPIC_DEFAULT_SONNET_MODEL"),
    ("opus", "ANTHROPIC_DEFAULT_OPUS_MODEL"),
    ("fable", "ANTHROPIC_DEFAULT_FABLE_MODEL"),
];

/// What the user chose, over what the variables say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ModelOptions {
    /// The model, in place of `MODEL_ID`.
    pub model: Option<String>,
    /// The protocol, where the variables of both are set.
    pub protocol: Option<Protocol>,
    /// A Claude Code `settings.json`, whose `env` block beats the variables.
    pub settings: Option<PathBuf>,
    /// The most tokens in one reply.
    pub max_tokens: Option<u32>,
}

/// A model server, with its key and the model to use by default.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub(super) protocol: Protocol,
    pub(super) url: Url,
    pub(super) key: Option<Key>,
    pub(super) max_tokens: Option<u32>,
    model: String,
    aliases: Vec<(&'static str, String)>,
}

impl Protocol {
    pub(super) fn base_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::OpenAi => "OPENAI_BASE_URL",
        }
    }

    /// The first that is set is used: the API rejects a request with both of Anthropic's.
    pub(super) fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"],
            Self::OpenAi => &["OPENAI_API_KEY"],
        }
    }

    fn model_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["MODEL_ID", "ANTHROPIC_MODEL"],
            Self::OpenAi => &["MODEL_ID", "OPENAI_MODEL"],
        }
    }
}

/// Sets of variables, the strongest first.
struct Sources<'a>([Variables<'a>; 2]);

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Sources<'_> {
    /// The first of `names` that is set, in the strongest source that sets any.
    fn first(&self, names: &[&'static str]) -> Option<(&'static str, String)> {
        self.0.iter().find_map(|source| {
            names.iter().find_map(|&name| {
                let value = source(name)?.trim().to_owned();
                (!value.is_empty()).then_some((name, value))
            })
        })
    }

    /// An address says more about what the user wants than a key, which is often set for other programs.
    fn protocol(&self) -> Protocol {
        let hints = [
            "ANTHROPIC_BASE_URL",
            "OPENAI_BASE_URL",
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_API_KEY",
            "OPENAI_API_KEY",
        ];
        match self.first(&hints) {
            Some((name, _)) if name.starts_with("OPENAI_") => Protocol::OpenAi,
            _ => Protocol::Anthropic,
        }
    }
}

impl Endpoint {
    /// Reads this process's environment.
    pub fn from_environment(options: &ModelOptions) -> Result<Self, Error> {
        Self::from_variables(options, |name| {
            Some(std::env::var_os(name)?.to_string_lossy().into_owned())
        })
    }

    /// Takes `ANTHROPIC_BASE_URL`, `MODEL_ID` and the other variables from `variable`.
    pub fn from_variables(
        options: &ModelOptions,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let settings = options
            .settings
            .as_deref()
            .map(read_settings)
            .transpose()?
            .unwrap_or_default();
        let from_settings = |name: &str| settings.get(name).cloned();
        let sources = Sources([&from_settings, &variable]);
        let protocol = options.protocol.unwrap_or_else(|| sources.protocol());
        let base = sources
            .first(&[protocol.base_variable()])
            .map(|(_, base)| base);
        let url = request_url(protocol, base.as_deref())?;
        let key = sources
            .first(protocol.key_variables())
            .map(|(name, secret)| Key::new(name, secret))
            .transpose()?;
        // Local OpenAI-compatible servers usually want no key.
        if key.is_none() && (protocol == Protocol::Anthropic || base.is_none()) {
            let mend = match protocol {
                Protocol::Anthropic => {
                    "set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN, or for an OpenAI-compatible server OPENAI_BASE_URL and OPENAI_API_KEY"
                }
                Protocol::OpenAi => "set OPENAI_API_KEY",
            };
            return Err(Error::new(format!("no key for {}: {mend}", shown(&url))));
        }
        let model = options
            .model
            .clone()
            .filter(|model| !model.trim().is_empty());
        let model = model.or_else(|| Some(sources.first(protocol.model_variables())?.1));
        let model = model
            .ok_or_else(|| Error::new("no model is chosen: pass `--model NAME` or set MODEL_ID"))?;
        let aliases = ALIASES
            .iter()
            .filter_map(|&(alias, name)| Some((alias, sources.first(&[name])?.1)))
            .collect();
        Ok(Self {
            protocol,
            url,
            key,
            max_tokens: options.max_tokens,
            model,
            aliases,
        })
    }

    /// The model of agents that name none.
    pub fn model(&self) -> &str {
        self.resolve(&self.model)
    }

    /// The variable that the key came from.
    pub fn key_variable(&self) -> Option<&'static str> {
        self.key.as_ref().map(|key| key.variable)
    }

    /// The model that a name in a policy means.
    pub(crate) fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        self.aliases
            .iter()
            .find(|(alias, _)| *alias == name)
            .map_or(name, |(_, model)| model)
    }

    /// `text` without the key, which a file or a prompt may hold.
    pub fn redact(&self, text: String) -> String {
        match &self.key {
            Some(key) => key.redact_content(text),
            None => text,
        }
    }

    pub(super) fn is_loopback(&self) -> bool {
        let host = self
            .url
            .host_str()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        host == "localhost"
            || host
                .parse::<std::net::IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    }
}

/// The variable that would give `model` a meaning, if it is an alias.
pub(super) fn alias_variable(model: &str) -> Option<&'static str> {
    ALIASES
        .iter()
        .find(|(alias, _)| *alias == model)
        .map(|(_, variable)| *variable)
}

/// An address for messages, without the password and the query, which may be secrets.
pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

fn request_url(protocol: Protocol, base: Option<&str>) -> Result<Url, Error> {
    let base = base.unwrap_or(match protocol {
        Protocol::Anthropic => "https://api.anthropic.com",
        Protocol::OpenAi => "https://api.openai.com/v1",
    });
    let url = Url::parse(base)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| {
        Error::new(format!(
            "{} is not an address: it must start with `http://` or `https://` and name a host",
            protocol.base_variable()
        ))
    })?;
    // Anthropic's base leaves out `/v1` and OpenAI's has it. Users mix them up, and paste whole addresses.
    let path = url.path().trim_end_matches('/');
    let path = match protocol {
        Protocol::Anthropic => format!(
            "{}/v1/messages",
            path.trim_end_matches("/v1/messages")
                .trim_end_matches("/v1")
        ),
        Protocol::OpenAi if path.is_empty() => "/v1/chat/completions".to_owned(),
        Protocol::OpenAi => format!(
            "{}/chat/completions",
            path.trim_end_matches("/chat/completions")
        ),
    };
    url.set_path(&path);
    Ok(url)
}

fn read_settings(path: &Path) -> Result<BTreeMap<String, String>, Error> {
    let fail = |problem: String| Error::new(format!("{}: {problem}", path.display()));
    let text = crate::text::read_named_file(path)?;
    let settings: Value =
        serde_json::from_str(&text).map_err(|error| fail(format!("not valid JSON: {error}")))?;
    let block = settings.get("env").and_then(Value::as_object);
    let block = block.ok_or_else(|| {
        fail("there is no `env` object to take the model's variables from".to_owned())
    })?;
    Ok(block
        .iter()
        .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(variables: &[(&str, &str)]) -> Result<Endpoint, Error> {
        let options = ModelOptions {
            model: Some("haiku".to_owned()),
            ..ModelOptions::default()
        };
        Endpoint::from_variables(&options, |name| {
            Some(
                variables
                    .iter()
                    .find(|(known, _)| *known == name)?
                    .1
                    .to_owned(),
            )
        })
    }

    #[test]
    fn an_address_chooses_the_protocol_and_only_its_own_key_goes_there() {
        let chosen = endpoint(&[
            ("ANTHROPIC_API_KEY", "secret"),
            ("OPENAI_BASE_URL", "http://localhost:1"),
        ])
        .unwrap();
        assert_eq!(
            (chosen.protocol, chosen.key_variable()),
            (Protocol::OpenAi, None)
        );
        let chosen = endpoint(&[
            ("ANTHROPIC_API_KEY", "secret"),
            ("OPENAI_API_KEY", "other"),
            ("OPENAI_BASE_URL", ""),
        ])
        .unwrap();
        assert_eq!(
            (chosen.protocol, chosen.key_variable()),
            (Protocol::Anthropic, Some("ANTHROPIC_API_KEY"))
        );
        assert!(!format!("{chosen:?}").contains("secret"));
    }

    #[test]
    fn a_base_works_with_and_without_its_version() {
        for path in ["", "/", "/v1", "/v1/"] {
            let base = format!("http://h:1{path}");
            let url = |protocol| request_url(protocol, Some(&base)).unwrap().to_string();
            assert_eq!(url(Protocol::Anthropic), "http://h:1/v1/messages");
            assert_eq!(url(Protocol::OpenAi), "http://h:1/v1/chat/completions");
        }
        let url = request_url(Protocol::OpenAi, Some("https://u:p@h/gate/v4?token=t")).unwrap();
        assert_eq!(
            (shown(&url).as_str(), url.query()),
            ("https://h/gate/v4/chat/completions", Some("token=t"))
        );
        assert!(request_url(Protocol::OpenAi, Some("localhost:8080")).is_err());
    }

    #[test]
    fn an_alias_means_what_its_variable_says() {
        let key = ("ANTHROPIC_API_KEY", "k");
        assert_eq!(endpoint(&[key]).unwrap().model(), "haiku");
        assert_eq!(
            endpoint(&[key, ("ANTHROPIC_DEFAULT_HAIKU_MODEL", "small")])
                .unwrap()
                .model(),
            "small"
        );
    }
}
