//! Exported LLVM IR comes back from import unchanged, and LLVM itself accepts it.

mod common;

use std::path::Path;

use common::{LOWTIDE, succeed};
use lowtide_ir::{Context, Source, Workers};
use lowtide_llvm_ir::{ExportOptions, export};
use lowtide_syntax::{ParseOptions, Registry};

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn translated(mlir: &str) -> String {
    succeed(LOWTIDE, &["translate", "--mlir-to-llvmir"], mlir)
}

fn sample(name: &str) -> String {
    translated(&read(&format!("tests/files/translate/{name}.mlir")))
}

#[test]
fn export_import_export_is_the_identity() {
    let compiled = |example, chip| {
        let words = ["compile", "--target", chip, "--emit", "llvm-ir", "-o", "-"];
        succeed(LOWTIDE, &words, &read(&format!("../../examples/{example}.mlir")))
    };
    let kernels = ["gemm", "norm"]
        .into_iter()
        .flat_map(|example| ["gfx942", "sm_90"].map(|chip| compiled(example, chip)));
    for ir in kernels.chain(["instructions", "globals", "older"].map(sample)) {
        assert_eq!(translated(&succeed(LOWTIDE, &["translate", "--import-llvm"], &ir)), ir);
    }
}

#[test]
fn the_output_is_the_same_on_one_thread() {
    let function = |number| {
        let loads = (0..50).map(|index| {
            format!(
                "%{index} = llvm.load %p {{nontemporal}} : !llvm.ptr -> !llvm.struct<\"s{number}\", (i8)>\n"
            )
        });
        format!(
            "llvm.func @f{number}(%p: !llvm.ptr) attributes {{rocdl.waves_per_eu = {number}}} {{\n{}rocdl.barrier\nllvm.return }}\n",
            loads.collect::<String>()
        )
    };
    let mlir: String = (0..200).map(function).collect();
    assert_eq!(
        translated(&mlir),
        succeed(LOWTIDE, &["translate", "--mlir-to-llvmir", "--mlir-disable-threading"], &mlir)
    );
}

#[test]
fn a_part_of_a_module_declares_what_it_leaves_out() {
    let mlir = "llvm.mlir.global @count(1 : i32) : i32
        llvm.func @helper(%p: !llvm.ptr) { llvm.return }
        llvm.func @unused() { llvm.return }
        llvm.func @kernel() {
            %p = llvm.mlir.addressof @count : !llvm.ptr
            llvm.call @helper(%p) : (!llvm.ptr) -> ()
            llvm.return
        }";
    let dialects = Box::leak(Box::<Registry>::default());
    lowtide_dialects::register(dialects);
    lowtide_targets::register(dialects);
    let cx = Context::new(Source::new("parts.mlir", mlir), &*dialects, Workers::default());
    let module = lowtide_syntax::parse(&cx, dialects, &ParseOptions::default()).unwrap();
    let kernel = [module.op(&cx).children().last().unwrap().id];
    let ir =
        export(module.op(&cx), ExportOptions { only: Some(&kernel), ..ExportOptions::default() }).unwrap();
    let symbols: Vec<_> = ir.lines().filter(|line| line.starts_with(['@', 'd'])).collect();
    assert_eq!(
        symbols,
        ["define void @kernel() {", "declare void @helper(ptr)", "@count = external global i32"]
    );
}

#[test]
fn a_long_constant_is_written_in_full() {
    let ir = translated(
        "llvm.mlir.global @bytes(dense<65> : tensor<5000xi8>) : !llvm.array<5000 x i8>
         llvm.mlir.global @rows(dense<7> : tensor<5000x1xi16>) : !llvm.array<5000 x array<1 x i16>>",
    );
    assert!(ir.contains(&format!("[5000 x i8] c\"{}\"\n", "A".repeat(5000))));
    assert_eq!(ir.matches("[1 x i16] [i16 7]").count(), 5000);
}

#[test]
#[ignore = "needs LLVM 22's opt and mlir-translate"]
fn llvm_accepts_the_samples_and_upstream_agrees() {
    let verified =
        |ir: &str| succeed("opt", &["-passes=verify", "-S"], ir).split_once('\n').unwrap().1.to_owned();
    for name in ["globals", "kernels", "launch", "metadata", "older"] {
        verified(&sample(name));
    }
    let upstream =
        succeed("mlir-translate", &["--mlir-to-llvmir"], &read("tests/files/translate/instructions.mlir"));
    assert_eq!(verified(&sample("instructions")), verified(&upstream));
}
