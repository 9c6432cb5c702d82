//! A signal does not make a brokered call fail with `EINTR`, which the same call never would outside the jail.
//!
//! Until the supervisor has taken a call up, the kernel lets a handler without `SA_RESTART` interrupt it. So a process
//! that installs one is traced, with its forks, until it executes another program; at each signal, such a call is
//! marked to be made again. Tracing decides nothing: where it is not allowed, the process just goes on.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, WaitStatus};

use super::{Caller, Reply, terminals};
use crate::linux::sys::{self, Listener, Trace};
use crate::linux::{filter, lock};

/// The kernel's own results for an interrupted call: made again only with `SA_RESTART`, and made again always.
const RESTART_IF_ASKED: i64 = -512;
const RESTART_ALWAYS: i64 = -513;

/// Offsets in x86-64's `user_regs_struct`.
const RESULT: usize = 10 * 8;
const SECOND_ARGUMENT: usize = 13 * 8;
const CALL_NUMBER: usize = 15 * 8;

pub(super) struct Signals {
    /// Readable when a child or a traced thread has news, or `waiting` has an entry.
    news: OwnedFd,
    /// Calls of `sigaction`, each with its thread. Only the thread that reaps children can trace them.
    waiting: Mutex<Vec<(u64, u32)>>,
}

impl Signals {
    /// Must be called before any thread is started.
    pub(super) fn new() -> io::Result<Signals> {
        Ok(Signals {
            news: sys::child_signals()?,
            waiting: Mutex::default(),
        })
    }

    pub(super) fn news(&self) -> BorrowedFd<'_> {
        self.news.as_fd()
    }

    /// Serves a `sigaction` whose new action is at this address.
    pub(super) fn set_action(&self, caller: &Caller, call: u64, action: u64) -> Reply {
        let field = |index: u64| caller.word(action.wrapping_add(8 * index));
        let interrupts = action != 0
            && field(0).is_ok_and(|handler| handler > libc::SIG_IGN as u64)
            && field(1).is_ok_and(|flags| flags & libc::SA_RESTART as u64 == 0);
        if !interrupts {
            return Reply::Proceed;
        }
        lock(&self.waiting).push((call, caller.thread));
        let _ = rustix::process::kill_process(rustix::process::getpid(), Signal::CHILD);
        Reply::Later
    }

    /// Starts to trace the processes that wait for it, and lets them go on.
    pub(super) fn trace_waiting(&self, listener: &Listener) {
        let _ = rustix::io::read(&self.news, &mut [0; size_of::<libc::signalfd_siginfo>()]);
        for (call, thread) in std::mem::take(&mut *lock(&self.waiting)) {
            let threads = std::fs::read_dir(format!("/proc/{thread}/task"));
            for entry in threads.into_iter().flatten().flatten() {
                let id = entry.file_name().to_str().and_then(|it| it.parse().ok());
                if let Some(id) = id.and_then(Pid::from_raw)
                    && listener.is_waiting(call)
                {
                    sys::trace(id, Trace::Begin);
                }
            }
            listener.proceed(call);
        }
    }
}

/// Lets a traced thread that has stopped go on, as if it were not traced.
pub(super) fn resume(thread: Pid, stop: WaitStatus) {
    let signal = libc::WSTOPSIG(stop.as_raw());
    let step = match stop.as_raw() >> 16 {
        0 => {
            if sys::register(thread, RESULT) == Some(RESTART_IF_ASKED)
                && waits_only_for_supervisor(thread)
            {
                sys::trace(thread, Trace::SetRegister(RESULT, RESTART_ALWAYS));
            }
            Trace::Continue(signal)
        }
        libc::PTRACE_EVENT_EXEC => Trace::End,
        libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => Trace::StayStopped,
        _ => Trace::Continue(0),
    };
    sys::trace(thread, step);
}

/// A call that can also wait in the kernel must stay interruptible: `flock -w` ends its wait with a signal.
fn waits_only_for_supervisor(thread: Pid) -> bool {
    let operation = sys::register(thread, SECOND_ARGUMENT).unwrap_or(0);
    sys::register(thread, CALL_NUMBER).is_some_and(|call| match call {
        libc::SYS_flock => operation as i32 & (libc::LOCK_NB | libc::LOCK_UN) != 0,
        libc::SYS_ioctl => operation as u32 == terminals::RESIZE,
        _ => filter::is_brokered(call),
    })
}
