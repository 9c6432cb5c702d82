//! `cargo bench -p pinfold-authoring`: the cost of comparing two policies.

use std::path::Path;
use std::time::Instant;

use pinfold_authoring::{Baseline, Diff};
use pinfold_policy::{Error, Places, Policy};

/// 200 rules of every kind. Two variants have no rule in common.
fn large_policy(variant: usize, places: &Places) -> Result<Policy, Error> {
    let programs = ["git", "cargo", "npm", "docker", "kubectl"]
        .into_iter()
        .cycle();
    let commands: Vec<String> = (variant * 1000..)
        .zip(programs)
        .take(120)
        .map(|(number, program)| format!("{program} task{number}"))
        .collect();
    let (allowed, denied) = commands.split_at(80);
    let mut allow: Vec<String> = allowed.iter().map(|it| format!("Bash({it}:*)")).collect();
    allow.extend((0..10).map(|number| format!("Edit(pkg{variant}{number}/**)")));
    allow.extend((0..9).map(|number| format!("WebFetch(domain:*.host{variant}{number}.test)")));
    allow.push("Read".to_owned());
    let mut deny: Vec<String> = denied
        .iter()
        .map(|it| format!("Bash({it} --force:*)"))
        .collect();
    deny.extend(
        (variant * 1000..)
            .take(60)
            .map(|it| format!("Read(**/d{it}/*.key{it})")),
    );
    let text = format!("[permissions]\nallow = {allow:?}\ndeny = {deny:?}");
    Policy::parse("bench.toml", &text, places)
}

fn main() -> Result<(), Error> {
    let places = Places::bare(Path::new("."))?;
    let (old, new) = (large_policy(1, &places)?, large_policy(2, &places)?);
    for (label, new) in [("the same", &old), ("all different", &new)] {
        let start = Instant::now();
        let found = Diff::between(&old, new, &Baseline::default());
        println!(
            "diff 200 rules, {label:19} {:?} ({} widenings, {} undecided)",
            start.elapsed(),
            found.widenings.len(),
            found.undecided.len()
        );
    }
    Ok(())
}
