//! Writes a policy for people to read. No text can leave its string or comment, or reach a
//! terminal as a control character.

use std::collections::HashSet;

use pinfold_policy::printable;
use pinfold_policy::view::is_unprintable;

#[derive(Default)]
pub(crate) struct Draft(String);

/// A list of rules, each on its own line, in groups with a heading.
pub(crate) struct List<'a> {
    draft: &'a mut Draft,
    key: &'a str,
    heading: Option<String>,
    seen: HashSet<String>,
}

impl Draft {
    /// Adds TOML as it is.
    pub(crate) fn line(&mut self, toml: &str) {
        self.0 += toml;
        self.0.push('\n');
    }

    pub(crate) fn comment(&mut self, text: &str) {
        self.line(&format!("# {}", printable(text.as_bytes())));
    }

    /// Adds a text that may have many lines.
    pub(crate) fn prose(&mut self, key: &str, text: &str) {
        let lines: Vec<String> = text.split('\n').map(escaped).collect();
        match lines.as_slice() {
            [line] => self.line(&format!("{key} = \"{line}\"")),
            _ => self.line(&format!("{key} = \"\"\"\n{}\"\"\"", lines.join("\n"))),
        }
    }

    /// Starts a list, which is left out if it stays empty.
    pub(crate) fn list<'a>(&'a mut self, key: &'a str) -> List<'a> {
        List {
            draft: self,
            key,
            heading: None,
            seen: HashSet::new(),
        }
    }

    pub(crate) fn into_text(self) -> String {
        self.0
    }
}

impl List<'_> {
    pub(crate) fn rule(&mut self, heading: &str, rule: &str) {
        // After an exemption, the same rule has a new effect.
        if rule.contains("(!") {
            self.seen.clear();
        }
        if self.seen.insert(rule.to_owned()) {
            self.head(heading);
            self.draft.line(&format!("    {},", quoted(rule)));
        }
    }

    /// Adds a rule that takes effect once its `#` is removed.
    pub(crate) fn suggestion(&mut self, heading: &str, rule: &str) {
        if self.seen.insert(rule.to_owned()) {
            self.head(heading);
            self.draft.line(&format!("    # {},", quoted(rule)));
        }
    }

    pub(crate) fn end(self) {
        if self.heading.is_some() {
            self.draft.line("]");
        }
    }

    fn head(&mut self, heading: &str) {
        match self.heading.replace(heading.to_owned()) {
            Some(last) if last == heading => return,
            Some(_) => self.draft.line(""),
            None => self.draft.line(&format!("\n{} = [", self.key)),
        }
        self.draft.0 += "    ";
        self.draft.comment(heading);
    }
}

/// A TOML string.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\\' => escaped.extend(['\\', character]),
            '\n' => escaped += "\\n",
            '\t' => escaped += "\\t",
            _ if is_unprintable(character) => {
                escaped += &format!("\\U{:08X}", u32::from(character))
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
