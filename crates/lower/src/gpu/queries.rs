//! Where a thread is, and how large its block, grid and wave are.

use lowtide_dialects::arith::Overflow;
use lowtide_dialects::gpu::{self, Query, SubgroupQuery};
use lowtide_ir::def::Prop;
use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{Op, OpDef, Result, Type, ValueId};
use lowtide_targets::chips::MOST_THREADS;
use lowtide_targets::legacy::AnyRange;
use lowtide_targets::llvm::ConstantRange;

use crate::emit::Promises;
use crate::{Lowering, Outputs};
use lowtide_ir::number::Interval;

/// The size that bounds a query, and whether the query is that size and not an id below it.
fn bounding_size(query: Query) -> (Option<KnownSize>, bool) {
    match query {
        Query::ThreadId => (Some(KnownSize::BLOCK), false),
        Query::BlockDim => (Some(KnownSize::BLOCK), true),
        Query::BlockId => (Some(KnownSize::GRID), false),
        Query::GridDim => (Some(KnownSize::GRID), true),
        Query::ClusterBlockId => (Some(KnownSize::CLUSTER), false),
        Query::ClusterDimBlocks => (Some(KnownSize::CLUSTER), true),
        Query::ClusterDim => (None, true),
        Query::ClusterId | Query::GlobalId => (None, false),
    }
}

/// A size that a function may promise of its launches: as a property of `gpu.func`, or as an attribute of any.
#[derive(Clone, Copy)]
pub struct KnownSize {
    pub slot: Prop<gpu::ThreeSizes>,
    pub attribute: &'static str,
}

impl KnownSize {
    pub const BLOCK: Self =
        Self { slot: gpu::Func::SLOT.known_block_size, attribute: "gpu.known_block_size" };
    pub const GRID: Self = Self { slot: gpu::Func::SLOT.known_grid_size, attribute: "gpu.known_grid_size" };
    pub const CLUSTER: Self =
        Self { slot: gpu::Func::SLOT.known_cluster_size, attribute: "gpu.known_cluster_size" };

    pub fn of(self, function: Op<'_>) -> Option<&[i64]> {
        let sizes = function.attr(self.attribute).or_else(|| function.to::<gpu::Func>()?.prop(self.slot))?;
        sizes.as_dense_array(function.cx, Type::I32).filter(|sizes| sizes.len() == 3)
    }
}

/// Reads an `i32` register whose value is in `[least, bound + least)`. A bound that says nothing is dropped.
pub fn read_register(out: &mut Lowering<'_>, def: &'static OpDef, least: i64, bound: Option<i64>) -> ValueId {
    let bound = bound.filter(|bound| (1..=i32::MAX.into()).contains(bound));
    let range = bound.map(|bound| ConstantRange::new(out.cx, 32, least, bound + least).attr());
    let value = out.op(def).set_attr_of::<AnyRange>(range).result(Type::I32);
    out.bounded(value, bound.map(|bound| Interval::new(least, bound + least - 1)))
}

fn most_grid_threads(out: &Lowering<'_>) -> Option<i64> {
    out.options.chip.filter(|_| out.is_lean())?.most_grid_threads()
}

fn most_blocks(out: &Lowering<'_>, axis: usize) -> i64 {
    let threads = KnownSize::BLOCK.of(out.owner).map_or(1, |sizes| sizes[axis].max(1));
    let by_threads = most_grid_threads(out).map(|most| (most + threads - 1) / threads);
    by_threads.unwrap_or(out.target().vendor.most_blocks()[axis])
}

/// As an `i32`, or `None` if the vendor has no such register.
fn read(out: &mut Lowering<'_>, query: Query, axis: usize, promised: Option<i64>) -> Option<ValueId> {
    let def = (out.target().registers)(query)?[axis];
    let (size, is_size) = bounding_size(query);
    let known = size.and_then(|size| size.of(out.owner)).map(|sizes| sizes[axis]).filter(|&size| size > 0);
    if !out.is_lean() {
        return Some(read_register(out, def, is_size.into(), promised.or(known)));
    }
    let hardware = match query {
        Query::ThreadId | Query::BlockDim => Some(MOST_THREADS),
        Query::BlockId | Query::GridDim => Some(most_blocks(out, axis)),
        _ => None,
    };
    let bound = [promised.filter(|&bound| bound > 0), known, hardware].into_iter().flatten().min();
    Some(match (known, bound) {
        (Some(size), _) if is_size => out.i32(size),
        (_, Some(1)) => out.i32(is_size.into()),
        _ => read_register(out, def, is_size.into(), bound),
    })
}

/// Upstream's text has a sign extension, which people's tests look for.
fn to_index(out: &mut Lowering<'_>, value: ValueId) -> ValueId {
    let resize = if out.is_lean() { CastOp::UnsignedResize } else { CastOp::SignedResize };
    let ty = out.index_type();
    out.cast(resize, value, ty)
}

/// An AMD grid can have 2^31 blocks or more, so a sign extension of their number has to be undone.
fn read_index(out: &mut Lowering<'_>, query: Query, axis: usize, promised: Option<i64>) -> Option<ValueId> {
    let value = read(out, query, axis, promised)?;
    let index = to_index(out, value);
    let may_have_top_bit = matches!(query, Query::BlockId | Query::GridDim | Query::ClusterId)
        && out.target().vendor.most_blocks()[axis] > i32::MAX.into();
    let has_sign = may_have_top_bit && !out.is_lean() && out.options.index_width > 32;
    Some(if has_sign { out.int_op_by(IntOp::And, index, u32::MAX.into()) } else { index })
}

pub fn along_axis(op: gpu::AxisQuery<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let axis = op.dimension() as usize;
    let as_index = |out: &mut Lowering<'_>, query, bound| read_index(out, query, axis, bound);
    let global_id = |out: &mut Lowering<'_>| {
        if most_grid_threads(out).is_some_and(|most| most <= u32::MAX.into()) {
            let [block, size, thread] =
                [Query::BlockId, Query::BlockDim, Query::ThreadId].map(|query| out.in_block(query, axis));
            let fits = Promises { overflow: Overflow::NUW, exact: false };
            let first = out.int_op_with(IntOp::Mul, block, size, fits);
            let id = out.int_op_with(IntOp::Add, thread, first, fits);
            return Some(to_index(out, id));
        }
        let block = as_index(out, Query::BlockId, None)?;
        let size = as_index(out, Query::BlockDim, None)?;
        let first = out.mul(block, size);
        let thread = as_index(out, Query::ThreadId, None)?;
        Some(out.add(thread, first))
    };
    let value = if *op.row() == Query::GlobalId {
        global_id(out)
    } else {
        as_index(out, *op.row(), out.trusted_bound(op.upper_bound()))
    };
    if let Some(value) = value {
        out.check_bound(value, op.upper_bound(), bounding_size(*op.row()).1);
    }
    value.map_or_else(|| out.leave(*op, "it has no clusters of blocks"), |value| Ok([value][..].into()))
}

pub fn of_wave(op: gpu::Subgroup<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let value = match op.row() {
        SubgroupQuery::LaneId => (out.target().lane_id)(out, out.trusted_bound(op.upper_bound())),
        SubgroupQuery::SubgroupSize => (out.target().wave_size)(out),
        SubgroupQuery::SubgroupId => {
            let thread = out.linear_thread_id();
            let lanes = (out.target().wave_size)(out);
            out.int_op(IntOp::DivU, thread, lanes)
        }
        SubgroupQuery::NumSubgroups => {
            let threads = out.block_threads();
            let lanes = (out.target().wave_size)(out);
            out.int_op(IntOp::CeilDivU, threads, lanes)
        }
    };
    let is_size = matches!(op.row(), SubgroupQuery::SubgroupSize | SubgroupQuery::NumSubgroups);
    out.check_bound(value, op.upper_bound(), is_size);
    Ok(to_index(out, value))
}

impl Lowering<'_> {
    /// A thread's or a block's position or count along one axis, as an `i32`.
    pub fn in_block(&mut self, query: Query, axis: usize) -> ValueId {
        read(self, query, axis, None).expect("every vendor has blocks of threads")
    }

    /// The thread's place in its block, as an `i32`. Waves are made of consecutive places.
    pub fn linear_thread_id(&mut self) -> ValueId {
        let outermost = self.in_block(Query::ThreadId, 2);
        [1, 0].into_iter().fold(outermost, |outer, axis| {
            let size = self.in_block(Query::BlockDim, axis);
            let id = self.in_block(Query::ThreadId, axis);
            let before = self.mul(outer, size);
            self.add(before, id)
        })
    }

    /// The number of threads in the block, as an `i32`.
    pub fn block_threads(&mut self) -> ValueId {
        let [x, y, z] = [0, 1, 2].map(|axis| self.in_block(Query::BlockDim, axis));
        let layer = self.mul(x, y);
        self.mul(layer, z)
    }

    /// The most lanes that a wave has here.
    pub fn most_lanes(&self) -> u32 {
        self.exact_wave_size().unwrap_or(self.target().vendor.most_lanes())
    }

    /// A pass cannot be sure of it, because the target that is attached later may choose either size.
    pub fn exact_wave_size(&self) -> Option<u32> {
        self.options.chip.filter(|_| self.is_lean()).map(|chip| chip.wave_size)
    }
}
