//! Both ends of a rewritten Bash call: the line for the host's shell, and the hidden flags that it gives `pinfold run`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf, absolute};

use clap::Args;
use pinfold_engine::hook::{self, Session};
use pinfold_engine::{Answer, Builder, Engine, Question};

use super::event::Event;
use crate::failure::Failure;
use crate::flags::SharedFlags;
use crate::output;

#[derive(Args)]
pub struct Wrapped {
    /// The folder that holds $TMPDIR.
    #[arg(long, hide = true)]
    hook_session: Option<PathBuf>,
    /// The host's subagent that made the call.
    #[arg(long, hide = true)]
    hook_agent: Option<String>,
    /// Where the script starts.
    #[arg(long, hide = true)]
    hook_cwd: Option<PathBuf>,
    /// Becomes a link to where it ends, if that is elsewhere.
    #[arg(long, hide = true)]
    hook_cd: Option<PathBuf>,
}

impl Wrapped {
    pub fn configure(&self, builder: Builder) -> Builder {
        match &self.hook_session {
            // The terminal is the host's.
            Some(folder) => builder.session(folder).asker(|_: &Question| Answer::No),
            None => builder,
        }
    }

    /// The agent that runs the script.
    pub fn enter(&self, engine: Engine) -> Result<Engine, Failure> {
        let engine = match &self.hook_agent {
            Some(agent) => engine.as_agent(agent)?,
            None => engine,
        };
        if let Some(folder) = &self.hook_cwd {
            hook::set_directory(&engine, absolute(folder)?);
        }
        Ok(engine)
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "the link is Pinfold's own, in a folder that no tool can write to"
    )]
    pub fn leave(&self, engine: &Engine) {
        let last = hook::directory(engine);
        if let Some(link) = &self.hook_cd
            && Some(&last) != self.hook_cwd.as_ref()
            && let Err(error) = std::os::unix::fs::symlink(last, link)
        {
            output::notice(&format!("cannot keep the current directory: {error}"));
        }
    }
}

/// A line for a POSIX shell that runs the call's script in Pinfold, follows its `cd`, and gives its status.
pub fn command(
    event: &Event,
    shared: &SharedFlags,
    engine: &Engine,
    session: &Session,
    subagent: Option<&str>,
) -> Result<String, Failure> {
    let mut line = quote(std::env::current_exe()?)? + " run";
    let mut add = |flag: &str, value: &OsStr| {
        line += &format!(" --{flag}={}", quote(value)?);
        Ok::<_, Failure>(())
    };
    let (flags, link) = (&shared.policy, session.new_name());
    add("workspace", engine.policy().workspace().as_ref())?;
    let policies = [
        ("policy", flags.policy.as_deref().map(Path::new)),
        ("ceiling", flags.ceiling.as_deref()),
    ];
    for (flag, name) in policies {
        match name {
            Some(name) if name.to_string_lossy().starts_with("builtin:") => {
                add(flag, name.as_ref())?;
            }
            Some(file) => add(flag, absolute(file)?.as_ref())?,
            None => {}
        }
    }
    if let Some(file) = &shared.audit {
        add("audit", absolute(file)?.as_ref())?;
    }
    let texts = (flags.allow.iter().map(|it| ("allow", it.as_str())))
        .chain(flags.deny.iter().map(|it| ("deny", it.as_str())))
        .chain(flags.agent.as_deref().map(|it| ("as", it)))
        .chain(subagent.map(|it| ("hook-agent", it)));
    for (flag, text) in texts {
        add(flag, text.as_ref())?;
    }
    add("hook-session", session.folder().as_ref())?;
    add("hook-cwd", event.cwd.as_ref())?;
    add("hook-cd", link.as_ref())?;
    if shared.fail_on_denial {
        line += " --fail-on-denial";
    }
    let (script, link) = (quote(event.required("command")?)?, quote(link)?);
    Ok(format!(
        "{line} -- {script}; pinfold_status=$?; [ ! -d {link} ] || cd -P {link}; (exit \"$pinfold_status\")"
    ))
}

fn quote(word: impl AsRef<OsStr>) -> Result<String, Failure> {
    let word = word.as_ref();
    let text = word.to_str().ok_or_else(|| {
        let shown = word.display();
        Failure::new(format!(
            "`{shown}` is not UTF-8, so a hook cannot name it; use `pinfold mcp`"
        ))
    })?;
    Ok(format!("'{}'", text.replace('\'', r"'\''")))
}
