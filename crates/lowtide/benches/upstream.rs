//! Measures lowtide against upstream's tools, whole process against whole process: time, memory and the code made.
//!
//! `mlir-opt`, `mlir-translate` and GNU `time` must be on `PATH`. Upstream also needs `ROCM_PATH`, with the device
//! libraries and `ld.lld`, and `CUDA_ROOT`, with libdevice.

mod common;
mod inputs;

use std::fs;
use std::path::Path;
use std::process::Stdio;

use common::{LOWTIDE, output, peak_megabytes, race, run};
use inputs::{blocked_product, filter, mixture, module, rows, small, tiled_product};

const ROUNDS: usize = 11;

fn lowering(chip: &str) -> String {
    let convert = if chip.starts_with("gfx") { format!("rocdl{{chipset={chip}}}") } else { "nvvm".into() };
    format!("gpu.module(convert-scf-to-cf,convert-gpu-to-{convert},reconcile-unrealized-casts)")
}

fn to_binary(chip: &str, format: &str) -> String {
    let attach = match chip.starts_with("gfx") {
        true => format!("rocdl-attach-target{{chip={chip} O=3 wave64={}}}", chip.starts_with("gfx9")),
        false => format!("nvvm-attach-target{{chip={chip} O=3}}"),
    };
    format!(
        "--pass-pipeline=builtin.module({attach},{},gpu-module-to-binary{{format={format}}})",
        lowering(chip)
    )
}

fn printed(command: &[&str], input: &Path) -> String {
    String::from_utf8(output(command, input, Stdio::piped()).stdout).unwrap()
}

fn front_end(input: &Path) {
    let measure = |name: &str, verb: &str, flags: &[&str]| {
        let tool = format!("mlir-{verb}");
        let theirs = [&[tool.as_str()], flags].concat();
        let ours = [&[LOWTIDE, verb], flags].concat();
        race(name, ROUNDS, || run(&theirs, input), || run(&ours, input));
        let [theirs, ours] = [theirs, ours].map(|command| peak_megabytes(&command, input));
        println!("{:<36} upstream {theirs:7.1} MB  lowtide {ours:7.1} MB  {:4.1}x", "", theirs / ours);
    };
    let lower = format!("--pass-pipeline=builtin.module({})", lowering("gfx942"));
    fs::write(input, module(&small(0))).unwrap();
    measure("Lower a small kernel", "opt", &[&lower]);
    fs::write(input, mixture(800)).unwrap();
    measure("Read, verify and print 800 kernels", "opt", &[]);
    measure("Lower them", "opt", &[&lower]);

    // `mlir-translate` skips a nested module, so its members go at the top.
    let lowered = printed(&["mlir-opt", &lower], input);
    let members: String = lowered.split_inclusive('\n').filter(|line| line.starts_with("    ")).collect();
    fs::write(input, members).unwrap();
    measure("Translate them", "translate", &["--mlir-to-llvmir"]);
}

fn binaries(input: &Path) {
    for (name, source) in [
        ("A small kernel", module(&small(0))),
        ("A GEMM of 500 ops", module(&blocked_product(0, 11))),
        ("64 kernels", mixture(64)),
        ("A kernel of 5,000 ops", module(&blocked_product(0, 118))),
    ] {
        fs::write(input, source).unwrap();
        for (chip, format, backend) in [
            ("gfx942", "bin", "native"),
            ("gfx942", "bin", "llvm"),
            ("sm_90", "isa", "native"),
            ("sm_90", "isa", "llvm"),
        ] {
            let theirs = || run(&["mlir-opt", &to_binary(chip, format)], input);
            let ours = || {
                run(
                    &[LOWTIDE, "compile", "--cache-size=0", "--target", chip, "--backend", backend, "-o-"],
                    input,
                )
            };
            race(&format!("{name}, {chip}, {backend}"), ROUNDS, theirs, ours);
        }
    }
}

fn instructions(assembly: &str) -> f64 {
    let is_instruction = |line: &&str| {
        line.strip_prefix('\t')
            .is_some_and(|text| text.starts_with(|c: char| c.is_ascii_lowercase() || c == '@'))
    };
    assembly.lines().filter(is_instruction).count() as f64
}

/// PTX has only virtual registers, so it has no count.
fn vector_registers(assembly: &str) -> Option<f64> {
    assembly.split_once(".vgpr_count:")?.1.split_whitespace().next()?.parse().ok()
}

fn summary(ratios: &[f64]) -> String {
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    format!("mean {mean:.2}, worst {:.2}", ratios.iter().copied().fold(0.0, f64::max))
}

fn code(input: &Path) {
    for (chip, backend) in
        ["gfx942", "gfx1100", "sm_90"].into_iter().flat_map(|chip| [(chip, "native"), (chip, "llvm")])
    {
        let mut lengths = Vec::new();
        let mut registers = Vec::new();
        for kernel in [small(0), tiled_product(0), rows(0), filter(0, 9), blocked_product(0, 11)] {
            fs::write(input, module(&kernel)).unwrap();
            let theirs = printed(&["mlir-opt", &to_binary(chip, "isa")], input);
            let theirs = theirs.replace("\\0A", "\n").replace("\\09", "\t");
            let ours = printed(
                &[LOWTIDE, "compile", "--target", chip, "--backend", backend, "--emit=asm", "-o-"],
                input,
            );
            lengths.push(instructions(&ours) / instructions(&theirs));
            registers.extend(vector_registers(&ours).zip(vector_registers(&theirs)).map(|(a, b)| a / b));
        }
        println!("Instructions for {chip}, {backend}, over upstream's: {}", summary(&lengths));
        if !registers.is_empty() {
            println!("Vector registers for {chip}, {backend}, over upstream's: {}", summary(&registers));
        }
    }
}

/// Naming a part, as in `cargo bench --bench upstream -- code`, runs only that.
fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let input = tempfile::NamedTempFile::new().unwrap();
    for (name, part) in [("front", front_end as fn(&Path)), ("binary", binaries), ("code", code)] {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            part(input.path());
        }
    }
}
