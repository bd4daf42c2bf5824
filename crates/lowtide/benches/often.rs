//! What a caller that compiles often sees: a warm `Compiler` and a cache hit against upstream's whole
//! process, and memory over many compiles. `mlir-opt` must be on `PATH`, and `ld.lld` under `ROCM_PATH`.

mod common;

use std::fs;

use common::{LOWTIDE, race, run};
use lowtide::{CompileOptions, Compiler, Source};

const SOURCE: &str = include_str!("small.mlir");
const ROUNDS: usize = 31;
const COMPILES: usize = 10_000;

fn resident_memory() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap().trim().into()
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("small.mlir");
    let cache = folder.path().join("cache");
    fs::write(&path, SOURCE).unwrap();
    let compiler = Compiler::new().cache_size(0);
    // Each compile has a kernel of another name, as an autotuner's variants do.
    let compile = |chip: &str, number: usize| {
        let source = Source::new("small.mlir", SOURCE.replace("@scale", &format!("@scale{number}")));
        compiler.compile(&source, &CompileOptions::new(chip.parse().unwrap())).unwrap();
    };

    for (chip, vendor, format) in [("gfx942", "rocdl", "bin"), ("sm_90", "nvvm", "isa")] {
        let pipeline = format!(
            "--pass-pipeline=builtin.module({vendor}-attach-target{{chip={chip} O=3}},\
             gpu.module(convert-scf-to-cf,convert-gpu-to-{vendor},reconcile-unrealized-casts),\
             gpu-module-to-binary{{format={format}}})"
        );
        let theirs = || run(&["mlir-opt", &pipeline], &path);
        race(&format!("warm compiler, {chip}"), ROUNDS, theirs, || compile(chip, 0));
        let cached = [LOWTIDE, "compile", "--target", chip, "-o-", "--cache-dir", cache.to_str().unwrap()];
        race(&format!("cache hit, {chip}"), ROUNDS, theirs, || run(&cached, &path));
    }
    for number in 1..=COMPILES {
        compile(["gfx942", "sm_90"][number % 2], number);
        if number == 100 || number % (COMPILES / 4) == 0 {
            println!("resident after {number:>5} compiles: {}", resident_memory());
        }
    }
}
