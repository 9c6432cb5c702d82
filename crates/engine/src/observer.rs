//! Hears what the gate decides in one call: asks a person, and keeps the refusals.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use pinfold_gate::{Budget, Change, Decided, Observer};
use pinfold_policy::{Call, Decision, Policy, Verdict, printable};

use crate::engine::lock;
use crate::{Answer, Asker, Denial, Engine, Question};

/// A script can be refused without end, so only this many messages of one call are shown.
const MAX_MESSAGES: usize = 1000;

/// A refused command can be megabytes long.
const MAX_MESSAGE_CHARS: usize = 2000;

pub(crate) struct CallObserver {
    engine: Engine,
    asker: Option<Arc<dyn Asker>>,
    budget: Arc<Budget>,
    /// Held while a person is asked, so that one call puts one question at a time.
    answers: Mutex<HashMap<String, bool>>,
    said: Mutex<Said>,
}

#[derive(Default)]
struct Said {
    denials: Vec<Denial>,
    refused: HashSet<String>,
    messages: Vec<String>,
    unshown_refusals: u64,
}

impl CallObserver {
    pub(crate) fn begin(
        engine: &Engine,
        _tool: &'static str,
        asker: Option<Arc<dyn Asker>>,
        budget: &Arc<Budget>,
    ) -> CallObserver {
        CallObserver {
            engine: engine.clone(),
            asker,
            budget: Arc::clone(budget),
            answers: Mutex::default(),
            said: Mutex::default(),
        }
    }

    pub(crate) fn has_denials(&self) -> bool {
        !lock(&self.said).denials.is_empty()
    }

    /// Ends the call, and gives its denials and messages.
    pub(crate) fn end(&self, _status: u8) -> (Vec<Denial>, Vec<String>) {
        let unshown = std::mem::take(&mut lock(&self.said).unshown_refusals);
        if unshown > 0 {
            self.notice(&format!("... ({unshown} more refusals)"));
        }
        let said = std::mem::take(&mut *lock(&self.said));
        (said.denials, said.messages)
    }

    fn policy(&self) -> &Policy {
        self.engine.policy()
    }

    fn deny(&self, decided: &Decided) {
        let call = self.policy().describe(&decided.call);
        let call = crate::truncate::line(&call, MAX_MESSAGE_CHARS);
        let mut said = lock(&self.said);
        if said.refused.contains(&call) {
            return;
        }
        self.engine.0.run.denials.fetch_add(1, Relaxed);
        if said.denials.len() >= MAX_MESSAGES {
            said.unshown_refusals += 1;
            return;
        }
        let rule = decided.decision.rule();
        said.refused.insert(call.clone());
        said.denials.push(Denial {
            call,
            rule: rule.map(|rule| rule.text().to_owned()),
            source: rule.map(|rule| rule.source()),
        });
        drop(said);
        let refusal = self.policy().refusal(&decided.call, &decided.decision);
        self.notice(&match (decided.decision.verdict, &self.asker) {
            (Verdict::Ask, None) => format!("{refusal} (there is nobody to ask)"),
            _ => refusal,
        });
    }
}

impl Observer for CallObserver {
    fn decided(&self, decided: &Decided) -> io::Result<()> {
        if !decided.allowed && !decided.probe {
            self.deny(decided);
        }
        Ok(())
    }

    fn ask(&self, call: &Call, decision: &Decision) -> bool {
        let Some(asker) = &self.asker else {
            return false;
        };
        let question = Question {
            agent: printable(self.engine.agent().as_bytes()),
            call: self.policy().describe(call),
            rule: decision
                .rule()
                .map(|rule| printable(rule.text().as_bytes())),
            source: decision
                .rule()
                .map(|rule| printable(rule.source().as_bytes())),
            budget: Arc::clone(&self.budget),
        };
        let scope = match (&question.rule, &question.source) {
            (Some(rule), Some(source)) => format!("{rule} at {source}"),
            _ => question.call.clone(),
        };
        let standing = &self.engine.0.run.standing_answers;
        let mut answers = lock(&self.answers);
        if lock(standing).contains(&scope) {
            return true;
        }
        if let Some(&allowed) = answers.get(&question.call) {
            return allowed;
        }
        let answer = if question.is_withdrawn() {
            Answer::No
        } else {
            asker.ask(&question)
        };
        if answer == Answer::ForRun {
            lock(standing).insert(scope);
        }
        let allowed = answer != Answer::No;
        if allowed && let Call::Edit(path) = call {
            answers.insert(self.policy().describe(&Call::Read(path.clone())), true);
        }
        // Each run of a command is a new deed; a file is opened many times for one.
        if !matches!(call, Call::Command(_)) {
            answers.insert(question.call, allowed);
        }
        allowed
    }

    fn changing(&self, _change: &Change) -> io::Result<()> {
        Ok(())
    }

    fn notice(&self, text: &str) {
        let text = crate::truncate::line(text, MAX_MESSAGE_CHARS);
        let text = match text.contains(char::is_control) {
            true => printable(text.as_bytes()),
            false => text,
        };
        if let Some(handler) = &self.engine.0.run.on_notice {
            handler(&text);
        }
        let mut said = lock(&self.said);
        if said.messages.len() >= 2 * MAX_MESSAGES {
            // The last message says what ended the call.
            said.messages.pop();
        }
        said.messages.push(text);
    }
}
