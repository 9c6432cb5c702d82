//! `pinfold policy learn`.

use std::path::PathBuf;

use clap::Args;

use super::Workspace;
use crate::failure::Failure;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  pinfold run --policy builtin:workspace-write --audit run.jsonl 'grep -rl TODO src > todo.txt'
  pinfold policy learn run.jsonl > learned.toml

Paths are relative to the log's own workspace, if that is here and --workspace is not given.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Learn {
    /// Audit logs, as --audit writes them
    #[arg(required = true, value_name = "AUDIT")]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    workspace: Workspace,
}

impl Learn {
    pub fn run(self) -> Result<u8, Failure> {
        output::print(&pinfold_authoring::learn(
            &self.logs,
            self.workspace.workspace.as_deref(),
        )?)?;
        Ok(0)
    }
}
