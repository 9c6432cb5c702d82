//! Conditionals and loops.

use pinfold_syntax::{Arm, ArmEnd, CommandKind, Iteration, List, Word};

use crate::flow::{Flow, ShellResult, recover, status_of};
use crate::options::Flag;
use crate::state::Shell;
use crate::text::{as_name, integer, show};

type Words = Vec<Vec<u8>>;

/// How one turn of a loop went.
enum Turn {
    Ran(u8),
    /// The condition ended the loop, which keeps its status.
    Done,
    /// The loop ends with this status.
    Failed(u8),
}

impl Shell {
    pub(super) fn run_compound(&mut self, kind: &CommandKind) -> ShellResult {
        let disposable = std::mem::take(&mut self.disposable);
        match kind {
            CommandKind::Simple(simple) => self.run_simple(simple, &[]),
            CommandKind::Group(list) => self.run_list(list),
            CommandKind::Subshell(list) if disposable => self.run_last(list),
            CommandKind::Subshell(list) => self.run_subshell(list),
            CommandKind::If(branches, otherwise) => self.run_if(branches, otherwise.as_ref()),
            CommandKind::While(condition, body) => self.run_while(condition, true, body),
            CommandKind::Until(condition, body) => self.run_while(condition, false, body),
            CommandKind::For(iteration) => self.run_for(iteration),
            CommandKind::Select(iteration) => self.run_select(iteration),
            CommandKind::ArithmeticFor(header, body) => self.run_arithmetic_for(header, body),
            CommandKind::Case(subject, arms) => self.run_case(subject, arms),
            CommandKind::Arithmetic(expression) => self
                .run_arithmetic(expression)
                .map(|truth| status_of(truth == Some(true))),
            CommandKind::Conditional(condition) => self.run_conditional(condition),
            CommandKind::Function(function) => self.define(function),
            CommandKind::Coprocess(name, command) => self.run_coprocess(name, command),
        }
    }

    fn run_subshell(&mut self, list: &List) -> ShellResult {
        let mut child = self.fork()?;
        child.loops = 0;
        child.jobs.clear();
        Ok(child.conclude(|child| child.run_list(list))?)
    }

    fn holds(&mut self, condition: &List) -> ShellResult<bool> {
        Ok(self.testing(true, |shell| shell.run_list(condition))? == 0)
    }

    fn run_if(&mut self, branches: &[(List, List)], otherwise: Option<&List>) -> ShellResult {
        for (condition, body) in branches {
            if self.holds(condition)? {
                return self.run_list(body);
            }
        }
        otherwise.map_or(Ok(0), |body| self.run_list(body))
    }

    fn repeat(&mut self, mut turn: impl FnMut(&mut Shell) -> ShellResult<Turn>) -> ShellResult {
        self.loops += 1;
        let mut status = 0;
        let result = loop {
            // Under `set -n` the body is skipped, and nothing else would end the loop.
            if self.has(Flag::Noexec) {
                break Ok(status);
            }
            match self
                .cx
                .check()
                .map_err(Flow::from)
                .and_then(|()| self.briefly(&mut turn))
            {
                Ok(Turn::Ran(latest)) => status = latest,
                Ok(Turn::Done) => break Ok(status),
                Ok(Turn::Failed(status)) | Err(Flow::Break(1, status)) => break Ok(status),
                Err(Flow::Continue(1)) => (status, self.status) = (0, 0),
                Err(Flow::Break(levels, status)) => break Err(Flow::Break(levels - 1, status)),
                Err(Flow::Continue(levels)) => break Err(Flow::Continue(levels - 1)),
                Err(flow) => break Err(flow),
            }
        };
        self.loops -= 1;
        result
    }

    fn run_while(&mut self, condition: &List, wanted: bool, body: &List) -> ShellResult {
        self.repeat(|shell| {
            if shell.holds(condition)? == wanted {
                shell.run_list(body).map(Turn::Ran)
            } else {
                Ok(Turn::Done)
            }
        })
    }

    /// The variable and the words of `for` or `select`; `None` if the name is none.
    fn loop_words<'a>(
        &mut self,
        iteration: &'a Iteration,
    ) -> ShellResult<Option<(&'a str, Words)>> {
        let Some(name) = as_name(&iteration.name) else {
            self.complain(format_args!(
                "`{}': not a valid identifier",
                show(&iteration.name)
            ));
            return Ok(None);
        };
        let words = match &iteration.words {
            Some(words) => self.expand_words(words)?,
            None => {
                self.charge(self.parameters.list().iter().map(Vec::len).sum())?;
                self.parameters.list().to_vec()
            }
        };
        Ok(Some((name, words)))
    }

    fn run_for(&mut self, iteration: &Iteration) -> ShellResult {
        let Some((name, words)) = self.loop_words(iteration)? else {
            return Ok(1);
        };
        let (mut words, line) = (words.into_iter(), self.line);
        self.repeat(|shell| {
            let Some(word) = words.next() else {
                return Ok(Turn::Done);
            };
            shell.line = line;
            shell.trace(|| crate::print::loop_header("for", iteration))?;
            shell.run_debug_trap()?;
            match recover(shell.set_loop_variable(name, word))? {
                Some(()) => shell.run_list(&iteration.body).map(Turn::Ran),
                None => Ok(Turn::Failed(1)),
            }
        })
    }

    fn run_select(&mut self, iteration: &Iteration) -> ShellResult {
        let Some((name, words)) = self.loop_words(iteration)? else {
            return Ok(1);
        };
        let mut show_menu = true;
        self.repeat(|shell| {
            if words.is_empty() {
                return Ok(Turn::Done);
            }
            for (number, word) in (1..).zip(&words).filter(|_| show_menu) {
                shell.print_error(format!("{number}) {}\n", show(word)).as_bytes());
            }
            shell.print_error(shell.scalar("PS3").unwrap_or(b"#? "));
            if shell.read_reply()? != 0 {
                shell.print(b"\n")?;
                return Ok(Turn::Failed(1));
            }
            let reply = shell.scalar("REPLY").unwrap_or_default();
            show_menu = reply.is_empty();
            if show_menu {
                return Ok(Turn::Ran(0));
            }
            let chosen = integer(reply)
                .and_then(|number| words.get(usize::try_from(number).ok()?.checked_sub(1)?));
            shell.set(name, chosen.cloned().unwrap_or_default())?;
            shell.run_list(&iteration.body).map(Turn::Ran)
        })
    }

    /// Whether the expression is not zero; `None` if it is malformed.
    fn run_arithmetic(&mut self, expression: &Word) -> ShellResult<Option<bool>> {
        self.run_debug_trap()?;
        let text = self.arithmetic_text(&expression.parts)?;
        self.trace(|| [b"(( ", &*text, b" ))"].concat())?;
        Ok(recover(self.evaluate(&text))?.map(|value| value != 0))
    }

    fn run_arithmetic_for(
        &mut self,
        [start, condition, step]: &[Word; 3],
        body: &List,
    ) -> ShellResult {
        let (mut before, line) = (start, self.line);
        self.repeat(|shell| {
            shell.line = line;
            let mut run = |expression: &Word| match expression.text.trim_ascii() {
                b"" => Ok(Some(true)),
                _ => shell.run_arithmetic(expression),
            };
            if run(std::mem::replace(&mut before, step))?.is_none() {
                return Ok(Turn::Failed(1));
            }
            match run(condition)? {
                Some(true) => shell.run_list(body).map(Turn::Ran),
                Some(false) => Ok(Turn::Done),
                None => Ok(Turn::Failed(1)),
            }
        })
    }

    fn run_case(&mut self, subject: &Word, arms: &[Arm]) -> ShellResult {
        self.trace(|| [b"case ", &*subject.text, b" in"].concat())?;
        self.run_debug_trap()?;
        let text = self.expand_string(&subject.parts)?;
        let (mut status, mut falling) = (0, false);
        for arm in arms {
            if falling || self.arm_matches(arm, &text)? {
                status = self.run_list(&arm.body)?;
                falling = arm.end == ArmEnd::FallThrough;
                if arm.end == ArmEnd::Break {
                    break;
                }
            }
        }
        Ok(status)
    }

    fn arm_matches(&mut self, arm: &Arm, text: &[u8]) -> ShellResult<bool> {
        for pattern in &arm.patterns {
            let pattern = self.expand_pattern_text(&pattern.parts)?;
            if self.case_pattern(&pattern, false)?.matches(self, text)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
