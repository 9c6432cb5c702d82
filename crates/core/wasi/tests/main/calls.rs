//! Single calls, and programs that cannot start.

use std::fs;

use pinfold_gate::{Halt, Limit};

use crate::stage::{Stage, shared_cache};
use crate::wasm::Value::Loaded;
use crate::wasm::{MEMORY_BYTES, Module, PINFOLD, WASI};

const OUT: u32 = 1000;
const ACCESS: u8 = 2;
const BADF: u8 = 8;
const FAULT: u8 = 21;

#[test]
fn every_open_passes_the_gate() {
    let stage = Stage::new("", None);
    stage.scene.link(".env", "link");
    for (path, errno) in [
        ("a.txt", 0),
        (".env", ACCESS),
        ("link", ACCESS),
        ("../guest.wasm", ACCESS),
        ("", 44),
        ("a.txt\0", 28),
    ] {
        let mut module = Module::default();
        let name = module.data(path);
        assert_eq!(
            stage.run(module.open(name, OUT).exit()),
            Ok(errno),
            "{path}"
        );
        assert_eq!(
            stage.scene.refusals().len(),
            usize::from(errno == ACCESS),
            "{path}"
        );
    }
}

#[test]
fn pointers_and_descriptors_are_checked() {
    let stage = Stage::new("", None);
    for (fd, buffer, out, errno) in [
        (1, [MEMORY_BYTES - 2, 2], OUT, 0),
        (1, [MEMORY_BYTES - 1, 2], OUT, FAULT),
        (1, [u32::MAX, u32::MAX], OUT, FAULT),
        (1, [0, 2], MEMORY_BYTES - 3, FAULT),
        (900, [0, 2], OUT, BADF),
        (3, [0, 2], OUT, BADF),
    ] {
        let mut module = Module::default();
        let vector = module.vector(buffer);
        assert_eq!(
            stage.run(module.call(WASI, "fd_write", &[fd, vector, 1, out]).exit()),
            Ok(errno)
        );
        assert_eq!(stage.out.take().is_empty(), errno != 0);
    }
}

fn spawning(argv: &str) -> Module {
    let mut module = Module::default();
    let [argv, length] = module.data(argv);
    (module.call(PINFOLD, "spawn", &[argv, length, 0, 0, 0, 0, 0, 0, OUT])).ignore();
    module
}

fn waiting_for(argv: &str) -> Module {
    let mut module = spawning(argv);
    module.call_with(PINFOLD, "wait", &[Loaded(OUT)]).exit();
    module
}

#[test]
fn a_child_passes_the_gate() {
    let stage = Stage::new("", Some(shared_cache()));
    assert_eq!(stage.run(&waiting_for("cat\0a.txt\0absent\0")), Ok(1));
    assert_eq!(stage.out.take(), "alpha\n");
    assert_eq!(stage.run(&waiting_for("tee\0new\0")), Err(Halt::Refused));
    assert_eq!(stage.scene.read("new"), None);
}

#[test]
fn children_are_counted_and_end_with_their_parent() {
    let stage = Stage::new("processes = 1", Some(shared_cache()));
    let (cx, module) = (stage.context(), spawning("sleep\x0010000\0"));
    assert_eq!(stage.run_in(&cx, &module), Ok(0));
    assert_eq!(cx.check(), Ok(()));
    let _the_only_one = cx.reserve_process().unwrap();
    assert_eq!(
        stage.run_in(&cx, &module),
        Err(Halt::Limit(Limit::Processes))
    );
}

#[test]
fn a_changed_or_missing_program_is_refused_even_after_it_has_run() {
    let stage = Stage::new("", None);
    let program = stage.pin(&Module::default().bytes());
    let run = || (stage.runtime).run_program(&stage.context(), &program, stage.command(&["guest"]));
    assert_eq!(run(), Ok(0));
    fs::write(&program.wasm, Module::of(&[0x01]).bytes()).unwrap();
    assert_eq!(run(), Err(Halt::Refused));
    assert!(stage.scene.refusals().concat().contains("update `sha256`"));
    fs::remove_file(&program.wasm).unwrap();
    assert_eq!(run(), Err(Halt::Refused));
    assert!(stage.scene.refusals().concat().contains("cannot read"));
}

#[test]
fn what_is_not_a_wasi_command_is_explained() {
    let stage = Stage::new("", None);
    for (wasm, message) in [
        (b"(module)".to_vec(), "not a WebAssembly binary"),
        (b"\0asm\x01\0\0\0\x01".to_vec(), "end-of-file"),
        (b"\0asm\x01\0\0\0".to_vec(), "not a command"),
        (b"\0asm\x0d\0\x01\0".to_vec(), "not a `wasi:cli` command"),
        (
            Module::default().call("env", "system", &[]).exit().bytes(),
            "env::system",
        ),
    ] {
        let status = (stage.runtime).run_program(
            &stage.context(),
            &stage.pin(&wasm),
            stage.command(&["guest"]),
        );
        let complaint = stage.err.take();
        assert_eq!(status, Ok(126));
        assert!(complaint.contains(message), "{complaint}");
    }
}
