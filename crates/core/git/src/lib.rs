//! All that Pinfold knows of git.
//!
//! - The [`view`] is the gate's view of every repository, for every tier. No hidden blob and no credential is read
//!   through it, and nothing that git obeys is written.
//! - The [`Assistant`] serves native programs. It makes the changes to git's own files that it finds harmless, and
//!   keeps git from stumbling over files that the run may not touch.
//!
//! No program is started, and nothing that a repository names is obeyed.

mod cache;
mod config;
mod disk;
mod folder;
mod guard;
pub mod inspect;
#[cfg(target_os = "linux")]
mod native;
mod obeyed;
mod repository;
mod setup;
mod store;
mod traces;

use guard::Guard;
#[cfg(target_os = "linux")]
pub use native::{Assistant, Caller, Operation};
pub use setup::{ENVIRONMENT, Setup, writes_for_script};

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pinfold_gate::{Context, View};
use pinfold_policy::{Call, Decision, Reason};

/// The view of git's files for one call. It reads nothing until a path calls for it.
pub fn view() -> Arc<dyn View> {
    Arc::new(Guard::default())
}

fn refusal(why: impl Into<String>) -> Decision {
    Decision::refuse(Reason::Other(why.into()))
}

/// Reports a refused edit, and gives its error.
fn refuse(cx: &Context, path: &Path, why: impl Into<String>) -> io::Error {
    let _ = cx.settle(Call::Edit(path.to_owned()), refusal(why));
    rustix::io::Errno::ACCESS.into()
}

/// Locks state that stays sound even if a holder panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn invalid(error: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}

/// A path for a message.
fn shown(cx: &Context, path: &Path) -> String {
    let name = path.strip_prefix(cx.policy().workspace()).unwrap_or(path);
    format!("`{}`", pinfold_policy::printable(disk::bytes(name)))
}
