//! Times several ways to do one job. They take turns, so that a busy machine slows all alike.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

/// Does the job once and gives the seconds that it took. The output is added to the buffer, if there is one.
pub type Way<'a> = Box<dyn FnMut(Option<&mut Vec<u8>>) -> f64 + 'a>;

/// Starts a process and reads its output from a pipe, since GNU grep stops early for `/dev/null`.
pub fn process<'a>(command: Command) -> Way<'a> {
    ending_with(0, command)
}

pub fn ending_with<'a>(status: i32, mut command: Command) -> Way<'a> {
    let mut buffer = vec![0; 1 << 16];
    command.stdout(Stdio::piped());
    Box::new(move |mut kept| {
        let started = Instant::now();
        let mut child = command.spawn().unwrap();
        let mut output = child.stdout.take().unwrap();
        while let length @ 1.. = output.read(&mut buffer).unwrap() {
            if let Some(kept) = &mut kept {
                kept.extend_from_slice(&buffer[..length]);
            }
        }
        let ended = child.wait().unwrap();
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(ended.code(), Some(status), "{command:?}");
        seconds
    })
}

/// For ways that may give their lines in any order.
pub fn unordered(mut way: Way<'_>) -> Way<'_> {
    Box::new(move |kept| {
        let Some(kept) = kept else { return way(None) };
        let mut output = Vec::new();
        let seconds = way(Some(&mut output));
        let mut lines: Vec<_> = output.trim_ascii_end().split(|it| *it == b'\n').collect();
        lines.sort_unstable();
        kept.extend(lines.join(&b'\n'));
        seconds
    })
}

pub fn answer(way: &mut Way) -> Vec<u8> {
    let mut output = Vec::new();
    way(Some(&mut output));
    output
}

/// Each way's median, after an untimed round that warms the caches and in which all must answer as the first does.
pub fn race<'a>(job: &str, rounds: usize, ways: impl IntoIterator<Item = Way<'a>>) -> Vec<f64> {
    let mut ways: Vec<_> = ways.into_iter().collect();
    let expected = answer(&mut ways[0]);
    assert!(!expected.is_empty(), "{job}: there is no answer to compare");
    for (number, way) in ways.iter_mut().enumerate().skip(1) {
        assert!(answer(way) == expected, "{job}: way {number} differs");
    }
    medians(rounds, &mut ways)
}

pub fn medians(rounds: usize, ways: &mut [Way]) -> Vec<f64> {
    let mut times = vec![Vec::new(); ways.len()];
    // What a process leaves for the kernel to clean up falls on the next, so no way may always follow the same one.
    let mut order: Vec<_> = (0..ways.len()).collect();
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..rounds {
        rng.shuffle(&mut order);
        for &number in &order {
            times[number].push(ways[number](None));
        }
    }
    let median = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times[rounds / 2]
    };
    times.into_iter().map(median).collect()
}
