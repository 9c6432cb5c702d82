//! `pinfold hook`.

mod event;
mod wrap;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use pinfold_engine::hook::{self, Intent, Ruling, Session};
use pinfold_engine::{Engine, Policy};
use serde_json::{Value, json};
use signal_hook::consts::{SIGABRT, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use self::event::{Event, GENERAL_PURPOSE};
pub use self::wrap::Wrapped;
use crate::failure::Failure;
use crate::flags::SharedFlags;
use crate::output;

/// Any other status lets the call through.
pub const BLOCK: u8 = 2;

const EXAMPLES: &str = r#"Examples:
  In ~/.claude/settings.json:
  {"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [{"type": "command", "command": "pinfold hook || exit 2"}]}]}}

Relative paths in the flags start at the project's folder, which is also the default workspace.
`pinfold mcp` is the stronger of the two: there, Pinfold opens the files itself.

Exit status: 0 with the decision on stdout, or 2 for any failure, which blocks the call."#;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Hook {
    #[command(flatten)]
    shared: SharedFlags,
}

impl Hook {
    pub fn run(self) -> u8 {
        let outcome = block_on_crash().and_then(|()| self.answer());
        outcome.unwrap_or_else(|failure| failure.report(BLOCK))
    }

    fn answer(&self) -> Result<u8, Failure> {
        let event = Event::read()?;
        let Some(intent) = event.intent()? else {
            return Ok(0);
        };
        let session = enter_project(&event)?;
        let engine = self.shared.engine(|it| it.session(session.folder()))?;
        let subagent = subagent(&event, engine.policy());
        let engine = match subagent {
            Some(name) => engine.as_agent(name)?,
            None => engine,
        };
        let ruling = hook::rule(&engine, &intent);
        let mut decision = decision(&ruling, &engine);
        if let (Intent::Bash, Ruling::Allow | Ruling::Ask(_)) = (&intent, &ruling) {
            let command = wrap::command(&event, &self.shared, &engine, &session, subagent)?;
            let mut input = event.tool_input.clone();
            input.insert("command".to_owned(), command.into());
            decision.insert("updatedInput".to_owned(), input.into());
        }
        if self.shared.finish(engine, 0) != 0 {
            if let Ruling::Deny(reason) = ruling {
                let _ = writeln!(io::stderr(), "{reason}");
            }
            return Ok(BLOCK);
        }
        let mut stdout = io::stdout().lock();
        writeln!(stdout, "{}", json!({"hookSpecificOutput": decision}))?;
        stdout.flush()?;
        Ok(0)
    }
}

fn block_on_crash() -> Result<(), Failure> {
    std::panic::set_hook(Box::new(|panic| {
        output::notice(&format!("the hook failed inside Pinfold: {panic}"));
        std::process::exit(BLOCK.into());
    }));
    // Running out of memory or stack ends in an abort.
    for signal in [SIGABRT, SIGHUP, SIGINT, SIGTERM, SIGXFSZ] {
        let always = Arc::new(true.into());
        signal_hook::flag::register_conditional_shutdown(signal, BLOCK.into(), always)?;
    }
    Ok(())
}

/// A hook starts wherever the agent has gone with `cd`. The workspace and the policy must not follow it there.
fn enter_project(event: &Event) -> Result<Session, Failure> {
    let cwd = event.cwd.to_string_lossy();
    let id = event.session_id.as_deref().unwrap_or(&cwd);
    let session = Session::open(&[id])?;
    let project = match std::env::var_os("CLAUDE_PROJECT_DIR").filter(|it| !it.is_empty()) {
        Some(folder) => PathBuf::from(folder),
        None => session.first_directory(&event.cwd)?,
    };
    std::env::set_current_dir(&project).map_err(|error| {
        let project = output::path(&project);
        Failure::new(format!("cannot enter the project {project}: {error}"))
    })?;
    match &event.agent_id {
        Some(agent) => Ok(Session::open(&[id, agent])?),
        None => Ok(session),
    }
}

/// The policy's agent of the same name. A subagent that has none gets its parent's rights, less Agent.
fn subagent<'a>(event: &'a Event, policy: &Policy) -> Option<&'a str> {
    let defined = (event.agent_type.as_deref()).filter(|name| policy.agent(name).is_some());
    defined.or(event.agent_id.as_ref().map(|_| GENERAL_PURPOSE))
}

fn decision(ruling: &Ruling, engine: &Engine) -> serde_json::Map<String, Value> {
    let (verdict, reason) = match ruling {
        Ruling::Allow => (
            "allow",
            format!("pinfold: allowed by {}", engine.policy().name()),
        ),
        Ruling::Ask(question) => {
            let why = match (&question.rule, &question.source) {
                (Some(rule), Some(source)) => format!("`{rule}` at {source} says to ask"),
                _ => "no rule matches it".to_owned(),
            };
            ("ask", format!("pinfold: allow {}? ({why})", question.call))
        }
        Ruling::Deny(reason) => ("deny", reason.clone()),
    };
    let fields = [
        ("hookEventName", "PreToolUse"),
        ("permissionDecision", verdict),
        ("permissionDecisionReason", &reason),
    ];
    (fields.into_iter())
        .map(|(name, value)| (name.to_owned(), value.into()))
        .collect()
}
