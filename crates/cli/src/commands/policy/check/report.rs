//! Findings as text, JSON and SARIF.

use std::collections::BTreeSet;

use pinfold_authoring::{Finding, Lint};
use serde_json::{Value, json};

fn severity(finding: &Finding) -> &'static str {
    if finding.lint == Lint::Invalid {
        "error"
    } else {
        "warning"
    }
}

/// Each finding with its line underlined, and an empty line after it.
pub fn text(findings: &[Finding]) -> String {
    let one = |finding: &Finding| {
        let mut text = format!(
            "{}[{}]: {}\n",
            severity(finding),
            finding.lint.code(),
            finding.message
        );
        match &finding.excerpt {
            Some(excerpt) => {
                let [before, marked, after] = &excerpt.parts;
                let (indent, width) = (before.chars().count(), marked.chars().count().max(1));
                text += &format!("  --> {}:{}\n", finding.origin, excerpt.columns.start);
                text += &format!(
                    "   | {before}{marked}{after}\n   | {}{}\n",
                    " ".repeat(indent),
                    "^".repeat(width)
                );
            }
            None if finding.origin.file.is_empty() => {}
            None => text += &format!("  --> {}\n", finding.origin),
        }
        text + "\n"
    };
    findings.iter().map(one).collect()
}

pub(super) fn json(findings: &[Finding]) -> Value {
    let one = |finding: &Finding| {
        let (origin, columns) = (
            &finding.origin,
            finding.excerpt.as_ref().map(|it| &it.columns),
        );
        json!({
            "severity": severity(finding),
            "code": finding.lint.code(),
            "message": finding.message,
            "subject": Some(&finding.subject).filter(|it| !it.is_empty()),
            "file": Some(&*origin.file).filter(|it| !it.is_empty()),
            "line": Some(origin.line).filter(|&line| line > 0),
            "column": columns.map(|it| it.start),
            "end_column": columns.map(|it| it.end),
        })
    };
    json!({"version": 1, "findings": findings.iter().map(one).collect::<Vec<_>>()})
}

pub(super) fn sarif(findings: &[Finding]) -> Value {
    let lints: BTreeSet<Lint> = findings.iter().map(|it| it.lint).collect();
    let rules = lints
        .iter()
        .map(|it| json!({"id": it.code(), "shortDescription": {"text": it.summary()}}));
    let result = |finding: &Finding| {
        let line = finding.origin.line.max(1);
        let region = match &finding.excerpt {
            Some(it) => {
                json!({"startLine": line, "startColumn": it.columns.start, "endColumn": it.columns.end})
            }
            None => json!({"startLine": line}),
        };
        let file = Some(&*finding.origin.file).filter(|it| !it.is_empty());
        let location = file.map(|file| json!({"physicalLocation": {"artifactLocation": {"uri": uri(file)}, "region": region}}));
        json!({
            "ruleId": finding.lint.code(),
            "level": severity(finding),
            "message": {"text": finding.message},
            "locations": Vec::from_iter(location),
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "pinfold", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Vec<_>>()}},
            "columnKind": "unicodeCodePoints",
            "results": findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn uri(file: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &file.bytes().map(encode).collect::<String>()
}
