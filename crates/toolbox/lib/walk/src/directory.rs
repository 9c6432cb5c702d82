//! Listing a directory, with no further call for each entry.

use std::io;

use toolbox_sys::Kind;

/// A name in a directory.
#[derive(Debug)]
pub struct Entry {
    pub name: Vec<u8>,
    /// A file, a directory or a link. Anything else is `Unknown`, and takes a `stat` to tell apart.
    pub kind: Kind,
}

/// The entries of a directory in the system's order, without `.` and `..`.
///
/// The directory is closed again at once, so that a deep walk holds no descriptors.
pub fn list(directory: &[u8]) -> io::Result<Vec<Entry>> {
    std::fs::read_dir(toolbox_sys::path(directory))?
        .map(|entry| {
            let entry = entry?;
            let kind = match entry.file_type() {
                Ok(kind) if kind.is_file() => Kind::File,
                Ok(kind) if kind.is_dir() => Kind::Directory,
                Ok(kind) if kind.is_symlink() => Kind::Symlink,
                _ => Kind::Unknown,
            };
            let name = toolbox_sys::into_bytes(entry.file_name());
            Ok(Entry { name, kind })
        })
        .collect()
}

/// Appends `name` to `path`, after a slash if one is needed.
pub fn push_name(path: &mut Vec<u8>, name: &[u8]) {
    if path.last().is_some_and(|&last| last != b'/') {
        path.push(b'/');
    }
    path.extend_from_slice(name);
}
