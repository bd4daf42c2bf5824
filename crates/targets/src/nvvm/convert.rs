//! Conversions between floats, of which the narrow ones come packed in integers.

use lowtide_ir::def::*;
use lowtide_ir::number::FloatFormat::{self, F4E2M1FN, F6E2M3FN, F6E3M2FN, F8E4M3FN, F8E5M2, F8E8M0FNU};
use lowtide_ir::{Context, Op, Result, Type};

use super::operands::*;
use super::without_sm_107;
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, Intrinsic, selected};

enums! {
    Rounding = Spelling::Bracketed("nvvm.fp_rnd_mode") => {
        None "none", Nearest "rn", Down "rm", Up "rp", Zero "rz", NearestAway "rna", Stochastic "rs",
    }
    Saturation = Spelling::Bracketed("nvvm.sat_mode") => { None "none", Finite "satfinite", Unit "sat" }
}

fn is_vector(cx: &Context, ty: Type, lanes: i64, element: Type) -> bool {
    ty == cx.vector_type(&[lanes], element)
}

pub(super) const TWO_BYTES: Constraint =
    Is("i16 or vector<2xi8>", |cx, ty| ty == Type::I16 || is_vector(cx, ty, 2, Type::I8));
pub(super) const I8X2: Constraint = Built(|cx| cx.vector_type(&[2], Type::I8));
const I8X4: Constraint = Built(|cx| cx.vector_type(&[4], Type::I8));
pub(super) const F16X2: Constraint = Built(|cx| cx.vector_type(&[2], Type::F16));
pub(super) const BF16X2: Constraint = Built(|cx| cx.vector_type(&[2], Type::BF16));
const F32X4: Constraint = Built(|cx| cx.vector_type(&[4], Type::F32));

const fn giving(ty: Constraint) -> [ValueDef; 1] {
    [ValueDef::one("result", ty)]
}
const GIVES_BF16X2: &[ValueDef] = &giving(BF16X2);
pub(super) const GIVES_I8: &[ValueDef] = &giving(I8);
const GIVES_I16: &[ValueDef] = &giving(I16);
const TAKES_I8: &[ValueDef] = &[ValueDef::one("input", I8)];

/// The name starts with the kind of the input, if that is not the small format.
const fn packing(input: &'static str) -> Intrinsic {
    selected(select_small).named(input).also_needs(needs_of_small)
}

/// Between `bf16` and bytes, LLVM 22 has only the format of scales.
const fn scales(input: &'static str) -> Intrinsic {
    packing(input)
        .also_needs(|_| Features::ANY_100A)
        .partly_after_llvm_22(|op| small_format(op) != Some(F8E8M0FNU))
}

pub(super) const SCALED_WIDENING: Later =
    Later::Syntax("{input} scale_factor = {scale}{attrs} : {type input}({format}) -> {type result}");

const TO_HALVES: Intrinsic = selected(select_rounded).needs(Features::SM_80).also_needs(needs_of_rounded);

ops! {
    ToTf32 = "nvvm.convert.float.to.tf32" {
        operands { input: One(F32) }
        props { rounding "rnd": Defaulted(Rounding), saturation "sat": Defaulted(Saturation), relu: Defaulted(Relu) }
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
        props { rounding "rnd": Defaulted(Rounding), saturation "sat": Defaulted(Saturation), relu: Defaulted(Relu), pzo: Implied(PositiveZero) }
        results { result: One(F16X2) }
        syntax: "{high}, {low}{if random}, {random}{end}{attrs} : {type result}",
        effects: PURE,
        verify: verify_halves,
        later_props: &[pzo],
        later: &[Later::Syntax("{high}, {low} random_bits = {random}{attrs} : {type result}")],
    }

    PairToF8 = "nvvm.convert.f32x2.to.f8x2" {
        operands { high: One(F32), low: One(F32) }
        props {
            rounding "rnd": Defaulted(Rounding), saturation "sat": Defaulted(Saturation), relu: Defaulted(Relu),
            format "dstTy": One(TargetFormat), pzo: Implied(PositiveZero),
        }
        results { result: One(TWO_BYTES) }
        syntax: "{high}, {low}{attrs} : {type result}({format})",
        verify: verify_pair_to_f8,
        row: &packing("llvm.nvvm.ff.to."),
        later_props: &[pzo],
    }

    PairToSmall: Intrinsic = [
        F32X2_TO_F6X2 = "nvvm.convert.f32x2.to.f6x2", packing("llvm.nvvm.ff.to."), verify: |op| narrows_to(op, SIX_BITS);
        F32X2_TO_F4X2 = "nvvm.convert.f32x2.to.f4x2", packing("llvm.nvvm.ff.to."), verify: |op| narrows_to(op, FOUR_BITS), results: GIVES_I8;
    ] {
        operands { high: One(F32), low: One(F32) }
        props { relu: Defaulted(Relu), format "dstTy": One(TargetFormat), rounding "rnd": Implied(Rounding, Rounding::Nearest), pzo: Implied(PositiveZero) }
        results { result: One(TWO_BYTES) }
        syntax: "{high}, {low}{attrs} : {type result}({format})",
        later_props: &[rounding, pzo],
    }

    /// Four floats, rounded with random bits.
    QuadToSmall: Intrinsic = [
        F32X4_TO_F8X4 = "nvvm.convert.f32x4.to.f8x4", packing("llvm.nvvm.f32x4.to."), verify: |op| has_format(op, EIGHT_BITS);
        F32X4_TO_F6X4 = "nvvm.convert.f32x4.to.f6x4", packing("llvm.nvvm.f32x4.to."), verify: |op| has_format(op, SIX_BITS);
        F32X4_TO_F4X4 = "nvvm.convert.f32x4.to.f4x4", packing("llvm.nvvm.f32x4.to."), verify: |op| has_format(op, FOUR_BITS), results: GIVES_I16;
    ] {
        operands { input: One(F32X4), random: One(I32) }
        props { relu: Defaulted(Relu), format "dstTy": One(TargetFormat) }
        results { result: One(I8X4) }
        syntax: "{input}, {random}{attrs} : {type input} -> {type result}({format})",
        effects: PURE,
    }

    HalvesToF8 = "nvvm.convert.f16x2.to.f8x2" {
        operands { input: One(F16X2) }
        props { relu: Defaulted(Relu), format "dstTy": One(TargetFormat), rounding "rnd": Implied(Rounding, Rounding::Nearest), pzo: Implied(PositiveZero) }
        results { result: One(TWO_BYTES) }
        syntax: "{input}{attrs} : {type input} -> {type result}({format})",
        verify: |op| narrows_to(op, EIGHT_BITS),
        row: &packing("llvm.nvvm.f16x2.to."),
        later_props: &[rounding, pzo],
    }

    HalvesToScales = "nvvm.convert.bf16x2.to.f8x2" {
        operands { input: One(BF16X2) }
        props {
            rounding "rnd": Defaulted(Rounding), saturation "sat": Defaulted(Saturation), format "dstTy": One(TargetFormat),
            relu: Implied(Relu), pzo: Implied(PositiveZero),
        }
        results { result: One(TWO_BYTES) }
        syntax: "{input}{attrs} : {type input} -> {type result}({format})",
        verify: verify_pair_to_f8,
        row: &scales("llvm.nvvm.bf16x2.to."),
        later_props: &[relu, pzo],
    }

    SmallToHalves: Intrinsic = [
        F8X2_TO_F16X2 = "nvvm.convert.f8x2.to.f16x2", packing("llvm.nvvm."), verify: |op| has_format(op, EIGHT_BITS);
        F6X2_TO_F16X2 = "nvvm.convert.f6x2.to.f16x2", packing("llvm.nvvm."), verify: |op| has_format(op, SIX_BITS);
        F4X2_TO_F16X2 = "nvvm.convert.f4x2.to.f16x2", packing("llvm.nvvm."), verify: |op| has_format(op, FOUR_BITS), operands: TAKES_I8;
    ] {
        operands { input: One(I8X2) }
        props { relu: Defaulted(Relu), format "srcType": One(SourceFormat) }
        results { result: One(F16X2) }
        syntax: "{input}{attrs} : {type input}({format}) -> {type result}",
    }

    ScalesToHalves = "nvvm.convert.f8x2.to.bf16x2" {
        operands { input: One(I8X2), scale: Maybe(I16) }
        props { format "srcType": One(SourceFormat), saturation "sat": Implied(Saturation), relu: Implied(Relu) }
        results { result: One(BF16X2) }
        syntax: "{input}{if scale}, {scale}{end}{attrs} : {type input}({format}) -> {type result}",
        verify: verify_from_f8,
        row: &scales("llvm.nvvm."),
        later_props: &[saturation, relu],
        later: &[SCALED_WIDENING],
    }
}

pub(super) const EIGHT_BITS: &[FloatFormat] = &[F8E4M3FN, F8E5M2];
pub(super) const SIX_BITS: &[FloatFormat] = &[F6E2M3FN, F6E3M2FN];
pub(super) const FOUR_BITS: &[FloatFormat] = &[F4E2M1FN];

fn rounding(op: Op<'_>) -> Rounding {
    enum_prop::<Rounding>(op)
}

fn saturates(op: Op<'_>) -> bool {
    enum_prop::<Saturation>(op) == Saturation::Finite
}

fn has_relu(op: Op<'_>) -> bool {
    is_set::<Relu>(op)
}

fn small_format(op: Op<'_>) -> Option<FloatFormat> {
    op.prop_of::<TargetFormat>().or(op.prop_of::<SourceFormat>())?.float_format(op.cx)
}

pub(super) fn has_format(op: Op<'_>, allowed: &[FloatFormat]) -> Result<()> {
    let names: Vec<_> = allowed.iter().map(|format| format.name()).collect();
    ensure!(
        small_format(op).is_some_and(|format| allowed.contains(&format)),
        op,
        "only converts {}",
        names.join(" and ")
    );
    Ok(())
}

pub(super) fn rounds_as(op: Op<'_>, allowed: &[Rounding]) -> Result<()> {
    let words: Vec<_> = allowed.iter().map(|rounding| rounding.word()).collect();
    ensure!(allowed.contains(&rounding(op)), op, "needs one of the rounding modes {}", words.join(", "));
    Ok(())
}

pub(super) fn verify_saturation(op: Op<'_>) -> Result<()> {
    ensure!(enum_prop::<Saturation>(op) != Saturation::Unit, op, "can only have the saturation satfinite");
    Ok(())
}

/// For an op that rounds to nearest unless it says otherwise.
pub(super) fn narrows_to(op: Op<'_>, formats: &[FloatFormat]) -> Result<()> {
    has_format(op, formats)?;
    op.attr_of::<Rounding>().map_or(Ok(()), |_| rounds_as(op, &[Rounding::Nearest, Rounding::Zero]))
}

fn verify_from_f8(op: ScalesToHalves<'_>) -> Result<()> {
    let is_plain = !op.relu() && !saturates(*op) && op.scale().is_none();
    ensure!(
        is_plain || small_format(*op) != Some(F8E8M0FNU),
        op,
        "cannot have 'relu', 'sat' or a scale on f8E8M0FNU"
    );
    has_format(*op, &[F8E4M3FN, F8E5M2, F8E8M0FNU]).and(verify_saturation(*op))
}

fn verify_tf32(op: ToTf32<'_>) -> Result<()> {
    verify_saturation(*op)?;
    ensure!(
        !op.relu() || op.rounding() != Rounding::NearestAway,
        op,
        "cannot have 'relu' with the rounding mode rna"
    );
    rounds_as(*op, &[Rounding::Nearest, Rounding::Zero, Rounding::NearestAway])
}

fn verify_halves(op: ToHalves<'_>) -> Result<()> {
    verify_saturation(*op)?;
    ensure!(!op.pzo() || op.random().is_none(), op, "cannot have 'pzo' with random bits");
    rounds_as(*op, &[Rounding::Nearest, Rounding::Zero, Rounding::Stochastic])?;
    ensure!(
        (op.rounding() == Rounding::Stochastic) == op.random().is_some(),
        op,
        "takes random bits for the mode rs, and only then"
    );
    Ok(())
}

fn verify_to_scales(op: Op<'_>) -> Result<()> {
    verify_saturation(op)?;
    ensure!(
        !has_relu(op) && !is_set::<PositiveZero>(op),
        op,
        "cannot have 'relu' or 'pzo' on a format with no sign"
    );
    has_format(op, &[F8E8M0FNU]).and(rounds_as(op, &[Rounding::Zero, Rounding::Up]))
}

fn verify_pair_to_f8(op: Op<'_>) -> Result<()> {
    if small_format(op) == Some(F8E8M0FNU) {
        return verify_to_scales(op);
    }
    has_format(op, EIGHT_BITS).and(rounds_as(op, &[Rounding::Nearest, Rounding::Zero]))?;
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

fn without_later_modes(op: Op<'_>) -> Result<()> {
    let is_small = small_format(op).is_some_and(|format| format != F8E8M0FNU);
    without_sm_107(op, is_small && rounding(op) == Rounding::Zero, "the rounding mode rz")?;
    without_sm_107(op, is_set::<PositiveZero>(op), "'pzo'")
}

/// PTX's name for a format, such as `e4m3`.
fn ptx_name(format: FloatFormat) -> String {
    if format == F8E8M0FNU { "ue8m0".into() } else { format.name()[2..6].to_lowercase() }
}

/// The `cvt` of a pair that LLVM 22 has no intrinsic for. With no small format, the bytes are in fixed point.
pub fn conversion_instruction(op: Op<'_>) -> Result<String> {
    without_later_modes(op)?;
    let cx = op.cx;
    let small = small_format(op).map_or("s2f6".into(), ptx_name) + "x2";
    let (from, to) = op.cast_types();
    let widens = to.element(cx) == Type::BF16;
    let is_scaled = op.operands().types().skip(1).any(|ty| ty == Type::I16);
    let modifiers = [
        (has_relu(op), ".relu"),
        (saturates(op) || !widens, ".satfinite"),
        (is_scaled, ".scaled::n2::ue8m0"),
    ];
    let modifiers: String =
        modifiers.iter().filter(|modifier| modifier.0).map(|modifier| modifier.1).collect();
    let wide = super::float_suffix(cx, if widens { to } else { from });
    Ok(if widens {
        format!("cvt.rn{modifiers}.{wide}.{small}")
    } else {
        format!("cvt.rn{modifiers}.{small}.{wide}")
    })
}

fn select_rounded<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    without_later_modes(op)?;
    call.suffixes(&[(true, rounding(op).word()), (has_relu(op), "relu"), (saturates(op), "satfinite")]);
    Ok(())
}

fn select_small<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let Some(format) = small_format(op) else { bail!(op, "needs a float format") };
    let is_scale = format == F8E8M0FNU;
    let is_quad = op.is::<QuadToSmall>();
    without_later_modes(op)?;
    let name = ptx_name(format);
    call.name.extend([name.as_str(), if is_quad { "x4" } else { "x2" }]);
    if op.def().slot_of::<SourceFormat>().is_some() {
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
