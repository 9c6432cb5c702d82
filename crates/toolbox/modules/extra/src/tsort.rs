//! `tsort`.

use std::collections::{BTreeMap, VecDeque};

use toolbox_common::{
    Args, Context, Failure, Result, Stdout, Tool, lossy, quote_if_needed, read_all, warn,
};

pub const TOOL: Tool = Tool::new("tsort", run, "[FILE]");

#[derive(Default)]
struct Node<'a> {
    before: Vec<&'a [u8]>,
    after: Vec<&'a [u8]>,
    waiting_for: usize,
}

fn run(args: Args) -> Result<u8> {
    let parsed = args.parse("")?;
    parsed.expect_operands(0, 1)?;
    let name = parsed.inputs()[0];
    let text = read_all(name).context(|| quote_if_needed(name))?;
    let words: Vec<_> = text
        .split(|byte| b" \t\n".contains(byte))
        .filter(|word| !word.is_empty())
        .collect();
    let (pairs, []) = words.as_chunks() else {
        return Err(Failure::new(format!(
            "{}: input contains an odd number of tokens",
            quote_if_needed(name)
        )));
    };
    let mut nodes: BTreeMap<&[u8], Node> = BTreeMap::new();
    for &[first, second] in pairs {
        nodes
            .entry(first)
            .or_default()
            .after
            .extend((first != second).then_some(second));
        let node = nodes.entry(second).or_default();
        node.before.extend((first != second).then_some(first));
        node.waiting_for = node.before.len();
    }
    let mut ready: VecDeque<_> = nodes
        .iter()
        .filter(|(_, node)| node.waiting_for == 0)
        .map(|(word, _)| *word)
        .collect();
    let mut status = 0;
    while let Some(&least) = nodes.keys().next() {
        let word = ready.pop_front().unwrap_or_else(|| {
            status = 1;
            report_loop(name, least, &nodes)
        });
        let Some(node) = nodes.remove(word) else {
            continue;
        };
        Stdout.line(word, b'\n');
        for &next in node.after.iter().rev() {
            if let Some(follower) = nodes.get_mut(next) {
                follower.waiting_for -= 1;
                ready.extend((follower.waiting_for == 0).then_some(next));
            }
        }
    }
    Ok(status)
}

/// Walks back from `start`, where every node waits for another, and returns a member of a loop.
fn report_loop<'a>(name: &[u8], start: &'a [u8], nodes: &BTreeMap<&'a [u8], Node<'a>>) -> &'a [u8] {
    let (mut trail, mut word) = (Vec::new(), start);
    while !trail.contains(&word) {
        trail.push(word);
        let earlier = nodes.get(word).and_then(|node| {
            node.before
                .iter()
                .find(|earlier| nodes.contains_key(*earlier))
        });
        word = earlier.copied().unwrap_or(word);
    }
    warn(format_args!(
        "{}: input contains a loop:",
        quote_if_needed(name)
    ));
    let rest = trail.iter().rev().take_while(|member| **member != word);
    [&word]
        .into_iter()
        .chain(rest)
        .for_each(|member| warn(lossy(member)));
    word
}
