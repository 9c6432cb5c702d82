//! A build script for modules that recurse on their input: `build = "../../deep_stack.rs"`.
//! It gives them a native program's stack in place of WASI's 1 MiB.

fn main() {
    println!("cargo::rerun-if-changed=../../deep_stack.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "wasi") {
        println!("cargo::rustc-link-arg-bins=-zstack-size={}", 8 << 20);
    }
}
