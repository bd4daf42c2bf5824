//! Real front ends, and values from what imitates their habits. `files/front_ends` has the smaller cases.

#[path = "../common/mod.rs"]
mod common;

use std::path::Path;
use std::process::Command;

use common::{LOWTIDE, run, succeed};
use lowtide::{Argument, CompileOptions, Launch, RunOptions, Source};

fn beside(name: &str) -> String {
    format!("{}/tests/front_ends/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn llvms_flags_have_their_effect_or_are_refused() {
    let module = r#"gpu.module @m [#rocdl.target<chip = "gfx942">] {
        llvm.func @k(%p: !llvm.ptr<1>, %x: f32) attributes {rocdl.kernel, rocdl.waves_per_eu = "2,4"} {
          llvm.store %x, %p : f32, !llvm.ptr<1>
          llvm.return
        }
      }"#;
    let with = |flag| run(LOWTIDE, &["opt", "--gpu-module-to-binary=format=isa", flag], module);
    assert!(with("--amdgpu-waitcnt-forcezero=true").unwrap().contains("vmcnt(0) expcnt(0) lgkmcnt(0)"));
    assert!(!with("--amdgpu-waitcnt-forcezero=false").unwrap().contains("expcnt(0)"));
    for flag in ["--amdgpu-no-such-flag=1", "--enable-post-misched=perhaps"] {
        assert!(with(flag).unwrap_err().contains(&format!("LLVM refuses '{flag}'")));
    }
    assert!(run(LOWTIDE, &["opt", "--cse", "--enable-post-misched=false"], module).is_err());
}

#[test]
fn llvm_ir_is_not_overwritten_by_its_own_output() {
    let folder = tempfile::tempdir().unwrap();
    let text = "define ptx_kernel void @k() { ret void }";
    std::fs::write(folder.path().join("k.ll"), text).unwrap();
    let words = ["compile", "k.ll", "--target", "sm_90", "--emit", "llvm-ir"];
    assert_eq!(
        Command::new(LOWTIDE).current_dir(&folder).args(words).output().unwrap().status.code(),
        Some(2)
    );
    assert_eq!(std::fs::read_to_string(folder.path().join("k.ll")).unwrap(), text);
}

#[test]
fn numbas_reductions_give_their_values() {
    let source = Source::from_file(beside("reductions.mlir")).unwrap();
    let mut rows = [1f32, -2.0, 8.0, 4.0, 5.0, 6.0];
    let mut out = [0f32; 4];
    let arguments = &mut [Argument::from(&mut rows[..]), Argument::from(&mut out[..])];
    lowtide::run(&source, &Launch::new("reduce"), arguments, &RunOptions::new()).unwrap();
    assert_eq!(out, [22.0, 8.0, -2.0, 6.0]);
}

#[test]
#[ignore = "needs clang 22 and ptxas"]
fn what_clang_emits_compiles_with_its_lines_and_runs() {
    let cuda = &["-x", "cuda", "--cuda-gpu-arch=sm_80", "--cuda-feature=+ptx80"][..];
    let hip = &["-x", "hip", "--offload-arch=gfx942"][..];
    for (language, chip) in [(cuda, "sm_80"), (hip, "gfx942")] {
        for level in ["-O0", "-O3"] {
            let words =
                ["--cuda-device-only", "-nogpuinc", "-nogpulib", "-g", level, "-S", "-emit-llvm", "-o", "-"];
            let output =
                Command::new("clang").args(language).args(words).arg(beside("kernel.cu")).output().unwrap();
            let source = Source::from_bytes("<stdin>", output.stdout).unwrap();
            let assembly =
                succeed(LOWTIDE, &["compile", "--target", chip, "--emit", "asm", "-o", "-"], source.text());
            assert!(assembly.contains("kernel.cu") && assembly.split_whitespace().any(|word| word == ".loc"));
            let code = lowtide::compile(&source, &CompileOptions::new(chip.parse().unwrap())).unwrap();
            assert_eq!(code.kernels()[0].report().unwrap().max_threads, 128);

            let mirror = |values: &mut [f32]| {
                let launch = Launch::new("mirror").grid([2, 1, 1]).block([3, 1, 1]);
                lowtide::run(&source, &launch, &mut [Argument::from(values), 0.5.into()], &RunOptions::new())
            };
            let mut values = [2f32, 4.0, 6.0, 8.0, 10.0, 12.0];
            mirror(&mut values).unwrap();
            assert_eq!(values, [3.0, 2.0, 1.0, 6.0, 5.0, 4.0]);
            let fault = mirror(&mut values[..5]).unwrap_err().to_string();
            assert!(fault.starts_with(&format!("{}:20:", beside("kernel.cu"))), "{fault}");
        }
    }
}

#[test]
#[ignore = "needs FlyDSL, in the Python that LOWTIDE_FRONT_ENDS_PYTHON names"]
fn flydsl_compiles_through_a_link() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("bin")).unwrap();
    std::os::unix::fs::symlink(LOWTIDE, folder.path().join("bin/mlir-opt")).unwrap();
    let binary = |hints: &str| {
        let dumps = tempfile::tempdir().unwrap();
        let output = Command::new(std::env::var("LOWTIDE_FRONT_ENDS_PYTHON").unwrap())
            .args([&beside("flydsl_client.py"), hints])
            .env("FLYDSL_COMPILE_LLVM_DIR", folder.path())
            .envs([
                ("FLYDSL_GPU_ARCH", "gfx942"),
                ("COMPILE_ONLY", "1"),
                ("FLYDSL_RUNTIME_ENABLE_CACHE", "0"),
            ])
            .envs([("FLYDSL_DUMP_IR", Path::new("1")), ("FLYDSL_DUMP_DIR", dumps.path())])
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let ours = glob::glob(&format!("{}/*/*external_output.mlir", dumps.path().display())).unwrap().next();
        std::fs::read_to_string(ours.unwrap().unwrap()).unwrap()
    };
    let plain = binary("{}");
    assert!(plain.contains("gpu.binary") && plain.contains("blend_kernel"));
    assert_ne!(binary(r#"{"llvm_options": {"enable-post-misched": false}}"#), plain);
    assert!(binary(r#"{"waves_per_eu": 2, "fast_fp_math": true}"#).contains("gpu.binary"));
}
