//! Conversions between floats, of which the narrow ones come packed in integers.

use lowtide_ir::def::*;
use lowtide_ir::number::FloatFormat::{self, F4E2M1FN, F6E2M3FN, F6E3M2FN, F8E4M3FN, F8E5M2, F8E8M0FNU};
use lowtide_ir::{Context, Op, Result, Type};

use super::operands::enum_prop;
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, Intrinsic, selected};

enums! {
    Rounding = Spelling::Bracketed("nvvm.fp_rnd_mode") => {
        None "none", Nearest "rn", Down "rm", Up "rp", Zero "rz", NearestAway "rna", Stochastic "rs",
    }
    Saturation = Spelling::Bracketed("nvvm.sat_mode") => { None "none", Finite "satfinite" }
}

fn is_vector(cx: &Context, ty: Type, lanes: i64, element: Type) -> bool {
    ty == cx.vector_type(&[lanes], element)
}

const TWO_BYTES: Constraint =
    Is("i16 or vector<2xi8>", |cx, ty| ty == Type::I16 || is_vector(cx, ty, 2, Type::I8));
const I8X2: Constraint = Built(|cx| cx.vector_type(&[2], Type::I8));
const I8X4: Constraint = Built(|cx| cx.vector_type(&[4], Type::I8));
const F16X2: Constraint = Built(|cx| cx.vector_type(&[2], Type::F16));
const BF16X2: Constraint = Built(|cx| cx.vector_type(&[2], Type::BF16));
const F32X4: Constraint = Built(|cx| cx.vector_type(&[4], Type::F32));

const fn giving(ty: Constraint) -> [ValueDef; 1] {
    [ValueDef::one("result", ty)]
}
const GIVES_BF16X2: &[ValueDef] = &giving(BF16X2);
const GIVES_I8: &[ValueDef] = &giving(I8);
const GIVES_I16: &[ValueDef] = &giving(I16);
const TAKES_I8: &[ValueDef] = &[ValueDef::one("input", I8)];

/// The name starts with the kind of the input, if that is not the small format.
const fn packing(input: &'static str) -> Intrinsic {
    selected(select_small).named(input).also_needs(needs_of_small)
}

const TO_HALVES: Intrinsic = selected(select_rounded).needs(Features::SM_80).also_needs(needs_of_rounded);

ops! {
    ToTf32 = "nvvm.convert.float.to.tf32" {
        operands { input: One(F32) }
        props { rounding "rnd": Defaulted(Rounding), saturation "sat": Defaulted(Saturation), relu: Defaulted(Bool) }
        results { result: One(I32) }
        syntax: "{input}{attrs}",
        verify: verify_tf32,
        row: &selected(select_rounded).named("llvm.nvvm.f2tf32").also_needs(|op| match (ToTf32(op).rounding(), ToTf32(op).saturation()) {
            (Rounding::NearestAway, Saturation::None) => Features::SM_80,
            (Rounding::NearestAway, _) => Features::SM_80 | Features::PTX_81,
            (_, Saturation::None) => Features::SM_90,
            _ => Features::SM_100,
        }),
    }

    ToHalves: Intrinsic = [
        F32X2_TO_F16X2 = "nvvm.convert.f32x2.to.f16x2", TO_HALVES.named("llvm.nvvm.ff2f16x2");
        F32X2_TO_BF16X2 = "nvvm.convert.f32x2.to.bf16x2", TO_HALVES.named("llvm.nvvm.ff2bf16x2"), results: GIVES_BF16X2;
    ] {
        operands { high: One(F32), low: One(F32), random: Maybe(I32) }
        props { rounding "rnd": Defaulted(Rounding), saturation "sat": Defaulted(Saturation), relu: Defaulted(Bool) }
        results { result: One(F16X2) }
        syntax: "{high}, {low}{if random}, {random}{end}{attrs} : {type result}",
        effects: PURE,
        verify: verify_halves,
    }

    PairToF8 = "nvvm.convert.f32x2.to.f8x2" {
        operands { high: One(F32), low: One(F32) }
        props { rounding "rnd": Defaulted(Rounding), saturation "sat": Defaulted(Saturation), relu: Defaulted(Bool), format "dstTy": One(AnyType) }
        results { result: One(TWO_BYTES) }
        syntax: "{high}, {low}{attrs} : {type result}({format})",
        verify: verify_pair_to_f8,
        row: &packing("llvm.nvvm.ff.to."),
    }

    PairToSmall: Intrinsic = [
        F32X2_TO_F6X2 = "nvvm.convert.f32x2.to.f6x2", packing("llvm.nvvm.ff.to."), verify: |op| has_format(op, SIX_BITS);
        F32X2_TO_F4X2 = "nvvm.convert.f32x2.to.f4x2", packing("llvm.nvvm.ff.to."), verify: |op| has_format(op, FOUR_BITS), results: GIVES_I8;
    ] {
        operands { high: One(F32), low: One(F32) }
        props { relu: Defaulted(Bool), format "dstTy": One(AnyType) }
        results { result: One(TWO_BYTES) }
        syntax: "{high}, {low}{attrs} : {type result}({format})",
    }

    /// Four floats, rounded with random bits.
    QuadToSmall: Intrinsic = [
        F32X4_TO_F8X4 = "nvvm.convert.f32x4.to.f8x4", packing("llvm.nvvm.f32x4.to."), verify: |op| has_format(op, EIGHT_BITS);
        F32X4_TO_F6X4 = "nvvm.convert.f32x4.to.f6x4", packing("llvm.nvvm.f32x4.to."), verify: |op| has_format(op, SIX_BITS);
        F32X4_TO_F4X4 = "nvvm.convert.f32x4.to.f4x4", packing("llvm.nvvm.f32x4.to."), verify: |op| has_format(op, FOUR_BITS), results: GIVES_I16;
    ] {
        operands { input: One(F32X4), random: One(I32) }
        props { relu: Defaulted(Bool), format "dstTy": One(AnyType) }
        results { result: One(I8X4) }
        syntax: "{input}, {random}{attrs} : {type input} -> {type result}({format})",
        effects: PURE,
    }

    HalvesToF8 = "nvvm.convert.f16x2.to.f8x2" {
        operands { input: One(F16X2) }
        props { relu: Defaulted(Bool), format "dstTy": One(AnyType) }
        results { result: One(TWO_BYTES) }
        syntax: "{input}{attrs} : {type input} -> {type result}({format})",
        verify: |op| has_format(op, EIGHT_BITS),
        row: &packing("llvm.nvvm.f16x2.to."),
    }

    HalvesToScales = "nvvm.convert.bf16x2.to.f8x2" {
        operands { input: One(BF16X2) }
        props { rounding "rnd": Defaulted(Rounding), saturation "sat": Defaulted(Saturation), format "dstTy": One(AnyType) }
        results { result: One(TWO_BYTES) }
        syntax: "{input}{attrs} : {type input} -> {type result}({format})",
        verify: verify_to_scales,
        row: &packing("llvm.nvvm.bf16x2.to."),
    }

    SmallToHalves: Intrinsic = [
        F8X2_TO_F16X2 = "nvvm.convert.f8x2.to.f16x2", packing("llvm.nvvm."), verify: |op| has_format(op, EIGHT_BITS);
        F6X2_TO_F16X2 = "nvvm.convert.f6x2.to.f16x2", packing("llvm.nvvm."), verify: |op| has_format(op, SIX_BITS);
        F4X2_TO_F16X2 = "nvvm.convert.f4x2.to.f16x2", packing("llvm.nvvm."), verify: |op| has_format(op, FOUR_BITS), operands: TAKES_I8;
    ] {
        operands { input: One(I8X2) }
        props { relu: Defaulted(Bool), format "srcType": One(AnyType) }
        results { result: One(F16X2) }
        syntax: "{input}{attrs} : {type input}({format}) -> {type result}",
    }

    ScalesToHalves = "nvvm.convert.f8x2.to.bf16x2" {
        operands { input: One(I8X2) }
        props { format "srcType": One(AnyType) }
        results { result: One(BF16X2) }
        syntax: "{input}{attrs} : {type input}({format}) -> {type result}",
        verify: |op| has_format(op, &[F8E8M0FNU]),
        row: &packing("llvm.nvvm."),
    }
}

const EIGHT_BITS: &[FloatFormat] = &[F8E4M3FN, F8E5M2];
const SIX_BITS: &[FloatFormat] = &[F6E2M3FN, F6E3M2FN];
const FOUR_BITS: &[FloatFormat] = &[F4E2M1FN];

fn rounding(op: Op<'_>) -> Rounding {
    enum_prop::<Rounding>(op, "rnd")
}

fn saturates(op: Op<'_>) -> bool {
    enum_prop::<Saturation>(op, "sat") == Saturation::Finite
}

fn has_relu(op: Op<'_>) -> bool {
    op.prop_labelled("relu").and_then(|relu| relu.as_bool()) == Some(true)
}

fn small_format(op: Op<'_>) -> Option<FloatFormat> {
    op.prop_labelled("dstTy").or(op.prop_labelled("srcType"))?.as_type(op.cx)?.float_format(op.cx)
}

fn has_format(op: Op<'_>, allowed: &[FloatFormat]) -> Result<()> {
    let names: Vec<_> = allowed.iter().map(|format| format.name()).collect();
    ensure!(
        small_format(op).is_some_and(|format| allowed.contains(&format)),
        op,
        "only converts {}",
        names.join(" and ")
    );
    Ok(())
}

fn rounds_as(op: Op<'_>, allowed: &[Rounding]) -> Result<()> {
    let words: Vec<_> = allowed.iter().map(|rounding| rounding.word()).collect();
    ensure!(allowed.contains(&rounding(op)), op, "needs one of the rounding modes {}", words.join(", "));
    Ok(())
}

fn verify_tf32(op: ToTf32<'_>) -> Result<()> {
    ensure!(
        !op.relu() || op.rounding() != Rounding::NearestAway,
        op,
        "cannot have 'relu' with the rounding mode rna"
    );
    rounds_as(*op, &[Rounding::Nearest, Rounding::Zero, Rounding::NearestAway])
}

fn verify_halves(op: ToHalves<'_>) -> Result<()> {
    rounds_as(*op, &[Rounding::Nearest, Rounding::Zero, Rounding::Stochastic])?;
    ensure!(
        (op.rounding() == Rounding::Stochastic) == op.random().is_some(),
        op,
        "takes random bits for the mode rs, and only then"
    );
    Ok(())
}

fn verify_to_scales(op: Op<'_>) -> Result<()> {
    ensure!(!has_relu(op), op, "cannot have 'relu' on a format with no sign");
    has_format(op, &[F8E8M0FNU]).and(rounds_as(op, &[Rounding::Zero, Rounding::Up]))
}

fn verify_pair_to_f8(op: Op<'_>) -> Result<()> {
    if small_format(op) == Some(F8E8M0FNU) {
        return verify_to_scales(op);
    }
    has_format(op, EIGHT_BITS).and(rounds_as(op, &[Rounding::Nearest]))?;
    ensure!(saturates(op), op, "needs the saturation satfinite");
    Ok(())
}

fn needs_of_rounded(op: Op<'_>) -> Features {
    match rounding(op) {
        Rounding::Stochastic => Features::SM_100A | Features::PTX_87,
        _ if saturates(op) => Features::PTX_81,
        _ => Features::empty(),
    }
}

fn needs_of_small(op: Op<'_>) -> Features {
    match small_format(op) {
        _ if op.is::<QuadToSmall>() => Features::SM_100A | Features::PTX_87,
        Some(F8E4M3FN | F8E5M2) => Features::SM_89 | Features::PTX_81,
        _ => Features::ANY_100A,
    }
}

fn select_rounded<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    call.suffixes(&[(true, rounding(op).word()), (has_relu(op), "relu"), (saturates(op), "satfinite")]);
    Ok(())
}

fn select_small<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let Some(format) = small_format(op) else { bail!(op, "needs a float format") };
    let (is_scale, is_quad) = (format == F8E8M0FNU, op.is::<QuadToSmall>());
    let name = if is_scale { "ue8m0".into() } else { format.name()[2..6].to_lowercase() };
    call.name.extend([name.as_str(), if is_quad { "x4" } else { "x2" }]);
    if op.def().prop_index("srcType").is_some() {
        call.arguments[0] = Argument::Cast(op.operands().at(0), Type::I16);
        call.suffixes(&[(is_scale, "to.bf16x2"), (!is_scale, "to.f16x2.rn"), (has_relu(op), "relu")]);
        return Ok(());
    }
    if !is_quad {
        call.result = Some(Type::I16);
    }
    let rounding = if is_scale {
        rounding(op).word()
    } else if is_quad {
        "rs"
    } else {
        "rn"
    };
    // The 8-bit pairs always saturate, and their names do not say so.
    let says_saturation = if is_scale { saturates(op) } else { is_quad || format.width() < 8 };
    call.suffixes(&[(true, rounding), (has_relu(op), "relu"), (says_saturation, "satfinite")]);
    Ok(())
}
