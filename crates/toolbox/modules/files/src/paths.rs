//! Paths as bytes: taking them apart, resolving them, and the calls that take them.

use std::fs;
use std::io::{self, ErrorKind};

use toolbox_sys::{Access, Stat, into_bytes, path};
use toolbox_walk::{Named, Walk, push_name};

const MOST_LINKS: usize = 256;

pub fn stat(name: &[u8], follow: bool) -> io::Result<Stat> {
    toolbox_sys::stat(path(name), follow)
}

/// What `name` leads to, for a guess. A file that the policy hides is not reported as refused.
pub fn peek(name: &[u8]) -> Option<Stat> {
    toolbox_sys::access(path(name), Access::Exists)
        .and_then(|()| stat(name, true))
        .ok()
}

pub fn is_directory(name: &[u8]) -> bool {
    peek(name).is_some_and(|stat| stat.is_dir())
}

/// `name` for `std::fs`, which under WASI would take an empty one for the current directory.
pub fn named(name: &[u8]) -> io::Result<&std::path::Path> {
    if name.is_empty() {
        return Err(io::Error::new(
            ErrorKind::NotFound,
            "No such file or directory",
        ));
    }
    Ok(path(name))
}

pub fn read_link(name: &[u8]) -> io::Result<Vec<u8>> {
    fs::read_link(named(name)?).map(into_bytes)
}

/// A walk from `name`. As in GNU's tools, one slash at its end is kept and no more.
pub fn walk<D, E: Named>(name: &[u8]) -> Walk<D, E> {
    Walk::new(name.get(..=trim_slashes(name).len()).unwrap_or(name))
}

pub fn not_a_directory() -> io::Error {
    io::Error::new(ErrorKind::NotADirectory, "Not a directory")
}

pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub fn trim_slashes(mut name: &[u8]) -> &[u8] {
    while let [_, .., b'/'] = name {
        name = &name[..name.len() - 1];
    }
    name
}

/// The last component.
pub fn base(name: &[u8]) -> &[u8] {
    trim_slashes(name)
        .rsplit(|&byte| byte == b'/')
        .next()
        .unwrap_or_default()
}

/// All but the last component, if there is more.
pub fn parent(name: &[u8]) -> Option<&[u8]> {
    let name = trim_slashes(name);
    let slash = name
        .iter()
        .rposition(|&byte| byte == b'/')
        .filter(|_| name != b"/")?;
    Some(trim_slashes(&name[..=slash]))
}

pub fn is_dot(name: &[u8]) -> bool {
    matches!(base(name), b"." | b"..")
}

pub fn join(directory: &[u8], name: &[u8]) -> Vec<u8> {
    let mut joined = trim_slashes(directory).to_vec();
    push_name(&mut joined, name);
    joined
}

fn components(name: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    name.split(|&byte| byte == b'/')
        .filter(|part| !part.is_empty())
}

/// Which components of a path must exist.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    All,
    AllButLast,
    None,
}

/// The absolute form of `name` with no `.` or `..`, and with no link if `follows`.
pub fn resolve(name: &[u8], existing: Existing, follows: bool) -> io::Result<Vec<u8>> {
    named(name)?;
    let mut resolved = if name.starts_with(b"/") {
        vec![b'/']
    } else {
        into_bytes(toolbox_sys::real_path(".")?)
    };
    let mut left: Vec<Vec<u8>> = components(name).rev().map(Vec::from).collect();
    let mut links = 0;
    while let Some(part) = left.pop() {
        if part == b".." {
            resolved.truncate(parent(&resolved).map_or(1, <[u8]>::len));
        }
        if is_dot(&part) {
            continue;
        }
        let next = join(&resolved, &part);
        let must_be_directory = !left.is_empty() || name.ends_with(b"/");
        let fault = match (follows || existing != Existing::None).then(|| stat(&next, !follows)) {
            Some(Ok(found)) if found.is_symlink() && links < MOST_LINKS => {
                let target = read_link(&next)?;
                if target.starts_with(b"/") {
                    resolved.truncate(1);
                }
                left.extend(components(&target).rev().map(Vec::from));
                links += 1;
                continue;
            }
            Some(Ok(found)) if found.is_symlink() => {
                Some(io::Error::other("Too many levels of symbolic links"))
            }
            Some(Ok(found)) if must_be_directory && !found.is_dir() => Some(not_a_directory()),
            Some(Err(error))
                if error.kind() == ErrorKind::NotFound && existing == Existing::AllButLast =>
            {
                (follows && !left.is_empty()).then_some(error)
            }
            Some(Err(error)) => Some(error),
            _ => None,
        };
        match fault {
            Some(error) if existing != Existing::None => return Err(error),
            _ => resolved = next,
        }
    }
    Ok(resolved)
}

/// The way to `target` from `directory`. Both are resolved.
pub fn relative(target: &[u8], directory: &[u8]) -> Vec<u8> {
    let shared = components(target)
        .zip(components(directory))
        .take_while(|(a, b)| a == b)
        .count();
    let ups = components(directory).skip(shared).map(|_| b"..".as_slice());
    let parts: Vec<_> = ups.chain(components(target).skip(shared)).collect();
    if parts.is_empty() {
        vec![b'.']
    } else {
        parts.join(&b'/')
    }
}
