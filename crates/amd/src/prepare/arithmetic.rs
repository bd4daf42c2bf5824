//! Division, square roots and the upper half of a long product, from the instructions that there are.

use lowtide_ir::number::{FloatPredicate, IntOp::*, IntPredicate, IntPredicate::*};
use lowtide_kernel::{Builder, Format, Math, Number, Op, Rewriter, Ty, Value};

/// Just below 2^32, so that an estimate of a reciprocal is never too large.
const BELOW_WORD: f64 = 4_294_966_784.0;

pub fn expand(r: &mut Rewriter<'_>, value: Value) -> Value {
    let x = r.operands(value);
    let b = &mut r.b;
    let new = match r.old.op(value) {
        Op::Int(DivU) => quotient(b, x[0], x[1]),
        Op::Int(_) => {
            let is_narrow = x.iter().all(|&side| b.facts(side).fits_i32());
            let ty = if is_narrow { Ty::B32 } else { b.ty(x[0]) };
            let wide = b.ty(x[0]);
            let x = [x[0], x[1]].map(|side| b.resize(side, ty, true));
            let signs = x.map(|side| b.int_by(ShrS, side, (ty.bits() - 1).into()));
            let [lhs, rhs] = x.map(|side| magnitude(b, side));
            let size = quotient(b, lhs, rhs);
            let sign = b.int(Xor, signs[0], signs[1]);
            let [size, sign] =
                [(size, false), (sign, true)].map(|(value, is_signed)| b.resize(value, wide, is_signed));
            negated_if(b, size, sign)
        }
        Op::MulHigh { is_signed } => high_product(b, x[0], x[1], is_signed),
        Op::Float(_, Format::F64, _) => double_root(b, x[0]),
        _ => single_root(b, x[0]),
    };
    b.assume(new, r.old.facts(value))
}

/// `sign` is all ones or zero.
fn negated_if(b: &mut Builder, value: Value, sign: Value) -> Value {
    let flipped = b.int(Xor, value, sign);
    b.int(Sub, flipped, sign)
}

/// Adds one to a quotient whose remainder is still as large as the divisor.
fn corrected(b: &mut Builder, [quotient, rest]: [Value; 2], divisor: Value) -> [Value; 2] {
    let is_short = b.compare(Uge, rest, divisor);
    let next = [b.int_by(Add, quotient, 1), b.int(Sub, rest, divisor)];
    [b.select(is_short, next[0], quotient), b.select(is_short, next[1], rest)]
}

fn quotient(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    if b.ty(dividend) == Ty::B32 {
        return word_quotient(b, dividend, divisor);
    }
    let both = b.int(Or, dividend, divisor);
    let high = b.high(both);
    let is_small = b.compare_with(Eq, high, 0);
    let short = |b: &mut Builder| {
        let [dividend, divisor] = [dividend, divisor].map(|side| b.low(side));
        let quotient = word_quotient(b, dividend, divisor);
        [b.extend(quotient, false)][..].into()
    };
    b.branch(is_small, short, |b| [long_quotient(b, dividend, divisor)][..].into())[0]
}

/// `dividend - dividend / divisor * divisor` of words, which is how the builder writes a remainder.
pub fn remainder(r: &mut Rewriter<'_>, value: Value) -> Option<Value> {
    let old = r.old;
    let [dividend, taken, _] = old.made_by(value, Op::Int(Sub)).filter(|_| old.ty(value) == Ty::B32)?;
    let [lhs, rhs, _] = old.made_by(taken, Op::Int(Mul))?;
    let (quotient, divisor) = [(lhs, rhs), (rhs, lhs)].into_iter().find(|&(quotient, divisor)| {
        matches!(old.op(quotient), Op::Int(DivS | DivU)) && old.operands(quotient) == [dividend, divisor]
    })?;
    let [dividend, divisor] = [dividend, divisor].map(|side| r.get(side));
    let b = &mut r.b;
    let is_signed = old.op(quotient) == Op::Int(DivS);
    let [size, divisor] = [dividend, divisor].map(|side| if is_signed { magnitude(b, side) } else { side });
    // A difference that wraps round is larger than what it was taken from.
    let rest = (0..2).fold(estimate(b, size, divisor)[1], |rest, _| {
        let less = b.int(Sub, rest, divisor);
        b.int(MinU, rest, less)
    });
    let sign = if is_signed { b.int_by(ShrS, dividend, 31) } else { b.word(0) };
    let rest = negated_if(b, rest, sign);
    Some(b.assume(rest, old.facts(value)))
}

/// Compares a sum that cannot carry with a constant, without making the sum.
pub fn comparison(r: &mut Rewriter<'_>, value: Value, predicate: IntPredicate) -> Option<Value> {
    let old = r.old;
    let [sum, limit, _] = old.inst(value).args;
    let (term, added) = old.with_constant(sum, Op::Int(Add)).or(old.with_constant(sum, Op::Int(Or)))?;
    let limit = old
        .constant(limit)
        .filter(|&limit| limit < 1 << 31 && old.facts(term).ones & added == 0)?
        .checked_sub(added)?;
    let term = r.get(term);
    Some(r.b.compare_with(predicate, term, limit))
}

fn magnitude(b: &mut Builder, value: Value) -> Value {
    if b.ty(value) == Ty::B64 {
        let sign = b.int_by(ShrS, value, 63);
        return negated_if(b, value, sign);
    }
    let negated = b.int_by(Mul, value, u64::MAX);
    b.int(MaxS, value, negated)
}

fn word_quotient(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let rough = estimate(b, dividend, divisor);
    let once = corrected(b, rough, divisor);
    corrected(b, once, divisor)[0]
}

/// A quotient and its remainder. One step of Newton's method in integers leaves the quotient at most 2 short.
fn estimate(b: &mut Builder, dividend: Value, divisor: Value) -> [Value; 2] {
    let real = b.convert(divisor, Number::U32, Number::F32);
    let estimate = b.float(Math::Rcp, Format::F32, &[real]);
    let scale = b.real(Format::F32, BELOW_WORD);
    let scaled = b.float(Math::Mul, Format::F32, &[estimate, scale]);
    let first = b.convert(scaled, Number::F32, Number::U32);
    let negated = b.int_by(Mul, divisor, u64::MAX);
    let error = b.int(Mul, negated, first);
    let step = b.mul_high(first, error, false);
    let reciprocal = b.int(Add, first, step);
    let quotient = b.mul_high(dividend, reciprocal, false);
    let taken = b.int(Mul, quotient, divisor);
    [quotient, b.int(Sub, dividend, taken)]
}

/// Each estimate in `f64` is too small by less than one part in 2^47, so two leave the quotient at most 1 short.
fn long_quotient(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let real = b.convert(divisor, Number::U64, Number::F64);
    let nearly_one = b.real(Format::F64, 1.0 - 2f64.powi(-49));
    let reciprocal = b.float(Math::Div, Format::F64, &[nearly_one, real]);
    let mut state = [b.bits(Ty::B64, 0), dividend];
    for _ in 0..2 {
        let rest = b.convert(state[1], Number::U64, Number::F64);
        let estimate = b.float(Math::Mul, Format::F64, &[rest, reciprocal]);
        let part = b.convert(estimate, Number::F64, Number::U64);
        let taken = b.int(Mul, part, divisor);
        state = [b.int(Add, state[0], part), b.int(Sub, state[1], taken)];
    }
    corrected(b, state, divisor)[0]
}

fn high_product(b: &mut Builder, lhs: Value, rhs: Value, is_signed: bool) -> Value {
    let halves = |b: &mut Builder, value| [b.low(value), b.high(value)].map(|half| b.extend(half, false));
    let [x, y] = [lhs, rhs].map(|side| halves(b, side));
    let multiply_add = |b: &mut Builder, lhs, rhs, addend| {
        let product = b.int(Mul, lhs, rhs);
        let sum = b.int(Add, product, addend);
        (sum, halves(b, sum))
    };
    let zero = b.bits(Ty::B64, 0);
    let (_, lowest) = multiply_add(b, x[0], y[0], zero);
    let (_, first) = multiply_add(b, x[1], y[0], lowest[1]);
    let (_, second) = multiply_add(b, x[0], y[1], first[0]);
    let carries = b.int(Add, first[1], second[1]);
    let (unsigned, _) = multiply_add(b, x[1], y[1], carries);
    // Read as unsigned, a negative factor is too large by 2^64.
    [(lhs, rhs), (rhs, lhs)].into_iter().filter(|_| is_signed).fold(unsigned, |high, (own, other)| {
        let sign = b.int_by(ShrS, own, 63);
        let excess = b.int(And, sign, other);
        b.int(Sub, high, excess)
    })
}

/// Takes the root of a tiny number scaled up by `2^(2 * power)`, since its steps would lose digits.
fn scaled(
    b: &mut Builder,
    format: Format,
    x: Value,
    power: i32,
    root: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let least = b.real(format, 2f64.powi(if format == Format::F64 { -767 } else { -96 }));
    let is_tiny = b.float_compare(FloatPredicate::Olt, format, x, least);
    let scale = |b: &mut Builder, value, power: i32| {
        let [power, none] = [power, 0].map(|power| b.word(power as u32));
        let power = b.select(is_tiny, power, none);
        b.float(Math::Ldexp, format, &[value, power])
    };
    let x = scale(b, x, 2 * power);
    let root = root(b, x);
    scale(b, root, -power)
}

/// `c - a * b`.
fn residual(b: &mut Builder, format: Format, [lhs, rhs, addend]: [Value; 3]) -> Value {
    let negated = b.float(Math::Neg, format, &[lhs]);
    b.float(Math::Fma, format, &[negated, rhs, addend])
}

/// The estimate is within one place, and the sign of a residual shows whether a neighbour is nearer.
fn single_root(b: &mut Builder, x: Value) -> Value {
    const F32: Format = Format::F32;
    scaled(b, F32, x, 16, |b, x| {
        let estimate = b.float(Math::RoughSqrt, F32, &[x]);
        let zero = b.real(F32, 0.0);
        [(u64::MAX, FloatPredicate::Ole), (1, FloatPredicate::Ogt)].into_iter().fold(
            estimate,
            |root, (step, predicate)| {
                let neighbour = b.int_by(Add, estimate, step);
                let left = residual(b, F32, [neighbour, estimate, x]);
                let is_nearer = b.float_compare(predicate, F32, left, zero);
                b.select(is_nearer, neighbour, root)
            },
        )
    })
}

/// Refines the root and half its reciprocal together, and then the root twice more.
fn double_root(b: &mut Builder, x: Value) -> Value {
    const F64: Format = Format::F64;
    scaled(b, F64, x, 128, |b, x| {
        let estimate = b.float(Math::Rsqrt, F64, &[x]);
        let half = b.real(F64, 0.5);
        let first = [x, half].map(|factor| b.float(Math::Mul, F64, &[factor, estimate]));
        let error = residual(b, F64, [first[1], first[0], half]);
        let [mut root, slope] = first.map(|part| b.float(Math::Fma, F64, &[part, error, part]));
        for _ in 0..2 {
            let left = residual(b, F64, [root, root, x]);
            root = b.float(Math::Fma, F64, &[left, slope, root]);
        }
        // Only zero and infinity are their own doubles.
        let doubled = b.float(Math::Add, F64, &[x, x]);
        let is_fixed = b.float_compare(FloatPredicate::Oeq, F64, doubled, x);
        let is_valid = b.float_compare(FloatPredicate::Ord, F64, estimate, estimate);
        let is_own_root = b.int(And, is_fixed, is_valid);
        b.select(is_own_root, x, root)
    })
}
