//! What Claude Code sends to a PreToolUse hook.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use pinfold_engine::hook::Intent;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::failure::Failure;
use crate::output::one_line;

const MAX_EVENT_MIB: u64 = 64;

pub const GENERAL_PURPOSE: &str = "general-purpose";

/// Tools that reach no file, command or address but through other tools' calls.
const HARMLESS: [&str; 14] = [
    "AskUserQuestion",
    "BashOutput",
    "EnterPlanMode",
    "ExitPlanMode",
    "KillShell",
    "StructuredOutput",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskOutput",
    "TaskStop",
    "TaskUpdate",
    "TodoWrite",
    "ToolSearch",
];

#[derive(Deserialize)]
pub struct Event {
    hook_event_name: String,
    pub session_id: Option<String>,
    pub cwd: PathBuf,
    tool_name: String,
    pub tool_input: Map<String, Value>,
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
}

impl Event {
    pub fn read() -> Result<Event, Failure> {
        let mut bytes = Vec::new();
        (io::stdin().take((MAX_EVENT_MIB << 20) + 1)).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_EVENT_MIB << 20 {
            return Err(Failure::new(format!(
                "the hook's input is over {MAX_EVENT_MIB} MiB"
            )));
        }
        let event: Event = serde_json::from_slice(&bytes).map_err(|error| {
            Failure::new(format!(
                "stdin is not a Claude Code PreToolUse event: {error}"
            ))
        })?;
        if event.hook_event_name != "PreToolUse" {
            return Err(Failure::new(format!(
                "this hook is for PreToolUse, not `{}`; move it in the settings",
                event.hook_event_name
            )));
        }
        if !event.cwd.is_absolute() {
            return Err(Failure::new("the event's `cwd` is not an absolute path"));
        }
        Ok(event)
    }

    /// `None` for a call that is left to the host's own rules.
    pub fn intent(&self) -> Result<Option<Intent>, Failure> {
        let file = |field| self.path(self.required(field)?);
        let folder = || self.path(self.optional("path")?.unwrap_or("."));
        Ok(Some(match self.tool_name.as_str() {
            "Bash" => Intent::Bash,
            "Read" => Intent::Read(file("file_path")?),
            "Write" => Intent::Write(file("file_path")?),
            "Edit" | "MultiEdit" => Intent::Edit(file("file_path")?),
            "NotebookEdit" => Intent::Edit(file("notebook_path")?),
            "Glob" => Intent::Glob(folder()?.join(glob_base(self.required("pattern")?)?)),
            "Grep" => Intent::Grep(folder()?),
            "WebFetch" => Intent::Fetch(self.required("url")?.to_owned()),
            "Agent" | "Task" => {
                let name = self.optional("subagent_type")?;
                Intent::Agent(name.unwrap_or(GENERAL_PURPOSE).to_owned())
            }
            name if HARMLESS.contains(&name) || name.starts_with("mcp__") => return Ok(None),
            name => Intent::Unknown(one_line(name)),
        }))
    }

    pub fn required(&self, field: &str) -> Result<&str, Failure> {
        let text = self.optional(field)?;
        text.ok_or_else(|| Failure::new(format!("the {} call has no `{field}`", self.tool_name)))
    }

    fn optional(&self, field: &str) -> Result<Option<&str>, Failure> {
        match self.tool_input.get(field) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) if !text.contains('\0') => {
                Ok(Some(text.as_str()).filter(|it| !it.is_empty()))
            }
            Some(_) => Err(Failure::new(format!(
                "`{field}` must be a string with no NUL in it"
            ))),
        }
    }

    fn path(&self, text: &str) -> Result<PathBuf, Failure> {
        // The host may trim it, and so open another file than the one that was checked.
        if text.trim_matches(|it: char| it.is_whitespace() || it == '\u{feff}') != text {
            return Err(Failure::new(format!(
                "the path `{text}` begins or ends with white space; use Bash for such a file"
            )));
        }
        match Path::new(text).strip_prefix("~") {
            Ok(rest) => (std::env::home_dir().map(|home| home.join(rest)))
                .ok_or_else(|| Failure::new("there is no home folder for `~`")),
            Err(_) => Ok(self.cwd.join(text)),
        }
    }
}

/// The folder that a pattern names before its first wildcard. No match is outside it.
fn glob_base(pattern: &str) -> Result<&str, Failure> {
    let wildcard = pattern.find(['*', '?', '[', '{', '(', '!', '\\']);
    let fixed = pattern.get(..wildcard.unwrap_or(pattern.len()));
    let end = (fixed.and_then(|it| it.rfind('/'))).map_or(0, |slash| slash + 1);
    let (base, rest) = pattern.split_at(end);
    let climbs = rest.split(['/', '{', ',', '}']).any(|name| name == "..");
    if climbs || rest.contains("{/") || rest.contains(",/") || pattern.starts_with("~/") {
        return Err(Failure::new(
            "the pattern may lead out of its folder; give the folder as `path`",
        ));
    }
    Ok(base)
}
