//! Running the tree: lists, `&&` and `||`, and what every command has in common.

mod compound;
mod condition;
mod function;
mod jobs;
mod pipeline;
mod redirect;
mod script;
mod simple;
mod trace;
pub(crate) mod traps;

use pinfold_syntax::{AndOr, Command, CommandKind, Connector, List};

use crate::flow::ShellResult;
use crate::options::Flag;
use crate::state::Shell;

pub(crate) use pipeline::Stopwatch;

impl Shell {
    pub(crate) fn run_list(&mut self, list: &List) -> ShellResult {
        let mut status = 0;
        for item in &list.items {
            if self.has(Flag::Noexec) {
                break;
            }
            status = if item.background {
                self.run_in_background(item)?
            } else {
                self.run_and_or(item)?
            };
            self.status = status;
        }
        Ok(status)
    }

    /// Runs all that is left for a subshell to do.
    pub(crate) fn run_last(&mut self, list: &List) -> ShellResult {
        self.disposable = matches!(&*list.items, [item] if is_one_step(item) && !item.background);
        self.run_list(list)
    }

    fn run_and_or(&mut self, item: &AndOr) -> ShellResult {
        let mut status = self.testing(!item.rest.is_empty(), |shell| {
            shell.run_pipeline(&item.first)
        })?;
        for (index, (connector, pipeline)) in item.rest.iter().enumerate() {
            if (status == 0) == (*connector == Connector::And) {
                status = self.testing(index + 1 < item.rest.len(), |shell| {
                    shell.run_pipeline(pipeline)
                })?;
            }
        }
        Ok(status)
    }

    /// Runs `work` with `set -e` and the `ERR` trap held back, if its status is `tested`.
    fn testing(
        &mut self,
        tested: bool,
        work: impl FnOnce(&mut Shell) -> ShellResult,
    ) -> ShellResult {
        let outer = self.tested;
        self.tested |= tested;
        let result = work(self);
        self.tested = outer;
        result
    }

    /// Sets `$LINENO` and `$BASH_COMMAND`.
    fn arrive_at(&mut self, command: &Command) {
        self.line = command.line;
        if !self.traps.is_running() && !command.text.is_empty() {
            self.dynamic.command = Some(command.text.clone());
        }
    }

    pub(crate) fn run_command(&mut self, command: &Command) -> ShellResult {
        self.cx.check()?;
        self.arrive_at(command);
        self.check_stack()?;
        let (mark, substitutions) = (self.scratch.mark(), self.substitutions.len());
        let result = match &command.kind {
            CommandKind::Simple(simple) => self.run_simple(simple, &command.redirects),
            kind if command.redirects.is_empty() => self.run_compound(kind),
            kind => self.run_redirected(kind, command),
        };
        while self.substitutions.len() > substitutions
            && let Some(number) = self.substitutions.pop()
        {
            self.descriptors.close(number);
        }
        self.scratch.release(mark);
        result
    }

    fn run_redirected(&mut self, kind: &CommandKind, command: &Command) -> ShellResult {
        let work = |shell: &mut Shell| shell.run_compound(kind);
        let status = match kind {
            CommandKind::Subshell(_) => self.with_child_redirections(&command.redirects, work),
            _ => self.with_redirections(&command.redirects, work),
        };
        match status? {
            Some(status) => Ok(status),
            None if reports_failure(kind) => Ok(1),
            None => self.note_failure(1),
        }
    }
}

fn is_one_step(item: &AndOr) -> bool {
    item.rest.is_empty() && item.first.timing.is_none()
}

/// Whether a failure is the command's own, rather than that of a command inside it.
fn reports_failure(kind: &CommandKind) -> bool {
    matches!(
        kind,
        CommandKind::Simple(_)
            | CommandKind::Subshell(_)
            | CommandKind::Arithmetic(_)
            | CommandKind::Conditional(_)
    )
}
