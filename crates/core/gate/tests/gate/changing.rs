use std::os::unix::fs::PermissionsExt;

use pinfold_gate::{Change, SetTime};

use super::*;

#[test]
fn no_change_reaches_outside_through_a_link() {
    let scene = scene(&[]);
    scene.link("../outside", "out");
    scene.link("../outside/new", "dangling");
    let (cx, at) = (scene.context(), |path| scene.path(path));
    for result in [
        write(&cx, at("dangling"), "x"),
        write(&cx, at("out/o.txt"), "x"),
        errno(cx.replace(&at("out/o.txt")).map(drop)),
        errno(cx.remove_file(&at("out/o.txt"))),
        errno(cx.create_dir(&at("out/d"), 0o777)),
        errno(cx.create_parents(&at("out/d/f"))),
        errno(cx.symlink(Path::new("x"), &at("out/l"))),
        errno(cx.set_mode(&at("out/o.txt"), 0o777)),
        errno(cx.set_times(&at("out/o.txt"), true, SetTime::Now, SetTime::Now)),
        errno(cx.rename(&at("out/o.txt"), &at("mine"))),
        errno(cx.rename(&at("a.txt"), &at("out/a.txt"))),
        errno(cx.hard_link(&at("out/o.txt"), &at("mine"), true)),
    ] {
        assert_eq!(result, Err(Errno::ACCESS));
    }
    assert_eq!(std::fs::read_dir(at("../outside")).unwrap().count(), 1);
    assert!(scene.changes().is_empty());
    cx.remove_file(&at("out")).unwrap();
    assert_eq!(scene.changes(), [Change::Entry(at("out"))]);
}

#[test]
fn a_move_needs_edit_on_both_paths_of_all_that_moves() {
    let scene = scene(&["Read(./conf/key.txt)", "Edit(./locked/x.txt)"]);
    scene.write("conf/key.txt", "secret");
    scene.write("plain/x.txt", "x");
    let (cx, at) = (scene.context(), |path| scene.path(path));
    assert_eq!(
        errno(cx.rename(&at("conf"), &at("open"))),
        Err(Errno::ACCESS)
    );
    assert_eq!(
        errno(cx.rename(&at("plain"), &at("locked"))),
        Err(Errno::ACCESS)
    );
    assert_eq!(
        errno(cx.hard_link(&at("conf/key.txt"), &at("copy"), false)),
        Err(Errno::ACCESS)
    );
    cx.rename(&at("plain"), &at("moved")).unwrap();
    cx.hard_link(&at("moved/x.txt"), &at("copy"), false)
        .unwrap();
    assert_eq!(scene.read("copy").unwrap(), "x");
    assert_eq!(
        errno(cx.rename_new(&at("copy"), &at("a.txt"))),
        Err(Errno::EXIST)
    );
}

#[test]
fn a_move_cannot_race_with_a_new_file_in_it() {
    let scene = scene(&["Edit(./locked/x.txt)"]);
    let (cx, at) = (scene.context(), |path| scene.path(path));
    let mut moves = 0;
    for _ in 0..500 {
        cx.create_dir(&at("draft"), 0o777).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| write(&cx, at("draft/x.txt"), "planted").is_ok());
            moves += u32::from(cx.rename(&at("draft"), &at("locked")).is_ok());
        });
        assert_eq!(scene.read("locked/x.txt"), None);
        for folder in ["draft", "locked"] {
            let _ = std::fs::remove_dir_all(at(folder));
        }
    }
    assert!(moves > 0);
}

#[test]
fn a_link_may_not_stand_above_a_guarded_path() {
    let scene = scene(&["Edit(./conf/app.toml)"]);
    let (cx, at) = (scene.context(), |path| scene.path(path));
    assert_eq!(
        errno(cx.symlink(Path::new("mine"), &at("conf"))),
        Err(Errno::ACCESS)
    );
    cx.symlink(Path::new("mine"), &at("other")).unwrap();
    assert_eq!(
        errno(cx.rename(&at("other"), &at("conf"))),
        Err(Errno::ACCESS)
    );
    assert_eq!(
        errno(cx.hard_link(&at("other"), &at("conf"), false)),
        Err(Errno::ACCESS)
    );
}

#[test]
fn a_replacement_keeps_the_mode_and_needs_no_right_on_the_folder() {
    let scene = Scene::new("[permissions]\nallow = ['Edit(./run.sh)']");
    scene.write("run.sh", "old");
    let (cx, file) = (scene.context(), scene.path("run.sh"));
    cx.set_mode(&file, 0o751).unwrap();
    let dropped = cx.replace(&file).unwrap();
    dropped.stream().write_all(&cx, b"half").unwrap();
    drop(dropped);
    assert_eq!(scene.read("run.sh").unwrap(), "old");
    let replacement = cx.replace(&file).unwrap();
    replacement.stream().write_all(&cx, b"new").unwrap();
    replacement.commit(&cx).unwrap();
    assert_eq!(scene.read("run.sh").unwrap(), "new");
    assert_eq!(
        file.metadata().unwrap().permissions().mode() & 0o7777,
        0o751
    );
    assert_eq!(std::fs::read_dir(scene.workspace()).unwrap().count(), 1);
}

#[test]
fn no_file_becomes_set_id() {
    let scene = scene(&[]);
    let cx = scene.context();
    assert_eq!(
        errno(cx.set_mode(&scene.path("a.txt"), 0o4755)),
        Err(Errno::ACCESS)
    );
    cx.open(
        &scene.path("new"),
        OpenOptions {
            mode: 0o4700,
            ..OpenOptions::WRITE
        },
    )
    .unwrap();
    assert_eq!(
        cx.metadata(&scene.path("new"), true).unwrap().permissions(),
        0o700
    );
}

#[test]
fn what_would_change_nothing_is_no_refusal() {
    let scene = Scene::new("[permissions]\nallow = ['Read']");
    let cx = scene.context();
    assert_eq!(errno(cx.create_dir(scene.root(), 0o777)), Err(Errno::EXIST));
    assert_eq!(
        errno(cx.remove_file(&scene.path("absent"))),
        Err(Errno::NOENT)
    );
    assert_eq!(errno(cx.access(scene.workspace(), 2)), Err(Errno::ACCESS));
    assert!(scene.refusals().is_empty());
    assert_eq!(
        errno(cx.create_dir(&scene.path("new"), 0o777)),
        Err(Errno::ACCESS)
    );
    assert_eq!(scene.refusals().len(), 1);
}

#[test]
fn folders_are_made_for_a_file_that_may_be_edited() {
    let scene = Scene::new("[permissions]\nallow = ['Edit(docs/new/*.md)']");
    let cx = scene.context();
    assert_eq!(
        errno(cx.create_parents(&scene.path("src/x.md"))),
        Err(Errno::ACCESS)
    );
    cx.create_parents(&scene.path("docs/new/x.md")).unwrap();
    write(&cx, scene.path("docs/new/x.md"), "x").unwrap();
    assert!(!scene.path("src").exists());
}
