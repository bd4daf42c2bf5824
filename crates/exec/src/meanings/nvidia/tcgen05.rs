//! Blackwell's products, and its loads and stores of tensor memory, for one block at a time.

use lowtide_ir::Result;
use lowtide_ir::number::FloatFormat::{BF16, F8E4M3FN, F8E5M2, F16, F32};
use lowtide_ir::number::truncate;

use super::shared_matrix::{Form, LINE_BYTES, Lines};
use super::{in_each_lane, refuse};
use crate::decode::Decoder;
use crate::machine::Step;
use crate::machine::proxy::Issuer;
use crate::machine::tensor_memory::{Cell, place};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::matrix::{Number, require_whole_wave};
use crate::order::copies::CopyKind;
use crate::program::{Lanes, Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.tcgen05.alloc.cg1" | "llvm.nvvm.tcgen05.alloc.shared.cg1" => |d, call| {
        once_in_warp(d, call, |step, Issuer { lane, site }, [target, count]| {
            let address = step.allocate_columns(count, site) as u32;
            step.fill_bytes(lane, target, &address.to_le_bytes(), 1, site);
        })
    },
    "llvm.nvvm.tcgen05.dealloc.cg1" => |d, call| {
        once_in_warp(d, call, |step, issuer, [address, count]| step.free_columns(address, count, issuer.site))
    },
    "llvm.nvvm.tcgen05.commit.cg1" | "llvm.nvvm.tcgen05.commit.shared.cg1" => |d, call| {
        let operands = call.scalars(d)?;
        in_each_lane(d, operands, |step, lane, [mbarrier], site| step.commit_products(lane, mbarrier, site));
        Ok(())
    },
    "llvm.nvvm.tcgen05.ld.*" => load,
    "llvm.nvvm.tcgen05.st.*" => store,
    "llvm.nvvm.tcgen05.mma.shared" => |d, call| multiply(d, call, true),
    "llvm.nvvm.tcgen05.mma.tensor" => |d, call| multiply(d, call, false),
    "llvm.nvvm.tcgen05.relinq.alloc.permit.*" | "llvm.nvvm.tcgen05.wait.*" | "llvm.nvvm.tcgen05.fence.*" => |_, _| Ok(()),
];

fn once_in_warp(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    work: fn(&mut Step<'_, '_>, Issuer, [u64; 2]),
) -> Result<()> {
    let operands = call.scalars(d)?;
    require_whole_wave(d);
    in_each_lane(d, operands, move |step, lane, values, site| {
        if lane == step.active.lowest() {
            step.meet_in_wave();
            work(step, Issuer { lane, site }, values);
            step.meet_in_wave();
        }
    });
    Ok(())
}

/// The row and the column for a lane and one of its registers, given the columns between the halves of the warp.
type Layout = fn(usize, usize, usize) -> [usize; 2];

/// Each shape, with the registers in one repeat.
const SHAPES: [(&str, usize, Layout); 5] = [
    ("32x32b", 1, |lane, item, _| [lane, item]),
    ("16x32bx2", 1, |lane, item, apart| [lane % 16, item + lane / 16 * apart]),
    ("16x64b", 1, |lane, item, _| [lane / 4 + 8 * (lane % 2), lane / 2 % 2 + 2 * item]),
    ("16x128b", 2, |lane, item, _| [lane / 4 + 8 * (item % 2), lane % 4 + 4 * (item / 2)]),
    ("16x256b", 4, |lane, item, _| {
        [lane / 4 + 8 * (item / 2 % 2), 2 * (lane % 4) + item % 2 + 8 * (item / 4)]
    }),
];

/// Gives `each` every register of every lane with its cell. The last argument asks for packing, which is not modelled.
fn transfer(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    registers: impl FnOnce(&mut Decoder<'_, '_, '_>, usize) -> Result<Registers>,
    each: fn(&mut Step<'_, '_>, Issuer, Register, [usize; 2]),
) -> Result<Registers> {
    let found = call.variant.rsplit_once(".x").and_then(|(name, repeats)| {
        Some((SHAPES.iter().find(|shape| shape.0 == name)?, usize::from(repeats.parse::<u8>().ok()?)))
    });
    let (Some((&(name, width, layout), repeats)), [0]) =
        (found, call.immediates(d, call.arguments.len().saturating_sub(1))?)
    else {
        return Err(call.unmodelled(d));
    };
    let [apart] = if name == "16x32bx2" { call.immediates(d, 1)? } else { [0] };
    let registers = registers(d, width * repeats)?;
    let moved = registers.clone();
    let operands = call.scalars(d)?;
    require_whole_wave(d);
    in_each_lane(d, operands, move |step, lane, [address], site| {
        for (item, &register) in moved.iter().enumerate() {
            let [row, column] = layout(lane, item, apart as u16 as usize);
            each(step, Issuer { lane, site }, register, place(address, row, column));
        }
    });
    Ok(registers)
}

fn load(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let words = transfer(
        d,
        call,
        |d, count| Ok(d.fresh(count)),
        |step, issuer, register, place| {
            let cell = step.cell_of_thread(issuer, place).copied();
            step.set(register, issuer.lane, cell.map_or(0, |cell| cell.value.into()));
            step.marks.set(register, issuer.lane, cell.and_then(|cell| cell.mark));
        },
    )?;
    d.assemble(&words, 32, call.result)
}

fn store(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let words = |d: &mut Decoder<'_, '_, '_>, count| {
        let value = call.argument(d, call.arguments.len().saturating_sub(2))?;
        let words = d.split(&value.registers, value.ty, 32)?;
        if words.len() == count { Ok(words) } else { Err(call.unmodelled(d)) }
    };
    transfer(d, call, words, |step, issuer, register, place| {
        let stored = Cell {
            value: step.get(register, issuer.lane) as u32,
            mark: step.marks.get(register, issuer.lane),
            product: None,
        };
        step.cell_of_thread(issuer, place).into_iter().for_each(|cell| *cell = stored);
    })
}

/// What an instruction descriptor says.
struct Shape {
    rows: usize,
    columns: usize,
    forms: [Form; 2],
    result: Number,
    saturates: bool,
}

impl Shape {
    /// The kinds are `f16`, `tf32`, `f8f6f4` and `i8`.
    fn read(kind: u64, descriptor: u64) -> Option<Self> {
        let field = |shift: u32, bits: u32| truncate(descriptor >> shift, bits);
        let form = |side: u32| {
            let number = match (kind, field(7 + 3 * side, 3)) {
                (0, 0) => Number::Float(F16),
                (0, 1) => Number::Float(BF16),
                (1, 2) => Number::Tf32,
                (2, 0) => Number::Float(F8E4M3FN),
                (2, 1) => Number::Float(F8E5M2),
                (3, 0) => Number::Unsigned(8),
                (3, 1) => Number::Signed(8),
                _ => return None,
            };
            Some(Form {
                number,
                is_negated: field(13 + side, 1) != 0,
                is_transposed: field(15 + side, 1) != 0,
            })
        };
        let shape = Self {
            rows: 16 * field(24, 5) as usize,
            columns: 8 * field(17, 6) as usize,
            forms: [form(0)?, form(1)?],
            result: *[Number::Float(F16), Number::Float(F32), Number::Signed(32)].get(field(4, 2) as usize)?,
            saturates: field(3, 1) != 0,
        };
        (field(2, 1) == 0 && matches!(shape.rows, 64 | 128)).then_some(shape)
    }

    /// With 64 rows, each warp's quarter of tensor memory has 16.
    fn lane_of(&self, row: usize) -> usize {
        if self.rows == 64 { row % 16 + 32 * (row / 16) } else { row }
    }

    fn rows_in_tensor_memory(&self, step: &mut Step<'_, '_>, issuer: Issuer, address: u64) -> Lines {
        let form = Form { is_transposed: false, ..self.forms[0] };
        let mut rows = Lines::new(self.rows, form.number);
        for row in 0..self.rows {
            for word in 0..LINE_BYTES / 4 {
                if let Some(cell) = step.cell(issuer, place(address, self.lane_of(row), word)) {
                    rows.take(
                        [row, word * 32 / form.number.bits() as usize],
                        &cell.value.to_le_bytes(),
                        cell.mark,
                        form,
                    );
                }
            }
        }
        rows
    }
}

fn multiply(d: &mut Decoder<'_, '_, '_>, call: &Call, is_shared: bool) -> Result<()> {
    let [kind, 1] = call.immediates(d, 5)? else { return Err(d.unmodelled(" for a pair of blocks")) };
    let operands = call.scalars(d)?;
    in_each_lane(d, operands, move |step, lane, [sum, a, b, descriptor, accumulates], site| {
        let Some(shape) = Shape::read(kind, descriptor) else {
            return refuse(
                step,
                site,
                &format!("a tcgen05.mma with the instruction descriptor {descriptor:#x}"),
            );
        };
        let issuer = step.issue(Lanes(1 << lane), CopyKind::Signalled, site);
        let product = step.track_product(lane).map(|number| (number, site));
        let rows = match is_shared {
            true => Lines::read(step, issuer, a, 0..shape.rows, shape.forms[0]),
            false => shape.rows_in_tensor_memory(step, issuer, a),
        };
        let columns = Lines::read(step, issuer, b, 0..shape.columns, shape.forms[1]);
        for row in 0..shape.rows {
            for column in 0..shape.columns {
                let Some(cell) = step.cell(issuer, place(sum, shape.lane_of(row), column)) else { return };
                let first = if accumulates != 0 {
                    shape.result.decode(truncate(cell.value.into(), shape.result.bits()))
                } else {
                    0.0
                };
                let (total, mark) = rows.dot(row, &columns, column, first);
                let mark = cell.mark.filter(|_| accumulates != 0).or(mark);
                *cell = Cell { value: shape.result.encode(total, shape.saturates) as u32, mark, product };
            }
        }
    });
    Ok(())
}
