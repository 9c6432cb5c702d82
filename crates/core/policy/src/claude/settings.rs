//! Reads Claude Code's `settings.json`. Whatever is left out gets a remark.

use std::path::Path;

use jsonc_parser::ast::{Object, ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::{Conversion, Input};
use crate::secrets::Secrets;
use crate::text::{closest, lookalike, shortened};
use crate::{Error, Origin, Verdict};

/// Keys of `sandbox`, at any depth, that hold restrictions.
const SANDBOX_DENIES: [&str; 7] = [
    "filesystem",
    "network",
    "credentials",
    "files",
    "denyRead",
    "denyWrite",
    "deniedDomains",
];
/// How a list of denies is often misnamed.
const DENY_WORDS: [&str; 4] = ["den", "disallow", "block", "forbid"];

const LISTS: [&str; 3] = ["allow", "ask", "deny"];

/// What `acceptEdits` lets through.
const ACCEPTED_EDITS: [&str; 8] = [
    "Edit",
    "Bash(mkdir:*)",
    "Bash(touch:*)",
    "Bash(rm:*)",
    "Bash(rmdir:*)",
    "Bash(mv:*)",
    "Bash(cp:*)",
    "Bash(sed:*)",
];

const NO_BYPASS: &str = "a mode that skips the rules is never copied";
const NO_HOOKS: &str = "it names a command that would run outside the sandbox";
const NO_MEANING: &str = "Pinfold has no such setting";

impl Input {
    fn at(&self, node: &impl Ranged) -> Origin {
        self.origin(node.range().start..node.range().end)
    }

    /// An object's entries. Claude Code would take the last of two with one key, in silence.
    fn entries<'a>(&self, key: &str, value: &'a Value<'a>) -> Result<&'a [ObjectProp<'a>], Error> {
        let entries = match value {
            Value::Object(Object { properties, .. }) => properties.as_slice(),
            Value::NullKeyword(_) => &[],
            _ => {
                return Err(Error::at(
                    &self.at(value),
                    format!("{key} must be an object, in `{{ }}`"),
                ));
            }
        };
        let mut seen = std::collections::HashSet::new();
        match entries
            .iter()
            .find(|entry| !seen.insert(entry.name.as_str()))
        {
            Some(entry) => {
                let key = shortened(entry.name.as_str());
                Err(Error::at(
                    &self.at(&entry.name),
                    format!("`{key}` is there twice; join the two"),
                ))
            }
            None => Ok(entries),
        }
    }

    fn strings<'a>(&self, entry: &'a ObjectProp<'a>) -> Result<Vec<(&'a str, Origin)>, Error> {
        let expected = |value: &Value| {
            let key = entry.name.as_str();
            Error::at(
                &self.at(value),
                format!("`{key}` takes a list of texts in quotes"),
            )
        };
        let items = match &entry.value {
            Value::Array(list) => list.elements.as_slice(),
            Value::NullKeyword(_) => &[],
            other => return Err(expected(other)),
        };
        let text = |item: &'a Value<'a>| match item {
            Value::StringLit(text) => Ok((&*text.value, self.at(item))),
            _ => Err(expected(item)),
        };
        items.iter().map(text).collect()
    }

    /// A misspelt key must not lose its rules.
    fn check_spelling(&self, entry: &ObjectProp, known: &[&str]) -> Result<(), Error> {
        let key = entry.name.as_str();
        match closest(key, known.iter().copied()) {
            Some(meant) if meant == key => Err(Error::at(
                &self.at(&entry.name),
                format!("`{key}` is in the wrong place"),
            )),
            Some(meant) => Err(Error::at(
                &self.at(&entry.name),
                format!("unknown key `{key}`; did you mean `{meant}`?"),
            )),
            None => Ok(()),
        }
    }
}

/// No error quotes the file, since any line of it may hold a secret.
pub(super) fn parse(input: &Input) -> Result<Value<'_>, Error> {
    let parsed = jsonc_parser::parse_to_ast(
        &input.text,
        &CollectOptions::default(),
        &ParseOptions::default(),
    );
    let root = parsed.map_err(|error| {
        let line = input
            .text
            .lines()
            .nth(error.line_display().saturating_sub(1));
        let why = line.and_then(|line| line.chars().find_map(lookalike));
        let is_fence = line.is_some_and(|line| line.starts_with("```"));
        let why = why.or(is_fence.then(|| "remove the Markdown fences around it".to_owned()));
        let why = why.unwrap_or_else(|| error.kind().to_string().to_lowercase());
        let origin = input.origin(error.range().start..error.range().end);
        Error::at(&origin, format!("it is not JSON: {why}"))
    })?;
    root.value.ok_or_else(|| {
        Error::at(
            &Origin::named(&input.name),
            "it is empty; settings are a JSON object",
        )
    })
}

pub(super) fn gather_secrets(value: &Value, secrets: &mut Secrets) {
    for entry in value
        .as_object()
        .iter()
        .flat_map(|object| &object.properties)
    {
        match &entry.value {
            Value::StringLit(text) => secrets.learn(entry.name.as_str(), &text.value),
            inner => gather_secrets(inner, secrets),
        }
    }
}

impl Conversion<'_> {
    pub(super) fn settings(&mut self, input: &Input, root: &Value) -> Result<(), Error> {
        let own_folder = self.places.home.as_ref().map(|home| home.join(".claude"));
        self.anchor = (input.path.parent() == own_folder.as_deref()).then_some("~/.claude");
        for entry in input.entries("the settings", root)? {
            let (key, origin) = (entry.name.as_str(), input.at(&entry.name));
            match key {
                "$schema" => {}
                "permissions" => self.permissions(input, &entry.value)?,
                "sandbox" => self.sandbox(input, "sandbox", &entry.value)?,
                "env" => self.drop_setting(
                    &origin,
                    key,
                    "its values may be secrets; name what tools need under [env]",
                ),
                "hooks" | "statusLine" | "apiKeyHelper" | "mcpServers" => {
                    self.drop_setting(&origin, key, NO_HOOKS)
                }
                "disallowedTools" => {
                    return Err(Error::at(
                        &origin,
                        format!("`{key}` belongs inside `permissions`, as `deny`"),
                    ));
                }
                _ if LISTS.contains(&key) => {
                    return Err(Error::at(
                        &origin,
                        format!("`{key}` belongs inside `permissions`"),
                    ));
                }
                _ => {
                    input.check_spelling(entry, &["permissions", "sandbox"])?;
                    self.drop_setting(&origin, key, NO_MEANING);
                }
            }
        }
        Ok(())
    }

    fn permissions(&mut self, input: &Input, table: &Value) -> Result<(), Error> {
        let entries = input.entries("`permissions`", table)?;
        let mode = entries
            .iter()
            .find(|entry| entry.name.as_str() == "defaultMode");
        let mode = mode
            .and_then(|entry| entry.value.as_string_lit())
            .map_or("", |it| &it.value);
        for entry in entries {
            let (key, origin) = (entry.name.as_str(), input.at(&entry.name));
            match (key, mode) {
                ("allow", _) => self.list(input, entry, Verdict::Allow, str::to_owned)?,
                ("ask", _) => self.list(input, entry, Verdict::Ask, str::to_owned)?,
                ("deny", _) => self.list(input, entry, Verdict::Deny, str::to_owned)?,
                ("additionalDirectories", _) => {
                    let tool = if mode == "acceptEdits" {
                        "Edit"
                    } else {
                        "Read"
                    };
                    self.list(input, entry, Verdict::Allow, |path| path_rule(tool, path))?;
                }
                ("defaultMode", "dontAsk") => {}
                ("defaultMode", "acceptEdits") => {
                    for text in ACCEPTED_EDITS {
                        self.add(text, Verdict::Allow, &origin);
                    }
                    let became = ACCEPTED_EDITS.map(str::to_owned).into();
                    self.remark(
                        &origin,
                        key,
                        None,
                        became,
                        "that is what `acceptEdits` allows",
                    );
                }
                ("defaultMode", "bypassPermissions" | "auto") | ("bypassPermissions", _) => {
                    self.drop_setting(&origin, key, NO_BYPASS);
                }
                ("defaultMode", _) => {
                    let why =
                        "what no rule matches is refused; to be asked, set `default = \"ask\"`";
                    self.drop_setting(&origin, key, why);
                }
                _ if DENY_WORDS
                    .iter()
                    .any(|it| key.to_lowercase().starts_with(it)) =>
                {
                    let key = shortened(key);
                    return Err(Error::at(
                        &origin,
                        format!("unknown key `{key}`; did you mean `deny`?"),
                    ));
                }
                _ => {
                    input.check_spelling(entry, &LISTS)?;
                    self.drop_setting(&origin, key, NO_MEANING);
                }
            }
        }
        Ok(())
    }

    fn sandbox(&mut self, input: &Input, table: &str, value: &Value) -> Result<(), Error> {
        use Verdict::{Allow, Deny};
        let domain = |host: &str| format!("WebFetch(domain:{host})");
        for entry in input.entries(&format!("`{table}`"), value)? {
            let key = format!("{table}.{}", entry.name.as_str());
            let origin = input.at(&entry.name);
            match key.trim_start_matches("sandbox.") {
                "filesystem" | "network" | "credentials" => {
                    self.sandbox(input, &key, &entry.value)?
                }
                "filesystem.allowRead" => {
                    self.list(input, entry, Allow, |it| path_rule("Read", it))?
                }
                "filesystem.allowWrite" => {
                    self.list(input, entry, Allow, |it| path_rule("Edit", it))?
                }
                "filesystem.denyRead" => {
                    self.list(input, entry, Deny, |it| path_rule("Read", it))?
                }
                "filesystem.denyWrite" => {
                    self.list(input, entry, Deny, |it| path_rule("Edit", it))?
                }
                "network.allowedDomains" => self.list(input, entry, Allow, domain)?,
                "network.deniedDomains" => self.list(input, entry, Deny, domain)?,
                "credentials.files" => {
                    let malformed = |at| {
                        Error::at(
                            &at,
                            format!("`{key}` takes a list of objects that each have a `path`"),
                        )
                    };
                    let list = entry.value.as_array().ok_or_else(|| malformed(origin))?;
                    for file in &list.elements {
                        let path = file.as_object().and_then(|file| file.get_string("path"));
                        let path = path.ok_or_else(|| malformed(input.at(file)))?;
                        self.add(&path_rule("Read", &path.value), Deny, &input.at(path));
                    }
                }
                "network.allowLocalBinding" => {
                    self.drop_setting(
                        &origin,
                        &key,
                        "for the like, set `loopback = true` under [native]",
                    );
                }
                _ => {
                    input.check_spelling(entry, &SANDBOX_DENIES)?;
                    self.drop_setting(&origin, &key, "every command is confined, and needs a rule")
                }
            }
        }
        Ok(())
    }

    fn list(
        &mut self,
        input: &Input,
        entry: &ObjectProp,
        verdict: Verdict,
        rule: impl Fn(&str) -> String,
    ) -> Result<(), Error> {
        for (text, origin) in input.strings(entry)? {
            self.add(&rule(text), verdict, &origin);
        }
        Ok(())
    }

    fn add(&mut self, text: &str, verdict: Verdict, origin: &Origin) {
        let rules = self.convert(text, verdict, origin);
        self.rules.extend(rules);
    }
}

/// A rule for a plain path, in which `/x` is absolute.
fn path_rule(tool: &str, path: &str) -> String {
    let start = match path.trim() {
        path if path.starts_with("//") || path.starts_with('~') => "",
        path if path.starts_with('/') => "/",
        path if Path::new(path).starts_with(".") || Path::new(path).starts_with("..") => "",
        _ => "./",
    };
    format!("{tool}({start}{})", path.trim())
}
