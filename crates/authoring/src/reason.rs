//! A decision's reason in words.

use pinfold_policy::{Decision, Reason, StandIn, printable};

/// Why a decision went as it did, safe for a terminal.
pub fn reason_words(decision: &Decision) -> String {
    let words = match &decision.reason {
        Reason::Rule(rule) => {
            let reason = rule
                .reason()
                .map(|it| format!(": {it}"))
                .unwrap_or_default();
            format!(
                "by `{}` at {}, in {}{reason}",
                rule.text(),
                rule.source(),
                rule.layer()
            )
        }
        Reason::Secret(secret) => {
            let stand_in = match secret.stand_in {
                Some(StandIn::Comment) => {
                    "; a native program gets a stand-in that holds only a comment"
                }
                Some(StandIn::Settings) => {
                    "; a native program gets a stand-in that lacks the credentials"
                }
                None => "",
            };
            format!("it is a secret: {}{stand_in}", secret.why)
        }
        Reason::NoRule { layer } => format!("no rule of {layer} matches it"),
        Reason::Outside => "it is outside the workspace, and no rule opens it".to_owned(),
        Reason::Protected(why) => format!("it is protected, since {why}"),
        Reason::Other(why) => why.clone(),
        _ => "it needs no rule".to_owned(),
    };
    printable(words.as_bytes())
}
