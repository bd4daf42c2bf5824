//! AMD's own arithmetic: estimates, the parts of a float, and fields of bits.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use lowtide_ir::Result;
use num_bigint::BigUint;

use crate::decode::Decoder;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::integers::bits;
use crate::meanings::library::{by_c_name, class_of, floats, to_integer};
use crate::program::Registers;

pub static EXTERNALS: &[External] = externals![
    "llvm.amdgcn.sqrt" | "llvm.amdgcn.exp2" | "llvm.amdgcn.tanh" => |d, call| by_c_name(d, call, &call.name["llvm.amdgcn.".len()..]),
    "llvm.amdgcn.rsq" => |d, call| by_c_name(d, call, "rsqrt"),
    "llvm.amdgcn.log" => |d, call| by_c_name(d, call, "log2"),
    "llvm.amdgcn.sin" => |d, call| floats(d, call, |[turns]| libm::sin(turns * TAU)),
    "llvm.amdgcn.cos" => |d, call| floats(d, call, |[turns]| libm::cos(turns * TAU)),
    "llvm.amdgcn.rcp" => |d, call| floats(d, call, |[x]| x.recip()),
    "llvm.amdgcn.fmed3" => |d, call| floats(d, call, |[a, b, c]| match a.is_nan() || b.is_nan() || c.is_nan() {
        true => a.min(b).min(c),
        false => a.min(b).max(a.max(b).min(c)),
    }),
    "llvm.amdgcn.fract" => fraction,
    "llvm.amdgcn.frexp.mant" => |d, call| floats(d, call, |[x]| libm::frexp(x).0),
    "llvm.amdgcn.frexp.exp" => |d, call| to_integer(d, call, |x| if x.is_finite() { libm::frexp(x).1.into() } else { 0.0 }),
    "llvm.amdgcn.class" => |d, call| {
        let format = d.format(call.argument(d, 0)?.ty)?;
        call.lanewise(d, |d, lanes| d.map(lanes, move |[x, classes]| classes >> class_of(format, x) & 1))
    },
    "llvm.amdgcn.trig.preop" => |d, call| bits(d, call, |_, [x, segment]| two_over_pi(x, segment).to_bits()),
    "llvm.amdgcn.perm" => |d, call| bits(d, call, |_, [high, low, selectors]| permuted_bytes(high << 32 | low, selectors)),
    "llvm.amdgcn.alignbit" => |d, call| bits(d, call, |_, [high, low, distance]| (high << 32 | low) >> (distance & 31)),
    "llvm.amdgcn.ubfe.i32" => |d, call| bits(d, call, |_, [word, start, size]| word >> (start & 31) & !(!0 << (size & 31))),
    "llvm.amdgcn.sbfe.i32" => |d, call| bits(d, call, |_, [word, start, size]| {
        signed((word as i32 >> (start & 31)) as u64, size & 31) as u64
    }),
    "llvm.amdgcn.mul.u24" => |d, call| bits(d, call, |_, [lhs, rhs]| (lhs & 0xFF_FFFF) * (rhs & 0xFF_FFFF)),
    "llvm.amdgcn.mul.i24" => |d, call| bits(d, call, |_, [lhs, rhs]| (signed(lhs, 24) * signed(rhs, 24)) as u64),
];

/// The lowest bits of a word, which may be none.
fn signed(word: u64, size: u64) -> i64 {
    (word as i64).checked_shl(64 - size as u32).map_or(0, |top| top >> (64 - size))
}

/// It stays below 1, which a small negative number would round to.
fn fraction(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let format = d.format(call.result)?;
    let most = format.decode(format.encode(1.0) - 1);
    call.lanewise(d, |d, lanes| d.map_floats(format, lanes, move |[x]| (x - x.floor()).clamp(0.0, most)))
}

fn permuted_bytes(bytes: u64, selectors: u64) -> u64 {
    let byte = |selector: u64| match selector {
        0..8 => bytes >> (8 * selector) & 0xFF,
        8..12 => (bytes >> (16 * (selector - 8) + 15) & 1) * 0xFF,
        12 => 0,
        _ => 0xFF,
    };
    (0..4).fold(0, |word, at| word | byte(selectors >> (8 * at) & 0xFF) << (8 * at))
}

/// The chip holds so many bits of 2 / π.
const DIGITS: u64 = 1201;

/// 53 bits of 2 / π. Segment 0 starts after those that make only whole turns of `x`, and a very large `x` has them scaled.
fn two_over_pi(x: u64, segment: u64) -> f64 {
    static BITS: LazyLock<BigUint> = LazyLock::new(|| {
        // π / 2 is the sum over n of n! / (3 · 5 · ... · (2n + 1)). Each term gives a bit.
        let precision = DIGITS + 64;
        let one = BigUint::from(1u8) << precision;
        let half_pi = (1..precision).rev().fold(one.clone(), |sum, n| &one + sum * n / (2 * n + 1));
        (one << DIGITS) / half_pi
    });
    let exponent = x >> 52 & 0x7FF;
    let start = 53 * (segment & 31) + exponent.saturating_sub(1077);
    let bit = |at: u64| u64::from(at < DIGITS && BITS.bit(DIGITS - 1 - at));
    let bits = (start..start + 53).fold(0, |bits, at| bits << 1 | bit(at));
    libm::ldexp(bits as f64, if exponent >= 1968 { 128 } else { 0 } - 53 - start as i32)
}
