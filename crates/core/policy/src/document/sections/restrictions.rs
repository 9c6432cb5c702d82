//! What a file forbids, read as far as it can be, and with all else in it left aside.

use super::keys::{PERMISSIONS, TOP};
use super::permissions::rule;
use crate::document::Document;
use crate::document::value::{Source, Value};
use crate::rule::{Scope, words};
use crate::{Error, Places, Rule, Verdict};

#[derive(Default)]
pub(crate) struct Restrictions {
    /// Deny rules. Each entry of `protect` and of `hide` becomes one too.
    pub(crate) rules: Vec<Rule>,
    pub(crate) extends: Vec<String>,
    /// A fault that has cost a deny, or else the first.
    pub(crate) fault: Option<Error>,
    pub(crate) lost_a_deny: bool,
}

impl Restrictions {
    /// For a file that was never trusted, with all that it extends.
    pub(crate) const MAX_UNTRUSTED_PATTERNS: usize = 1000;

    /// Reads TOML. `patterns_left` bounds the work that its rules add to each decision.
    pub(crate) fn read(
        name: &str,
        text: &str,
        places: &Places,
        patterns_left: &mut usize,
    ) -> Restrictions {
        let source = Source::new(name, text);
        let (root, fault) = source.parse();
        let root = source.root(&root);
        let syntax_error = fault.as_ref().and_then(Error::origin).cloned();
        let mut read = Restrictions {
            fault,
            ..Restrictions::default()
        };
        let permissions = child(&root, "permissions");
        let secrets = child(&root, "secrets");
        let lists = [
            (&permissions, "deny", None),
            (&permissions, "protect", Some("Edit")),
            (&secrets, "hide", Some("Read")),
        ];
        for (table, key, tool) in lists {
            let list = table.as_ref().and_then(|table| child(table, key));
            if let Some(at) = &syntax_error {
                let is_stated = |line: &str| {
                    line.split_once(key)
                        .is_some_and(|(_, it)| it.trim_start().starts_with('='))
                };
                read.lost_a_deny |= match &list {
                    Some(list) => {
                        list.origin().line == at.line || list.origin().span.contains(&at.span.start)
                    }
                    None => text.lines().any(is_stated),
                };
            }
            let parse = |item: Value| match tool {
                None => rule(&item, Verdict::Deny, places),
                Some(tool) => {
                    let text = format!("{tool}({})", item.text()?);
                    Rule::parse(&text, Verdict::Deny, item.origin(), places)
                }
            };
            match list.as_ref().map(Value::list) {
                Some(Ok(items)) => read.take(items.map(parse), patterns_left),
                Some(Err(error)) => read.lose(error),
                None => {}
            }
        }
        // A misspelt key may be the one that holds the denies.
        let misspelt = permissions.and_then(|table| table.fields(PERMISSIONS).err());
        if let Some(error) = misspelt.or_else(|| root.fields(TOP).err())
            && read.fault.is_none()
        {
            read.lose(error);
        }
        let extends = child(&root, "extends");
        let extends = extends.iter().flat_map(Value::list).flatten();
        read.extends = extends
            .filter_map(|it| Some(it.as_text()?.trim().to_owned()))
            .collect();
        read
    }

    /// Those of a document that is read whole or not at all.
    pub(crate) fn of(document: Result<Document, Error>, patterns_left: &mut usize) -> Restrictions {
        let mut read = Restrictions::default();
        match document {
            Ok(document) => {
                let denies = document
                    .rules
                    .into_iter()
                    .filter(|it| it.verdict() == Verdict::Deny);
                read.take(denies.map(Ok), patterns_left);
            }
            Err(error) => read.lose(error),
        }
        read
    }

    fn take(
        &mut self,
        rules: impl Iterator<Item = Result<Rule, Error>>,
        patterns_left: &mut usize,
    ) {
        for rule in rules {
            let cost = rule.as_ref().map_or(1, patterns);
            match (rule, patterns_left.checked_sub(cost)) {
                (Err(error), _) => self.lose(error),
                (Ok(rule), Some(left)) => {
                    *patterns_left = left;
                    self.rules.push(rule);
                }
                (Ok(rule), None) => {
                    let why = format!("it has more than {} patterns", Self::MAX_UNTRUSTED_PATTERNS);
                    return self.lose(Error::at(rule.origin(), why));
                }
            }
        }
    }

    fn lose(&mut self, error: Error) {
        if !std::mem::replace(&mut self.lost_a_deny, true) {
            self.fault = Some(error);
        }
    }
}

fn child<'a>(table: &Value<'a>, key: &str) -> Option<Value<'a>> {
    table.entries().ok()?.into_iter().find(|it| it.key == key)
}

fn patterns(rule: &Rule) -> usize {
    match &rule.scope {
        Scope::Paths(list) | Scope::Exempt(list) => {
            list.iter().map(|it| 1 + it.segments.len() / 8).sum()
        }
        Scope::Command(command) => {
            let bytes = command.words.iter().flatten();
            command.words.len() + bytes.filter(|&&byte| byte == words::STAR).count()
        }
        _ => 1,
    }
}
