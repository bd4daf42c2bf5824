//! The Rust API, beyond what its examples show.

use lowtide::{
    Code, CompileOptions, Compiler, Emit, Error, ErrorKind, Launch, OptOptions, RunOptions, Severity, Source,
    Target,
};

const GEMM: &str = include_str!("../../../examples/gemm.mlir");

fn source(text: impl Into<String>) -> Source {
    Source::new("test.mlir", text)
}

fn options(chip: &str) -> CompileOptions {
    CompileOptions::new(chip.parse().unwrap())
}

fn kernel(arguments: &str, body: &str) -> Source {
    source(format!("gpu.module @m {{\ngpu.func @k({arguments}) kernel {{\n{body}\ngpu.return\n}}\n}}"))
}

#[test]
fn the_types_cross_threads() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Compiler, Source, Target, CompileOptions, OptOptions, Code, Error)>();
}

#[test]
fn a_shared_compiler_gives_what_a_fresh_one_does() {
    let gemm = source(GEMM);
    let chips = ["gfx942", "sm_90", "gfx1100"];
    let fresh = chips.map(|chip| Compiler::new().cache_size(0).compile(&gemm, &options(chip)).unwrap());
    let shared = Compiler::new().cache_size(0);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                assert_eq!(chips.map(|chip| shared.compile(&gemm, &options(chip)).unwrap()), fresh)
            });
        }
    });
}

#[test]
fn every_kind_of_output_names_its_kernels() {
    let two = source(
        "gpu.module @a { gpu.func @one() kernel { gpu.return } func.func @helper() { return } }
         gpu.module @b { gpu.func @two() kernel { gpu.return } }",
    );
    for emit in [Emit::Loadable, Emit::Assembly, Emit::Mlir, Emit::LlvmIr, Emit::LlvmOpt, Emit::Bitcode] {
        let code = lowtide::compile(&two, &options("gfx942").emit(emit)).unwrap();
        assert_eq!(code.kernels().iter().map(|kernel| kernel.name()).collect::<Vec<_>>(), ["one", "two"]);
    }
}

#[test]
fn a_spill_is_a_warning_from_the_cache_too() {
    let wide = kernel(
        "%p: !llvm.ptr<1>",
        "%all = llvm.load volatile %p : !llvm.ptr<1> -> vector<512xi32>
         llvm.store volatile %all, %p : vector<512xi32>, !llvm.ptr<1>",
    );
    let folder = tempfile::tempdir().unwrap();
    let compiler = Compiler::new().cache_dir(folder.path());
    let [made, reused] = [(); 2].map(|()| compiler.compile(&wide, &options("gfx942")).unwrap());
    let [warning] = made.warnings() else { panic!("{made:?}") };
    assert_eq!(warning.severity(), Severity::Warning);
    assert!(warning.to_string().starts_with("test.mlir: warning: 'k' spills "), "{warning}");
    assert_eq!(made, reused);
}

#[test]
fn a_diagnostic_has_its_parts() {
    let barrier = kernel("", r#"  nvvm.barrier0 loc("model.py":7:9)"#);
    let error = lowtide::compile(&barrier, &options("gfx942")).unwrap_err();
    let [diagnostic] = error.diagnostics() else { panic!("{error}") };
    let parts = std::iter::once(diagnostic)
        .chain(diagnostic.notes())
        .map(|it| (it.severity(), it.location().map(ToString::to_string).unwrap_or_default(), it.message()));
    let expected = [
        (Severity::Error, "model.py:7:9".into(), "'nvvm.barrier0' op is not supported on gfx942"),
        (Severity::Note, "test.mlir:3:3".into(), "in the input, that is here"),
        (Severity::Note, String::new(), "it is only for NVIDIA chips"),
    ];
    assert_eq!(parts.collect::<Vec<_>>(), expected);
    assert_eq!(error.to_string().lines().nth(3), Some("  ^"));
}

#[test]
fn wrong_options_are_errors() {
    let idle = kernel("", "");
    let amd = || options("gfx942");
    for wrong in [
        amd().opt_level(4),
        amd().block_size([0, 1, 1]),
        amd().block_size([u32::MAX; 3]),
        amd().emit(Emit::Cubin),
    ] {
        assert!(lowtide::compile(&idle, &wrong).is_err(), "{wrong:?}");
    }
    let error = lowtide::opt(&idle, &OptOptions::new("builtin.module(cze)")).unwrap_err();
    assert_eq!(error.to_string(), "error: there is no pass 'cze'; did you mean 'cse'?");
}

#[test]
fn the_compiler_outlives_a_fatal_error_in_llvm() {
    let compiler = Compiler::new();
    let fatal = kernel(
        "%p: !llvm.ptr<1>, %x: f128",
        "%y = llvm.fdiv %x, %x : f128\nllvm.store %y, %p : f128, !llvm.ptr<1>",
    );
    for chip in ["gfx942", "sm_90"] {
        let error = compiler.compile(&fatal, &options(chip)).unwrap_err();
        assert_eq!(error.diagnostics()[0].location().unwrap().line(), 3, "{error}");
        assert_eq!(compiler.compile(&kernel("", ""), &options(chip)).unwrap().kernels().len(), 1);
    }
}

#[test]
fn deep_input_needs_no_stack_of_the_callers() {
    let nested = |depth| source("module {".repeat(depth) + &"}".repeat(depth));
    let work =
        move || [900, 100_000].map(|depth| lowtide::opt(&nested(depth), &OptOptions::default()).is_ok());
    let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(work).unwrap();
    assert_eq!(thread.join().unwrap(), [true, false]);
}

#[test]
fn an_error_has_a_kind() {
    let store = kernel(
        "%out: memref<?xi32>",
        "%thread = gpu.thread_id x\n%one = arith.constant 1 : i32\nmemref.store %one, %out[%thread] : memref<?xi32>",
    );
    let kind = |name: &str| {
        let launch = Launch::new(name).block([2, 1, 1]);
        lowtide::run(&store, &launch, &mut [(&mut [0i32][..]).into()], &RunOptions::new()).unwrap_err().kind()
    };
    assert_eq!([kind("k"), kind("absent")], [ErrorKind::Fault, ErrorKind::Input]);
    assert_eq!("sm90".parse::<Target>().unwrap_err().kind(), ErrorKind::Input);
}

#[test]
fn a_dropped_result_is_a_warning() {
    let returns = source("llvm.func @k(%x: i32) -> i32 attributes {gpu.kernel} { llvm.return %x : i32 }");
    for chip in ["gfx942", "sm_90"] {
        let code = lowtide::compile(&returns, &options(chip)).unwrap();
        let messages: Vec<_> = code.warnings().iter().map(|warning| warning.message()).collect();
        assert_eq!(messages, ["'k' is a kernel, so the value that it returns is dropped"]);
    }
}

#[test]
fn a_promised_block_must_suit_the_launches() {
    let program = source(
        "module attributes {gpu.container_module} {
           gpu.module @launched { gpu.func @one() kernel { gpu.return } }
           gpu.module @other { gpu.func @two() kernel { gpu.return } }
           func.func @main(%n: index) {
             %narrow = arith.constant 128 : i32
             %x = arith.index_cast %narrow : i32 to index
             gpu.launch_func @launched::@one blocks in (%n, %n, %n) threads in (%x, %n, %n)
             return
           }
         }",
    );
    let promising = |block| options("sm_90").emit(Emit::Mlir).block_size(block);
    let error = lowtide::compile(&program, &promising([32, 1, 1])).unwrap_err();
    assert!(
        error.to_string().starts_with("test.mlir:7:14: error: this launch has blocks of [128, ?, ?]"),
        "{error}"
    );
    assert!(lowtide::compile(&program, &promising([128, 2, 1])).is_ok());
    assert!(lowtide::compile(&program, &promising([32, 1, 1]).module("other")).is_ok());
}

#[test]
fn narrow_elements_must_fit_and_keep_their_signs() {
    fn copy<T: lowtide::Number + Default>(ty: &str, mut from: [T; 2]) -> lowtide::Result<[[T; 2]; 2]> {
        let ty = format!("memref<2x{ty}>");
        let copy = kernel(&format!("%a: {ty}, %b: {ty}"), &format!("memref.copy %a, %b : {ty} to {ty}"));
        let mut to = [T::default(); 2];
        let arguments = &mut [(&mut from[..]).into(), (&mut to[..]).into()];
        lowtide::run(&copy, &Launch::new("k"), arguments, &RunOptions::new()).map(|_| [from, to])
    }
    assert_eq!(copy("i4", [-8i8, 15]).unwrap(), [[-8, 15], [-8, -1]]);
    assert_eq!(copy("i4", [8u8, 15]).unwrap(), [[8, 15]; 2]);
    assert_eq!(copy("ui4", [8i8, 15]).unwrap(), [[8, 15]; 2]);
    assert_eq!(copy("i1", [1i8, 0]).unwrap(), [[1, 0]; 2]);
    assert_eq!(copy("i24", [-5i32, 1 << 22]).unwrap(), [[-5, 1 << 22]; 2]);
    let refused = [
        copy("i4", [0i8, 16]).err(),
        copy("i4", [0i8, -9]).err(),
        copy("i24", [0i32, 1 << 24]).err(),
        copy("f4E2M1FN", [0u8, 16]).err(),
    ];
    for error in refused.map(|error| error.unwrap().to_string()) {
        assert!(error.contains("element 1 is") && error.contains("does not fit"), "{error}");
    }
}
