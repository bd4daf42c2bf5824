//! Integers of more than 64 bits, which take several registers. They are rare, so this is plain rather than quick.

use lowtide_ir::number::{CastOp, Int, IntOp, IntPredicate, Scalar};
use num_bigint::{BigInt, BigUint};

use crate::decode::Decoder;
use crate::program::{Register, Registers};

fn read(words: &[u64], width: u32, is_signed: bool) -> BigInt {
    let bits = words.iter().rfold(BigUint::ZERO, |whole, &word| whole << 64 | BigUint::from(word));
    Int::from(BigInt::from(bits)).wrap(width, is_signed).to_big()
}

fn write(value: BigInt, width: u32, words: &mut [u64]) {
    let bits = Int::from(value).wrap(width, false).to_big();
    words
        .iter_mut()
        .zip(bits.iter_u64_digits().chain(std::iter::repeat(0)))
        .for_each(|(word, digit)| *word = digit);
}

fn pair(words: &[u64], width: u32, is_signed: bool) -> [BigInt; 2] {
    <[_; 2]>::from(words.split_at(words.len() / 2)).map(|side| read(side, width, is_signed))
}

pub fn int_op(
    d: &mut Decoder<'_, '_, '_>,
    operation: IntOp,
    width: u32,
    lhs: &[Register],
    rhs: &[Register],
) -> Registers {
    use IntOp::*;
    d.map_many([lhs, rhs].concat().into(), lhs.len(), move |inputs, outputs| {
        let [a, b] = pair(inputs, width, matches!(operation, DivS | RemS | ShrS | MaxS | MinS));
        let shift = u32::try_from(&b).ok().filter(|&shift| shift < width);
        let result = match operation {
            Add => Some(a + b),
            Sub => Some(a - b),
            Mul => Some(a * b),
            DivS | DivU => a.checked_div(&b),
            RemS | RemU => (b != BigInt::ZERO).then(|| a % b),
            And => Some(a & b),
            Or => Some(a | b),
            Xor => Some(a ^ b),
            Shl => shift.map(|shift| a << shift),
            ShrS | ShrU => shift.map(|shift| a >> shift),
            MaxS | MaxU => Some(a.max(b)),
            MinS | MinU => Some(a.min(b)),
            CeilDivS | CeilDivU | FloorDivS => unreachable!("LLVM has no such instruction"),
        };
        write(result.unwrap_or_default(), width, outputs);
    })
}

pub fn compare(
    d: &mut Decoder<'_, '_, '_>,
    predicate: IntPredicate,
    width: u32,
    lhs: &[Register],
    rhs: &[Register],
) -> Register {
    use IntPredicate::*;
    d.map_many([lhs, rhs].concat().into(), 1, move |inputs, outputs| {
        let [a, b] = pair(inputs, width, matches!(predicate, Slt | Sle | Sgt | Sge));
        outputs[0] = predicate.holds(64, (a.cmp(&b) as i64 + 1) as u64, 1).into();
    })[0]
}

pub fn cast(
    d: &mut Decoder<'_, '_, '_>,
    operation: CastOp,
    value: &[Register],
    from: Scalar,
    to: Scalar,
) -> Registers {
    d.map_many(value.into(), to.width.div_ceil(64) as usize, move |inputs, outputs| {
        let value = match from.format {
            Some(format) => whole_part(format.decode(inputs[0].into())),
            None => read(inputs, from.width, operation != CastOp::UnsignedToFloat),
        };
        match to.format {
            Some(format) => outputs[0] = format.encode_integer(&value) as u64,
            None => write(value, to.width, outputs),
        }
    })
}

fn whole_part(value: f64) -> BigInt {
    let (fraction, exponent) = libm::frexp(if value.is_finite() { value.trunc() } else { 0.0 });
    BigInt::from(libm::ldexp(fraction, 53) as i64) << exponent >> 53
}
