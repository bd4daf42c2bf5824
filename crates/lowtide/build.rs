//! Sets how the command is linked, and hashes the sources of a checkout.
//!
//! The hash is so that two builds with one version number do not share cached code.
//! Packaged crates need no hash: their version names their sources.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() && !path.ends_with("bin") && !path.ends_with("cli") {
        entries(path)?.iter().try_for_each(|entry| hash(entry, hasher))?;
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        println!("cargo::rerun-if-changed={}", path.display());
        fs::read(path)?.hash(hasher);
    }
    Ok(())
}

/// Each of these takes 4 to 20% off a short run.
fn link_for_a_quick_start() {
    let variable = |key: &str| env::var(key).unwrap_or_default();
    let link_with = |argument: &str| println!("cargo::rustc-link-arg-bins={argument}");
    if !variable("TARGET").ends_with("linux-gnu") {
        return;
    }
    // At a fixed address, as GCC is, the op tables need no relocating.
    link_with("-no-pie");
    // These leave libc as the only library to load.
    link_with("-Wl,--wrap=log2,--wrap=pow");
    link_with("-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive");
    // Linkers other than the default may not read such a script.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    if variable("PROFILE") == "release" && variable("RUSTC_LINKER").is_empty() && !flags.contains("link") {
        link_with(&format!("-T{}/link/start-up.ld", variable("CARGO_MANIFEST_DIR")));
        link_with(&format!("-Wl,--no-demangle,-Map={}/lowtide.map", variable("OUT_DIR")));
        println!("cargo::rerun-if-changed=link/start-up.ld");
    }
}

fn main() -> io::Result<()> {
    link_for_a_quick_start();
    let (crates, mut hasher) = (Path::new("../../crates"), DefaultHasher::new());
    if crates.join("lowtide/build.rs").is_file() {
        entries(crates)?.iter().try_for_each(|member| hash(&member.join("src"), &mut hasher))?;
    }
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=LOWTIDE_SOURCES={:x}", hasher.finish());
    Ok(())
}
