//! Pinfold's side: starts a jail for one command, and answers its supervisor until it ends.

mod session;

use std::fs::DirBuilder;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pinfold_gate::{Context, Halt, Limit, Scratch};
use pinfold_policy::{Access, printable};
use session::Session;

use super::channel::{self, Ending, Usage};
use super::plan::{Descriptor, Plan};
use super::worktree::Worktree;
use super::{guardian, lock, streams};
use crate::{Program, Support};

pub(crate) fn run(cx: &Context, support: Support, program: Program) -> Result<u8, Halt> {
    cx.check()?;
    let broken = |why: String| {
        cx.refuse_command(
            &program.command.argv,
            format!("the native jail failed: {why}"),
        )
    };
    match start_and_serve(cx, support, &program) {
        Ok(Ending::Status(status)) => Ok(status),
        Ok(Ending::NotStarted(error)) => Ok(report_not_started(cx, &program, error)),
        Ok(Ending::Halted(halt @ Halt::Killed(_))) => Err(halt),
        Ok(Ending::Halted(halt)) => Err(cx.budget().halt(halt)),
        Ok(Ending::Broken(why)) => Err(broken(why)),
        Err(error) => Err(cx
            .check()
            .err()
            .unwrap_or_else(|| broken(error.to_string()))),
    }
}

fn start_and_serve(cx: &Context, support: Support, program: &Program) -> io::Result<Ending> {
    let (line, far_end) = UnixStream::pair()?;
    let (far_leash, leash) = io::pipe()?;
    // This very binary, even if its file has been replaced. It starts up while the plan is made.
    let mut guardian = std::process::Command::new("/proc/self/exe")
        .arg0("pinfold-jail")
        .arg(guardian::ARGUMENT)
        .env_clear()
        .stdin(OwnedFd::from(far_end))
        .stdout(far_leash)
        .stderr(Stdio::null())
        .spawn()?;
    let folder = OwnFolder::new(cx.scratch());
    let serve = move |folder: &OwnFolder| {
        folder.fill(cx.scratch(), program)?;
        let (descriptors, handles, pumps) = streams::prepare(&program.command.descriptors)?;
        let plan = channel::frame(&plan(cx, support, program, folder, descriptors))?;
        channel::send_handles(
            &line,
            &plan,
            &handles.iter().map(AsFd::as_fd).collect::<Vec<_>>(),
        )?;
        drop(handles);
        Session::new(cx, &line, leash, pumps).serve()
    };
    let ending = serve(&folder);
    match ending {
        Ok(_) => reap_later(guardian),
        // The leash is gone by now, so the guardian ends whatever state the supervisor is in.
        Err(_) => drop(guardian.wait()),
    }
    ending
}

/// After the supervisor's last word no program is left, and the two that remain need not be waited for.
fn reap_later(guardian: Child) {
    static LEAVING: Mutex<Vec<Child>> = Mutex::new(Vec::new());
    let mut leaving = lock(&LEAVING);
    leaving.push(guardian);
    leaving.retain_mut(|it| matches!(it.try_wait(), Ok(None)));
}

fn plan(
    cx: &Context,
    support: Support,
    program: &Program,
    folder: &OwnFolder,
    descriptors: Vec<Descriptor>,
) -> Plan {
    let (policy, command) = (cx.policy(), &program.command);
    let outside = policy.outside_roots().into_iter();
    let installed = program
        .is_installed
        .then(|| program.path.canonicalize().ok());
    let mut plan = Plan {
        abi: support.landlock_abi,
        policy: policy.to_bytes(),
        workspace: policy.workspace().into(),
        outside: outside
            .map(|(root, access)| (root.into(), access == Access::Edit))
            .collect(),
        loopback: policy.native().loopback,
        worktree: Worktree::find(cx),
        scratch: cx.scratch().root().into(),
        own: folder.0.clone().into(),
        program: program.path.clone().into(),
        installed: installed.flatten().map(Into::into),
        argv: command.argv.clone(),
        env: (command
            .env
            .iter()
            .map(|(name, value)| [name, b"=".as_slice(), value].concat()))
        .collect(),
        cwd: command.cwd.clone().into(),
        umask: cx.umask(),
        descriptors,
        allowance: Usage {
            memory: cx.budget().remaining(Limit::Memory),
            processes: cx.budget().remaining(Limit::Processes),
            written: cx.budget().remaining(Limit::Written),
        },
    };
    plan.offer_variable("HOME", folder.home().as_os_str().as_bytes());
    plan.offer_variable(
        "GIT_CONFIG_SYSTEM",
        folder.git_settings().as_os_str().as_bytes(),
    );
    plan
}

/// Says what a shell would, and gives its status.
fn report_not_started(cx: &Context, program: &Program, error: i32) -> u8 {
    let name = printable(program.command.argv.first().map_or(&[], Vec::as_slice));
    let text = io::Error::from_raw_os_error(error).to_string();
    let (cause, status) = match error {
        libc::ENOENT => ("cannot execute: required file not found", 127),
        _ => (text.split(" (os error").next().unwrap_or_default(), 126),
    };
    if let Some(stderr) = program.command.descriptors.get(2) {
        let _ = stderr.write_all(cx, format!("bash: {name}: {cause}\n").as_bytes());
    }
    status
}

/// What one command has to itself, removed when it ends. No other command or tool can write there.
struct OwnFolder(PathBuf);

impl OwnFolder {
    fn new(scratch: &Scratch) -> OwnFolder {
        static COMMANDS: AtomicU64 = AtomicU64::new(0);
        OwnFolder(
            scratch
                .root()
                .join(format!("command-{}", COMMANDS.fetch_add(1, Relaxed))),
        )
    }

    fn fill(&self, scratch: &Scratch, program: &Program) -> io::Result<()> {
        scratch.ensure()?;
        for folder in [&self.0, &self.home()] {
            DirBuilder::new().mode(0o700).create(folder)?;
        }
        std::fs::write(self.git_settings(), &program.git_settings)
    }

    fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    fn git_settings(&self) -> PathBuf {
        self.0.join("gitconfig")
    }
}

impl Drop for OwnFolder {
    fn drop(&mut self) {
        Scratch::remove_tree(&self.0);
    }
}
