//! A view has the last word on files whose meaning no rule can state, such as those in a git folder.
//!
//! It is consulted inside the gate, so it holds for every tier.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use pinfold_policy::{Access, Decision};

use crate::{Context, Metadata, OpenOptions, Stream};

/// Narrows, widens or replaces what the policy gives. Every path is resolved.
pub trait View: Send + Sync {
    /// The decision to go by, given that of the policy.
    fn amend(&self, cx: &Context, access: Access, path: &Path, decision: Decision) -> Decision;

    /// What to read in place of a file that may be read, if not the file itself.
    fn substitute(&self, cx: &Context, path: &Path) -> io::Result<Option<File>>;

    /// Fails if an entry may not get this name, though both names may be edited.
    fn vet_move(&self, cx: &Context, from: &Path, to: &Path) -> io::Result<()>;
}

/// What an access is for, where that matters to a [`View`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Anything.
    Any,
    /// Removing the entry.
    Remove,
    /// Making a symbolic link.
    Link,
    /// Letting a program outside the gate read the file itself, so that no substitute will do.
    Delegate,
    /// A change of Pinfold's own, whose contents the view has checked.
    Vetted,
}

impl Context {
    /// The same, seen through a view.
    #[must_use]
    pub fn with_view(&self, view: Arc<dyn View>) -> Context {
        let mut cx = self.clone();
        cx.view = Some(view);
        cx
    }

    /// What its accesses are for.
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// The same, for this purpose. A vetted change stays vetted.
    #[must_use]
    pub fn with_purpose(&self, purpose: Purpose) -> Context {
        let mut cx = self.clone();
        if cx.purpose != Purpose::Vetted {
            cx.purpose = purpose;
        }
        cx
    }

    /// The view's substitute for a file that has been opened only to be read, or else that file.
    pub(crate) fn through_view(
        &self,
        resolved: &Path,
        opened: Stream,
        options: OpenOptions,
    ) -> io::Result<Stream> {
        let view = self.view.as_ref().filter(|_| !options.changes());
        let Some(file) = view.map_or(Ok(None), |it| it.substitute(self, resolved))? else {
            return Ok(opened);
        };
        let metadata = Metadata::from(rustix::fs::fstat(&file)?);
        Ok(Stream::from_file(file.into(), metadata, false))
    }
}
