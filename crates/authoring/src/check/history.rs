//! The names of the files in git's history.
//!
//! A repository's own settings can make nearly any git command start a program. So git never sees
//! them: it runs in a stand-in folder that has links to the objects and refs, and nothing else.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(20);
const MAX_LISTING_BYTES: u64 = 256 << 20;
const MAX_SMALL_FILE_BYTES: u64 = 64 << 10;

/// Fills in the paths, if the workspace is a repository. After an error, those are only some.
pub(super) fn gather(workspace: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    let entry = workspace.join(".git");
    if entry.symlink_metadata().is_err() {
        return Ok(());
    }
    let stand_in = tempfile::tempdir()?;
    prepare(stand_in.path(), &entry)?;
    let mut git = Command::new(find_git(workspace)?)
        .args([
            "log",
            "--all",
            "--format=",
            "--name-only",
            "--no-renames",
            "--root",
            "-c",
            "-z",
        ])
        .current_dir(stand_in.path())
        .env_clear()
        .env("GIT_DIR", stand_in.path())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let listing = git.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let (finished, waiter) = mpsc::channel::<()>();
    let reader = std::thread::spawn(move || {
        let _finished = finished;
        let names = BufReader::new(listing.take(MAX_LISTING_BYTES))
            .split(0)
            .map_while(Result::ok);
        names
            .filter(|name| !name.is_empty())
            .fold(BTreeSet::new(), |mut seen, name| {
                seen.insert(name);
                seen
            })
    });
    let is_late = waiter.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout);
    if is_late {
        git.kill()?;
    }
    let status = git.wait()?;
    let names = reader.join().map_err(|_| io::ErrorKind::Other)?;
    paths.extend(
        names
            .into_iter()
            .map(|name| PathBuf::from(OsString::from_vec(name))),
    );
    match status.success() {
        true => Ok(()),
        false if is_late => Err(io::Error::other(format!(
            "it takes more than {} seconds",
            PATIENCE.as_secs()
        ))),
        false => Err(io::Error::other(
            "git cannot read all of it; `git fsck` may say why",
        )),
    }
}

fn prepare(stand_in: &Path, entry: &Path) -> io::Result<()> {
    let pointer = |file: &Path, start: &str| {
        let text = small_file(file)?;
        Some(file.parent()?.join(text.strip_prefix(start)?.trim()))
    };
    // In a linked worktree or a submodule, `.git` is a file that names the folder.
    let own = pointer(entry, "gitdir:").unwrap_or_else(|| entry.to_owned());
    let common = pointer(&own.join("commondir"), "").unwrap_or_else(|| own.clone());
    for name in ["objects", "refs", "packed-refs", "reftable", "shallow"] {
        if common.join(name).exists() {
            std::os::unix::fs::symlink(common.join(name), stand_in.join(name))?;
        }
    }
    let head = small_file(&own.join("HEAD")).ok_or_else(|| io::Error::other(".git has no HEAD"))?;
    fs::write(stand_in.join("HEAD"), head)?;
    let mut settings =
        "[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\n".to_owned();
    let theirs = small_file(&common.join("config"))
        .unwrap_or_default()
        .to_lowercase()
        .replace([' ', '\t'], "");
    for extension in ["objectformat=sha256", "refstorage=reftable"] {
        if theirs.lines().any(|line| line == extension) {
            settings += &format!("{extension}\n");
        }
    }
    fs::write(stand_in.join("config"), settings)
}

fn small_file(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    let file = path.is_file().then(|| fs::File::open(path).ok())??;
    file.take(MAX_SMALL_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The host's git, never one that the repository brings along.
fn find_git(workspace: &Path) -> io::Result<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let is_outside = |path: &Path| {
        path.canonicalize()
            .is_ok_and(|real| !real.starts_with(workspace))
    };
    let folders = std::env::split_paths(&search_path)
        .filter(|it| it.is_absolute() && !it.starts_with(workspace) && is_outside(it));
    let found = folders
        .map(|folder| folder.join("git"))
        .find(|git| git.is_file() && is_outside(git));
    found.ok_or_else(|| io::Error::other("git is not installed"))
}
