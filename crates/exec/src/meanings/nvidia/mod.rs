//! NVIDIA's intrinsics.

mod boxes;
mod bulk;
mod cluster;
mod mbarrier;
mod packed;
mod products;
mod reduction;
mod shared_matrix;
mod swizzle;
mod tcgen05;
mod tcgen05_mma;
mod tensor_map;
mod tiles;
mod tma;
mod warp;
mod wgmma;

use lowtide_ir::number::truncate;
use lowtide_ir::{Result, Type};

use super::External;
use super::calls::Call;
use super::control::end;
use super::ordering::{emit_fence, scope_named};
use super::position::{self, along_axis};
use crate::decode::Decoder;
use crate::machine::Step;
use crate::memory::Space;
use crate::order::copies::CopyKind;
use crate::program::{Barrier, End, Mode, Ordering, Register, Registers, Scope, Site, Spaces, Vote};

pub static EXTERNALS: &[&[External]] = &[
    BLOCKS,
    bulk::EXTERNALS,
    cluster::EXTERNALS,
    mbarrier::EXTERNALS,
    tcgen05::EXTERNALS,
    tcgen05_mma::EXTERNALS,
    tensor_map::EXTERNALS,
    tma::EXTERNALS,
    wgmma::EXTERNALS,
    packed::EXTERNALS,
    products::EXTERNALS,
    tiles::EXTERNALS,
    warp::EXTERNALS,
];

static BLOCKS: &[External] = externals![
    "llvm.nvvm.read.ptx.sreg.tid.*" => |d, call| along_axis(d, call, position::THREAD),
    "llvm.nvvm.read.ptx.sreg.ntid.*" => |d, call| along_axis(d, call, position::BLOCK_SIZE),
    "llvm.nvvm.read.ptx.sreg.ctaid.*" => |d, call| along_axis(d, call, position::BLOCK),
    "llvm.nvvm.read.ptx.sreg.nctaid.*" => |d, call| along_axis(d, call, position::GRID_SIZE),
    "llvm.nvvm.read.ptx.sreg.laneid" => |d, _| Ok(d.lane_id()),
    "llvm.nvvm.read.ptx.sreg.warpsize" => |d, _| Ok(d.constant(32)),
    "llvm.nvvm.read.ptx.sreg.warpid" => |d, _| Ok(d.per_lane(|step, _| step.first_thread as u64 / 32)),
    "llvm.nvvm.read.ptx.sreg.dynamic_smem_size" => |d, _| Ok(d.per_lane(|step, _| step.block.grid.launch.shared_bytes)),
    "llvm.nvvm.read.ptx.sreg.lanemask.eq" => |d, _| Ok(d.per_lane(|_, lane| 1 << lane)),
    "llvm.nvvm.read.ptx.sreg.lanemask.lt" => |d, _| Ok(d.per_lane(|_, lane| (1 << lane) - 1)),
    "llvm.nvvm.read.ptx.sreg.lanemask.le" => |d, _| Ok(d.per_lane(|_, lane| (2 << lane) - 1)),
    "llvm.nvvm.read.ptx.sreg.lanemask.ge" => |d, _| Ok(d.per_lane(|_, lane| truncate(!0 << lane, 32))),
    "llvm.nvvm.read.ptx.sreg.lanemask.gt" => |d, _| Ok(d.per_lane(|_, lane| truncate(!1 << lane, 32))),
    // Time is counted in the steps of the block.
    "llvm.nvvm.read.ptx.sreg.clock" | "llvm.nvvm.read.ptx.sreg.clock64" | "llvm.nvvm.read.ptx.sreg.globaltimer"
        | "llvm.nvvm.read.ptx.sreg.globaltimer.lo" => |d, call| {
        let width = d.narrow_bits(call.result)?;
        d.emit(|step| step.poll.note_effect());
        Ok(d.per_lane(move |step, _| truncate(step.block.steps, width)))
    },
    "llvm.nvvm.barrier0" | "llvm.nvvm.barrier.cta.sync.*" | "llvm.nvvm.barrier.cta.arrive.*" => |d, call| {
        let barrier = barrier(d, call, call.arguments.len())?;
        end(d, End::Barrier(barrier))
    },
    "llvm.nvvm.barrier.cta.red.popc.*" | "llvm.nvvm.barrier0.popc" => |d, call| vote_in_block(d, call, true),
    "llvm.nvvm.barrier.cta.red.or.*" | "llvm.nvvm.barrier0.or"
        => |d, call| vote_in_block(d, call, true).map(|ayes| d.map([ayes], |[ayes]| (ayes > 0).into())),
    "llvm.nvvm.barrier.cta.red.and.*" | "llvm.nvvm.barrier0.and"
        => |d, call| vote_in_block(d, call, false).map(|noes| d.map([noes], |[noes]| (noes == 0).into())),
    "llvm.nvvm.fence.mbarrier_init.*" | "llvm.nvvm.fence.acquire.*" | "llvm.nvvm.fence.release.*" => |d, call| {
        let releases = call.name.contains(".release");
        emit_fence(d, Ordering { acquires: !releases, releases, scope: Scope::Cluster }, Spaces::ALL);
        Ok(())
    },
    "llvm.nvvm.membar.*" | "llvm.nvvm.fence.sc.*" | "llvm.nvvm.fence.acq_rel.*" => |d, call| {
        emit_fence(d, Ordering { acquires: true, releases: true, scope: scope_named(&call.variant) }, Spaces::ALL);
        Ok(())
    },
    "llvm.nvvm.isspacep.global" => |d, call| is_in(d, call, Space::Global),
    "llvm.nvvm.isspacep.local" => |d, call| is_in(d, call, Space::Stack),
    "llvm.nvvm.cp.async.ca.shared.global.*" | "llvm.nvvm.cp.async.cg.shared.global.*" => copy,
    "llvm.nvvm.cp.async.commit.group" => |d, _| commit(d, CopyKind::Grouped),
    "llvm.nvvm.cp.async.wait.group" => |d, call| call.immediates(d, 0).and_then(|[left]| wait(d, CopyKind::Grouped, left)),
    "llvm.nvvm.cp.async.wait.all" => |d, _| commit(d, CopyKind::Grouped).and_then(|()| wait(d, CopyKind::Grouped, 0)),
    "llvm.nvvm.nanosleep"
        | "llvm.nvvm.setmaxnreg.*" | "llvm.nvvm.griddepcontrol.*" | "llvm.nvvm.pm.event.mask" | "llvm.nvvm.prefetch.*"
        | "llvm.nvvm.fence.proxy.*" => |_, _| Ok(()),
    "llvm.nvvm.fence.proxy.async*" => |d, call| {
        if call.variant != ".global" {
            d.emit_for_order(|step| step.fence_proxy());
        }
        Ok(())
    },
];

/// Gives `work` each running lane with its values of `operands`, which must be defined.
pub fn in_each_lane<const N: usize>(
    d: &mut Decoder<'_, '_, '_>,
    operands: [Register; N],
    work: impl Fn(&mut Step<'_, '_>, usize, [u64; N], Site) + Send + Sync + 'static,
) {
    let site = d.site();
    d.emit(move |step| {
        operands.iter().for_each(|&operand| step.require_defined(operand, step.loc(site), "as an operand"));
        for lane in step.active {
            if !step.block.is_stopped {
                work(step, lane, operands.map(|operand| step.get(operand, lane)), site);
            }
        }
    });
}

/// Ends the run at a mode that only shows in a value.
fn refuse(step: &mut Step<'_, '_>, site: Site, what: &str) {
    let error = step.loc(site).error(format_args!("run does not model {what}"));
    step.block.stop(error.for_refusal());
}

/// The first `operands` are its number and its count, as far as it has those.
fn barrier(d: &mut Decoder<'_, '_, '_>, call: &Call, operands: usize) -> Result<Barrier> {
    let operand =
        |index| (index < operands).then(|| call.scalars_from(d, index).map(|[value]| value)).transpose();
    Ok(Barrier {
        number: operand(0)?.filter(|&number| d.known(number) != Some(0)),
        count: operand(1)?,
        only_arrives: call.name.contains(".arrive."),
        // Specialised warps meet at one that is not aligned from different places.
        counts_waves: call.variant == "all",
        ..Barrier::default()
    })
}

/// Counts the threads whose last argument is `wanted`.
fn vote_in_block(d: &mut Decoder<'_, '_, '_>, call: &Call, wanted: bool) -> Result<Register> {
    let last = call.arguments.len().saturating_sub(1);
    let predicate = d.map(call.scalars_from(d, last)?, move |[value]| ((value != 0) == wanted).into());
    let result = d.register();
    let barrier = barrier(d, call, last)?;
    d.end(End::Barrier(Barrier { vote: Some(Vote { predicate, result }), ..barrier }));
    Ok(result)
}

fn is_in(d: &mut Decoder<'_, '_, '_>, call: &Call, space: Space) -> Result<Register> {
    Ok(d.map(call.scalars(d)?, move |[address]| (Space::of(address) == space).into()))
}

fn commit(d: &mut Decoder<'_, '_, '_>, kind: CopyKind) -> Result<()> {
    d.emit_for_order(move |step| step.end_copy_group(step.active, kind));
    Ok(())
}

fn wait(d: &mut Decoder<'_, '_, '_>, kind: CopyKind, left: u64) -> Result<()> {
    d.emit_for_order(move |step| step.wait_for_copy_groups(step.active, kind, left));
    Ok(())
}

/// The name ends in the size, and in `.s` if only so many bytes are read and the rest are zero.
fn copy(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let size =
        call.variant.trim_end_matches(".s").parse::<u64>().ok().filter(|size| matches!(size, 4 | 8 | 16));
    let size = size.ok_or_else(|| call.unmodelled(d))?;
    let [target, source] = call.scalars(d)?;
    let mut ty = d.cx.vector_type(&[size as i64 / 4], Type::I32);
    let bytes = match call.scalars_from(d, 2) {
        Err(_) => d.load(ty, source, size, Mode::Plain)?,
        Ok([length]) => {
            ty = d.cx.vector_type(&[size as i64], Type::I8);
            let byte = |d: &mut Decoder<'_, '_, '_>, at: u64| {
                let is_read = d.map([length], move |[length]| (at < length).into());
                let address = d.offset(source, at);
                let address = d.only_where(is_read, address);
                Ok(d.load(Type::I8, address, if at == 0 { size } else { 1 }, Mode::Plain)?[0])
            };
            d.as_one_access(size, |d| (0..size).map(|at| byte(d, at)).collect::<Result<Registers>>())?
        }
    };
    d.emit_for_order(|step| step.issue_copy(CopyKind::Grouped));
    d.store(ty, &bytes, target, size, Mode::Async)
}
