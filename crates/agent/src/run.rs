//! What all the agents of a run share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pinfold_engine::Engine;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::model::{Client, History, Reply, Update};
use crate::schema::Schema;
use crate::{Cancel, Conversation, Ending, Endpoint, Error, Event, Speaker, Usage};

/// An engine joined to a model server. Its agents share one client, one `tokens` budget and `parallel_agents` slots.
///
/// Clones are the same run. Its futures need a Tokio runtime with time and I/O.
#[derive(Clone)]
pub struct Harness(Arc<Shared>);

struct Shared {
    engine: Engine,
    client: Client,
    observer: Observer,
    schemas: BTreeMap<String, Arc<Schema>>,
    slots: Arc<Semaphore>,
    spending: Mutex<Spending>,
    speakers: AtomicU64,
}

type Observer = Box<dyn Fn(&Speaker, Event<'_>) + Send + Sync>;

/// The right of one subagent to work. There are `parallel_agents` of them.
pub(crate) type Slot = OwnedSemaphorePermit;

/// What a run has used so far.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Spending {
    /// Tokens of all agents.
    pub usage: Usage,
    /// The same for each model.
    pub by_model: BTreeMap<String, Usage>,
    /// Time spent in requests, added up.
    pub request_time: Duration,
}

impl Harness {
    /// Sets up a run, and sends nothing yet. `observer` hears every agent, and should not block.
    pub fn new(
        engine: Engine,
        endpoint: Endpoint,
        observer: impl Fn(&Speaker, Event<'_>) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let policy = engine.policy();
        if let Some(variable) = endpoint
            .key_variable()
            .filter(|name| policy.env().pass.iter().any(|passed| passed == name))
        {
            return Err(Error::new(format!(
                "the policy would hand the model's key to commands; take `{variable}` out of `pass` under [env]"
            )));
        }
        let mut schemas = BTreeMap::new();
        for agent in policy.agents() {
            if let Some(source) = agent.output_schema() {
                let schema = Schema::new(source).map_err(|problem| {
                    Error::new(format!(
                        "{}: agent `{}`: {problem}",
                        agent.origin, agent.name
                    ))
                })?;
                schemas.insert(agent.name.clone(), Arc::new(schema));
            }
        }
        let slots = Arc::new(Semaphore::new(
            (policy.limits().parallel_agents as usize).clamp(1, Semaphore::MAX_PERMITS),
        ));
        Ok(Self(Arc::new(Shared {
            client: Client::new(endpoint)?,
            engine,
            observer: Box::new(observer),
            schemas,
            slots,
            spending: Mutex::default(),
            speakers: AtomicU64::new(0),
        })))
    }

    /// A new conversation with the engine's own agent.
    pub fn conversation(&self) -> Conversation {
        Conversation::at_top(self)
    }

    /// The engine that the run was given.
    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// The server that the run was given.
    pub fn endpoint(&self) -> &Endpoint {
        &self.0.client.endpoint
    }

    /// What all agents have used so far.
    pub fn spending(&self) -> Spending {
        self.ledger().clone()
    }

    fn ledger(&self) -> MutexGuard<'_, Spending> {
        self.0
            .spending
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn tell(&self, speaker: &Speaker, event: Event<'_>) {
        (self.0.observer)(speaker, event);
    }

    pub(crate) fn speaker(&self, name: &str, task: String, parent_call: Option<String>) -> Speaker {
        let number = self.0.speakers.fetch_add(1, Ordering::Relaxed);
        Speaker {
            number,
            name: name.to_owned(),
            task,
            parent_call,
        }
    }

    pub(crate) fn schema_of(&self, agent: &pinfold_policy::Agent) -> Option<Arc<Schema>> {
        self.0.schemas.get(&agent.name).cloned()
    }

    /// The agent's own model, or else the one that it inherits.
    pub(crate) fn model_of(
        &self,
        agent: Option<&pinfold_policy::Agent>,
        inherited: &str,
    ) -> String {
        let own = agent.and_then(|agent| agent.model.as_deref());
        own.map_or(inherited, |name| self.endpoint().resolve(name))
            .to_owned()
    }

    /// Waits for a slot, first come first served. `None` if cancelled.
    pub(crate) async fn slot(&self, cancel: &Cancel) -> Option<Slot> {
        cancel
            .race(self.0.slots.clone().acquire_owned())
            .await?
            .ok()
    }

    /// The ending of every agent, once the budget is used up.
    pub(crate) fn exhaustion(&self) -> Option<Ending> {
        let limit = self.engine().policy().limits().tokens?;
        (self.ledger().usage.total() >= limit).then_some(Ending::TokenLimit(limit))
    }

    /// The model's next reply, if the budget allows one more request.
    pub(crate) async fn reply(
        &self,
        speaker: &Speaker,
        history: &History,
        model: &str,
        cancel: &Cancel,
    ) -> Result<Reply, Ending> {
        if let Some(ending) = self.exhaustion() {
            return Err(ending);
        }
        let started = Instant::now();
        let request = self
            .0
            .client
            .complete(history, model, |update| match update {
                Update::Text(text) => self.tell(speaker, Event::Text(text)),
                Update::Retrying { reason, wait } => {
                    self.tell(speaker, Event::Retrying { reason, wait })
                }
                Update::Spent(usage) => {
                    // A log that cannot be written refuses the next tool call, and says why.
                    let _ = self.engine().log_tokens(&speaker.name, model, usage.into());
                    let mut ledger = self.ledger();
                    ledger.usage += usage;
                    *ledger.by_model.entry(model.to_owned()).or_default() += usage;
                }
            });
        let reply = cancel.race(request).await;
        self.ledger().request_time += started.elapsed();
        reply
            .ok_or(Ending::Cancelled)?
            .map_err(|failure| match failure.affects_all {
                true => Ending::Unavailable(failure.message),
                false => Ending::Failed(failure.message),
            })
    }
}

impl std::fmt::Debug for Harness {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Harness")
            .field("engine", self.engine())
            .field("endpoint", self.endpoint())
            .finish_non_exhaustive()
    }
}
