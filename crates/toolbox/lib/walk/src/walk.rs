//! A depth-first walk. The command says which directories to enter, and in what order their entries come.

use crate::{Entry, push_name};

/// An entry of a directory, with whatever a command has learnt of it.
pub trait Named {
    fn name(&self) -> &[u8];
}

impl Named for Entry {
    fn name(&self) -> &[u8] {
        &self.name
    }
}

impl<T> Named for (Vec<u8>, T) {
    fn name(&self) -> &[u8] {
        &self.0
    }
}

pub enum Step<D, E> {
    /// The next entry of the innermost directory.
    Visit(E),
    /// That directory is done. This is what it was entered with.
    Leave(D),
}

/// `D` is what the command keeps for each directory that it is in.
pub struct Walk<D, E = Entry> {
    path: Vec<u8>,
    levels: Vec<Level<D, E>>,
}

struct Level<D, E> {
    entries: std::vec::IntoIter<E>,
    path_length: usize,
    state: D,
}

impl<D, E: Named> Walk<D, E> {
    /// A walk that stands at `root`, and has no step until that is entered.
    pub fn new(root: &[u8]) -> Self {
        Walk {
            path: root.to_vec(),
            levels: Vec::new(),
        }
    }

    /// The path of the last step, or the root before the first.
    pub fn path(&self) -> &[u8] {
        &self.path
    }

    /// How many directories of the walk are above [`Walk::path`].
    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    /// The paths and states of those, from the root down.
    pub fn ancestors(&self) -> impl Iterator<Item = (&[u8], &D)> {
        (self.levels.iter()).map(|level| (&self.path[..level.path_length], &level.state))
    }

    /// The state of the first of those.
    pub fn root(&self) -> Option<&D> {
        self.levels.first().map(|level| &level.state)
    }

    /// The state of the last of those.
    pub fn parent(&mut self) -> Option<&mut D> {
        self.levels.last_mut().map(|level| &mut level.state)
    }

    /// Whether no entry follows the last one in its directory.
    pub fn is_last(&self) -> bool {
        (self.levels.last()).is_none_or(|level| level.entries.len() == 0)
    }

    /// Goes into the directory at [`Walk::path`].
    pub fn enter(&mut self, entries: Vec<E>, state: D) {
        self.levels.push(Level {
            entries: entries.into_iter(),
            path_length: self.path.len(),
            state,
        });
    }

    pub fn step(&mut self) -> Option<Step<D, E>> {
        let level = self.levels.last_mut()?;
        self.path.truncate(level.path_length);
        let Some(entry) = level.entries.next() else {
            return self.levels.pop().map(|level| Step::Leave(level.state));
        };
        push_name(&mut self.path, entry.name());
        Some(Step::Visit(entry))
    }

    /// The next entry, for a command that has nothing to do when it leaves a directory.
    pub fn next_entry(&mut self) -> Option<E> {
        loop {
            if let Step::Visit(entry) = self.step()? {
                return Some(entry);
            }
        }
    }
}
