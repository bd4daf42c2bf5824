//! The amdgpu conversions of floats of 8 bits or fewer.

use lowtide_ir::number::FloatFormat;
use lowtide_ir::{Attr, Context, Op, OpDef, Result, Slot, Type, Value, ValueId, View, bail, ensure};
use lowtide_targets::chips::Features;
use lowtide_targets::{amdgpu, rocdl};

use super::instructions::{chip, fit_operands, named, require};
use crate::Lowering;

/// What the instructions call a format. The 8-bit floats of gfx942 have no negative zero, unlike the later ones.
pub fn format_name(cx: &Context, ty: Type, follows_ocp: bool) -> Option<&'static str> {
    Some(match (ty.element(cx).float_format(cx)?, follows_ocp) {
        (FloatFormat::F8E4M3FN, true) | (FloatFormat::F8E4M3FNUZ, false) => "fp8",
        (FloatFormat::F8E5M2, true) | (FloatFormat::F8E5M2FNUZ, false) => "bf8",
        (FloatFormat::F6E2M3FN, true) => "fp6",
        (FloatFormat::F6E3M2FN, true) => "bf6",
        (FloatFormat::F4E2M1FN, true) => "fp4",
        _ => return None,
    })
}

/// The name of the format of `value`, which the chip must have.
pub fn format_on_chip(op: Op<'_>, out: &Lowering<'_>, value: Value<'_>) -> Result<&'static str> {
    require(op, out, Features::FP8)?;
    let chip = chip(op, out)?;
    match format_name(op.cx, value.ty(), chip.has(Features::GFX950) || chip.has(Features::GFX12)) {
        Some(name) => Ok(name),
        None => {
            bail!(op, "is not supported on {} for '{}'", chip.name, value.ty().element(op.cx).show(op.cx))
        }
    }
}

/// Emits the conversion called `name`, whose one property is `selector`.
fn convert(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    families: &[&[&'static OpDef]],
    name: &str,
    operands: &[ValueId],
    selector: i64,
) -> Result<ValueId> {
    let (cx, def) = (op.cx, named(op, out, families, name)?);
    let is_half = (def.props[0].kind.accepts)(cx, Attr::TRUE);
    let count = if is_half { 2 } else { 4 };
    ensure!(
        selector < count || op.is::<amdgpu::WidenMatrix>(),
        op,
        "has the index {selector}, but a word has only {count} such parts"
    );
    let (operands, ty) = (fit_operands(out, def, operands), out.convert_type(op.results().at(0).ty())?);
    let selector = cx.int(if is_half { Type::I1 } else { Type::I32 }, selector);
    let converted = out.op(def).operands(&operands).set_attr(Slot::Prop(0), Some(selector));
    let converted = converted.result(rocdl::result_type(cx, def).unwrap_or(ty));
    Ok(out.bitcast(converted, ty))
}

/// What the op leaves undefined is zero.
fn or_zero(out: &mut Lowering<'_>, value: Option<Value<'_>>) -> ValueId {
    match value {
        Some(value) => out.value(value),
        None => out.i32(0),
    }
}

pub fn widen(op: amdgpu::Widen<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let (format, source) = (format_on_chip(*op, out, op.source())?, out.value(op.source()));
    let name = format!("cvt.{}f32.{format}", if op.result().ty() == Type::F32 { "" } else { "pk." });
    convert(*op, out, &[rocdl::WidenByte::DEFS, rocdl::WidenHalf::DEFS], &name, &[source], op.index())
}

pub fn narrow_pair(op: amdgpu::NarrowPair<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let name = format!("cvt.pk.{}.f32", format_on_chip(*op, out, op.result())?);
    let operands = [Some(op.first()), op.second(), op.existing()].map(|operand| or_zero(out, operand));
    convert(*op, out, &[rocdl::NarrowPair::DEFS], &name, &operands, op.index())
}

pub fn narrow_at_random(op: amdgpu::NarrowAtRandom<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let name = format!("cvt.sr.{}.f32", format_on_chip(*op, out, op.result())?);
    let operands = [Some(op.source()), Some(op.seed()), op.existing()].map(|operand| or_zero(out, operand));
    convert(*op, out, &[rocdl::NarrowAtRandom::DEFS], &name, &operands, op.index())
}

pub fn widen_scaled(op: amdgpu::WidenScaled<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let (wide, operands) = (op.result().ty().element(op.cx).show(op.cx), out.values(op.operands()));
    let name = format!("cvt.scalef32.pk.{wide}.{}", format_on_chip(*op, out, op.source())?);
    convert(
        *op,
        out,
        &[rocdl::WidenScaledByte::DEFS, rocdl::WidenScaledHalf::DEFS],
        &name,
        &operands,
        op.index(),
    )
}

pub fn narrow_scaled(op: amdgpu::NarrowScaled<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let (cx, wide) = (op.cx, op.source().ty().element(op.cx));
    let name = format!("cvt.scalef32.pk.{}.{}", format_on_chip(*op, out, op.result())?, wide.show(cx));
    let (existing, source, scale) =
        (or_zero(out, op.existing()), out.value(op.source()), out.value(op.scale()));
    let operands = match (wide, op.source().ty().shape(cx)) {
        (Type::F32, [2]) => vec![existing, out.lane(source, 0), out.lane(source, 1), scale],
        (Type::F32, _) => vec![existing, source, or_zero(out, None), scale],
        _ => vec![existing, source, scale],
    };
    let families = [
        rocdl::NarrowIntoHalf::DEFS,
        rocdl::NarrowPairIntoHalf::DEFS,
        rocdl::NarrowIntoByte::DEFS,
        rocdl::NarrowPairIntoByte::DEFS,
    ];
    convert(*op, out, &families, &name, &operands, op.index())
}

pub fn widen_matrix(op: amdgpu::WidenMatrix<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let (cx, ty, format) = (op.cx, op.result().ty(), format_on_chip(*op, out, op.source())?);
    let name = format!("cvt.scale.pk{}.{}.{format}", ty.shape(cx)[0], ty.element(cx).show(cx));
    // From the lowest bit: whether blocks are small, which bytes hold the scales, and which half of the wave.
    let (bytes, byte_bits) =
        if format.ends_with('8') { (op.first_byte(), 2) } else { (op.first_byte().min(1), 1) };
    let selector = i64::from(op.block() == 16) | bytes << 1 | (op.first_lane() / 16) << (1 + byte_bits);
    let operands = out.values(op.operands());
    convert(*op, out, &[rocdl::WidenMatrix::DEFS], &name, &operands, selector)
}
