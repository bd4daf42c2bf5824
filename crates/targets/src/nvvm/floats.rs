//! Float arithmetic with PTX's modifiers, and its approximate functions.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Op, Result, Type};

use super::convert::{Rounding, Saturation, rounds_as};
use super::operands::*;
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, Intrinsic, selected};

const SCALAR_OR_PAIR: Constraint = Is("f16, bf16, f32 or f64, or a vector of two", |cx, ty| {
    let is_pair = ty == cx.vector_type(&[2], ty.element(cx));
    [Type::F16, Type::BF16, Type::F32, Type::F64].contains(&if is_pair { ty.element(cx) } else { ty })
});
const SINGLE_OR_DOUBLE: Constraint = Is("f32 or f64", |_, ty| ty == Type::F32 || ty == Type::F64);
const EXPONENT: Constraint = Is("f32, vector<1xf32>, vector<2xf16> or vector<2xbf16>", |cx, ty| {
    let vectors = [(1, Type::F32), (2, Type::F16), (2, Type::BF16)];
    ty == Type::F32 || vectors.iter().any(|&(lanes, element)| ty == cx.vector_type(&[lanes], element))
});
const TAKES_SINGLE_OR_DOUBLE: &[ValueDef] = &[ValueDef::one("input", SINGLE_OR_DOUBLE)];
const TAKES_EXPONENT: &[ValueDef] = &[ValueDef::one("input", EXPONENT)];

const ROUNDED: Intrinsic = selected(select_rounded);
const ARITHMETIC: Intrinsic = ROUNDED.also_needs(needs).partly_after_llvm_22(lacks_intrinsic);
const APPROXIMATE: Intrinsic = selected(select_approximate);

ops! {
    FloatArithmetic: Intrinsic = [
        ADDF = "nvvm.addf", ARITHMETIC.named("llvm.nvvm.add");
        SUBF = "nvvm.subf", ARITHMETIC.named("llvm.nvvm.sub");
        MULF = "nvvm.mulf", ARITHMETIC.named("llvm.nvvm.mul");
    ] {
        operands { lhs: One(SCALAR_OR_PAIR), rhs: One(SameAs(lhs)) }
        props { rounding "rnd": Defaulted(Rounding), saturation "sat": Defaulted(Saturation), ftz: Defaulted(FlushToZero) }
        results { result: One(SameAs(lhs)) }
        syntax: "{lhs}, {rhs}{attrs} : {type lhs}",
        effects: PURE,
        verify: verify_modifiers,
        later: &[Later::New],
    }

    /// With `oob`, the NaN that a tensor copy fills in beyond its bounds gives zero.
    Fma = "nvvm.fma" {
        operands { a: One(SCALAR_OR_PAIR), b: One(SameAs(a)), c: One(SameAs(a)) }
        props {
            rounding "rnd": One(Rounding), saturation "sat": Defaulted(Saturation), ftz: Defaulted(FlushToZero),
            relu: Defaulted(Relu), oob: Defaulted(ZeroOutOfBounds),
        }
        results { result: One(SameAs(a)) }
        syntax: "{a}, {b}, {c}{attrs} : {type a}",
        effects: PURE,
        verify: verify_fma,
        row: &ARITHMETIC,
        later: &[Later::New],
    }

    /// `full` is an approximation that holds over the whole range.
    Divide = "nvvm.divf" {
        operands { lhs: One(SINGLE_OR_DOUBLE), rhs: One(SameAs(lhs)) }
        props { rounding "rnd": Defaulted(Rounding), ftz: Defaulted(FlushToZero), approx: Defaulted(Bool), full: Defaulted(Bool) }
        results { result: One(SameAs(lhs)) }
        syntax: "{lhs}, {rhs}{attrs} : {type lhs}",
        effects: PURE,
        verify: verify_divide,
        row: &selected(select_divide).named("llvm.nvvm.div"),
        later: &[Later::New],
    }

    SquareRoot = "nvvm.sqrt" {
        operands { input: One(SINGLE_OR_DOUBLE) }
        props { rounding "rnd": One(Rounding), ftz: Defaulted(FlushToZero) }
        results { result: One(SameAs(input)) }
        syntax: "{input}{attrs} : {type input}",
        effects: PURE,
        verify: |op| rounds_as(op, &DIRECTIONS[1..]).and(verify_modifiers(op)),
        row: &ROUNDED,
        later: &[Later::New],
    }

    Approximation: Intrinsic = [
        SIN = "nvvm.sin", APPROXIMATE;
        COS = "nvvm.cos", APPROXIMATE;
        LOG2 = "nvvm.log2", APPROXIMATE.named("llvm.nvvm.lg2");
        SQRT_APPROX = "nvvm.sqrt.approx", APPROXIMATE.named("llvm.nvvm.sqrt");
        RSQRT = "nvvm.rsqrt", APPROXIMATE, operands: TAKES_SINGLE_OR_DOUBLE;
        EX2 = "nvvm.ex2", selected(select_power).also_needs(needs_of_power), operands: TAKES_EXPONENT, verify: verify_power;
    ] {
        operands { input: One(F32) }
        props { ftz: Defaulted(FlushToZero) }
        results { result: One(SameAs(input)) }
        syntax: "{input}{attrs} : {type input}",
        effects: PURE,
        later: &[Later::New],
    }
}

const DIRECTIONS: &[Rounding] =
    &[Rounding::None, Rounding::Nearest, Rounding::Down, Rounding::Up, Rounding::Zero];

fn element(op: Op<'_>) -> Type {
    op.results().at(0).ty().element(op.cx)
}

fn is_half(op: Op<'_>) -> bool {
    matches!(element(op), Type::F16 | Type::BF16)
}

fn clamps(op: Op<'_>) -> bool {
    enum_prop::<Saturation>(op) == Saturation::Unit
}

/// The modifiers of an instruction, such as `rn.ftz.sat`. PTX and LLVM's names have them in the same order.
pub fn float_modifiers(op: Op<'_>) -> String {
    let rounding = match enum_prop(op) {
        Rounding::None => Rounding::Nearest,
        stated => stated,
    };
    let flags = [
        (is_set::<ZeroOutOfBounds>(op), "oob"),
        (is_set::<FlushToZero>(op), "ftz"),
        (is_set::<Relu>(op), "relu"),
    ];
    let flags = flags.into_iter().filter_map(|(is_set, word)| is_set.then_some(word));
    let words: Vec<_> =
        [rounding.word()].into_iter().chain(flags).chain(clamps(op).then_some("sat")).collect();
    words.join(".")
}

/// `f16`, or `bf16x2` for a pair.
pub fn float_suffix(cx: &Context, ty: Type) -> String {
    format!("{}{}", ty.element(cx).show(cx), if ty.is_vector(cx) { "x2" } else { "" })
}

fn lacks_intrinsic(op: Op<'_>) -> bool {
    if is_half(op) {
        return !op.is::<Fma>() || is_set::<ZeroOutOfBounds>(op);
    }
    op.results().at(0).ty().is_vector(op.cx) || *op.def() == SUBF || (*op.def() == MULF && clamps(op))
}

fn needs(op: Op<'_>) -> Features {
    match op.to::<Fma>() {
        Some(fma) if fma.oob() => Features::SM_90 | Features::PTX_81,
        Some(fma) if fma.relu() || element(op) == Type::BF16 => Features::SM_80,
        _ => Features::empty(),
    }
}

fn needs_of_power(op: Op<'_>) -> Features {
    match element(op) {
        Type::F16 => Features::SM_75,
        Type::BF16 => Features::SM_90,
        _ => Features::empty(),
    }
}

fn add_type(op: Op<'_>, call: &mut Call<'_>) {
    match op.results().at(0).ty() {
        Type::F32 => call.suffix("f"),
        Type::F64 => call.suffix("d"),
        ty => call.suffix(float_suffix(op.cx, ty)),
    }
}

fn select_rounded<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    call.suffix(float_modifiers(op));
    add_type(op, call);
    Ok(())
}

fn select_approximate<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    call.suffixes(&[(true, "approx"), (is_set::<FlushToZero>(op), "ftz")]);
    add_type(op, call);
    Ok(())
}

fn select_divide<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    if Divide(op).full() {
        call.suffixes(&[(true, "full"), (Divide(op).ftz(), "ftz")]);
        return Ok(());
    }
    if Divide(op).approx() { select_approximate(op, call) } else { select_rounded(op, call) }
}

fn select_power<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let input = Approximation(op).input();
    let ty = if is_half(op) { input.ty() } else { Type::F32 };
    if ty != input.ty() {
        call.arguments[0] = Argument::Cast(input, ty);
        call.result = Some(ty);
    }
    call.suffixes(&[(true, "approx"), (Approximation(op).ftz(), "ftz")]);
    call.overloads.push(ty);
    Ok(())
}

fn verify_modifiers(op: Op<'_>) -> Result<()> {
    rounds_as(op, if is_half(op) { &DIRECTIONS[..2] } else { DIRECTIONS })?;
    ensure!(enum_prop::<Saturation>(op) != Saturation::Finite, op, "cannot have the saturation satfinite");
    ensure!(
        matches!(element(op), Type::F16 | Type::F32) || !(clamps(op) || is_set::<FlushToZero>(op)),
        op,
        "cannot have 'ftz' or 'sat' on '{}'",
        element(op).show(op.cx)
    );
    Ok(())
}

fn verify_fma(op: Fma<'_>) -> Result<()> {
    rounds_as(*op, &DIRECTIONS[1..])?;
    ensure!(is_half(*op) || !(op.relu() || op.oob()), op, "can only have 'relu' or 'oob' on f16 and bf16");
    ensure!(!(op.relu() && clamps(*op)), op, "cannot have both 'relu' and 'sat'");
    ensure!(!op.oob() || !(op.ftz() || clamps(*op)), op, "cannot have 'oob' with 'ftz' or 'sat'");
    verify_modifiers(*op)
}

fn verify_divide(op: Divide<'_>) -> Result<()> {
    let is_rounded = op.rounding() != Rounding::None;
    let ways = [is_rounded, op.approx(), op.full()].into_iter().filter(|&way| way).count();
    ensure!(ways == 1, op, "needs just one of 'rnd', 'approx' and 'full'");
    ensure!(is_rounded || element(*op) == Type::F32, op, "can only approximate f32");
    verify_modifiers(*op)
}

fn verify_power(op: Approximation<'_>) -> Result<()> {
    ensure!(element(*op) != Type::F16 || !op.ftz(), op, "cannot have 'ftz' on f16");
    ensure!(element(*op) != Type::BF16 || op.ftz(), op, "needs 'ftz' on bf16");
    Ok(())
}
