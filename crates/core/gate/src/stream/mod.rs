//! Open files, pipes and their stand-ins. No wait on one outlasts a halt.

mod capture;
mod channel;
mod text;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

pub use capture::{Capture, Sink};
use channel::Channel;
use text::Text;

use crate::files::list;
use crate::{Context, Entry, Kind, Limit, Metadata, SetTime, open_exact};

/// Something that bytes come from or go to. A clone is a `dup`: it closes when the last one is dropped.
#[derive(Clone)]
pub struct Stream(Arc<Source>);

enum Source {
    /// A file or directory that the gate opened.
    Opened {
        file: File,
        metadata: Metadata,
        writable: bool,
        listed: AtomicBool,
        /// Whether the cursor was moved since the last write, and so may be past the end.
        moved: AtomicBool,
    },
    /// A free device, or a file that the host handed in. It never makes anyone wait.
    Given(File),
    Channel(Channel),
    Text(Text),
    Sink(Arc<dyn Sink>),
    Null,
}

impl Stream {
    /// The two ends of a new pipe: reader, then writer. Native programs can share them.
    pub fn pipe() -> io::Result<(Stream, Stream)> {
        let (reader, writer) = io::pipe()?;
        let end = |end: OwnedFd| Stream::new(Source::Channel(Channel::new(end)));
        Ok((end(reader.into()), end(writer.into())))
    }

    /// Input that is held in memory, such as a here-document.
    pub fn from_bytes(bytes: Vec<u8>) -> Stream {
        Stream::new(Source::Text(Text::new(bytes)))
    }

    /// `/dev/null`.
    pub fn null() -> Stream {
        Stream::new(Source::Null)
    }

    /// One of the host's own streams. What is written to it does not count as `written`.
    pub fn from_host(handle: OwnedFd) -> Stream {
        match rustix::fs::fstat(&handle).map(Metadata::from) {
            Ok(metadata) if metadata.is_file() => Stream::new(Source::Given(handle.into())),
            _ => Stream::new(Source::Channel(Channel::new(handle))),
        }
    }

    /// Output that goes to code.
    pub fn from_sink(sink: Arc<dyn Sink>) -> Stream {
        Stream::new(Source::Sink(sink))
    }

    pub(crate) fn from_file(file: OwnedFd, metadata: Metadata, writable: bool) -> Stream {
        Stream::new(Source::Opened {
            file: file.into(),
            metadata,
            writable,
            listed: AtomicBool::new(false),
            moved: AtomicBool::new(false),
        })
    }

    pub(crate) fn from_device(device: OwnedFd) -> Stream {
        Stream::new(Source::Given(device.into()))
    }

    fn new(source: Source) -> Stream {
        Stream(Arc::new(source))
    }

    /// Reads what is there, waiting for at least one byte. Zero means the end.
    pub fn read(&self, cx: &Context, buffer: &mut [u8]) -> io::Result<usize> {
        cx.check()?;
        match &*self.0 {
            Source::Opened { file, .. } | Source::Given(file) => (&*file).read(buffer),
            Source::Channel(channel) => channel.read(cx, buffer),
            Source::Text(text) => text.read(buffer),
            Source::Sink(_) => Err(Errno::BADF.into()),
            Source::Null => Ok(0),
        }
    }

    /// Writes everything. A pipe with no reader gives `EPIPE`.
    pub fn write_all(&self, cx: &Context, bytes: &[u8]) -> io::Result<()> {
        self.charge(cx, bytes.len() as u64)?;
        if let Source::Opened { file, moved, .. } = &*self.0
            && !bytes.is_empty()
            && moved.swap(false, Relaxed)
        {
            self.charge_hole(cx, (&*file).stream_position()?)?;
        }
        match &*self.0 {
            Source::Opened { file, .. } | Source::Given(file) => (&*file).write_all(bytes),
            Source::Channel(channel) => channel.write_all(cx, bytes),
            Source::Text(_) => Err(Errno::BADF.into()),
            Source::Sink(sink) => sink.write(bytes),
            Source::Null => Ok(()),
        }
    }

    /// Reads at an offset, leaving the cursor.
    pub fn read_at(&self, cx: &Context, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        cx.check()?;
        match &*self.0 {
            Source::Text(text) => Ok(text.read_at(buffer, offset)),
            Source::Null => Ok(0),
            _ => self.file()?.read_at(buffer, offset),
        }
    }

    /// Writes at an offset, leaving the cursor.
    pub fn write_all_at(&self, cx: &Context, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.charge(cx, bytes.len() as u64)?;
        if !bytes.is_empty() {
            self.charge_hole(cx, offset)?;
        }
        match &*self.0 {
            Source::Null => Ok(()),
            _ => self.file()?.write_all_at(bytes, offset),
        }
    }

    /// Moves the cursor.
    pub fn seek(&self, position: SeekFrom) -> io::Result<u64> {
        match &*self.0 {
            Source::Text(text) => text.seek(position),
            Source::Null => Ok(0),
            Source::Opened { file, moved, .. } => {
                moved.store(true, Relaxed);
                (&*file).seek(position)
            }
            _ => self.file()?.seek(position),
        }
    }

    /// Cuts or extends a file that the gate opened for writing. Growth counts as `written`.
    pub fn set_len(&self, cx: &Context, length: u64) -> io::Result<()> {
        let file = self.editable().ok_or(Errno::INVAL)?;
        self.charge(cx, length.saturating_sub(file.metadata()?.len()))?;
        file.set_len(length)
    }

    /// Sets the times of a file that the gate opened for writing.
    pub fn set_times(&self, accessed: SetTime, modified: SetTime) -> io::Result<()> {
        let file = self.editable().ok_or(Errno::BADF)?;
        Ok(rustix::fs::futimens(
            file,
            &SetTime::pair(accessed, modified),
        )?)
    }

    /// Its metadata now. What is held in memory looks like a pipe.
    pub fn metadata(&self) -> io::Result<Metadata> {
        let made_up = |mode| Metadata {
            mode,
            nlink: 1,
            block_size: 4096,
            ..Metadata::default()
        };
        match (self.handle(), &*self.0) {
            (Some(file), _) => Ok(rustix::fs::fstat(file)?.into()),
            (None, Source::Null) => Ok(made_up(0o020_666)),
            (None, _) => Ok(made_up(0o010_600)),
        }
    }

    /// Its metadata when the gate opened it, which costs nothing.
    pub fn metadata_at_open(&self) -> Option<&Metadata> {
        match &*self.0 {
            Source::Opened { metadata, .. } => Some(metadata),
            _ => None,
        }
    }

    /// The entries of a directory that the gate opened, without `.` and `..`.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        match &*self.0 {
            Source::Opened {
                file,
                metadata,
                listed,
                ..
            } if metadata.kind() == Kind::Directory => {
                if listed.swap(true, Relaxed) {
                    (&*file).rewind()?;
                }
                list(file.as_fd())
            }
            _ => Err(Errno::NOTDIR.into()),
        }
    }

    /// Whether it is a terminal.
    pub fn is_terminal(&self) -> bool {
        matches!(&*self.0, Source::Channel(channel) if channel.file.is_terminal())
    }

    /// Whether what was read too far can be put back with [`seek`](Self::seek).
    pub fn is_seekable(&self) -> bool {
        match &*self.0 {
            Source::Opened { .. } | Source::Text(_) | Source::Null => true,
            Source::Given(_) => self.metadata().is_ok_and(|it| it.is_file()),
            Source::Channel(_) | Source::Sink(_) => false,
        }
    }

    /// Whether both are the same open stream, as after `2>&1`.
    pub fn is_same(&self, other: &Stream) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Waits until a read would not, or the time is up. True in the first case.
    pub fn wait_readable(&self, cx: &Context, time: Duration) -> io::Result<bool> {
        match &*self.0 {
            Source::Channel(channel) => channel.wait_readable(cx, time),
            _ => Ok(true),
        }
    }

    /// The stream as a [`Read`].
    pub fn reading<'a>(&'a self, cx: &'a Context) -> impl Read + 'a {
        Bound(self, cx)
    }

    /// The stream as a [`Write`].
    pub fn writing<'a>(&'a self, cx: &'a Context) -> impl Write + 'a {
        Bound(self, cx)
    }

    /// A descriptor for a native program, sharing the cursor. `None` for a sink, which must be fed from a pipe.
    pub fn os_handle(&self) -> io::Result<Option<OwnedFd>> {
        match &*self.0 {
            Source::Text(text) => text.share().map(Some),
            Source::Null => {
                open_exact(Path::new("/dev/null"), OFlags::RDWR, Mode::empty()).map(Some)
            }
            _ => self
                .handle()
                .map(|file| file.as_fd().try_clone_to_owned())
                .transpose(),
        }
    }

    /// Whether what is written to it counts as `written`.
    pub fn counts_as_written(&self) -> bool {
        self.editable().is_some()
    }

    /// The descriptor of a file or device that has just been opened.
    #[cfg(target_os = "linux")]
    pub(crate) fn into_handle(self) -> io::Result<OwnedFd> {
        match Arc::into_inner(self.0) {
            Some(Source::Opened { file, .. } | Source::Given(file)) => Ok(file.into()),
            _ => Err(Errno::BADF.into()),
        }
    }

    fn charge(&self, cx: &Context, bytes: u64) -> io::Result<()> {
        cx.check()?;
        if self.editable().is_some() {
            cx.budget().charge(Limit::Written, bytes)?;
        }
        Ok(())
    }

    /// A write past the end makes the file grow as `set_len` would, and whoever copies it pays for all of it.
    fn charge_hole(&self, cx: &Context, offset: u64) -> io::Result<()> {
        let Some(file) = self.editable() else {
            return Ok(());
        };
        i64::try_from(offset).map_err(|_| Errno::INVAL)?;
        self.charge(cx, offset.saturating_sub(file.metadata()?.len()))
    }

    fn editable(&self) -> Option<&File> {
        match &*self.0 {
            Source::Opened {
                file,
                writable: true,
                ..
            } => Some(file),
            _ => None,
        }
    }

    fn file(&self) -> io::Result<&File> {
        match &*self.0 {
            Source::Opened { file, .. } | Source::Given(file) => Ok(file),
            _ => Err(Errno::SPIPE.into()),
        }
    }

    fn handle(&self) -> Option<&File> {
        match &*self.0 {
            Source::Channel(channel) => Some(&channel.file),
            _ => self.file().ok(),
        }
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_tuple("Stream")
            .field(&self.handle())
            .finish()
    }
}

struct Bound<'a>(&'a Stream, &'a Context);

impl Read for Bound<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(self.1, buffer)
    }
}

impl Write for Bound<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(self.1, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
