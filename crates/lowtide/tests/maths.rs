//! Runs the native PTX of each maths op, in each type, beside the source. The library's own tests measure its errors.

mod common;

use common::*;

const THREADS: usize = 64;

const UNARY: &str = "absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log log10 \
                     log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc";

/// Each gives `%r`, from `%x` and `%y` of type `!t` and the integer `%n`.
fn ops() -> Vec<String> {
    let mut ops: Vec<_> = UNARY.split(' ').map(|name| format!("%r = math.{name} %x : !t")).collect();
    ops.extend(["atan2", "copysign", "powf"].map(|name| format!("%r = math.{name} %x, %y : !t")));
    ops.extend(
        ["exp", "log", "log2", "log10", "sin", "sqrt"]
            .map(|name| format!("%r = math.{name} %x fastmath<afn> : !t")),
    );
    ops.extend(
        ["isnan", "isinf", "isfinite"]
            .map(|name| format!("%r_ = math.{name} %x : !t\n%r = arith.uitofp %r_ : i1 to !t")),
    );
    let others = [
        "%r = math.fma %x, %y, %y : !t",
        "%r = math.fpowi %x, %n : !t, i32",
        "%r_, %r = math.sincos %x : !t",
        "%r = arith.remf %x, %y : !t",
        "%r = arith.divf %x, %y fastmath<afn> : !t",
        "%r = llvm.intr.exp10(%x) : (!t) -> !t",
        "%r = llvm.intr.ldexp(%x, %n) : (!t, i32) -> !t",
        "%r_ = llvm.intr.frexp(%x) : (!t) -> !llvm.struct<(!t, i32)>\n%r = llvm.extractvalue %r_[0] : !llvm.struct<(!t, i32)>",
    ];
    ops.into_iter().chain(others.map(String::from)).collect()
}

/// Every fourth thread has a huge number.
fn kernel(ty: &str) -> String {
    let [narrow, widen] = if ty == "f64" { ["bitcast"; 2] } else { ["truncf", "extf"] };
    let step = |(number, op): (usize, &String)| {
        let op = op.replace("%r", &format!("%r{number}"));
        let wide = format!("arith.{widen} %r{number} : !t to f64");
        format!(
            "{op}\n%w{number} = {wide}\n%c{number} = arith.constant {number} : index\nmemref.store %w{number}, %out[%c{number}, %i] : !out\n"
        )
    };
    let ops = ops();
    let steps: String = ops.iter().enumerate().map(step).collect();
    format!(
        "!t = {ty}\n!out = memref<{}x{THREADS}xf64>
        gpu.module @maths {{ gpu.func @maths(%out: !out) kernel {{
          %i = gpu.thread_id x
          %id = arith.index_cast %i : index to i32
          %middle = arith.constant 24 : i32
          %three = arith.constant 3 : i32
          %n = arith.subi %id, %middle : i32
          %low = arith.andi %id, %three : i32
          %is_huge = arith.cmpi eq, %low, %three : i32
          %step = arith.constant 0.0713 : f64
          %huge = arith.constant 1.2345e30 : f64
          %scale = arith.select %is_huge, %huge, %step : f64
          %whole = arith.sitofp %n : i32 to f64
          %x64 = arith.mulf %whole, %scale : f64
          %y64 = arith.addf %whole, %step : f64
          %x = arith.{narrow} %x64 : f64 to !t
          %y = arith.{narrow} %y64 : f64 to !t
          {steps}
          gpu.return
        }} }}",
        ops.len()
    )
}

#[test]
fn native_maths_gives_what_the_source_does() {
    let folder = tempfile::tempdir().unwrap();
    let [ptx, out] = ["maths.ptx", "out"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    let ops = ops();
    for (ty, digits) in [("f16", 11), ("bf16", 8), ("f32", 24), ("f64", 53)] {
        let source = kernel(ty);
        let results = |flags: &[&str]| {
            let launch = ["run", "--kernel=maths", "--block=64", "--arg=zeros", "--no-checks", "--out", &out];
            succeed(LOWTIDE, &[&launch, flags].concat(), &source);
            let bytes = std::fs::read(format!("{out}/arg0.npy")).unwrap();
            let numbers = bytes[bytes.len() - 8 * THREADS * ops.len()..].as_chunks().0.iter();
            numbers.map(|&number| f64::from_le_bytes(number)).collect::<Vec<_>>()
        };
        let expected = results(&["--target=sm_90"]);
        for chip in ["--target=sm_75", "--target=sm_90"] {
            succeed(LOWTIDE, &["compile", "--backend=native", chip, "-o", &ptx], &source);
            for (position, (got, &expected)) in
                results(&[chip, "--code", &ptx]).into_iter().zip(&expected).enumerate()
            {
                let is_close = got == expected || (got / expected - 1.0).abs() <= 8.0 * 0.5f64.powi(digits);
                let op = &ops[position / THREADS];
                let thread = position % THREADS;
                assert!(
                    is_close || got.is_nan() && expected.is_nan(),
                    "{op} in {ty}, thread {thread}, {chip}: {got}, not {expected}"
                );
            }
        }
    }
}

#[test]
fn integers_that_the_library_lacks_are_left_to_llvm() {
    for call in [
        "llvm.intr.ldexp(%x, %n) : (f32, i8) -> f32",
        "llvm.intr.frexp(%x) : (f32) -> !llvm.struct<(f32, i16)>",
    ] {
        let ty = call.rsplit_once("-> ").unwrap().1;
        let source = format!(
            "gpu.module @m {{ llvm.func @f(%x: f32, %n: i8) -> {ty} {{ %r = {call} llvm.return %r : {ty} }} }}"
        );
        let error =
            run(LOWTIDE, &["compile", "--backend=native", "--target=sm_90", "-o", "-"], &source).unwrap_err();
        assert!(error.contains("there is no code for"), "{error}");
    }
}
