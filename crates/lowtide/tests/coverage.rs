//! Compares the ops that lowtide has with those in upstream's installed headers.

mod common;

use std::collections::BTreeSet;
use std::fs;

use common::*;

/// Each dialect that is meant to be whole, its headers, and the starts of the names that are left out.
const DIALECTS: &[(&str, &str, &[&str])] = &[
    ("amdgpu", "Dialect/AMDGPU/IR/*", &[]),
    ("arith", "Dialect/Arith/IR/*", &[]),
    ("cf", "Dialect/ControlFlow/IR/*", &[]),
    ("complex", "Dialect/Complex/IR/*", &[]),
    ("func", "Dialect/Func/IR/*", &[]),
    ("index", "Dialect/Index/IR/*", &[]),
    ("llvm", "Dialect/LLVMIR/LLVM*", &[]),
    ("math", "Dialect/Math/IR/*", &[]),
    ("memref", "Dialect/MemRef/IR/*", &[]),
    ("nvgpu", "Dialect/NVGPU/IR/*", &[]),
    ("nvvm", "Dialect/LLVMIR/NVVM*", &[]),
    ("rocdl", "Dialect/LLVMIR/ROCDL*", &[]),
    ("scf", "Dialect/SCF/IR/*", &[]),
    ("ub", "Dialect/UB/IR/*", &[]),
    ("affine", "Dialect/Affine/IR/*", &[]),
    ("vector", "Dialect/Vector/IR/*", &["scalable.", "vscale"]),
    ("gpu", "Dialect/GPU/IR/*", &["create_", "destroy_", "sddmm", "set_csr", "spgemm", "spm"]),
];

#[test]
#[ignore = "needs MLIR's headers"]
fn each_dialect_has_all_of_upstreams_ops() {
    let root = std::process::Command::new("llvm-config").arg("--includedir").output().unwrap().stdout;
    let mut missing = BTreeSet::new();
    for &(dialect, headers, left_out) in DIALECTS {
        let pattern = format!("{}/mlir/{headers}.h.inc", String::from_utf8_lossy(&root).trim());
        let text: String =
            glob::glob(&pattern).unwrap().map(|path| fs::read_to_string(path.unwrap()).unwrap()).collect();
        let named = text.split("getOperationName() {").skip(1).filter_map(|rest| rest.split('"').nth(1));
        let theirs: Vec<_> =
            named.filter_map(|name| Some((name, name.strip_prefix(dialect)?.strip_prefix('.')?))).collect();
        assert!(!theirs.is_empty(), "{pattern}");
        let ours = op_names(dialect);
        let is_missing = |(name, short): &&(&str, &str)| {
            !ours.iter().any(|own| own == name) && !left_out.iter().any(|start| short.starts_with(start))
        };
        missing.extend(theirs.iter().filter(is_missing).map(|name| name.0.to_owned()));
    }
    assert!(missing.is_empty(), "{missing:?}");
}

fn amdgpu_samples() -> [(&'static str, &'static str); 5] {
    [
        ("gfx90a", include_str!("../../../examples/matrix_cores.mlir")),
        ("gfx942", include_str!("files/amdgpu/gfx942.mlir")),
        ("gfx950", include_str!("files/amdgpu/gfx950.mlir")),
        ("gfx1100", include_str!("files/amdgpu/gfx1100.mlir")),
        ("gfx1250", include_str!("files/amdgpu/gfx1250.mlir")),
    ]
}

#[test]
fn every_amdgpu_op_has_a_sample() {
    let later =
        [include_str!("files/amdgpu/later-gfx1200.mlir"), include_str!("files/amdgpu/later-gfx1250.mlir")];
    let samples = amdgpu_samples().map(|sample| sample.1).into_iter().chain(later);
    let generic: String =
        samples.map(|text| succeed(LOWTIDE, &["opt", "--mlir-print-op-generic"], text)).collect();
    let missing: Vec<_> =
        op_names("amdgpu").into_iter().filter(|name| !generic.contains(&format!("\"{name}\""))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
#[ignore = "needs mlir-opt, mlir-translate and opt"]
fn every_amdgpu_op_is_printed_and_translated_as_upstream_does() {
    for (chip, text) in amdgpu_samples() {
        assert_printed_as_upstream(text);
        let lowered =
            run(LOWTIDE, &["compile", "--target", chip, "--emit", "mlir", "-o", "-"], text).unwrap();
        assert_translated_as_upstream(&lowered, "strip,instcombine");
    }
}

const COMPLEX_SAMPLE: &str = include_str!("files/complex/ops.mlir");

/// The last has the ops that came after MLIR 22.
const NVGPU_SAMPLES: [(&str, &str); 3] = [
    ("sm_80", include_str!("files/nvgpu/sm_80.mlir")),
    ("sm_90a", include_str!("files/nvgpu/sm_90a.mlir")),
    ("sm_100a", include_str!("files/nvgpu/sm_100a.mlir")),
];

#[test]
fn every_nvgpu_and_complex_op_has_a_sample() {
    let samples = NVGPU_SAMPLES.iter().map(|sample| sample.1).chain([COMPLEX_SAMPLE]);
    let generic: String =
        samples.map(|text| succeed(LOWTIDE, &["opt", "--mlir-print-op-generic"], text)).collect();
    let mut missing = [op_names("nvgpu"), op_names("complex")].concat();
    missing.retain(|name| !generic.contains(&format!("\"{name}\"")));
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
#[ignore = "needs mlir-opt"]
fn every_nvgpu_and_complex_op_is_printed_as_upstream_does() {
    for text in [NVGPU_SAMPLES[0].1, NVGPU_SAMPLES[1].1, COMPLEX_SAMPLE] {
        assert_printed_as_upstream(text);
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_every_nvgpu_op_from_compile_and_from_the_passes() {
    let folder = tempfile::tempdir().unwrap();
    for (chip, text) in NVGPU_SAMPLES {
        let cubin = folder.path().join(chip);
        succeed(
            LOWTIDE,
            &["compile", "--target", chip, "--emit", "cubin", "-o", cubin.to_str().unwrap()],
            text,
        );
        assert!(fs::read(cubin).unwrap().starts_with(b"\x7fELF"));
        let pipeline = format!("--gpu-lower-to-nvvm-pipeline=cubin-chip={chip} cubin-format=bin");
        for passes in [&["opt", &pipeline][..], &["opt", "--convert-nvgpu-to-nvvm", &pipeline]] {
            assert!(succeed(LOWTIDE, passes, text).contains("\\7FELF"), "{chip}");
        }
    }
}
