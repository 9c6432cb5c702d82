//! Calls that wait for the client to come back with an answer, as it does from revision 2026-07-28 on.
//!
//! The call itself waits, so nothing that it did before the question runs twice. The client holds only a ticket, which
//! cannot be guessed, works once, expires, and fits only the same tool and input.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::task::AbortHandle;

use super::call::{Call, OpenQuestion};

const LIFETIME: Duration = Duration::from_secs(10 * 60);

/// A client need never come back, so the oldest call gives way before they fill the server's slots.
const MAX_PARKED: usize = super::server::MAX_RUNNING / 2;

#[derive(Clone, Default)]
pub struct Parked(Arc<Mutex<VecDeque<Entry>>>);

struct Entry {
    ticket: String,
    call: Call,
    question: OpenQuestion,
    expiry: AbortHandle,
}

impl Parked {
    /// Keeps the call, and gives its ticket.
    pub fn park(&self, call: Call, question: OpenQuestion) -> String {
        let ticket = new_ticket();
        let (parked, expiring) = (self.clone(), ticket.clone());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            parked.entries().retain(|it| it.ticket != expiring);
        });
        let mut entries = self.entries();
        if entries.len() >= MAX_PARKED
            && let Some(oldest) = entries.pop_front()
        {
            oldest.expiry.abort();
        }
        entries.push_back(Entry {
            ticket: ticket.clone(),
            call,
            question,
            expiry: expiry.abort_handle(),
        });
        ticket
    }

    pub fn redeem(&self, ticket: &str, tool: &str, input: &Value) -> Option<(Call, OpenQuestion)> {
        let mut entries = self.entries();
        let fits = |it: &Entry| it.ticket == ticket && it.call.is_for(tool, input);
        let position = entries.iter().position(fits)?;
        let entry = entries.remove(position)?;
        entry.expiry.abort();
        Some((entry.call, entry.question))
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Each `RandomState` is a keyed hash with a new key, seeded by the operating system.
fn new_ticket() -> String {
    let keyed = RandomState::new();
    format!("{:016x}{:016x}", keyed.hash_one(0), keyed.hash_one(1))
}
