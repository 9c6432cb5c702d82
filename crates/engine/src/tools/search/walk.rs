//! Walks a tree on several threads, following no link and opening only what the policy allows outright.

use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

use pinfold_gate::{Context, Entry, Halt, Kind};
use pinfold_policy::{Access, Verdict};

use super::ignores::Ignores;
use crate::sync::lock;

/// Version control's own folders, which no search enters unless it starts there.
const UNSEARCHED: [&str; 4] = [".git", ".hg", ".svn", ".jj"];

const FILES_PER_TASK: usize = 64;

static THREADS: LazyLock<usize> = LazyLock::new(|| {
    std::thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(8)
});

/// What a walk passed over, other than what is ignored.
#[derive(Default)]
pub(crate) struct Skipped {
    pub(crate) denied_files: u64,
    pub(crate) denied_folders: u64,
    pub(crate) failures: u64,
    /// That of the least path.
    pub(crate) first_failure: Option<(PathBuf, io::Error)>,
}

pub(crate) struct Walk<'a> {
    pub(crate) cx: &'a Context,
    /// A folder whose path holds no link.
    pub(crate) root: &'a Path,
    /// Whether to visit a file or enter a folder.
    pub(crate) wants: &'a (dyn Fn(&Path, bool) -> bool + Sync),
    /// Whether to visit links to readable files too.
    pub(crate) visits_links: bool,
}

enum Task {
    Folder(PathBuf, Ignores),
    Files(Vec<PathBuf>),
}

#[derive(Default)]
struct Work {
    queue: Mutex<Queue>,
    changed: Condvar,
    skipped: Mutex<Skipped>,
}

#[derive(Default)]
struct Queue {
    tasks: Vec<Task>,
    running: usize,
    waiting: usize,
}

impl Walk<'_> {
    /// Visits each file, in no order. Each thread makes one visitor.
    pub(crate) fn run<V>(&self, visitor: impl Fn() -> V + Sync) -> Result<Skipped, Halt>
    where
        V: FnMut(&Path) -> io::Result<()>,
    {
        let work = Work::default();
        let first = Task::Folder(self.root.to_owned(), Ignores::above(self.cx, self.root));
        lock(&work.queue).tasks.push(first);
        std::thread::scope(|scope| {
            for _ in 1..*THREADS {
                // With fewer threads the walk is only slower.
                let _ = std::thread::Builder::new()
                    .spawn_scoped(scope, || self.serve(&work, visitor()));
            }
            self.serve(&work, visitor());
        });
        self.cx.check()?;
        Ok(std::mem::take(&mut lock(&work.skipped)))
    }

    fn serve(&self, work: &Work, mut visit: impl FnMut(&Path) -> io::Result<()>) {
        while let Some((task, mut turn)) = work.next() {
            match task {
                _ if self.cx.check().is_err() => {}
                Task::Folder(path, ignores) => match self.cx.read_dir(&path) {
                    Ok(entries) => turn.found = self.sort_out(work, &path, entries, &ignores),
                    Err(error) => work.fail(path, error),
                },
                Task::Files(paths) => {
                    for path in paths {
                        if let Err(error) = visit(&path) {
                            work.fail(path, error);
                        }
                    }
                }
            }
        }
    }

    fn sort_out(
        &self,
        work: &Work,
        folder: &Path,
        entries: Vec<Entry>,
        outer: &Ignores,
    ) -> Vec<Task> {
        let ignores = outer.inside(self.cx, folder, |name| {
            entries.iter().any(|it| it.name == name)
        });
        let (mut tasks, mut files) = (Vec::new(), Vec::new());
        for entry in entries {
            let (path, is_dir) = (folder.join(&entry.name), entry.kind == Kind::Directory);
            let is_candidate = match entry.kind {
                Kind::Directory | Kind::File => !UNSEARCHED.iter().any(|name| entry.name == *name),
                Kind::Symlink => self.visits_links,
                _ => false,
            };
            if !is_candidate || !(self.wants)(&path, is_dir) || ignores.ignore(&path, is_dir) {
                continue;
            }
            let verdict = match entry.kind {
                Kind::Symlink => self
                    .cx
                    .preview(&path, true, Access::Read)
                    .map_or(Verdict::Deny, |(_, it)| it.verdict),
                _ => {
                    self.cx
                        .decide_path(
                            if is_dir { Access::List } else { Access::Read },
                            &path,
                            &path,
                        )
                        .verdict
                }
            };
            match (verdict, entry.kind) {
                (Verdict::Allow, Kind::Directory) => {
                    tasks.push(Task::Folder(path, ignores.clone()))
                }
                (Verdict::Allow, Kind::Symlink)
                    if !self.cx.metadata(&path, true).is_ok_and(|it| it.is_file()) => {}
                (Verdict::Allow, _) => files.push(path),
                (_, Kind::Directory) => lock(&work.skipped).denied_folders += 1,
                _ => lock(&work.skipped).denied_files += 1,
            }
            if files.len() == FILES_PER_TASK {
                tasks.push(Task::Files(std::mem::take(&mut files)));
            }
        }
        tasks.extend((!files.is_empty()).then_some(Task::Files(files)));
        tasks
    }
}

impl Work {
    /// `None` once all is done.
    fn next(&self) -> Option<(Task, Turn<'_>)> {
        let mut queue = lock(&self.queue);
        while queue.tasks.is_empty() && queue.running > 0 {
            queue.waiting += 1;
            queue = self
                .changed
                .wait(queue)
                .unwrap_or_else(PoisonError::into_inner);
            queue.waiting -= 1;
        }
        let task = queue.tasks.pop()?;
        queue.running += 1;
        Some((
            task,
            Turn {
                work: self,
                found: Vec::new(),
            },
        ))
    }

    fn fail(&self, path: PathBuf, error: io::Error) {
        let mut skipped = lock(&self.skipped);
        skipped.failures += 1;
        if skipped
            .first_failure
            .as_ref()
            .is_none_or(|(first, _)| path < *first)
        {
            skipped.first_failure = Some((path, error));
        }
    }
}

/// One task in hand. It ends when dropped, so that not even a panic leaves the other threads waiting.
struct Turn<'a> {
    work: &'a Work,
    found: Vec<Task>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut queue = lock(&self.work.queue);
        queue.tasks.append(&mut self.found);
        queue.running -= 1;
        if queue.waiting > 0 && (queue.running == 0 || !queue.tasks.is_empty()) {
            self.work.changed.notify_all();
        }
    }
}
