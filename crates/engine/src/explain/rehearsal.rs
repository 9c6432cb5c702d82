//! The real gate and dispatcher, with an observer that notes each decision and lets nothing go ahead.

use std::io;
use std::sync::{Arc, Mutex};

use pinfold_gate::{Budget, Change, Command, Context, Decided, Gate, Observer, Scratch, Tier};
use pinfold_policy::{Call, Decision, Policy, Standing, Verdict};

use super::Step;
use crate::Error;
use crate::dispatch::Dispatcher;
use crate::native::base_environment;
use crate::sync::lock;

pub(super) struct Rehearsal {
    gate: Arc<Gate>,
    dispatcher: Arc<Dispatcher>,
}

#[derive(Default)]
struct Listener(Mutex<Vec<(Call, Decision)>>);

impl Observer for Listener {
    fn decided(&self, decided: &Decided) -> io::Result<()> {
        lock(&self.0).push((decided.call.clone(), decided.decision.clone()));
        match decided.call {
            // An error here is a refusal, so no command starts and no file changes.
            Call::Command(_) | Call::Edit(_) => Err(io::ErrorKind::PermissionDenied.into()),
            _ => Ok(()),
        }
    }

    fn ask(&self, call: &Call, _: &Decision) -> bool {
        matches!(call, Call::Fetch { .. })
    }

    fn changing(&self, _: &Change) -> io::Result<()> {
        Err(io::ErrorKind::PermissionDenied.into())
    }

    fn notice(&self, _: &str) {}
}

impl Rehearsal {
    pub(super) fn new(policy: &Policy, agent: Option<&str>) -> Result<Rehearsal, Error> {
        let scratch = Scratch::new();
        let main = policy.protecting(
            std::env::current_exe()
                .into_iter()
                .chain([scratch.shelf().to_owned()]),
        );
        let own = agent.map_or_else(|| Ok(main.clone()), |name| main.for_agent(name))?;
        let gate = Gate::new(own, Arc::new(scratch)).map_err(|source| Error::Workspace {
            path: policy.workspace().to_owned(),
            source,
        })?;
        Ok(Rehearsal {
            gate,
            dispatcher: Arc::new(Dispatcher::new(&main)),
        })
    }

    pub(super) fn policy(&self) -> &Policy {
        self.gate.policy()
    }

    pub(super) fn environment(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        base_environment(self.policy(), self.gate.scratch())
    }

    pub(super) fn context(&self) -> Context {
        self.context_for(Arc::default())
    }

    fn context_for(&self, listener: Arc<Listener>) -> Context {
        let budget = Budget::new(self.policy().limits());
        Context::new(self.gate.clone(), budget, listener, self.dispatcher.clone())
            .with_view(pinfold_git::view())
            .in_tier(Tier::Shell)
    }

    /// The first of the strictest decisions that `work` meets.
    pub(super) fn listen(&self, work: impl FnOnce(&Context)) -> Option<(Call, Decision)> {
        let listener = Arc::new(Listener::default());
        work(&self.context_for(listener.clone()));
        let heard = std::mem::take(&mut *lock(&listener.0));
        let others = heard
            .into_iter()
            .filter(|(call, _)| !matches!(call, Call::Read(_)));
        others.rev().max_by_key(|(_, decision)| decision.verdict)
    }

    /// The step for a command that the shell serves, which was spelled like this.
    pub(super) fn free(&self, argv: &[Vec<u8>]) -> Step {
        self.step(
            Call::Command(argv.to_vec()),
            self.policy().decide_command(argv, Standing::Free),
        )
    }

    /// The step for a command that the shell hands on, and its plain name if it is Pinfold's own.
    pub(super) fn launch(&self, command: &Command) -> (Step, Option<Vec<u8>>) {
        let own_name = self.dispatcher.own_name(&self.context(), command);
        let is_script_file = pinfold_shell::script_operand(&command.argv).is_some();
        // The gate tells no observer of a builtin that it allows, so launching one would run it.
        if let Some(name) = own_name
            .as_ref()
            .filter(|name| pinfold_shell::provides(name) && !is_script_file)
        {
            let (spelled, mut plain) = (self.free(&command.argv), command.argv.clone());
            plain.splice(..1, [name.clone()]);
            return (
                if spelled.decision.rule().is_some() {
                    spelled
                } else {
                    self.free(&plain)
                },
                own_name,
            );
        }
        let heard = self.listen(|cx| _ = cx.launch(command.clone()));
        let (call, decision) = heard.unwrap_or_else(|| {
            let call = Call::Command(command.argv.clone());
            (call.clone(), self.policy().decide(&call))
        });
        let mut step = self.step(call, decision);
        if step.decision.verdict != Verdict::Deny && (own_name.is_none() || is_script_file) {
            let mut note = None;
            let refusal = self.listen(|cx| {
                note = self
                    .dispatcher
                    .native()
                    .foresee(cx, command, own_name.is_some())
                    .ok()
            });
            step.decision = refusal.map_or(step.decision, |(_, refusal)| refusal);
            step.notes.extend(note);
        }
        (step, own_name)
    }
}
