//! Glob patterns, held to the call's limits.

use pinfold_gate::{Halt, Memory};
use pinfold_posix::Budget;
use pinfold_posix::glob::{MAX_DEPTH, MAX_NEGATIONS};
pub(crate) use pinfold_posix::glob::{Pattern, SPECIAL, Syntax, has_magic, unescape};

use crate::flow::ShellResult;
use crate::state::Shell;

impl Budget for Shell {
    type Stop = Halt;
    type Memory = Memory;

    fn check(&self) -> Result<(), Halt> {
        self.cx.check()
    }

    fn reserve(&self, bytes: usize) -> Result<Memory, Halt> {
        self.cx.reserve_memory(bytes as u64)
    }
}

impl Shell {
    pub(crate) fn compile(&mut self, text: &[u8], syntax: Syntax) -> ShellResult<Pattern> {
        if let size @ 1.. = Pattern::size(text, syntax) {
            self.charge(size)?;
        }
        if let Some(pattern) = Pattern::new(self, text, syntax, self.encoding()) {
            return Ok(pattern);
        }
        self.cx.check()?;
        Err(self.over_limit(format_args!(
            "pattern depth ({MAX_DEPTH} groups, {MAX_NEGATIONS} of them `!(...)`)"
        )))
    }
}
