use std::io::SeekFrom;
use std::time::Duration;

use pinfold_gate::{Halt, Limit, Stream};

use super::*;

fn limited(limits: &str) -> Scene {
    Scene::new(&format!(
        "[permissions]\nallow = ['Edit']\n[limits]\n{limits}"
    ))
}

#[test]
fn files_count_as_written_and_dev_null_does_not() {
    let scene = limited("written = '1KiB'");
    let cx = scene.context();
    write(&cx, "/dev/null", &"x".repeat(5000)).unwrap();
    write(&cx, scene.path("f"), &"x".repeat(1000)).unwrap();
    assert!(write(&cx, scene.path("g"), &"x".repeat(100)).is_err());
    assert_eq!(cx.check(), Err(Halt::Limit(Limit::Written)));
    assert_eq!(scene.read("g").unwrap(), "");
}

#[test]
fn a_hole_counts_as_written() {
    for seeks in [false, true] {
        let scene = limited("written = '1KiB'");
        let cx = scene.context();
        let file = cx.open(&scene.path("f"), OpenOptions::WRITE).unwrap();
        let write_at = |offset| match seeks {
            true => (file.seek(SeekFrom::Start(offset))).and_then(|_| file.write_all(&cx, b"x")),
            false => file.write_all_at(&cx, b"x", offset),
        };
        for offset in [900, 800, 901] {
            write_at(offset).unwrap();
        }
        assert!(write_at(1 << 20).is_err());
        assert_eq!(cx.check(), Err(Halt::Limit(Limit::Written)));
        assert_eq!(scene.read("f").unwrap().len(), 902);
    }
}

#[test]
fn memory_is_given_back() {
    let cx = limited("memory = '64MiB'").context();
    drop(cx.reserve_memory(40 << 20).unwrap());
    let _held = cx.reserve_memory(40 << 20).unwrap();
    assert_eq!(
        cx.reserve_memory(40 << 20).map(drop),
        Err(Halt::Limit(Limit::Memory))
    );
}

#[test]
fn waits_on_a_pipe_end_with_their_branch() {
    let cx = limited("").context();
    let (reader, writer) = Stream::pipe().unwrap();
    let job = || cx.branch(Some(Duration::from_millis(30))).branch(None);
    let (reading, writing) = (job(), job());
    assert!(reader.read(&reading, &mut [0; 1]).is_err());
    assert!(writer.write_all(&job(), &vec![0; 8 << 20]).is_err());
    assert_eq!(
        (reading.check(), writing.check()),
        (Err(Halt::Killed(15)), Err(Halt::Killed(15)))
    );
    assert_eq!(cx.check(), Ok(()));
    drop(reader);
    assert_eq!(errno(writer.write_all(&cx, b"x")), Err(Errno::PIPE));
}

#[test]
fn a_pause_counts_against_no_limit() {
    let cx = limited("timeout = '1s'").context();
    let pause = cx.pause_clock();
    let before = cx.budget().elapsed();
    assert_eq!(cx.sleep(Duration::from_millis(1100)), Ok(()));
    assert_eq!(cx.budget().elapsed(), before);
    drop(pause);
    assert_eq!(cx.sleep(Duration::from_secs(60)), Err(Halt::TimedOut));
}
