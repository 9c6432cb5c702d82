//! Reading a stream byte by byte, without taking from it what the next command should get.

use std::io::{self, SeekFrom};
use std::time::Instant;

use pinfold_gate::{Context, Stream};

pub(crate) struct Input {
    stream: Stream,
    /// How much one read may ask for.
    chunk: usize,
    buffer: Vec<u8>,
    position: usize,
    deadline: Option<Instant>,
}

impl Input {
    /// For a reader that may stop early: what cannot be put back is read one byte at a time.
    pub(crate) fn careful(stream: Stream, deadline: Option<Instant>) -> Input {
        let chunk = if stream.is_seekable() { 256 } else { 1 };
        Input {
            stream,
            chunk,
            buffer: Vec::new(),
            position: 0,
            deadline,
        }
    }

    /// For a reader that goes on to the end.
    pub(crate) fn greedy(stream: Stream) -> Input {
        Input {
            stream,
            chunk: 32 << 10,
            buffer: Vec::new(),
            position: 0,
            deadline: None,
        }
    }

    /// The next byte, or `None` at the end. Past the deadline, the error is `TimedOut`.
    pub(crate) fn next(&mut self, cx: &Context) -> io::Result<Option<u8>> {
        if self.position == self.buffer.len() {
            if let Some(deadline) = self.deadline {
                let left = deadline.saturating_duration_since(Instant::now());
                if left.is_zero() || !self.stream.wait_readable(cx, left)? {
                    return Err(io::ErrorKind::TimedOut.into());
                }
            }
            self.buffer.resize(self.chunk, 0);
            let result = self.stream.read(cx, &mut self.buffer);
            self.buffer.truncate(*result.as_ref().unwrap_or(&0));
            self.position = 0;
            result?;
        }
        Ok(self
            .buffer
            .get(self.position)
            .copied()
            .inspect(|_| self.position += 1))
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        if let unread @ 1.. = self.buffer.len() - self.position {
            // Only a greedy reader of a pipe cannot, and that has no wish to.
            self.stream.seek(SeekFrom::Current(-(unread as i64))).ok();
        }
    }
}
