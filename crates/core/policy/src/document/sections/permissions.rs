//! `[permissions]`, and lists of rules wherever they stand.

use super::keys::{PERMISSIONS, TOP};
use crate::document::Document;
use crate::document::value::{Source, Value};
use crate::rule::path::PathPattern;
use crate::rule::{Scope, words};
use crate::text::shortened;
use crate::{Error, Places, Rule, Verdict};

/// A bound on the work that an untrusted file can add to each decision.
const MAX_UNTRUSTED_PATTERNS: usize = 1000;

/// The deny rules that can be read from a file that nobody trusts, and its first fault.
pub(crate) fn deny_rules_alone(
    name: &str,
    text: &str,
    places: &Places,
) -> (Vec<Rule>, Option<Error>) {
    let source = Source::new(name, text);
    let (root, mut fault) = source.parse();
    let mut denies = Vec::new();
    let mut patterns = 0;
    let root = source.root(&root);
    let permissions = root
        .entries()
        .into_iter()
        .flatten()
        .find(|it| it.key == "permissions");
    let deny = permissions
        .iter()
        .flat_map(Value::entries)
        .flatten()
        .find(|it| it.key == "deny");
    for item in deny.iter().flat_map(Value::list).flatten() {
        let rule = rule(&item, Verdict::Deny, places);
        patterns += match rule.as_ref().map(|rule| &rule.scope) {
            Ok(Scope::Paths(list) | Scope::Exempt(list)) => {
                list.iter().map(|it| 1 + it.segments.len() / 8).sum()
            }
            Ok(Scope::Command(command)) => {
                let stars = command
                    .words
                    .iter()
                    .flatten()
                    .filter(|&&byte| byte == words::STAR);
                command.words.len() + stars.count()
            }
            _ => 1,
        };
        match rule {
            _ if patterns > MAX_UNTRUSTED_PATTERNS => {
                fault.get_or_insert(item.error(format!(
                    "it has more than {MAX_UNTRUSTED_PATTERNS} patterns"
                )));
                break;
            }
            Ok(rule) => denies.push(rule),
            Err(error) => drop(fault.get_or_insert(error)),
        }
    }
    let misspelt = || {
        root.fields(TOP)
            .err()
            .or_else(|| permissions?.fields(PERMISSIONS).err())
    };
    (
        denies,
        fault.or_else(misspelt).or_else(|| deny?.list().err()),
    )
}

fn rule(item: &Value, verdict: Verdict, places: &Places) -> Result<Rule, Error> {
    let text = item
        .as_text()
        .ok_or_else(|| item.expected("rules in quotes, such as \"Read(.env)\""))?;
    Rule::parse(text, verdict, item.origin(), places)
}

pub(super) fn add_rules(
    rules: &mut Vec<Rule>,
    list: &Value,
    verdict: Verdict,
    places: &Places,
) -> Result<(), Error> {
    let items = list.list()?;
    rules.reserve_exact(items.size_hint().0);
    for item in items {
        rules.push(rule(&item, verdict, places)?);
    }
    Ok(())
}

pub(super) fn permissions(
    document: &mut Document,
    table: &Value,
    places: &Places,
) -> Result<(), Error> {
    for field in table.fields(PERMISSIONS)? {
        match field.key {
            "allow" => add_rules(&mut document.rules, &field, Verdict::Allow, places)?,
            "ask" => add_rules(&mut document.rules, &field, Verdict::Ask, places)?,
            "deny" => add_rules(&mut document.rules, &field, Verdict::Deny, places)?,
            "default" => {
                document.default =
                    Some(field.choice(&[Verdict::Deny, Verdict::Ask], Verdict::name)?)
            }
            _ => {
                for item in field.list()? {
                    let text = item.text()?.trim();
                    if text.starts_with('!') || matches!(crate::rule::split(text), Ok((_, Some(_))))
                    {
                        return Err(item.expected("plain paths, such as \".vscode/\""));
                    }
                    let patterns =
                        PathPattern::parse(text, Verdict::Allow, places).map_err(|why| {
                            item.error(format!("bad path `{}`: {why}", shortened(text)))
                        })?;
                    document.unprotect.push((text.to_owned(), patterns));
                }
            }
        }
    }
    Ok(())
}
