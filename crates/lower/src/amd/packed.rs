//! The amdgpu conversions of floats of 8 bits or fewer.

use lowtide_ir::{Attr, Op, Result, Slot, Type, Value, ValueId, ensure};
use lowtide_targets::chips::Features;
use lowtide_targets::{amdgpu, rocdl};

use super::instructions::{Table, element_on_chip, fit_operands, require, select};
use super::packed_tables::*;
use crate::Lowering;

/// Emits the conversion from the op's first operand to its result. Its one property is `selector`.
fn convert(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    table: &Table<Ends>,
    operands: &[ValueId],
    selector: i64,
) -> Result<ValueId> {
    require(op, out, Features::FP8)?;
    let ends =
        [element_on_chip(op, out, op.operands().at(0))?, element_on_chip(op, out, op.results().at(0))?];
    let cx = op.cx;
    let def = select(op, out, table, ends)?;
    let is_half = (def.props[0].kind.accepts)(cx, Attr::TRUE);
    let count = if is_half { 2 } else { 4 };
    ensure!(
        selector < count || op.is::<amdgpu::WidenMatrix>(),
        op,
        "has the index {selector}, but a word has only {count} such parts"
    );
    let operands = fit_operands(out, def, operands);
    let ty = out.convert_type(op.results().at(0).ty())?;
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
    let source = out.value(op.source());
    convert(*op, out, if op.result().ty() == Type::F32 { WIDEN } else { WIDEN_PAIR }, &[source], op.index())
}

pub fn narrow_pair(op: amdgpu::NarrowPair<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let operands = [Some(op.first()), op.second(), op.existing()].map(|operand| or_zero(out, operand));
    convert(*op, out, NARROW_PAIR, &operands, op.index())
}

pub fn narrow_at_random(op: amdgpu::NarrowAtRandom<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let operands = [Some(op.source()), Some(op.seed()), op.existing()].map(|operand| or_zero(out, operand));
    convert(*op, out, NARROW_AT_RANDOM, &operands, op.index())
}

pub fn widen_scaled(op: amdgpu::WidenScaled<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let operands = out.values(op.operands());
    convert(*op, out, WIDEN_SCALED, &operands, op.index())
}

pub fn narrow_scaled(op: amdgpu::NarrowScaled<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let wide = op.source().ty().element(op.cx);
    let existing = or_zero(out, op.existing());
    let source = out.value(op.source());
    let scale = out.value(op.scale());
    let operands = match (wide, op.source().ty().shape(cx)) {
        (Type::F32, [2]) => vec![existing, out.lane(source, 0), out.lane(source, 1), scale],
        (Type::F32, _) => vec![existing, source, or_zero(out, None), scale],
        _ => vec![existing, source, scale],
    };
    convert(*op, out, NARROW_SCALED, &operands, op.index())
}

pub fn widen_matrix(op: amdgpu::WidenMatrix<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let is_bytes = op.source().ty().element(op.cx).bit_width(op.cx) == Some(8);
    // From the lowest bit: whether blocks are small, which bytes hold the scales, and which half of the wave.
    let (bytes, byte_bits) = if is_bytes { (op.first_byte(), 2) } else { (op.first_byte().min(1), 1) };
    let selector = i64::from(op.block() == 16) | bytes << 1 | (op.first_lane() / 16) << (1 + byte_bits);
    let operands = out.values(op.operands());
    convert(*op, out, WIDEN_MATRIX, &operands, selector)
}
