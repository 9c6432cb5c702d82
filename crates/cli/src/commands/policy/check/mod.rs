//! `pinfold policy check`.

pub mod report;

use clap::{Args, ValueEnum};
use pinfold_authoring::{Facts, Finding, Lint};
use pinfold_policy::{Document, Policy};

use super::Workspace;
use crate::failure::Failure;
use crate::output::{self, counted};

const EXAMPLES: &str = "\
Examples:
  pinfold policy check
  pinfold policy check --strict --format sarif team.toml > policy.sarif

To accept a warning, put `# check: ignore CODE [RULE|AGENT|VARIABLE]` in the policy.
Exit status: 1 for an error, or with --strict for a warning too; else 0.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// The policies: files or builtin:NAME [default: pinfold.toml]
    #[arg(value_name = "FILE")]
    files: Vec<String>,
    /// Also warn of what this policy would take away from them
    #[arg(long, value_name = "FILE")]
    ceiling: Option<String>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    workspace: Workspace,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// For code scanning
    Sarif,
}

impl Check {
    pub fn run(self) -> Result<u8, Failure> {
        let (files, places) = self.workspace.policies(&self.files)?;
        let mut facts = Facts::gather();
        facts.ceiling = self
            .ceiling
            .map(|name| Policy::load(&name, &places))
            .transpose()?;
        let check = |name: &String| Finding::all(Document::open(name, &places), &places, &facts);
        let findings: Vec<Finding> = files.iter().flat_map(check).collect();
        let errors = findings
            .iter()
            .filter(|it| it.lint == Lint::Invalid)
            .count();
        match if self.json { Format::Json } else { self.format } {
            Format::Text => {
                let total = format!(
                    "{}, {}",
                    counted(errors, "error"),
                    counted(findings.len() - errors, "warning")
                );
                output::print(&(report::text(&findings) + &total))?;
            }
            Format::Json => output::print_json(&report::json(&findings))?,
            Format::Sarif => output::print_json(&report::sarif(&findings))?,
        }
        Ok(u8::from(
            errors > 0 || (self.strict && !findings.is_empty()),
        ))
    }
}
