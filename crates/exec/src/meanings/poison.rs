//! Results that LLVM calls poison. In a checked run they are marked, and a use of one is a fault.

use lowtide_ir::number::IntOp;
use lowtide_targets::llvm::Overflow;

use super::integers::overflows;
use crate::checks::marks::{Cause, Mark};
use crate::decode::Decoder;
use crate::program::opcodes::Test;
use crate::program::{Class, Register, Registers};

/// A quick test that holds at least wherever the result is poison, with its inputs.
pub type Screen<'s> = (Test, &'s [Register]);

/// Gives `results`, marked in each lane whose `inputs` make them poison.
pub fn mark<const N: usize>(
    d: &mut Decoder<'_, '_, '_>,
    mut results: Registers,
    (test, screened): Screen<'_>,
    inputs: [Register; N],
    reason: &'static str,
    is_poison: impl Fn([u64; N]) -> bool + Send + Sync + 'static,
) -> Registers {
    if !d.is_checked || !d.may_hold(test, screened) {
        return results;
    }
    // A constant, or an operand that passed through, is shared with other ops.
    for result in &mut results {
        if !d.is_new(*result) {
            *result = d.copy(*result);
        }
    }
    let mark = Mark::whole(d.site(), Cause::Poison(reason));
    let marked = results.clone();
    d.guard_results(test, screened, &results, move |step| {
        for lane in step.lanes_where(inputs, &is_poison) {
            marked.iter().for_each(|&result| step.marks.add(result, lane, Some(mark)));
        }
    });
    results
}

/// For a vector of `length` lanes that is read or written at `position`.
pub fn past_the_end(
    d: &mut Decoder<'_, '_, '_>,
    results: Registers,
    position: Register,
    length: usize,
) -> Registers {
    let screened = [position, d.constant(length as u64)];
    let reason = "this position is past the end of its vector, which gives poison";
    mark(d, results, (Test::NotBelow64, &screened), [position], reason, move |[position]| {
        position >= length as u64
    })
}

pub fn of_shift(d: &mut Decoder<'_, '_, '_>, result: Register, distance: Register, width: u32) -> Register {
    let test = if Class::of(width) == Class::Narrow { Test::NotBelow32 } else { Test::NotBelow64 };
    let screened = [distance, d.constant(width.into())];
    let reason = "this shift is by the width of its type or more, which gives poison";
    mark(d, [result][..].into(), (test, &screened), [distance], reason, move |[distance]| {
        distance >= width.into()
    })[0]
}

pub fn of_overflow(
    d: &mut Decoder<'_, '_, '_>,
    result: Register,
    operation: IntOp,
    width: u32,
    [lhs, rhs]: [Register; 2],
    promises: Overflow,
) -> Register {
    let [is_signed, is_unsigned] = [Overflow::NSW, Overflow::NUW].map(|flag| promises.contains(flag));
    let flags = d.constant(u64::from(is_signed) | u64::from(is_unsigned) << 1);
    // Small numbers overflow nothing of 64 bits. Negative ones count only if no unsigned result is promised.
    let bias = d.constant(if is_unsigned { 0 } else { 1 << 30 });
    let zero = d.constant(0);
    let (test, screened) = match (operation, width) {
        (IntOp::Add, 32) => (Test::SumOverflows32, [lhs, rhs, flags]),
        (IntOp::Sub, 32) => (Test::DifferenceOverflows32, [lhs, rhs, flags]),
        (IntOp::Mul, 32) => (Test::ProductOverflows32, [lhs, rhs, flags]),
        (IntOp::Add | IntOp::Mul, 64) => (Test::EitherIsLarge64, [lhs, rhs, bias]),
        (IntOp::Sub, 64) if !is_unsigned => (Test::EitherIsLarge64, [lhs, rhs, bias]),
        _ => (Test::NotBelow32, [zero; 3]),
    };
    let is_poison = move |[a, b]: [u64; 2]| {
        (is_signed && overflows(operation, true, width, a, b))
            || (is_unsigned && overflows(operation, false, width, a, b))
    };
    let reason = "this overflows, though it promises not to";
    mark(d, [result][..].into(), (test, &screened), [lhs, rhs], reason, is_poison)[0]
}
