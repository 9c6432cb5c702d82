//! Between the gate's types and those of `wasi:filesystem`. Nothing here decides or opens.

use pinfold_gate::{Kind, Metadata, SetTime, Time};
use rustix::io::Errno;
use wasmtime_wasi::p2::FsError;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::sync::filesystem::types::{
    DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp,
};

use crate::errno::{Fault, Result};

/// Carries the fault to `convert_error_code`, which decides whether the guest goes on.
impl From<Fault> for FsError {
    fn from(fault: Fault) -> FsError {
        match fault {
            Fault::Errno(errno) => FsError::trap(errno),
            Fault::End(ending) => FsError::trap(ending),
        }
    }
}

pub(super) fn error_code(errno: Errno) -> ErrorCode {
    match errno {
        Errno::ACCESS => ErrorCode::Access,
        Errno::AGAIN => ErrorCode::WouldBlock,
        Errno::BADF => ErrorCode::BadDescriptor,
        Errno::BUSY => ErrorCode::Busy,
        Errno::DQUOT => ErrorCode::Quota,
        Errno::EXIST => ErrorCode::Exist,
        Errno::FBIG => ErrorCode::FileTooLarge,
        Errno::ILSEQ => ErrorCode::IllegalByteSequence,
        Errno::INVAL => ErrorCode::Invalid,
        Errno::ISDIR => ErrorCode::IsDirectory,
        Errno::LOOP => ErrorCode::Loop,
        Errno::MLINK => ErrorCode::TooManyLinks,
        Errno::NAMETOOLONG => ErrorCode::NameTooLong,
        Errno::NOENT => ErrorCode::NoEntry,
        // WASI 0.2 has no code for too many open files.
        Errno::NOMEM | Errno::MFILE | Errno::NFILE => ErrorCode::InsufficientMemory,
        Errno::NOSPC => ErrorCode::InsufficientSpace,
        Errno::NOTDIR => ErrorCode::NotDirectory,
        Errno::NOTEMPTY => ErrorCode::NotEmpty,
        Errno::NOTSUP => ErrorCode::Unsupported,
        Errno::OVERFLOW => ErrorCode::Overflow,
        Errno::PERM => ErrorCode::NotPermitted,
        Errno::PIPE => ErrorCode::Pipe,
        Errno::ROFS => ErrorCode::ReadOnly,
        Errno::SPIPE => ErrorCode::InvalidSeek,
        Errno::TXTBSY => ErrorCode::TextFileBusy,
        Errno::XDEV => ErrorCode::CrossDevice,
        _ => ErrorCode::Io,
    }
}

pub(super) fn descriptor_type(kind: Kind) -> DescriptorType {
    match kind {
        Kind::File => DescriptorType::RegularFile,
        Kind::Directory => DescriptorType::Directory,
        Kind::Symlink => DescriptorType::SymbolicLink,
        Kind::Fifo => DescriptorType::Fifo,
        Kind::Socket => DescriptorType::Socket,
        Kind::CharDevice => DescriptorType::CharacterDevice,
        Kind::BlockDevice => DescriptorType::BlockDevice,
        Kind::Unknown => DescriptorType::Unknown,
    }
}

pub(super) fn stat(file: Metadata) -> DescriptorStat {
    let datetime = |time: Time| {
        Some(Datetime {
            seconds: time.seconds.try_into().ok()?,
            nanoseconds: time.nanos.try_into().ok()?,
        })
    };
    DescriptorStat {
        type_: descriptor_type(file.kind()),
        link_count: file.nlink,
        size: file.size,
        data_access_timestamp: datetime(file.accessed),
        data_modification_timestamp: datetime(file.modified),
        status_change_timestamp: datetime(file.changed),
    }
}

/// The C library takes the lower half for the inode.
pub(super) fn identity(file: Metadata) -> MetadataHashValue {
    MetadataHashValue {
        lower: file.ino,
        upper: file.dev,
    }
}

pub(super) fn set_time(time: NewTimestamp) -> Result<SetTime> {
    match time {
        NewTimestamp::NoChange => Ok(SetTime::Keep),
        NewTimestamp::Now => Ok(SetTime::Now),
        NewTimestamp::Timestamp(time) if time.nanoseconds < 1_000_000_000 => {
            Ok(SetTime::To(Time {
                seconds: time.seconds.try_into().map_err(|_| Errno::OVERFLOW)?,
                nanos: time.nanoseconds.into(),
            }))
        }
        NewTimestamp::Timestamp(_) => Err(Errno::INVAL.into()),
    }
}
