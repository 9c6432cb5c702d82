//! Every open and change is offered to git's assistant first, with the command line of the process that makes it.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex};

use pinfold_gate::Context;
use pinfold_git::{Assistant, Operation, Setup};
use rustix::fs::OFlags;

use super::Caller;
use crate::linux::lock;

pub(super) struct Git {
    pub(super) assistant: Assistant,
    /// By thread.
    callers: Mutex<HashMap<u32, Arc<pinfold_git::Caller>>>,
}

impl Git {
    pub(super) fn new(setup: &Setup) -> Git {
        Git {
            assistant: Assistant::new(setup),
            callers: Mutex::default(),
        }
    }

    /// A thread that executes a program gets another command line.
    pub(super) fn forget(&self, caller: &Caller) {
        lock(&self.callers).remove(&caller.thread);
    }

    pub(super) fn open(
        &self,
        cx: &Context,
        caller: &Caller,
        path: &Path,
        flags: OFlags,
        mode: u32,
    ) -> io::Result<Option<OwnedFd>> {
        self.assistant
            .open(cx, &self.describe(caller), path, flags, mode)
    }

    /// Makes a change, or has `otherwise` make it.
    pub(super) fn change(
        &self,
        cx: &Context,
        caller: &Caller,
        operation: Operation,
        otherwise: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        match self
            .assistant
            .change(cx, &self.describe(caller), operation)?
        {
            true => Ok(()),
            false => otherwise(),
        }
    }

    pub(super) fn is_caller(&self, caller: &Caller) -> bool {
        self.describe(caller).is_git()
    }

    fn describe(&self, caller: &Caller) -> Arc<pinfold_git::Caller> {
        let read = || {
            let line =
                std::fs::read(format!("/proc/{}/cmdline", caller.thread)).unwrap_or_default();
            Arc::new(pinfold_git::Caller::new(
                line.split(|it| *it == 0).map(<[u8]>::to_vec).collect(),
            ))
        };
        Arc::clone(
            lock(&self.callers)
                .entry(caller.thread)
                .or_insert_with(read),
        )
    }
}
