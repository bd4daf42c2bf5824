//! The sparse and the scaled MFMA, and WMMA, as the rocdl ops that their shapes and types name.

use lowtide_ir::number::FloatFormat;
use lowtide_ir::{Attr, Op, Result, Type, Value, ValueId, View, ensure};
use lowtide_targets::chips::Features;
use lowtide_targets::{amdgpu, rocdl};

use super::instructions::{as_words, chip, fit_operands, named, recast, require};
use super::matrix::format_code;
use super::packed::format_on_chip;
use crate::{Lowering, Outputs};

/// What the instructions call the factors' types. Two 8-bit floats are both named, with `between` them.
fn factor_names(op: Op<'_>, out: &Lowering<'_>, between: &str) -> Result<String> {
    let (cx, [a, b]) = (op.cx, [0, 1].map(|side| op.operands().at(side)));
    Ok(match a.ty().element(cx) {
        plain @ (Type::F16 | Type::BF16 | Type::F32) => plain.show(cx).to_string(),
        int if int.is_int(cx) => format!("i{}", int.bit_width(cx).unwrap_or(0)),
        _ => [format_on_chip(op, out, a)?, format_on_chip(op, out, b)?].join(between),
    })
}

pub fn sparse_mfma(op: amdgpu::SparseMfma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let (sum, factors) = (op.c().ty().element(op.cx).show(op.cx), factor_names(*op, out, ".")?);
    let name = format!("smfmac.{sum}.{}x{}x{}.{factors}", op.m(), op.n(), op.k());
    let (def, mut operands) =
        (named(*op, out, &[rocdl::SparseMfma::DEFS], &name)?, out.values(op.operands()));
    operands.extend([op.cbsz(), op.abid()].map(|number| out.i32(number)));
    let operands = fit_operands(out, def, &operands);
    Ok(out.op(def).operands(&operands).result(op.c().ty()))
}

fn format_of(factor: Value<'_>) -> i64 {
    format_code(factor.cx, factor.ty()).unwrap_or_default()
}

pub fn scaled_mfma(op: amdgpu::ScaledMfma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let name = format!("mfma.scale.f32.{}x{}x{}.f8f6f4", op.m(), op.n(), op.k());
    require(*op, out, Features::GFX950)?;
    let def = named(*op, out, &[rocdl::Mfma::DEFS], &name)?;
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

pub fn wmma(op: amdgpu::Wmma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let (cx, chip, ty) = (op.cx, chip(*op, out)?, op.c().ty());
    let factors = factor_names(*op, out, "_")?.replace('i', "iu");
    let families = [
        rocdl::Wmma::DEFS,
        rocdl::HalfWmma::DEFS,
        rocdl::IntegerWmma::DEFS,
        rocdl::LongIntegerWmma::DEFS,
        rocdl::LongWmma::DEFS,
        rocdl::Fp8Wmma::DEFS,
    ];
    let def =
        named(*op, out, &families, &format!("wmma.{}.16x16x{}.{factors}", ty.element(cx).show(cx), op.k()))?;
    let is_gfx11 = !chip.has(Features::GFX12);
    ensure!(is_gfx11 || op.half() == 0, op, "can have a subwordOffset only on gfx11");
    if out.options.lean {
        // On gfx11 each half of the wave holds a factor whole, and a sum of 16 bits takes a word.
        let wanted = if is_gfx11 {
            [op.k(), 256 / i64::from(ty.element(cx).bit_width(cx).unwrap_or(32))]
        } else {
            [op.k() / 2, 8]
        };
        let [factor, sum] = wanted;
        let found = [op.a().ty(), ty].map(|ty| ty.shape(cx)[0]);
        ensure!(found == wanted, op, "needs factors of {factor} numbers and a sum of {sum} on {}", chip.name);
    }
    let fit = |operand: Value<'_>| match (out.value(operand), operand.ty().element(cx)) {
        (value, Type::BF16) if !chip.has(Features::GFX1250) => {
            out.bitcast(value, operand.ty().with_element(cx, Type::I16))
        }
        (value, Type::BF16 | Type::F16 | Type::F32 | Type::I32) => value,
        (value, _) => as_words(out, value),
    };
    let operands: Outputs = op.operands().iter().map(fit).collect();
    let is_signed = |factor: Value<'_>, is_flagged: bool| {
        let element = factor.ty().element(cx);
        element.is_int(cx) && !element.is_unsigned(cx) && !(is_flagged && element.is_signless(cx))
    };
    let flags = [
        ("signA", is_signed(op.a(), op.unsigned_a())),
        ("signB", is_signed(op.b(), op.unsigned_b())),
        ("opsel", op.half() == 1),
        ("clamp", op.clamp()),
    ];
    let sum = out.type_of(operands[2]);
    let new = flags
        .into_iter()
        .fold(out.op(def), |new, (label, is_set)| new.set_labelled(label, is_set.then_some(Attr::TRUE)));
    let product = new.operands(&operands).result(sum);
    Ok(out.bitcast(product, ty))
}

pub fn scaled_wmma(op: amdgpu::ScaledWmma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let (scale, scale_type) =
        if op.scales_a().ty().shape(cx) == [8] { ("scale16", Type::I64) } else { ("scale", Type::I32) };
    let name = format!("wmma.{scale}.f32.{}x16x128.{}", op.m(), if op.m() == 32 { "f4" } else { "f8f6f4" });
    let def = named(*op, out, &[rocdl::ScaledWmma::DEFS, rocdl::ScaledFp4Wmma::DEFS], &name)?;
    let mut operands = out.values(op.operands());
    operands[..2].iter_mut().for_each(|factor| *factor = as_words(out, *factor));
    operands[3..].iter_mut().for_each(|scales| *scales = recast(out, *scales, scale_type));
    let scale_format = |scales: Value<'_>| {
        if scales.ty().element(cx).float_format(cx) == Some(FloatFormat::F8E4M3FN) { 2 } else { 0 }
    };
    let numbers = [
        ("fmtA", format_of(op.a())),
        ("fmtB", format_of(op.b())),
        ("scaleAType", op.lane_a() / 16),
        ("scaleBType", op.lane_b() / 16),
        ("fmtScaleA", scale_format(op.scales_a())),
        ("fmtScaleB", scale_format(op.scales_b())),
    ];
    let new = numbers
        .into_iter()
        .fold(out.op(def), |new, (label, number)| new.set_labelled(label, Some(cx.int(Type::I32, number))));
    Ok(new.operands(&operands).result(op.c().ty()))
}
