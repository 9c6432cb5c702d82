//! What a process in the jail is doing, by its command line.
//!
//! A program can pose as git. All that it gains by that is checked by contents, or is something that it could do by
//! writing objects and refs.

use pinfold_policy::view::GIT_VALUED;

use crate::disk;

/// Their changes to the working tree and index come from commits.
const CHECKING_OUT: &str = "checkout switch restore reset clone read-tree checkout-index checkout--worker sparse-checkout bisect";
/// The same, but they can make contents that no commit has.
const MERGING: &str = "merge merge-recursive rebase cherry-pick revert stash";

/// A process that has made a call.
#[derive(Debug, Default)]
pub struct Caller {
    /// git's subcommand, if it is git.
    command: Option<String>,
    argv: Vec<Vec<u8>>,
}

impl Caller {
    /// The process with these arguments.
    pub fn new(argv: Vec<Vec<u8>>) -> Caller {
        let is_git = argv
            .first()
            .is_some_and(|it| disk::as_path(it).ends_with("git"));
        let mut words = argv.iter().skip(1).map(|it| String::from_utf8_lossy(it));
        let mut command = is_git.then(String::new);
        while is_git && let Some(word) = words.next() {
            if GIT_VALUED.contains(&word.as_ref()) {
                words.next();
            } else if !word.starts_with('-') {
                command = Some(word.into_owned());
                break;
            }
        }
        Caller { command, argv }
    }

    /// Whether it was started under the name `git`.
    pub fn is_git(&self) -> bool {
        self.command.is_some()
    }

    pub(super) fn is_lfs(&self) -> bool {
        self.argv
            .first()
            .is_some_and(|it| disk::as_path(it).ends_with("git-lfs"))
    }

    /// Whether it is one of these subcommands.
    pub(super) fn is(&self, commands: &str) -> bool {
        (self.command.as_deref())
            .is_some_and(|own| commands.contains(own) && commands.split(' ').any(|it| it == own))
    }

    pub(super) fn merges(&self) -> bool {
        self.is(MERGING)
    }

    pub(super) fn checks_out(&self) -> bool {
        self.is(CHECKING_OUT) || self.merges()
    }

    /// Whether it could add, remove or trip over an untracked file.
    pub(super) fn minds_untracked(&self) -> bool {
        self.checks_out() || self.is("add clean")
    }

    /// Whether an argument ends in this name.
    pub(super) fn mentions(&self, name: &str) -> bool {
        self.argv
            .iter()
            .skip(1)
            .any(|it| disk::name(disk::as_path(it)) == name)
    }
}
