//! `[permissions]`, and lists of rules wherever they stand.

use super::keys::PERMISSIONS;
use crate::document::Document;
use crate::document::value::Value;
use crate::rule::path::PathPattern;
use crate::text::shortened;
use crate::{Error, Places, Rule, Verdict};

pub(super) fn rule(item: &Value, verdict: Verdict, places: &Places) -> Result<Rule, Error> {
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
