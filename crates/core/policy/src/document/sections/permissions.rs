//! `[permissions]` and `[secrets]`. An entry that cannot be read is an error, never skipped.

use super::keys::{PERMISSIONS, RULE, SECRETS};
use crate::document::Document;
use crate::document::value::Value;
use crate::files::Mark;
use crate::rule::path::PathPattern;
use crate::text::shortened;
use crate::{Error, Places, Rule, Verdict};

/// A rule in quotes, or `{ rule = "...", reason = "..." }`.
pub(super) fn rule(item: &Value, verdict: Verdict, places: &Places) -> Result<Rule, Error> {
    if let Some(text) = item.as_text() {
        return Rule::parse(text, verdict, item.origin(), places);
    }
    let wanted =
        "rules in quotes, such as \"Read(.env)\", or `{ rule = \"...\", reason = \"...\" }`";
    item.entries().map_err(|_| item.expected(wanted))?;
    let fields = item.fields(RULE)?;
    let field = |key| fields.iter().find(|field| field.key == key);
    let text = field("rule").ok_or_else(|| item.expected(wanted))?;
    let mut rule = Rule::parse(text.text()?, verdict, text.origin(), places)?;
    let reason = field("reason").map(Value::text).transpose()?;
    rule.reason = reason
        .map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "))
        .filter(|it| !it.is_empty());
    Ok(rule)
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
            "protect" => document.protect = marks(&field, Verdict::Deny, places)?,
            _ => document.unprotect = marks(&field, Verdict::Allow, places)?,
        }
    }
    Ok(())
}

pub(super) fn secrets(
    document: &mut Document,
    table: &Value,
    places: &Places,
) -> Result<(), Error> {
    for field in table.fields(SECRETS)? {
        match field.key {
            "hide" => document.hide = marks(&field, Verdict::Deny, places)?,
            _ => document.show = marks(&field, Verdict::Allow, places)?,
        }
    }
    Ok(())
}

/// A list of paths, which reach as far as they would in a rule with this verdict.
fn marks(list: &Value, verdict: Verdict, places: &Places) -> Result<Vec<Mark>, Error> {
    let mark = |item: Value| {
        let text = item.text()?.trim();
        if text.starts_with('!') || matches!(crate::rule::split(text), Ok((_, Some(_)))) {
            return Err(item.expected("plain paths, such as \"config/local/\""));
        }
        let patterns = PathPattern::parse(text, verdict, places)
            .map_err(|why| item.error(format!("bad path `{}`: {why}", shortened(text))))?;
        Ok(Mark {
            text: text.to_owned(),
            origin: item.origin(),
            patterns,
        })
    };
    list.list()?.map(mark).collect()
}
