//! Barriers, mbarriers and fences.

use std::fmt::Write;

use lowtide_targets::chips::Features as F;

use super::{Row, Site, has, pure, writes};

pub static ROWS: &[Row] = &[
    writes("barrier.cta.sync.{aligned.=bar|=barrier}all", "@0.sync $R0"),
    writes("barrier.cta.{sync|arrive}.{aligned.=bar|=barrier}count", "@1.@0 $R0, $R1"),
    writes("barrier.cta.red.{and.=and.pred|or.=or.pred|popc.=popc.u32}{aligned.=bar|=barrier}all", "@1.red.@0 $t0, $R1, $b2"),
    writes(
        "barrier.cta.red.{and.=and.pred|or.=or.pred|popc.=popc.u32}{aligned.=bar|=barrier}count",
        "@1.red.@0 $t0, $R1, $R2, $b3",
    ),
    writes("bar.warp.sync", "bar.warp.sync $R0"),
    // These are the names before LLVM 21, which NVVM still has.
    writes("barrier0", "bar.sync 0"),
    writes("{bar.sync|barrier.sync|barrier.n=bar.sync}", "@0 $R0"),
    writes("{barrier=bar.sync|barrier.sync.cnt=barrier.sync}", "@0 $R0, $R1"),
    writes("barrier0.popc", "{ .reg .pred %vote; setp.ne.b32 %vote, $r1, 0; bar.red.popc.u32 $r0, 0, %vote; }"),
    writes(
        "barrier0.{and|or}",
        "{ .reg .pred %vote, %answer; setp.ne.b32 %vote, $r1, 0; bar.red.@0.pred %answer, 0, %vote; \
         selp.b32 $r0, 1, 0, %answer; }",
    ),
    writes("barrier.cluster.{arrive|arrive.relaxed|wait}{|.aligned}", "barrier.cluster.@0@1").on(F::SM_90),
    writes("membar.{cta|gl|sys}", "membar.@0"),
    writes("fence.proxy.alias", "fence.proxy.alias"),
    writes("fence.proxy.async{|.global|.shared_cta=.shared::cta|.shared_cluster=.shared::cluster}", "fence.proxy.async@0")
        .on(F::SM_90),
    writes("fence.{sc|mbarrier_init.release}.cluster", "fence.@0.cluster").on(F::SM_90),
    writes("fence.proxy.tensormap_generic.release.{cta|cluster|gpu|sys}", "fence.proxy.tensormap::generic.release.@0")
        .on(F::SM_90)
        .on(F::PTX_83),
    writes(
        "fence.proxy.tensormap_generic.acquire.{cta|cluster|gpu|sys}",
        "fence.proxy.tensormap::generic.acquire.@0 [$l0], #1",
    )
    .on(F::SM_90)
    .on(F::PTX_83),
    writes(
        "fence{|.proxy.async_generic=.proxy.async::generic}.\
         {acquire.sync_restrict.space.cluster=acquire.sync_restrict::shared::cluster\
         |release.sync_restrict.space.cta=release.sync_restrict::shared::cta}.scope.cluster",
        "fence@0.@1.cluster",
    )
    .on(F::SM_90)
    .on(F::PTX_86),
    writes("mbarrier.init{|.shared}", "mbarrier.init@0.b64 [$a0], $R1").on(F::SM_80),
    writes("mbarrier.inval{|.shared}", "mbarrier.inval@0.b64 [$a0]").on(F::SM_80),
    writes("mbarrier.arrive{|.drop=_drop}{|.shared}", "mbarrier.arrive@0@1.b64 $l0, [$a1]").on(F::SM_80),
    writes("mbarrier.arrive{|.drop=_drop}.noComplete{|.shared}", "mbarrier.arrive@0.noComplete@1.b64 $l0, [$a1], $R2")
        .on(F::SM_80),
    writes("mbarrier.test.wait{|.shared}", "mbarrier.test_wait@0.b64 $b0, [$a1], $l2").on(F::SM_80),
    pure("mbarrier.pending.count", "mbarrier.pending_count.b64 $r0, $l1").on(F::SM_80),
    writes("mbarrier.{expect|complete}.tx.scope.{cta|cluster}.space.{cta|cluster}", "mbarrier.@0_tx.relaxed.@1^.b64 [$r0], $R1")
        .on(F::SM_90),
    writes(
        "mbarrier.arrive{|.drop=_drop}{|.expect.tx=.expect_tx}\
         {.scope.cta=|.scope.cluster=.release.cluster|.relaxed.scope.cta=.relaxed.cta|.relaxed.scope.cluster=.relaxed.cluster}\
         .space.{cta|cluster}",
        "mbarrier.arrive@0@1@2^.b64",
    )
    .on(F::SM_90)
    .then(arrive),
    writes(
        "mbarrier.{test|try}.wait{|.parity}{|.tl}\
         {.scope.cta=|.scope.cluster=.acquire.cluster|.relaxed.scope.cta=.relaxed.cta|.relaxed.scope.cluster=.relaxed.cluster}\
         .space.cta",
        "mbarrier.@0_wait@1@3.shared.b64 $b0, [$r1]",
    )
    .on(F::SM_80)
    .then(wait),
];

/// An arrival at another block's barrier gives no state.
fn arrive(site: &mut Site<'_>, text: &mut String) -> Option<()> {
    site.needs.set(F::PTX_86, has(text, "relaxed"));
    let state = if has(text, "shared::cluster") { "_".into() } else { site.take("$l") };
    write!(text, " {state}, [{}], {}", site.take("$r"), site.take("$R")).ok()
}

fn wait(site: &mut Site<'_>, text: &mut String) -> Option<()> {
    let is_try = has(text, "try_wait");
    site.needs.set(F::PTX_86, has(text, "relaxed"));
    site.needs.set(F::SM_90, is_try || has(text, "relaxed") || has(text, "cluster"));
    *text += if has(text, "parity") { ", $R2" } else { ", $l2" };
    // The limit on the time.
    *text += if is_try && site.count == 4 { ", $R3" } else { "" };
    Some(())
}
