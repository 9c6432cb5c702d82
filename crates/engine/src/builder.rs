//! Sets up a run.

use std::sync::Arc;

use pinfold_gate::Scratch;
use pinfold_policy::Policy;

use crate::dispatch::Dispatcher;
use crate::engine::Run;
use crate::{Asker, Engine, Error};

/// Takes Pinfold's own messages, one line at a time.
pub(crate) type NoticeHandler = Box<dyn Fn(&str) + Send + Sync>;

/// Sets up a run. See [`Engine::builder`].
#[must_use]
pub struct Builder {
    policy: Policy,
    asker: Option<Arc<dyn Asker>>,
    on_notice: Option<NoticeHandler>,
    saves_long_output: bool,
}

impl Builder {
    pub(crate) fn new(policy: Policy) -> Builder {
        Builder {
            policy,
            asker: None,
            on_notice: None,
            saves_long_output: true,
        }
    }

    /// Who decides the calls that the policy leaves to a person.
    pub fn asker(mut self, asker: impl Asker + 'static) -> Builder {
        self.asker = Some(Arc::new(asker));
        self
    }

    /// Hears each refusal and other message of Pinfold's own as it happens. Tool results hold them too.
    pub fn on_notice(mut self, handler: impl Fn(&str) + Send + Sync + 'static) -> Builder {
        self.on_notice = Some(Box::new(handler));
        self
    }

    /// Whether Bash output that is cut is saved whole under `$TMPDIR`. It is, unless this says no.
    pub fn save_long_output(mut self, save: bool) -> Builder {
        self.saves_long_output = save;
        self
    }

    /// Starts the run, and gives its main agent.
    pub fn build(self) -> Result<Engine, Error> {
        let scratch = Scratch::new();
        scratch.sweep();
        let own_paths = [
            std::env::current_exe().ok(),
            Some(scratch.shelf().to_owned()),
        ];
        let policy = self.policy.protecting(own_paths.into_iter().flatten());
        let run = Run {
            dispatcher: Arc::new(Dispatcher::new(&policy)),
            asker: self.asker,
            on_notice: self.on_notice,
            saves_long_output: self.saves_long_output,
            standing_answers: Default::default(),
            denials: Default::default(),
            agents: Default::default(),
            editing: Default::default(),
            pool: Default::default(),
        };
        Engine::start(Arc::new(run), policy, scratch, "main", None)
    }
}
