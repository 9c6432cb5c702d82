//! The settings that git gets in the jail. Of the user's own, only the name, the email and trust in this repository come in.
#![expect(
    clippy::disallowed_methods,
    reason = "the user's git settings are read for Pinfold, not for a tool"
)]

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use pinfold_policy::Policy;

/// As git's own limit.
const MAX_INCLUDE_DEPTH: u8 = 10;

/// A bare repository can be committed to another, with settings that name commands. Nothing outlives a command,
/// so upkeep in the background would be killed half done. A new branch's upstream would be a protected setting.
const FIXED: &str = "[safe]\nbareRepository = explicit\n[core]\npager = cat\n[branch]\nautoSetupMerge = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// Whether this is git, told to put chosen text at a chosen path. A script could set up a repository with that, and
/// have the next `git status` run the commands in its settings.
pub(super) fn writes_for_script(file: &Path, argv: &[Vec<u8>]) -> bool {
    let writes = |word: &Vec<u8>| word.starts_with(b"--outp") || word == b"apply" || word == b"mv";
    file.ends_with("git") && argv.iter().any(writes)
}

/// The file that stands in for the system's settings. A repository's own still beat it.
pub(super) fn settings(policy: &Policy) -> Vec<u8> {
    let mut reader = Reader {
        home: policy.places().home.clone(),
        git_folder: policy.workspace().join(".git"),
        name: None,
        email: None,
        trusted: Vec::new(),
    };
    let config = policy.places().config.as_ref().and_then(|own| own.parent());
    let files = [
        config.map(|config| config.join("git/config")),
        reader.home.as_ref().map(|home| home.join(".gitconfig")),
    ];
    for file in files.into_iter().flatten() {
        reader.read(&file, 0);
    }
    let mut text = String::new();
    if Path::new("/etc/gitconfig").is_file() {
        text += "[include]\npath = /etc/gitconfig\n";
    }
    text += FIXED;
    let is_about_workspace = |pattern: &String| {
        let folder = Path::new(pattern.trim_end_matches('*'));
        policy.workspace().starts_with(folder) || folder.starts_with(policy.workspace())
    };
    let trusted = reader.trusted.into_iter().filter(is_about_workspace);
    let identity = [
        ("[user]\nname", reader.name),
        ("[user]\nemail", reader.email),
    ];
    for (key, value) in trusted
        .map(|it| ("[safe]\ndirectory", Some(it)))
        .chain(identity)
    {
        if let Some(value) = value {
            let value = value.replace('\\', "\\\\").replace('"', "\\\"");
            text += &format!("{key} = \"{value}\"\n");
        }
    }
    text.into_bytes()
}

struct Reader {
    home: Option<PathBuf>,
    git_folder: PathBuf,
    name: Option<String>,
    email: Option<String>,
    /// `safe.directory`, without which git leaves another user's repository alone, as in most containers.
    trusted: Vec<String>,
}

impl Reader {
    fn read(&mut self, file: &Path, depth: u8) {
        if depth > MAX_INCLUDE_DEPTH || !file.is_file() {
            return;
        }
        let text = std::fs::read(file).unwrap_or_default();
        let text = String::from_utf8_lossy(&text).replace("\\\n", "");
        let mut section = "";
        for mut line in text.lines().map(str::trim) {
            if let Some((header, rest)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
                (section, line) = (header, rest);
            }
            let Some((key, value)) = line.split_once('=') else {
                continue;
            };
            let (kind, condition) = section.split_once(' ').unwrap_or((section, ""));
            let setting = format!("{kind}.{}", key.trim()).to_ascii_lowercase();
            match (setting.as_str(), condition.trim().trim_matches('"')) {
                ("user.name", "") => self.name = Some(unquoted(value)),
                ("user.email", "") => self.email = Some(unquoted(value)),
                ("safe.directory", "") => self.trusted.push(match unquoted(value) {
                    own if own.starts_with("~/") => {
                        self.place(file, &own).to_string_lossy().into_owned()
                    }
                    other => other,
                }),
                ("include.path", "") => self.read(&self.place(file, &unquoted(value)), depth + 1),
                ("includeif.path", condition) if self.holds(file, condition) => {
                    self.read(&self.place(file, &unquoted(value)), depth + 1);
                }
                _ => {}
            }
        }
    }

    /// Where a path that `file` names is.
    fn place(&self, file: &Path, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), &self.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => file.with_file_name(path.strip_prefix("./").unwrap_or(path)),
        }
    }

    /// Only `gitdir:` conditions are understood.
    fn holds(&self, file: &Path, condition: &str) -> bool {
        let Some((kind @ ("gitdir" | "gitdir/i"), pattern)) = condition.split_once(':') else {
            return false;
        };
        let start = match ["~/", "./", "/"].iter().any(|it| pattern.starts_with(it)) {
            true => self.place(file, pattern).to_string_lossy().into_owned(),
            false => format!("**/{pattern}"),
        };
        let pattern = if start.ends_with('/') {
            start + "**"
        } else {
            start
        };
        let glob = GlobBuilder::new(&pattern)
            .literal_separator(true)
            .case_insensitive(kind != "gitdir")
            .build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(&self.git_folder))
    }
}

/// A value without its quotes, escapes and comment.
fn unquoted(value: &str) -> String {
    let (mut text, mut is_quoted) = (String::new(), false);
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => text.extend(
                characters
                    .next()
                    .map(|it| if "ntb".contains(it) { ' ' } else { it }),
            ),
            '#' | ';' if !is_quoted => break,
            other => text.push(other),
        }
    }
    text.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use pinfold_policy::Places;

    use super::*;

    #[test]
    fn takes_the_identity_that_git_would_and_nothing_else() {
        let home = tempfile::tempdir().unwrap();
        let home = home.path().canonicalize().unwrap();
        std::fs::create_dir_all(home.join("work/ws")).unwrap();
        let main = "[User] Name = \"A \\\"B\\\" #1\" ; comment\n email=home@example.test\n[alias]\nname = !x\n\
                    [user \"other\"]\nname = no\n[include]\npath = .gitconfig-absent\n\
                    [includeIf \"gitdir:~/work/\"]\npath = work.inc\n[includeIf \"gitdir:play/\"]\npath = ~/play.inc\n";
        std::fs::write(home.join(".gitconfig"), main).unwrap();
        std::fs::write(home.join("work.inc"), "[user]\nemail = work@example.test\n").unwrap();
        std::fs::write(home.join("play.inc"), "[user]\nemail = play@example.test\n").unwrap();
        let mut places = Places::bare(&home.join("work/ws")).unwrap();
        places.home = Some(home);

        let text = String::from_utf8(settings(&Policy::parse("p", "", &places).unwrap())).unwrap();
        let identity = "[user]\nname = \"A \\\"B\\\" #1\"\n[user]\nemail = \"work@example.test\"\n";
        assert!(text.ends_with(&format!("{FIXED}{identity}")), "{text}");
    }
}
