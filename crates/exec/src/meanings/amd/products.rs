//! The register layouts of MFMA and WMMA, as the CDNA and RDNA instruction set guides give them.

use lowtide_ir::Result;
use lowtide_ir::number::FloatFormat::{self, *};
use lowtide_targets::chips::Features;

use super::packed::small_format;
use crate::decode::Decoder;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::matrix::{Factor, Fragment, Number, Product, Slot, shape};
use crate::program::Registers;

pub static EXTERNALS: &[External] = externals![
    "llvm.amdgcn.mfma.*" => mfma,
    "llvm.amdgcn.mfma.scale.*" => scaled_mfma,
    "llvm.amdgcn.wmma.*" => wmma,
];

const LANES: usize = 64;
/// In the order of the codes that a scaled MFMA takes.
const SCALED_FORMATS: [FloatFormat; 5] = [F8E4M3FN, F8E5M2, F6E2M3FN, F6E3M2FN, F4E2M1FN];

fn number(d: &Decoder<'_, '_, '_>, name: &str) -> Option<Number> {
    match name {
        "xf32" => Some(Number::Tf32),
        "i8" | "iu8" => Some(Number::Signed(8)),
        "iu4" => Some(Number::Signed(4)),
        "i32" => Some(Number::Signed(32)),
        _ => FloatFormat::from_name(name).or(small_format(d, name)).map(Number::Float),
    }
}

/// From a name such as `f32.16x16x32.fp8.bf8`: the sizes, and the numbers in A, B and the sum.
fn parse(d: &Decoder<'_, '_, '_>, call: &Call) -> Result<([usize; 3], [Number; 3])> {
    let parsed = || {
        let (sum, rest) = call.variant.split_once('.')?;
        let (sizes, factors) = shape(rest)?;
        let mut factors =
            factors.split('.').map(|name| number(d, if name == "f8f6f4" { "fp8" } else { name }));
        let a = factors.next()??;
        let b = factors.next().flatten();
        let b = b.filter(|b| b.bits() == 8).unwrap_or(a);
        (sizes[0] == sizes[1] && sizes[0] <= 32).then_some((sizes, [a, b, number(d, sum)?]))
    };
    parsed().ok_or_else(|| call.unmodelled(d))
}

fn fragment(d: &mut Decoder<'_, '_, '_>, call: &Call, argument: usize, number: Number) -> Result<Fragment> {
    Fragment::new(d, std::slice::from_ref(call.argument(d, argument)?), number)
}

/// The row and the column that a slot of an MFMA's sum holds, each counted through all the independent blocks.
fn mfma_lines((lane, item): Slot, size: usize, is_double: bool) -> [usize; 2] {
    let column = lane % size;
    let group = lane / size;
    let groups = LANES / size;
    let (block, row) = match (size, is_double) {
        (4, true) => (group % 4, group / 4),
        (4, false) => (group, item),
        (_, true) => (0, group + groups * item),
        // Four rows in a lane, then on through the lanes, and then through the items again.
        _ => {
            let row = item % 4 + 4 * (group + groups * (item / 4));
            (row / size, row % size)
        }
    };
    [block * size + row, block * size + column]
}

fn mfma(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let ([size, _, depth], numbers) = parse(d, call)?;
    let [broadcast_bits, source_block, pattern] = call.immediates(d, 3)?;
    let mut a = fragment(d, call, 0, numbers[0])?;
    let mut b = fragment(d, call, 1, numbers[1])?;
    let mut sum = fragment(d, call, 2, numbers[2])?;
    let lines = sum.items.len() * LANES / size;
    let per_lane = a.items.len();
    let is_double = numbers[2] == Number::Float(F64);
    let mut broadcast = (1 << broadcast_bits.min(4)) - 1;
    let mut pattern = pattern as usize;
    if is_double {
        // From gfx942 on, the bits of the pattern negate the three matrices.
        let negated =
            [&mut a, &mut b, &mut sum].into_iter().enumerate().filter(|(bit, _)| pattern >> bit & 1 != 0);
        for (_, fragment) in
            negated.filter(|_| d.loader.settings.chip.has(Features::GFX942)).collect::<Vec<_>>()
        {
            fragment.items.iter_mut().for_each(|item| *item = d.map([*item], |[bits]| bits ^ 1 << 63));
        }
        (broadcast, pattern) = (0, 0);
    }
    let slot = |line: usize, k: usize| (line + lines * (k / per_lane), k % per_lane);
    let a = Factor::new(a, lines, depth, |line, k| {
        let block = ((line / size) & !broadcast) | (source_block as usize & broadcast);
        slot(block * size + line % size, k)
    });
    let b = Factor::new(b, lines, depth, |line, k| {
        let (lane, item) = slot(line, k);
        let lane = match pattern {
            0 => lane,
            1 | 2 => lane % 32 + 32 * (pattern - 1),
            3 => (lane + 16) % LANES,
            _ => lane % 16 + 16 * (pattern % 4),
        };
        (lane, item)
    });
    Product::new(a, b, depth, sum).emit(d, call, |slot| mfma_lines(slot, size, is_double))
}

/// A lane holds 32 numbers in a row, or two runs of 16 if they are bytes.
fn scaled_mfma(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let ([size, _, depth], numbers) = parse(d, call)?;
    let formats = call.immediates::<2>(d, 3)?;
    if size * depth != 32 * LANES {
        return Err(call.unmodelled(d));
    }
    let mut factor = |side: usize| {
        let format = *SCALED_FORMATS.get(formats[side] as usize).ok_or_else(|| call.unmodelled(d))?;
        let [byte] = call.immediates(d, 5 + 2 * side)?;
        let [scales] = call.scalars_from(d, 6 + 2 * side)?;
        let run = if format.width() == 8 { 16 } else { 32 };
        let groups = LANES / size;
        let slot = |line, k: usize| (line + size * (k / run % groups), k % run + run * (k / run / groups));
        let mut factor = Factor::new(fragment(d, call, side, Number::Float(format))?, size, depth, slot);
        factor.scales = Some((d.map([scales], move |[scales]| scales >> (byte % 4 * 8) & 0xFF), size));
        Ok(factor)
    };
    let [mut a, mut b] = [factor(0)?, factor(1)?];
    // With two scales that are the constant 0, LLVM selects the instruction that has none.
    if [6, 8].into_iter().all(|scale| matches!(call.immediates(d, scale), Ok([0]))) {
        (a.scales, b.scales) = (None, None);
    }
    Product::new(a, b, depth, fragment(d, call, 2, numbers[2])?)
        .emit(d, call, |slot| mfma_lines(slot, size, false))
}

/// On gfx11 each half of the wave has all of A and B, and computes every other row. Later the halves share them.
fn wmma(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let ([_, _, depth], mut numbers) = parse(d, call)?;
    let chip = d.loader.settings.chip;
    if !chip.has(Features::WMMA) {
        return Err(call.unmodelled(d));
    }
    let is_integer = numbers[2] == Number::Signed(32);
    let is_gfx11 = !chip.has(Features::GFX12);
    let [a, b, sum] = if is_integer { [1, 3, 4] } else { [0, 1, 2] };
    let mut factor = |side: usize, argument: usize| {
        if is_integer && call.immediates(d, argument - 1)? == [0] {
            numbers[side] = Number::Unsigned(numbers[side].bits());
        }
        let slot = |line: usize, k: usize| {
            if is_gfx11 { (line, k) } else { (line % 16 + 16 * (2 * k / depth), k % depth.div_ceil(2)) }
        };
        Ok(Factor::new(fragment(d, call, argument, numbers[side])?, 32, depth, slot))
    };
    let a = factor(0, a)?;
    let b = factor(1, b)?;
    let mut sums = fragment(d, call, sum, numbers[2])?;
    let flag = call.immediates(d, sum + 1).map_or(0, |[flag]| flag as usize % 2);
    // A sum of 16 bits takes one half of each word on gfx11.
    let mut items = sums.items.clone();
    let step = sums.items.len().div_ceil(8);
    let first = if step == 2 { flag } else { 0 };
    sums.items = items.iter().copied().skip(first).step_by(step).collect();
    let product = Product { saturates: flag != 0, ..Product::new(a, b, depth, sums) };
    let row =
        |lane: usize, item: usize| if is_gfx11 { lane / 16 * 17 + 2 * item } else { lane / 16 * 8 + item };
    let results = product.emit(d, call, |(lane, item)| [row(lane, item), lane])?;
    items.iter_mut().skip(first).step_by(step).zip(results).for_each(|(item, result)| *item = result);
    d.assemble(&items, numbers[2].bits(), call.result)
}
