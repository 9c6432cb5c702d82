//! Describes the tools to a model, with what this policy allows of each.

use pinfold_policy::{Layer, Policy, Rule, Tool, Verdict};
use serde::Serialize;
use serde_json::Value;

use super::input::{Field, schema};
use super::{bash, edit, glob, grep, read, web_fetch, write};
use crate::truncate;

/// Rules are listed up to this length, since a model pays for each.
const MAX_RULE_CHARS: usize = 3000;

/// A tool, as a model is told of it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Its name, as in Claude Code.
    pub name: String,
    /// What it does, and what this policy allows.
    pub description: String,
    /// The JSON Schema of its input.
    pub input_schema: Value,
    /// Whether it can change nothing but `$TMPDIR`, under this policy.
    pub read_only: bool,
    /// Whether it can reach the network, under this policy.
    pub reaches_network: bool,
}

const TOOLS: [(Tool, &[Field], &str); 7] = [
    (Tool::Bash, bash::FIELDS, bash::ABOUT),
    (Tool::Read, read::FIELDS, read::ABOUT),
    (Tool::Write, write::FIELDS, write::ABOUT),
    (Tool::Edit, edit::FIELDS, edit::ABOUT),
    (Tool::Glob, glob::FIELDS, glob::ABOUT),
    (Tool::Grep, grep::FIELDS, grep::ABOUT),
    (Tool::WebFetch, web_fetch::FIELDS, web_fetch::ABOUT),
];

/// `None` for a tool that is not the engine's.
pub(super) fn fields(tool: Tool) -> Option<&'static [Field]> {
    TOOLS
        .iter()
        .find(|(it, ..)| *it == tool)
        .map(|(_, fields, _)| *fields)
}

pub(crate) fn offered(policy: &Policy) -> Vec<ToolSpec> {
    let (edits, fetches) = (may_edit(policy), policy.offers(Tool::WebFetch));
    let spec = |&(tool, fields, about): &(Tool, &[Field], &str)| ToolSpec {
        name: tool.name().to_owned(),
        description: about.to_owned() + &rights(policy, tool),
        input_schema: schema(fields),
        read_only: match tool {
            Tool::Bash => !edits && !fetches,
            Tool::Write | Tool::Edit => false,
            _ => true,
        },
        reaches_network: fetches && matches!(tool, Tool::Bash | Tool::WebFetch),
    };
    TOOLS
        .iter()
        .filter(|(tool, ..)| policy.offers(*tool))
        .map(spec)
        .collect()
}

fn rights(policy: &Policy, tool: Tool) -> String {
    let limits = policy.limits();
    match tool {
        Tool::Bash => {
            let files = match may_edit(policy) {
                true => rules(policy, "Files to change", Tool::Edit),
                false => "\nNo file outside $TMPDIR may be changed.".to_owned(),
            };
            let native = match policy.native().enabled {
                true => "",
                false => "\nPrograms of the host, such as git and python, are switched off.",
            };
            let network = match policy.offers(Tool::WebFetch) {
                true => rules(policy, "Network", Tool::WebFetch),
                false => "\nThere is no network.".to_owned(),
            };
            let time = humantime::format_duration(limits.timeout);
            format!(
                "{}{files}{native}{network}\nA call may take {time}.",
                rules(policy, "Commands", Tool::Bash)
            )
        }
        Tool::Read => rules(policy, "Files", Tool::Read),
        Tool::Write | Tool::Edit => rules(policy, "Files", Tool::Edit),
        Tool::WebFetch => rules(policy, "Hosts", Tool::WebFetch),
        _ => String::new(),
    }
}

/// A line for each layer that has rules of this right. A call must pass them all.
fn rules(policy: &Policy, subject: &str, right: Tool) -> String {
    let mut layers: Vec<(Option<&Layer>, Vec<&Rule>)> = Vec::new();
    for rule in policy.rules() {
        let tool = if rule.tool() == Tool::Write {
            Tool::Edit
        } else {
            rule.tool()
        };
        let cap = Some(rule.layer()).filter(|it| matches!(it, Layer::Ceiling(_) | Layer::Agent(_)));
        match layers.iter_mut().find(|(other, _)| *other == cap) {
            _ if tool != right => {}
            Some((_, rules)) => rules.push(rule),
            None => layers.push((cap, vec![rule])),
        }
    }
    let line = |(cap, rules): &(Option<&Layer>, Vec<&Rule>)| {
        let lists = [
            (Verdict::Allow, "allowed"),
            (Verdict::Ask, "asked first"),
            (Verdict::Deny, "denied"),
        ];
        let lists = lists.into_iter().filter_map(|(verdict, label)| {
            let texts: Vec<_> = rules
                .iter()
                .filter(|it| it.verdict() == verdict)
                .map(|it| scope(it))
                .collect();
            (!texts.is_empty()).then(|| {
                format!(
                    "{label}: {}",
                    truncate::line(&texts.join(", "), MAX_RULE_CHARS)
                )
            })
        });
        let within = cap.map_or(String::new(), |cap| format!(", narrowed by {cap}"));
        format!(
            "\n{subject}{within}, {}.",
            lists.collect::<Vec<_>>().join("; ")
        )
    };
    layers.iter().map(line).collect()
}

/// What stands between a rule's brackets.
fn scope(rule: &Rule) -> &str {
    let inside = rule
        .text()
        .split_once('(')
        .and_then(|(_, rest)| rest.strip_suffix(')'));
    inside.filter(|_| !rule.is_bare()).unwrap_or("any")
}

fn may_edit(policy: &Policy) -> bool {
    policy.offers(Tool::Edit) || policy.offers(Tool::Write)
}
