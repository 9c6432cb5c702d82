//! Names and arguments are bytes; nothing here needs UTF-8.

use std::ffi::{OsStr, OsString};
#[cfg(unix)]
use std::os::unix::ffi::{OsStrExt, OsStringExt};
#[cfg(target_os = "wasi")]
use std::os::wasi::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// The command line, with the command's name first.
pub fn args() -> Vec<Vec<u8>> {
    std::env::args_os().map(OsString::into_vec).collect()
}

/// The value of an environment variable.
pub fn env_var(name: &str) -> Option<Vec<u8>> {
    std::env::var_os(name).map(OsString::into_vec)
}

/// The bytes of a `Path` or an `OsStr`.
pub fn bytes<T: AsRef<OsStr> + ?Sized>(text: &T) -> &[u8] {
    text.as_ref().as_bytes()
}

/// The bytes of a `PathBuf` or an `OsString`.
pub fn into_bytes(text: impl Into<OsString>) -> Vec<u8> {
    text.into().into_vec()
}

pub fn os_str(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

pub fn os_string(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(os_str(bytes))
}

pub fn path_buf(bytes: Vec<u8>) -> PathBuf {
    os_string(bytes).into()
}
