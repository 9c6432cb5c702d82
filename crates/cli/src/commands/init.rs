//! `pinfold init`.
#![expect(
    clippy::disallowed_methods,
    reason = "the policy is written for the user, not by a tool"
)]

use std::fs::File;
use std::io::{self, Write};

use clap::Args;
use pinfold_authoring::Starter;
use pinfold_policy::{FILE, Trust};

use super::policy::Workspace;
use crate::failure::Failure;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  pinfold init
  pinfold init --strict --workspace ~/src/app

It never overwrites a pinfold.toml. To add one below another, name the folder with --workspace.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Init {
    /// Allow narrow lists of commands for the languages in use, and no network
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    workspace: Workspace,
}

impl Init {
    pub fn run(self) -> Result<u8, Failure> {
        let places = self.workspace.own_places()?;
        let path = places.workspace.join(FILE);
        let Starter { toml, summary, .. } = Starter::new(&places, self.strict)?;
        File::create_new(&path)
            .and_then(|mut file| file.write_all(toml.as_bytes()))
            .map_err(|error| {
                let path = output::path(&path);
                Failure::new(match error.kind() {
                    io::ErrorKind::AlreadyExists => format!(
                        "{path} is there already, and stays as it is; review it, and run `pinfold trust`"
                    ),
                    _ => format!("cannot write {path}: {error}"),
                })
            })?;
        let trust = Trust::examine(&places)?;
        if trust.documents().last().is_none_or(|it| it.text != toml) {
            return Err(Failure::new(format!(
                "{FILE} changed as it was written; review it, and run `pinfold trust`"
            )));
        }
        trust
            .pin()
            .map_err(|error| Failure::new(format!("wrote {FILE}, but cannot trust it: {error}")))?;
        let lines: String = summary
            .iter()
            .map(|(name, grant)| format!("  {name:<25}{grant}\n"))
            .collect();
        output::print(&format!(
            "Wrote and trusted {FILE}, which lets an agent:\n{lines}After each change to it, run `pinfold policy test` and `pinfold trust`."
        ))?;
        Ok(0)
    }
}
