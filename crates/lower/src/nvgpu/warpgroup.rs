//! `wgmma`. An accumulator is a struct with a struct of registers for each 64 rows.
//!
//! A factor lies in shared memory as TMA leaves it: in panels, one after another, whose rows are 128 swizzled bytes.

use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{Context, Result, Type, ValueId, ensure};
use lowtide_targets::chips::Features;
use lowtide_targets::llvm::{self, Access};
use lowtide_targets::nvgpu::{self, Accumulator, MatrixDescriptor, TensorMap, WGMMA_ROWS};
use lowtide_targets::nvvm::{self, FactorSign, Fragment, MatrixLayout, Sizes, SumScale};

use super::{instruction, mma};
use crate::{Lowering, Outputs};

const ROW_BYTES: i64 = 128;
/// What one instruction reads of each row of A and column of B.
const DEPTH_BYTES: i64 = 32;
/// A descriptor counts in units of this many bytes, in fields of 14 bits.
const UNIT: i64 = 16;
const FIELD: i64 = (1 << 14) - 1;
const GROUP_THREADS: i64 = 128;
/// Far more than a thread has, so that only absurd sizes are refused.
const MOST_REGISTERS: i64 = 4096;

pub fn accumulator_type(cx: &Context, matrix: Type) -> Option<Type> {
    let &[rows, columns @ 8..=256] = matrix.shape(cx) else { return None };
    let element = match matrix.element(cx) {
        Type::F16 => nvvm::Element::F16,
        Type::F32 => nvvm::Element::F32,
        _ => return None,
    };
    let fits = rows % WGMMA_ROWS == 0 && columns % 8 == 0 && rows <= MOST_REGISTERS * GROUP_THREADS / columns;
    let band = Fragment::even(cx, element, (WGMMA_ROWS / 4, columns)).structure(cx);
    fits.then(|| llvm::structure(cx, &vec![band; (rows / WGMMA_ROWS) as usize]))
}

/// The fields are those of "Matrix Descriptor Format" in the PTX manual.
pub fn describe(op: nvgpu::DescribeMatrix<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    const SWIZZLE_128B: i64 = 1;
    out.require(*op, Features::SM_90A)?;
    let rows = TensorMap::of_value(op.map()).tile().shape(op.cx).first().copied().unwrap_or(1);
    let to_next_panel = rows * ROW_BYTES / UNIT;
    let to_next_eight_rows = 8 * ROW_BYTES / UNIT;
    let start = out.first_element(op.memref())?;
    let start = out.to_address_space(start, nvvm::SHARED_SPACE);
    let start = out.op(&llvm::PTRTOINT).operand(start).result(Type::I64);
    let start = out.int_op_by(IntOp::ShrU, start, UNIT.ilog2().into());
    let start = out.int_op_by(IntOp::And, start, FIELD);
    Ok(out.int_op_by(IntOp::Or, start, SWIZZLE_128B << 62 | to_next_eight_rows << 32 | to_next_panel << 16))
}

pub fn zero(op: nvgpu::ZeroAccumulator<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    out.require(*op, Features::SM_90A)?;
    out.convert_type(op.result().ty()).map(|ty| out.zero(ty))
}

/// One factor. Its *lines* are the rows of A or the columns of B, and its depth runs along them.
struct Factor {
    descriptor: ValueId,
    lines: i64,
    depth: i64,
    element_bytes: i64,
    /// The rows of a panel run across the lines, and not along them.
    is_transposed: bool,
}

impl Factor {
    /// The descriptor of the part that starts at this line and this depth.
    fn at(&self, out: &mut Lowering<'_>, line: i64, depth: i64) -> ValueId {
        let (row, column, panel_rows) =
            if self.is_transposed { (depth, line, self.depth) } else { (line, depth, self.lines) };
        let byte = column * self.element_bytes;
        match (byte / ROW_BYTES * panel_rows + row) * ROW_BYTES + byte % ROW_BYTES {
            0 => self.descriptor,
            offset => out.int_op_by(IntOp::Add, self.descriptor, offset / UNIT),
        }
    }
}

pub fn multiply(op: nvgpu::GroupMma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let [a, b] = [op.a(), op.b()].map(|factor| MatrixDescriptor::of_value(factor).matrix());
    let c = Accumulator::of_value(op.c()).matrix();
    let [a_type, b_type, sum_type] =
        [a, b, c].map(|matrix| nvgpu::group_element(cx, matrix.element(cx)).unwrap_or_default());
    let element_bytes = a_type.element().width() / 8;
    let whole = Sizes { m: c.shape(cx)[0], n: c.shape(cx)[1], k: a.shape(cx)[1] };
    let step = Sizes { m: WGMMA_ROWS, n: whole.n, k: DEPTH_BYTES / element_bytes };
    ensure!(
        whole.k > 0 && whole.k % step.k == 0,
        op,
        "needs a static depth that is a multiple of {}",
        step.k
    );
    let fits = whole.k <= (FIELD + 1) * UNIT / (whole.m.max(whole.n) * element_bytes);
    ensure!(fits, op, "has a factor that is larger than shared memory");
    ensure!(op.pending() >= 0, op, "cannot wait for a negative number of groups");
    let [a, b] = [(op.a(), whole.m, op.transpose_a()), (op.b(), whole.n, op.transpose_b())].map(
        |(factor, lines, is_transposed)| Factor {
            descriptor: out.value(factor),
            lines,
            depth: whole.k,
            element_bytes,
            is_transposed,
        },
    );
    let a_layout = if a.is_transposed { MatrixLayout::Columns } else { MatrixLayout::Rows };
    let b_layout = if b.is_transposed { MatrixLayout::Rows } else { MatrixLayout::Columns };
    let shape = mma::shape(cx, step);
    let slot = nvvm::GroupMma::SLOT;

    let sums = out.value(op.c());
    instruction(*op, out, &nvvm::WGMMA_FENCE, &[], |new| new)?;
    let mut bands = Outputs::new();
    for band in 0..whole.m / step.m {
        let mut sum = out.extract(sums, &[band]);
        for depth in (0..whole.k).step_by(step.k as usize) {
            let operands = [sum, a.at(out, band * step.m, depth), b.at(out, 0, depth)];
            sum = instruction(*op, out, nvvm::GroupMma::def(), &[out.type_of(sum)], |new| {
                let new = new.operands(&operands).set_attr(slot.shape, Some(shape));
                let new = new
                    .set(slot.a_type, a_type)
                    .set(slot.a_layout, a_layout)
                    .set(slot.a_sign, FactorSign::Kept);
                let new = new
                    .set(slot.b_type, b_type)
                    .set(slot.b_layout, b_layout)
                    .set(slot.b_sign, FactorSign::Kept);
                new.set(slot.sum_type, sum_type).set(slot.sum_scale, SumScale::One)
            })?[0];
        }
        bands.push(sum);
    }
    let result = out.type_of(sums);
    let result = out.aggregate(result, &bands);
    out.op(&nvvm::WGMMA_COMMIT_GROUP).emit();
    out.op(nvvm::GroupWait::def()).set(nvvm::GroupWait::SLOT.pending, op.pending()).emit();
    Ok(result)
}

/// A warp has 16 rows of each band. Of each 16x8 tile a lane has two neighbours, and the two 8 rows below them.
pub fn store(op: nvgpu::StoreAccumulator<'_>, out: &mut Lowering<'_>) -> Result<()> {
    out.require(*op, Features::SM_90A)?;
    let cx = op.cx;
    let ty = op.memref().ty();
    ensure!(ty.element(cx) == Type::F32, op, "needs a memref of f32");
    let thread = out.op(&nvvm::TID_X).result(Type::I32);
    let index = out.index_type();
    let thread = out.cast(CastOp::UnsignedResize, thread, index);
    let [pair, quad, warp] = [(0, 4, 2), (2, 8, 1), (5, 4, 16)].map(|(shift, count, stride)| {
        let field = out.int_op_by(IntOp::ShrU, thread, shift);
        let field = out.int_op_by(IntOp::And, field, count - 1);
        out.int_op_by(IntOp::Mul, field, stride)
    });
    let first_row = out.add(warp, quad);
    let sums = out.value(op.sum());
    for band in 0..ty.shape(cx)[0] / WGMMA_ROWS {
        let registers = out.extract(sums, &[band]);
        for register in 0..ty.shape(cx)[1] / 2 {
            let row = out.int_op_by(IntOp::Add, first_row, band * WGMMA_ROWS + register / 2 % 2 * 8);
            let column = out.int_op_by(IntOp::Add, pair, register / 4 * 8 + register % 2);
            let address = out.element_address(op.memref(), &[row, column], true)?;
            let value = out.extract(registers, &[register]);
            out.store(value, address, Access::default());
        }
    }
    Ok(())
}
