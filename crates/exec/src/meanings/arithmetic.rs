//! LLVM's arithmetic, comparisons and casts. The scalar arithmetic is that of the folders.

use lowtide_ir::number::{
    CastOp, FloatOp, FloatPredicate, IntOp, IntPredicate, Scalar, sign_extend, truncate,
};
use lowtide_ir::{Op, Result, Type};
use lowtide_targets::llvm::{self, Overflow};

use super::{Rule, wide};
use crate::checks::faults::Kind;
use crate::checks::undefined::{Cause, Origin};
use crate::decode::{Decoder, words};
use crate::program::{Register, Registers};

pub static RULES: &[Rule] = rules![
    llvm::Wrapping => wrapping,
    llvm::Dividing => |d, op| integers(d, *op, *op.row()),
    llvm::IntBinary => |d, op| integers(d, *op, *op.row()),
    llvm::Or => |d, op| integers(d, *op, *op.row()),
    llvm::FloatBinary => |d, op| {
        let format = d.format(op.lhs().ty())?;
        pairwise(d, *op, |d, lhs, rhs| Ok([float_op(d, *op.row(), format, lhs[0], rhs[0])][..].into()))
    },
    llvm::FNeg => |d, op| {
        let sign = 1 << (d.narrow_bits(op.operand().ty())? - 1);
        Ok(d.take(op.operand()).into_iter().map(|lane| d.map([lane], move |[bits]| bits ^ sign)).collect::<Registers>())
    },
    llvm::ICmp => compare_integers,
    llvm::FCmp => compare_floats,
    llvm::Cast => |d, op| convert(d, *op, *op.row()),
    llvm::UnsignedCast => |d, op| convert(d, *op, *op.row()),
    llvm::Trunc => |d, op| convert(d, *op, *op.row()),
    llvm::IntToPtr => |d, op| convert(d, *op, *op.row()),
    llvm::AddrSpaceCast => |d, op| convert(d, *op, CastOp::UnsignedResize),
];

/// Evaluates `$body` with `$name` as a constant, so that each case gets a loop of its own.
macro_rules! specialised {
    ($name:ident: $ty:ident = $value:expr, [$($case:ident)*], $body:expr) => {
        match $value {
            $($ty::$case => {
                const $name: $ty = $ty::$case;
                $body
            })*
        }
    };
}

/// Applies `each` to the registers of each lane of the two operands.
fn pairwise<'d, 'a, 'm>(
    d: &mut Decoder<'d, 'a, 'm>,
    op: Op<'_>,
    mut each: impl FnMut(&mut Decoder<'d, 'a, 'm>, &[Register], &[Register]) -> Result<Registers>,
) -> Result<Registers> {
    let (operands, count) =
        (d.all(op.operands()), d.lane_bits(op.operands().at(0).ty())?.div_ceil(64) as usize);
    let ((lhs, rhs), mut results) = (operands.split_at(operands.len() / 2), Registers::new());
    for (lhs, rhs) in lhs.chunks(count).zip(rhs.chunks(count)) {
        results.extend(each(d, lhs, rhs)?);
    }
    Ok(results)
}

fn integers(d: &mut Decoder<'_, '_, '_>, op: Op<'_>, operation: IntOp) -> Result<Registers> {
    let width = d.lane_bits(op.operands().at(0).ty())?;
    pairwise(d, op, |d, lhs, rhs| {
        check_division(d, operation, width, lhs, rhs);
        Ok(if width > 64 {
            wide::int_op(d, operation, width, lhs, rhs)
        } else {
            [int_op(d, operation, width, lhs[0], rhs[0])][..].into()
        })
    })
}

/// Where LLVM's result is poison, this one is 0.
pub fn int_op(
    d: &mut Decoder<'_, '_, '_>,
    operation: IntOp,
    width: u32,
    lhs: Register,
    rhs: Register,
) -> Register {
    let mask = truncate(u64::MAX, width);
    let result = match (operation, d.known(rhs)) {
        (IntOp::Mul, Some(factor)) if factor.is_power_of_two() => {
            d.map([lhs], move |[a]| a << factor.ilog2() & mask)
        }
        _ => specialised!(
            OPERATION: IntOp = operation,
            [Add Sub Mul DivS DivU CeilDivS CeilDivU FloorDivS RemS RemU And Or Xor Shl ShrS ShrU MaxS MaxU MinS MinU],
            d.map([lhs, rhs], move |[a, b]| OPERATION.apply(width, a, b).unwrap_or(0))
        ),
    };
    if d.is_checked && matches!(operation, IntOp::And | IntOp::Or) && d.known(result).is_none() {
        // One side decides `in_range & flag` by itself, whatever the other is.
        let deciding = if operation == IntOp::And { 0 } else { mask };
        d.emit(move |step| {
            for side in [lhs, rhs].into_iter().filter(|_| !step.undefined.is_empty()).collect::<Registers>() {
                let decided =
                    step.lanes_where([side], |[side]| side == deciding) - step.undefined.lanes(side);
                step.undefined.define(result, decided);
            }
        });
    }
    result
}

fn check_division(
    d: &mut Decoder<'_, '_, '_>,
    operation: IntOp,
    width: u32,
    lhs: &[Register],
    rhs: &[Register],
) {
    let is_harmless = d.known(rhs[0]).is_some_and(|divisor| sign_extend(divisor, width.min(64)) > 0);
    if !d.is_checked
        || is_harmless
        || !matches!(operation, IntOp::DivS | IntOp::DivU | IntOp::RemS | IntOp::RemU)
    {
        return;
    }
    let divisor = rhs.iter().copied().reduce(|a, b| d.map([a, b], |[a, b]| a | b)).unwrap_or(rhs[0]);
    let (dividend, loc) = (lhs[0], d.loc());
    let fails = move |[a, b]: [u64; 2]| b == 0 || (width <= 64 && operation.apply(width, a, b).is_none());
    d.emit(move |step| {
        // An undefined divisor is reported where the quotient is used.
        let undefined = step.undefined.lanes(divisor);
        for lane in step.lanes_where([dividend, divisor], fails) - undefined {
            let is_zero = step.get(divisor, lane) == 0;
            step.report(if is_zero { Kind::DivisionByZero } else { Kind::Overflow }, loc, lane, |who| {
                match is_zero {
                    true => format!("division by zero, in {who}"),
                    false => format!("division overflow: {who} divides the most negative i{width} by -1"),
                }
            });
        }
    });
}

fn wrapping(d: &mut Decoder<'_, '_, '_>, op: llvm::Wrapping<'_>) -> Result<Registers> {
    let (results, operation, width) = (integers(d, *op, *op.row())?, *op.row(), d.lane_bits(op.lhs().ty())?);
    let promises = [Overflow::NSW, Overflow::NUW].map(|flag| op.overflow().contains(flag));
    if !d.is_checked || width > 64 || promises == [false; 2] {
        return Ok(results);
    }
    let operands = d.all(op.operands());
    let mark = |(lane, &result): (usize, &Register)| {
        let (sides, is_constant) =
            ([operands[lane], operands[results.len() + lane]], d.known(result).is_some());
        let output = if is_constant { d.register() } else { result };
        let origin = Origin { loc: d.loc(), cause: Cause::Overflow };
        d.emit(move |step| {
            if is_constant {
                step.copy(output, result);
            }
            // Two numbers of under half the width cannot overflow, and that is quick to see.
            let are_small = step.any_bits(sides, |[a, b]| a | b) >> (width / 2).saturating_sub(1) == 0;
            if are_small && matches!(operation, IntOp::Add | IntOp::Mul) {
                return;
            }
            for lane in step.active - step.undefined.lanes(result) {
                let [a, b] = sides.map(|side| step.get(side, lane));
                let breaks = |(promise, is_signed)| {
                    promise && super::integers::overflows(operation, is_signed, width, a, b)
                };
                if promises.into_iter().zip([true, false]).any(breaks) {
                    step.undefined.set(output, lane, Some(origin));
                }
            }
        });
        output
    };
    Ok(results.iter().enumerate().map(mark).collect())
}

pub fn float_op(
    d: &mut Decoder<'_, '_, '_>,
    operation: FloatOp,
    format: lowtide_ir::number::FloatFormat,
    lhs: Register,
    rhs: Register,
) -> Register {
    specialised!(
        OPERATION: FloatOp = operation,
        [Add Sub Mul Div Rem Maximum Minimum MaxNum MinNum MaximumNum MinimumNum],
        d.map_floats(format, [lhs, rhs], |[a, b]| OPERATION.apply(a, b))
    )
}

fn compare_integers(d: &mut Decoder<'_, '_, '_>, op: llvm::ICmp<'_>) -> Result<Registers> {
    let (width, predicate) = (d.lane_bits(op.lhs().ty())?, op.predicate());
    pairwise(d, *op, |d, lhs, rhs| {
        let holds = match width {
            65.. => wide::compare(d, predicate, width, lhs, rhs),
            _ => specialised!(
                PREDICATE: IntPredicate = predicate,
                [Eq Ne Slt Sle Sgt Sge Ult Ule Ugt Uge],
                d.map([lhs[0], rhs[0]], move |[a, b]| PREDICATE.holds(width, a, b).into())
            ),
        };
        Ok([holds][..].into())
    })
}

fn compare_floats(d: &mut Decoder<'_, '_, '_>, op: llvm::FCmp<'_>) -> Result<Registers> {
    let (format, predicate): (_, FloatPredicate) = (d.format(op.lhs().ty())?, op.predicate());
    let holds =
        move |[a, b]: [u64; 2]| predicate.holds(format.decode(a.into()), format.decode(b.into())).into();
    pairwise(d, *op, |d, lhs, rhs| Ok([d.map([lhs[0], rhs[0]], holds)][..].into()))
}

pub fn sign_extended(d: &mut Decoder<'_, '_, '_>, value: Register, ty: Type) -> Result<Register> {
    let width = d.lane_bits(ty)?;
    Ok(if width >= 64 { value } else { d.map([value], move |[bits]| sign_extend(bits, width) as u64) })
}

fn convert(d: &mut Decoder<'_, '_, '_>, op: Op<'_>, operation: CastOp) -> Result<Registers> {
    let (input, to) = (op.operands().at(0), op.results().at(0).ty());
    let registers = d.take(input);
    cast(d, operation, &registers, input.ty(), to)
}

/// A float that is too large for an integer gives the nearest one, and NaN gives 0, as on both vendors' chips.
pub fn cast(
    d: &mut Decoder<'_, '_, '_>,
    operation: CastOp,
    registers: &[Register],
    from: Type,
    to: Type,
) -> Result<Registers> {
    if operation == CastOp::Bitcast {
        let (from, to) = (d.widths(from)?, d.widths(to)?);
        return Ok(d.repack(registers, &from, to));
    }
    let scalar =
        |ty: Type| d.lane_bits(ty).map(|width| Scalar { width, format: ty.element(d.cx).float_format(d.cx) });
    let (source, target, mut results) = (scalar(from)?, scalar(to)?, Registers::new());
    [(source, from), (target, to)]
        .into_iter()
        .filter(|end| end.0.format.is_some())
        .try_for_each(|end| d.format(end.1).map(drop))?;
    let widths: Vec<_> = words(source.width.into()).collect();
    for lane in registers.chunks(widths.len()) {
        match operation {
            CastOp::UnsignedResize => results.extend(d.repack(lane, &widths, words(target.width.into()))),
            _ if source.width.max(target.width) > 64 => {
                results.extend(wide::cast(d, operation, lane, source, target))
            }
            CastOp::SignedResize => {
                results.push(d.map([lane[0]], move |[bits]| {
                    truncate(sign_extend(bits, source.width) as u64, target.width)
                }));
            }
            _ => results.push(d.map([lane[0]], move |[bits]| {
                operation
                    .between(source, target, bits)
                    .unwrap_or_else(|| saturated(operation, source, target.width, bits))
            })),
        }
    }
    Ok(results)
}

fn saturated(operation: CastOp, source: Scalar, width: u32, bits: u64) -> u64 {
    let (value, all) =
        (source.format.map_or(0.0, |format| format.decode(bits.into())), truncate(u64::MAX, width));
    match (operation == CastOp::FloatToSigned, value > 0.0) {
        (true, false) if !value.is_nan() => all ^ all >> 1,
        (true, true) => all >> 1,
        (false, true) => all,
        _ => 0,
    }
}
