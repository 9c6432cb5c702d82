//! A guest can use only the descriptors that it was given or has opened through the gate, and only so many.

use std::path::{Path, PathBuf};

use pinfold_gate::{Descriptors, Entry, Memory, Metadata, Replacement, Stream};
use rustix::io::Errno;

use crate::errno::Result;
use crate::mounts::Mount;

const MAX_DESCRIPTORS: usize = 1024;
/// The C library looks for preopens from here on, so closed standard streams leave a gap.
const FIRST_FREE: usize = 3;

#[derive(Default)]
pub(crate) struct Open {
    /// Absent for a mount, which is only a name.
    pub(crate) stream: Option<Stream>,
    /// What it was opened as.
    pub(crate) path: Option<PathBuf>,
    pub(crate) mount_name: Option<String>,
    pub(crate) read: bool,
    pub(crate) write: bool,
    pub(crate) append: bool,
    /// Nothing has been done since it was opened, so the metadata from then still serves.
    pub(crate) fresh: bool,
    pub(crate) listing: Option<Listing>,
    pub(crate) replacement: Option<Box<Replacement>>,
}

pub(crate) struct Listing {
    pub(crate) entries: Vec<Entry>,
    pub(crate) _memory: Memory,
}

impl Open {
    /// A stream from elsewhere, which itself knows whether it can be read or written.
    pub(crate) fn shared(stream: Stream) -> Open {
        Open {
            stream: Some(stream),
            read: true,
            write: true,
            ..Open::default()
        }
    }

    pub(crate) fn mount(mount: Mount) -> Open {
        Open {
            path: Some(mount.path),
            mount_name: Some(mount.name),
            read: true,
            ..Open::default()
        }
    }

    pub(crate) fn metadata_at_open(&self) -> Option<&Metadata> {
        self.stream.as_ref()?.metadata_at_open()
    }

    /// What paths are relative to. Only mounts and directories have one.
    pub(crate) fn base(&self) -> Result<&Path> {
        let is_base =
            self.stream.is_none() || self.metadata_at_open().is_some_and(Metadata::is_dir);
        Ok((self.path.as_deref().filter(|_| is_base)).ok_or(Errno::NOTDIR)?)
    }

    pub(crate) fn stream(&self) -> Result<&Stream> {
        Ok(self.stream.as_ref().ok_or(Errno::BADF)?)
    }
}

pub(crate) struct Table(Vec<Option<Open>>);

impl Table {
    pub(crate) fn new(inherited: &Descriptors, mounts: Vec<Mount>) -> Table {
        let standard = [0, 1, 2].map(|fd| inherited.get(fd).cloned().map(Open::shared));
        let mounts = mounts.into_iter().map(|mount| Some(Open::mount(mount)));
        Table(standard.into_iter().chain(mounts).collect())
    }

    pub(crate) fn get(&self, fd: u32) -> Result<&Open> {
        let open = self.0.get(fd as usize).and_then(Option::as_ref);
        Ok(open.ok_or(Errno::BADF)?)
    }

    pub(crate) fn get_mut(&mut self, fd: u32) -> Result<&mut Open> {
        let open = self.0.get_mut(fd as usize).and_then(Option::as_mut);
        Ok(open.ok_or(Errno::BADF)?)
    }

    /// The stream, for anything that may change its file.
    pub(crate) fn stream(&mut self, fd: u32) -> Result<&Stream> {
        let open = self.get_mut(fd)?;
        open.fresh = false;
        open.stream()
    }

    /// Ask before opening, so that no file is made or emptied for a call that then fails.
    pub(crate) fn require_room(&self, count: usize) -> Result {
        let unused = MAX_DESCRIPTORS.saturating_sub(self.0.len());
        let gaps = self.0.iter().skip(FIRST_FREE).filter(|slot| slot.is_none());
        if unused < count && unused + gaps.count() < count {
            return Err(Errno::MFILE.into());
        }
        Ok(())
    }

    pub(crate) fn insert(&mut self, open: Open) -> Result<u32> {
        self.require_room(1)?;
        let mut slots = (0..).zip(&mut self.0).skip(FIRST_FREE);
        if let Some((fd, slot)) = slots.find(|(_, slot)| slot.is_none()) {
            *slot = Some(open);
            return Ok(fd);
        }
        self.0.push(Some(open));
        Ok(self.0.len() as u32 - 1)
    }

    pub(crate) fn remove(&mut self, fd: u32) -> Result<Open> {
        let open = self.0.get_mut(fd as usize).and_then(Option::take);
        Ok(open.ok_or(Errno::BADF)?)
    }
}
