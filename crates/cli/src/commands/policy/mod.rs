//! `pinfold policy`: the commands for a policy's author, one to a file.

pub mod check;
mod diff;
mod explain;
mod import;
mod learn;
mod test;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use pinfold_policy::{FILE, Places, SCHEMA};

use crate::failure::Failure;
use crate::output;

pub const EXAMPLES: &str = "\
Examples:
  pinfold policy check
  pinfold policy explain 'Bash(git push)'
  pinfold policy diff builtin:read-only pinfold.toml";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show the decision on a call, and the rule that makes it
    Explain(explain::Explain),
    /// Find errors, and rules that do not do what they seem to
    Check(check::Check),
    /// Run a policy's [[test]] entries
    Test(test::Test),
    /// Prove that a change grants nothing new, or show what it grants
    Diff(diff::Diff),
    /// Convert Claude Code's settings and agent files to a policy
    Import(import::Import),
    /// Write the narrowest readable policy that allows what a run did
    Learn(learn::Learn),
    /// Print the policy file's JSON Schema, for editors
    #[command(after_help = "Examples:\n  pinfold policy schema > pinfold.schema.json")]
    Schema,
}

impl Command {
    /// Gives the exit status.
    pub fn run(self) -> Result<u8, Failure> {
        match self {
            Command::Explain(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Test(command) => command.run(),
            Command::Diff(command) => command.run(),
            Command::Import(command) => command.run(),
            Command::Learn(command) => command.run(),
            Command::Schema => Ok(output::print(SCHEMA).map(|()| 0)?),
        }
    }
}

#[derive(Args)]
pub struct Workspace {
    /// The folder that the rules are for [default: that of the nearest pinfold.toml, else the current directory]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

impl Workspace {
    /// For files that were named.
    pub fn places(&self) -> Result<Places, Failure> {
        Ok(Places::from_environment(
            self.workspace.as_deref().unwrap_or(".".as_ref()),
        )?)
    }

    /// For the workspace's own policy, which may be in a folder above.
    pub fn own_places(&self) -> Result<Places, Failure> {
        match &self.workspace {
            Some(_) => self.places(),
            None => Ok(Places::of_nearest_policy(".".as_ref())?),
        }
    }

    /// The policies that were named, or else the workspace's own, with the places that they are for.
    fn policies(&self, named: &[String]) -> Result<(Vec<String>, Places), Failure> {
        if !named.is_empty() {
            return Ok((named.to_vec(), self.places()?));
        }
        let mut places = self.own_places()?;
        let way_up = std::mem::take(&mut places.subfolder)
            .iter()
            .map(|_| "..")
            .collect();
        let file = self.workspace.clone().unwrap_or(way_up).join(FILE);
        Ok((vec![file.to_string_lossy().into_owned()], places))
    }
}
