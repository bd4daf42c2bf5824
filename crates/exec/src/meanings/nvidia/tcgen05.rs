//! Blackwell's ways into and out of tensor memory, and the waits for them.

use lowtide_ir::Result;

use super::cluster::{ranks_in, ranks_of_group};
use super::in_each_lane;
use super::shared_matrix::{Descriptor, fields, shift_in_byte};
use crate::checks::marks::Mark;
use crate::decode::Decoder;
use crate::machine::Step;
use crate::machine::proxy::Issuer;
use crate::machine::tensor_memory::{QUARTER, TensorOp, Word, place};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::matrix::require_whole_wave;
use crate::meanings::ordering::emit_fence;
use crate::memory::in_rank;
use crate::order::copies::CopyKind;
use crate::program::{Lanes, Ordering, Register, Registers, Scope, Spaces};

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.tcgen05.alloc.*" => |d, call| {
        let is_paired = is_paired(call);
        once_in_warp(d, call, move |step, issuer, [target, count]| {
            let ranks = ranks_of_group(step, issuer, is_paired);
            let address = step.allocate_columns(issuer, count, ranks) as u32;
            step.fill_bytes(issuer.lane, target, &address.to_le_bytes(), 1, issuer.site);
        })
    },
    "llvm.nvvm.tcgen05.dealloc.*" => |d, call| {
        once_in_warp(d, call, |step, issuer, [address, count]| step.free_columns(issuer, address, count))
    },
    "llvm.nvvm.tcgen05.commit.*" => |d, call| {
        let operands = call.scalars(d)?;
        in_each_lane(d, operands, |step, lane, [mbarrier], site| step.commit_products(lane, mbarrier, site));
        Ok(())
    },
    "llvm.nvvm.tcgen05.commit.mc.*" => |d, call| {
        let operands = call.scalars(d)?;
        in_each_lane(d, operands, |step, lane, [mbarrier, mask], site| {
            for rank in ranks_in(step, Issuer { lane, site }, mask) {
                step.commit_products(lane, in_rank(mbarrier, rank), site);
            }
        });
        Ok(())
    },
    "llvm.nvvm.tcgen05.ld.*" => load,
    "llvm.nvvm.tcgen05.st.*" => store,
    "llvm.nvvm.tcgen05.cp.*" => copy,
    "llvm.nvvm.tcgen05.wait.ld" => |d, _| wait(d, CopyKind::TensorLoad),
    "llvm.nvvm.tcgen05.wait.st" => |d, _| wait(d, CopyKind::TensorStore),
    // After this, even a relaxed arrival hands on the thread's use of tensor memory.
    "llvm.nvvm.tcgen05.fence.before.thread.sync" => |d, _| {
        let ordering = Ordering { acquires: false, releases: true, scope: Scope::Cluster };
        emit_fence(d, ordering, Spaces { global: false, workgroup: true });
        Ok(())
    },
    "llvm.nvvm.tcgen05.relinq.alloc.permit.*" | "llvm.nvvm.tcgen05.fence.after.thread.sync" => |_, _| Ok(()),
];

fn is_paired(call: &Call) -> bool {
    call.variant.ends_with("cg2")
}

/// The lanes of the warp meet, and the first does `work` for all.
fn once_in_warp<const N: usize>(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    work: impl Fn(&mut Step<'_, '_>, Issuer, [u64; N]) + Send + Sync + 'static,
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

fn wait(d: &mut Decoder<'_, '_, '_>, kind: CopyKind) -> Result<()> {
    d.meet_whole_wave();
    d.emit_for_order(move |step| {
        step.end_copy_group(step.active, kind);
        step.wait_for_copy_groups(step.active, kind, 0);
        step.meet_in_wave();
    });
    Ok(())
}

/// The row and the column for a lane and one of its registers.
type Layout = fn(usize, usize) -> [usize; 2];

/// Each shape, with the registers in one repeat.
const SHAPES: [(&str, usize, Layout); 5] = [
    ("32x32b", 1, |lane, item| [lane, item]),
    ("16x32bx2", 1, |lane, item| [lane % 16, item]),
    ("16x64b", 1, |lane, item| [lane / 4 + 8 * (lane % 2), lane / 2 % 2 + 2 * item]),
    ("16x128b", 2, |lane, item| [lane / 4 + 8 * (item % 2), lane % 4 + 4 * (item / 2)]),
    ("16x256b", 4, |lane, item| [lane / 4 + 8 * (item / 2 % 2), 2 * (lane % 4) + item % 2 + 8 * (item / 4)]),
];

/// A load or a store.
#[derive(Clone, Copy)]
struct Transfer {
    layout: Layout,
    /// The cells that one register stands for: two if it packs their low halves.
    cells: usize,
    /// How many each lane has.
    registers: usize,
    /// The columns between the two halves of the warp.
    apart: usize,
}

impl Transfer {
    fn new(d: &Decoder<'_, '_, '_>, call: &Call) -> Result<Self> {
        let found = call.variant.rsplit_once(".x").and_then(|(name, repeats)| {
            Some((SHAPES.iter().find(|shape| shape.0 == name)?, usize::from(repeats.parse::<u8>().ok()?)))
        });
        let (&(name, width, layout), repeats) = found.ok_or_else(|| call.unmodelled(d))?;
        let [packs] = call.immediates(d, call.arguments.len().saturating_sub(1))?;
        let [apart] = if name == "16x32bx2" { call.immediates(d, 1)? } else { [0] };
        let cells = if packs == 0 { 1 } else { 2 };
        Ok(Self { layout, cells, registers: width * repeats, apart: (apart as u16).into() })
    }

    fn cell_bits(self) -> u32 {
        32 / self.cells as u32
    }

    /// `each` gets every cell, with its lane and the register of `parts` that it goes with.
    fn emit(
        self,
        d: &mut Decoder<'_, '_, '_>,
        call: &Call,
        kind: CopyKind,
        parts: Registers,
        each: impl Fn(&mut Step<'_, '_>, &mut TensorOp, [usize; 2], usize, Register) + Send + Sync + 'static,
    ) -> Result<()> {
        once_in_warp(d, call, move |step, issuer, [address]| {
            let mut op = step.issue_tensor_op(step.active, kind, issuer.site);
            for lane in step.active {
                for (index, &part) in parts.iter().enumerate() {
                    let [row, column] = (self.layout)(lane, index / self.cells);
                    let column = column * self.cells + index % self.cells + lane / 16 * self.apart;
                    let place = step.in_own_quarter(Issuer { lane, ..issuer }, place(address, row, column));
                    each(step, &mut op, place, lane, part);
                }
            }
        })
    }
}

fn load(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let transfer = Transfer::new(d, call)?;
    let parts = d.fresh(transfer.registers * transfer.cells);
    let mask = (1 << transfer.cell_bits()) - 1;
    transfer.emit(d, call, CopyKind::TensorLoad, parts.clone(), move |step, op, place, lane, part| {
        let Word { value, mark } = step.read_word(op, place);
        step.set(part, lane, u64::from(value) & mask);
        step.marks.set(part, lane, mark.and_then(|mark| mark.with_bits(mark.bits & mask)));
    })?;
    d.assemble(&parts, transfer.cell_bits(), call.result)
}

fn store(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let transfer = Transfer::new(d, call)?;
    let value = call.argument(d, call.arguments.len().saturating_sub(2))?;
    let parts = d.split(&value.registers, value.ty, transfer.cell_bits())?;
    if parts.len() != transfer.registers * transfer.cells {
        return Err(call.unmodelled(d));
    }
    transfer.emit(d, call, CopyKind::TensorStore, parts, |step, op, place, lane, part| {
        let word = Word { value: step.get(part, lane) as u32, mark: step.marks.get(part, lane) };
        step.write_word(op, place, word);
    })
}

/// Each shape of `tcgen05.cp`: the rows that a quarter of tensor memory gets, their chunks, and the first row of each.
const COPIES: [(&str, usize, usize, [usize; 4]); 6] = [
    ("128x256b", 32, 2, [0, 32, 64, 96]),
    ("128x128b", 32, 1, [0, 32, 64, 96]),
    ("64x128b_warpx2_02_13", 32, 1, [0, 32, 0, 32]),
    ("64x128b_warpx2_01_23", 32, 1, [0, 0, 32, 32]),
    ("32x128b_warpx4", 32, 1, [0; 4]),
    ("4x256b", 1, 2, [0, 1, 2, 3]),
];

/// From shared memory. Numbers of 4 or 6 bits each get a byte.
fn copy(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let name = call.variant.split('.').next();
    let &(_, rows, chunks, firsts) =
        COPIES.iter().find(|shape| Some(shape.0) == name).ok_or_else(|| call.unmodelled(d))?;
    let formats = [("b4x16_p64", 4), ("b6x16_p32", 6)];
    let bits =
        formats.into_iter().find(|format| call.variant.contains(format.0)).map_or(8, |format| format.1);
    let is_paired = is_paired(call);
    let operands = call.scalars(d)?;
    in_each_lane(d, operands, move |step, lane, [address, descriptor], site| {
        let mut op = step.issue_tensor_op(Lanes(1 << lane), CopyKind::Signalled, site);
        let Some(mut source) = Descriptor::new(step, op.issuer, descriptor) else { return };
        for rank in ranks_of_group(step, op.issuer, is_paired) {
            op.rank = rank;
            source.rank = rank;
            for (quarter, first) in firsts.into_iter().enumerate() {
                for [row, chunk] in (0..rows * chunks).map(|at| [at / chunks, at % chunks]) {
                    let from = source.address(first + row, chunk, false);
                    let found = step.read_chunk(op.issuer, from, (2 * bits).into());
                    let mark = found.mark.map(|mark| Mark { bits: !0, ..mark });
                    for (index, value) in spread(found.bytes, bits).enumerate() {
                        let place = place(address, quarter * QUARTER + row, 4 * chunk + index);
                        step.write_word(&mut op, place, Word { value, mark });
                    }
                }
            }
        }
    });
    Ok(())
}

/// The four words that have a byte for each of 16 packed numbers.
fn spread(packed: [u8; 16], bits: u32) -> impl Iterator<Item = u32> {
    let numbers = fields(u128::from_le_bytes(packed), bits, bits).take(16);
    let bytes = numbers.zip(0..).map(|(number, at)| u128::from(number) << (8 * at + shift_in_byte(bits)));
    fields(bytes.sum(), 32, 32).map(|word| word as u32)
}
