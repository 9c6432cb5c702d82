//! Keeps the whole of output that was cut, under `$TMPDIR`.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytesize::ByteSize;
use pinfold_gate::{Budget, Context, OpenOptions, Pause, Stream};

use crate::agent::Agent;
use crate::call::ToolCall;

const MAX_BYTES: u64 = 64 << 20;

/// How many saved outputs an agent keeps.
const MAX_FILES: u64 = 16;

/// Output is held in memory up to here, so that short output touches no file.
const BUFFER: usize = 256 << 10;

pub(super) struct SavedOutput {
    agent: Arc<Agent>,
    cx: Context,
    _no_deadline: Pause,
    waiting: Vec<u8>,
    file: Option<(Stream, u64)>,
    room: u64,
    is_capped: bool,
    has_failed: bool,
}

impl SavedOutput {
    pub(super) fn new(call: &ToolCall) -> Option<SavedOutput> {
        let agent = &call.agent;
        agent.run.saves_long_output.then(|| {
            // A budget of its own: the script is not charged, and what it printed before a halt is kept.
            let limits = call.cx.policy().limits();
            let (observer, launcher) = (call.observer.clone(), agent.run.dispatcher.clone());
            let cx = Context::new(agent.gate.clone(), Budget::new(limits), observer, launcher);
            SavedOutput {
                agent: agent.clone(),
                _no_deadline: cx.pause_clock(),
                cx,
                waiting: Vec::new(),
                file: None,
                room: MAX_BYTES.min(limits.written),
                is_capped: false,
                has_failed: false,
            }
        })
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let taken = bytes.get(..self.room as usize).unwrap_or(bytes);
        self.is_capped |= taken.len() < bytes.len();
        self.room -= taken.len() as u64;
        self.waiting.extend_from_slice(taken);
        if self.waiting.len() >= BUFFER {
            self.flush();
        }
    }

    /// Says where the output is, unless it could not be saved.
    pub(super) fn finish(mut self) -> Option<String> {
        self.flush();
        let (file, number) = self.file.filter(|_| !self.has_failed)?;
        let part = match self.is_capped {
            true => format!("first {} of the", ByteSize(file.metadata().ok()?.size)),
            false => "whole".to_owned(),
        };
        Some(format!(
            "(the {part} output is in $TMPDIR/{})",
            name(number)
        ))
    }

    fn flush(&mut self) {
        if !self.has_failed && self.write().is_err() {
            (self.has_failed, self.room) = (true, 0);
        }
        self.waiting.clear();
    }

    fn write(&mut self) -> io::Result<()> {
        if self.file.is_none() {
            let number = self.agent.saved_outputs.fetch_add(1, Relaxed) + 1;
            if number > MAX_FILES {
                let _ = self.cx.remove_file(&self.path(number - MAX_FILES));
            }
            let options = OpenOptions {
                exclusive: true,
                ..OpenOptions::WRITE
            };
            self.file = Some((self.cx.open(&self.path(number), options)?, number));
        }
        self.file
            .iter()
            .try_for_each(|(file, _)| file.write_all(&self.cx, &self.waiting))
    }

    fn path(&self, number: u64) -> PathBuf {
        self.cx.scratch().tmp().join(name(number))
    }
}

fn name(number: u64) -> String {
    format!("pinfold-output-{number}.txt")
}
