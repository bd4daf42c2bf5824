//! Times lowtide against upstream's tools, whole process against whole process. `mlir-opt` and `mlir-translate`
//! must be on `PATH`.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{LOWTIDE, run};

const SOURCE: &str = include_str!("kernel.mlir");
const ROUNDS: usize = 7;

/// One module with that many copies of the kernel.
fn kernels(count: usize) -> String {
    let (head, kernel) = SOURCE[..SOURCE.rfind('}').unwrap()].split_at(SOURCE.find("gpu.func").unwrap());
    let copies: String =
        (0..count).map(|number| kernel.replace("@product", &format!("@product{number}"))).collect();
    format!("{head}{copies}}}")
}

fn race(name: &str, input: &Path, theirs: &[&str], ours: &[&str]) {
    common::race(name, ROUNDS, || run(theirs, input), || run(ours, input));
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let [one, some, many] = [1, 32, 2000].map(|count| {
        let path = folder.path().join(format!("{count}.mlir"));
        fs::write(&path, kernels(count)).unwrap();
        path
    });
    let lowering =
        |vendor| format!("gpu.module(convert-scf-to-cf,convert-gpu-to-{vendor},reconcile-unrealized-casts)");
    for (chip, vendor) in [("gfx942", "rocdl"), ("sm_90", "nvvm")] {
        let (attach, lower) = (format!("{vendor}-attach-target{{chip={chip} O=3}}"), lowering(vendor));
        let pipeline =
            format!("--pass-pipeline=builtin.module({attach},{lower},gpu-module-to-binary{{format=isa}})");
        let ours = [LOWTIDE, "compile", "--target", chip, "--emit", "asm", "-o", "-"];
        race(&format!("1 kernel to {chip} assembly"), &one, &["mlir-opt", &pipeline], &ours);
        race(&format!("32 kernels to {chip} assembly"), &some, &["mlir-opt", &pipeline], &ours);
    }
    let pipeline = format!("--pass-pipeline=builtin.module({})", lowering("rocdl"));
    race("1 kernel lowered by opt", &one, &["mlir-opt", &pipeline], &[LOWTIDE, "opt", &pipeline]);
    race("2000 kernels lowered by opt", &many, &["mlir-opt", &pipeline], &[LOWTIDE, "opt", &pipeline]);
    race("2000 kernels read and printed", &many, &["mlir-opt"], &[LOWTIDE, "opt"]);

    let lowered =
        Command::new(LOWTIDE).args(["compile", "--target=gfx942", "--emit=mlir", "-o-"]).arg(&many).output();
    let lowered = String::from_utf8(lowered.unwrap().stdout).unwrap().replacen("gpu.module", "module", 1);
    fs::write(&many, lowered).unwrap();
    let flag = "--mlir-to-llvmir";
    race("2000 kernels translated", &many, &["mlir-translate", flag], &[LOWTIDE, "translate", flag]);
}
