//! Finds where a command runs, and has the gate decide on it first.

mod foresee;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pinfold_gate::{Command, Context, Halt, Launcher, Tier};
use pinfold_policy::{Policy, Program, Standing};
use pinfold_wasi::Runtime;

use crate::native::{self, Native};

/// Where Pinfold's own commands seem to be.
const OWN_FOLDERS: [&str; 2] = ["/usr/bin", "/bin"];

pub(crate) struct Dispatcher {
    wasi: Runtime,
    native: Native,
    search_path: Vec<u8>,
}

enum Own<'a> {
    Shell,
    Toolbox,
    Program(&'a Program),
}

impl Dispatcher {
    pub(crate) fn new(policy: &Policy) -> Dispatcher {
        Dispatcher {
            wasi: Runtime::new(policy.places().cache.clone()),
            native: Native::new(policy),
            search_path: native::search_path(policy),
        }
    }

    /// The command of Pinfold's own that a name stands for, with its plain name.
    fn own<'a>(
        &self,
        cx: &'a Context,
        spelled: &[u8],
        search_path: Option<&[u8]>,
        cwd: &Path,
    ) -> Option<(Own<'a>, Vec<u8>)> {
        let in_folder = |folder: &&str| spelled.strip_prefix(folder.as_bytes())?.strip_prefix(b"/");
        let name = OWN_FOLDERS.iter().find_map(in_folder).unwrap_or(spelled);
        let program = str::from_utf8(name)
            .ok()
            .and_then(|it| cx.policy().program(it));
        let own = match program {
            _ if pinfold_shell::provides(name) => Own::Shell,
            Some(program) => Own::Program(program),
            _ if pinfold_wasi::provides(name) => Own::Toolbox,
            _ => return None,
        };
        let changed_path = search_path.filter(|path| name == spelled && *path != self.search_path);
        let is_hidden = changed_path.is_some_and(|path| hides(cx, path, name, cwd));
        (!is_hidden).then(|| (own, name.to_vec()))
    }
}

/// Whether a `PATH` that the script changed finds something else by this name first, or nothing.
fn hides(cx: &Context, search_path: &[u8], name: &[u8], cwd: &Path) -> bool {
    for folder in search_path.split(|&byte| byte == b':') {
        let folder = cwd.join(OsStr::from_bytes(folder));
        if OWN_FOLDERS.iter().any(|own| folder == Path::new(own)) {
            return false;
        }
        let file = folder.join(OsStr::from_bytes(name));
        if cx.access(&file, 1).is_ok() && cx.metadata(&file, true).is_ok_and(|it| it.is_file()) {
            return true;
        }
    }
    true
}

impl Launcher for Dispatcher {
    fn launch(&self, cx: &Context, mut command: Command) -> Result<u8, Halt> {
        let Some(spelled) = command.argv.first() else {
            return Ok(0);
        };
        let Some((own, name)) = self.own(cx, spelled, command.variable("PATH"), &command.cwd)
        else {
            return self.native.launch(cx, command);
        };
        let is_script_file =
            matches!(own, Own::Shell) && pinfold_shell::script_operand(&command.argv).is_some();
        let (tier, standing) = match own {
            Own::Shell if is_script_file => (Tier::Shell, Standing::Ordinary),
            Own::Shell => (Tier::Shell, Standing::Free),
            Own::Toolbox | Own::Program(_) => (Tier::Wasi, Standing::Ordinary),
        };
        let cx = &cx.in_tier(tier);
        // `/bin/cat` is the very `cat` that a rule means, unless a rule speaks of that spelling.
        if *spelled != name
            && cx
                .policy()
                .decide_command(&command.argv, standing)
                .rule()
                .is_none()
        {
            command.argv.splice(..1, [name.clone()]);
        }
        cx.admit_command(&command.argv, standing)?;
        command.argv.splice(..1, [name]);
        match own {
            Own::Shell if is_script_file => self.native.run_script_file(cx, command),
            Own::Shell => pinfold_shell::run(cx, command),
            Own::Toolbox => self.wasi.run(cx, command),
            Own::Program(program) => self.wasi.run_program(cx, program, command),
        }
    }

    fn locate(
        &self,
        cx: &Context,
        name: &[u8],
        search_path: Option<&[u8]>,
        cwd: &Path,
    ) -> Option<PathBuf> {
        match self.own(cx, name, search_path, cwd) {
            Some(_) if name.starts_with(b"/") => Some(OsStr::from_bytes(name).into()),
            Some(_) => Some(Path::new("/usr/bin").join(OsStr::from_bytes(name))),
            None => self.native.locate(cx, name, search_path, cwd),
        }
    }
}
