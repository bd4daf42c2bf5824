//! Records where the Rust toolchain lives, so that its libLLVM is found without starting rustc.

use std::{env, process::Command};

fn main() {
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let printed = Command::new(rustc).args(["--print", "sysroot"]).output().expect("cargo runs rustc");
    println!("cargo::rustc-env=LOWTIDE_BUILD_SYSROOT={}", String::from_utf8_lossy(&printed.stdout).trim());
    println!("cargo::rerun-if-changed=build.rs");
}
