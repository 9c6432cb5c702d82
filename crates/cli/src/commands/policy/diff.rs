//! `pinfold policy diff`.

use clap::{Args, ValueEnum};
use pinfold_authoring::{Change, Route, Widening};
use pinfold_policy::{Decision, Places, Policy, Reason};
use serde_json::{Value, json};

use super::Workspace;
use crate::failure::Failure;
use crate::output;
use pinfold_report::text::code_span;

const EXAMPLES: &str = "\
Examples:
  pinfold policy diff builtin:read-only pinfold.toml
  pinfold policy diff --format markdown --base origin/main

Exit status: 0 if NEW grants nothing that OLD does not, 1 if it does or that is undecided, 125 for a bad policy.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The policy before the change: a file or builtin:NAME. With --base, the file to compare [default: pinfold.toml]
    #[arg(required_unless_present = "base")]
    old: Option<String>,
    /// The policy after it
    #[arg(required_unless_present = "base", conflicts_with = "base")]
    new: Option<String>,
    /// Compare the file with itself at this git revision, and each file that it extends too
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    workspace: Workspace,
    /// Compare them as this policy caps both
    #[arg(long, value_name = "FILE")]
    ceiling: Option<String>,
    /// Compare only that subagent's rights
    #[arg(long = "as", value_name = "AGENT")]
    agent: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// For a pull request
    Markdown,
}

impl Diff {
    pub fn run(self) -> Result<u8, Failure> {
        let (old, new, places) = self.both()?;
        let ceiling = self
            .ceiling
            .as_ref()
            .map(|name| Policy::load(name, &places))
            .transpose()?;
        let cap = |policy: Policy| {
            let policy = ceiling
                .iter()
                .fold(policy, |policy, ceiling| policy.narrowed(ceiling));
            self.agent
                .iter()
                .try_fold(policy, |policy, agent| policy.for_agent(agent))
        };
        let (old, new) = (cap(old)?, cap(new)?);
        let diff = pinfold_authoring::Diff::on_this_host(&old, &new)?;
        let report = Report {
            old: &old,
            new: &new,
            diff: &diff,
        };
        match if self.json { Format::Json } else { self.format } {
            Format::Text => output::print(&report.text())?,
            Format::Json => output::print_json(&report.json())?,
            Format::Markdown => output::print(&report.markdown())?,
        }
        Ok(u8::from(
            !diff.widenings.is_empty() || !diff.undecided.is_empty(),
        ))
    }

    fn both(&self) -> Result<(Policy, Policy, Places), Failure> {
        let named: Vec<String> = self.old.iter().chain(&self.new).cloned().collect();
        let (files, places) = self.workspace.policies(&named)?;
        let [first, last] = [files.first(), files.last()].map(|it| it.map_or("", String::as_str));
        let new = Policy::load(last, &places)?;
        let old = match &self.base {
            Some(_) if last.starts_with("builtin:") => {
                return Err(Failure::new(
                    "a preset has no history; with --base, name a file",
                ));
            }
            Some(base) => match pinfold_authoring::policy_at(base, last.as_ref(), &places)? {
                Some(old) => old,
                None => {
                    output::notice(&format!(
                        "{base} has no {last}, so it is compared with the default policy"
                    ));
                    Policy::load("builtin:read-only", &places)?
                }
            },
            None => {
                let old = Policy::load(first, &places)?;
                let mut own = old.files_in_use().iter();
                if let Some(shared) = own.find(|it| new.files_in_use().contains(it)) {
                    output::notice(&format!(
                        "both sides use {} as it is now, so no change to it shows; for that, use --base REV",
                        output::path(shared)
                    ));
                }
                old
            }
        };
        Ok((old, new, places))
    }
}

struct Report<'a> {
    old: &'a Policy,
    new: &'a Policy,
    diff: &'a pinfold_authoring::Diff,
}

/// Sets off text that comes from a policy.
type Quote = fn(&str) -> String;

impl Report<'_> {
    fn text(&self) -> String {
        let mut text = self.headline(str::to_owned) + "\n";
        for widening in &self.diff.widenings {
            let [what, before, after] = self.cells(widening, str::to_owned);
            text += &format!("\n  {what}\n    was: {before}\n    now: {after}\n");
        }
        text + &self.doubts()
    }

    fn markdown(&self) -> String {
        let mut text = format!("### {}\n", self.headline(code_span));
        if !self.diff.widenings.is_empty() {
            text += "\n| For example | Was | Now |\n|---|---|---|\n";
        }
        for widening in &self.diff.widenings {
            let cells = self
                .cells(widening, code_span)
                .map(|cell| cell.replace('|', r"\|"));
            text += &format!("| {} |\n", cells.join(" | "));
        }
        text + &self.doubts()
    }

    fn headline(&self, quote: Quote) -> String {
        let (old, new) = (quote(self.old.name()), quote(self.new.name()));
        match (self.diff.widenings.len(), self.diff.undecided.is_empty()) {
            (0, true) => format!("{new} grants nothing that {old} does not"),
            (0, false) => format!("It is undecided whether {new} grants more than {old}"),
            (1, _) => format!("{new} grants more than {old}, in 1 way"),
            (count, _) => format!("{new} grants more than {old}, in {count} ways"),
        }
    }

    fn doubts(&self) -> String {
        let line =
            |why| format!("\nundecided: {why}; compare a smaller change, or use fewer wildcards\n");
        self.diff.undecided.iter().map(line).collect()
    }

    /// What is granted, how it was, and how it is.
    fn cells(&self, widening: &Widening, quote: Quote) -> [String; 3] {
        let agent = widening
            .agent
            .as_ref()
            .map(|name| format!(", as the agent {}", quote(name)));
        let agent = agent.unwrap_or_default()
            + if widening.as_ceiling {
                ", as a ceiling"
            } else {
                ""
            };
        match &widening.change {
            Change::Call {
                call,
                route,
                old,
                new,
            } => {
                let what = format!(
                    "{}{}{agent}",
                    quote(&self.new.describe(call)),
                    route_words(*route).1
                );
                [what, decision_words(old, quote), decision_words(new, quote)]
            }
            Change::Setting { key, old, new } => {
                let value = |value: &Option<String>, absent: &str| {
                    value.as_deref().map_or(absent.to_owned(), quote)
                };
                [
                    quote(key) + &agent,
                    value(old, "absent"),
                    value(new, "no limit"),
                ]
            }
        }
    }

    fn json(&self) -> Value {
        let decision = |it: &Decision| {
            let rule = it.rule();
            json!({"decision": it.verdict.name(), "rule": rule.map(|it| it.text()), "source": rule.map(|it| it.source())})
        };
        let mut witnesses = Vec::new();
        let mut widenings = Vec::new();
        for Widening {
            agent,
            change,
            is_witness,
            as_ceiling,
            ..
        } in &self.diff.widenings
        {
            widenings.push(match change {
                Change::Call { call, route, old, new } => {
                    let call = self.new.describe(call);
                    if *is_witness {
                        witnesses.push(call.clone());
                    }
                    json!({"agent": agent, "as_ceiling": as_ceiling, "call": call, "route": route_words(*route).0, "old": decision(old), "new": decision(new)})
                }
                Change::Setting { key, old, new } => json!({"agent": agent, "as_ceiling": as_ceiling, "setting": key, "old": old, "new": new}),
            });
        }
        // Undecided is null, never false.
        let widens = (!widenings.is_empty() || self.diff.undecided.is_empty())
            .then_some(!widenings.is_empty());
        json!({"version": 1, "widens": widens, "witnesses": witnesses, "widenings": widenings, "undecided": self.diff.undecided})
    }
}

/// Its name in JSON, and what follows the call in prose.
fn route_words(route: Route) -> (&'static str, &'static str) {
    match route {
        Route::Builtin => ("builtin", ", a shell builtin"),
        Route::Child => ("unit", ", started by an allowed script or native program"),
        Route::SystemFolder => ("system-folder", ", by a native program"),
        Route::Approval => ("approval", ", if a person approves"),
        Route::Address => ("address", ", through an allowed host that leads there"),
        _ => ("direct", ""),
    }
}

fn decision_words(decision: &Decision, quote: Quote) -> String {
    let why = match &decision.reason {
        Reason::Rule(rule) => format!("by {} at {}", quote(rule.text()), quote(&rule.source())),
        Reason::NoRule { .. } => "since no rule matches".to_owned(),
        Reason::Outside => "since it is outside the workspace".to_owned(),
        Reason::Protected(_) => "since it is protected".to_owned(),
        Reason::Secret(_) => "since it is a secret".to_owned(),
        Reason::Other(why) => format!("since {why}"),
        _ => "since it needs no rule".to_owned(),
    };
    format!(
        "{}, {}",
        decision.verdict,
        pinfold_policy::printable(why.as_bytes())
    )
}
