//! git's own notes can quote a secret: a reflog has the address that was pulled from, login and all, and the last
//! commit message can have a diff. Tools read them without it.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use pinfold_gate::Context;
use pinfold_policy::Access;

use crate::config::without_logins;
use crate::{disk, folder};

/// Whether this is a reflog, or a place for the address of a remote from before there were settings.
pub(crate) fn holds_addresses(path: &Path) -> bool {
    let text = disk::bytes(path);
    let is_below = |name: &&str| {
        let mut folders = text.find_iter(name).filter_map(|at| text.get(..at));
        folders.any(|it| folder::is_git_folder(disk::as_path(it)))
    };
    text.contains_str(".git/") && ["/logs/", "/remotes/", "/branches/"].iter().any(is_below)
}

fn holds_diff(path: &Path) -> bool {
    let text = disk::bytes(path);
    text.ends_with(b"/COMMIT_EDITMSG") || text.ends_with(b"/rebase-merge/patch")
}

/// What tools read in place of such a note, if it quotes a secret. The names in a diff start at `root`.
pub(crate) fn redacted(
    cx: &Context,
    path: &Path,
    root: impl Fn() -> PathBuf,
) -> io::Result<Option<Vec<u8>>> {
    if !(holds_diff(path) || holds_addresses(path))
        || !disk::stat(path).is_some_and(|it| it.is_file())
    {
        return Ok(None);
    }
    let text = disk::read(path, disk::LARGE)?;
    if !holds_diff(path) {
        return Ok(Some(without_logins(&text)).filter(|it| *it != text));
    }
    let (root, policy) = (root(), cx.policy());
    let is_closed = |line: &[u8]| {
        let name = line.strip_prefix(b"--- ").or(line.strip_prefix(b"+++ "));
        let name = name.and_then(|it| it.trim_with(|it| "\"\t".contains(it)).split_once_str("/"));
        name.filter(|(side, _)| !side.is_empty())
            .is_some_and(|(_, name)| {
                let file = root.join(disk::as_path(name));
                policy.conceals(&file, || text.clone()) || !policy.rules_allow(Access::Read, &file)
            })
    };
    let is_message = |line: &&[u8]| !line.starts_with(b"diff --");
    let message = text.lines_with_terminator().take_while(is_message);
    let mut diff = text.lines().skip_while(is_message);
    Ok(diff
        .any(is_closed)
        .then(|| message.flatten().copied().collect()))
}
