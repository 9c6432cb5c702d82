//! The ways in which running leaves the straight path.

use pinfold_gate::Halt;

/// Why the commands that would come next are skipped. Any message is already printed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Flow {
    /// `break` out of this many loops, with this status.
    Break(u32, u8),
    /// `continue` the loop this many levels up.
    Continue(u32),
    Return(u8),
    /// Ends this shell or subshell.
    Exit(u8),
    /// An error that drops the rest of the current line. A builtin just fails with it.
    Abort,
    /// Ends the running builtin with this status.
    Fail(u8),
    /// An unset variable: ends this shell, with a status that depends on how it was started.
    Unbound,
    /// The gate's word, which no script can catch.
    Halt(Halt),
}

impl From<Halt> for Flow {
    fn from(halt: Halt) -> Flow {
        Flow::Halt(halt)
    }
}

/// By default, an exit status.
pub(crate) type ShellResult<T = u8> = Result<T, Flow>;

/// Turns an [`Flow::Abort`] into `None`, for the commands that survive one.
pub(crate) fn recover<T>(result: ShellResult<T>) -> ShellResult<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Flow::Abort) => Ok(None),
        Err(flow) => Err(flow),
    }
}

/// The status of a yes or a no.
pub(crate) fn status_of(success: bool) -> u8 {
    u8::from(!success)
}
