//! Output that goes to code instead of a file. What is kept counts against the call's memory.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Context, Memory, Stream};

/// Takes what is written to a stream. It must not make the writer wait for long.
pub trait Sink: Send + Sync {
    /// Takes all the bytes.
    fn write(&self, bytes: &[u8]) -> io::Result<()>;
}

/// What has been written to a capturing stream.
#[derive(Debug)]
pub struct Capture(Arc<Held>);

#[derive(Debug)]
struct Held(Mutex<(Vec<u8>, Memory)>);

impl Stream {
    /// Output that is kept in memory, as for `$(...)`, and counted against the `memory` limit.
    pub fn capture(cx: &Context) -> (Stream, Capture) {
        let held = Arc::new(Held(Mutex::new((Vec::new(), Memory::none(cx.budget())))));
        (Stream::from_sink(held.clone()), Capture(held))
    }
}

impl Capture {
    /// Takes the bytes so far. They stay counted until this and the stream are dropped.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().0)
    }

    /// Whether anything could still write to it, such as a background job.
    pub fn is_open(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

impl Held {
    fn lock(&self) -> MutexGuard<'_, (Vec<u8>, Memory)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sink for Held {
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let (held, memory) = &mut *self.lock();
        memory.grow(bytes.len() as u64)?;
        held.extend_from_slice(bytes);
        Ok(())
    }
}
