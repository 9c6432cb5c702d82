//! How a command would start. Nothing in a plan is run before [`Plan::admit`] has passed.

use std::path::PathBuf;

use pinfold_gate::{Command, Context, Halt, Tier};
use pinfold_policy::{Decision, Invocation, Program, Reason, Verdict, printable};

/// How a command would start.
#[derive(Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The words that rules are matched against.
    pub argv: Vec<Vec<u8>>,
    /// Whether they need an allow rule.
    pub invocation: Invocation,
    /// Where it runs.
    pub start: Start,
    /// What is handed to that: the words under the program's own name, and the variables that it may have.
    pub command: Command,
    /// The names of the variables that the script had no right to hand to it.
    pub left_out: Vec<Vec<u8>>,
}

/// Where a command runs.
#[derive(Debug)]
pub enum Start {
    /// In the shell, as a builtin or wrapper.
    Builtin,
    /// In WASI, as a toolbox command.
    Toolbox,
    /// In WASI, as a `[programs]` entry.
    Program(Program),
    /// In the jail, from this file.
    Jail {
        /// The program's absolute path.
        file: PathBuf,
        /// It is on the host's `PATH` and beyond the reach of tools, so it may be read without a rule.
        is_installed: bool,
    },
    /// In the shell, as a script file, since there is no jail.
    Script,
    /// Nowhere, as in bash: there is no such program. This is the message and the status.
    Missing(&'static str, u8),
    /// Nowhere: the policy has native programs off.
    Off,
    /// Nowhere: this host cannot make the jail, for this reason.
    Unavailable(String),
}

const NATIVE_IS_OFF: &str =
    "it is a native program, and those are off; to allow them, set `enabled = true` under [native]";

impl Plan {
    /// The kind of code that it would be.
    pub fn tier(&self) -> Tier {
        match self.start {
            Start::Builtin | Start::Script => Tier::Shell,
            Start::Toolbox | Start::Program(_) => Tier::Wasi,
            _ => Tier::Native,
        }
    }

    /// What the policy says of it.
    pub fn decision(&self, cx: &Context) -> Decision {
        let decisions = self.checks(cx).into_iter().map(|(_, decision)| decision);
        let off = Decision::refuse(Reason::Other(NATIVE_IS_OFF.to_owned()));
        let first_strictest = |one: Decision, other: Decision| {
            if other.verdict > one.verdict {
                other
            } else {
                one
            }
        };
        let is_off = matches!(self.start, Start::Off);
        decisions
            .chain(is_off.then(|| off.clone()))
            .reduce(first_strictest)
            .unwrap_or(off)
    }

    /// Has the gate decide on it, ask and report. A refusal ends the whole call.
    pub fn admit(&self, cx: &Context) -> Result<(), Halt> {
        for (argv, decision) in self.checks(cx) {
            cx.settle_command(argv, self.invocation, decision)?;
        }
        match &self.start {
            Start::Off => return Err(cx.refuse_command(&self.argv, NATIVE_IS_OFF.to_owned())),
            Start::Unavailable(why) => return Err(cx.refuse_command(&self.argv, why.clone())),
            _ => {}
        }
        if let Some(note) = self.note_on_variables() {
            cx.notice_once(note);
        }
        Ok(())
    }

    /// Says which variables it would not get, if any.
    pub fn note_on_variables(&self) -> Option<String> {
        let names = printable(&self.left_out.join(&b"`, `"[..]));
        let program = printable(self.argv.first()?);
        (!names.is_empty()).then(|| {
            format!("`{program}` runs without the script's `{names}`, which `settable` under [env] does not list")
        })
    }

    /// Its own words, and for a script file those of its interpreter, if a deny or ask rule speaks of them.
    fn checks(&self, cx: &Context) -> Vec<(&[Vec<u8>], Decision)> {
        let mut checks = vec![(&*self.argv, cx.decide_command(&self.argv, self.invocation))];
        if matches!(self.start, Start::Script) && self.command.argv.get(1..) != self.argv.get(1..) {
            let decision = cx.decide_command(&self.command.argv, Invocation::Child);
            checks.extend(
                (decision.verdict != Verdict::Allow).then_some((&*self.command.argv, decision)),
            );
        }
        checks
    }
}
