//! What a native command is told of git before it starts. None of it holds a credential.
#![expect(
    clippy::disallowed_methods,
    reason = "the command's own folder is filled before the command exists"
)]

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use pinfold_gate::Context;
use serde::{Deserialize, Serialize};

use crate::cache;
use crate::config::user::Copies;
use crate::obeyed::Mentions;
use crate::repository::Repository;

/// For every native program. Looking must not take git's index lock, and there is no terminal to ask for a password
/// on. An editor would take commands from the script's input, so a message stays as git has prepared it.
pub const ENVIRONMENT: [(&str, &str); 3] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", "true"),
];

/// Whether this is git, told to put chosen text at a chosen path. A script could set up a repository with that, and
/// have the next `git status` run the commands in its settings.
pub fn writes_for_script(file: &Path, argv: &[Vec<u8>]) -> bool {
    let writes = |word: &Vec<u8>| word.starts_with(b"--outp") || word == b"apply" || word == b"mv";
    file.ends_with("git") && argv.iter().any(writes)
}

/// The facts that a jail's supervisor cannot read for itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    cache: OsString,
    /// The working tree and git folder of the workspace's repository.
    main: Option<(OsString, OsString)>,
    shared: Option<OsString>,
    pub(crate) user: Mentions,
    pub(crate) signs: bool,
}

impl Setup {
    pub(crate) fn find(cx: &Context) -> Setup {
        let main = Repository::of_workspace(cx);
        let shared = main.as_ref().map(|it| &it.common);
        Setup {
            cache: cache::root(cx).into(),
            shared: shared.map(Into::into),
            main: main.map(|it| (it.root.into(), it.own.into())),
            user: Mentions::of_user(cx.policy()),
            signs: false,
        }
    }

    /// Writes git's settings into a command's own folder. Also gives the file for `GIT_CONFIG_SYSTEM`.
    pub fn prepare(cx: &Context, folder: &Path) -> io::Result<(Setup, PathBuf)> {
        let mut setup = Setup::find(cx);
        let copies = Copies::new(cx.policy(), setup.main().as_ref(), folder);
        setup.signs = copies.signs;
        let mut last = PathBuf::new();
        for (path, contents) in copies.files {
            std::fs::write(&path, contents)?;
            last = path;
        }
        Ok((setup, last))
    }

    /// Pinfold's own folder for what it works out about repositories.
    pub fn cache(&self) -> &Path {
        self.cache.as_ref()
    }

    /// The git folder of the workspace's repository, which may be outside the workspace.
    pub fn git_folder(&self) -> Option<&Path> {
        self.shared.as_deref().map(Path::new)
    }

    /// The top of that repository's working tree, which may be above the workspace.
    pub fn working_tree(&self) -> Option<&Path> {
        self.main.as_ref().map(|(root, _)| Path::new(root))
    }

    pub(crate) fn main(&self) -> Option<Repository> {
        let (root, own) = self.main.as_ref()?;
        Some(Repository {
            root: root.into(),
            own: own.into(),
            common: self.git_folder()?.into(),
        })
    }
}
