//! From floats to integers and to classes.

use lowtide_ir::number::{CastOp, FloatPredicate};
use lowtide_ir::{Result, Type};
use lowtide_targets::llvm::FastMath;

use crate::import::State;
use crate::import::calls::{Operand, Site};
use crate::{Format, Ty, Value, Values, maths};

pub(super) fn saturating_cast(s: &mut State<'_, '_>, site: &Site<'_>, is_signed: bool) -> Result<Values> {
    let Operand { ty, lanes, .. } = &site.operands[0];
    let format = s.format(*ty)?;
    let result = site.result.unwrap_or(Type::NONE);
    let cast = if is_signed { CastOp::FloatToSigned } else { CastOp::FloatToUnsigned };
    let cut = s.cast_lanes(cast, *ty, result, lanes, None)?;
    let bits = s.layout(result)?.lanes[0];
    let size = bits - u32::from(is_signed);
    let b = &mut s.b;
    let wide = if format == Format::F64 { format } else { Format::F32 };
    let end = 2f64.powi(size as i32);
    let limits = [
        (FloatPredicate::Oge, end, u64::MAX.checked_shr(64 - size).unwrap_or(0)),
        (FloatPredicate::Ole, if is_signed { -end } else { 0.0 }, if is_signed { 1 << size } else { 0 }),
        (FloatPredicate::Uno, 0.0, 0),
    ];
    let clamp = |(&lane, cut): (&Value, Value)| {
        let lane = b.convert(lane, format, wide);
        limits.iter().fold(cut, |result, &(predicate, bound, limit)| {
            let bound = b.real(wide, bound);
            let is_past = b.float_compare(predicate, wide, lane, bound);
            let limit = b.bits(Ty::holding(bits), limit);
            b.select(is_past, limit, result)
        })
    };
    Ok(lanes.iter().zip(cut).map(clamp).collect())
}

pub(super) fn to_integer(s: &mut State<'_, '_>, site: &Site<'_>, function: &str) -> Result<Values> {
    let Operand { ty, lanes, .. } = &site.operands[0];
    let format = s.format(*ty)?;
    let whole = s.library_lanes(function, format, std::slice::from_ref(lanes), FastMath::NONE)?;
    s.cast_lanes(CastOp::FloatToSigned, *ty, site.result.unwrap_or(Type::NONE), &whole, None)
}

pub(super) fn classify(s: &mut State<'_, '_>, site: &Site<'_>) -> Result<Values> {
    let format = s.format(site.operands[0].ty)?;
    let classes =
        s.b.constant(site.operands[1].lanes[0]).ok_or_else(|| s.refuse("its classes are not a constant"))?;
    Ok(site.operands[0]
        .lanes
        .iter()
        .map(|&lane| maths::is_of_class(&mut s.b, format, lane, classes as u32))
        .collect())
}
