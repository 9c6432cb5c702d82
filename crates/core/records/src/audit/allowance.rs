//! Bounds a run's log by the `log_size` limit. One call gets half of it, so that a flood does not end a session.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io;

use bytesize::ByteSize;

use super::record::Event;

/// Room past the limit for the records that say how the refused calls ended.
const RESERVE: u64 = 1 << 20;

pub(super) struct Allowance {
    limit: u64,
    used: u64,
    by_call: HashMap<u64, u64>,
    /// Keyed, so that a tool cannot make one path pass for another.
    hasher: RandomState,
    logged_files: HashSet<u64>,
}

impl Allowance {
    pub(super) fn new(limit: u64) -> Allowance {
        Allowance {
            limit,
            used: 0,
            by_call: HashMap::new(),
            hasher: RandomState::new(),
            logged_files: HashSet::new(),
        }
    }

    /// Counts a record of this size. False if it need not be written: once a quarter of the limit is used, an agent's
    /// allowed read or edit of a file is logged once, so that a long session of searches and builds can go on.
    pub(super) fn admit(&mut self, event: &Event<'_>, size: u64) -> io::Result<bool> {
        let (call, access) = match event {
            Event::Decision {
                tool_call,
                agent,
                call,
                decision,
                asked,
                probe,
                ..
            } => {
                let is_file = call.starts_with("Read(") || call.starts_with("Edit(");
                let is_routine = self.used > self.limit / 4
                    && is_file
                    && (decision == "allow" || *probe)
                    && !asked;
                (
                    Some(*tool_call),
                    is_routine.then(|| self.hasher.hash_one((agent, call, decision))),
                )
            }
            Event::Request { tool_call, .. } => (Some(*tool_call), None),
            Event::Tool { tool_call, .. } => {
                self.by_call.remove(tool_call);
                (None, None)
            }
            Event::End { .. } => return Ok(true),
            _ => (None, None),
        };
        if access.is_some_and(|it| self.logged_files.contains(&it)) {
            return Ok(false);
        }
        let over = |what: &str| {
            let limit = ByteSize(self.limit);
            Err(io::Error::other(format!(
                "{what} the `log_size` limit of {limit}; to allow more, raise it under [limits]"
            )))
        };
        if self.used + size > self.limit + call.map_or(RESERVE, |_| 0) {
            return over("this run has reached");
        }
        if let Some(share) = call.map(|it| self.by_call.entry(it).or_default()) {
            if *share + size > self.limit / 2 {
                return over("this call alone has used half of");
            }
            *share += size;
        }
        self.used += size;
        self.logged_files.extend(access);
        Ok(true)
    }
}
