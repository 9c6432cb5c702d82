//! A command's numbered streams. It can use only those that it was handed.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Stream;

/// A command's numbered streams.
#[derive(Clone, Debug, Default)]
pub struct Descriptors(Vec<(u32, Stream)>);

impl Descriptors {
    /// Descriptors 0, 1 and 2.
    pub fn standard(stdin: Stream, stdout: Stream, stderr: Stream) -> Descriptors {
        Descriptors(vec![(0, stdin), (1, stdout), (2, stderr)])
    }

    /// The stream with this number.
    pub fn get(&self, number: u32) -> Option<&Stream> {
        self.0.get(self.position(number).ok()?).map(|(_, it)| it)
    }

    /// Puts a stream at this number, closing what was there.
    pub fn set(&mut self, number: u32, stream: Stream) {
        self.close(number);
        let (Ok(index) | Err(index)) = self.position(number);
        self.0.insert(index, (number, stream));
    }

    /// Takes away the stream with this number.
    pub fn close(&mut self, number: u32) -> Option<Stream> {
        Some(self.0.remove(self.position(number).ok()?).1)
    }

    /// Every stream, by rising number.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &Stream)> {
        self.0.iter().map(|(number, stream)| (*number, stream))
    }

    /// The descriptor that `/dev/stdin`, `/dev/stdout`, `/dev/stderr` or `/dev/fd/N` names.
    pub fn number_in(path: &Path) -> Option<u32> {
        match path.as_os_str().as_bytes().strip_prefix(b"/dev/")? {
            b"stdin" => Some(0),
            b"stdout" => Some(1),
            b"stderr" => Some(2),
            other => {
                let digits = other.strip_prefix(b"fd/")?;
                let digits = str::from_utf8(digits).ok()?;
                digits.parse().ok().filter(|_| !digits.starts_with('+'))
            }
        }
    }

    fn position(&self, number: u32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&number, |(key, _)| *key)
    }
}
