//! `wasi:io`. No wait on a stream outlasts a halt.

use std::io;

use pinfold_gate::{Context, Stream};
use rustix::io::Errno;
use wasmtime::component::Resource;
use wasmtime::{Result, ensure};
use wasmtime_wasi::p2::bindings::sync::io::{error, poll, streams};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, DynPollable, StreamError, StreamResult};

use super::{MAX_HANDLES, MAX_READ};
use crate::errno::Fault;
use crate::files::write_fault;
use crate::process::{Ending, Process};
use crate::wait::{self, Awaited};

/// An input or output stream.
pub(super) struct Flow {
    /// Absent for a standard stream that is closed.
    pub(super) stream: Option<Stream>,
    pub(super) position: Position,
}

pub(super) enum Position {
    Cursor,
    At(u64),
    End,
}

impl Flow {
    fn stream(&self) -> io::Result<&Stream> {
        Ok(self.stream.as_ref().ok_or(Errno::BADF)?)
    }

    fn advance(&mut self, bytes: usize) {
        if let Position::At(offset) = &mut self.position {
            *offset = offset.saturating_add(bytes as u64);
        }
    }

    pub(super) fn read(&mut self, cx: &Context, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length.min(MAX_READ) as usize];
        let count = match self.position {
            Position::At(offset) => self.stream()?.read_at(cx, &mut bytes, offset)?,
            _ => self.stream()?.read(cx, &mut bytes)?,
        };
        bytes.truncate(count);
        self.advance(count);
        Ok(bytes)
    }

    pub(super) fn write(&mut self, cx: &Context, bytes: &[u8]) -> io::Result<()> {
        let stream = self.stream()?;
        match self.position {
            Position::Cursor => stream.write_all(cx, bytes)?,
            Position::At(offset) => stream.write_all_at(cx, bytes, offset)?,
            Position::End => stream.write_all_at(cx, bytes, stream.metadata()?.size)?,
        }
        self.advance(bytes.len());
        Ok(())
    }
}

impl Process {
    fn stream_error(&self, fault: Fault) -> StreamError {
        match self.survive(fault) {
            Ok(errno) => StreamError::LastOperationFailed(errno.into()),
            Err(ending) => StreamError::Trap(ending.into()),
        }
    }

    fn input(&mut self, handle: u32) -> Result<Awaited> {
        let stream = self.held::<Flow>(handle)?.stream.clone();
        Ok(stream.map_or(Awaited::Nothing, Awaited::Input))
    }

    fn read_flow(&mut self, handle: u32, length: u64, may_wait: bool) -> StreamResult<Vec<u8>> {
        if length == 0
            || !(may_wait
                || self
                    .input(handle)
                    .map_err(StreamError::Trap)?
                    .is_ready(&self.cx))
        {
            return Ok(Vec::new());
        }
        let flow: &mut Flow = self.handles.get_mut(&Resource::new_borrow(handle))?;
        match flow.read(&self.cx, length) {
            Ok(bytes) if bytes.is_empty() => Err(StreamError::Closed),
            Ok(bytes) => Ok(bytes),
            Err(error) => Err(self.stream_error(error.into())),
        }
    }

    fn write_flow(&mut self, handle: u32, bytes: &[u8]) -> StreamResult<()> {
        let flow: &mut Flow = self.handles.get_mut(&Resource::new_borrow(handle))?;
        let written = flow.write(&self.cx, bytes);
        written.map_err(|error| self.stream_error(write_fault(error)))
    }

    fn splice_flows(
        &mut self,
        to: u32,
        from: u32,
        length: u64,
        may_wait: bool,
    ) -> StreamResult<u64> {
        let bytes = self.read_flow(from, length, may_wait)?;
        self.write_flow(to, &bytes).map(|()| bytes.len() as u64)
    }
}

impl error::Host for Process {}

impl error::HostError for Process {
    fn to_debug_string(&mut self, error: Resource<error::Error>) -> Result<String> {
        Ok(self.handles.get(&error)?.to_string())
    }

    fn drop(&mut self, error: Resource<error::Error>) -> Result<()> {
        self.take_back::<error::Error>(error.rep())
    }
}

impl poll::Host for Process {
    fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        ensure!(
            (1..=MAX_HANDLES).contains(&pollables.len()),
            "it polled an empty list, or one of over {MAX_HANDLES}"
        );
        let all = (pollables.iter()).map(|handle| self.held::<Awaited>(handle.rep()).cloned());
        let all = all.collect::<Result<Vec<_>>>()?;
        let ready = wait::any(&self.cx, &all).map_err(Ending::Halt)?;
        Ok(ready.into_iter().map(|position| position as u32).collect())
    }
}

impl poll::HostPollable for Process {
    fn ready(&mut self, pollable: Resource<DynPollable>) -> Result<bool> {
        let awaited = self.held::<Awaited>(pollable.rep())?.clone();
        Ok(awaited.is_ready(&self.cx))
    }

    fn block(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        poll::Host::poll(self, vec![pollable]).map(drop)
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        self.take_back::<Awaited>(pollable.rep())
    }
}

impl streams::Host for Process {
    fn convert_stream_error(&mut self, error: StreamError) -> Result<streams::StreamError> {
        match error {
            StreamError::Closed => Ok(streams::StreamError::Closed),
            StreamError::LastOperationFailed(error) => self
                .hand_out(error)
                .map(streams::StreamError::LastOperationFailed),
            StreamError::Trap(error) => Err(error),
        }
    }
}

type Input = Resource<DynInputStream>;
type Output = Resource<DynOutputStream>;

impl streams::HostInputStream for Process {
    fn read(&mut self, input: Input, length: u64) -> StreamResult<Vec<u8>> {
        self.read_flow(input.rep(), length, false)
    }

    fn blocking_read(&mut self, input: Input, length: u64) -> StreamResult<Vec<u8>> {
        self.read_flow(input.rep(), length, true)
    }

    fn skip(&mut self, input: Input, length: u64) -> StreamResult<u64> {
        Ok(self.read_flow(input.rep(), length, false)?.len() as u64)
    }

    fn blocking_skip(&mut self, input: Input, length: u64) -> StreamResult<u64> {
        Ok(self.read_flow(input.rep(), length, true)?.len() as u64)
    }

    fn subscribe(&mut self, input: Input) -> Result<Resource<DynPollable>> {
        let awaited = self.input(input.rep())?;
        self.hand_out(awaited)
    }

    fn drop(&mut self, input: Input) -> Result<()> {
        self.take_back::<Flow>(input.rep())
    }
}

/// Every write waits until it is done, so a stream is always ready for more and has nothing to flush.
impl streams::HostOutputStream for Process {
    fn check_write(&mut self, _: Output) -> StreamResult<u64> {
        Ok(MAX_READ)
    }

    fn write(&mut self, output: Output, bytes: Vec<u8>) -> StreamResult<()> {
        self.write_flow(output.rep(), &bytes)
    }

    fn blocking_write_and_flush(&mut self, output: Output, bytes: Vec<u8>) -> StreamResult<()> {
        self.write_flow(output.rep(), &bytes)
    }

    fn flush(&mut self, _: Output) -> StreamResult<()> {
        Ok(())
    }

    fn blocking_flush(&mut self, _: Output) -> StreamResult<()> {
        Ok(())
    }

    fn write_zeroes(&mut self, output: Output, length: u64) -> StreamResult<()> {
        if length > MAX_READ {
            return Err(StreamError::trap(
                "it wrote more than `check-write` allowed",
            ));
        }
        self.write_flow(output.rep(), &vec![0; length as usize])
    }

    fn blocking_write_zeroes_and_flush(&mut self, output: Output, length: u64) -> StreamResult<()> {
        self.write_zeroes(output, length)
    }

    fn splice(&mut self, output: Output, input: Input, length: u64) -> StreamResult<u64> {
        self.splice_flows(output.rep(), input.rep(), length, false)
    }

    fn blocking_splice(&mut self, output: Output, input: Input, length: u64) -> StreamResult<u64> {
        self.splice_flows(output.rep(), input.rep(), length, true)
    }

    fn subscribe(&mut self, _: Output) -> Result<Resource<DynPollable>> {
        self.hand_out(Awaited::Nothing)
    }

    fn drop(&mut self, output: Output) -> Result<()> {
        self.take_back::<Flow>(output.rep())
    }
}
