//! Runs a policy's `[[test]]` entries.

mod scratch;

use pinfold_engine::Control;
use pinfold_policy::{Document, Error, Places, Policy, Subject, Verdict, printable};

use crate::{explain, reason_words};

/// One file's results.
#[derive(Debug)]
#[non_exhaustive]
pub struct Suite {
    /// The file as the user named it.
    pub name: String,
    /// Never empty: a file with no tests fails one.
    pub cases: Vec<Case>,
}

/// One test's result. Its texts are safe for a terminal.
#[derive(Debug)]
#[non_exhaustive]
pub struct Case {
    /// What is tried, and what is expected.
    pub name: String,
    /// Where it is written.
    pub line: u32,
    /// Why it failed: a summary, and then details.
    pub failure: Option<Vec<String>>,
}

/// What came of a test's call or script, with the reasons.
struct Outcome {
    verdict: Verdict,
    details: Vec<String>,
}

impl Suite {
    /// How many of its cases failed.
    pub fn failures(&self) -> usize {
        self.cases.iter().filter(|it| it.failure.is_some()).count()
    }

    /// Runs the tests of a file or `builtin:NAME`, until `control` is cancelled.
    pub fn run(
        name: &str,
        ceiling: Option<&Document>,
        places: &Places,
        control: &Control,
    ) -> Result<Suite, Error> {
        let document = Document::open(name, places)?;
        let load = |places: &Places| {
            let policy = document.policy(places)?;
            match ceiling {
                Some(ceiling) => Ok(policy.narrowed(&ceiling.policy(places)?)),
                None => Ok(policy),
            }
        };
        let policy = load(places)?;
        let mut cases = Vec::new();
        for test in document
            .tests
            .iter()
            .take_while(|_| !control.is_cancelled())
        {
            let agent = test.agent.as_deref();
            let (subject, outcome) = match &test.subject {
                Subject::Call(call) => (call.clone(), decide(&policy, agent, call)),
                Subject::Run { script, files } => (
                    format!("run `{script}`"),
                    scratch::run(&load, places, agent, script, files, control),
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
