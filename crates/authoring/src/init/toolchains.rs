//! `Read` rules for the toolchains on the user's `PATH`.
//!
//! Only the folders that hold a toolchain's code are opened. Its root and its `etc` are not, since that is where
//! logins are kept, and neither is a folder that the user's other things share, such as `~/bin` or `~/.local`.

use std::env;
use std::path::{Path, PathBuf};

use pinfold_policy::{Call, Policy, Reason};

use crate::Baseline;

/// The folders of an installation that hold code.
const CODE: [&str; 7] = [
    "bin", "shims", "lib", "lib64", "libexec", "include", "share",
];

/// A file that marks a kind of installation, and what else that kind needs.
const KINDS: [(&str, &[&str]); 8] = [
    (
        "bin/rustup",
        &[
            "registry",
            "git",
            "config.toml",
            ".package-cache",
            ".package-cache-mutate",
        ],
    ),
    ("toolchains", &["toolchains", "settings.toml"]),
    ("pkg/tool", &["pkg", "src", "api", "go.env", "VERSION"]),
    ("jmods", &["jmods", "conf", "release"]),
    ("lib/jvm.cfg", &["conf", "release"]),
    ("pyvenv.cfg", &["pyvenv.cfg"]),
    ("conda-meta", &["conda-meta", "ssl"]),
    ("shims", &["versions", "version", "installs", "plugins"]),
];

/// Programs whose links are followed, since they are often linked into a shared folder.
const LINKED: [&str; 16] = [
    "python3", "python", "node", "npm", "pnpm", "yarn", "bun", "deno", "go", "java", "mvn",
    "gradle", "ruby", "php", "cmake", "cargo",
];

/// Variables that name an installation which need not be on the `PATH`, each with a program that uses it.
const ROOT_VARIABLES: [(&str, &str); 3] = [
    ("RUSTUP_HOME", "cargo"),
    ("JAVA_HOME", "java"),
    ("GOROOT", "go"),
];

/// Version managers that look for their folder in the home, unless this variable names it.
const MANAGERS: [(&str, &str); 5] = [
    (".rbenv", "RBENV_ROOT"),
    (".nodenv", "NODENV_ROOT"),
    (".goenv", "GOENV_ROOT"),
    (".asdf", "ASDF_DATA_DIR"),
    ("mise", "MISE_DATA_DIR"),
];

#[derive(Default)]
pub(super) struct Found {
    pub(super) rules: Vec<String>,
    pub(super) variables: Vec<(&'static str, String)>,
}

/// What `presets` does not open already. With `strict`, only for the programs that it lets start.
pub(super) fn find(presets: &Policy, strict: bool) -> Found {
    let path = env::var_os("PATH").unwrap_or_default();
    // The repository chooses where its own links lead.
    let is_outside = |it: &PathBuf| it.is_absolute() && !it.starts_with(presets.workspace());
    let folders = env::split_paths(&path).filter(is_outside);
    let folders: Vec<PathBuf> = folders
        .filter_map(|it| it.canonicalize().ok())
        .filter(is_outside)
        .collect();
    let may_start = |name: &&&str| {
        let start = format!("Bash({name}");
        !strict || presets.rules().any(|it| it.text().starts_with(&start))
    };
    let mut installed: Vec<PathBuf> = if strict { Vec::new() } else { folders.clone() };
    for name in LINKED.iter().filter(may_start) {
        let mut files = folders.iter().map(|folder| folder.join(name));
        let real = files.find_map(|file| file.canonicalize().ok());
        installed.extend(real.and_then(|it| Some(it.parent()?.to_owned())));
    }
    for (variable, program) in ROOT_VARIABLES {
        let root = env::var_os(variable)
            .map(PathBuf::from)
            .filter(|it| is_outside(it) && may_start(&&program));
        installed.extend(root.and_then(|it| Some(it.canonicalize().ok()?.join("bin"))));
    }
    installed.sort();
    installed.dedup();

    let (mut found, mut opened) = (Found::default(), Vec::<PathBuf>::new());
    let system = Baseline::of_this_build().system_paths;
    for root in installed.iter().filter_map(|it| root_of(it, presets)) {
        let is_closed = |name: &&str| {
            let part = root.join(name);
            part.symlink_metadata().is_ok_and(|it| !it.is_symlink())
                && !opened.iter().chain(&system).any(|it| part.starts_with(it))
                && presets.decide(&Call::Read(part)).reason == Reason::Outside
        };
        let kinds = KINDS.iter().filter(|(mark, _)| root.join(mark).exists());
        let parts = CODE.iter().chain(kinds.flat_map(|(_, parts)| *parts));
        let mut parts: Vec<&str> = parts.copied().filter(is_closed).collect();
        parts.sort_unstable();
        parts.dedup();
        opened.extend(parts.iter().map(|name| root.join(name)));
        let pattern = pattern(root, presets);
        found.rules.push(match parts.as_slice() {
            [] => continue,
            [part] => format!("Read({pattern}/{part})"),
            _ => format!("Read({pattern}/{{{}}})", parts.join(",")),
        });
        if let Some((_, variable)) = MANAGERS.iter().find(|(name, _)| root.ends_with(name))
            && found.variables.iter().all(|(other, _)| other != variable)
        {
            let folder = pattern.replacen("//", "/", 1);
            found.variables.push((variable, folder));
        }
    }
    found
}

/// The installation that a folder of programs belongs to, if it has a folder of its own.
fn root_of<'a>(programs: &'a Path, policy: &Policy) -> Option<&'a Path> {
    let root = programs.parent()?;
    let home = policy.places().home.as_ref();
    let home = home.and_then(|home| home.canonicalize().ok());
    let is_shared = root.ends_with(".local")
        || root.starts_with(policy.workspace())
        || (home.iter().map(PathBuf::as_path))
            .chain([policy.workspace()])
            .any(|it| it.starts_with(root));
    let is_usual = programs.ends_with("bin") || programs.ends_with("shims");
    (is_usual && !is_shared).then_some(root)
}

/// The folder as a rule names it: from `~` if it is in the home, so that the rule suits a colleague too.
fn pattern(folder: &Path, policy: &Policy) -> String {
    let exact = |path: &Path| {
        let rule = policy.exact_rule(&Call::Read(path.to_owned()));
        let pattern = rule
            .strip_prefix("Read(")
            .and_then(|it| it.strip_suffix(')'));
        pattern.unwrap_or_default().to_owned()
    };
    let home = policy.places().home.as_ref();
    let home = home.and_then(|home| Some(exact(&home.canonicalize().ok()?) + "/"));
    let pattern = exact(folder);
    match home.and_then(|home| pattern.strip_prefix(&home)) {
        Some(rest) => format!("~/{rest}"),
        None => pattern,
    }
}
