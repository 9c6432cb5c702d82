//! What an explanation asks of the dispatcher, besides launching.

use pinfold_gate::{Command, Context};

use super::Dispatcher;
use crate::native::Native;

impl Dispatcher {
    /// The plain name of a command that is Pinfold's own.
    pub(crate) fn own_name(&self, cx: &Context, command: &Command) -> Option<Vec<u8>> {
        let (_, name) = self.own(
            cx,
            command.argv.first()?,
            command.variable("PATH"),
            &command.cwd,
        )?;
        Some(name)
    }

    pub(crate) fn native(&self) -> &Native {
        &self.native
    }
}
