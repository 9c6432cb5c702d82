//! Tells which files git obeys, also in a git folder that is not called `.git`, and keeps one from being put together.

use std::ffi::OsStr;
use std::path::Path;

use pinfold_policy::view::{GIT_FILES, GIT_FOLDERS, GitFile};

use crate::disk;

/// With `HEAD`, these make git take a folder for a repository.
const MARKS: [&str; 3] = ["objects", "refs", "commondir"];

/// How many names the longest path in [`GIT_FILES`] has.
const DEEPEST_FILE: usize = 3;

/// These hold further git folders.
const HOLDERS: [&str; 2] = ["modules", "worktrees"];

/// A file that git obeys.
#[derive(Clone, Copy)]
pub(crate) struct Control<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) kind: GitFile,
}

pub(crate) fn is_dot_git(path: &Path) -> bool {
    (path.file_name()).is_some_and(|it| it.eq_ignore_ascii_case(".git"))
}

pub(crate) fn is_mark(name: &OsStr) -> bool {
    name == "HEAD" || MARKS.iter().any(|it| name == *it)
}

fn has_head(folder: &Path) -> bool {
    disk::stat(&folder.join("HEAD")).is_some_and(|it| !it.is_dir())
}

/// Whether it is a git folder by what it holds, or one step short of that.
pub(crate) fn looks_like_one(folder: &Path) -> bool {
    has_head(folder) && MARKS.iter().any(|it| disk::exists(&folder.join(it)))
}

/// Whether git's files are protected in this folder whatever it holds: it is a `.git`, or where one keeps a
/// submodule or a worktree.
pub(crate) fn is_reserved(folder: &Path) -> bool {
    let is_holder = |it: &&Path| {
        HOLDERS.contains(&disk::name(it).as_str()) && it.parent().is_some_and(is_git_folder)
    };
    // Branches can have any names. This goes by names alone, so that nothing becomes reserved after it was written.
    let is_among_refs = |holder: &Path| {
        let mut names = folder.iter().skip(holder.iter().count() + 1);
        names.any(|it| it.eq_ignore_ascii_case("refs") || it.eq_ignore_ascii_case("logs"))
    };
    is_dot_git(folder)
        || folder
            .ancestors()
            .skip(1)
            .filter(is_holder)
            .last()
            .is_some_and(|it| !is_among_refs(it))
}

pub(crate) fn is_git_folder(folder: &Path) -> bool {
    is_dot_git(folder) || looks_like_one(folder)
}

/// What a path is to git, if git obeys it. `named` is a git folder that may be damaged.
pub(crate) fn control<'a>(path: &'a Path, named: &dyn Fn(&Path) -> bool) -> Option<Control<'a>> {
    if is_dot_git(path) {
        let kind = GitFile::Entry;
        return Some(Control { folder: path, kind });
    }
    let text = disk::bytes(path);
    // Further from the end, only one of git's folders can begin.
    let lower = path.to_string_lossy().to_lowercase();
    let has_folder = GIT_FOLDERS.iter().any(|it| lower.contains(it));
    let most = if has_folder { usize::MAX } else { DEEPEST_FILE };
    let slashes = text.iter().enumerate().filter(|(_, it)| **it == b'/');
    slashes.rev().take(most).find_map(|(at, _)| {
        let kind = GitFile::of(text.get(at + 1..)?)?;
        let folder = disk::as_path(text.get(..at.max(1))?);
        (is_git_folder(folder) || is_reserved(folder) || named(folder))
            .then_some(Control { folder, kind })
    })
}

/// Whether making this entry would bring its folder nearer to being a git folder, once that has a `HEAD`.
pub(crate) fn would_form_one(path: &Path) -> bool {
    let (name, folder) = (disk::name(path), path.parent().unwrap_or(path));
    let is_step = match name.as_str() {
        "head" => MARKS.iter().any(|it| disk::exists(&folder.join(it))),
        name => MARKS.contains(&name) && has_head(folder),
    };
    is_step && !disk::exists(path) && !is_dot_git(folder) && !is_reserved(folder)
}

/// The names in a folder that git would obey if it were a git folder.
pub(crate) fn obeyed_in(folder: &Path) -> Vec<&'static str> {
    let is_file = |name: &&str| disk::stat(&folder.join(name)).is_some_and(|it| !it.is_dir());
    let is_filled =
        |name: &&str| is_file(name) || disk::children(&folder.join(name)).any(|it| !is_sample(&it));
    let files = GIT_FILES.iter().filter(|(_, kind)| *kind != GitFile::Index);
    let files = files.map(|(name, _)| *name).filter(is_file);
    files
        .chain(GIT_FOLDERS.into_iter().chain(HOLDERS).filter(is_filled))
        .collect()
}

/// git never runs these.
pub(crate) fn is_sample(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "sample")
        && path.parent().is_some_and(|it| it.ends_with("hooks"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_that_git_obeys_is_found() {
        for (name, kind) in GIT_FILES {
            let path = Path::new("/w/.git").join(name);
            assert_eq!(control(&path, &|_| false).map(|it| it.kind), Some(kind));
        }
        assert!(control("/w/.git/Hooks/a/b/c/d".as_ref(), &|_| false).is_some());
    }
}
