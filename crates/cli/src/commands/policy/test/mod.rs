//! `pinfold policy test`.

mod report;
mod scratch;

use clap::{Args, ValueEnum};
use pinfold_engine::explain::explain;
use pinfold_policy::{Document, Places, Policy, Subject, Verdict, printable};

use super::{Workspace, reason_words};
use crate::failure::Failure;
use crate::interrupt::Interrupt;
use crate::output;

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
    #[command(flatten)]
    workspace: Workspace,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    /// XML, for a CI server
    Junit,
}

/// One file's results.
struct Suite {
    name: String,
    cases: Vec<Case>,
}

/// One test's result. Its texts are safe for a terminal.
struct Case {
    name: String,
    line: u32,
    /// Why it failed: a summary, and then details.
    failure: Option<Vec<String>>,
}

/// What came of a test's call or script, with the reasons.
struct Outcome {
    verdict: Verdict,
    details: Vec<String>,
}

impl Test {
    pub fn run(self) -> Result<u8, Failure> {
        let (files, places) = self.workspace.policies(&self.files)?;
        let interrupt = Interrupt::watch()?;
        let mut suites = Vec::new();
        for name in files {
            suites.push(run_suite(&name, &places, &interrupt)?);
        }
        if let Some(status) = interrupt.status() {
            return Ok(status);
        }
        output::print(&match self.format {
            Format::Text => report::text(&suites),
            Format::Junit => report::junit(&suites),
        })?;
        Ok(u8::from(
            suites
                .iter()
                .flat_map(|it| &it.cases)
                .any(|it| it.failure.is_some()),
        ))
    }
}

fn run_suite(name: &str, places: &Places, interrupt: &Interrupt) -> Result<Suite, Failure> {
    let document = Document::open(name, places)?;
    let policy = document.policy(places)?;
    let mut cases = Vec::new();
    for test in document
        .tests
        .iter()
        .take_while(|_| interrupt.status().is_none())
    {
        let agent = test.agent.as_deref();
        let (subject, outcome) = match &test.subject {
            Subject::Call(call) => (call.clone(), decide(&policy, agent, call)),
            Subject::Run { script, files } => (
                format!("run `{script}`"),
                scratch::run(
                    &document,
                    places,
                    agent,
                    script,
                    files,
                    &interrupt.control(),
                ),
            ),
        };
        let failure = match outcome {
            Ok(outcome) if outcome.verdict == test.expect => None,
            Ok(outcome) => Some(
                [
                    vec![format!("expected {}, got {}", test.expect, outcome.verdict)],
                    outcome.details,
                ]
                .concat(),
            ),
            Err(lines) => Some(lines),
        };
        let agent = agent.map(|name| format!(" as {name}")).unwrap_or_default();
        cases.push(Case {
            name: printable(format!("{subject}{agent}: {}", test.expect).as_bytes()),
            line: test.origin.line,
            failure: failure.map(|lines| {
                lines
                    .iter()
                    .map(|line| printable(line.as_bytes()))
                    .collect()
            }),
        });
    }
    if cases.is_empty() {
        let failure = Some(vec![
            "there are none; add a [[test]] with `call` and `expect`".to_owned(),
        ]);
        cases.push(Case {
            name: "the file has tests".to_owned(),
            line: 1,
            failure,
        });
    }
    Ok(Suite {
        name: document.name,
        cases,
    })
}

fn decide(policy: &Policy, agent: Option<&str>, call: &str) -> Result<Outcome, Vec<String>> {
    let step = explain(policy, agent, call)
        .map_err(|error| vec![error.to_string()])?
        .decisive;
    Ok(Outcome {
        verdict: step.decision.verdict,
        details: vec![format!("{}: {}", step.text, reason_words(&step.decision))],
    })
}
