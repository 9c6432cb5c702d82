//! What is known about a file, the same on every system. It holds nothing of the contents.

use std::ffi::OsString;

use rustix::fs::{FileType, Stat, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};

/// A moment, counted from 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time {
    /// Whole seconds.
    pub seconds: i64,
    /// The rest, below a second.
    pub nanos: i64,
}

/// What to do with one of a file's times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetTime {
    /// Leave it.
    Keep,
    /// Set it to the present.
    Now,
    /// Set it to this.
    To(Time),
}

impl SetTime {
    pub(crate) fn pair(accessed: SetTime, modified: SetTime) -> Timestamps {
        let spec = |time| {
            let (tv_sec, tv_nsec) = match time {
                SetTime::Keep => (0, UTIME_OMIT),
                SetTime::Now => (0, UTIME_NOW),
                SetTime::To(time) => (time.seconds, time.nanos as _),
            };
            Timespec { tv_sec, tv_nsec }
        };
        Timestamps {
            last_access: spec(accessed),
            last_modification: spec(modified),
        }
    }
}

/// The type of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are POSIX's")]
pub enum Kind {
    File,
    Directory,
    Symlink,
    Fifo,
    Socket,
    CharDevice,
    BlockDevice,
    Unknown,
}

impl From<FileType> for Kind {
    fn from(kind: FileType) -> Kind {
        match kind {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Directory,
            FileType::Symlink => Kind::Symlink,
            FileType::Fifo => Kind::Fifo,
            FileType::Socket => Kind::Socket,
            FileType::CharacterDevice => Kind::CharDevice,
            FileType::BlockDevice => Kind::BlockDevice,
            FileType::Unknown => Kind::Unknown,
        }
    }
}

/// One name in a directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The name, which need not be UTF-8.
    pub name: OsString,
    /// A link's own type, not its target's.
    pub kind: Kind,
    /// The inode number.
    pub inode: u64,
}

/// A file's metadata.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are those of POSIX's `stat`")]
pub struct Metadata {
    pub dev: u64,
    pub ino: u64,
    pub nlink: u64,
    pub size: u64,
    pub blocks: u64,
    pub rdev: u64,
    pub accessed: Time,
    pub modified: Time,
    pub changed: Time,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub block_size: u32,
}

impl Metadata {
    /// Its type.
    pub fn kind(&self) -> Kind {
        FileType::from_raw_mode(self.mode as _).into()
    }

    /// Whether it is a regular file.
    pub fn is_file(&self) -> bool {
        self.kind() == Kind::File
    }

    /// Whether it is a directory.
    pub fn is_dir(&self) -> bool {
        self.kind() == Kind::Directory
    }

    /// Whether it is a symbolic link.
    pub fn is_symlink(&self) -> bool {
        self.kind() == Kind::Symlink
    }

    /// The mode without the type.
    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }
}

impl From<Stat> for Metadata {
    fn from(stat: Stat) -> Metadata {
        let time = |seconds, nanos| Time { seconds, nanos };
        Metadata {
            dev: stat.st_dev as _,
            ino: stat.st_ino as _,
            nlink: stat.st_nlink as _,
            size: stat.st_size as _,
            blocks: stat.st_blocks as _,
            rdev: stat.st_rdev as _,
            accessed: time(stat.st_atime as _, stat.st_atime_nsec as _),
            modified: time(stat.st_mtime as _, stat.st_mtime_nsec as _),
            changed: time(stat.st_ctime as _, stat.st_ctime_nsec as _),
            mode: stat.st_mode as _,
            uid: stat.st_uid,
            gid: stat.st_gid,
            block_size: stat.st_blksize as _,
        }
    }
}
