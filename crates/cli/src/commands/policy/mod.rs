//! `pinfold policy`: the commands for a policy's author, one to a file.

mod diff;

use clap::Subcommand;

use crate::failure::Failure;

#[derive(Subcommand)]
pub enum Command {
    /// Prove that a change grants nothing new, or show what it grants
    Diff(diff::Diff),
}

impl Command {
    /// Gives the exit status.
    pub fn run(self) -> Result<u8, Failure> {
        match self {
            Command::Diff(command) => command.run(),
        }
    }
}
