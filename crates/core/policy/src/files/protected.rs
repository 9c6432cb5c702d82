//! Paths that no rule makes writable.

use super::git::in_git;
use crate::Protection;
use crate::rule::path::first_name;

/// Protected at the workspace's root.
pub(crate) const ROOT_NAMES: [(&str, Protection); 5] = [
    ("pinfold.toml", Protection::Policy),
    (".claude", Protection::AgentSettings),
    (".mcp.json", Protection::AgentSettings),
    (".envrc", Protection::Direnv),
    (".vscode", Protection::Editor),
];

/// The protection that a path relative to the workspace has by its names. Letter case never counts.
pub(super) fn by_name(path: &[u8]) -> Option<Protection> {
    first_name(path)
        .and_then(|(name, _)| root_name(name))
        .or_else(|| in_git(path))
}

/// The same below `$TMPDIR`, where any folder could become a repository's root.
pub(super) fn by_name_anywhere(path: &[u8]) -> Option<Protection> {
    path.split(|&byte| byte == b'/')
        .find_map(root_name)
        .or_else(|| in_git(path))
}

fn root_name(name: &[u8]) -> Option<Protection> {
    let found = ROOT_NAMES
        .iter()
        .find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes()));
    found.map(|(_, protection)| *protection)
}
