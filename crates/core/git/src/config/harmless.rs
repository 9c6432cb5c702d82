//! The settings that make git run no program and obey no other file. Any that is not listed counts as harmful.

use bstr::ByteSlice;

use super::Setting;

/// Harmless with any value, by section. `.*` stands for a subsection, and `*` for any name.
const KEYS: [(&str, &str); 35] = [
    ("user", "name email useconfigonly"),
    ("author", "name email"),
    ("committer", "name email"),
    (
        "core",
        "filemode bare logallrefupdates symlinks ignorecase precomposeunicode \
              autocrlf eol safecrlf whitespace quotepath abbrev commentchar longpaths compression \
              sparsecheckout sparsecheckoutcone untrackedcache preloadindex trustctime checkstat",
    ),
    (
        "extensions",
        "objectformat refstorage worktreeconfig relativeworktrees",
    ),
    (
        "remote.*",
        "fetch push tagopt prune prunetags mirror promisor partialclonefilter skipdefaultupdate gh-resolved",
    ),
    ("branch", "autosetupmerge autosetuprebase sort"),
    ("submodule", "active recurse"),
    (
        "submodule.*",
        "active branch ignore shallow fetchrecursesubmodules",
    ),
    ("pull", "rebase ff"),
    (
        "push",
        "default autosetupremote followtags useforceifincludes",
    ),
    ("fetch", "prune prunetags all parallel writecommitgraph"),
    (
        "merge",
        "ff conflictstyle renames renamelimit directoryrenames renormalize log autostash",
    ),
    ("rebase", "autosquash autostash updaterefs"),
    ("rerere", "enabled autoupdate"),
    (
        "diff",
        "algorithm renames renamelimit context indentheuristic colormoved noprefix mnemonicprefix submodule",
    ),
    ("apply", "whitespace"),
    ("commit", "verbose cleanup"),
    ("init", "defaultbranch"),
    ("index", "sparse"),
    ("status", "short branch showuntrackedfiles"),
    ("log", "date decorate follow"),
    ("tag", "sort"),
    ("gc", "auto"),
    ("advice", "*"),
    ("color", "*"),
    ("color.*", "*"),
    ("column", "*"),
    ("blame", "date showemail"),
    ("checkout", "defaultremote guess"),
    ("format", "signoff subjectprefix numbered"),
    ("grep", "linenumber patterntype"),
    ("stash", "showpatch showstat showincludeuntracked"),
    ("lfs", "repositoryformatversion locksverify"),
    ("lfs.*", "access locksverify"),
];

/// An alias may be another name for one of these. With options, it could run a program.
const ALIASED: [&str; 9] = [
    "status", "diff", "log", "show", "branch", "checkout", "switch", "add", "commit",
];

/// As `git lfs install` writes them.
const LFS_FILTER: [&str; 6] = [
    "git-lfs clean -- %f",
    "git-lfs smudge -- %f",
    "git-lfs smudge --skip -- %f",
    "git-lfs filter-process",
    "git-lfs filter-process --skip",
    "true",
];

pub(crate) fn is_harmless(setting: &Setting) -> bool {
    let (key, value) = (setting.key(), setting.text());
    let Some((section, name)) = key.rsplit_once('.') else {
        return false;
    };
    match (section, name) {
        ("remote.*", "url" | "pushurl")
        | ("submodule.*", "url")
        | ("branch.*", "remote" | "pushremote")
        | ("remote", "pushdefault") => is_plain_address(value),
        // With any other, git would refuse the repository.
        ("core", "repositoryformatversion") => matches!(value, b"0" | b"1"),
        ("alias", _) => ALIASED.iter().any(|it| it.as_bytes() == value),
        ("submodule.*", "update") => !value.starts_with(b"!"),
        // Editors keep notes here, which move with a branch. Only `mergeOptions` can name a program.
        ("branch.*", name) => name != "mergeoptions",
        ("filter.*", "clean" | "smudge" | "process" | "required") => {
            setting.section.1.as_deref() == Some(b"lfs")
                && LFS_FILTER.iter().any(|it| it.as_bytes() == value)
        }
        _ => (KEYS.iter().filter(|(known, _)| *known == section))
            .any(|(_, names)| names.split(' ').any(|it| it == name || it == "*")),
    }
}

/// `helper::address` and an unknown scheme both start a program, and ssh would take a dash for an option.
fn is_plain_address(address: &[u8]) -> bool {
    const SCHEMES: [&[u8]; 6] = [b"https", b"http", b"ssh", b"git", b"git+ssh", b"file"];
    let (is_known, rest) = match address.split_once_str("://") {
        Some((scheme, rest)) => (SCHEMES.contains(&scheme), rest),
        None => (!address.contains_str("::"), address),
    };
    is_known
        && !rest.starts_with(b"-")
        && !rest.contains_str("@-")
        && !address.iter().any(u8::is_ascii_control)
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn only_what_runs_nothing_is_harmless() {
        let all = |text: &str| {
            let config = Config::parse(text.as_bytes()).unwrap();
            config
                .settings()
                .map(super::is_harmless)
                .collect::<Vec<_>>()
        };
        let harmless = "[remote \"a\"]\nurl=../r\nurl=git@h:r\nurl=http://[::1]/r\n[Pull]\nRebase\n[submodule \"s\"]\nupdate=none\n[alias]\nst=status\n[color \"diff\"]\nnew=green";
        assert_eq!(all(harmless), [true; 7]);
        let harmful = "[remote \"a\"]\nurl=ext::x\nurl=x://y\nurl=ssh://-oProxyCommand=x\nuploadpack=x\nvcs=x\n[branch.m]\nremote=ext::x\n\
                       mergeOptions=-sx\n[submodule \"s\"]\nupdate=!x\n[filter \"lfs\"]\nclean=x\n[core \"x\"]\nbare=1\n[pull]\ntwohead=x\n[alias]\na=-c core.pager=x log\nb=log --output=x\n[core]\nrepositoryformatversion=9";
        assert_eq!(all(harmful), [false; 14]);
    }
}
