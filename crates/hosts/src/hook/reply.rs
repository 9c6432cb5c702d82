//! The hook's answer, and the line that a Bash call is rewritten to.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use pinfold_engine::Policy;
use serde_json::{Map, Value, json};

use super::{Event, Ruling};
use crate::Error;

/// What the hook prints. `command` takes the place of the call's own.
pub fn reply(event: &Event, ruling: &Ruling, policy: &Policy, command: Option<String>) -> Value {
    let (verdict, reason) = match ruling {
        Ruling::Allow => ("allow", format!("pinfold: allowed by {}", policy.name())),
        Ruling::Ask(question) => {
            let why = &question.why;
            ("ask", format!("pinfold: allow {}? ({why})", question.call))
        }
        Ruling::Deny(reason) => ("deny", reason.clone()),
    };
    let fields = [
        ("hookEventName", "PreToolUse"),
        ("permissionDecision", verdict),
        ("permissionDecisionReason", &reason),
    ];
    let fields = fields.map(|(name, value)| (name.to_owned(), value.into()));
    let mut decision = Map::from_iter(fields);
    if let Some(command) = command {
        let mut input = event.tool_input.clone();
        input.insert("command".to_owned(), command.into());
        decision.insert("updatedInput".to_owned(), input.into());
    }
    json!({"hookSpecificOutput": decision})
}

/// A line for a POSIX shell that runs the call's script in `pinfold run` with these flags, follows its `cd` through
/// `link`, and gives its status.
pub fn shell_line(event: &Event, flags: &[OsString], link: &Path) -> Result<String, Error> {
    let program = quote(std::env::current_exe()?)?;
    let flags = flags
        .iter()
        .map(quote)
        .collect::<Result<Vec<_>, _>>()?
        .join(" ");
    let (script, link) = (quote(event.required("command")?)?, quote(link)?);
    Ok(format!(
        "{program} run {flags} -- {script}; pinfold_status=$?; [ ! -d {link} ] || cd -P {link}; (exit \"$pinfold_status\")"
    ))
}

fn quote(word: impl AsRef<OsStr>) -> Result<String, Error> {
    let word = word.as_ref();
    let text = word.to_str().ok_or_else(|| {
        let shown = word.display();
        Error::new(format!(
            "`{shown}` is not UTF-8, so a hook cannot name it; use `pinfold mcp`"
        ))
    })?;
    Ok(format!("'{}'", text.replace('\'', r"'\''")))
}
