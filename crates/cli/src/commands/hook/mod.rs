//! `pinfold hook`.

mod wrap;

use std::io::{self, Write};
use std::sync::Arc;

use clap::Args;
use pinfold_hosts::hook::{self, Event, Intent, Ruling, Session};
use signal_hook::consts::{SIGABRT, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

pub use self::wrap::Wrapped;
use crate::failure::Failure;
use crate::flags::SharedFlags;
use crate::output;

/// Any other status lets the call through.
pub const BLOCK: u8 = 2;

const EXAMPLES: &str = r#"Examples:
  In ~/.claude/settings.json:
  {"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [{"type": "command", "command": "pinfold hook || exit 2"}]}]}}

The policy is looked for from the project's folder, and relative paths in the flags start there.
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
        let session = Session::enter(&event)?;
        let engine = self.shared.engine(|it| {
            it.session(session.folder())
                .client(wrap::CLIENT, event.session_id.as_deref())
        })?;
        let subagent = event.subagent(engine.policy());
        let engine = match subagent {
            Some(name) => engine.as_agent(name)?,
            None => engine,
        };
        let ruling = hook::rule(&engine, &intent);
        let runs_script = matches!(
            (&intent, &ruling),
            (Intent::Bash, Ruling::Allow | Ruling::Ask(_))
        );
        let command = runs_script.then(|| wrap::command(&event, &self.shared, &session, subagent));
        let reply = hook::reply(&event, &ruling, engine.policy(), command.transpose()?);
        if self.shared.finish(engine, 0) != 0 {
            if let Ruling::Deny(reason) = ruling {
                let _ = writeln!(io::stderr(), "{reason}");
            }
            return Ok(BLOCK);
        }
        let mut stdout = io::stdout().lock();
        writeln!(stdout, "{reply}")?;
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
