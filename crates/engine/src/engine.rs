//! One agent of one run.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pinfold_gate::{Gate, Scratch};
use pinfold_policy::{Call, Policy, Tool, Verdict};
use serde_json::Value;

use crate::call::{Failure, OpenCall};
use crate::run::{Run, new_scratch};
use crate::script::base_environment;
use crate::{Builder, Control, Error, ToolResult, ToolSpec, tools, truncate};
use pinfold_records::audit::Event;

pub(crate) struct Agent {
    pub(crate) run: Arc<Run>,
    pub(crate) gate: Arc<Gate>,
    pub(crate) name: String,
    /// Counted from 0 within the run.
    pub(crate) number: u64,
    pub(crate) environment: Vec<(Vec<u8>, Vec<u8>)>,
    pub(crate) cwd: Mutex<PathBuf>,
    pub(crate) saved_outputs: AtomicU64,
}

/// One agent of one run: its rights, its `$TMPDIR` and its current directory.
///
/// Clones are the same agent. Its `$TMPDIR` is removed when the last is dropped.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Agent>);

impl Engine {
    /// Begins to set up a run in the policy's workspace.
    pub fn builder(policy: Policy) -> Builder {
        Builder::new(policy)
    }

    pub(crate) fn start(
        run: Arc<Run>,
        policy: Policy,
        scratch: Scratch,
        name: &str,
        parent: Option<u64>,
    ) -> Result<Engine, Error> {
        let (workspace, directory) = (policy.workspace().to_owned(), policy.places().directory());
        let environment = base_environment(&policy, &scratch);
        let gate = Gate::new(policy, Arc::new(scratch)).map_err(|source| Error::Workspace {
            path: workspace,
            source,
        })?;
        let number = run.agents.fetch_add(1, Relaxed);
        if let Some(parent_id) = parent {
            let agent = name.to_owned();
            (run.log.queue(Event::Agent {
                agent,
                agent_id: number,
                parent_id,
            }))
            .map_err(Error::Audit)?;
        }
        Ok(Engine(Arc::new(Agent {
            number,
            run,
            gate,
            name: name.to_owned(),
            environment,
            cwd: Mutex::new(directory),
            saved_outputs: AtomicU64::new(0),
        })))
    }

    /// This agent's rights.
    pub fn policy(&self) -> &Policy {
        self.0.gate.policy()
    }

    /// This agent's name: `main`, or that of its definition.
    pub fn agent(&self) -> &str {
        &self.0.name
    }

    /// The tools that the policy could allow, described for a model.
    pub fn tools(&self) -> Vec<ToolSpec> {
        tools::offered(self.policy())
    }

    /// Calls a tool. Dropping the future cancels the call.
    pub async fn call(&self, tool: &str, input: Value) -> ToolResult {
        self.call_with(tool, input, &Control::new()).await
    }

    /// Calls a tool, with a way to cancel it and still get its result, or with an asker of its own.
    pub async fn call_with(&self, tool: &str, input: Value, control: &Control) -> ToolResult {
        let tool = tool.to_owned();
        let work = move |call: OpenCall| tools::call(call, &tool, &input);
        self.offload(control, work)
            .await
            .unwrap_or_else(|lost| lost)
    }

    /// Calls a tool on this thread, which needs a stack of 8 MiB, as a main thread has.
    pub fn call_blocking(&self, tool: &str, input: &Value, control: &Control) -> ToolResult {
        tools::call(OpenCall::new(self, control, None), tool, input)
    }

    /// Decides on a tool that the caller serves itself, such as `TodoWrite`. A refusal is ready to be handed to the model.
    pub async fn admit(&self, tool: Tool, control: &Control) -> Result<(), ToolResult> {
        if self.policy().decide_tool(tool).verdict == Verdict::Allow {
            return Ok(());
        }
        let work = move |call: OpenCall| {
            let call = call.begin(tool.name(), None);
            let admitted = tools::require_offered(&call, tool);
            call.end_with(admitted)
        };
        self.offload(control, work).await?
    }

    /// Starts a subagent, if this agent may. A refusal is ready to be handed to the model.
    pub async fn spawn(&self, agent: &str, control: &Control) -> Result<Engine, ToolResult> {
        let agent = agent.to_owned();
        let work = move |call: OpenCall| {
            let call = call.begin("Agent", None);
            let decision = call.cx.policy().decide_agent(&agent);
            let child = match call.cx.settle(Call::Agent(agent.clone()), decision) {
                true => {
                    (call.engine.as_agent(&agent)).map_err(|it| Failure::Message(it.to_string()))
                }
                false => Err(Failure::Reported),
            };
            call.end_with(child)
        };
        self.offload(control, work).await?
    }

    /// An agent with that subagent's rights, whether or not this one may spawn it.
    pub fn as_agent(&self, agent: &str) -> Result<Engine, Error> {
        let (run, policy) = (self.0.run.clone(), self.policy().for_agent(agent)?);
        let scratch = new_scratch(run.session.as_deref());
        Engine::start(run, policy, scratch, agent, Some(self.0.number))
    }

    /// Every readable file that a glob matches, in order, relative to the folder that work starts in.
    pub async fn glob(&self, pattern: &str, control: &Control) -> Result<Vec<String>, ToolResult> {
        let pattern = pattern.to_owned();
        let work = move |call: OpenCall| {
            let call = call.begin("Glob", None);
            let paths = tools::all_matches(&call, &pattern);
            call.end_with(paths)
        };
        self.offload(control, work).await?
    }

    /// Cuts a text to the policy's `output_chars`, keeping its head and tail around an exact notice.
    pub fn truncate(&self, text: &str) -> String {
        truncate::middle(text, self.policy().limits().output_chars)
    }

    /// How many denials the whole run has had.
    pub fn denial_count(&self) -> u64 {
        self.0.run.denials.load(Relaxed)
    }

    /// The run's id, which `pinfold log`, `changes` and `undo` take.
    pub fn run_id(&self) -> &str {
        &self.0.run.id
    }

    /// The run's audit log.
    pub fn audit_path(&self) -> PathBuf {
        self.0.run.log.path()
    }

    /// Ends the run for all its agents: cancels their calls, waits briefly for those, and closes the audit log.
    ///
    /// This agent's `$TMPDIR` goes too. Dropping the last agent does the same, but cannot report a failure.
    pub fn close(&self) -> Result<(), Error> {
        let closed = self.0.run.close().map_err(Error::Audit);
        // The thread of a cancelled call may hold this agent until the process is gone.
        self.0.gate.scratch().clear();
        closed
    }

    async fn offload<T: Send + 'static>(
        &self,
        control: &Control,
        work: impl FnOnce(OpenCall) -> T + Send + 'static,
    ) -> Result<T, ToolResult> {
        let abandoned = SetOnDrop(Arc::default());
        let call = OpenCall::new(self, control, Some(abandoned.0.clone()));
        let outcome = self.0.run.pool.run(move || work(call)).await;
        outcome.map_err(|error| ToolResult {
            content: self.truncate(&format!("pinfold: the call failed inside Pinfold: {error}")),
            is_error: true,
            exit_code: 125,
            denials: Vec::new(),
            stopped: Some(125),
        })
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Engine"))
            .field("agent", &self.0.name)
            .finish_non_exhaustive()
    }
}

struct SetOnDrop(Arc<AtomicBool>);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// Locks state that stays sound even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
