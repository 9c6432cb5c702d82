//! `cargo bench -p pinfold-policy`: the cost of loading and deciding.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use pinfold_policy::{Access, Error, Invocation, Places, Policy, Selection};

/// The best of several rounds, which is the least disturbed by other work.
fn time<T>(rounds: usize, mut work: impl FnMut() -> T) -> Duration {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    (0..rounds).map(once).min().unwrap_or_default()
}

fn policy(allow: &[String], deny: &[String], places: &Places) -> Result<Policy, Error> {
    Policy::parse(
        "bench.toml",
        &format!("[permissions]\nallow = {allow:?}\ndeny = {deny:?}"),
        places,
    )
}

fn file_rule(number: usize) -> String {
    match number % 6 {
        0 => format!("Read(*.secret{number})"),
        1 => format!("Read(private{number}.txt)"),
        2 => format!("Read(src/vault{number}/**)"),
        3 => format!("Read(token{number}*)"),
        4 => format!("Read(*passwd{number}*)"),
        _ => format!("Read(./src/**/key{number}-*.rs)"),
    }
}

fn main() -> Result<(), Error> {
    let places = Places::bare(Path::new("."))?;
    let select = || Policy::select(&places, &Selection::default());
    println!("load builtin:read-only, first time  {:?}", time(1, select));
    println!(
        "load builtin:read-only              {:?}",
        time(200, select)
    );
    let read_only = select()?;
    let argv = ["git", "log", "--oneline", "-5"].map(Vec::from);
    println!(
        "decide `git log`                    {:?}",
        time(200, || read_only.decide_command(&argv, Invocation::Direct))
    );

    let name = |number| {
        format!(
            "crates/part{}/src/module{}/file_{number}.rs",
            number % 97,
            number % 13
        )
    };
    let paths: Vec<PathBuf> = (0..50_000)
        .map(|number| places.workspace.join(name(number)))
        .collect();
    let mut base = None;
    for count in [10, 1000] {
        let policy = policy(
            &["Read".to_owned()],
            &(0..count).map(file_rule).collect::<Vec<_>>(),
            &places,
        )?;
        let walk = time(20, || {
            paths
                .iter()
                .for_each(|path| drop(black_box(policy.decide_file(Access::Read, path, path))))
        });
        let ratio = walk.div_duration_f64(*base.get_or_insert(walk));
        println!(
            "decide a file under {count:4} rules       {:?} ({ratio:.2} times)",
            walk / 50_000
        );
    }
    Ok(())
}
