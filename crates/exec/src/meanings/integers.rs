//! The intrinsics and library functions on integers.

use lowtide_dialects::math::Function;
use lowtide_ir::Result;
use lowtide_ir::number::{IntOp, sign_extend, truncate};

use super::calls::Call;
use super::{External, wide};
use crate::decode::Decoder;
use crate::program::Registers;

pub static EXTERNALS: &[External] = externals![
    "llvm.abs" | "__nv_abs" | "__nv_llabs" => |d, call| bits(d, call, |width, [a]| Function::AbsI.apply_to_integer(width, a)),
    "llvm.ctlz" | "__nv_clz" | "__nv_clzll" | "__ockl_clz_u32" | "__ockl_clz_u64"
        => |d, call| bits(d, call, |width, [a]| Function::Ctlz.apply_to_integer(width, a)),
    "llvm.cttz" => |d, call| bits(d, call, |width, [a]| Function::Cttz.apply_to_integer(width, a)),
    "llvm.ctpop" | "__nv_popc" | "__nv_popcll" | "__ockl_popcount_u32" | "__ockl_popcount_u64"
        => |d, call| bits(d, call, |width, [a]| Function::Ctpop.apply_to_integer(width, a)),
    "llvm.bitreverse" | "__nv_brev" | "__nv_brevll" => |d, call| bits(d, call, |width, [a]| a.reverse_bits() >> (64 - width)),
    "llvm.bswap" => |d, call| bits(d, call, |width, [a]| a.swap_bytes() >> (64 - width)),
    "llvm.fshl" => |d, call| bits(d, call, |width, [high, low, by]| (joined(width, high, low) << (by % u64::from(width)) >> width) as u64),
    "llvm.fshr" => |d, call| bits(d, call, |width, [high, low, by]| (joined(width, high, low) >> (by % u64::from(width))) as u64),
    "llvm.smax" | "__nv_max" | "__nv_llmax" => |d, call| extreme(d, call, IntOp::MaxS),
    "llvm.smin" | "__nv_min" | "__nv_llmin" => |d, call| extreme(d, call, IntOp::MinS),
    "llvm.umax" | "__nv_umax" | "__nv_ullmax" => |d, call| extreme(d, call, IntOp::MaxU),
    "llvm.umin" | "__nv_umin" | "__nv_ullmin" => |d, call| extreme(d, call, IntOp::MinU),
    "llvm.scmp" => |d, call| bits(d, call, |width, [a, b]| sign_extend(a, width).cmp(&sign_extend(b, width)) as u64),
    "llvm.ucmp" => |d, call| bits(d, call, |_, [a, b]| a.cmp(&b) as u64),
    "llvm.sadd.sat" | "llvm.uadd.sat" | "llvm.ssub.sat" | "llvm.usub.sat" | "llvm.sshl.sat" | "llvm.ushl.sat" => saturating,
    "llvm.sadd.with.overflow" | "llvm.uadd.with.overflow" | "llvm.ssub.with.overflow" | "llvm.usub.with.overflow"
        | "llvm.smul.with.overflow" | "llvm.umul.with.overflow" => with_overflow,
    "__nv_ffs" | "__nv_ffsll" => |d, call| bits(d, call, |_, [a]| (u64::from(a.trailing_zeros()) + 1) % 65),
    "__nv_mulhi" | "__nv_mul64hi" | "llvm.nvvm.mulhi.s" | "llvm.nvvm.mulhi.i" | "llvm.nvvm.mulhi.ll"
        => |d, call| bits(d, call, |width, [a, b]| ((signed(a, width) * signed(b, width)) >> width) as u64),
    "__nv_umulhi" | "__nv_umul64hi" | "llvm.nvvm.mulhi.us" | "llvm.nvvm.mulhi.ui" | "llvm.nvvm.mulhi.ull"
        => |d, call| bits(d, call, |width, [a, b]| ((u128::from(a) * u128::from(b)) >> width) as u64),
    "__nv_mul24" | "llvm.nvvm.mul24.i" => |d, call| bits(d, call, |_, [a, b]| (signed(a, 24) * signed(b, 24)) as u64),
    "__nv_umul24" | "llvm.nvvm.mul24.ui" => |d, call| bits(d, call, |_, [a, b]| truncate(a, 24) * truncate(b, 24)),
    "__nv_sad" | "llvm.nvvm.sad.s" | "llvm.nvvm.sad.i" | "llvm.nvvm.sad.ll"
        => |d, call| bits(d, call, |width, [a, b, sum]| sum.wrapping_add(signed(a, width).abs_diff(signed(b, width)) as u64)),
    "__nv_usad" | "llvm.nvvm.sad.us" | "llvm.nvvm.sad.ui" | "llvm.nvvm.sad.ull"
        => |d, call| bits(d, call, |_, [a, b, sum]| sum.wrapping_add(a.abs_diff(b))),
    "__nv_hadd" => |d, call| bits(d, call, |width, [a, b]| ((signed(a, width) + signed(b, width)) >> 1) as u64),
    "__nv_rhadd" => |d, call| bits(d, call, |width, [a, b]| ((signed(a, width) + signed(b, width) + 1) >> 1) as u64),
    "__nv_uhadd" => |d, call| bits(d, call, |_, [a, b]| a.midpoint(b)),
    "__nv_urhadd" => |d, call| bits(d, call, |_, [a, b]| a.midpoint(b) + ((a ^ b) & 1)),
    "__nv_byte_perm" => |d, call| bits(d, call, |_, [low, high, selectors]| {
        (0..4).fold(0, |word, at| word | ((high << 32 | low) >> (8 * (selectors >> (4 * at) & 7)) & 0xFF) << (8 * at))
    }),
    "__nv_float_as_int" | "__nv_float_as_uint" | "__nv_int_as_float" | "__nv_uint_as_float" | "__nv_double_as_longlong"
        | "__nv_longlong_as_double" | "__nv_double2loint" | "llvm.nvvm.d2i.lo" => |d, call| bits(d, call, |_, [a]| a),
    "__nv_double2hiint" | "llvm.nvvm.d2i.hi" => |d, call| bits(d, call, |_, [a]| a >> 32),
    "__nv_hiloint2double" => |d, call| bits(d, call, |_, [high, low]| high << 32 | low),
    "llvm.nvvm.lohi.i2d" => |d, call| bits(d, call, |_, [low, high]| high << 32 | low),
];

/// `compute` is given the width of the arguments. What it gives is cut to that of the result.
pub fn bits<const N: usize>(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    compute: fn(u32, [u64; N]) -> u64,
) -> Result<Registers> {
    if is_wide(d, call)? {
        return wide::intrinsic(d, call);
    }
    let width = d.narrow_bits(call.argument(d, 0)?.ty)?;
    let result = d.narrow_bits(call.result)?;
    call.lanewise(d, |d, lanes| d.map(lanes, move |values| truncate(compute(width, values), result)))
}

fn is_wide(d: &Decoder<'_, '_, '_>, call: &Call) -> Result<bool> {
    Ok(d.lane_bits(call.argument(d, 0)?.ty)? > 64)
}

fn signed(bits: u64, width: u32) -> i128 {
    sign_extend(bits, width).into()
}

fn joined(width: u32, high: u64, low: u64) -> u128 {
    u128::from(high) << width | u128::from(low)
}

fn extreme(d: &mut Decoder<'_, '_, '_>, call: &Call, operation: IntOp) -> Result<Registers> {
    if is_wide(d, call)? {
        return wide::intrinsic(d, call);
    }
    let width = d.narrow_bits(call.result)?;
    call.lanewise(d, |d, [lhs, rhs]| d.int_op(operation, width, lhs, rhs))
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
    if is_wide(d, call)? {
        return wide::intrinsic(d, call);
    }
    let (is_signed, operation) = signedness_and_operation(call);
    let width = d.narrow_bits(call.result)?;
    let nearest = move |[a, b]: [u64; 2]| {
        truncate(exact_and_nearest(operation, is_signed, width, a, b).1 as u64, width)
    };
    call.lanewise(d, |d, lanes| d.map(lanes, nearest))
}

fn with_overflow(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    if is_wide(d, call)? {
        return wide::intrinsic(d, call);
    }
    let (is_signed, operation) = signedness_and_operation(call);
    let width = d.narrow_bits(call.argument(d, 0)?.ty)?;
    let mut results = call.lanewise(d, |d, [lhs, rhs]| d.int_op(operation, width, lhs, rhs))?;
    results.extend(call.lanewise(d, |d, lanes| {
        d.map(lanes, move |[a, b]| overflows(operation, is_signed, width, a, b).into())
    })?);
    Ok(results)
}
