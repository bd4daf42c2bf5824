//! Checks the values that lowered code computes, by having LLVM work them out.
//!
//! Each file under `tests/values` has kernels that call functions on constants and `cf.assert` the results. The
//! lowering sees only the functions' arguments, so it folds nothing. LLVM then inlines and folds everything,
//! and if every assertion holds, all that is left of a kernel is its `ret`.

use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};

const CHIPS: [&str; 2] = ["gfx942", "sm_90"];

fn main() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/values");
    let mut trials = Vec::new();
    for file in folder.read_dir().unwrap().map(Result::unwrap) {
        for chip in CHIPS {
            let name = format!("{} {chip}", file.file_name().display());
            let path = file.path();
            trials.push(Trial::test(name, move || check(&path, chip)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn emit(path: &Path, chip: &str, kind: &str) -> Result<String, Failed> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lowtide"));
    let output =
        command.arg("compile").arg(path).args(["--target", chip, "--emit", kind, "-o", "-"]).output()?;
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr)?.into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn check(path: &Path, chip: &str) -> Result<(), Failed> {
    let before = emit(path, chip, "llvm-ir")?;
    if !before.contains("@llvm.trap") && !before.contains("@__assertfail") {
        return Err("the file asserts nothing".into());
    }
    let after = emit(path, chip, "llvm-opt")?;
    let kernels = after.split("\ndefine ").skip(1).map(|rest| rest.split("\n}").next().unwrap_or(rest));
    let kernels: Vec<_> = kernels.filter(|function| function.contains("_kernel ")).collect();
    let is_left = |line: &str| line.starts_with(' ') && line.trim() != "ret void";
    match kernels.iter().find(|kernel| kernel.lines().any(is_left) || !kernel.contains("ret void")) {
        Some(kernel) => Err(format!("an assertion failed, or was not decided, in\n{kernel}").into()),
        None if kernels.is_empty() => Err("the file has no kernel".into()),
        None => Ok(()),
    }
}
