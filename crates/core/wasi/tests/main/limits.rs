//! How a guest ends when it does not end by itself.

use std::thread;
use std::time::Duration;

use pinfold_gate::{Halt, Limit, Stream};
use pinfold_policy::Program;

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

#[test]
fn tables_memories_and_the_files_size_are_limited() {
    let stage = Stage::new("", None);
    let run = |program: &Program| {
        let command = stage.command(&["guest"]);
        (stage.runtime).run_program(&stage.context(), program, command)
    };
    let holding = |tables: &[usize], memories| {
        let status = run(&stage.pin(&wasm::holding(tables, memories)));
        (status, stage.err.take())
    };
    assert_eq!(holding(&[1 << 20], 8), (Ok(0), String::new()));
    assert_eq!(holding(&[1; 64], 1), (Ok(0), String::new()));
    for ((status, message), limit) in [
        (holding(&[(1 << 20) + 1], 1), "table limits"),
        (holding(&[1; 65], 1), "table count"),
        (holding(&[], 9), "memory count"),
    ] {
        assert!(status == Ok(126) && message.contains(limit), "{message}");
    }

    let program = stage.pin(b"");
    let file = std::fs::File::create(&program.wasm).unwrap();
    file.set_len((256 << 20) + 1).unwrap();
    assert_eq!(run(&program), Err(Halt::Refused));
    assert!(format!("{:?}", stage.scene.refusals()).contains("256 MiB"));
}

#[test]
fn a_components_instances_are_limited() {
    let stage = Stage::new("", None);
    for (count, is_refused) in [(64, false), (65, true)] {
        let program = stage.pin(&wasm::component_of_instances(count));
        let command = stage.command(&["guest"]);
        let status = (stage.runtime).run_program(&stage.context(), &program, command);
        let message = stage.err.take();
        assert_eq!(status, Ok(if is_refused { 126 } else { 0 }), "{message}");
        assert_eq!(message.contains("instance count"), is_refused, "{message}");
    }
}
