//! `set -x`

use crate::flow::{ShellResult, recover};
use crate::options::Flag;
use crate::quote;
use crate::state::Shell;
use crate::text::{Cut, digits};

impl Shell {
    pub(crate) fn trace(&mut self, line: impl FnOnce() -> Vec<u8>) -> ShellResult<()> {
        if self.has(Flag::Xtrace) {
            self.write_trace(&line())
        } else {
            Ok(())
        }
    }

    pub(super) fn trace_words(&mut self, argv: &[Vec<u8>]) -> ShellResult<()> {
        self.trace(|| {
            argv.iter()
                .map(|word| quote::traced(word))
                .collect::<Vec<_>>()
                .join(&b' ')
        })
    }

    fn write_trace(&mut self, line: &[u8]) -> ShellResult<()> {
        let written = self.scalar("PS4").unwrap_or_default().to_vec();
        // What the prompt runs is neither traced nor seen in `$?`.
        let outer = (self.status, self.substitution_status);
        self.options.set(Flag::Xtrace, false);
        let prompt = self.expand_prompt(&written);
        self.options.set(Flag::Xtrace, true);
        (self.status, self.substitution_status) = outer;
        let prompt = recover(prompt)?.unwrap_or(written);
        let levels = prompt
            .before(self.encoding().offset(&prompt, 1))
            .repeat(self.trace_depth);
        let descriptor = self.scalar("BASH_XTRACEFD").and_then(digits).unwrap_or(2);
        self.write(descriptor, &[&levels, &prompt, line, b"\n"].concat())
            .ok();
        Ok(())
    }
}
