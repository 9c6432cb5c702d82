//! Calls whose work is the embedder's own, under the same rules, limits and log as a built-in tool's.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use pinfold_gate::Context;
use pinfold_policy::Tool;

use crate::call::OpenCall;
pub use crate::call::{Failure, RunningCall};
use crate::engine::lock;
use crate::{Control, Engine, ToolResult, tools};

impl Engine {
    /// Does `work` as one call on this thread. If it stands for a built-in tool, the policy must offer that.
    pub fn call_custom(
        &self,
        tool: Option<Tool>,
        timeout: Duration,
        control: &Control,
        work: impl FnOnce(&RunningCall) -> Result<String, Failure>,
    ) -> ToolResult {
        let name = tool.map_or("unknown", Tool::name);
        let call = OpenCall::new(self, control, None).begin(name, Some(timeout));
        let offered = tool.map_or(Ok(()), |tool| tools::require_offered(&call, tool));
        let outcome = offered.and_then(|()| work(&call));
        call.end(outcome)
    }

    /// The folder that this agent's next call starts in.
    pub fn directory(&self) -> PathBuf {
        lock(&self.0.cwd).clone()
    }

    /// Changes that folder. A script that may not be there starts in the workspace, and says so.
    pub fn set_directory(&self, folder: PathBuf) {
        *lock(&self.0.cwd) = folder;
    }

    /// The folder that holds this agent's `$TMPDIR`, for [`Builder::session`](crate::Builder::session) of another run.
    pub fn scratch_folder(&self) -> io::Result<PathBuf> {
        let scratch = self.0.gate.scratch();
        scratch.ensure().map(|()| scratch.root().to_owned())
    }
}

impl RunningCall {
    /// The only way to files, addresses and commands.
    pub fn context(&self) -> &Context {
        &self.cx
    }

    /// Whether anything has been refused so far.
    pub fn has_denials(&self) -> bool {
        self.observer.has_denials()
    }
}
