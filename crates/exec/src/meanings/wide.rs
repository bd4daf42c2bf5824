//! Integers of more than 64 bits, which take several registers. They are rare, so this is plain rather than quick.

use lowtide_ir::Result;
use lowtide_ir::number::{CastOp, Int, IntOp, IntPredicate, Scalar};
use num_bigint::{BigInt, BigUint};

use super::calls::Call;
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

/// An intrinsic of [`super::integers`], lane by lane.
pub fn intrinsic(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let ty = call.argument(d, 0)?.ty;
    let width = d.lane_bits(ty)?;
    let count = width.div_ceil(64) as usize;
    let name = call.name.trim_start_matches("llvm.");
    let (compute, is_signed) = meaning(name).ok_or_else(|| call.unmodelled(d))?;
    let has_flag = name.ends_with("with.overflow");
    let saturates = name.ends_with(".sat");
    let result_width = if has_flag { width } else { d.lane_bits(call.result)? };
    let result_count = result_width.div_ceil(64) as usize;

    let mut values = Registers::new();
    let mut flags = Registers::new();
    for start in (0..call.arguments[0].registers.len()).step_by(count) {
        let operands = call.arguments.iter().filter(|operand| operand.ty == ty);
        let inputs = operands.flat_map(|operand| &operand.registers[start..start + count]).copied().collect();
        let outputs = d.map_many(inputs, result_count + 1, move |inputs, outputs| {
            let mut operands = inputs.chunks(count).map(|words| read(words, width, is_signed));
            let exact = compute(width, std::array::from_fn(|_| operands.next().unwrap_or_default()));
            let least = if is_signed { -bit(width - 1) } else { BigInt::ZERO };
            let nearest = exact.clone().clamp(least.clone(), least + bit(width) - 1);
            outputs[result_count] = (nearest != exact).into();
            write(if saturates { nearest } else { exact }, result_width, &mut outputs[..result_count]);
        });
        values.extend_from_slice(&outputs[..result_count]);
        flags.extend(has_flag.then_some(outputs[result_count]));
    }
    values.extend(flags);
    Ok(values)
}

/// Gives the result before it is cut to the width.
type Exact = fn(u32, [BigInt; 3]) -> BigInt;

/// The flag says whether the operands have a sign.
fn meaning(name: &str) -> Option<(Exact, bool)> {
    let stem = name.split('.').next()?;
    let exact: Exact = match stem {
        "abs" => |_, [a, ..]| a.magnitude().clone().into(),
        "ctlz" => |width, [a, ..]| (u64::from(width) - a.bits()).into(),
        "cttz" => |width, [a, ..]| a.trailing_zeros().unwrap_or(width.into()).into(),
        "ctpop" => |_, [a, ..]| a.magnitude().count_ones().into(),
        "bitreverse" => |width, [a, ..]| rearranged(&a, width, |bit| width - 1 - bit),
        "bswap" => |width, [a, ..]| rearranged(&a, width, |bit| (width - 1 - bit) & !7 | bit & 7),
        "fshl" => |width, [high, low, by]| (high << width | low) << at_most(&(by % width), width) >> width,
        "fshr" => |width, [high, low, by]| (high << width | low) >> at_most(&(by % width), width),
        "smax" | "umax" => |_, [a, b, _]| a.max(b),
        "smin" | "umin" => |_, [a, b, _]| a.min(b),
        "scmp" | "ucmp" => |_, [a, b, _]| (a.cmp(&b) as i8).into(),
        "sadd" | "uadd" => |_, [a, b, _]| a + b,
        "ssub" | "usub" => |_, [a, b, _]| a - b,
        "smul" | "umul" => |_, [a, b, _]| a * b,
        "sshl" | "ushl" => |width, [a, by, _]| a << at_most(&by, width),
        _ => return None,
    };
    Some((exact, stem == "abs" || stem.starts_with('s')))
}

fn bit(position: u32) -> BigInt {
    BigInt::from(1) << position
}

fn at_most(value: &BigInt, limit: u32) -> u32 {
    u32::try_from(value).map_or(limit, |value| value.min(limit))
}

/// `source` gives the bit that each bit of the result comes from.
fn rearranged(value: &BigInt, width: u32, source: impl Fn(u32) -> u32) -> BigInt {
    let mut result = BigInt::ZERO;
    (0..width).for_each(|bit| result.set_bit(bit.into(), value.bit(source(bit).into())));
    result
}
