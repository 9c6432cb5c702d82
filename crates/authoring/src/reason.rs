//! A decision's reason in words.

use pinfold_policy::{Decision, Reason, printable};

/// Why a decision went as it did, safe for a terminal.
pub fn reason_words(decision: &Decision) -> String {
    let words = match &decision.reason {
        Reason::Rule(rule) => format!(
            "by `{}` at {}, in {}",
            rule.text(),
            rule.source(),
            rule.layer()
        ),
        Reason::NoRule { layer } => format!("no rule of {layer} matches it"),
        Reason::Outside => "it is outside the workspace, and no rule opens it".to_owned(),
        Reason::Protected(why) => format!("it is protected, since {why}"),
        Reason::Other(why) => why.clone(),
        _ => "it needs no rule".to_owned(),
    };
    printable(words.as_bytes())
}
