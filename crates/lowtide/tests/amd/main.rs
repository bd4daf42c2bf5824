//! The native generator for AMD. A debug build checks its allocation, waits and hazards on every kernel.

mod against_llvm;
mod generate;
mod ordering;

#[path = "../common/mod.rs"]
mod common;

use std::process::Command;

use lowtide::{Backend, CompileOptions, Emit, Source};

/// Each with the most waves that one of its SIMDs holds.
const CHIPS: [(&str, u32); 4] = [("gfx942", 8), ("gfx950", 8), ("gfx1100", 16), ("gfx1201", 16)];

fn options(chip: &str, backend: Backend) -> CompileOptions {
    CompileOptions::new(chip.parse().unwrap()).backend(backend)
}

#[track_caller]
fn compile(text: &str, options: &CompileOptions) -> Vec<u8> {
    let code = lowtide::compile(&Source::new("k.mlir", text), options);
    code.unwrap_or_else(|error| panic!("{error}")).into_bytes()
}

#[track_caller]
fn assembly(text: &str, chip: &str, backend: Backend) -> String {
    String::from_utf8(compile(text, &options(chip, backend).emit(Emit::Assembly))).unwrap()
}

fn example(name: &str) -> String {
    format!("{}/../../examples/{name}.mlir", env!("CARGO_MANIFEST_DIR"))
}

/// A loop whose body, which only some lanes enter, has over 128 KiB of code.
fn long_loop() -> String {
    let step = |number: usize| format!("%v{} = arith.divf %step, %v{number} : f64\n", number + 1);
    format!(
        "gpu.module @m {{ gpu.func @k(%out: memref<?xf64>, %turns: index, %step: f64) kernel {{
           %thread = gpu.thread_id x
           %one = arith.constant 1 : index
           scf.for %turn = %thread to %turns step %one {{
             %v0 = memref.load %out[%thread] : memref<?xf64>
             {}memref.store %v1500, %out[%thread] : memref<?xf64>
           }}
           gpu.return
         }} }}",
        (0..1500).map(step).collect::<String>()
    )
}

#[test]
fn random_kernels_pass_the_checkers_and_some_spill() {
    for ((chip, most_waves), first) in CHIPS.into_iter().zip((0..).step_by(10)) {
        let registers = |seed| {
            let source = Source::new(format!("seed {seed}"), generate::kernel(seed, most_waves).text);
            let code = lowtide::compile(&source, &options(chip, Backend::Native));
            let code = code.unwrap_or_else(|error| panic!("{chip}: {error}"));
            code.kernels()[0].report().unwrap().registers.unwrap()
        };
        let all: Vec<_> = (first..first + 10).map(registers).collect();
        assert!(all.iter().any(|own| own.spill_bytes > 0), "{chip}");
        assert!(all.iter().any(|own| own.scalar_spills > 0), "{chip}");
    }
}

/// Otherwise they would show nothing when their machine code is run.
#[test]
fn random_kernels_have_no_fault_and_ignore_the_size_of_a_wave() {
    for seed in 0..6 {
        let kernel = generate::kernel(seed, 8);
        let [wide, narrow] = ["gfx942", "gfx1100"].map(|chip| {
            let mut table: Vec<_> =
                (0..generate::TABLE as i64).map(|n| n.wrapping_mul(-0x61C8_8646_80B5_83EB)).collect();
            let mut out = vec![0i64; kernel.words];
            lowtide::run(
                &Source::new(format!("seed {seed}"), &kernel.text),
                &lowtide::Launch::new("k").block([kernel.threads as u32, 1, 1]),
                &mut [table[..].as_mut().into(), out[..].as_mut().into(), 7.into(), (-3i64).into()],
                &lowtide::RunOptions::new().target(chip.parse().unwrap()),
            )
            .unwrap_or_else(|error| panic!("{error}"));
            out
        });
        assert_eq!(wide, narrow, "seed {seed}");
    }
}

#[test]
fn a_long_branch_hops_to_its_target() {
    let text = assembly(&long_loop(), "gfx942", Backend::Native);
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let target = |at: usize| {
        let label = format!("{}:", lines[at].rsplit(' ').next().unwrap());
        lines.iter().position(|line| *line == label).unwrap() + 1
    };
    let landing = |branch: usize| {
        let hops = std::iter::successors(Some(target(branch)), |&at| {
            lines[at].starts_with("s_branch").then(|| target(at))
        });
        hops.take(10).last().unwrap()
    };
    let [load, store] = ["global_load", "global_store"]
        .map(|name| lines.iter().position(|line| line.starts_with(name)).unwrap());
    let branches = || (0..lines.len()).filter(|&at| lines[at].starts_with("s_cbranch"));
    assert!(branches().any(|at| at < load && target(at) < store && landing(at) > store));
    assert!(branches().any(|at| at > store && target(at) > load && landing(at) <= load));
}

#[test]
fn what_is_not_covered_is_refused_where_it_stands() {
    let cases = [
        ("gfx942", r#"llvm.inline_asm has_side_effects "s_nop 0\0As_nop 1", "" : () -> ()"#, "assembly"),
        ("gfx942", "llvm.call %p() : !llvm.ptr, () -> ()", "call"),
        ("gfx1100", "llvm.call @again() : () -> ()", "call"),
        ("gfx1201", r#"gpu.printf "hello""#, "printf"),
        ("gfx950", r#"llvm.call_intrinsic "llvm.amdgcn.s.icache.inv"() : () -> ()"#, "s.icache.inv"),
    ];
    for (chip, op, word) in cases {
        let text = format!(
            "gpu.module @m {{ gpu.func @k(%p: !llvm.ptr) kernel {{
               {op} gpu.return }} llvm.func @again() {{ llvm.call @again() : () -> () llvm.return }} }}"
        );
        let error =
            lowtide::compile(&Source::new("k.mlir", text), &options(chip, Backend::Native)).unwrap_err();
        let diagnostic = &error.diagnostics()[0];
        assert_eq!(diagnostic.location().map(|location| location.line()), Some(2), "{error}");
        assert!(diagnostic.message().contains(word), "{error}");
    }
    let source = Source::from_file(example("gemm")).unwrap();
    let error = lowtide::compile(&source, &options("gfx90a", Backend::Native)).unwrap_err();
    assert!(error.diagnostics()[0].location().is_some() && error.to_string().contains("gfx90a"), "{error}");
}

/// What the command prints and says, where it finds no libLLVM.
fn without_llvm(words: &[&str]) -> [String; 2] {
    let output =
        Command::new(common::LOWTIDE).args(words).env("LOWTIDE_LLVM", "/nonexistent").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn with_no_llvm_the_default_is_native_code_and_says_so() {
    let words = ["compile", &example("gemm"), "--target=gfx942", "--emit=asm", "-o", "-"];
    let [code, said] = without_llvm(&words);
    assert!(said.contains("native code") && said.lines().count() == 1, "{said}");
    assert_eq!(without_llvm(&[&words[..], &["--backend=native"]].concat()), [code, String::new()]);
    assert!(without_llvm(&["doctor"])[0].contains("missing  LLVM"));
}

#[test]
fn a_report_has_the_registers_and_the_source_lines_of_native_code() {
    let path = example("gemm");
    let [json, _] = without_llvm(&["report", &path, "--target=gfx1201", "--format=json"]);
    assert!(json.contains(r#""backend": "native""#), "{json}");
    let source = Source::from_file(path).unwrap();
    for (chip, _) in CHIPS {
        let functions = lowtide::internal::listing::of(
            &lowtide::Compiler::new(),
            &source,
            &options(chip, Backend::Native),
        );
        let rows = &functions.unwrap()[0].rows;
        for (kind, op) in [("global_store", "transfer_write"), ("s_barrier", "gpu.barrier")] {
            let row = rows.iter().find(|row| row.text.starts_with(kind)).unwrap();
            let line = source.text().lines().nth(row.line.unwrap() as usize - 1).unwrap();
            assert!(line.contains(op), "{chip}: {} comes from {line}", row.text);
        }
    }
}

#[test]
fn a_reduction_is_short_only_where_all_lanes_are_active() {
    let cases = [
        ("", "", true),
        ("scf.for %turn = %block to %count step %count {", "}", true),
        ("%is_low = arith.cmpi ult, %block, %count : index\n scf.if %is_low {", "}", true),
        ("scf.for %turn = %thread to %count step %count {", "}", false),
        ("%is_low = arith.cmpi ult, %thread, %count : index\n scf.if %is_low {", "}", false),
        (
            "%is_low = arith.cmpi ult, %thread, %count : index\n cf.cond_br %is_low, ^a, ^b\n^a: gpu.return\n^b:",
            "",
            false,
        ),
        (
            "%last = scf.for %turn = %block to %count step %count iter_args(%at = %block) -> index {
               %is_low = arith.cmpi ult, %at, %count : index\n scf.if %is_low {",
            "} scf.yield %thread : index }",
            false,
        ),
    ];
    for ((before, after, is_short), chip) in
        cases.into_iter().flat_map(|case| ["gfx942", "sm_90"].map(|chip| (case, chip)))
    {
        let [plain, promised] = ["", "uniform"].map(|promise| {
            let text = format!(
                "gpu.module @m {{ gpu.func @k(%buffer: memref<?xf32>, %count: index) kernel {{
                   %thread = gpu.thread_id x\n %block = gpu.block_id x\n {before}
                   %own = memref.load %buffer[%thread] : memref<?xf32>
                   %sum = gpu.subgroup_reduce add %own {promise} : (f32) -> f32
                   memref.store %sum, %buffer[%thread] : memref<?xf32>
                   {after} gpu.return }} }}"
            );
            compile(&text, &options(chip, Backend::Auto).emit(Emit::Mlir))
        });
        assert_eq!(plain == promised, is_short, "{chip}: {before}");
    }
}

#[test]
fn a_failed_assertion_traps() {
    let text = r#"gpu.module @m { gpu.func @k(%holds: i1) kernel { cf.assert %holds, "no" gpu.return } }"#;
    let options = options("gfx942", Backend::Native).emit(lowtide::Emit::Assembly);
    let code = lowtide::compile(&Source::new("k.mlir", text), &options).unwrap();
    assert!(String::from_utf8_lossy(code.bytes()).contains("s_trap"));
}
