//! `pinfold policy import`.

use std::path::PathBuf;

use clap::Args;

use super::Workspace;
use crate::failure::Failure;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  pinfold policy import .claude/settings.json .claude/agents/*.md > pinfold.toml

Each rule or setting that is dropped or changed is listed on stderr. No secret, hook or bypass mode is copied.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Import {
    /// Claude Code's settings.json files, and its agents' .md files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    workspace: Workspace,
}

impl Import {
    pub fn run(self) -> Result<u8, Failure> {
        let import = pinfold_authoring::Import::from_files(&self.files, &self.workspace.places()?)?;
        import
            .remarks
            .iter()
            .for_each(|remark| output::notice(&remark.to_string()));
        output::print(&import.toml)?;
        Ok(0)
    }
}
