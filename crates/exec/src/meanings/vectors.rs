//! LLVM's intrinsics on whole vectors.

use lowtide_ir::Result;
use lowtide_ir::number::{FloatOp, IntOp};

use super::arithmetic::float_op;
use super::calls::Call;
use super::{External, wide};
use crate::decode::Decoder;
use crate::program::{Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.vector.reduce.add" => |d, call| reduce_integers(d, call, IntOp::Add),
    "llvm.vector.reduce.mul" => |d, call| reduce_integers(d, call, IntOp::Mul),
    "llvm.vector.reduce.and" => |d, call| reduce_integers(d, call, IntOp::And),
    "llvm.vector.reduce.or" => |d, call| reduce_integers(d, call, IntOp::Or),
    "llvm.vector.reduce.xor" => |d, call| reduce_integers(d, call, IntOp::Xor),
    "llvm.vector.reduce.smax" => |d, call| reduce_integers(d, call, IntOp::MaxS),
    "llvm.vector.reduce.smin" => |d, call| reduce_integers(d, call, IntOp::MinS),
    "llvm.vector.reduce.umax" => |d, call| reduce_integers(d, call, IntOp::MaxU),
    "llvm.vector.reduce.umin" => |d, call| reduce_integers(d, call, IntOp::MinU),
    "llvm.vector.reduce.fadd" => |d, call| reduce_floats(d, call, FloatOp::Add),
    "llvm.vector.reduce.fmul" => |d, call| reduce_floats(d, call, FloatOp::Mul),
    "llvm.vector.reduce.fmax" => |d, call| reduce_floats(d, call, FloatOp::MaxNum),
    "llvm.vector.reduce.fmin" => |d, call| reduce_floats(d, call, FloatOp::MinNum),
    "llvm.vector.reduce.fmaximum" => |d, call| reduce_floats(d, call, FloatOp::Maximum),
    "llvm.vector.reduce.fminimum" => |d, call| reduce_floats(d, call, FloatOp::Minimum),
    "llvm.stepvector" => |d, call| {
        let count = d.count(call.result)? as u64;
        let width = d.narrow_bits(call.result)?;
        Ok((0..count).map(|lane| d.constant(lowtide_ir::number::truncate(lane, width))).collect::<Registers>())
    },
    "llvm.get.active.lane.mask" => |d, call| {
        let ends = call.scalars(d)?;
        let lanes = 0..d.count(call.result)? as u64;
        Ok(lanes.map(|lane| d.map(ends, move |[base, limit]| (base.saturating_add(lane) < limit).into())).collect::<Registers>())
    },
    "llvm.vector.extract" => |d, call| {
        let [start] = call.immediates(d, 1)?;
        let whole = &call.argument(d, 0)?.registers;
        d.narrow_bits(call.result)?;
        Ok(whole.iter().copied().skip(start as usize).take(d.count(call.result)?).collect::<Registers>())
    },
    "llvm.vector.insert" => |d, call| {
        let [start] = call.immediates(d, 2)?;
        let mut whole = call.argument(d, 0)?.registers.clone();
        d.narrow_bits(call.result)?;
        whole.iter_mut().skip(start as usize).zip(&call.argument(d, 1)?.registers).for_each(|(old, &new)| *old = new);
        Ok(whole)
    },
    "llvm.vector.interleave2" => |d, call| {
        let [even, odd] = [call.lanewise(d, |_, [even]| even)?, call.lanewise(d, |_, [_, odd]| odd)?];
        Ok(even.into_iter().zip(odd).flat_map(<[_; 2]>::from).collect::<Registers>())
    },
    "llvm.vector.deinterleave2" => |d, call| {
        let lanes = call.lanewise(d, |_, [lane]| lane)?;
        Ok([0, 1].into_iter().flat_map(|first| lanes.iter().copied().skip(first).step_by(2)).collect::<Registers>())
    },
];

/// The lanes in order, after the value to start from if there is one.
fn terms(call: &Call) -> impl Iterator<Item = Register> {
    call.arguments.iter().flat_map(|argument| argument.registers.iter().copied())
}

fn reduce_integers(d: &mut Decoder<'_, '_, '_>, call: &Call, operation: IntOp) -> Result<Registers> {
    let width = d.lane_bits(call.result)?;
    if width > 64 {
        let lanes = call.argument(d, 0)?.registers.chunks(width.div_ceil(64) as usize).map(Registers::from);
        return Ok(lanes
            .reduce(|lhs, rhs| wide::int_op(d, operation, width, &lhs, &rhs))
            .unwrap_or_default());
    }
    Ok(terms(call).reduce(|lhs, rhs| d.int_op(operation, width, lhs, rhs)).into_iter().collect())
}

fn reduce_floats(d: &mut Decoder<'_, '_, '_>, call: &Call, operation: FloatOp) -> Result<Registers> {
    let format = d.format(call.result)?;
    d.count_arithmetic(terms(call).count().saturating_sub(1), true);
    Ok(terms(call).reduce(|lhs, rhs| float_op(d, operation, format, lhs, rhs)).into_iter().collect())
}
