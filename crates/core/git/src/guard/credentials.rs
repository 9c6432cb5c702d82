//! Finds git's settings and notes that hold a credential or quote a secret, so that tools get a copy without it.

use std::io;
use std::path::Path;

use bstr::ByteSlice;
use pinfold_gate::{Context, Purpose, View};
use pinfold_policy::Decision;
use pinfold_policy::view::GitFile;

use super::{Guard, is_scratch};
use crate::config::Config;
use crate::{disk, refusal, traces};

impl Guard {
    /// One of git's notes less the secret that it quotes, if it does.
    pub(crate) fn redacted(&self, cx: &Context, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let main = || self.main(cx).map(|it| it.root.as_path());
        let root = || main().unwrap_or(cx.policy().workspace()).to_owned();
        match is_scratch(cx, path) {
            true => Ok(None),
            false => traces::redacted(cx, path, root),
        }
    }

    pub(super) fn against_delegating(&self, cx: &Context, path: &Path) -> Option<Decision> {
        (cx.purpose() == Purpose::Delegate && !matches!(self.substitute(cx, path), Ok(None)))
            .then(|| refusal("it holds a credential or a hidden file; read it through Bash, which leaves those out"))
    }

    /// Whether the settings of the workspace's repository may include other files.
    fn has_includes(&self, cx: &Context) -> bool {
        *self.has_includes.get_or_init(|| {
            let text = self
                .main(cx)
                .and_then(|it| disk::read_followed(&it.common.join("config")));
            text.is_some_and(|it| it.to_ascii_lowercase().contains_str("[include"))
        })
    }

    /// The settings in a file, if git reads it as such and it may hold credentials.
    pub(crate) fn settings_at(&self, cx: &Context, path: &Path) -> io::Result<Option<Config>> {
        let name = disk::name(path);
        let is_in_dot_git = disk::folder_name(path).eq_ignore_ascii_case(b".git");
        let is_own = name.starts_with("config")
            && self
                .control(cx, path)
                .is_some_and(|it| it.kind == GitFile::Config);
        // To ask of every file would slow down each read, so that is done only where there are includes.
        // Those of a nested repository or of the user are known by their name or place.
        let may_be_included = || {
            self.has_includes(cx)
                || name.contains("config")
                || [".inc", ".cfg", ".conf", ".ini", ".local"]
                    .iter()
                    .any(|it| name.ends_with(it))
                || is_in_dot_git
        };
        // As an editor or `sed -i.bak` leaves them.
        let is_backup = || {
            (name.starts_with("config.") || name.starts_with("config~"))
                && is_in_dot_git
                && Config::read(path).has_credentials()
        };
        if is_scratch(cx, path)
            || !(is_own || is_backup() || (may_be_included() && self.is_included(cx, path)))
            || !disk::stat(path).is_some_and(|it| it.is_file())
        {
            return Ok(None);
        }
        let parsed = disk::read(path, disk::SMALL).and_then(|it| Config::parse(&it));
        parsed.map(Some).map_err(|error| {
            cx.notice_once(format!(
                "{} is closed, since credentials cannot be told apart in it: {error}",
                crate::shown(cx, path)
            ));
            rustix::io::Errno::ACCESS.into()
        })
    }
}
