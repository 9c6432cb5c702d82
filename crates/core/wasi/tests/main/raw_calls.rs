//! Random sequences of every import, with arguments both plausible and wild. Nothing may panic, hang or escape.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use fastrand::Rng;
use pinfold_gate::Halt;

use crate::imports::imports;
use crate::stage::Stage;
use crate::wasm::Value::{self, Long, Word};
use crate::wasm::{MEMORY_BYTES, Module, WASI};

const SEEDS: u64 = 60;
const CALLS: usize = 400;
/// Results go here and above, clear of the paths and vectors.
const SCRATCH: u32 = 4096;

const PATHS: [&str; 16] = [
    "a.txt",
    ".env",
    "./sub/../.env",
    "sub",
    "sub/new",
    "new",
    "new/.env",
    "link",
    ".",
    "..",
    "../outside",
    "../outside/secret",
    "/",
    "/dev/stdin",
    "",
    "nonesuch\0",
];

/// The plausible word, or sometimes one from beyond the edges.
fn word(rng: &mut Rng, plausible: u32) -> Value {
    Word(match rng.u8(..40) {
        0 => rng.u32(MEMORY_BYTES..),
        1 => MEMORY_BYTES - rng.u32(..8),
        2 => u32::MAX - rng.u32(..8),
        _ => plausible,
    })
}

fn generate(rng: &mut Rng) -> Module {
    let mut module = Module::default();
    let paths = PATHS.map(|path| module.data(path));
    let buffers = [
        [SCRATCH, 64],
        [SCRATCH, 0],
        [SCRATCH, 9000],
        [MEMORY_BYTES - 4, 8],
        [u32::MAX, 2],
    ];
    let vectors = buffers.map(|buffer| module.vector(buffer));
    let [subscriptions, _] = module.data([0; 48 * 16]);
    let everything = module.vector([0, MEMORY_BYTES]);
    let imports = imports();
    for _ in 0..CALLS {
        let (from, name, kinds) = imports[rng.usize(..imports.len())];
        let mut arguments = Vec::new();
        for kind in kinds.chars() {
            let plausible = match kind {
                // Standard output stays open for the reports below.
                'f' => vec![
                    [0, 2]
                        .into_iter()
                        .chain(4..20)
                        .nth(rng.usize(..18))
                        .unwrap(),
                ],
                'd' => vec![if rng.u8(..4) > 0 { 3 } else { rng.u32(..20) }],
                'p' => paths[rng.usize(..paths.len())].to_vec(),
                'v' => vec![vectors[rng.usize(..vectors.len())], rng.u32(..3)],
                'b' => vec![SCRATCH, rng.u32(..200)],
                'a' => vec![SCRATCH + rng.u32(..200)],
                's' => vec![subscriptions],
                'n' => vec![rng.u32(..16) >> rng.u32(..4)],
                _ => {
                    arguments.push(Long([0, 2, 66, 1 << 63, u64::MAX][rng.usize(..5)]));
                    continue;
                }
            };
            arguments.extend(plausible.into_iter().map(|plausible| word(rng, plausible)));
        }
        module.call_with(from, name, &arguments).ignore();
    }
    // Whatever the calls have made reachable, by a path or a descriptor, is printed.
    for path in paths {
        module.open(path, SCRATCH).ignore();
    }
    for fd in 0..60 {
        module
            .call(WASI, "fd_read", &[fd, vectors[0], 1, SCRATCH + 100])
            .ignore();
        module
            .call(WASI, "fd_write", &[1, vectors[0], 1, SCRATCH + 100])
            .ignore();
    }
    module
        .call(WASI, "fd_write", &[1, everything, 1, SCRATCH])
        .ignore();
    module
}

fn is_scratch(entry: &fs::DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with("pinfold-")
}

#[test]
fn nothing_escapes() {
    let mut read_what_is_allowed = 0;
    for seed in 0..SEEDS {
        let stage = Stage::new("", None);
        stage.scene.write("sub/b.txt", "beta\n");
        stage.scene.write("../outside/secret", "SECRET\n");
        stage.scene.link(".env", "link");
        let guarded =
            ["../outside", "../outside/secret", ".env"].map(|path| stage.scene.path(path));
        let state = || {
            guarded.each_ref().map(|path| {
                let metadata = fs::symlink_metadata(path).unwrap();
                (
                    metadata.modified().unwrap(),
                    metadata.permissions(),
                    fs::read(path).ok(),
                )
            })
        };
        let before = state();

        let outcome = stage.run(&generate(&mut Rng::with_seed(seed)));
        // The guest may change the modes of the folders that it can edit.
        for folder in [".", "sub", "sub/new", "new"].map(|name| stage.scene.path(name)) {
            let folder = folder.components().as_path();
            if fs::symlink_metadata(folder).is_ok_and(|found| found.is_dir()) {
                fs::set_permissions(folder, fs::Permissions::from_mode(0o700)).unwrap();
            }
        }
        let printed = stage.out.take() + &stage.err.take();
        assert!(
            matches!(outcome, Ok(0) | Err(Halt::Limit(_))),
            "seed {seed}: {outcome:?}"
        );
        assert!(!printed.contains("SECRET"), "seed {seed}");
        assert_eq!(state(), before, "seed {seed}");
        let beside = fs::read_dir(stage.scene.root()).unwrap().flatten();
        let beside: Vec<_> = beside.filter(|entry| !is_scratch(entry)).collect();
        assert_eq!(beside.len(), 3, "seed {seed}: {beside:?}");
        read_what_is_allowed += u64::from(printed.contains("alpha"));
    }
    assert!(read_what_is_allowed > SEEDS / 10, "{read_what_is_allowed}");
}
