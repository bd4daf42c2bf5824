//! `amdgpu.mfma` as the rocdl op that its shape and types name.

use lowtide_ir::{Context, OpDef, Result, Type, ValueId, View, bail, ensure};
use lowtide_targets::chips::Features;
use lowtide_targets::intrinsic::Intrinsic;
use lowtide_targets::{amdgpu, rocdl};

use super::packed::format_name;
use crate::{Lowering, Outputs};

/// The number that the `f8f6f4` instructions know a format by.
pub fn format_code(cx: &Context, ty: Type) -> Option<i64> {
    let format = ty.element(cx).float_format(cx)?;
    amdgpu::SCALED_FORMATS.iter().position(|&known| known == format).map(|code| code as i64)
}

fn instruction(op: amdgpu::Mfma<'_>, follows_ocp: bool) -> Option<&'static OpDef> {
    let (cx, a, b) = (op.cx, op.a().ty(), op.b().ty());
    let factors = match (a.element(cx), a.shape(cx)) {
        (_, [32]) => format_code(cx, a).and(format_code(cx, b)).map(|_| "f8f6f4")?.into(),
        (Type::F32, _) if op.reduce_precision() => "xf32".into(),
        (Type::BF16, [4]) => "bf161k".into(),
        (Type::I8 | Type::I32 | Type::I64, _) => "i8".into(),
        (plain @ (Type::F16 | Type::BF16 | Type::F32 | Type::F64), _) => plain.show(cx).to_string(),
        _ => [format_name(cx, a, follows_ocp)?, format_name(cx, b, follows_ocp)?].concat(),
    };
    let (scale, sum) = (if a.shape(cx) == [32] { "scale" } else { "" }, op.c().ty().element(cx).show(cx));
    // The names differ in where they have dots.
    let name = format!("rocdlmfma{scale}{sum}{}x{}x{}{factors}", op.m(), op.n(), op.k());
    rocdl::Mfma::DEFS
        .iter()
        .copied()
        .find(|def| def.name.bytes().filter(|&byte| byte != b'.').eq(name.bytes()))
}

/// The instructions take narrow numbers packed into integers.
pub fn pack_factor(out: &mut Lowering<'_>, value: ValueId) -> ValueId {
    let (cx, ty) = (out.cx, out.type_of(value));
    let (element, lanes) = (ty.element(cx), ty.shape(cx).first().copied().unwrap_or(1));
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
    let found = instruction(op, chip.has(Features::GFX950));
    let Some(def) = found.filter(|def| def.row::<Intrinsic>().is_some_and(|row| chip.has(row.needs))) else {
        bail!(op, "is not supported on {} with this shape and these types", chip.name);
    };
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
