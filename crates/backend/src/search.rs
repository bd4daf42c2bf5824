//! Where libLLVM, the device libraries and ptxas are installed. Candidates are made lazily, so a hit in
//! an early place costs one look at the disk.

use std::env;
use std::path::{Path, PathBuf};

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn folders_in(name: &str) -> Vec<PathBuf> {
    let folders = variable(name).map(|list| env::split_paths(&list).collect::<Vec<_>>());
    folders.into_iter().flatten().filter(|folder| folder.is_absolute()).collect()
}

/// The paths under `root` that match `pattern`, the last in alphabetical order first.
fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    if !pattern.contains('*') {
        return Some(root.join(pattern)).into_iter().filter(|path| path.exists()).collect();
    }
    let Some(root) = root.to_str() else { return Vec::new() };
    let paths = glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(root)));
    let mut found: Vec<_> = paths.into_iter().flatten().flatten().collect();
    found.reverse();
    found
}

fn under(
    roots: impl IntoIterator<Item = PathBuf>,
    patterns: &'static [&'static str],
) -> impl Iterator<Item = PathBuf> {
    roots.into_iter().flat_map(move |root| patterns.iter().flat_map(move |pattern| matching(&root, pattern)))
}

/// The prefixes that conda, pip and the system install under.
fn prefixes() -> impl Iterator<Item = PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable);
    // An environment's Python may be started by its path, with the environment not active.
    let program = env::args_os().next().map(PathBuf::from).filter(|program| program.components().count() > 1);
    let own = program.and_then(|program| Some(std::path::absolute(program).ok()?.parent()?.to_owned()));
    let folders = own.into_iter().chain(folders_in("PATH"));
    let on_path = folders.filter_map(|folder| Some(folder.parent()?.to_owned()));
    let personal = under(env::home_dir(), &[".local", ".pyenv/versions/*"]);
    active.chain(on_path).chain(personal).chain(["/usr/local", "/usr"].map(PathBuf::from))
}

/// The library that the user insists on.
pub fn chosen_llvm() -> Option<PathBuf> {
    variable("LOWTIDE_LLVM")
}

/// The libraries to try: LLVM 22, which is the one that is tested, and then any later one. Bare names are for the
/// dynamic loader to look up.
pub fn llvm_candidates() -> impl Iterator<Item = PathBuf> {
    type Names = &'static [&'static str];
    let (tested, bare, later): (Names, Names, Names) = if cfg!(target_os = "macos") {
        (
            &["lib/libLLVM.22*.dylib", "opt/llvm@22/lib/libLLVM.dylib"],
            &[],
            &["lib/libLLVM*.dylib", "opt/llvm/lib/libLLVM.dylib"],
        )
    } else if cfg!(windows) {
        (&[], &[], &["bin/LLVM-C.dll", "Library/bin/LLVM-C.dll"])
    } else {
        (
            &["lib/libLLVM.so.22*", "lib/llvm-22/lib/libLLVM.so.22*"],
            &["libLLVM.so.22.1", "libLLVM-22.so"],
            &["lib/libLLVM.so.2[3-9]*", "lib64/libLLVM.so.2[3-9]*", "lib/llvm-2[3-9]/lib/libLLVM.so.2[3-9]*"],
        )
    };
    let roots = || {
        let rustup = variable("RUSTUP_HOME").or_else(|| Some(env::home_dir()?.join(".rustup")));
        let own = PathBuf::from(env!("LOWTIDE_BUILD_SYSROOT"));
        [own].into_iter().chain(under(rustup, &["toolchains/*"])).chain(prefixes())
    };
    under(roots(), tested).chain(bare.iter().map(PathBuf::from)).chain(under(roots(), later))
}

/// The folders that may hold ocml.bc and ockl.bc.
pub fn rocm_folders(given: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    const LAYOUTS: &[&str] = &[
        "amdgcn/bitcode",
        "lib/amdgcn/bitcode",
        "lib/llvm/amdgcn/bitcode",
        "lib/llvm/lib/clang/*/lib/amdgcn/bitcode",
    ];
    const PACKAGED: &[&str] = &[
        "lib/amdgcn/bitcode",
        "lib/python3*/*-packages/_rocm_sdk_core/lib/llvm/amdgcn/bitcode",
        "lib/python3*/*-packages/triton/backends/amd/lib",
        "lib/*/amdgcn/bitcode",
        "lib/llvm-*/lib/clang/*/amdgcn/bitcode",
        "lib64/rocm/llvm/lib/clang/*/amdgcn/bitcode",
    ];
    let roots = ["ROCM_PATH", "ROCM_ROOT", "ROCM_HOME"].into_iter().filter_map(variable);
    let standard = under([PathBuf::from("/opt")], &["rocm", "rocm-*"]);
    let given = given.iter().flat_map(|folder| under([folder.clone()], LAYOUTS).chain([folder.clone()]));
    given
        .chain(folders_in("HIP_DEVICE_LIB_PATH"))
        .chain(under(roots.chain(standard), LAYOUTS))
        .chain(under(prefixes(), PACKAGED))
}

/// The folders that may be a CUDA toolkit, with `bin` and `nvvm` inside.
fn cuda_roots(given: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    const PACKAGED: &[&str] = &[
        ".",
        "lib/python3*/*-packages/nvidia/cuda_nvcc",
        "lib/python3*/*-packages/nvidia/cu1*",
        "lib/python3*/*-packages/triton/backends/nvidia",
    ];
    const STANDARD: &[&str] = &["usr/local/cuda", "usr/local/cuda-*", "opt/cuda", "usr/lib/cuda"];
    let named = ["CUDA_PATH", "CUDA_HOME", "CUDA_ROOT"].into_iter().filter_map(variable);
    given
        .iter()
        .cloned()
        .chain(named)
        .chain(under([PathBuf::from("/")], STANDARD))
        .chain(under(prefixes(), PACKAGED))
}

/// The folders that may hold libdevice.10.bc.
pub fn libdevice_folders(given: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    under(cuda_roots(given), &["nvvm/libdevice", ".", "lib", "lib/nvidia-cuda-toolkit/libdevice"])
}

pub fn ptxas(given: &[PathBuf]) -> Option<PathBuf> {
    const NAMES: &[&str] =
        if cfg!(windows) { &["bin/ptxas.exe", "ptxas.exe"] } else { &["bin/ptxas", "ptxas"] };
    under(cuda_roots(given).chain(folders_in("PATH")), NAMES).find(|path| path.is_file())
}
