//! Hashes the sources of a checkout.
//!
//! The hash is so that two builds with one version number do not share cached code.
//! Packaged crates need no hash: their version names their sources.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() && !path.ends_with("cli") {
        entries(path)?.iter().try_for_each(|entry| hash(entry, hasher))?;
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        println!("cargo::rerun-if-changed={}", path.display());
        fs::read(path)?.hash(hasher);
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let crates = Path::new("../../crates");
    let mut hasher = DefaultHasher::new();
    if crates.join("lowtide/build.rs").is_file() {
        entries(crates)?.iter().try_for_each(|member| hash(&member.join("src"), &mut hasher))?;
    }
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=LOWTIDE_SOURCES={:x}", hasher.finish());
    Ok(())
}
