//! Traps, and `set -e`. No signal of the host's ever reaches a trap: only the script's own `kill`.

use std::collections::BTreeMap;

use pinfold_gate::{Context, Halt};

use crate::flow::{Flow, ShellResult};
use crate::memory::Shared;
use crate::options::{Flag, Options};
use crate::process::{Disposition, signal_name, signal_number};
use crate::state::Shell;

/// What a trap waits for, in the order that `trap` lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Event {
    Exit,
    Signal(u8),
    Debug,
    Error,
    Return,
}

impl Event {
    pub(crate) fn parse(text: &[u8]) -> Option<Event> {
        Some(match text.to_ascii_uppercase().as_slice() {
            b"DEBUG" => Event::Debug,
            b"ERR" => Event::Error,
            b"RETURN" => Event::Return,
            _ => signal_number(text).map(|number| {
                if number == 0 {
                    Event::Exit
                } else {
                    Event::Signal(number)
                }
            })?,
        })
    }

    pub(crate) fn name(self) -> String {
        match self {
            Event::Exit => "EXIT".into(),
            Event::Signal(number) => format!("SIG{}", signal_name(number).unwrap_or_default()),
            Event::Debug => "DEBUG".into(),
            Event::Error => "ERR".into(),
            Event::Return => "RETURN".into(),
        }
    }

    /// Whether a function or subshell keeps this trap.
    fn is_inherited(self, options: &Options) -> bool {
        match self {
            Event::Error => options.has(Flag::Errtrace),
            Event::Debug | Event::Return => options.has(Flag::Functrace),
            Event::Exit | Event::Signal(_) => false,
        }
    }
}

type Action = Shared<Vec<u8>>;

#[derive(Clone, Default)]
pub(crate) struct Traps {
    /// Each action, and whether it runs here. A subshell still lists those of its parent.
    actions: BTreeMap<Event, (Action, bool)>,
    running: Vec<Event>,
    /// `$?` as the running trap found it, which is what a bare `exit` there gives.
    pub(crate) entry_status: Option<u8>,
}

impl Traps {
    pub(crate) fn list(&self) -> impl Iterator<Item = (Event, &[u8])> {
        self.actions
            .iter()
            .map(|(event, (action, _))| (*event, action.as_slice()))
    }

    fn action(&self, event: Event) -> Option<Action> {
        let (action, active) = self.actions.get(&event)?;
        (*active && !self.running.contains(&event)).then(|| action.clone())
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub(super) fn watches_errors(&self) -> bool {
        self.actions
            .get(&Event::Error)
            .is_some_and(|(_, active)| *active)
    }

    pub(crate) fn forget_exit(&mut self) {
        self.actions.remove(&Event::Exit);
    }

    pub(crate) fn enter_subshell(&mut self, options: &Options) {
        for (event, (action, active)) in &mut self.actions {
            *active &= event.is_inherited(options) || action.is_empty();
        }
    }

    /// Sets aside the traps that a function does not inherit.
    pub(super) fn enter_function(&mut self, options: &Options) -> Vec<(Event, (Action, bool))> {
        self.actions
            .extract_if(Event::Debug.., |event, _| !event.is_inherited(options))
            .collect()
    }

    pub(super) fn leave_function(&mut self, set_aside: Vec<(Event, (Action, bool))>) {
        for (event, trap) in set_aside {
            self.actions.entry(event).or_insert(trap);
        }
    }

    fn set(&mut self, cx: &Context, event: Event, action: Option<&[u8]>) -> Result<(), Halt> {
        self.actions
            .retain(|each, (_, active)| *active && *each != event);
        if let Some(action) = action {
            self.actions
                .insert(event, (Shared::new(cx, action.to_vec())?, true));
        }
        Ok(())
    }
}

impl Shell {
    /// Sets a trap, or with `None` takes it away.
    pub(crate) fn set_trap(&mut self, event: Event, action: Option<&[u8]>) -> ShellResult<()> {
        if let Event::Signal(signal) = event {
            let disposition = match action {
                None => Disposition::Default,
                Some([]) => Disposition::Ignore,
                Some(_) => Disposition::Trap,
            };
            self.process.set_disposition(signal, disposition);
        }
        Ok(self.traps.set(&self.cx, event, action)?)
    }

    /// Runs the trap for an event, if there is one. It leaves `$?` as it was.
    pub(super) fn run_trap(&mut self, event: Event) -> ShellResult<()> {
        let Some(action) = self.traps.action(event) else {
            return Ok(());
        };
        let outer = (
            self.status,
            self.dynamic.pipe_status.clone(),
            self.traps.entry_status.replace(self.status),
        );
        let line = if matches!(event, Event::Exit | Event::Signal(_)) {
            1
        } else {
            self.line
        };
        self.traps.running.push(event);
        let result = self.run_text(&action, None, line);
        self.traps.running.pop();
        (
            self.status,
            self.dynamic.pipe_status,
            self.traps.entry_status,
        ) = outer;
        result.map(drop)
    }

    pub(super) fn run_debug_trap(&mut self) -> ShellResult<()> {
        self.run_trap(Event::Debug)
    }

    pub(super) fn run_return_trap(&mut self) -> ShellResult<()> {
        self.run_trap(Event::Return)
    }

    pub(crate) fn run_signal_traps(&mut self) -> ShellResult<()> {
        while let Some(signal) = self.process.take_pending() {
            self.run_trap(Event::Signal(signal))?;
        }
        Ok(())
    }

    pub(super) fn note_failure(&mut self, status: u8) -> ShellResult {
        self.react_to(status, true)
    }

    /// What a command's failure sets off. The `ERR` trap must have been `watching` when it began.
    pub(super) fn react_to(&mut self, status: u8, watching: bool) -> ShellResult {
        if status == 0 || self.tested {
            return Ok(status);
        }
        self.status = status;
        if watching {
            self.run_trap(Event::Error)?;
        }
        if self.has(Flag::Errexit) {
            Err(Flow::Exit(status))
        } else {
            Ok(status)
        }
    }
}
