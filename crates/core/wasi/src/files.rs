//! The file operations of all guests. Each goes through the gate.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pinfold_gate::{Descriptors, Entry, Kind, Metadata, OpenOptions, SetTime, Stream};
use rustix::io::Errno;

use crate::descriptor::{Listing, Open};
use crate::errno::{Fault, Result};
use crate::process::{BROKEN_PIPE, Ending, Process};

const PATH_MAX: usize = 4096;
/// Bounds the path of a directory that was reached through others.
const JOINED_PATH_MAX: usize = 16 * PATH_MAX;

/// A guest's bytes as a path, if they can be one.
pub(crate) fn path_of(bytes: &[u8]) -> Result<&Path> {
    match bytes {
        [] => Err(Errno::NOENT.into()),
        _ if bytes.len() >= PATH_MAX => Err(Errno::NAMETOOLONG.into()),
        _ if bytes.contains(&0) => Err(Errno::INVAL.into()),
        _ => Ok(Path::new(OsStr::from_bytes(bytes))),
    }
}

/// The gate decides on the result, so `..` and absolute paths need no care here.
pub(crate) fn join(base: &Path, path: &[u8]) -> Result<PathBuf> {
    let length = base.as_os_str().len() + 1 + path.len();
    let path = path_of(path)?;
    if length > JOINED_PATH_MAX {
        return Err(Errno::NAMETOOLONG.into());
    }
    let mut joined = PathBuf::with_capacity(length);
    joined.push(base);
    joined.push(path);
    Ok(joined)
}

/// A write to a closed pipe ends the command, as SIGPIPE would.
pub(crate) fn write_fault(error: io::Error) -> Fault {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Fault::End(Ending::Exit(BROKEN_PIPE)),
        _ => error.into(),
    }
}

impl Process {
    pub(crate) fn path_at(&self, fd: u32, path: &[u8]) -> Result<PathBuf> {
        let open = self.table.get(fd)?;
        // A mount may be a file, which the C library then calls `.`.
        if path == b"." && open.mount_name.as_ref().is_some_and(|name| name != ".") {
            return Ok(open.base()?.to_owned());
        }
        join(open.base()?, path)
    }

    /// What `/dev/stdin` or `/dev/fd/N` stands for.
    pub(crate) fn inherited(&self, path: &Path) -> Result<Option<&Stream>> {
        let stream = |fd| self.command.descriptors.get(fd).ok_or(Errno::NOENT);
        Ok(Descriptors::number_in(path).map(stream).transpose()?)
    }

    pub(crate) fn open(&mut self, path: PathBuf, options: OpenOptions) -> Result<u32> {
        self.table.require_room(1)?;
        let (read, write, append) = (options.read, options.write, options.append);
        let open = match self.inherited(&path)? {
            Some(_) if options.directory => return Err(Errno::NOTDIR.into()),
            Some(_) if options.exclusive => return Err(Errno::EXIST.into()),
            Some(stream) => Open::shared(stream.clone()),
            None => Open {
                stream: Some(self.cx.open(&path, options)?),
                path: Some(path),
                fresh: true,
                ..Open::default()
            },
        };
        self.table.insert(Open {
            read,
            write,
            append,
            ..open
        })
    }

    pub(crate) fn metadata(&self, path: &Path, follow: bool) -> Result<Metadata> {
        Ok(match self.inherited(path)? {
            Some(stream) => stream.metadata()?,
            None => self.cx.metadata(path, follow)?,
        })
    }

    pub(crate) fn metadata_of(&mut self, fd: u32) -> Result<Metadata> {
        let open = self.table.get_mut(fd)?;
        let is_fresh = std::mem::take(&mut open.fresh);
        Ok(match (open.metadata_at_open(), &open.stream) {
            (Some(metadata), _) if is_fresh => *metadata,
            (_, Some(stream)) => stream.metadata()?,
            (_, None) => self.cx.metadata(open.base()?, true)?,
        })
    }

    pub(crate) fn kind_of(&self, fd: u32) -> Result<Kind> {
        let open = self.table.get(fd)?;
        Ok(match (open.metadata_at_open(), &open.stream) {
            (Some(metadata), _) => metadata.kind(),
            (_, Some(stream)) => stream.metadata()?.kind(),
            (_, None) => Kind::Directory,
        })
    }

    pub(crate) fn set_times_of(&mut self, fd: u32, accessed: SetTime, modified: SetTime) -> Result {
        let open = self.table.get_mut(fd)?;
        open.fresh = false;
        Ok(match &open.path {
            // To open it took no right to edit, so the gate has yet to decide on that.
            Some(path) if !open.write => self.cx.set_times(path, true, accessed, modified),
            _ => open.stream()?.set_times(accessed, modified),
        }?)
    }

    /// A directory's entries as they are now, counted against the memory limit.
    pub(crate) fn list(&self, fd: u32) -> Result<Listing> {
        let open = self.table.get(fd)?;
        let entries = match &open.stream {
            Some(stream) => stream.entries()?,
            None => self.cx.read_dir(open.base()?)?,
        };
        let sizes = entries
            .iter()
            .map(|entry| size_of::<Entry>() + entry.name.len());
        Ok(Listing {
            _memory: self.cx.reserve_memory(sizes.sum::<usize>() as u64)?,
            entries,
        })
    }

    pub(crate) fn sync(&self, fd: u32) -> Result {
        let kind = self.kind_of(fd)?;
        let Some(stream) = &self.table.get(fd)?.stream else {
            return Ok(());
        };
        if !matches!(kind, Kind::File | Kind::Directory) {
            return Err(Errno::INVAL.into());
        }
        let handle = stream.os_handle()?.ok_or(Errno::INVAL)?;
        Ok(File::from(handle).sync_all()?)
    }
}
