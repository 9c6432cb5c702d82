//! `wasi:filesystem`, over the gate. A descriptor's handle is its number in the command's table.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use pinfold_gate::{Metadata, OpenOptions};
use rustix::io::Errno;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sync::filesystem::preopens;
use wasmtime_wasi::p2::bindings::sync::filesystem::types::{
    self as wit, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult, IoError};

use super::io::{Flow, Position};
use super::types::{descriptor_type, error_code, identity, set_time, stat};
use crate::descriptor::{Listing, Open};
use crate::errno::Fault;
use crate::files::{path_of, write_fault};
use crate::process::Process;

type Descriptor = Resource<wit::Descriptor>;

fn gate<T>(result: io::Result<T>) -> FsResult<T> {
    Ok(result.map_err(Fault::from)?)
}

fn follows(flags: PathFlags) -> bool {
    flags.contains(PathFlags::SYMLINK_FOLLOW)
}

fn utf8(name: OsString) -> FsResult<String> {
    Ok(name.into_string().map_err(|_| Fault::from(Errno::ILSEQ))?)
}

fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev, one.ino) == (other.dev, other.ino)
}

impl Process {
    fn at(&self, fd: &Descriptor, path: &str) -> FsResult<PathBuf> {
        Ok(self.path_at(fd.rep(), path.as_bytes())?)
    }

    /// A stream that the command inherited keeps its own position.
    fn flow(&mut self, fd: &Descriptor, position: Position) -> FsResult<Flow> {
        if self.table.get(fd.rep())?.base().is_ok() {
            return Err(Fault::from(Errno::ISDIR).into());
        }
        let stream = self.table.stream(fd.rep())?.clone();
        let open = self.table.get(fd.rep())?;
        let is_own_file = open.path.is_some() && open.metadata_at_open().is_some();
        Ok(Flow {
            stream: Some(stream),
            position: if is_own_file {
                position
            } else {
                Position::Cursor
            },
        })
    }

    /// The file opened again for appending, so that parallel writers do not overwrite each other.
    fn appending(&self, open: &Open) -> Option<Flow> {
        let (path, before) = (open.path.as_ref()?, open.metadata_at_open()?);
        let options = OpenOptions {
            create: false,
            ..OpenOptions::APPEND
        };
        let stream = open.write.then(|| self.cx.open(path, options))?.ok()?;
        is_same_file(stream.metadata_at_open()?, before).then_some(Flow {
            stream: Some(stream),
            position: Position::Cursor,
        })
    }
}

impl preopens::Host for Process {
    fn get_directories(&mut self) -> Result<Vec<(Descriptor, String)>> {
        let mut directories = Vec::new();
        for mount in &self.mounts {
            match self.table.insert(Open::mount(mount.clone())) {
                Ok(fd) => directories.push((Resource::new_own(fd), mount.name.clone())),
                Err(fault) => return Err(self.survive(fault)?.into()),
            }
        }
        Ok(directories)
    }
}

impl wit::Host for Process {
    fn convert_error_code(&mut self, error: FsError) -> Result<ErrorCode> {
        let errno = match error.downcast() {
            Ok(code) => return Ok(code.into()),
            Err(other) => other.downcast::<Errno>()?,
        };
        Ok(error_code(self.survive(errno.into())?))
    }

    fn filesystem_error_code(&mut self, error: Resource<IoError>) -> Result<Option<ErrorCode>> {
        Ok((self.handles.get(&error)?.downcast_ref().copied()).map(error_code))
    }
}

impl wit::HostDescriptor for Process {
    fn open_at(
        &mut self,
        fd: Descriptor,
        lookup: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Descriptor> {
        let write = flags.contains(DescriptorFlags::WRITE);
        let options = OpenOptions {
            read: flags.contains(DescriptorFlags::READ) || !write,
            write,
            create: how.contains(OpenFlags::CREATE),
            exclusive: how.contains(OpenFlags::EXCLUSIVE),
            truncate: how.contains(OpenFlags::TRUNCATE),
            directory: how.contains(OpenFlags::DIRECTORY),
            follow: follows(lookup),
            ..OpenOptions::READ
        };
        Ok(Resource::new_own(self.open(self.at(&fd, &path)?, options)?))
    }

    fn drop(&mut self, fd: Descriptor) -> Result<()> {
        // Wasmtime has checked that the guest owns the handle.
        let _ = self.table.remove(fd.rep());
        Ok(())
    }

    fn read_via_stream(
        &mut self,
        fd: Descriptor,
        offset: u64,
    ) -> FsResult<Resource<DynInputStream>> {
        let flow = self.flow(&fd, Position::At(offset))?;
        self.hand_out(flow).map_err(FsError::trap)
    }

    fn write_via_stream(
        &mut self,
        fd: Descriptor,
        offset: u64,
    ) -> FsResult<Resource<DynOutputStream>> {
        let flow = self.flow(&fd, Position::At(offset))?;
        self.hand_out(flow).map_err(FsError::trap)
    }

    fn append_via_stream(&mut self, fd: Descriptor) -> FsResult<Resource<DynOutputStream>> {
        let at_end = self.flow(&fd, Position::End)?;
        let flow = self.appending(self.table.get(fd.rep())?).unwrap_or(at_end);
        self.hand_out(flow).map_err(FsError::trap)
    }

    fn read(&mut self, fd: Descriptor, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let bytes = gate(self.flow(&fd, Position::At(offset))?.read(&self.cx, length))?;
        let is_at_end = bytes.is_empty() && length > 0;
        Ok((bytes, is_at_end))
    }

    fn write(&mut self, fd: Descriptor, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let mut flow = self.flow(&fd, Position::At(offset))?;
        flow.write(&self.cx, &bytes).map_err(write_fault)?;
        Ok(bytes.len() as u64)
    }

    /// Advice may be ignored.
    fn advise(&mut self, _: Descriptor, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    fn sync(&mut self, fd: Descriptor) -> FsResult<()> {
        Ok(Process::sync(self, fd.rep())?)
    }

    fn sync_data(&mut self, fd: Descriptor) -> FsResult<()> {
        Ok(Process::sync(self, fd.rep())?)
    }

    fn get_flags(&mut self, fd: Descriptor) -> FsResult<DescriptorFlags> {
        let open = self.table.get(fd.rep())?;
        let flags = [
            (open.read, DescriptorFlags::READ),
            (open.write, DescriptorFlags::WRITE),
            (open.base().is_ok(), DescriptorFlags::MUTATE_DIRECTORY),
        ];
        let set = flags.into_iter().filter(|(is_set, _)| *is_set);
        Ok(set.fold(DescriptorFlags::empty(), |all, (_, flag)| all | flag))
    }

    fn get_type(&mut self, fd: Descriptor) -> FsResult<DescriptorType> {
        Ok(descriptor_type(self.kind_of(fd.rep())?))
    }

    fn set_size(&mut self, fd: Descriptor, size: u64) -> FsResult<()> {
        gate(self.table.stream(fd.rep())?.set_len(&self.cx, size))
    }

    fn set_times(
        &mut self,
        fd: Descriptor,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        Ok(self.set_times_of(fd.rep(), set_time(accessed)?, set_time(modified)?)?)
    }

    fn set_times_at(
        &mut self,
        fd: Descriptor,
        lookup: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let (accessed, modified) = (set_time(accessed)?, set_time(modified)?);
        gate((self.cx).set_times(&self.at(&fd, &path)?, follows(lookup), accessed, modified))
    }

    fn stat(&mut self, fd: Descriptor) -> FsResult<DescriptorStat> {
        Ok(stat(self.metadata_of(fd.rep())?))
    }

    fn stat_at(
        &mut self,
        fd: Descriptor,
        lookup: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        Ok(stat(self.metadata(&self.at(&fd, &path)?, follows(lookup))?))
    }

    fn metadata_hash(&mut self, fd: Descriptor) -> FsResult<MetadataHashValue> {
        Ok(identity(self.metadata_of(fd.rep())?))
    }

    fn metadata_hash_at(
        &mut self,
        fd: Descriptor,
        lookup: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        Ok(identity(
            self.metadata(&self.at(&fd, &path)?, follows(lookup))?,
        ))
    }

    fn is_same_object(&mut self, one: Descriptor, other: Descriptor) -> Result<bool> {
        let both = (self.metadata_of(one.rep()).ok()).zip(self.metadata_of(other.rep()).ok());
        Ok(both.is_some_and(|(one, other)| is_same_file(&one, &other)))
    }

    fn read_directory(&mut self, fd: Descriptor) -> FsResult<Resource<DirectoryEntryStream>> {
        let mut listing = self.list(fd.rep())?;
        // They are taken from the end.
        listing.entries.reverse();
        self.hand_out(listing).map_err(FsError::trap)
    }

    fn create_directory_at(&mut self, fd: Descriptor, path: String) -> FsResult<()> {
        gate(self.cx.create_dir(&self.at(&fd, &path)?, 0o777))
    }

    fn remove_directory_at(&mut self, fd: Descriptor, path: String) -> FsResult<()> {
        gate(self.cx.remove_dir(&self.at(&fd, &path)?))
    }

    fn unlink_file_at(&mut self, fd: Descriptor, path: String) -> FsResult<()> {
        gate(self.cx.remove_file(&self.at(&fd, &path)?))
    }

    fn rename_at(
        &mut self,
        fd: Descriptor,
        from: String,
        to_fd: Descriptor,
        to: String,
    ) -> FsResult<()> {
        gate(
            self.cx
                .rename(&self.at(&fd, &from)?, &self.at(&to_fd, &to)?),
        )
    }

    fn link_at(
        &mut self,
        fd: Descriptor,
        lookup: PathFlags,
        from: String,
        to_fd: Descriptor,
        to: String,
    ) -> FsResult<()> {
        let (from, to) = (self.at(&fd, &from)?, self.at(&to_fd, &to)?);
        gate(self.cx.hard_link(&from, &to, follows(lookup)))
    }

    fn symlink_at(&mut self, fd: Descriptor, target: String, path: String) -> FsResult<()> {
        gate((self.cx).symlink(path_of(target.as_bytes())?, &self.at(&fd, &path)?))
    }

    fn readlink_at(&mut self, fd: Descriptor, path: String) -> FsResult<String> {
        utf8(gate(self.cx.read_link(&self.at(&fd, &path)?))?.into())
    }
}

impl wit::HostDirectoryEntryStream for Process {
    fn read_directory_entry(
        &mut self,
        listing: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let listing = self.held::<Listing>(listing.rep()).map_err(FsError::trap)?;
        let Some(entry) = listing.entries.pop() else {
            return Ok(None);
        };
        Ok(Some(DirectoryEntry {
            type_: descriptor_type(entry.kind),
            name: utf8(entry.name)?,
        }))
    }

    fn drop(&mut self, listing: Resource<DirectoryEntryStream>) -> Result<()> {
        self.take_back::<Listing>(listing.rep())
    }
}
