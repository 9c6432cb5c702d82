//! Builds the toolbox for WASI, and writes the table that embeds its modules.
#![expect(
    clippy::disallowed_methods,
    reason = "a build script works on the source tree, outside any sandbox"
)]

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use sha2::{Digest, Sha256};

const TARGET: &str = "wasm32-wasip1";
const PREBUILT: &str = "PINFOLD_TOOLBOX_DIR";

/// Of the outer cargo's variables, only those about where crates come from and how many jobs may run are passed on.
const KEPT_VARIABLES: [&str; 6] = [
    "CARGO_HOME",
    "CARGO_HTTP_",
    "CARGO_MAKEFLAGS",
    "CARGO_NET_",
    "CARGO_REGISTRIES_",
    "CARGO_REGISTRY_",
];

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let Err(error) = build() else {
        return ExitCode::SUCCESS;
    };
    println!("cargo::error={}", error.to_string().replace('\n', " "));
    ExitCode::FAILURE
}

fn build() -> Result<()> {
    let toolbox = variable("CARGO_MANIFEST_DIR")?.join("../../toolbox");
    let out = variable("OUT_DIR")?;
    let modules = module_names(&toolbox)?;
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let built = match env::var_os(PREBUILT).filter(|folder| !folder.is_empty()) {
        Some(folder) => {
            watch(Path::new(&folder));
            watch(&toolbox.join("modules"));
            PathBuf::from(folder)
        }
        None => compile(&toolbox, &modules, &target_folder(&out))?,
    };
    let table = embed(&toolbox, &modules, &built, &out)?;
    Ok(fs::write(out.join("toolbox.rs"), table)?)
}

fn variable(name: &str) -> Result<PathBuf> {
    let value = env::var_os(name).ok_or_else(|| format!("cargo did not set {name}"))?;
    Ok(value.into())
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn cannot_read(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot read {}: {error}", path.display())
}

fn module_names(toolbox: &Path) -> Result<Vec<String>> {
    let folder = toolbox.join("modules");
    let mut names = Vec::new();
    for entry in fs::read_dir(&folder).map_err(cannot_read(&folder))? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").is_file() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

/// `toolbox` in the outer build's target folder, so that all profiles and clippy share one build.
fn target_folder(out: &Path) -> PathBuf {
    // OUT_DIR is below TARGET_FOLDER/[TRIPLE/]PROFILE/build.
    let mut above = out.ancestors().skip_while(|path| !path.ends_with("build"));
    let root = match (above.nth(2), env::var_os("TARGET")) {
        (Some(folder), Some(triple)) if folder.ends_with(&triple) => above.next(),
        (folder, _) => folder,
    };
    root.unwrap_or(out).join("toolbox")
}

/// Builds the modules, and returns the folder that holds them.
fn compile(toolbox: &Path, modules: &[String], target: &Path) -> Result<PathBuf> {
    for entry in fs::read_dir(toolbox)? {
        let entry = entry?;
        if entry.file_name() != "target" {
            watch(&entry.path());
        }
    }
    watch(&toolbox.join("../posix"));
    let built = target.join(TARGET).join("release");
    if modules.is_empty() {
        return Ok(built);
    }
    require_target()?;
    // One at a time, or each would get the features that any other turns on in a shared dependency, and grow.
    for name in modules {
        compile_module(toolbox, name, target)?;
    }
    Ok(built)
}

fn compile_module(toolbox: &Path, name: &str, target: &Path) -> Result<()> {
    let mut cargo = Command::new(variable("CARGO")?);
    for (name, _) in env::vars_os() {
        if is_outer_setting(&name.to_string_lossy()) {
            cargo.env_remove(name);
        }
    }
    // Set, not removed: a variable also overrides the user's cargo configuration.
    cargo
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags(toolbox)?)
        .env("CARGO_BUILD_BUILD_DIR", target)
        .env("RUSTC_WRAPPER", "")
        .env("RUSTC_WORKSPACE_WRAPPER", "")
        .current_dir(toolbox)
        .args(["build", "--locked", "--release", "--target", TARGET])
        .arg("--target-dir")
        .arg(target)
        .args(["-p", &format!("toolbox-{name}")])
        .stdout(io::stderr());
    if !cargo.status()?.success() {
        return Err(format!(
            "the toolbox did not build; to see why, run `cargo build --locked --release --target {TARGET} -p toolbox-{name}` in {}",
            toolbox.display()
        )
        .into());
    }
    Ok(())
}

fn is_outer_setting(name: &str) -> bool {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|start| name.starts_with(start));
    starts_with_any(&["CARGO_", "CLIPPY_", "RUSTFLAGS", "RUSTC_", "RUSTDOC"])
        && !starts_with_any(&KEPT_VARIABLES)
}

/// The flags of the toolbox's own cargo configuration, in cargo's encoding.
fn rustflags(toolbox: &Path) -> Result<String> {
    let path = toolbox.join(".cargo/config.toml");
    let text = fs::read_to_string(&path).map_err(cannot_read(&path))?;
    let flags = text
        .lines()
        .find_map(|line| line.strip_prefix("rustflags = \"")?.strip_suffix('"'))
        .ok_or_else(|| format!("{} lacks a line `rustflags = \"...\"`", path.display()))?;
    Ok(flags.split_whitespace().collect::<Vec<_>>().join("\x1f"))
}

fn require_target() -> Result<()> {
    if has_target()? {
        return Ok(());
    }
    let added = Command::new("rustup")
        .args(["target", "add", TARGET])
        .stdout(io::stderr())
        .status();
    if added.is_ok_and(|status| status.success()) && has_target()? {
        println!("cargo::warning=added the Rust target {TARGET}, which Pinfold's toolbox needs");
        return Ok(());
    }
    Err(format!(
        "Pinfold's toolbox needs the Rust target {TARGET}, which could not be added; run `rustup target add {TARGET}`"
    )
    .into())
}

fn has_target() -> Result<bool> {
    let answer = Command::new(variable("RUSTC")?)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()?;
    let folder = String::from_utf8_lossy(&answer.stdout);
    Ok(fs::read_dir(folder.trim_end()).is_ok_and(|mut files| files.next().is_some()))
}

/// Copies the modules into `out`, and returns the source of the tables in `src/toolbox.rs`.
fn embed(toolbox: &Path, modules: &[String], built: &Path, out: &Path) -> Result<String> {
    let mut commands = BTreeMap::new();
    let mut table = format!("pub(crate) const COUNT: usize = {};\n", modules.len());
    table.push_str("static MODULES: [Module; COUNT] = [\n");
    for (index, name) in modules.iter().enumerate() {
        let file = format!("toolbox-{name}.wasm");
        let wasm = fs::read(built.join(&file)).map_err(cannot_read(&built.join(&file)))?;
        // A copy, so that what is embedded is what was hashed, whatever another build does meanwhile.
        fs::write(out.join(&file), &wasm)?;
        let sha256: [u8; 32] = Sha256::digest(&wasm).into();
        writeln!(
            table,
            "    Module {{ index: {index}, sha256: {sha256:?}, wasm: include_bytes!({file:?}) }},"
        )?;

        let list = toolbox.join("modules").join(name).join("commands.txt");
        let list = fs::read_to_string(&list).map_err(cannot_read(&list))?;
        for command in list.split_whitespace() {
            if let Some((_, other)) = commands.insert(command.to_owned(), (index, name)) {
                return Err(format!("both `{other}` and `{name}` provide `{command}`").into());
            }
        }
    }
    table.push_str("];\nstatic COMMANDS: &[(&str, usize)] = &[\n");
    for (command, (index, _)) in commands {
        writeln!(table, "    ({command:?}, {index}),")?;
    }
    table.push_str("];\n");
    Ok(table)
}
