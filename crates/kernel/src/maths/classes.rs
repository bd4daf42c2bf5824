//! Tests for the class of a number.

use lowtide_ir::number::{FloatPredicate, IntOp, IntPredicate};

use crate::{Builder, Format, Math, Ty, Value};

pub const NAN: u32 = 0b11;
pub const INFINITE: u32 = 0b10_0000_0100;
pub const FINITE: u32 = 0b01_1111_1000;
pub const NORMAL: u32 = 0b01_0000_1000;

/// The bits of `classes` are those of `llvm.is.fpclass`, from signalling NaN up to positive infinity.
pub fn is_of_class(b: &mut Builder, format: Format, value: Value, classes: u32) -> Value {
    let tests = [
        (NAN, FloatPredicate::Uno),
        (INFINITE, FloatPredicate::Oeq),
        (FINITE, FloatPredicate::Olt),
        (NAN | INFINITE, FloatPredicate::Ueq),
    ];
    if let Some((_, predicate)) = tests.into_iter().find(|test| test.0 == classes) {
        let size = b.float(Math::Abs, format, &[value]);
        let infinity = b.real(format, f64::INFINITY);
        return b.float_compare(predicate, format, size, infinity);
    }
    // Each class is a range of the bits. These are where those of a magnitude start.
    let normal = 1 << format.lane().mantissa_bits();
    let infinite = format.sign() - normal;
    let starts = [0, 1, normal, infinite, infinite + 1, infinite + normal / 2, format.sign()];
    let bits = b.resize(value, format.ty().max(Ty::B32), false);
    let mut holds = b.bool(false);
    for (sign, numbers) in [(0, [6, 7, 8, 9, 0, 1]), (format.sign(), [5, 4, 3, 2, 0, 1])] {
        let mut start = 0;
        for run in numbers.map(|number| classes >> number & 1 != 0).chunk_by(|first, second| first == second)
        {
            if run[0] {
                let from_start = b.int_by(IntOp::Sub, bits, sign + starts[start]);
                let is_inside =
                    b.compare_with(IntPredicate::Ult, from_start, starts[start + run.len()] - starts[start]);
                holds = b.int(IntOp::Or, holds, is_inside);
            }
            start += run.len();
        }
    }
    holds
}
