//! The sparse and the scaled MFMA, and WMMA, as the rocdl ops for their shapes and types.

use lowtide_ir::number::FloatFormat;
use lowtide_ir::{Op, Result, Type, Value, ValueId, ensure};
use lowtide_targets::chips::Features;
use lowtide_targets::{amdgpu, rocdl};

use super::instructions::{
    Element, Flags, as_words, chip, emit_with_flags, factors_and_sum, fit_operands, recast, require, select,
};
use super::matrix::format_code;
use super::matrix_tables::*;
use crate::{Lowering, Outputs};

pub fn sparse_mfma(op: amdgpu::SparseMfma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let def = select(*op, out, SPARSE_MFMA, ([op.m(), op.n(), op.k()], factors_and_sum(*op, out)?))?;
    let mut operands = out.values(op.operands());
    operands.extend([op.cbsz(), op.abid()].map(|number| out.i32(number)));
    let operands = fit_operands(out, def, &operands);
    Ok(out.op(def).operands(&operands).result(op.c().ty()))
}

fn format_of(factor: Value<'_>) -> i64 {
    format_code(factor.cx, factor.ty()).unwrap_or_default()
}

pub fn scaled_mfma(op: amdgpu::ScaledMfma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    require(*op, out, Features::GFX950)?;
    let elements = [Element::AnySmall, Element::AnySmall, Element::F32];
    let def = select(*op, out, MFMA, ([op.m(), op.n(), op.k(), 1], elements))?;
    ensure!(
        rocdl::result_type(op.cx, def) == Some(op.c().ty()),
        op,
        "has a sum of the wrong length for its shape"
    );
    let [a, b, scales_a, scales_b] = [op.a(), op.b(), op.scales_a(), op.scales_b()].map(|packed| {
        let packed = out.value(packed);
        as_words(out, packed)
    });
    let [format_a, format_b, index_a, index_b] =
        [format_of(op.a()), format_of(op.b()), op.index_a(), op.index_b()].map(|number| out.i32(number));
    let operands = [a, b, out.value(op.c()), format_a, format_b, index_a, scales_a, index_b, scales_b];
    Ok(out.op(def).operands(&operands).result(op.c().ty()))
}

/// Two factors and a sum, in the types that the WMMA instructions take them as.
fn wmma_operands(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let cx = op.cx;
    let chip = chip(op, out)?;
    let fit = |operand: Value<'_>| match (out.value(operand), operand.ty().element(cx)) {
        (value, Type::BF16) if !chip.has(Features::GFX1250) => {
            out.bitcast(value, operand.ty().with_element(cx, Type::I16))
        }
        (value, Type::BF16 | Type::F16 | Type::F32 | Type::I32) => value,
        (value, _) => as_words(out, value),
    };
    Ok(op.operands().iter().take(3).map(fit).collect())
}

/// How much of a matrix a lane holds depends on the size of the wave, so code generation checks that.
pub fn wmma(op: amdgpu::Wmma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let chip = chip(*op, out)?;
    let ty = op.c().ty();
    let def = select(*op, out, WMMA, ([op.m(), op.n(), op.k()], factors_and_sum(*op, out)?))?;
    ensure!(!chip.has(Features::GFX12) || op.half() == 0, op, "can have a subwordOffset only on gfx11");
    let operands = wmma_operands(*op, out)?;
    let is_signed = |factor: Value<'_>, is_flagged: bool| {
        let element = factor.ty().element(cx);
        element.is_int(cx) && !element.is_unsigned(cx) && !(is_flagged && element.is_signless(cx))
    };
    let flags = Flags {
        signed: [is_signed(op.a(), op.unsigned_a()), is_signed(op.b(), op.unsigned_b())],
        upper_half: op.half() == 1,
        clamps: op.clamp(),
        ..Flags::default()
    };
    let sum = out.type_of(operands[2]);
    let product = emit_with_flags(out, def, &operands, &flags, sum);
    Ok(out.bitcast(product, ty))
}

pub fn sparse_wmma(op: amdgpu::SparseWmma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let elements = factors_and_sum(*op, out)?;
    let def = select(*op, out, SPARSE_WMMA, ([op.m(), op.n(), op.k()], elements))?;
    let mut operands = wmma_operands(*op, out)?;
    let positions = out.value(op.positions());
    operands.push(as_words(out, positions));
    // On floats, a sign flag would negate the factor.
    let is_int = elements[2] == Element::I32;
    let flags = Flags {
        signed: [is_int && !op.unsigned_a(), is_int && !op.unsigned_b()],
        reused: [op.reuse_a(), op.reuse_b()],
        clamps: op.clamp(),
        ..Flags::default()
    };
    let sum = out.type_of(operands[2]);
    let product = emit_with_flags(out, def, &operands, &flags, sum);
    Ok(out.bitcast(product, op.c().ty()))
}

pub fn scaled_wmma(op: amdgpu::ScaledWmma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let (table, scale_type) = if op.scales_a().ty().shape(cx) == [8] {
        (FINELY_SCALED_WMMA, Type::I64)
    } else {
        (SCALED_WMMA, Type::I32)
    };
    let factor = if op.m() == 32 { Element::Fp4 } else { Element::AnySmall };
    let def = select(*op, out, table, ([op.m(), op.n(), op.k()], [factor, factor, Element::F32]))?;
    let mut operands = out.values(op.operands());
    operands[..2].iter_mut().for_each(|factor| *factor = as_words(out, *factor));
    operands[3..].iter_mut().for_each(|scales| *scales = recast(out, *scales, scale_type));
    let scale_format = |scales: Value<'_>| {
        if scales.ty().element(cx).float_format(cx) == Some(FloatFormat::F8E4M3FN) { 2 } else { 0 }
    };
    let number = |number| Some(cx.int(Type::I32, number));
    let new = out
        .op(def)
        .set_attr_of::<rocdl::FormatA>(number(format_of(op.a())))
        .set_attr_of::<rocdl::FormatB>(number(format_of(op.b())))
        .set_attr_of::<rocdl::ScaleRowA>(number(op.lane_a() / 16))
        .set_attr_of::<rocdl::ScaleRowB>(number(op.lane_b() / 16))
        .set_attr_of::<rocdl::ScaleFormatA>(number(scale_format(op.scales_a())))
        .set_attr_of::<rocdl::ScaleFormatB>(number(scale_format(op.scales_b())));
    Ok(new.operands(&operands).result(op.c().ty()))
}
