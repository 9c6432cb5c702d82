//! The settings that git gets in the jail: Pinfold's own, and of the user's only those that change what git records.
//!
//! Each included file gets a filtered copy under the same condition, so git itself decides which of them hold.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use pinfold_policy::{Access, Policy};

use super::{Config, Setting, is_harmless, render};
use crate::disk;
use crate::repository::Repository;

/// As git's own limit.
pub(crate) const MAX_INCLUDE_DEPTH: u8 = 10;
const MAX_FILES: usize = 64;
const SYSTEM: &str = "/etc/gitconfig";

/// A bare repository can be committed to another, with settings that name commands. Nothing outlives a command, so
/// upkeep in the background would be killed half done. The jail has no key to sign with.
const FIXED: [(&str, &str, &str); 6] = [
    ("safe", "barerepository", "explicit"),
    ("core", "pager", "cat"),
    ("gc", "auto", "0"),
    ("maintenance", "auto", "false"),
    ("commit", "gpgsign", "false"),
    ("tag", "gpgsign", "false"),
];

/// Settings that name a file of patterns, and the file that git reads without them.
const PATTERN_FILES: [(&str, &str); 2] =
    [("excludesfile", "ignore"), ("attributesfile", "attributes")];

pub(crate) fn asks_to_sign(setting: &Setting) -> bool {
    setting.name == "gpgsign"
        && matches!(setting.section.0.as_str(), "commit" | "tag")
        && setting.is_true()
}

/// The settings files that hold for every repository, in git's order.
pub(crate) fn files(policy: &Policy) -> Vec<PathBuf> {
    let own = [
        xdg_folder(policy).map(|it| it.join("config")),
        (policy.places().home.as_ref()).map(|it| it.join(".gitconfig")),
    ];
    let chosen = std::env::var_os("GIT_CONFIG_GLOBAL")
        .map(PathBuf::from)
        .filter(|it| it.is_absolute());
    let user = chosen.map_or_else(|| own.into_iter().flatten().collect(), |it| vec![it]);
    [SYSTEM.into()].into_iter().chain(user).collect()
}

fn xdg_folder(policy: &Policy) -> Option<PathBuf> {
    Some(policy.places().config.as_ref()?.with_file_name("git"))
}

/// Where a path in a setting leads from `base`.
pub(crate) fn place(policy: &Policy, base: &Path, path: &[u8]) -> PathBuf {
    match (path.strip_prefix(b"~/"), &policy.places().home) {
        (Some(rest), Some(home)) => home.join(disk::as_path(rest)),
        _ => base.join(disk::as_path(path.strip_prefix(b"./").unwrap_or(path))),
    }
}

/// The files to put in one command's own folder. The last stands in for the system's settings.
pub(crate) struct Copies<'a> {
    policy: &'a Policy,
    folder: &'a Path,
    pub(crate) files: Vec<(PathBuf, Vec<u8>)>,
    /// The user signs commits or tags, at least in some repositories.
    pub(crate) signs: bool,
}

impl<'a> Copies<'a> {
    pub(crate) fn new(
        policy: &'a Policy,
        main: Option<&Repository>,
        folder: &'a Path,
    ) -> Copies<'a> {
        let mut copies = Copies {
            policy,
            folder,
            files: Vec::new(),
            signs: false,
        };
        let mut settings = Vec::new();
        if let Some(system) = disk::read_followed(SYSTEM.as_ref()) {
            copies.signs = Config::parse(&system).is_ok_and(|it| it.settings().any(asks_to_sign));
            settings.push(Setting::new("include", "path", SYSTEM.as_bytes()));
        }
        for (name, usual) in PATTERN_FILES {
            settings
                .extend(xdg_folder(policy).and_then(|it| copies.patterns(name, &it.join(usual))));
        }
        for file in files(policy).iter().skip(1) {
            settings.extend(copies.filtered(file, 0, true));
        }
        if let Some(main) = main {
            settings.extend(copies.outside_includes(main));
        }
        // Git LFS writes a copy of each file that git compares.
        if !policy.rules_allow(Access::Edit, &policy.workspace().join(".git/lfs"))
            && main.is_some_and(|it| disk::exists(&it.common.join("lfs")))
        {
            settings.push(Setting::new(
                "lfs",
                "storage",
                disk::bytes(&folder.join("lfs")),
            ));
        }
        settings.extend(
            FIXED.map(|(section, name, value)| Setting::new(section, name, value.as_bytes())),
        );
        copies
            .files
            .push((folder.join("gitconfig"), render(&settings)));
        copies
    }

    /// `is_trusted` is false for a file that the repository chose, which may not have other files copied in.
    fn filtered(&mut self, file: &Path, depth: u8, is_trusted: bool) -> Vec<Setting> {
        let (base, mut kept) = (file.parent().unwrap_or(file), Vec::new());
        for setting in Config::read(file).shown() {
            self.signs |= asks_to_sign(&setting);
            let named = || place(self.policy, base, setting.text());
            match setting.key().as_str() {
                _ if setting.is_include() => {
                    kept.extend(self.include(file, &setting, depth, is_trusted))
                }
                "core.excludesfile" | "core.attributesfile" if is_trusted => {
                    let named = named();
                    kept.extend(self.patterns(&setting.name, &named));
                }
                "safe.directory" if is_trusted => kept.extend(self.trust(&setting, &named())),
                // Without its filter, a file would be committed in another form than the user's git gives it.
                _ if setting.section.0 == "filter" && is_trusted => kept.push(setting),
                _ if is_personal(&setting) => kept.push(setting),
                _ => {}
            }
        }
        kept
    }

    fn include(
        &mut self,
        file: &Path,
        setting: &Setting,
        depth: u8,
        is_trusted: bool,
    ) -> Option<Setting> {
        if depth >= MAX_INCLUDE_DEPTH - 1 || self.files.len() >= MAX_FILES {
            return None;
        }
        let base = file.parent()?;
        let inner = self.filtered(
            &place(self.policy, base, setting.text()),
            depth + 1,
            is_trusted,
        );
        let mut copy = self.keep(&setting.section.0, "path", render(&inner));
        // In the jail, `~` and `.` are other folders.
        copy.section.1 =
            setting
                .section
                .1
                .as_ref()
                .map(|condition| match condition.split_once_str(":") {
                    Some((kind @ (b"gitdir" | b"gitdir/i"), pattern @ [b'~' | b'.', b'/', ..])) => {
                        let start = disk::resolve(&place(
                            self.policy,
                            base,
                            pattern.get(..2).unwrap_or_default(),
                        ));
                        [
                            kind,
                            b":",
                            disk::bytes(&start),
                            pattern.get(1..).unwrap_or_default(),
                        ]
                        .concat()
                    }
                    _ => condition.clone(),
                });
        Some(copy)
    }

    /// The repository's own includes that lead out of the jail's reach, for that repository alone.
    fn outside_includes(&mut self, main: &Repository) -> Vec<Setting> {
        let file = main.common.join("config");
        let (config, policy) = (Config::read(&file), self.policy);
        let is_outside = |it: &&Setting| {
            it.is_include()
                && !disk::resolve(&place(policy, &main.common, it.text()))
                    .starts_with(policy.workspace())
        };
        let inner: Vec<_> = (config.settings().filter(is_outside))
            .filter_map(|it| self.include(&file, it, 1, false))
            .collect();
        if inner.is_empty() {
            return inner;
        }
        let mut outer = self.keep("includeif", "path", render(&inner));
        outer.section.1 = Some([b"gitdir:", disk::bytes(&main.own)].concat());
        vec![outer]
    }

    fn patterns(&mut self, name: &str, file: &Path) -> Option<Setting> {
        Some(self.keep("core", name, disk::read_followed(file)?))
    }

    /// A setting that names a new file with these contents.
    fn keep(&mut self, section: &str, name: &str, contents: Vec<u8>) -> Setting {
        let path = self.folder.join(format!("gitconfig-{}", self.files.len()));
        let setting = Setting::new(section, name, disk::bytes(&path));
        self.files.push((path, contents));
        setting
    }

    /// Without `safe.directory`, git leaves another user's repository alone, as in most containers.
    fn trust(&self, setting: &Setting, named: &Path) -> Option<Setting> {
        let pattern = if setting.text().starts_with(b"~/") {
            disk::bytes(named)
        } else {
            setting.text()
        };
        let (folder, workspace) = (
            disk::as_path(pattern.trim_end_with(|it| it == '*')),
            self.policy.workspace(),
        );
        (workspace.starts_with(folder) || folder.starts_with(workspace))
            .then(|| Setting::new("safe", "directory", pattern))
    }
}

/// Harmless, and neither about one repository's layout nor about the user's terminal.
fn is_personal(setting: &Setting) -> bool {
    let is_local = setting.section.1.is_some()
        || matches!(setting.name.as_str(), "bare" | "repositoryformatversion");
    let is_for_show = matches!(
        setting.section.0.as_str(),
        "color" | "column" | "blame" | "grep" | "diff" | "status" | "log" | "extensions"
    );
    is_harmless(setting) && !is_local && !is_for_show
}
