//! A journal is JSON lines. A `contents` line is followed by that many raw bytes.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(super) const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Line {
    Start {
        v: u32,
        run: String,
        workspace: Name,
    },
    /// Of the file in the next line.
    Contents { size: u64 },
    /// What a path was before the run first changed it.
    Before {
        path: Name,
        shape: Shape,
        /// Its device and inode, if it had other names.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        linked: Option<(u64, u64)>,
    },
    /// A later call is about to change it again.
    Again { path: Name },
    /// What a call left there.
    After { path: Name, shape: Shape },
    /// Someone else changed it between two calls.
    Interleaved { path: Name },
    /// Something that is not kept has moved, and can only be moved back.
    Moved { from: Name, to: Name },
    /// It was changed, and what it was is not kept.
    Unkept {
        path: Name,
        why: String,
        /// It is left out by design, not for want of room or rights.
        excluded: bool,
    },
}

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// Nothing.
    Absent,
    /// A regular file.
    File {
        /// Its permissions.
        mode: u32,
        /// Its length.
        size: u64,
        /// Equal for equal contents: their SHA-256, or the time of the last write if they were not read.
        identity: String,
    },
    /// A directory.
    Directory {
        /// Its permissions.
        mode: u32,
    },
    /// A symbolic link.
    Link {
        /// What it holds.
        target: Name,
    },
    /// A FIFO, socket or device.
    Special,
}

/// A path, which JSON holds as a string if it is UTF-8 and as an array of bytes if not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

impl Name {
    pub(super) fn of(path: &Path) -> Name {
        (path.to_str()).map_or_else(
            || Name::Bytes(path.as_os_str().as_bytes().to_vec()),
            |text| Name::Text(text.to_owned()),
        )
    }

    pub fn to_path(&self) -> PathBuf {
        match self {
            Name::Text(text) => text.into(),
            Name::Bytes(bytes) => OsString::from_vec(bytes.clone()).into(),
        }
    }
}
