//! The twin of `wasi.rs` on Unix, for tests and comparisons. It confines nothing and is never shipped.
#![expect(unsafe_code, reason = "calls libc where std has no equivalent")]

use std::ffi::{CStr, CString};
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Access, Child, SetTime, Spawn, Stat, Stdio, Time, bytes, os_str};

fn check(result: i32) -> io::Result<()> {
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn init() {
    // SAFETY: restoring a default action involves no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

fn convert(metadata: Metadata) -> Stat {
    let time = |seconds, nanos| Time { seconds, nanos };
    Stat {
        dev: metadata.dev(),
        ino: metadata.ino(),
        nlink: metadata.nlink(),
        size: metadata.size(),
        blocks: metadata.blocks(),
        rdev: metadata.rdev(),
        accessed: time(metadata.atime(), metadata.atime_nsec()),
        modified: time(metadata.mtime(), metadata.mtime_nsec()),
        changed: time(metadata.ctime(), metadata.ctime_nsec()),
        mode: metadata.mode(),
        uid: metadata.uid(),
        gid: metadata.gid(),
        block_size: metadata.blksize() as u32,
    }
}

pub fn stat(path: impl AsRef<Path>, follow: bool) -> io::Result<Stat> {
    if follow {
        fs::metadata(path).map(convert)
    } else {
        fs::symlink_metadata(path).map(convert)
    }
}

pub fn fstat(file: &File) -> io::Result<Stat> {
    file.metadata().map(convert)
}

pub fn set_mode(path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn set_times(
    path: impl AsRef<Path>,
    accessed: SetTime,
    modified: SetTime,
    follow: bool,
) -> io::Result<()> {
    let path = CString::new(bytes(path.as_ref()))?;
    let times = [accessed, modified].map(|time| {
        let (tv_sec, tv_nsec) = match time {
            SetTime::Keep => (0, libc::UTIME_OMIT),
            SetTime::Now => (0, libc::UTIME_NOW),
            SetTime::To(time) => (time.seconds, time.nanos),
        };
        libc::timespec { tv_sec, tv_nsec }
    });
    let flags = if follow { 0 } else { libc::AT_SYMLINK_NOFOLLOW };
    // SAFETY: the path ends in NUL, and there are two times.
    check(unsafe { libc::utimensat(libc::AT_FDCWD, path.as_ptr(), times.as_ptr(), flags) })
}

pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn access(path: impl AsRef<Path>, access: Access) -> io::Result<()> {
    let path = CString::new(bytes(path.as_ref()))?;
    // SAFETY: the path ends in NUL.
    check(unsafe { libc::access(path.as_ptr(), access as i32) })
}

pub fn real_path(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

pub fn umask() -> u32 {
    // SAFETY: neither call can fail, and no other thread makes a file between them.
    let mask = unsafe {
        let mask = libc::umask(0);
        libc::umask(mask);
        mask
    };
    mask as _
}

pub fn user_name(uid: u32) -> Option<String> {
    // SAFETY: the tools have one thread, so the entry stays valid until the name is copied.
    let name = unsafe { CStr::from_ptr(libc::getpwuid(uid).as_ref()?.pw_name) };
    name.to_str().ok().map(str::to_owned)
}

pub fn group_name(gid: u32) -> Option<String> {
    // SAFETY: the tools have one thread, so the entry stays valid until the name is copied.
    let name = unsafe { CStr::from_ptr(libc::getgrgid(gid).as_ref()?.gr_name) };
    name.to_str().ok().map(str::to_owned)
}

pub fn has_name(is_group: bool, name: &[u8]) -> bool {
    // SAFETY: the name ends with a NUL, and the entry is not read.
    CString::new(name).is_ok_and(|name| unsafe {
        match is_group {
            true => !libc::getgrnam(name.as_ptr()).is_null(),
            false => !libc::getpwnam(name.as_ptr()).is_null(),
        }
    })
}

pub(crate) fn identity() -> io::Result<Vec<u8>> {
    let script = "PATH=/usr/bin:/bin; for o in s r v m; do uname -$o; done; nproc; id -u; id -G | tr ' ' '\\n'";
    Ok(process::Command::new("/bin/sh")
        .args(["-c", script])
        .output()?
        .stdout)
}

pub fn duplicate(file: &File) -> io::Result<File> {
    file.try_clone()
}

#[derive(Debug)]
pub(crate) struct Replacement {
    pub(crate) file: File,
    draft: PathBuf,
    target: PathBuf,
}

impl Replacement {
    pub(crate) fn begin(path: &Path) -> io::Result<Replacement> {
        static DRAFTS: AtomicU32 = AtomicU32::new(0);
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let draft = path.with_file_name(format!(".draft-{}-{number}", process::id()));
        let replacement = Replacement {
            file: File::create_new(&draft)?,
            draft,
            target: path.to_owned(),
        };
        if let Ok(old) = fs::metadata(path) {
            replacement.file.set_permissions(old.permissions())?;
        }
        Ok(replacement)
    }

    pub(crate) fn commit(self) -> io::Result<()> {
        fs::rename(&self.draft, &self.target)
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.draft);
    }
}

#[derive(Debug)]
pub(crate) struct Process(Option<process::Child>);

impl Process {
    pub(crate) fn wait(self) -> u8 {
        match self.0.map(|mut child| child.wait()) {
            Some(Ok(status)) => status
                .code()
                .or(status.signal().map(|n| 128 + n))
                .unwrap_or(1) as u8,
            _ => 127,
        }
    }
}

pub(crate) fn spawn(spawn: &Spawn) -> io::Result<Child> {
    let stdio = |stdio| match stdio {
        Stdio::Inherit => process::Stdio::inherit(),
        Stdio::Piped => process::Stdio::piped(),
        Stdio::Null => process::Stdio::null(),
    };
    let program = os_str(&spawn.argv[0]);
    let mut command = process::Command::new(program);
    command
        .args(spawn.argv[1..].iter().map(|arg| os_str(arg)))
        .envs(
            spawn
                .env
                .iter()
                .map(|(name, value)| (os_str(name), os_str(value))),
        )
        .stdin(stdio(spawn.stdin))
        .stdout(stdio(spawn.stdout));
    if let Some(directory) = &spawn.cwd {
        command.current_dir(os_str(directory));
    }
    let mut child = match command.spawn() {
        Ok(child) => Some(child),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            eprintln!("{}: command not found", program.display());
            None
        }
        Err(error) => return Err(error),
    };
    let stdin = child.as_mut().and_then(|child| child.stdin.take());
    let stdout = child.as_mut().and_then(|child| child.stdout.take());
    Ok(Child {
        stdin: stdin.map(|pipe| OwnedFd::from(pipe).into()),
        stdout: stdout.map(|pipe| OwnedFd::from(pipe).into()),
        process: Process(child),
    })
}
