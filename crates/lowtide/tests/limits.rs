//! Input at a limit of docs/limits.md is taken, and input past it is refused with the limit's name.

mod common;

use common::{LOWTIDE, run};

const OPT: &str = "opt --mlir-print-debuginfo";
const IMPORT: &str = "translate --import-llvm";
const LOWER: &str = "compile --target sm_90 --emit llvm-ir -o -";
const NATIVE: &str = "compile --target sm_90 --backend native -o -";
const RUN: &str = "run --kernel k --arg=zeros:1xf32 --arg=1.5 --arg=true";

/// `input` is taken at the first size, and gives `wanted` at the second.
#[track_caller]
fn check(command: &str, [within, past]: [usize; 2], wanted: &str, input: impl Fn(usize) -> String) {
    let words: Vec<_> = command.split(' ').collect();
    run(LOWTIDE, &words, &input(within)).unwrap();
    let error = run(LOWTIDE, &words, &input(past)).unwrap_err();
    assert!(error.lines().next().is_some_and(|line| line.contains(wanted)), "{error}");
}

fn kernel(ops: &str) -> String {
    format!("gpu.module @m {{ gpu.func @k(%p: !llvm.ptr, %x: f32, %c: i1) kernel {{\n{ops}\ngpu.return }} }}")
}

fn attribute(text: &str) -> String {
    format!("module attributes {{my.note = {text}}} {{}}")
}

fn nest(depth: usize, before: &str, middle: &str, after: &str) -> String {
    format!("{}{middle}{}", before.repeat(depth), after.repeat(depth))
}

fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|number| line(number, number + 1) + "\n").collect()
}

fn load(ty: &str) -> String {
    kernel(&format!("%v = llvm.load volatile %p : !llvm.ptr -> {ty}"))
}

#[test]
fn nesting() {
    let sizes = [990, 100_000];
    let wanted = "the limit of 1000";
    let store = "llvm.store %x, %p : f32, !llvm.ptr\n";
    for command in [OPT, LOWER, RUN] {
        check(command, sizes, wanted, |depth| kernel(&nest(depth, "scf.if %c {\n", store, "}\n")));
        check(command, sizes, wanted, |depth| load(&nest(depth, "!llvm.array<1 x ", "f32", ">")));
    }
    check(OPT, sizes, wanted, |depth| attribute(&nest(depth, "[", "1", "]")));
    check(OPT, sizes, wanted, |depth| format!("module {{}} loc({})", nest(depth, "\"n\"(", "unknown", ")")));
    check(OPT, sizes, wanted, |terms| {
        attribute(&format!("affine_map<(i) -> (i{})>", " floordiv 3".repeat(terms)))
    });
    check(IMPORT, sizes, wanted, |depth| format!("@g = external global {}", nest(depth, "[1 x ", "i8", "]")));
    let pipeline = format!("--pass-pipeline={}", nest(100, "builtin.module(", "cse", ")"));
    assert!(run(LOWTIDE, &["opt", &pipeline], "").unwrap_err().contains("the limit of 64"));
}

/// Each step is used before the next is defined, so none is reached by going down through the others.
#[test]
fn nesting_through_names() {
    let sizes = [200, 5000];
    let wanted = "the limit of 1000";
    check(OPT, sizes, wanted, |depth| {
        format!("#a0 = 1\n{}", lines(depth, |a, b| format!("#a{b} = [#a{a}]")))
    });
    check(IMPORT, sizes, wanted, |depth| {
        let step = |a, b| format!("%t{b} = type {{ %t{a} }}\n@g{b} = external global %t{b}");
        format!("%t0 = type {{ i8 }}\n{}", lines(depth, step))
    });
    check(IMPORT, sizes, wanted, |depth| {
        let stores = lines(depth, |_, b| format!("store i8 0, ptr %p, !tbaa !{}", depth + b));
        let node = |a, b| format!("!{b} = !{{!\"t\", !{a}, i64 0}}\n!{} = !{{!{b}, !{b}, i64 0}}", depth + b);
        format!(
            "define void @f(ptr %p) {{\n{stores}ret void\n}}\n!0 = !{{!\"root\"}}\n{}",
            lines(depth, node)
        )
    });
}

#[test]
fn expansion() {
    check(OPT, [12, 60], "the limit of 1048576 bytes", |steps| {
        format!("#a0 = 1\n{}", lines(steps, |a, b| format!("#a{b} = [#a{a}, #a{a}]")))
    });
    check(IMPORT, [12, 60], "the limit of 1048576 types", |steps| {
        let types = lines(steps, |a, b| format!("%t{b} = type {{ %t{a}, %t{a} }}"));
        format!("%t0 = type {{ i8 }}\n{types}@g = external global %t{steps}")
    });
}

#[test]
fn numbers() {
    check(OPT, [9998, 9999], "the limit of 10000 characters", |digits| {
        attribute(&format!("1.{}", "7".repeat(digits)))
    });
    check(OPT, [16_777_215, 16_777_216], "the limit of 16777215 bits", |bits| attribute(&format!("i{bits}")));
    check(OPT, [4096, 4097], "the limit of 4096 bits", |bits| attribute(&format!("1 : i{bits}")));
    check(LOWER, [4096, 4097], "4096 bits", |bits| load(&format!("i{bits}")));
}

#[test]
fn values() {
    check(OPT, [64, 65], "the limit of 64 dimensions", |rank| {
        attribute(&format!("vector<{}f32>", "1x".repeat(rank)))
    });
    for command in [LOWER, RUN] {
        check(command, [16_384, 16_385], "the limit of 16384 elements", |lanes| {
            let ty = format!("vector<{lanes}xf32>");
            kernel(&format!(
                "%v = vector.broadcast %x : f32 to {ty}\n%y = vector.reduction <add>, %v : {ty} into f32\nllvm.store %y, %p : f32, !llvm.ptr"
            ))
        });
    }
    check(LOWER, [1024, 1025], "the limit of 1024 fields", |fields| {
        load(&format!("!llvm.struct<({})>", vec!["i8"; fields].join(", ")))
    });
    check(LOWER, [1000, 1 << 30], "the limit of 268435456 bytes", |length| {
        let global = format!("memref.global @g : memref<{length}xf32> = dense<1.5>\ngpu.func");
        kernel("").replace("gpu.func", &global)
    });
    check(LOWER, [8, 41], "the limit of 65536 products", |size| {
        let ty = format!("vector<{size}x{size}xf32>");
        let maps = ["i, k", "k, j", "i, j"]
            .map(|indices| format!("affine_map<(i, j, k) -> ({indices})>"))
            .join(", ");
        kernel(&format!(
            r#"%a = vector.broadcast %x : f32 to {ty}
               %b = vector.contract {{iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [{maps}]}}
                 %a, %a, %a : {ty}, {ty} into {ty}
               %y = vector.extract %b[0, 0] : f32 from {ty}
               llvm.store %y, %p : f32, !llvm.ptr"#
        ))
    });
}

#[test]
fn ptx() {
    let module = |top: &str, body: &str| {
        format!(
            ".version 8.0\n.target sm_90\n{top}\n.entry k() {{ .reg .b32 %r; mov.b32 %r, 0;\n{body}\nend: ret; }}"
        )
    };
    let command = "run --kernel k";
    check(command, [63, 64], "the limit of 64 deep", |depth| module("", &nest(depth, "{", "", "}")));
    check(command, [63, 64], "the limit of 64 deep", |depth| {
        module("", &format!("ret; other {};", nest(depth, "[", "%r", "]")))
    });
    check(command, [32_764, 32_765], "the limit of 32764 bytes", |bytes| {
        module(&format!(".func f(.param .b8 p[{bytes}]);"), "")
    });
    check(command, [1 << 20, (1 << 32) + 1], "the limit of 4294967296 bytes", |bytes| {
        module(&format!(".global .b8 g[{bytes}];"), "")
    });
    check(command, [1 << 20, (1 << 28) + 1], "the limit of 268435456 bytes", |bytes| {
        module(&format!(".global .b8 g[{bytes}] = {{1}};"), "")
    });
    check(command, [20, 2100], "the limit of 4194304", |count| {
        let changes = lines(count, |at, _| format!("@%p bra L{at}; mov.b32 %v{at}, 1; L{at}:"));
        let uses = lines(count, |at, _| format!("add.s32 %r, %r, %v{at};"));
        module("", &format!(".reg .b32 %v<{count}>; .reg .pred %p; setp.eq.u32 %p, %r, 1; {changes}{uses}"))
    });
    check(command, [4, 257], "the limit of 65536", |uses| {
        let table = format!("table: .branchtargets {};", ["end"; 256].join(", "));
        module("", &(table + &"brx.idx %r, table;".repeat(uses)))
    });
}

#[test]
fn the_memory_of_a_run() {
    check(RUN, [1000, 1 << 20], "the limit of 524288 bytes", |length| {
        kernel(&format!(
            "%m = memref.alloca() : memref<{length}xf32>\n%i = gpu.thread_id x\nmemref.store %x, %m[%i] : memref<{length}xf32>"
        ))
    });
    let ty = "vector<16000xf32>";
    let squares = |count| {
        let steps = lines(count, |a, b| format!("%v{b} = arith.mulf %v{a}, %v{a} : {ty}"));
        let last =
            format!("%y = vector.extract %v{count}[0] : f32 from {ty}\nllvm.store %y, %p : f32, !llvm.ptr");
        kernel(&format!("%v0 = vector.broadcast %x : f32 to {ty}\n{steps}{last}"))
    };
    check(RUN, [10, 200], "holds more numbers than the limit", squares);
    let recursion = |lanes: usize| {
        let ty = format!("vector<{lanes}xf32>");
        let call = format!("%b = func.call @again(%a) : ({ty}) -> {ty}");
        let function =
            format!("func.func @again(%a: {ty}) -> {ty} {{\n{call}\nreturn %b : {ty}\n}}\ngpu.func");
        kernel(&format!("%a = vector.broadcast %x : f32 to {ty}\n{call}")).replace("gpu.func", &function)
    };
    let error = |lanes| run(LOWTIDE, &RUN.split(' ').collect::<Vec<_>>(), &recursion(lanes)).unwrap_err();
    assert!(error(1).contains("calls past the limit of 10000 deep"));
    assert!(error(4000).contains("holds more numbers than the limit"));
}

#[test]
fn nesting_for_the_native_generator() {
    let store = "llvm.store %x, %p : f32, !llvm.ptr\n";
    let test = "%v = llvm.load volatile %p : !llvm.ptr -> i1\nscf.if %v {\n";
    let nested = |depth| {
        kernel(
            &(lines(depth, |level, _| test.replace("%v", &format!("%v{level}")))
                + store
                + &"}\n".repeat(depth)),
        )
    };
    check(NATIVE, [400, 401], "more than 400 branches, loops and calls", nested);
}

/// Each function calls the one before twice.
#[test]
fn instructions_for_the_native_generator() {
    check(NATIVE, [2, 15], "more than 4194304 instructions", |depth| {
        let function =
            |number, ops: &str| format!("llvm.func @f{number}(%p: !llvm.ptr) {{\n{ops}llvm.return }}\n");
        let call = |number| format!("llvm.call @f{number}(%p) : (!llvm.ptr) -> ()\n");
        let first = function(0, "%v = llvm.load volatile %p : !llvm.ptr -> vector<1024xi32>\n");
        let others = lines(depth, |before, number| function(number, &call(before).repeat(2)));
        kernel(&call(depth)).replacen('{', &format!("{{ {first}{others}"), 1)
    });
}

#[test]
fn stack_for_the_native_generator() {
    check(NATIVE, [1 << 24, (1 << 24) + 1], "more than 16777216 bytes of stack", |bytes| {
        kernel(&format!(
            "%n = llvm.mlir.constant({bytes} : i32) : i32\n%s = llvm.alloca %n x i8 : (i32) -> !llvm.ptr\nllvm.store %s, %p : !llvm.ptr, !llvm.ptr"
        ))
    });
}
