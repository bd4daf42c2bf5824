//! LLVM's intrinsics on integers.

use lowtide_dialects::math::Function;
use lowtide_ir::Result;
use lowtide_ir::number::{IntOp, sign_extend, truncate};

use super::calls::Call;
use super::{External, wide};
use crate::decode::Decoder;
use crate::program::Registers;

pub static EXTERNALS: &[External] = externals![
    "llvm.abs" | "__nv_abs" | "__nv_llabs" => |d, call| bits(d, call, |width, [a]| Function::AbsI.apply_to_integer(width, a)),
    "llvm.ctlz" => |d, call| bits(d, call, |width, [a]| Function::Ctlz.apply_to_integer(width, a)),
    "llvm.cttz" => |d, call| bits(d, call, |width, [a]| Function::Cttz.apply_to_integer(width, a)),
    "llvm.ctpop" => |d, call| bits(d, call, |width, [a]| Function::Ctpop.apply_to_integer(width, a)),
    "llvm.bitreverse" => |d, call| bits(d, call, |width, [a]| a.reverse_bits() >> (64 - width)),
    "llvm.bswap" => |d, call| bits(d, call, |width, [a]| a.swap_bytes() >> (64 - width)),
    "llvm.fshl" => |d, call| bits(d, call, |width, [high, low, by]| (joined(width, high, low) << (by % u64::from(width)) >> width) as u64),
    "llvm.fshr" => |d, call| bits(d, call, |width, [high, low, by]| (joined(width, high, low) >> (by % u64::from(width))) as u64),
    "llvm.smax" => |d, call| extreme(d, call, IntOp::MaxS),
    "llvm.smin" => |d, call| extreme(d, call, IntOp::MinS),
    "llvm.umax" => |d, call| extreme(d, call, IntOp::MaxU),
    "llvm.umin" => |d, call| extreme(d, call, IntOp::MinU),
    "llvm.scmp" => |d, call| bits(d, call, |width, [a, b]| sign_extend(a, width).cmp(&sign_extend(b, width)) as u64),
    "llvm.ucmp" => |d, call| bits(d, call, |_, [a, b]| a.cmp(&b) as u64),
    "llvm.sadd.sat" | "llvm.uadd.sat" | "llvm.ssub.sat" | "llvm.usub.sat" | "llvm.sshl.sat" | "llvm.ushl.sat" => saturating,
    "llvm.sadd.with.overflow" | "llvm.uadd.with.overflow" | "llvm.ssub.with.overflow" | "llvm.usub.with.overflow"
        | "llvm.smul.with.overflow" | "llvm.umul.with.overflow" => with_overflow,
];

/// `compute` is given the width of the arguments. What it gives is cut to that of the result.
pub fn bits<const N: usize>(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    compute: fn(u32, [u64; N]) -> u64,
) -> Result<Registers> {
    let (width, result) = (d.narrow_bits(call.argument(d, 0)?.ty)?, d.narrow_bits(call.result)?);
    call.lanewise(d, |d, lanes| d.map(lanes, move |values| truncate(compute(width, values), result)))
}

fn joined(width: u32, high: u64, low: u64) -> u128 {
    u128::from(high) << width | u128::from(low)
}

fn extreme(d: &mut Decoder<'_, '_, '_>, call: &Call, operation: IntOp) -> Result<Registers> {
    let (width, lhs, rhs) =
        (d.lane_bits(call.result)?, &call.argument(d, 0)?.registers, &call.argument(d, 1)?.registers);
    if width <= 64 {
        return call.lanewise(d, |d, [lhs, rhs]| d.int_op(operation, width, lhs, rhs));
    }
    let count = width.div_ceil(64) as usize;
    Ok(lhs
        .chunks(count)
        .zip(rhs.chunks(count))
        .flat_map(|(lhs, rhs)| wide::int_op(d, operation, width, lhs, rhs))
        .collect())
}

/// The true result of an addition, a subtraction, a product or a shift, and the nearest that the type holds.
fn exact_and_nearest(operation: IntOp, is_signed: bool, width: u32, lhs: u64, rhs: u64) -> (i128, i128) {
    let [a, b] =
        [lhs, rhs].map(|bits| if is_signed { sign_extend(bits, width).into() } else { i128::from(bits) });
    let exact = match operation {
        IntOp::Add => a + b,
        IntOp::Sub => a - b,
        IntOp::Shl => a.saturating_mul(1 << rhs.min(64)),
        _ => a.saturating_mul(b),
    };
    let least = if is_signed { -1 << (width - 1) } else { 0 };
    (exact, exact.clamp(least, least + (1 << width) - 1))
}

pub fn overflows(operation: IntOp, is_signed: bool, width: u32, lhs: u64, rhs: u64) -> bool {
    let (exact, nearest) = exact_and_nearest(operation, is_signed, width, lhs, rhs);
    exact != nearest
}

/// From a name such as `llvm.sadd.sat`.
fn signedness_and_operation(call: &Call) -> (bool, IntOp) {
    let operations = [("add", IntOp::Add), ("sub", IntOp::Sub), ("shl", IntOp::Shl)];
    let named = operations.into_iter().find(|operation| call.name.contains(operation.0));
    (call.name.starts_with("llvm.s"), named.map_or(IntOp::Mul, |operation| operation.1))
}

fn saturating(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let ((is_signed, operation), width) = (signedness_and_operation(call), d.narrow_bits(call.result)?);
    let nearest = move |[a, b]: [u64; 2]| {
        truncate(exact_and_nearest(operation, is_signed, width, a, b).1 as u64, width)
    };
    call.lanewise(d, |d, lanes| d.map(lanes, nearest))
}

fn with_overflow(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let ((is_signed, operation), width) =
        (signedness_and_operation(call), d.narrow_bits(call.argument(d, 0)?.ty)?);
    let mut results = call.lanewise(d, |d, [lhs, rhs]| d.int_op(operation, width, lhs, rhs))?;
    results.extend(call.lanewise(d, |d, lanes| {
        d.map(lanes, move |[a, b]| overflows(operation, is_signed, width, a, b).into())
    })?);
    Ok(results)
}
