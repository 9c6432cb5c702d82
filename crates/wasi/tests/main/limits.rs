//! How a guest ends when it does not end by itself.

use std::thread;
use std::time::Duration;

use pinfold_gate::{Halt, Limit, Stream};

use crate::stage::Stage;
use crate::wasm::{self, Module, WASI};

#[test]
fn a_loop_without_calls_times_out_whether_the_ticker_is_absent_running_or_asleep() {
    let stage = Stage::new("timeout = '50ms'", None);
    for pause in [0, 0, 100] {
        thread::sleep(Duration::from_millis(pause));
        assert_eq!(
            stage.run(&Module::of(wasm::LOOP_FOR_EVER)),
            Err(Halt::TimedOut)
        );
    }
}

#[test]
fn a_killed_branch_ends_its_guest_and_no_other() {
    let stage = Stage::new("", None);
    let cx = stage.context();
    let job = cx.branch(Some(Duration::from_millis(50)));
    assert_eq!(
        stage.run_in(&job, &Module::of(wasm::LOOP_FOR_EVER)),
        Err(Halt::Killed(15))
    );
    assert_eq!(stage.run_in(&cx, &Module::default()), Ok(0));
}

#[test]
fn a_sleep_ends_at_the_deadline() {
    let sleep = |nanos: u64| {
        let mut module = Module::default();
        let [record, _] = module.data([0, 0, 1, nanos, 0, 0].map(u64::to_le_bytes).as_flattened());
        module
            .call(WASI, "poll_oneoff", &[record, 100, 1, 200])
            .exit();
        module
    };
    assert_eq!(Stage::new("", None).run(&sleep(1_000_000)), Ok(0));
    assert_eq!(
        Stage::new("timeout = '50ms'", None).run(&sleep(u64::MAX)),
        Err(Halt::TimedOut)
    );
}

#[test]
fn memory_is_limited_and_given_back() {
    let stage = Stage::new("memory = '8MiB'", None);
    assert_eq!(
        stage.run(&Module::of(wasm::GROW_FOR_EVER)),
        Err(Halt::Limit(Limit::Memory))
    );
    let cx = stage.context();
    assert_eq!(stage.run_in(&cx, &Module::default()), Ok(0));
    assert_eq!(cx.budget().remaining(Limit::Memory), 8 << 20);
}

#[test]
fn a_trap_gives_a_message_and_a_signals_status() {
    let stage = Stage::new("", None);
    for (code, status, message) in [
        (wasm::UNREACHABLE, 134, "guest: aborted"),
        (wasm::DIVIDE_BY_ZERO, 136, "divide by zero"),
        (wasm::LOAD_OUT_OF_BOUNDS, 139, "out of bounds"),
        (wasm::RECURSE, 139, "too deep"),
    ] {
        assert_eq!(stage.run(&Module::of(code)), Ok(status));
        assert!(stage.err.take().contains(message), "{message}");
    }
}

#[test]
fn a_write_to_a_closed_pipe_ends_the_command() {
    let stage = Stage::new("", None);
    let mut module = Module::default();
    let text = module.data("x");
    let vector = module.vector(text);
    module.call(WASI, "fd_write", &[1, vector, 1, 100]).exit();
    let program = stage.pin(&module.bytes());
    let (reader, writer) = Stream::pipe().unwrap();
    let mut command = stage.command(&["guest"]);
    command.descriptors.set(1, writer);
    let run = || (stage.runtime).run_program(&stage.context(), &program, command.clone());
    assert_eq!(run(), Ok(0));
    drop(reader);
    assert_eq!(run(), Ok(141));
}

#[test]
fn descriptors_are_limited() {
    let stage = Stage::new("", None);
    for (opens, errno) in [(1000, 0), (1024, 33)] {
        let mut module = Module::default();
        let path = module.data("/dev/null");
        for _ in 0..opens {
            module.open(path, 100).ignore();
        }
        module.open(path, 100).exit();
        assert_eq!(stage.run(&module), Ok(errno));
    }
}
