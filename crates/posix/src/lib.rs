//! What a C library does with text: `printf`, `strtod`, `strftime`, `fnmatch`, `regcomp` and quoting.
//!
//! The shell on the host and the toolbox under WASI share it. It opens no file and decides nothing.

pub mod class;
pub mod decimal;
pub mod escape;
pub mod float;
pub mod glob;
pub mod printf;
pub mod quote;
pub mod regex;
pub mod text;
pub mod time;

/// What holds a match on the host to the call's time and memory. Under WASI the runtime does that.
pub trait Budget {
    /// Why the work must end.
    type Stop;
    /// Counted memory, which is given back when this is dropped.
    type Memory;

    /// Fails once the work must end.
    fn check(&self) -> Result<(), Self::Stop>;

    /// Counts memory that is about to be used.
    fn reserve(&self, bytes: usize) -> Result<Self::Memory, Self::Stop>;
}
