//! The native generator's optimiser must change no value in any pass, and nor must its PTX.

use lowtide::{Backend, CompileOptions, Emit, Launch, RunOptions, Source};
use regex_lite::{Captures, Regex};

use crate::{assert_same, body, flow, kernel, run, run_with, saved, seeds};

/// They differ in the instructions that they have. Each seed takes one, and only NVIDIA's give PTX.
const CHIPS: [&str; 6] = ["sm_90", "gfx942", "sm_70", "sm_80", "gfx1201", "sm_90"];
/// The import, and at most seven passes.
const STAGES: u8 = 8;
/// The most seeds in a run that checks each pass.
const MOST_THOROUGH: usize = 24;

fn compiled(seed: u64, source: &Source, chip: &str, emit: Emit) -> Source {
    let options = CompileOptions::new(chip.parse().unwrap()).backend(Backend::Native).emit(emit);
    let code =
        lowtide::compile(source, &options).unwrap_or_else(|error| panic!("seed {seed}, {chip}: {error}"));
    Source::from_bytes(format!("{emit:?}"), code.into_bytes()).unwrap()
}

/// Calls `check` with the name, the source and the options of each route.
fn for_each_route(seed: u64, source: &Source, chip: &str, check: impl Fn(&str, &Source, &RunOptions)) {
    let options = RunOptions::new().target(chip.parse().unwrap());
    let mut before = String::new();
    // A wrong value seldom goes away again, so a long run checks only what the last pass gives.
    let first = match chip.starts_with("sm") {
        _ if seeds(0).count() <= MOST_THOROUGH => 0,
        true => STAGES,
        false => STAGES - 1,
    };
    for passes in first..STAGES {
        let exported = compiled(seed, source, chip, Emit::Exported(passes));
        if exported.text() == before {
            break;
        }
        check(&format!("{chip} after {passes} passes"), &exported, &options);
        before = exported.text().into();
    }
    if chip.starts_with("sm") {
        check(&format!("PTX for {chip}"), source, &options.ptx(compiled(seed, source, chip, Emit::Assembly)));
    }
}

#[test]
fn arithmetic_keeps_its_values() {
    for (seed, body) in seeds(6).map(|seed| (seed, body(seed))) {
        let source = saved("arithmetic", seed, &kernel(&body));
        let chip = CHIPS[seed as usize % CHIPS.len()];
        let wanted = run(&source, chip, &body, false);
        for_each_route(seed, &source, chip, |route, code, options| {
            let is_lowered = !route.starts_with("PTX");
            assert_same(seed, route, &body, &run_with(code, options, &body, is_lowered), &wanted)
        });
    }
}

fn run_flow(kernel: &flow::Kernel, what: &str, source: &Source, options: &RunOptions) -> Vec<i64> {
    let mut table = kernel.table;
    let mut out = vec![0i64; (flow::THREADS + 1) * flow::ROW];
    let launch = Launch::new("k").block([flow::THREADS as u32, 1, 1]);
    lowtide::run(source, &launch, &mut [table[..].as_mut().into(), out[..].as_mut().into()], options)
        .unwrap_or_else(|error| panic!("{what}: {error}"));
    out
}

fn assert_flows(kernel: &flow::Kernel, what: &str, source: &Source, options: &RunOptions, wanted: &[i64]) {
    for (at, (found, &wanted)) in run_flow(kernel, what, source, options).into_iter().zip(wanted).enumerate()
    {
        let thread = at / flow::ROW;
        let slot = at % flow::ROW;
        assert!(found == wanted, "{what}: thread {thread} has {found:#x} and not {wanted:#x} at {slot}");
    }
}

#[test]
fn branches_loops_memory_shuffles_and_atomics_keep_their_values() {
    for (seed, kernel) in seeds(12).map(|seed| (seed, flow::kernel(seed))) {
        let source = saved("flow", seed, &kernel.text);
        let chip = CHIPS[seed as usize % CHIPS.len()];
        let options = RunOptions::new().target(chip.parse().unwrap());
        let wanted = run_flow(&kernel, &format!("seed {seed}"), &source, &options);
        assert_flows(&kernel, &format!("seed {seed}, unchecked"), &source, &options.checks(false), &wanted);
        for_each_route(seed, &source, chip, |route, code, options| {
            assert_flows(&kernel, &format!("seed {seed}, {route}"), code, options, &wanted)
        });
    }
}

/// The result of such assembly shares its register with the values that it is passed on to.
#[test]
fn sums_in_tied_registers_keep_their_values() {
    let sum = Regex::new(r"(?m)llvm\.(add|sub|xor) (%\w+), (%\w+)[^:\n]*: i(32|64)$").unwrap();
    let tie = |found: &Captures<'_>| {
        let (_, [name, lhs, rhs, bits]) = found.extract();
        let kind = if name == "xor" { 'b' } else { 's' };
        let class = if bits == "32" { 'r' } else { 'l' };
        format!(
            r#"llvm.inline_asm "{name}.{kind}{bits} $0, $0, $2;", "={class},0,{class}" {lhs}, {rhs} : (i{bits}, i{bits}) -> i{bits}"#
        )
    };
    for (seed, kernel) in seeds(12).map(|seed| (seed, flow::kernel(seed))) {
        let what = format!("seed {seed}");
        let options = RunOptions::new().target("sm_90".parse().unwrap());
        let wanted = run_flow(&kernel, &what, &Source::new("plain", &*kernel.text), &options);
        let source = saved("tied", seed, &sum.replace_all(&kernel.text, tie));
        assert_ne!(source.text().matches("inline_asm").count(), 0);
        let code = compiled(seed, &source, "sm_90", Emit::Assembly);
        assert_flows(&kernel, &what, &source, &options.ptx(code), &wanted);
    }
}

/// ptxas would wait for each multiply before it starts the next.
#[test]
fn no_copy_reads_an_accumulator_that_a_loop_leaves_in_flight() {
    let text = r#"gpu.module @m { gpu.func @k(%p: !llvm.ptr, %n: i32) kernel {
          %zero = arith.constant 0 : i32
          %one = arith.constant 1 : i32
          %sum = scf.for %i = %zero to %n step %one iter_args(%before = %zero) -> i32 : i32 {
            %after = llvm.inline_asm has_side_effects "// multiply $0 $2", "=r,0,r" %before, %i : (i32, i32) -> i32
            scf.yield %after : i32
          }
          %done = llvm.inline_asm has_side_effects "// wait $0", "=r,0" %sum : (i32) -> i32
          llvm.store %done, %p : i32, !llvm.ptr
          gpu.return
        } }"#;
    let code = compiled(0, &Source::new("k.mlir", text), "sm_90a", Emit::Assembly);
    let register = |after| code.text().split_once(after).unwrap().1.split_whitespace().next().unwrap();
    assert_eq!(register("// multiply"), register("// wait"), "{}", code.text());
    let is_copy =
        |line: &str| line.starts_with("\tmov") && line.ends_with(&format!(" {};", register("// wait")));
    assert!(!code.text().lines().any(is_copy), "{}", code.text());
}

/// The address may be valid only for the threads that go on.
#[test]
fn no_load_leaves_its_loop_past_a_call_that_may_end_the_thread() {
    let text = r#"gpu.module @m { gpu.func @k(%p: !llvm.ptr<1>, %flag: !llvm.ptr<1>) kernel {
          scf.while : () -> () {
            llvm.inline_asm has_side_effects "exit;", "" : () -> ()
            %value = llvm.load %p invariant : !llvm.ptr<1> -> i32
            %wanted = llvm.load volatile %flag : !llvm.ptr<1> -> i32
            %differs = arith.cmpi ne, %value, %wanted : i32
            scf.condition(%differs)
          } do { scf.yield }
          gpu.return
        } }"#;
    let first_load = |text: &str| {
        let code = compiled(0, &Source::new("k.mlir", text), "sm_90", Emit::Assembly);
        code.text().find("ld.global").unwrap().cmp(&code.text().find("$L").unwrap())
    };
    assert!(first_load(text).is_gt());
    assert!(first_load(&text.replace("llvm.inline_asm", "//")).is_lt());
}

/// Its register would have anything above the byte, which would spoil the byte that is put there.
#[test]
fn no_jump_passes_an_undefined_byte() {
    let text = "gpu.module @m { gpu.func @k(%p: !llvm.ptr, %c: i1) kernel {
          %nothing = llvm.mlir.undef : i8
          cf.cond_br %c, ^load, ^store(%nothing : i8)
        ^load:
          %loaded = llvm.load %p : !llvm.ptr -> i8
          cf.br ^store(%loaded : i8)
        ^store(%byte: i8):
          %word = llvm.zext %byte : i8 to i32
          llvm.store %word, %p : i32, !llvm.ptr
          gpu.return
        } }";
    let ir = compiled(0, &Source::new("byte", text), "sm_90", Emit::KernelIr);
    assert!(ir.text().contains("break") && !ir.text().contains("undefined"), "{}", ir.text());
}

#[test]
fn a_product_follows_its_neighbour_on_either_side() {
    for (stepped, other) in [("%x", "%y"), ("%y", "%x")] {
        let text = format!(
            "gpu.module @m {{ gpu.func @k(%x: i64, %y: i64, %out: !llvm.ptr) kernel {{
               %one = llvm.mlir.constant(1 : i64) : i64
               %next = llvm.add {stepped}, %one : i64
               %first = llvm.mul %next, {other} : i64
               %second = llvm.mul %x, %y : i64
               llvm.store volatile %first, %out : i64, !llvm.ptr
               llvm.store volatile %second, %out : i64, !llvm.ptr
               gpu.return
             }} }}"
        );
        let exported = compiled(0, &Source::new("products", text), "gfx942", Emit::Exported(STAGES));
        let mut out = [0i64];
        let options = RunOptions::new().target("gfx942".parse().unwrap());
        lowtide::run(
            &exported,
            &Launch::new("k"),
            &mut [5.into(), 7.into(), out[..].as_mut().into()],
            &options,
        )
        .unwrap();
        assert_eq!(out, [35]);
    }
}
