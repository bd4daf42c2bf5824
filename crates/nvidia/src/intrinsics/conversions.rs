//! Conversions between numbers, down to floats of 4 bits.

use lowtide_targets::chips::Features as F;

use super::{Row, Site, has, is_b200_or_b300, pure};

pub static ROWS: &[Row] = &[
    pure("{f=f32|d=f64}2{i=s32|ui=u32|ll=s64|ull=u64}.r{n|z|m|p}", "cvt.r@2i.@1.@0 $d0, $t1"),
    pure("f2{i=s32|ui=u32|ll=s64|ull=u64}.r{n|z|m|p}.ftz", "cvt.r@1i.ftz.@0.f32 $d0, $r1"),
    pure("{i=s32|ui=u32|ll=s64|ull=u64}2{f=f32|d=f64}.r{n|z|m|p}", "cvt.r@2.@1.@0 $d0, $t1"),
    pure("d2f.r{n|z|m|p}{|.ftz}", "cvt.r@0@1.f32.f64 $r0, $l1"),
    pure("f2h.rn{|.ftz}", "cvt.rn@0.f16.f32 $h0, $r1"),
    pure(
        "{floor=rmi|ceil=rpi|trunc=rzi|round=rni}.{f=f32.f32|ftz.f=ftz.f32.f32|d=f64.f64}",
        "cvt.@0.@1 $t0, $t1",
    ),
    pure("saturate.{f=sat.f32.f32|ftz.f=ftz.sat.f32.f32|d=sat.f64.f64}", "cvt.@0 $t0, $t1"),
    pure("d2i.lo", "cvt.u32.u64 $r0, $l1"),
    pure("d2i.hi", "{ .reg .b32 %low; mov.b64 {%low, $r0}, $l1; }"),
    pure("lohi.i2d", "mov.b64 $l0, {$r1, $r2}"),
    pure("f2{f16|bf16}.r{n|z}{|.relu}{|.satfinite}", "cvt.r@1@2@3.@0.f32 $h0, $r1")
        .on(F::SM_80)
        .then(with_version),
    pure("ff2{f16|bf16}x2.r{n|z}{|.relu}{|.satfinite}", "cvt.r@1@2@3.@0x2.f32 $r0, $r1, $r2")
        .on(F::SM_80)
        .then(with_version),
    pure("ff2{f16|bf16}x2.rs{|.relu}{|.satfinite}", "cvt.rs@1@2.@0x2.f32 $r0, $r1, $r2, $r3")
        .on(AT_RANDOM)
        .only(is_b200_or_b300),
    pure("f2tf32.rna{|.satfinite}", "cvt.rna@0.tf32.f32 $r0, $r1").on(F::SM_80).then(with_version),
    pure("f2tf32.r{n|z}{|.relu}", "cvt.r@0@1.tf32.f32 $r0, $r1").on(F::SM_90),
    pure("f2tf32.r{n|z}{|.relu}.satfinite", "cvt.r@0@1.satfinite.tf32.f32 $r0, $r1").on(F::SM_100),
    pure("ff.to.{e4m3|e5m2}x2.rn{|.relu}", "cvt.rn.satfinite@1.@0x2.f32 $h0, $r1, $r2")
        .on(F::SM_89)
        .then(with_version),
    pure("f16x2.to.{e4m3|e5m2}x2.rn{|.relu}", "cvt.rn.satfinite@1.@0x2.f16x2 $h0, $r1")
        .on(F::SM_89)
        .then(with_version),
    pure("{e4m3|e5m2}x2.to.f16x2.rn{|.relu}", "cvt.rn@1.f16x2.@0x2 $r0, $h1").on(F::SM_89).then(with_version),
    pure("ff.to.{e2m3|e3m2}x2.rn{|.relu}.satfinite", "cvt.rn.satfinite@1.@0x2.f32 $h0, $r1, $r2")
        .on(F::ANY_100A),
    pure("{e2m3|e3m2}x2.to.f16x2.rn{|.relu}", "cvt.rn@1.f16x2.@0x2 $r0, $h1").on(F::ANY_100A),
    pure(
        "ff.to.e2m1x2.rn{|.relu}.satfinite",
        "{ .reg .b8 %byte; cvt.rn.satfinite@0.e2m1x2.f32 %byte, $r1, $r2; cvt.u16.u8 $h0, %byte; }",
    )
    .on(F::ANY_100A),
    pure(
        "e2m1x2.to.f16x2.rn{|.relu}",
        "{ .reg .b8 %byte; cvt.u8.u16 %byte, $h1; cvt.rn@0.f16x2.e2m1x2 $r0, %byte; }",
    )
    .on(F::ANY_100A),
    pure("ff.to.ue8m0x2.r{z|p}{|.satfinite}", "cvt.r@0@1.ue8m0x2.f32 $h0, $r1, $r2").on(F::ANY_100A),
    pure("bf16x2.to.ue8m0x2.r{z|p}{|.satfinite}", "cvt.r@0@1.ue8m0x2.bf16x2 $h0, $r1").on(F::ANY_100A),
    pure("ue8m0x2.to.bf16x2", "cvt.rn.bf16x2.ue8m0x2 $r0, $h1").on(F::ANY_100A),
    pure(
        "f32x4.to.{e4m3|e5m2|e2m3|e3m2}x4.rs{|.relu}.satfinite",
        "cvt.rs@1.satfinite.@0x4.f32 $r0, {$r1, $r2, $r3, $r4}, $r5",
    )
    .on(AT_RANDOM)
    .only(is_b200_or_b300),
    pure(
        "f32x4.to.e2m1x4.rs{|.relu}.satfinite",
        "cvt.rs@0.satfinite.e2m1x4.f32 $h0, {$r1, $r2, $r3, $r4}, $r5",
    )
    .on(AT_RANDOM)
    .only(is_b200_or_b300),
];

/// What stochastic rounding needs.
const AT_RANDOM: F = F::ONLY_100A.union(F::PTX_87);

/// PTX 8.1 gave floats of 8 bits to sm_89, and saturation to the wider ones.
#[expect(clippy::ptr_arg, reason = "it is a `Finish`")]
fn with_version(site: &mut Site<'_>, text: &mut String) -> Option<()> {
    let is_later =
        if site.needs.contains(F::SM_89) { site.chip.version == 89 } else { has(text, "satfinite") };
    site.needs.set(F::PTX_81, is_later);
    Some(())
}
