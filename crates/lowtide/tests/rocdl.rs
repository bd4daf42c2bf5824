//! Makes a sample of every rocdl op from its row, and has LLVM and upstream check the rows.

mod common;

use std::fmt::Write as _;

use common::*;
use lowtide::{Backend, CompileOptions, Source};
use lowtide_ir::OpDef;
use lowtide_ir::def::{Arity, Presence};
use lowtide_syntax::Registry;
use lowtide_targets::chips::{Chip, Features};
use lowtide_targets::intrinsic::Intrinsic;

/// All but the two that upstream has dropped.
fn ops() -> Vec<&'static OpDef> {
    let mut registry = Registry::default();
    lowtide_targets::register(&mut registry);
    registry.dialect("rocdl").unwrap().ops().filter(|def| !def.name.starts_with("rocdl.buffer.")).collect()
}

fn ops_of_upstream() -> impl Iterator<Item = &'static OpDef> {
    ops().into_iter().filter(|def| !def.is_new())
}

/// A type for the capital `letter` in the signature of a WMMA, as gfx12 lays its operands out.
fn wmma_type(name: &str, letter: &str) -> String {
    let parts: Vec<_> = name.split('.').rev().collect();
    let at = parts.iter().position(|part| part.contains("x16x")).unwrap();
    let factor = parts[0];
    let shape = parts[at];
    let sum = parts[at + 1];
    let depth = shape.rsplit('x').next().unwrap().parse::<u32>().unwrap();
    let is_sparse = name.contains("swmmac");
    let lanes = depth / if is_sparse && letter == "A" { 4 } else { 2 };
    let bfloat = if depth == if is_sparse { 32 } else { 16 } { "i16" } else { "bf16" };
    match (letter, factor, sum) {
        ("C", "f4", _) => "v16f32".into(),
        ("C", _, "bf16f32") => "v8f32".into(),
        ("C", _, "bf16") | ("D", ..) => format!("v8{bfloat}"),
        ("C", ..) => format!("v8{sum}"),
        ("B", "f4", _) => "v8i32".into(),
        (_, "bf16", _) => format!("v{lanes}{bfloat}"),
        (_, "f16" | "f32", _) => format!("v{lanes}{factor}"),
        (_, "iu4", _) if lanes == 8 => "i32".into(),
        (_, "iu4", _) => format!("v{}i32", lanes / 8),
        _ => format!("v{}i32", lanes / 4),
    }
}

/// A type of a signature in MLIR's spelling, with a choice made for each capital.
fn spell(name: &str, ty: &str) -> String {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let chosen = match ty {
        "{i32, i32}" => return "!llvm.struct<(i32, i32)>".into(),
        "A" | "B" | "C" | "D" if has(&["wmma", "swmmac"]) => &wmma_type(name, ty),
        "I" | "_" if has(&["swmmac"]) => "i32",
        "_" => "i64",
        "A" | "B" => "v8i32",
        "P" => "p1",
        "R" => "p8",
        "T" if has(&["tr16.b64"]) => "v4f16",
        "T" if has(&[".b64"]) => "v2i32",
        "T" if has(&[".b96"]) => "v3i32",
        "T" if has(&[".b128"]) => "v8f16",
        "T" if has(&["ballot"]) => "i64",
        "T" if has(&["smax", "umin", "cmpswap"]) => "i32",
        "T" => "f32",
        concrete => concrete,
    };
    match chosen.split_at(1) {
        ("p", "0") => "!llvm.ptr".into(),
        ("p", space) => format!("!llvm.ptr<{space}>"),
        ("v", rest) => {
            let (lanes, element) = rest.split_at(rest.find(char::is_alphabetic).unwrap());
            format!("vector<{lanes}x{element}>")
        }
        _ => chosen.into(),
    }
}

/// A function that has the op, in generic form. Its properties are set to something other than zero.
fn sample(def: &OpDef) -> String {
    let row = def.row::<Intrinsic>().copied().unwrap_or(lowtide_targets::intrinsic::call("()"));
    let mut arguments = vec![];
    let mut operands = vec![];
    let mut types = vec![];
    let mut props = vec![];
    for (number, parameter) in row.parameters().filter(|parameter| parameter.ty != "...").enumerate() {
        let ty = spell(def.name, parameter.ty);
        match parameter.source.map(|label| def.prop_index(label).map(|index| def.props[index])) {
            Some(Some(prop))
                if matches!(prop.presence, Presence::One) || (ty == "i1" && prop.label != "opsel") =>
            {
                props.push(format!("{} = 1 : {ty}", prop.label));
            }
            Some(_) => {}
            None if parameter.is_immediate => {
                operands
                    .push(if def.name.ends_with(".lds") && number == 2 { "%four" } else { "%zero" }.into());
                types.push(ty);
            }
            None => {
                arguments.push(format!("%a{number}: {ty}"));
                operands.push(format!("%a{number}"));
                types.push(ty);
            }
        }
    }
    let [arguments, operands, types, props] = [arguments, operands, types, props].map(|list| list.join(", "));
    let result = def
        .results
        .first()
        .filter(|result| result.arity == Arity::One)
        .map(|_| spell(def.name, row.signature.split('(').next().unwrap()));
    let (arrow, named, returned) = match &result {
        Some(ty) => (format!(" -> {ty}"), "%result = ", format!(" %result : {ty}")),
        None => Default::default(),
    };
    let props = if props.is_empty() { props } else { format!("<{{{props}}}>") };
    let mut text = format!("llvm.func @{}({arguments}){arrow} {{\n", def.name.replace('.', "_"));
    text += "%zero = llvm.mlir.constant(0 : i32) : i32\n%four = llvm.mlir.constant(4 : i32) : i32\n";
    let result = result.unwrap_or_default();
    writeln!(text, "{named}\"{}\"({operands}) {props} : ({types}) -> ({result})", def.name).unwrap();
    text + &format!("llvm.return{returned}\n}}\n")
}

fn ops_of(chip: &Chip) -> Vec<&'static OpDef> {
    let suits = |def: &&OpDef| {
        let needs = match def.name {
            name if name.contains("wmma") => Features::GFX12,
            name if name.ends_with("fadd") => Features::BUFFER_ADD_F32,
            name if name.ends_with("fmax") => Features::GFX10,
            _ => Features::AMD,
        };
        chip.has(needs | def.row::<Intrinsic>().map(|row| row.needs).unwrap_or_default())
    };
    ops().into_iter().filter(suits).collect()
}

/// A kernel that loads a sample's arguments, calls it, and stores its result.
fn kernel(def: &OpDef) -> String {
    let function = sample(def);
    let (name, rest) = function["llvm.func ".len()..].split_once('(').unwrap();
    let (arguments, result) = rest.lines().next().unwrap().trim_end_matches(" {").split_once(')').unwrap();
    let arguments: Vec<_> = arguments.split(", ").filter_map(|argument| argument.split_once(": ")).collect();
    let mut text = format!("llvm.func {name}_kernel(%p: !llvm.ptr<1>) attributes {{rocdl.kernel}} {{\n");
    for (argument, ty) in &arguments {
        writeln!(text, "{argument} = llvm.load volatile %p : !llvm.ptr<1> -> {ty}").unwrap();
    }
    let (values, types): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
    let call = format!("llvm.call {name}({}) : ({})", values.join(", "), types.join(", "));
    text += &match result.strip_prefix(" -> ") {
        Some(ty) => format!("%result = {call}{result}\nllvm.store %result, %p : {ty}, !llvm.ptr<1>"),
        None => format!("{call} -> ()"),
    };
    format!("{}{text}\nllvm.return\n}}\n", function.replacen("llvm.func", "llvm.func internal", 1))
}

/// What the names have of the ops that the native generator leaves to LLVM.
const LEFT_TO_LLVM: &[&str] = &[
    "smfmac",
    "swmmac",
    ".fp6",
    ".bf6",
    "scalef32.f16",
    "sr.pk.fp4",
    "fdot2.f16",
    "fdot2.bf16",
    "global.load.tr",
    "16.var",
    "s.buffer.load",
    "atomic.fmax",
    "barrier.leave",
    "isfirst",
    "get.barrier.state",
    "expcnt",
];
const NATIVE_CHIPS: [&str; 4] = ["gfx942", "gfx950", "gfx1100", "gfx1201"];

fn is_left_to_llvm(def: &OpDef) -> bool {
    LEFT_TO_LLVM.iter().any(|part| def.name.contains(part))
}

#[test]
fn the_native_generator_compiles_each_op_or_refuses_it_where_it_stands() {
    let mut faults = Vec::new();
    for name in NATIVE_CHIPS {
        let options = CompileOptions::new(name.parse().unwrap()).backend(Backend::Native);
        for def in ops_of(Chip::named(name).unwrap()) {
            let source = Source::new("k.mlir", format!("gpu.module @m {{\n{}}}", kernel(def)));
            let outcome = lowtide::compile(&source, &options);
            let line =
                outcome.as_ref().err().map(|error| error.diagnostics()[0].location().map(|at| at.line()));
            if line != is_left_to_llvm(def).then_some(Some(5)) {
                faults.push(format!(
                    "{name}, {}: {:?}",
                    def.name,
                    outcome.err().map(|error| error.to_string())
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs llvm-mc"]
fn the_native_assembly_of_each_op_gives_the_same_object() {
    for name in NATIVE_CHIPS {
        let covered = ops_of(Chip::named(name).unwrap()).into_iter().filter(|def| !is_left_to_llvm(def));
        assert_assembled_alike(
            &format!("gpu.module @m {{\n{}}}", covered.map(kernel).collect::<String>()),
            name,
        );
    }
}

#[test]
fn each_chip_compiles_the_ops_that_its_features_allow() {
    let mut compiled = std::collections::HashSet::new();
    for name in ["gfx900", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"]
    {
        let chip = Chip::named(name).unwrap();
        let allowed = ops_of(chip);
        let module =
            format!("gpu.module @all {{\n{}}}", allowed.iter().map(|def| sample(def)).collect::<String>());
        let assembly = run(LOWTIDE, &["compile", "--target", name, "--emit", "asm", "-o", "-"], &module);
        let assembly = assembly.unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(assembly.matches(",@function").count(), allowed.len(), "{name}");
        compiled.extend(allowed.iter().map(|def| def.name));
    }
    assert_eq!(compiled.len(), ops().len());
}

#[test]
#[ignore = "needs mlir-opt"]
fn every_op_is_printed_and_read_as_upstream_does() {
    assert_printed_as_upstream(&ops_of_upstream().map(sample).collect::<String>());
}

#[test]
#[ignore = "needs mlir-translate and opt"]
fn every_op_is_translated_as_upstream_does() {
    // Upstream turns `rocdl.exp` into a call that LLVM refuses.
    let module: String = ops_of_upstream().filter(|def| def.name != "rocdl.exp").map(sample).collect();
    assert_translated_as_upstream(&module, "verify,strip");
}
