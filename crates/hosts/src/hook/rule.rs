//! Decides on what a tool is about to do, and logs it.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pinfold_engine::tool::{Failure, ToolCall};
use pinfold_engine::{Answer, Control, Engine, Question};
use pinfold_policy::{Access, Call, Tool, Verdict};
use url::Url;

use super::scan;

/// A host lets a call through when its hook takes too long, so this must run out first.
const TIMEOUT: Duration = Duration::from_secs(20);

/// What a tool is about to do. Paths are absolute, and hold no `~`.
#[derive(Debug)]
pub enum Intent {
    /// Run a script, which Pinfold will confine itself.
    Bash,
    /// Read a file.
    Read(PathBuf),
    /// Replace a file.
    Write(PathBuf),
    /// Read a file and change it.
    Edit(PathBuf),
    /// List the names below a folder.
    Glob(PathBuf),
    /// Read a file, or all below a folder.
    Grep(PathBuf),
    /// Fetch an address.
    Fetch(String),
    /// Start a subagent.
    Agent(String),
    /// Use a tool whose effects Pinfold cannot know.
    Unknown(String),
}

/// What the host is to do.
#[derive(Debug)]
pub enum Ruling {
    /// Go ahead.
    Allow,
    /// Put this to a person.
    Ask(Question),
    /// Refuse, for this reason.
    Deny(String),
}

/// Decides and logs. What is left to a person is logged as allowed, since their answer never comes back.
pub fn rule(engine: &Engine, intent: &Intent) -> Ruling {
    let asked = Arc::new(OnceLock::new());
    let first = Arc::clone(&asked);
    let control = Control::new().with_asker(move |question: &Question| {
        first.get_or_init(|| question.clone());
        Answer::Once
    });
    let work = |call: &ToolCall| check(call, intent).map(|()| String::new());
    let result = engine.call_custom(intent.tool(), TIMEOUT, &control, work);
    match (result, asked.get()) {
        (result, _) if result.is_error => Ruling::Deny(result.content),
        (_, Some(question)) => Ruling::Ask(question.clone()),
        (_, None) => Ruling::Allow,
    }
}

impl Intent {
    fn tool(&self) -> Option<Tool> {
        Some(match self {
            Intent::Bash => Tool::Bash,
            Intent::Read(_) => Tool::Read,
            Intent::Write(_) => Tool::Write,
            Intent::Edit(_) => Tool::Edit,
            Intent::Glob(_) => Tool::Glob,
            Intent::Grep(_) => Tool::Grep,
            Intent::Fetch(_) => Tool::WebFetch,
            Intent::Agent(_) => Tool::Agent,
            Intent::Unknown(_) => return None,
        })
    }
}

fn check(call: &ToolCall, intent: &Intent) -> Result<(), Failure> {
    let file = |path: &Path, access| {
        each_reading(path, |path| {
            let found = call
                .context()
                .with_purpose(pinfold_gate::Purpose::Delegate)
                .safe_path(path, true, access);
            found.map_err(|error| call.file_failure("check", path, &error))?;
            Ok(())
        })
    };
    match intent {
        Intent::Bash => Ok(()),
        Intent::Read(path) => file(path, Access::Read),
        Intent::Write(path) => file(path, Access::Edit),
        Intent::Edit(path) => file(path, Access::Edit).and_then(|()| file(path, Access::Read)),
        Intent::Glob(path) => each_reading(path, |path| scan::require(call, path, Access::List)),
        Intent::Grep(path) => each_reading(path, |path| scan::require(call, path, Access::Read)),
        Intent::Fetch(url) => fetch(call, url),
        Intent::Agent(name) => {
            let decision = call.context().policy().decide_agent(name);
            let allowed = call.context().settle(Call::Agent(name.clone()), decision);
            allowed.then_some(()).ok_or(Failure::Reported)
        }
        Intent::Unknown(name) => Err(Failure::Message(format!(
            "pinfold: refused {name}: Pinfold cannot hold that tool to the policy; use Bash or the file tools, \
             or have the user leave it out of the hook's matcher"
        ))),
    }
}

/// The system takes `link/..` through the link, and a host may take it by its spelling. Both must pass.
fn each_reading(path: &Path, check: impl Fn(&Path) -> Result<(), Failure>) -> Result<(), Failure> {
    let mut spelled = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(spelled.pop()),
            other => spelled.push(other),
        }
    }
    check(&spelled)?;
    if spelled == path { Ok(()) } else { check(path) }
}

fn fetch(call: &ToolCall, given: &str) -> Result<(), Failure> {
    let url = Url::parse(given).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    let place = (url.as_ref()).and_then(|url| url.host_str().zip(url.port_or_known_default()));
    let Some((host, port)) = place else {
        let message = "pinfold: refused WebFetch: `url` is not a whole http or https address";
        return Err(Failure::Message(message.to_owned()));
    };
    let cx = call.context();
    // Claude Code turns http into https.
    for port in [port].into_iter().chain((port == 80).then_some(443)) {
        let found = match cx.policy().decide_host(host, port).verdict {
            Verdict::Allow => cx.addresses(host, port),
            // A query can carry a secret out before the person has answered.
            _ => cx.addresses_by(host, port, |_| Err(io::ErrorKind::NotFound.into())),
        };
        cx.check()?;
        // A name that does not resolve here is no refusal: the host may use a proxy.
        if found.is_err() && call.has_denials() {
            return Err(Failure::Reported);
        }
    }
    Ok(())
}
