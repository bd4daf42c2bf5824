//! The fragments of `mma.sync`, as the PTX manual lays them out, and those of `wmma`, which it leaves open.

use lowtide_ir::Result;
use lowtide_ir::number::FloatFormat::{self, *};

use crate::decode::Decoder;
use crate::meanings::External;
use crate::meanings::calls::{Call, Operand};
use crate::meanings::matrix::{Factor, Fragment, Number, Product, Slot, require_whole_wave, shape};
use crate::program::Mode;
use crate::program::{Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.mma.*" => |d, call| mma(d, call, false),
    "llvm.nvvm.mma.and.popc.*" => |d, call| mma(d, call, false),
    "llvm.nvvm.mma.xor.popc.*" => |d, call| mma(d, call, true),
    "llvm.nvvm.wmma.*" => wmma,
];

pub(super) fn number(name: &str) -> Option<Number> {
    Some(match name {
        "tf32" => Number::Tf32,
        "e4m3" => Number::Float(F8E4M3FN),
        "e5m2" => Number::Float(F8E5M2),
        "b1" => Number::Unsigned(1),
        "s4" | "s8" | "s32" => Number::Signed(name[1..].parse().ok()?),
        "u4" | "u8" => Number::Unsigned(name[1..].parse().ok()?),
        _ => Number::Float(FloatFormat::from_name(name)?),
    })
}

/// The numbers in A, B, C and the result. Names mention only those that do not follow from the rest.
fn numbers(name: &str) -> Option<[Number; 4]> {
    const HALF: Number = Number::Float(F16);
    let sum_of = |factor| match factor {
        Number::Signed(_) | Number::Unsigned(_) => Number::Signed(32),
        Number::Float(F64) => factor,
        _ => Number::Float(F32),
    };
    Some(match name.split('.').filter_map(number).collect::<Vec<_>>()[..] {
        [result @ Number::Float(F16 | F32), sum] => [HALF, HALF, sum, result],
        [a] => [a, a, sum_of(a), sum_of(a)],
        [a, b] => [a, b, sum_of(a), sum_of(a)],
        [result, a, b, sum] => [a, b, sum, result],
        _ => return None,
    })
}

/// Takes the registers that hold `count` numbers from the front of the arguments.
fn take(
    d: &mut Decoder<'_, '_, '_>,
    arguments: &mut &[Operand],
    count: usize,
    number: Number,
) -> Result<Fragment> {
    let registers = (count * number.bits() as usize).div_ceil(number.bits().max(32) as usize);
    Fragment::new(d, arguments.split_off(..registers).unwrap_or_default(), number)
}

/// A group of four lanes holds a row of A or a column of B, a register's worth at a time.
fn mma(d: &mut Decoder<'_, '_, '_>, call: &Call, differences: bool) -> Result<Registers> {
    let is_plain = |&([m, n, k], rest): &([usize; 3], &str)| {
        matches!(m, 8 | 16)
            && n == 8
            && rest.starts_with("row.col")
            && !rest.contains("kind")
            && (m > 8 || k > 4 || rest.ends_with("f64"))
    };
    let parsed =
        shape(&call.variant).filter(is_plain).and_then(|(sizes, rest)| Some((sizes, numbers(rest)?)));
    let ([m, n, depth], [a, b, sum, result]) = parsed.ok_or_else(|| call.unmodelled(d))?;
    let mut arguments = &call.arguments[..];
    let per_register = (32 / a.bits()).max(1) as usize;
    let slot = |line: usize, k: usize, halves: usize| {
        let word = k / per_register;
        let within = k % per_register;
        (line % 8 * 4 + word % 4, (word / 4 * halves + line / 8) * per_register + within)
    };
    let a = Factor::new(take(d, &mut arguments, m * depth / 32, a)?, m, depth, |row, k| slot(row, k, m / 8));
    let b =
        Factor::new(take(d, &mut arguments, n * depth / 32, b)?, n, depth, |column, k| slot(column, k, 1));
    let product = Product::new(a, b, depth, take(d, &mut arguments, m * n / 32, sum)?);
    let product = Product { result, differences, saturates: call.variant.contains("satfinite"), ..product };
    let items = product.emit(d, call, |(lane, item)| [lane / 4 + item / 2 * 8, lane % 4 * 2 + item % 2])?;
    d.assemble(&items, result.bits(), call.result)
}

/// Here each lane has the next run of the matrix, row by row. A fragment with room to spare repeats it.
fn wmma_position((lane, item): Slot, per_lane: usize, [rows, columns]: [usize; 2]) -> [usize; 2] {
    let at = (lane * per_lane + item) % (rows * columns);
    [at / columns, at % columns]
}

fn wmma(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let ([m, n, k], rest) = shape(&call.variant).ok_or_else(|| call.unmodelled(d))?;
    let parts: Vec<_> = rest.split('.').collect();
    let (action, role, layout, element) = match parts[..] {
        ["mma", ..] => {
            return wmma_product(d, call, [m, n, k], numbers(rest).ok_or_else(|| call.unmodelled(d))?);
        }
        [action, role, layout, "stride", element, ..] => {
            (action, role, layout, number(element).filter(|number| number.bits() >= 8))
        }
        _ => return Err(call.unmodelled(d)),
    };
    let element = element.ok_or_else(|| call.unmodelled(d))?;
    let [base] = call.scalars(d)?;
    let [stride] = call.scalars_from(d, call.arguments.len().max(1) - 1)?;
    let sizes = match role {
        "a" => [m, k],
        "b" => [k, n],
        _ => [m, n],
    };
    let ty = d.cx.int_type(element.bits());
    let size = u64::from(element.bits() / 8);
    let by_rows = layout == "row";
    require_whole_wave(d);
    d.emit_for_order(|step| step.meet_in_wave());
    let lane = d.lane_id();
    let address = |d: &mut Decoder<'_, '_, '_>, item: usize, per_lane: usize| -> Register {
        d.map([base, stride, lane], move |[base, stride, lane]| {
            let [row, column] =
                wmma_position((lane as usize % 32, item), per_lane, sizes).map(|index| index as u64);
            let (line, within) = if by_rows { (row, column) } else { (column, row) };
            base.wrapping_add(line.wrapping_mul(stride as i32 as u64).wrapping_add(within).wrapping_mul(size))
        })
    };
    // The chip has another layout, so a profile counts none of these accesses.
    let mut items = Registers::new();
    if action == "load" {
        let per_lane = (d.widths(call.result)?.iter().sum::<u32>() / element.bits()) as usize;
        for item in 0..per_lane {
            let address = address(d, item, per_lane);
            items.extend(d.as_one_access(0, |d| d.load(ty, address, size, Mode::Plain))?);
        }
        items = d.assemble(&items, element.bits(), call.result)?;
    } else {
        let values =
            Fragment::new(d, call.arguments.get(1..call.arguments.len() - 1).unwrap_or_default(), element)?
                .items;
        for (item, &value) in values.iter().enumerate() {
            let address = address(d, item, values.len());
            d.as_one_access(0, |d| d.store(ty, &[value], address, size, Mode::Plain))?;
        }
    }
    d.emit_for_order(|step| step.meet_in_wave());
    Ok(items)
}

fn wmma_product(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    [m, n, depth]: [usize; 3],
    [a, b, sum, result]: [Number; 4],
) -> Result<Registers> {
    let mut arguments = &call.arguments[..];
    // Halves always come in eight registers.
    let count = |lines: usize| if a == Number::Float(F16) { 16 } else { (lines * depth / 32).max(1) };
    let slot = |at: usize, per_lane: usize| (at / per_lane, at % per_lane);
    let a = Factor::new(take(d, &mut arguments, count(m), a)?, m, depth, |row, k| {
        slot(row * depth + k, count(m))
    });
    let b = Factor::new(take(d, &mut arguments, count(n), b)?, n, depth, |column, k| {
        slot(k * n + column, count(n))
    });
    let product = Product { result, ..Product::new(a, b, depth, take(d, &mut arguments, m * n / 32, sum)?) };
    let items = product.emit(d, call, |slot| wmma_position(slot, m * n / 32, [m, n]))?;
    d.assemble(&items, result.bits(), call.result)
}
