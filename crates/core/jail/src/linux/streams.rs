//! A program gets a descriptor for each of its command's streams. Output that goes to code is carried from a pipe.

use std::io;
use std::os::fd::OwnedFd;

use pinfold_gate::{Context, Descriptors, Stream};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::pipe::PipeFlags;

use super::plan::Descriptor;

/// A pipe's usual capacity.
const CHUNK: usize = 64 << 10;

/// Pipes whose contents go to sinks.
#[derive(Default)]
pub(super) struct Pumps {
    pipes: Vec<(OwnedFd, Stream)>,
    buffer: Vec<u8>,
}

/// The program's descriptors, their handles in the same order, and the pumps that some of them need.
pub(super) fn prepare(streams: &Descriptors) -> io::Result<(Vec<Descriptor>, Vec<OwnedFd>, Pumps)> {
    let (mut descriptors, mut handles, mut pumps) = (Vec::new(), Vec::new(), Pumps::default());
    // After `2>&1` both share one pipe, which keeps their order.
    let mut writers: Vec<(&Stream, OwnedFd)> = Vec::new();
    for (number, stream) in streams.iter() {
        let shared = writers.iter().find(|(other, _)| other.is_same(stream));
        handles.push(match (stream.os_handle()?, shared) {
            (Some(handle), _) => handle,
            (None, Some((_, writer))) => writer.try_clone()?,
            (None, None) => {
                let (reader, writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
                rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK)?;
                pumps.pipes.push((reader, stream.clone()));
                writers.push((stream, writer.try_clone()?));
                writer
            }
        });
        descriptors.push(Descriptor {
            number: i32::try_from(number)
                .ok()
                .filter(|&it| it < i32::MAX)
                .ok_or(Errno::BADF)?,
            counts_as_written: stream.counts_as_written(),
        });
    }
    Ok((descriptors, handles, pumps))
}

impl Pumps {
    pub(super) fn readers(&self) -> impl Iterator<Item = &OwnedFd> {
        self.pipes.iter().map(|(reader, _)| reader)
    }

    /// Carries one chunk from each pipe that has any. False if none had.
    pub(super) fn carry(&mut self, cx: &Context) -> bool {
        let mut has_carried = false;
        self.pipes.retain(|(reader, sink)| {
            self.buffer.clear();
            self.buffer.reserve(CHUNK);
            match rustix::io::read(reader, rustix::buffer::spare_capacity(&mut self.buffer)) {
                Err(Errno::AGAIN | Errno::INTR) => true,
                Ok(0) | Err(_) => false,
                Ok(_) => {
                    has_carried = true;
                    // After a halt the pipe stays open, so that the program can still tidy up.
                    sink.write_all(cx, &self.buffer).is_ok() || cx.check().is_err()
                }
            }
        });
        has_carried
    }
}
