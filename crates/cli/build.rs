//! Links the binary so that it starts sooner. It stays position-independent, with read-only relocations.
//!
//! These are not in `.cargo/config.toml`, which `cargo install --git` ignores.
#![allow(
    clippy::disallowed_methods,
    reason = "a build script runs outside the sandbox"
)]

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Packs some 60,000 relocations, so that the loader reads 20 kB of them in place of 1.5 MB. Needs glibc 2.36.
const PACKED_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";

/// The unwinder as an archive, which saves loading `libgcc_s`.
const STATIC_UNWINDER: &str = "-Wl,--push-state,--whole-archive,-l:libgcc_eh.a,--pop-state";

/// It needs both relocations and unwinding to end well.
const PROBE: &str = "fn main() { assert!(std::panic::catch_unwind(|| panic!()).is_err()) }";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET").unwrap_or_default();
    // A probe for another machine cannot be run.
    if !target.ends_with("-linux-gnu") || env::var("HOST").as_ref() != Ok(&target) {
        return;
    }
    for argument in [PACKED_RELOCATIONS, STATIC_UNWINDER] {
        if probe(argument) == Some(true) {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

/// Whether a program that is linked with this argument, and otherwise as the binary will be, works here.
fn probe(argument: &str) -> Option<bool> {
    let folder = PathBuf::from(env::var_os("OUT_DIR")?);
    let (source, program) = (folder.join("probe.rs"), folder.join("probe"));
    fs::write(&source, PROBE).ok()?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc
        .args(flags.split('\x1f').filter(|flag| !flag.is_empty()))
        .args(env::var("RUSTC_LINKER").map(|it| format!("-Clinker={it}")))
        .arg(format!("-Clink-arg={argument}"))
        .args([source.as_os_str(), "-o".as_ref(), program.as_os_str()]);
    let succeeds = |mut command: Command| command.output().is_ok_and(|it| it.status.success());
    Some(succeeds(rustc) && succeeds(Command::new(program)))
}
