//! Fatal errors, and glibc's words for the system's.

use std::fmt::Display;
use std::io;

/// The result of anything that can end a command.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a command ends early. [`main`](crate::main) prints it after the command's name.
#[derive(Debug)]
pub struct Failure {
    pub(crate) kind: Kind,
    pub(crate) status: Option<u8>,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Message(String),
    Usage(String),
    Help,
    Version,
}

impl Failure {
    /// Prints `NAME: message`.
    pub fn new(message: impl Into<String>) -> Self {
        Kind::Message(message.into()).into()
    }

    /// Prints `NAME: message`, then points at `--help`.
    pub fn usage(message: impl Into<String>) -> Self {
        Kind::Usage(message.into()).into()
    }

    /// Prints the command's usage on standard output, and succeeds.
    pub fn help() -> Self {
        Kind::Help.into()
    }

    /// Prints the command's version on standard output, and succeeds.
    pub fn version() -> Self {
        Kind::Version.into()
    }

    /// Says that the toolbox lacks something that the original tool has.
    pub fn unsupported(what: impl Display) -> Self {
        Self::new(format!("{what} is not supported in this sandbox"))
    }

    /// Ends with `status` in place of the command's usual status for errors.
    #[must_use]
    pub fn with_status(mut self, status: u8) -> Self {
        self.status = Some(status);
        self
    }

    /// The text that would be printed after the command's name.
    pub fn message(&self) -> &str {
        match &self.kind {
            Kind::Message(message) | Kind::Usage(message) => message,
            Kind::Help | Kind::Version => "",
        }
    }
}

impl From<Kind> for Failure {
    fn from(kind: Kind) -> Self {
        Self { kind, status: None }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(error_text(&error))
    }
}

/// Says what was being done when a system call failed.
pub trait Context<T> {
    /// Turns an error into `what: No such file or directory`.
    fn context(self, what: impl FnOnce() -> String) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, what: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| Failure::new(format!("{}: {}", what(), error_text(&error))))
    }
}

const EXDEV: i32 = if cfg!(target_os = "wasi") { 75 } else { 18 };
const ELOOP: i32 = if cfg!(target_os = "wasi") {
    32
} else if cfg!(target_os = "linux") {
    40
} else {
    62
};

/// Is this `EXDEV`?
pub fn is_cross_device(error: &io::Error) -> bool {
    error.raw_os_error() == Some(EXDEV)
}

/// Is this `ENOTEMPTY`? Under WASI, `std` has no kind for it.
pub fn is_not_empty(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::DirectoryNotEmpty
        || cfg!(target_os = "wasi") && error.raw_os_error() == Some(55)
}

/// Is this `ELOOP`?
pub fn is_link_loop(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ELOOP)
}

/// glibc's `strerror` text, without Rust's `(os error N)`.
pub fn error_text(error: &io::Error) -> String {
    if cfg!(target_os = "wasi")
        && let Some(text) = error.raw_os_error().and_then(glibc_text)
    {
        return text.to_owned();
    }
    let mut text = error.to_string();
    if let Some(end) = text.find(" (os error ") {
        text.truncate(end);
    }
    text
}

/// The WASI error numbers that wasi-libc words differently.
fn glibc_text(number: i32) -> Option<&'static str> {
    Some(match number {
        10 => "Device or resource busy",
        18 => "Numerical argument out of domain",
        19 => "Disk quota exceeded",
        25 => "Invalid or incomplete multibyte or wide character",
        29 => "Input/output error",
        32 => "Too many levels of symbolic links",
        33 => "Too many open files",
        37 => "File name too long",
        48 => "Cannot allocate memory",
        58 => "Operation not supported",
        59 => "Inappropriate ioctl for device",
        61 => "Value too large for defined data type",
        68 => "Numerical result out of range",
        70 => "Illegal seek",
        75 => "Invalid cross-device link",
        76 => "Permission denied",
        _ => return None,
    })
}
