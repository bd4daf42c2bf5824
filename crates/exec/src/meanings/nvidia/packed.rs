//! Instructions on the parts of a word: conversions of small floats, byte permutes and dot products.

use lowtide_ir::Result;
use lowtide_ir::number::FloatFormat::{self, *};
use lowtide_ir::number::{sign_extend, truncate};
use lowtide_targets::llvm::Rounding;

use crate::decode::Decoder;
use crate::meanings::calls::Call;
use crate::meanings::library::rounded;
use crate::meanings::{External, integers};
use crate::program::{Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.f2tf32.*" => |d, call| narrow(d, call, F32, TF32).map(|fields| d.map([fields[0]], |[bits]| bits << 13)),
    "llvm.nvvm.ff2f16x2.*" | "llvm.nvvm.f2f16.*" => |d, call| narrow(d, call, F32, F16),
    "llvm.nvvm.ff2bf16x2.*" | "llvm.nvvm.f2bf16.*" => |d, call| narrow(d, call, F32, BF16),
    "llvm.nvvm.ff.to.*" => |d, call| narrow_to_small(d, call, F32),
    "llvm.nvvm.f16x2.to.*" => |d, call| narrow_to_small(d, call, F16),
    "llvm.nvvm.bf16x2.to.*" => |d, call| narrow_to_small(d, call, BF16),
    "llvm.nvvm.e4m3x2.to.*" | "llvm.nvvm.e5m2x2.to.*" | "llvm.nvvm.e2m3x2.to.*" | "llvm.nvvm.e3m2x2.to.*" | "llvm.nvvm.e2m1x2.to.*"
        | "llvm.nvvm.ue8m0x2.to.*" => widen,
    "llvm.nvvm.prmt" => |d, call| integers::bits(d, call, |_, [low, high, selectors]| permuted_bytes(high << 32 | low, selectors)),
    "llvm.nvvm.idp4a.*" => |d, call| dot(d, call, 8, 0),
    "llvm.nvvm.idp2a.*" => |d, call| call.immediates(d, 2).and_then(|[is_high]| dot(d, call, 16, is_high as u32 % 2 * 16)),
];

/// The format that a name mentions, and the bits that one of a pair takes.
fn small_format(name: &str) -> Option<(FloatFormat, u32)> {
    let formats = [
        ("e4m3x2", F8E4M3FN),
        ("e5m2x2", F8E5M2),
        ("e2m3x2", F6E2M3FN),
        ("e3m2x2", F6E3M2FN),
        ("e2m1x2", F4E2M1FN),
        ("ue8m0x2", F8E8M0FNU),
    ];
    formats
        .into_iter()
        .find(|format| name.contains(format.0))
        .map(|(_, format)| (format, format.width().next_power_of_two()))
}

fn rectified(value: f64, has_relu: bool) -> f64 {
    if has_relu && value.is_sign_negative() && !value.is_nan() { 0.0 } else { value }
}

/// Of two arguments, the first goes to the high half.
fn narrow(d: &mut Decoder<'_, '_, '_>, call: &Call, from: FloatFormat, to: FloatFormat) -> Result<Registers> {
    let has = |part| call.variant.split('.').any(|known| known == part);
    let ways = [("rn", Rounding::ToNearest), ("rz", Rounding::TowardZero), ("rna", Rounding::ToNearestAway)];
    let way = ways.into_iter().find(|way| has(way.0) && to != F8E8M0FNU).ok_or_else(|| call.unmodelled(d))?.1;
    let has_relu = has("relu");
    let largest = if has("satfinite") || to.width() <= 8 { to.largest() } else { f64::INFINITY };
    let convert = move |[bits]: [u64; 1]| {
        rounded(to, rectified(from.decode(bits.into()), has_relu).clamp(-largest, largest), way)
    };
    call.argument(d, 0)?;
    Ok(call
        .arguments
        .iter()
        .rev()
        .flat_map(|argument| &argument.registers)
        .map(|&input| d.map([input], convert))
        .collect())
}

fn narrow_to_small(d: &mut Decoder<'_, '_, '_>, call: &Call, from: FloatFormat) -> Result<Registers> {
    let (format, bits) = small_format(&call.variant).ok_or_else(|| call.unmodelled(d))?;
    let fields = narrow(d, call, from, format)?;
    d.assemble(&fields, bits, call.result)
}

fn widen(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let (from, bits) = small_format(&call.name).ok_or_else(|| call.unmodelled(d))?;
    let pair = call.argument(d, 0)?;
    let to = d.format(call.result)?;
    let has_relu = call.variant.contains("relu");
    let convert = move |[bits]: [u64; 1]| {
        to.encode(rectified(from.decode(truncate(bits, from.width()).into()), has_relu)) as u64
    };
    Ok(d.split(&pair.registers, pair.ty, bits)?
        .into_iter()
        .take(2)
        .map(|field| d.map([field], convert))
        .collect())
}

/// The top bit of a selector asks for the sign of the byte in all its bits.
fn permuted_bytes(bytes: u64, selectors: u64) -> u64 {
    let byte = |selector: u64| match bytes >> (selector % 8 * 8) & 0xFF {
        byte if selector & 8 == 0 => byte,
        byte => (byte >> 7) * 0xFF,
    };
    (0..4).fold(0, |word, at| word | byte(selectors >> (4 * at)) << (8 * at))
}

/// The first factor has fields of `bits`, and the second has bytes from bit `start` on.
fn dot(d: &mut Decoder<'_, '_, '_>, call: &Call, bits: u32, start: u32) -> Result<Register> {
    let [a, b] = call.scalars(d)?;
    let [sum] = call.scalars_from(d, call.arguments.len().max(1) - 1)?;
    let signs = [call.variant.starts_with('s'), call.variant.ends_with('s')];
    let field = |word: u64, bits, is_signed| {
        if is_signed { sign_extend(word, bits) } else { truncate(word, bits) as i64 }
    };
    Ok(d.map([a, b, sum], move |[a, b, sum]| {
        let product =
            |at: u32| field(a >> (bits * at), bits, signs[0]) * field(b >> (start + 8 * at), 8, signs[1]);
        truncate(sum.wrapping_add((0..32 / bits).map(product).sum::<i64>() as u64), 32)
    }))
}
