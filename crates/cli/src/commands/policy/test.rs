//! `pinfold policy test`.

use clap::{Args, ValueEnum};
use pinfold_authoring::Suite;
use pinfold_policy::Document;

use super::Workspace;
use crate::failure::Failure;
use crate::interrupt::Interrupt;
use crate::output::{self, counted};

const EXAMPLES: &str = "\
Examples:
  pinfold policy test
  pinfold policy test --format junit team.toml > policy-tests.xml

A `run` test really runs, under the policy, so test only a file that you have read.
Exit status: 0 if all pass, 1 if one fails or a file has none, 125 for a bad policy.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Test {
    /// The policies: files or builtin:NAME [default: pinfold.toml]
    #[arg(value_name = "FILE")]
    files: Vec<String>,
    /// How to print the results
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Test them as this policy caps them
    #[arg(long, value_name = "FILE")]
    ceiling: Option<String>,
    #[command(flatten)]
    workspace: Workspace,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    /// XML, for a CI server
    Junit,
}

impl Test {
    pub fn run(self) -> Result<u8, Failure> {
        let (files, places) = self.workspace.policies(&self.files)?;
        let interrupt = Interrupt::watch()?;
        let ceiling = self
            .ceiling
            .map(|name| Document::open(&name, &places))
            .transpose()?;
        let mut suites = Vec::new();
        for name in files {
            suites.push(Suite::run(
                &name,
                ceiling.as_ref(),
                &places,
                &interrupt.control(),
            )?);
        }
        if let Some(status) = interrupt.status() {
            return Ok(status);
        }
        output::print(&match self.format {
            Format::Text => text(&suites),
            Format::Junit => junit(&suites),
        })?;
        Ok(u8::from(
            suites
                .iter()
                .flat_map(|it| &it.cases)
                .any(|it| it.failure.is_some()),
        ))
    }
}

fn text(suites: &[Suite]) -> String {
    let mut text = String::new();
    for suite in suites {
        for case in &suite.cases {
            let mark = if case.failure.is_some() {
                "FAIL"
            } else {
                "ok  "
            };
            text += &format!("{mark} {}:{}  {}\n", suite.name, case.line, case.name);
            text.extend(
                case.failure
                    .iter()
                    .flatten()
                    .map(|line| format!("       {line}\n")),
            );
        }
    }
    let total = suites.iter().map(|suite| suite.cases.len()).sum();
    let failures: usize = suites.iter().map(Suite::failures).sum();
    text + &format!("{}, {failures} failed", counted(total, "test"))
}

fn junit(suites: &[Suite]) -> String {
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n".to_owned();
    for suite in suites {
        let (file, total, failures) = (escaped(&suite.name), suite.cases.len(), suite.failures());
        xml += &format!(
            "  <testsuite name=\"{file}\" tests=\"{total}\" failures=\"{failures}\" errors=\"0\">\n"
        );
        for case in &suite.cases {
            let (name, line) = (escaped(&case.name), case.line);
            xml += &format!(
                "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" line=\"{line}\""
            );
            xml += &match case.failure.as_deref() {
                Some([summary, details @ ..]) => {
                    let (summary, details) = (escaped(summary), escaped(&details.join("\n")));
                    format!(
                        ">\n      <failure message=\"{summary}\">{details}</failure>\n    </testcase>\n"
                    )
                }
                _ => "/>\n".to_owned(),
            };
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>"
}

/// Control characters are gone already.
fn escaped(text: &str) -> String {
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    text.replace('"', "&quot;")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
