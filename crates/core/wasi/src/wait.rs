//! Waiting for the first of several things, for `poll` in both versions of WASI. No wait outlasts a halt.

use std::time::Duration;

use pinfold_gate::{Context, Halt, Stream};

use crate::ambient::monotonic_now;

/// How long one stream is waited for before the others get a look.
const TURN: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub(crate) enum Awaited {
    /// Ready at once. So is every stream that is written, since a write waits for itself.
    Nothing,
    /// A reading of the monotonic clock.
    Time(Duration),
    Input(Stream),
}

impl Awaited {
    /// A stream that fails counts as ready: the read will tell why.
    pub(crate) fn is_ready(&self, cx: &Context) -> bool {
        match self {
            Awaited::Nothing => true,
            Awaited::Time(time) => *time <= monotonic_now(),
            Awaited::Input(stream) => stream.wait_readable(cx, Duration::ZERO).unwrap_or(true),
        }
    }
}

/// The positions of those that are ready, once any is.
pub(crate) fn any(cx: &Context, all: &[Awaited]) -> Result<Vec<usize>, Halt> {
    loop {
        let ready = (0..).zip(all).filter(|(_, awaited)| awaited.is_ready(cx));
        let ready: Vec<_> = ready.map(|(position, _)| position).collect();
        cx.check()?;
        if !ready.is_empty() {
            return Ok(ready);
        }
        let (mut patience, mut input) = (Duration::from_secs(3600), None);
        for awaited in all {
            match awaited {
                Awaited::Nothing => {}
                Awaited::Time(time) => {
                    patience = patience.min(time.saturating_sub(monotonic_now()))
                }
                Awaited::Input(_) if input.is_some() => patience = patience.min(TURN),
                Awaited::Input(stream) => input = Some(stream),
            }
        }
        match input {
            // The next round looks at the outcome.
            Some(stream) => drop(stream.wait_readable(cx, patience)),
            None => cx.sleep(patience)?,
        }
    }
}
