//! `amdgpu.mfma` as the rocdl op for its shape and types.

use lowtide_ir::{Context, Result, Type, ValueId, bail, ensure};
use lowtide_targets::amdgpu;
use lowtide_targets::chips::Features;

use super::instructions::{Element, element_on_chip, factors_and_sum, select};
use super::matrix_tables::MFMA;
use crate::{Lowering, Outputs};

/// The number that the `f8f6f4` instructions know a format by.
pub fn format_code(cx: &Context, ty: Type) -> Option<i64> {
    let format = ty.element(cx).float_format(cx)?;
    amdgpu::SCALED_FORMATS.iter().position(|&known| known == format).map(|code| code as i64)
}

fn elements(op: amdgpu::Mfma<'_>, out: &Lowering<'_>) -> Result<[Element; 3]> {
    let cx = op.cx;
    let factor = op.a().ty();
    if factor.is_int(cx) {
        // A scalar holds packed bytes.
        return Ok([Element::I8, Element::I8, element_on_chip(*op, out, op.c())?]);
    }
    let [a, b, sum] = factors_and_sum(*op, out)?;
    Ok(match a {
        _ if factor.shape(cx) == [32] => [Element::AnySmall, Element::AnySmall, sum],
        Element::F32 if op.reduce_precision() => [Element::Xf32, Element::Xf32, sum],
        _ => [a, b, sum],
    })
}

/// The instructions take narrow numbers packed into integers.
pub fn pack_factor(out: &mut Lowering<'_>, value: ValueId) -> ValueId {
    let cx = out.cx;
    let ty = out.type_of(value);
    let element = ty.element(cx);
    let lanes = ty.shape(cx).first().copied().unwrap_or(1);
    let packed = match element.int_width(cx).map(|width| i64::from(width) * lanes) {
        Some(bits @ ..=64) => cx.int_type(bits as u32),
        Some(bits) => cx.vector_type(&[bits / 32], Type::I32),
        None if element == Type::BF16 && lanes < 8 => ty.with_element(cx, Type::I16),
        None => ty,
    };
    out.bitcast(value, packed)
}

pub fn mfma(op: amdgpu::Mfma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let Some(chip) = out.options.chip else {
        bail!(op, "needs a chip with matrix cores; name one with the option chipset")
    };
    ensure!(chip.has(Features::MAI), op, "is not supported on {}, which has no MFMA instructions", chip.name);
    let def = select(*op, out, MFMA, ([op.m(), op.n(), op.k(), op.blocks()], elements(op, out)?))?;
    let negations = i64::from(op.negate_a()) | i64::from(op.negate_b()) << 1 | i64::from(op.negate_c()) << 2;
    ensure!(negations == 0 || chip.has(Features::GFX942), op, "cannot negate on {}", chip.name);

    let mut operands: Outputs = out.values(op.operands());
    let ty = out.type_of(operands[2]);
    (operands[0], operands[1]) = (pack_factor(out, operands[0]), pack_factor(out, operands[1]));
    let immediates = match format_code(op.cx, op.a().ty()).zip(format_code(op.cx, op.b().ty())) {
        Some((a, b)) if op.a().ty().shape(op.cx) == [32] => {
            ensure!(op.cbsz() == 0 && op.blgp() as i64 == 0, op, "cannot permute lanes of these types");
            // With both scales zero, the back end picks the instruction that does not scale.
            vec![a, b, 0, 0, 0, 0]
        }
        _ => vec![op.cbsz(), op.abid(), op.blgp() as i64 | negations],
    };
    operands.extend(immediates.into_iter().map(|number| out.i32(number)));
    Ok(out.op(def).operands(&operands).result(ty))
}
