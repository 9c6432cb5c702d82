//! A thread that hashes and writes one batch of records while a search fills the next.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use super::sink::Sink;
use crate::lock;

pub(super) struct Background {
    batches: Sender<Vec<u8>>,
    /// Each batch comes back: empty if it was written, and whole if not.
    leftovers: Receiver<Vec<u8>>,
    is_busy: bool,
}

impl Background {
    /// The thread ends when this is dropped.
    pub(super) fn start(sink: Arc<Mutex<Sink>>) -> io::Result<Background> {
        let (batches, incoming) = mpsc::channel::<Vec<u8>>();
        let (outgoing, leftovers) = mpsc::channel();
        let builder = thread::Builder::new().name("pinfold-audit".into());
        builder.stack_size(256 << 10).spawn(move || {
            for mut batch in incoming {
                if lock(&sink).write(&batch).is_ok() {
                    batch.clear();
                }
                // The run may have been dropped meanwhile.
                let _ = outgoing.send(batch);
            }
        })?;
        Ok(Background {
            batches,
            leftovers,
            is_busy: false,
        })
    }

    /// Hands over a batch. The one before must have been [`finish`](Self::finish)ed.
    pub(super) fn begin(&mut self, batch: Vec<u8>) {
        // If the thread has gone, `finish` says so.
        let _ = self.batches.send(batch);
        self.is_busy = true;
    }

    /// Waits for the batch in hand, if there is one, and gives what is still to be written of it.
    pub(super) fn finish(&mut self) -> io::Result<Vec<u8>> {
        if !self.is_busy {
            return Ok(Vec::new());
        }
        let lost = |_| io::Error::other("its thread stopped, and records are lost");
        let leftover = self.leftovers.recv().map_err(lost)?;
        self.is_busy = false;
        Ok(leftover)
    }
}
