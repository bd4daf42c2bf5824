//! Counting and moving bits, and arithmetic that saturates or tells of an overflow, at any width.

use lowtide_ir::number::{IntOp, IntOp::*, IntPredicate::*};
use lowtide_ir::{Result, Type};

use crate::import::State;
use crate::import::calls::Site;
use crate::import::integers::Int;
use crate::{Bits, Builder, Value, Values};

pub(super) type Results = (Int, Option<Value>);

pub(super) fn population(b: &mut Builder, value: &Int) -> Int {
    let mut total = b.word(0);
    for limb in value.pieces() {
        let word = Int::of(limb).widened(b, false);
        let count = b.count_bits(Bits::Count, word);
        total = b.int(Add, total, count);
    }
    Int::of((total, 32)).resized(b, value.bits, false)
}

pub(super) fn leading_zeros(b: &mut Builder, value: &Int) -> Int {
    let mut total = None;
    for limb in value.pieces() {
        let word = Int::of(limb).widened(b, false);
        let count = b.count_bits(Bits::LeadingZeros, word);
        let own = b.int_by(Sub, count, (b.ty(word).bits() - limb.1).into());
        total = Some(total.map_or(own, |below| {
            let is_zero = b.compare_with(Eq, word, 0);
            let both = b.int(Add, own, below);
            b.select(is_zero, both, own)
        }));
    }
    Int::of((total.unwrap_or_default(), 32)).resized(b, value.bits, false)
}

pub(super) fn trailing_zeros(b: &mut Builder, value: &Int) -> Int {
    let reversed = reversed(b, value);
    leading_zeros(b, &reversed)
}

pub(super) fn reversed(b: &mut Builder, value: &Int) -> Int {
    let reverse = |limb: crate::Piece| {
        let word = Int::of(limb).widened(b, false);
        let whole = b.count_bits(Bits::Reverse, word);
        let kept = b.int_by(ShrU, whole, (b.ty(word).bits() - limb.1).into());
        (b.narrow(kept, limb.1), limb.1)
    };
    let pieces: Vec<_> = value.pieces().into_iter().rev().map(reverse).collect();
    Int::from_pieces(b, &pieces, value.bits)
}

pub(super) fn swapped_bytes(b: &mut Builder, value: &Int) -> Int {
    let bytes = b.repack(&value.pieces(), std::iter::repeat_n(8, value.bits as usize / 8));
    Int::from_pieces(b, &bytes.into_iter().rev().map(|byte| (byte, 8)).collect::<Vec<_>>(), value.bits)
}

pub(super) fn funnel_shift(b: &mut Builder, x: &[Int], operation: IntOp) -> Int {
    let (moved, filler, opposite) = if operation == Shl { (&x[0], &x[1], ShrU) } else { (&x[1], &x[0], Shl) };
    let bits = i64::from(moved.bits);
    if bits == 1 {
        return moved.clone();
    }
    let distance = x[2].by(b, RemU, bits);
    // Two steps, so that neither is by the whole width.
    let rest = distance.like(b, bits - 1).apply(b, Sub, &distance);
    let filled = filler.by(b, opposite, 1).apply(b, opposite, &rest);
    moved.apply(b, operation, &distance).apply(b, Or, &filled)
}

pub(super) fn three_way(
    b: &mut Builder,
    x: &[Int],
    predicates: [lowtide_ir::number::IntPredicate; 2],
) -> Int {
    let [above, below] =
        predicates.map(|predicate| Int::of((x[0].compare(b, predicate, &x[1]), 1)).resized(b, 32, false));
    above.apply(b, Sub, &below)
}

/// The result in enough bits that it cannot wrap.
fn exact(b: &mut Builder, x: &[Int], operation: IntOp, is_signed: bool) -> Int {
    let bits = if matches!(operation, Add | Sub) {
        x[0].bits + 2
    } else {
        2 * x[0].bits + u32::from(operation == Shl)
    };
    let bits = if bits <= 32 { 32 } else { bits.next_multiple_of(64) };
    let lhs = x[0].resized(b, bits, is_signed);
    let rhs = x[1].resized(b, bits, is_signed && operation != Shl);
    lhs.apply(b, operation, &rhs)
}

pub(super) fn checked(b: &mut Builder, x: &[Int], operation: IntOp, is_signed: bool) -> Results {
    let result = x[0].apply(b, operation, &x[1]);
    let overflows = match (operation, is_signed) {
        (Add, false) => result.compare(b, Ult, &x[0]),
        (Sub, false) => x[0].compare(b, Ult, &x[1]),
        _ => {
            let exact = exact(b, x, operation, is_signed);
            result.resized(b, exact.bits, is_signed).compare(b, Ne, &exact)
        }
    };
    (result, Some(overflows))
}

pub(super) fn saturated(b: &mut Builder, x: &[Int], operation: IntOp, is_signed: bool) -> Results {
    let exact = exact(b, x, operation, is_signed);
    let size = i64::from(x[0].bits - u32::from(is_signed));
    let end = exact.like(b, 1).by(b, Shl, size);
    let most = end.by(b, Sub, 1);
    let least = if is_signed { end.negated(b) } else { end.like(b, 0) };
    (exact.apply(b, MinS, &most).apply(b, MaxS, &least).resized(b, x[0].bits, false), None)
}

pub(super) fn steps(s: &mut State<'_, '_>, site: &Site<'_>) -> Result<Values> {
    let layout = s.layout(site.result.unwrap_or(Type::NONE))?;
    let bits = layout.lanes[..layout.stride()].iter().sum();
    Ok((0..layout.count as i64).flat_map(|step| Int::constant(&mut s.b, bits, step).limbs).collect())
}
