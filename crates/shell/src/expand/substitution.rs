//! `$(...)`, `<(...)` and `>(...)`.

use std::sync::Arc;

use pinfold_gate::Stream;
use pinfold_syntax::{CommandKind, Descriptor, List, Redirect, Redirection};

use crate::flow::{ShellResult, recover};
use crate::options::Flag;
use crate::process::Role;
use crate::state::Shell;

/// Bash's first descriptor for a process substitution; it counts down from there.
const FIRST_DESCRIPTOR: u32 = 63;

/// The redirection of `$(< file)`.
fn lone_input(list: &List) -> Option<&Redirect> {
    let [item] = list.items.as_slice() else {
        return None;
    };
    let ([command], []) = (item.first.commands.as_slice(), item.rest.as_slice()) else {
        return None;
    };
    let (CommandKind::Simple(simple), [redirect]) = (&command.kind, command.redirects.as_slice())
    else {
        return None;
    };
    let input = matches!(
        (&redirect.operator, &redirect.descriptor),
        (
            Redirection::Read,
            Descriptor::Default | Descriptor::Number(0)
        )
    );
    (input && simple.arguments.is_empty() && simple.assignments.is_empty()).then_some(redirect)
}

impl Shell {
    pub(super) fn substitute_command(&mut self, list: &List) -> ShellResult<Vec<u8>> {
        if list.items.is_empty() {
            return Ok(Vec::new());
        }
        let (mut output, status) = match lone_input(list) {
            Some(redirect) => match recover(self.read_input_of(redirect))? {
                Some(contents) => (contents, 0),
                None => (Vec::new(), 1),
            },
            None => self.capture(list)?,
        };
        (self.status, self.substitution_status) = (status, Some(status));
        if memchr::memchr(0, &output).is_some() {
            self.complain("warning: command substitution: ignored null byte in input");
            output.retain(|&byte| byte != 0);
        }
        while output.pop_if(|last| *last == b'\n').is_some() {}
        Ok(output)
    }

    fn capture(&mut self, list: &List) -> ShellResult<(Vec<u8>, u8)> {
        let (stream, capture) = Stream::capture(&self.cx);
        let mut child = self.fork()?;
        child.descriptors.set(1, stream);
        child.trace_depth += 1;
        child.options.set(
            Flag::Errexit,
            self.has(Flag::Errexit) && self.has(Flag::InheritErrexit),
        );
        let status = child.conclude(|child| child.run_list(list))?;
        // As with a pipe, the end comes when no background job can write any more.
        self.session.wait_until(&self.cx, || !capture.is_open())?;
        let output = capture.take();
        self.charge(output.len())?;
        Ok((output, status))
    }

    fn read_input_of(&mut self, redirect: &Redirect) -> ShellResult<Vec<u8>> {
        let path = self.redirect_path(&redirect.target)?;
        self.read_file(&path, usize::MAX)
    }

    /// `<(< file)`
    fn copy_input_of(&mut self, redirect: &Redirect) -> ShellResult {
        let contents = self.read_input_of(redirect)?;
        self.print(&contents).map(|()| 0)
    }

    /// Starts the list on one end of a pipe, and gives the path of the other end.
    pub(super) fn substitute_process(
        &mut self,
        list: &Arc<List>,
        consumes: bool,
    ) -> ShellResult<Vec<u8>> {
        let (reader, writer) = self.pipe()?;
        let mut candidates = (10..=FIRST_DESCRIPTOR)
            .rev()
            .chain(FIRST_DESCRIPTOR..crate::limits::DESCRIPTORS);
        let number = self.free_descriptor(&mut candidates)?;
        let mut child = self.fork()?;
        for &sibling in &self.substitutions {
            child.descriptors.close(sibling);
        }
        child.trace_depth += 1;
        let (ours, role) = if consumes {
            child.descriptors.set(0, reader);
            (writer, Role::Consumer)
        } else {
            child.descriptors.set(1, writer);
            (reader, Role::Producer)
        };
        let (list, text) = (list.clone(), list.items.first().map(|item| &*item.text));
        self.start_job(
            child,
            role,
            text.unwrap_or_default(),
            move |child| match lone_input(&list) {
                Some(redirect) => child.copy_input_of(redirect),
                None => child.run_last(&list),
            },
        )?;
        self.descriptors.set(number, ours);
        self.substitutions.push(number);
        Ok(format!("/dev/fd/{number}").into_bytes())
    }
}
