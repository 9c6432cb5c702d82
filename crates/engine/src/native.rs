//! Commands that are not Pinfold's own: host programs and script files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pinfold_gate::{Command, Context, Halt, Tier};
use pinfold_policy::{Policy, Standing, printable};

/// The `$PATH` that scripts start with.
pub(crate) fn search_path(_policy: &Policy) -> Vec<u8> {
    b"/usr/bin:/bin".to_vec()
}

pub(crate) struct Native;

impl Native {
    pub(crate) fn new() -> Native {
        Native
    }

    /// Decides on a command and runs it.
    pub(crate) fn launch(&self, cx: &Context, mut command: Command) -> Result<u8, Halt> {
        let name = command.argv.first().cloned().unwrap_or_default();
        cx.in_tier(Tier::Native)
            .admit_command(&command.argv, Standing::Ordinary)?;
        let Some(file) = self.locate(cx, &name, command.variable("PATH"), &command.cwd) else {
            if let Some(stderr) = command.descriptors.get(2) {
                let message = format!("bash: {}: command not found\n", printable(&name));
                let _ = stderr.write_all(cx, message.as_bytes());
            }
            return Ok(127);
        };
        if cx.access(&file, 4).is_err() {
            return Err(cx.refuse_command(&command.argv, "native programs cannot run here".into()));
        }
        command.argv.splice(
            ..1,
            [b"bash".to_vec(), file.as_os_str().as_bytes().to_vec()],
        );
        self.run_script_file(cx, command)
    }

    /// Runs `bash FILE` or `sh FILE`, which has been admitted.
    pub(crate) fn run_script_file(&self, cx: &Context, command: Command) -> Result<u8, Halt> {
        pinfold_shell::run(&cx.in_tier(Tier::Shell).within_unit(), command)
    }

    /// The file that a command name stands for.
    #[expect(
        clippy::disallowed_methods,
        reason = "programs are looked for on the host"
    )]
    pub(crate) fn locate(
        &self,
        cx: &Context,
        name: &[u8],
        search_path: Option<&[u8]>,
        cwd: &Path,
    ) -> Option<PathBuf> {
        let name = Path::new(OsStr::from_bytes(name));
        if name.as_os_str().as_bytes().contains(&b'/') {
            return Some(cwd.join(name)).filter(|file| cx.access(file, 1).is_ok());
        }
        let folders = search_path?.split(|&byte| byte == b':');
        let mut files = folders.map(|folder| cwd.join(OsStr::from_bytes(folder)).join(name));
        files.find(|file| {
            cx.access(file, 1).is_ok() || (file.starts_with("/usr/bin") && file.is_file())
        })
    }
}
