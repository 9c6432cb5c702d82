//! Shows runs as trees of agents, their tool calls, and what was decided in each.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use pinfold_records::audit::{Event, Reader, Start};

use crate::text::{counted, one_line, paint};

/// How many allowed reads and edits of one call are listed, unless all are asked for.
const LISTED: [(&str, usize, &str); 2] = [("Read(", 5, "reads"), ("Edit(", 20, "edits")];

const REFUSAL: Style = AnsiColor::Red.on_default();
const HEADING: Style = Style::new().bold();

#[derive(Default)]
struct LoggedRun {
    heading: String,
    ending: Option<String>,
    /// Each agent's name and parent.
    agents: BTreeMap<u64, (String, Option<u64>)>,
    calls: BTreeMap<u64, Call>,
    /// Input and output, by model.
    tokens: BTreeMap<String, (u64, u64)>,
}

#[derive(Default)]
struct Call {
    agent: String,
    /// Unknown if the call never ended.
    agent_id: Option<u64>,
    heading: Option<String>,
    lines: Vec<String>,
    /// In the order of [`LISTED`].
    counts: [usize; 2],
}

struct Node(String, Vec<Node>);

/// The runs with these ids. With `all`, no read, edit or probe is left out.
pub fn render(log: &Path, ids: &[String], all: bool) -> io::Result<String> {
    let mut runs: HashMap<_, _> = ids
        .iter()
        .map(|id| (id.as_str(), LoggedRun::default()))
        .collect();
    for record in Reader::open(log)? {
        let record = record?;
        if let Some(run) = runs.get_mut(&*record.run) {
            run.add(&record.run, record.event, all);
        }
    }
    let mut text = String::new();
    for run in ids.iter().filter_map(|id| runs.get(id.as_str())) {
        let main = run.agent(0, "main");
        text += &format!("{}\n{}\n", run.heading, main.0);
        draw(&main.1, "", &mut text);
        for (model, (input, output)) in &run.tokens {
            text += &format!(
                "model {}: {input} tokens in, {output} out\n",
                one_line(model)
            );
        }
        text += run.ending.as_deref().unwrap_or("never closed");
        text += "\n\n";
    }
    Ok(text)
}

impl LoggedRun {
    fn add(&mut self, id: &str, event: Event<'_>, all: bool) {
        match event {
            Event::Start(start) => {
                let Start {
                    time,
                    workspace,
                    policy,
                    policy_hash,
                    user,
                    host,
                    ..
                } = &*start;
                let hash = policy_hash.get(..12).unwrap_or_default();
                self.heading = paint(HEADING, &one_line(&format!("run {id}")))
                    + &one_line(&format!(
                        ", begun {time} in {workspace} under {policy} ({hash})"
                    ));
                let by = (!user.is_empty()).then(|| format!("{user}@{host}"));
                let facts = [
                    ("by", by),
                    ("at commit", start.commit),
                    ("CI run", start.ci_run),
                    ("client", start.client),
                    ("session", start.session.filter(|it| it != id)),
                ];
                for (label, fact) in facts {
                    self.heading
                        .extend(fact.map(|it| one_line(&format!(", {label} {it}"))));
                }
            }
            Event::Client { client } => self.heading += &one_line(&format!(", client {client}")),
            Event::Request {
                tool_call,
                method,
                url,
                ..
            } => {
                (self.calls.entry(tool_call).or_default().lines)
                    .push(one_line(&format!("{method} {url}")));
            }
            Event::Model { model, tokens, .. } => {
                let (input, output) = self.tokens.entry(model.into_owned()).or_default();
                let inputs = [
                    tokens.input_tokens,
                    tokens.cache_creation_input_tokens,
                    tokens.cache_read_input_tokens,
                ];
                *input = inputs.into_iter().fold(*input, u64::saturating_add);
                *output = output.saturating_add(tokens.output_tokens);
            }
            Event::Unknown => {}
            // A parent is older than its child, so not even a forged log makes a cycle.
            Event::Agent {
                agent,
                agent_id,
                parent_id,
            } => {
                self.agents.insert(
                    agent_id,
                    (agent, Some(parent_id).filter(|&it| it < agent_id)),
                );
            }
            Event::Decision {
                agent,
                tool_call,
                call: what,
                decision,
                rule,
                source,
                asked,
                probe,
                ..
            } => {
                let call = self.calls.entry(tool_call).or_default();
                call.agent = agent.into_owned();
                let is_allowed = decision == "allow";
                let mut kinds = LISTED
                    .iter()
                    .zip(&mut call.counts)
                    .filter(|_| is_allowed && !asked && !all);
                let is_surplus = kinds
                    .find(|((start, ..), _)| what.starts_with(start))
                    .is_some_and(|((_, most, _), count)| {
                        *count += 1;
                        *count > *most
                    });
                if is_surplus || (probe && !all) {
                    return;
                }
                let why = rule.zip(source).map_or(String::new(), |(rule, source)| {
                    format!("  `{rule}` at {source}")
                });
                let line = match (is_allowed, asked) {
                    (true, false) => one_line(&what),
                    (true, true) => one_line(&format!("{what}, allowed by a person{why}")),
                    _ if probe => one_line(&format!("probed {what}")),
                    _ => paint(REFUSAL, &one_line(&format!("refused {what}{why}"))),
                };
                call.lines
                    .extend((call.lines.last() != Some(&line)).then_some(line));
            }
            Event::Tool {
                agent_id,
                tool_call,
                tool,
                status,
                duration_ms,
                ..
            } => {
                let call = self.calls.entry(tool_call).or_default();
                call.agent_id = Some(agent_id);
                call.heading = Some(one_line(&format!(
                    "{tool}: status {status}, {duration_ms} ms"
                )));
            }
            Event::End {
                duration_ms,
                denials,
                ..
            } => {
                self.ending = Some(format!(
                    "closed after {duration_ms} ms, with {}",
                    counted(denials as usize, "denial")
                ));
            }
        }
    }

    fn agent(&self, id: u64, name: &str) -> Node {
        let last_of_name = |name: &str| {
            self.agents
                .iter()
                .rev()
                .find(|(_, it)| it.0 == name)
                .map_or(0, |(id, _)| *id)
        };
        let calls = self
            .calls
            .values()
            .filter(|call| call.agent_id.unwrap_or_else(|| last_of_name(&call.agent)) == id);
        let children = self
            .agents
            .iter()
            .filter(|(_, (_, parent))| *parent == Some(id));
        let children = children.map(|(&child, (name, _))| self.agent(child, name));
        Node(
            paint(HEADING, &one_line(&format!("agent {name}"))),
            calls.map(Call::node).chain(children).collect(),
        )
    }
}

impl Call {
    fn node(&self) -> Node {
        let more = LISTED
            .iter()
            .zip(self.counts)
            .filter(|((_, most, _), count)| count > most);
        let more =
            more.map(|((_, most, noun), count)| format!("... ({} more {noun})", count - most));
        let lines = self
            .lines
            .iter()
            .cloned()
            .chain(more)
            .map(|line| Node(line, Vec::new()));
        Node(
            self.heading
                .clone()
                .unwrap_or("a call that never ended".to_owned()),
            lines.collect(),
        )
    }
}

fn draw(nodes: &[Node], indent: &str, text: &mut String) {
    for (index, Node(line, children)) in nodes.iter().enumerate() {
        let (branch, below) = if index + 1 == nodes.len() {
            ("└─ ", "   ")
        } else {
            ("├─ ", "│  ")
        };
        *text += &format!("{indent}{branch}{line}\n");
        draw(children, &format!("{indent}{below}"), text);
    }
}
