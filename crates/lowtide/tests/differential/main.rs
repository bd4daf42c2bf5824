//! Random kernels must give the same numbers by every route. `LOWTIDE_SEEDS=0..5000` tries more of them.

mod flow;
mod generate;
mod native;
mod templates;

#[path = "../common/mod.rs"]
mod common;

use std::ops::Range;

use generate::{Body, THREADS, body, body_for_upstream};
use lowtide::{Argument, Backend, Buffer, CompileOptions, Emit, Launch, OptOptions, RunOptions, Source};

const PARAMETERS: &str = "%table: memref<?xi64>, %out: memref<?x?xi64>";

fn seeds(quick: u64) -> Range<u64> {
    let asked = std::env::var("LOWTIDE_SEEDS").ok();
    asked.map_or(0..quick, |range| {
        range.split_once("..").map(|(from, to)| from.parse().unwrap()..to.parse().unwrap()).unwrap()
    })
}

/// The file stays behind if a test fails.
fn saved(name: &str, seed: u64, text: &str) -> Source {
    let path = format!("{}/{name}.mlir", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, format!("// seed {seed}\n{text}")).unwrap();
    Source::from_file(path).unwrap()
}

fn kernel(body: &Body) -> String {
    format!(
        "gpu.module @m {{ gpu.func @k({PARAMETERS}) kernel {{\n%thread = gpu.thread_id x\n{}gpu.return\n}} }}",
        body.text
    )
}

/// It prints what each thread would write.
fn program(body: &Body) -> String {
    let table = body.table;
    let slots = body.sources.len();
    format!(
        "memref.global @table : memref<16xi64> = dense<{table:?}>
         func.func @body(%thread: index, {PARAMETERS}) {{\n{}return\n}}
         func.func @main() {{
           %zero = arith.constant 0 : index
           %one = arith.constant 1 : index
           %threads = arith.constant {THREADS} : index
           %slots = arith.constant {slots} : index
           %fixed = memref.get_global @table : memref<16xi64>
           %table = memref.cast %fixed : memref<16xi64> to memref<?xi64>
           %out = memref.alloc(%threads, %slots) : memref<?x?xi64>
           scf.for %thread = %zero to %threads step %one {{
             func.call @body(%thread, %table, %out) : (index, memref<?xi64>, memref<?x?xi64>) -> ()
             scf.for %slot = %zero to %slots step %one {{
               %number = memref.load %out[%thread, %slot] : memref<?x?xi64>
               vector.print %number : i64
             }}
           }}
           return
         }}",
        body.text
    )
}

fn numbers(printed: &str) -> Vec<i64> {
    printed.lines().map(|line| line.parse().unwrap()).collect()
}

/// A kernel that is lowered already takes the fields of its descriptors one by one.
fn run(source: &Source, chip: &str, body: &Body, is_lowered: bool) -> Vec<i64> {
    run_with(source, &RunOptions::new().target(chip.parse().unwrap()), body, is_lowered)
}

fn run_with(source: &Source, options: &RunOptions, body: &Body, is_lowered: bool) -> Vec<i64> {
    let mut table = body.table;
    let slots = body.sources.len();
    let mut out = vec![0; THREADS * slots];
    let table_buffer = Argument::from(&mut table[..]);
    let out_buffer = Buffer::new(&mut out).shape(&[THREADS, slots]).into();
    let fields =
        |numbers: &[usize]| numbers.iter().map(|&number| Argument::Int(number as i128)).collect::<Vec<_>>();
    let mut arguments = match is_lowered {
        true => [
            vec![table_buffer, Argument::SameAs(0)],
            fields(&[0, 16, 1]),
            vec![out_buffer, Argument::SameAs(5)],
            fields(&[0, THREADS, slots, slots, 1]),
        ]
        .into_iter()
        .flatten()
        .collect(),
        false => vec![table_buffer, out_buffer],
    };
    lowtide::run(source, &Launch::new("k").block([THREADS as u32, 1, 1]), &mut arguments, options).unwrap();
    out
}

#[track_caller]
fn assert_same(seed: u64, route: &str, body: &Body, found: &[i64], wanted: &[i64]) {
    assert_eq!(found.len(), wanted.len());
    let slots = body.sources.len();
    let first =
        (0..slots).flat_map(|slot| (slot..found.len()).step_by(slots)).find(|&at| found[at] != wanted[at]);
    if let Some(at) = first {
        let source = &body.sources[at % slots];
        let found = found[at];
        let wanted = wanted[at];
        panic!(
            "seed {seed}, {route}: thread {} gets {found:#x} and not {wanted:#x} from\n{source}",
            at / slots
        );
    }
}

fn opt(source: &Source, pipeline: &str) -> Source {
    Source::new(
        format!("{} after {pipeline}", source.name()),
        lowtide::opt(source, &OptOptions::new(pipeline)).unwrap(),
    )
}

const PREPARE: &str = "convert-vector-to-scf{full-unroll=true},lower-affine,convert-scf-to-cf,arith-expand,convert-vector-to-llvm";

#[test]
fn both_vendors_the_host_and_single_passes_agree() {
    for (seed, body) in seeds(25).map(|seed| (seed, body(seed))) {
        let source = saved("routes", seed, &kernel(&body));
        let wanted = run(&source, "gfx942", &body, false);
        let check = |route: &str, found: Vec<i64>| assert_same(seed, route, &body, &found, &wanted);
        check("NVIDIA", run(&source, "sm_90", &body, false));
        check("unchecked", run_with(&source, &RunOptions::new().checks(false), &body, false));
        check(
            "the host",
            numbers(&lowtide::run_main(&saved("host", seed, &program(&body)), &RunOptions::new()).unwrap()),
        );
        check(
            "canonicalize",
            run(
                &opt(&source, "builtin.module(canonicalize,cse,loop-invariant-code-motion)"),
                "sm_90",
                &body,
                false,
            ),
        );
        let (chip, convert) =
            [("gfx1100", "convert-gpu-to-rocdl{chipset=gfx1100}"), ("sm_80", "convert-gpu-to-nvvm")]
                [seed as usize % 2];
        let lowered = opt(
            &source,
            &format!("builtin.module(gpu.module({PREPARE},{convert},reconcile-unrealized-casts))"),
        );
        check("pass by pass", run(&lowered, chip, &body, true));
    }
}

#[test]
fn printing_and_parsing_change_nothing() {
    for seed in seeds(10) {
        let source = saved("printed", seed, &kernel(&body(seed)));
        let lowered =
            lowtide::compile(&source, &CompileOptions::new("gfx942".parse().unwrap()).emit(Emit::Mlir))
                .unwrap();
        for source in [source, Source::from_bytes("lowered", lowered.into_bytes()).unwrap()] {
            let print = |source: &Source, generic| {
                Source::new(
                    "again",
                    lowtide::opt(source, &OptOptions::default().print_generic(generic)).unwrap(),
                )
            };
            let custom = print(&source, false);
            let generic = print(&source, true);
            common::assert_same_lines(print(&custom, true).text(), generic.text());
            common::assert_same_lines(print(&generic, false).text(), custom.text());
        }
    }
}

/// `compile` runs LLVM's verifier on all that it hands over.
#[test]
#[ignore = "needs ocml and libdevice"]
fn llvm_accepts_and_compiles_every_kernel() {
    for seed in seeds(12) {
        let source = saved("compiled", seed, &kernel(&body(seed)));
        let chip = ["gfx942", "sm_90", "gfx1100", "sm_70", "gfx950", "gfx1201"][seed as usize % 6];
        let code =
            lowtide::compile(&source, &CompileOptions::new(chip.parse().unwrap()).backend(Backend::Llvm));
        let code = code.unwrap_or_else(|error| panic!("seed {seed}, {chip}: {error}"));
        assert_eq!(code.kernels()[0].name(), "k");
    }
}

#[test]
#[ignore = "needs libdevice"]
fn llvms_ptx_computes_the_same() {
    for (seed, body) in seeds(12).map(|seed| (seed, body(seed))) {
        let source = saved("generated", seed, &kernel(&body));
        let ptx =
            lowtide::compile(&source, &CompileOptions::new("sm_90".parse().unwrap()).backend(Backend::Llvm))
                .unwrap();
        let ptx = Source::from_bytes("generated.ptx", ptx.into_bytes()).unwrap();
        let options = RunOptions::new().target("sm_90".parse().unwrap()).ptx(ptx);
        let found = run_with(&source, &options, &body, false);
        assert_same(seed, "PTX", &body, &found, &run(&source, "sm_90", &body, false));
    }
}

/// A flag or a range that is not true lets LLVM change a value.
#[test]
#[ignore = "needs LLVM's opt"]
fn llvms_optimiser_changes_no_value() {
    for (seed, body) in seeds(12).map(|seed| (seed, body(seed))) {
        let source = saved("unoptimised", seed, &kernel(&body));
        let chip = ["gfx942", "sm_90"][seed as usize % 2];
        let ir = lowtide::compile(&source, &CompileOptions::new(chip.parse().unwrap()).emit(Emit::LlvmIr))
            .unwrap();
        let ir = common::succeed("opt", &["-O3", "-S"], str::from_utf8(ir.bytes()).unwrap());
        let optimised =
            saved("optimised", seed, &common::succeed(common::LOWTIDE, &["translate", "--import-llvm"], &ir));
        assert_same(
            seed,
            "LLVM",
            &body,
            &run(&optimised, chip, &body, true),
            &run(&source, chip, &body, false),
        );
    }
}

#[test]
#[ignore = "needs mlir-opt and mlir-runner"]
fn upstream_computes_the_same_on_the_host() {
    // By default upstream cuts the bound of a mask to 32 bits.
    let pipeline = format!(
        "--pass-pipeline=builtin.module(func.func(lower-vector-multi-reduction,affine-expand-index-ops),{PREPARE}{{force-32bit-vector-indices=false}},convert-to-llvm,reconcile-unrealized-casts)"
    );
    let libraries = common::succeed("sh", &["-c", "llvm-config --libdir"], "");
    let libraries = format!("--shared-libs={}/libmlir_c_runner_utils.so", libraries.trim());
    for (seed, body) in seeds(15).map(|seed| (seed, body_for_upstream(seed))) {
        let lowered =
            common::succeed("mlir-opt", &[&pipeline], saved("upstream", seed, &program(&body)).text());
        let theirs =
            numbers(&common::succeed("mlir-runner", &["--entry-point-result=void", &libraries], &lowered));
        assert_same(
            seed,
            "lowtide against upstream",
            &body,
            &run(&saved("ours", seed, &kernel(&body)), "gfx942", &body, false),
            &theirs,
        );
    }
}
