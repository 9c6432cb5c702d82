//! The shell's own limits. Memory, time and processes are the policy's.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use pinfold_gate::Memory;

use crate::flow::{Flow, ShellResult};
use crate::state::Shell;

/// Bytes in one script, sourced file or `eval` string.
pub(crate) const SCRIPT_SIZE: usize = 64 << 20;
/// Function calls and sourced files in progress.
pub(crate) const FUNCTION_DEPTH: usize = 1000;
/// Subshells, jobs and `bash -c` inside one another.
pub(crate) const SUBSHELL_DEPTH: u32 = 500;
/// Words from one brace expansion.
pub(crate) const BRACE_WORDS: usize = 10_000_000;
/// Parentheses and variables inside one another, in arithmetic.
pub(crate) const ARITHMETIC_DEPTH: u32 = 1024;
/// One more than the highest descriptor.
pub(crate) const DESCRIPTORS: u32 = 1024;

/// How often one call says that it has reached a limit.
const LIMITS_REPORTED: u64 = 10;

/// The stack that the interpreter may fill. The rest of [`crate::STACK_SIZE`] is for what runs on
/// top of it without asking: the parser, a WASI command, the caller's own frames.
const STACK_BUDGET: usize = 5 << 20;
const STACK_STEP: usize = 256 << 10;

thread_local! {
    static BASE: Cell<usize> = const { Cell::new(0) };
    /// How deep the stack may go before more of it is counted against the memory limit.
    static COUNTED: Cell<usize> = const { Cell::new(STACK_STEP) };
    static MEMORY: Cell<Option<Memory>> = const { Cell::new(None) };
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Remembers where this thread first entered the shell. A shell that is entered again further up
/// the same stack, as by `find -exec bash -c`, shares the outer one's budget.
pub(crate) struct StackBase(usize);

impl StackBase {
    pub(crate) fn mark() -> StackBase {
        let outer = BASE.get();
        if outer == 0 {
            BASE.set(stack_position());
        }
        StackBase(outer)
    }
}

impl Drop for StackBase {
    fn drop(&mut self) {
        BASE.set(self.0);
        if self.0 == 0 && COUNTED.replace(STACK_STEP) > STACK_STEP {
            MEMORY.set(None);
        }
    }
}

impl Shell {
    /// Every recursion that a script can drive calls this on its way down.
    pub(crate) fn check_stack(&self) -> ShellResult<()> {
        let depth = BASE.get().abs_diff(stack_position());
        if depth <= COUNTED.get() {
            return Ok(());
        }
        if depth > STACK_BUDGET {
            let budget = STACK_BUDGET >> 20;
            return Err(self.over_limit(format_args!("nesting depth ({budget} MiB of stack)")));
        }
        COUNTED.set(depth.next_multiple_of(STACK_STEP));
        MEMORY.set(Some(self.cx.reserve_memory(COUNTED.get() as u64)?));
        Ok(())
    }

    /// Reports a limit where no redirection can hide it, and ends this shell.
    pub(crate) fn over_limit(&self, limit: fmt::Arguments<'_>) -> Flow {
        self.report_limit(&format!(
            "line {}: over the shell's limit on {limit}",
            self.line
        ))
    }

    pub(crate) fn report_limit(&self, message: &str) -> Flow {
        // A subshell's end need not be the script's, which could then fill the screen with these.
        if self.session.limits_reached.fetch_add(1, Relaxed) < LIMITS_REPORTED {
            self.cx.notice(message);
        }
        Flow::Exit(2)
    }
}
