//! Starting another command. The host decides on it like on any other.

use std::fs::File;
use std::io;

use crate::system;

/// Where a child's stream leads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stdio {
    #[default]
    Inherit = 0,
    Piped = 1,
    Null = 2,
}

/// A command to start. Flush your own buffered output first, if the order matters.
#[derive(Clone, Debug, Default)]
pub struct Spawn {
    pub(crate) argv: Vec<Vec<u8>>,
    pub(crate) cwd: Option<Vec<u8>>,
    pub(crate) env: Vec<(Vec<u8>, Vec<u8>)>,
    pub(crate) stdin: Stdio,
    pub(crate) stdout: Stdio,
}

impl Spawn {
    pub fn new<A: AsRef<[u8]>>(argv: impl IntoIterator<Item = A>) -> Spawn {
        Spawn {
            argv: argv.into_iter().map(|arg| arg.as_ref().to_vec()).collect(),
            ..Spawn::default()
        }
    }

    /// `sh -c SCRIPT`.
    pub fn shell(script: &[u8]) -> Spawn {
        Spawn::new([b"sh".as_slice(), b"-c", script])
    }

    pub fn cwd(mut self, directory: impl AsRef<[u8]>) -> Spawn {
        self.cwd = Some(directory.as_ref().to_vec());
        self
    }

    /// Adds a variable to those that this command was started with.
    pub fn env(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Spawn {
        self.env
            .push((name.as_ref().to_vec(), value.as_ref().to_vec()));
        self
    }

    pub fn stdin(mut self, stdin: Stdio) -> Spawn {
        self.stdin = stdin;
        self
    }

    pub fn stdout(mut self, stdout: Stdio) -> Spawn {
        self.stdout = stdout;
        self
    }

    /// Starts the command. One that does not exist is reported on stderr and ends with status 127.
    pub fn start(&self) -> io::Result<Child> {
        let has_nul = |text: &Vec<u8>| text.contains(&0);
        let bad_variable = |(name, value): &(Vec<u8>, Vec<u8>)| {
            has_nul(name) || has_nul(value) || name.contains(&b'=')
        };
        if self.argv.is_empty()
            || self.argv.iter().any(has_nul)
            || self.env.iter().any(bad_variable)
        {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        system::spawn(self)
    }

    /// Starts the command and waits for its status.
    pub fn run(&self) -> io::Result<u8> {
        self.start().map(Child::wait)
    }
}

/// A running command. It is killed if this program ends without waiting for it.
#[derive(Debug)]
pub struct Child {
    /// Present if piped.
    pub stdin: Option<File>,
    /// Present if piped.
    pub stdout: Option<File>,
    pub(crate) process: system::Process,
}

impl Child {
    /// Closes the pipes still held here, and waits. Death by signal N is 128 + N.
    pub fn wait(self) -> u8 {
        drop((self.stdin, self.stdout));
        self.process.wait()
    }
}
