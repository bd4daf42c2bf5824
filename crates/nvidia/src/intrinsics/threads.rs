//! Special registers, exchanges in a warp, and the control of a thread.

use lowtide_ir::number::Interval;
use lowtide_ir::{Op, Type};
use lowtide_targets::chips::{Features as F, Vendor};

use super::{Row, is_b200_or_b300, pure, reads, stays, writes};

pub static ROWS: &[Row] = &[
    pure("read.ptx.sreg.{tid|ctaid|ntid|nctaid}.{x|y|z|w}", "mov.u32 $r0, %@0.@1"),
    stays("shfl.sync.{bfly|idx|up|down}.{i32|f32}", "shfl.sync.@0.b32 $r0, $r2, $R3, $R4, $R1"),
    stays("shfl.sync.{bfly|idx|up|down}.{i32|f32}p", "shfl.sync.@0.b32 $r0|$b1, $r3, $R4, $R5, $R2"),
    pure("read.ptx.sreg.warpsize", "mov.u32 $r0, WARP_SZ"),
    pure("read.ptx.sreg.{laneid|nwarpid|nsmid|gridid|dynamic_smem_size|total_smem_size}", "mov.u32 $r0, %@0"),
    pure("read.ptx.sreg.aggr_smem_size", "mov.u32 $r0, %aggr_smem_size").on(F::SM_90).on(F::PTX_81),
    pure("read.ptx.sreg.lanemask.{eq|le|lt|ge|gt}", "mov.u32 $r0, %lanemask_@0"),
    pure("read.ptx.sreg.envreg{|1|2}{0|1|2|3|4|5|6|7|8|9}", "mov.b32 $r0, %envreg@0@1"),
    pure("read.ptx.sreg.envreg{30|31}", "mov.b32 $r0, %envreg@0"),
    pure("read.ptx.sreg.{|n}clusterid.{x|y|z|w}", "mov.u32 $r0, %@0clusterid.@1").on(F::SM_90),
    pure("read.ptx.sreg.cluster.{|n}cta{id.x|id.y|id.z|id.w|rank}", "mov.u32 $r0, %cluster_@0cta@1").on(F::SM_90),
    pure("is_explicit_cluster", "mov.pred $b0, %is_explicit_cluster").on(F::SM_90),
    // A thread may be moved.
    reads("read.ptx.sreg.{smid|warpid}", "mov.u32 $r0, %@0"),
    stays("read.ptx.sreg.{clock|globaltimer.lo=globaltimer_lo|pm0|pm1|pm2|pm3}", "mov.u32 $r0, %@0"),
    stays("read.ptx.sreg.{clock64|globaltimer}", "mov.u64 $l0, %@0"),
    reads("activemask", "activemask.b32 $r0"),
    stays("vote.ballot.sync", "vote.sync.ballot.b32 $r0, $b2, $R1"),
    stays("vote.{any|all|uni}.sync", "vote.sync.@0.pred $b0, $b2, $R1"),
    stays("match.any.sync.i{32|64}", "match.any.sync.b@0 $r0, $t2, $R1"),
    stays("match.all.sync.i{32|64}p", "match.all.sync.b@0 $r0|$b1, $t3, $R2"),
    stays("elect.sync", "elect.sync $r0|$b1, $R2").on(F::SM_90),
    stays("redux.sync.{add|min|max}", "redux.sync.@0.s32 $r0, $r1, $R2").on(F::SM_80),
    stays("redux.sync.u{min|max}", "redux.sync.@0.u32 $r0, $r1, $R2").on(F::SM_80),
    stays("redux.sync.{and|or|xor}", "redux.sync.@0.b32 $r0, $r1, $R2").on(F::SM_80),
    stays("redux.sync.f{min|max}{|.abs}{|.NaN}", "redux.sync.@0@1@2.f32 $r0, $r1, $R2").on(F::SM_100A).only(is_b200_or_b300),
    writes("{trap|exit|debugtrap=brkpt}", "@0"),
    writes("nanosleep", "nanosleep.u32 $R0"),
    stays("pm.event.mask", "pmevent.mask #0"),
    writes("setmaxnreg.{inc|dec}.sync.aligned.u32", "setmaxnreg.@0.sync.aligned.u32 #0").on(F::ANY_90A),
    writes("griddepcontrol.{wait|launch.dependents=launch_dependents}", "griddepcontrol.@0").on(F::SM_90),
    writes(
        "clusterlaunchcontrol.try_cancel.async.shared",
        "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [$r0], [$r1]",
    )
    .on(F::SM_100),
    writes(
        "clusterlaunchcontrol.try_cancel.async.multicast.shared",
        "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 \
         [$r0], [$r1]",
    )
    .on(F::ANY_100A),
    pure(
        "clusterlaunchcontrol.query_cancel.is_canceled",
        "{ .reg .b128 %answer; mov.b128 %answer, {$l1, $l2}; \
         clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 $b0, %answer; }",
    )
    .on(F::SM_100),
    // It is undefined unless the request was granted, so it stays behind that test.
    reads(
        "clusterlaunchcontrol.query_cancel.get_first_ctaid.{x|y|z}",
        "{ .reg .b128 %answer; mov.b128 %answer, {$l1, $l2}; \
         clusterlaunchcontrol.query_cancel.get_first_ctaid::@0.b32.b128 $r0, %answer; }",
    )
    .on(F::SM_100),
];

/// The values that a special register can have in a kernel.
pub fn range_of(register: &str, kernel: Op<'_>) -> Option<Interval> {
    let (name, axis) = register.split_once('.').unwrap_or((register, "x"));
    let axis = ["x", "y", "z"].iter().position(|&own| own == axis)?;
    let sizes = |attribute| kernel.attr(attribute)?.as_dense_array(kernel.cx, Type::I32);
    let required = sizes("nvvm.reqntid").map(|sizes| sizes.get(axis).copied().unwrap_or(1));
    // Only the product of `maxntid` binds a launch.
    let most_in_all = sizes("nvvm.maxntid")
        .map_or(i64::MAX, |sizes| sizes.iter().fold(1, |all, &size| size.saturating_mul(all)));
    let threads = required.unwrap_or(Vendor::Nvidia.most_threads()[axis].min(most_in_all));
    let blocks = if axis == 0 { i32::MAX.into() } else { 0xFFFF };
    Some(match name {
        "tid" => Interval::new(0, threads - 1),
        "ntid" => Interval::new(required.unwrap_or(1), threads),
        "ctaid" => Interval::new(0, blocks - 1),
        "nctaid" => Interval::new(1, blocks),
        "laneid" => Interval::new(0, 31),
        "warpsize" => Interval::new(32, 32),
        _ => return None,
    })
}
