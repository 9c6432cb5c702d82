//! The cache of compiled code. An entry that was rebuilt has a new inode.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use pinfold_wasi::Runtime;

use crate::stage::Stage;
use crate::wasm::{Module, WASI};

struct Cached {
    stage: Stage,
    root: PathBuf,
    program: pinfold_policy::Program,
}

impl Cached {
    /// With the cache at this path from the workspace.
    fn at(root: &str) -> Cached {
        let stage = Stage::new("", None);
        let program = stage.pin(
            &Module::default()
                .call(WASI, "fd_close", &[99])
                .exit()
                .bytes(),
        );
        let root = stage.scene.path(root);
        Cached {
            stage,
            root,
            program,
        }
    }

    fn filled() -> Cached {
        let cached = Cached::at("../cache");
        cached.run();
        cached
    }

    /// As a new process would.
    fn run(&self) {
        let (cx, command) = (self.stage.context(), self.stage.command(&["guest"]));
        let runtime = Runtime::new(Some(self.root.clone()));
        assert_eq!(runtime.run_program(&cx, &self.program, command), Ok(8));
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.root.join("compiled")).unwrap();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files
    }

    fn entry(&self) -> PathBuf {
        self.files().remove(0)
    }

    fn is_rebuilt_after(&self, change: impl FnOnce(&Path)) -> bool {
        change(&self.entry());
        // Held open, so that its inode is not used again.
        let before = File::open(self.entry()).unwrap();
        self.run();
        before.metadata().unwrap().ino() != fs::metadata(self.entry()).unwrap().ino()
    }
}

fn writable(path: &Path) -> File {
    File::options().write(true).open(path).unwrap()
}

fn copy_over(path: &Path) {
    fs::copy(path, path.with_extension("copy")).unwrap();
    fs::rename(path.with_extension("copy"), path).unwrap();
}

#[test]
fn an_intact_entry_is_used_even_if_it_was_copied_or_has_no_stamp() {
    let cached = Cached::filled();
    assert!(!cached.is_rebuilt_after(|_| {}));
    assert!(!cached.is_rebuilt_after(copy_over));
    assert!(
        !cached.is_rebuilt_after(|entry| fs::remove_file(entry.with_extension("stamp")).unwrap())
    );
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    let cached = Cached::filled();
    let length = fs::metadata(cached.entry()).unwrap().len();
    for cut in [0, length / 2, length - 1] {
        assert!(cached.is_rebuilt_after(|entry| writable(entry).set_len(cut).unwrap()));
    }
    // Between the headers and the code, where wasmtime itself would notice nothing.
    assert!(
        cached.is_rebuilt_after(|entry| writable(entry).write_all_at(b"damage", 2000).unwrap())
    );
}

#[test]
fn an_entry_that_others_can_write_or_own_is_not_trusted() {
    let cached = Cached::filled();
    assert!(cached.is_rebuilt_after(|entry| {
        fs::set_permissions(entry, Permissions::from_mode(0o620)).unwrap()
    }));
    if rustix::process::geteuid().is_root() {
        assert!(
            cached
                .is_rebuilt_after(|entry| std::os::unix::fs::chown(entry, Some(1), None).unwrap())
        );
    }
}

#[test]
fn a_folder_that_others_can_write_is_left_alone() {
    let cached = Cached::filled();
    fs::set_permissions(cached.root.join("compiled"), Permissions::from_mode(0o777)).unwrap();
    assert!(!cached.is_rebuilt_after(|entry| writable(entry).set_len(10).unwrap()));
}

#[test]
fn an_entry_that_came_with_the_workspace_is_not_trusted() {
    let cached = Cached::at(".cache");
    cached.run();
    assert!(!cached.is_rebuilt_after(|_| {}));
    assert!(cached.is_rebuilt_after(copy_over));
}

#[test]
fn programs_run_where_there_can_be_no_cache() {
    Cached::at("a.txt/impossible").run();
}

#[test]
fn first_runs_at_once_leave_one_entry() {
    let cached = Cached::at("../cache");
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| cached.run()))));
    assert_eq!(cached.files().len(), 2);
    assert!(!cached.is_rebuilt_after(|_| {}));
}

#[test]
fn what_has_long_been_unused_is_pruned() {
    let cached = Cached::filled();
    let file = |name: &str| cached.root.join("compiled").join(name);
    for (name, days) in [
        ("old.code", 40),
        ("old.stamp", 0),
        ("old.draft", 1),
        ("recent.code", 20),
    ] {
        let time = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
        let times = fs::FileTimes::new().set_accessed(time).set_modified(time);
        File::create(file(name)).unwrap().set_times(times).unwrap();
    }
    assert!(cached.is_rebuilt_after(|entry| writable(entry).set_len(0).unwrap()));
    assert_eq!(cached.files()[2..], [file("recent.code")]);
}
