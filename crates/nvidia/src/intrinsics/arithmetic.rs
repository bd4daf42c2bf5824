//! Arithmetic on floats and on integers.

use lowtide_targets::chips::Features as F;

use super::{Row, pure};

pub static ROWS: &[Row] = &[
    pure("ex2.approx{|.ftz}.{f32|f=f32}", "ex2.approx@0.f32 $r0, $r1"),
    pure("div.{full|approx.f=approx|full.ftz|approx.ftz.f=approx.ftz}", "div.@0.f32 $r0, $r1, $r2"),
    pure("{lg2|sin|cos|sqrt|rsqrt}.approx{|.ftz}.f", "@0.approx@1.f32 $r0, $r1"),
    pure("rcp.approx.ftz.{f=f32|d=f64}", "rcp.approx.ftz.@0 $t0, $t1"),
    pure("rsqrt.approx{|.ftz}.d", "rsqrt.approx@0.f64 $l0, $l1"),
    pure("ex2.approx.{f16|v2f16=f16x2|f16x2}", "ex2.approx.@0 $t0, $t1").on(F::SM_75),
    pure("ex2.approx.ftz.{bf16|v2bf16=bf16x2}", "ex2.approx.ftz.@0 $t0, $t1").on(F::SM_90),
    pure("sqrt.f", "sqrt.rn.f32 $r0, $r1"),
    pure("{sqrt|rcp}.r{n|z|m|p}.{f=f32|ftz.f=ftz.f32|d=f64}", "@0.r@1.@2 $t0, $t1"),
    pure("{add|mul|div}.r{n|z|m|p}.{f=f32|ftz.f=ftz.f32|d=f64}", "@0.r@1.@2 $t0, $t1, $t2"),
    pure("add.r{n|z|m|p}{|.ftz}.sat.f", "add.r@0.sat@1.f32 $r0, $r1, $r2"),
    pure("fma.r{n|z|m|p}{|.ftz}{|.sat}.f", "fma.r@0@1@2.f32 $r0, $r1, $r2, $r3"),
    pure("fma.r{n|z|m|p}.d", "fma.r@0.f64 $l0, $l1, $l2, $l3"),
    pure("fma.rn{|.ftz}{|.sat}.{f16|f16x2}", "fma.rn@0@1.@2 $t0, $t1, $t2, $t3"),
    pure("fma.rn{|.ftz}.relu.{f16|f16x2}", "fma.rn@0.relu.@1 $t0, $t1, $t2, $t3").on(F::SM_80),
    pure("fma.rn{|.relu}.{bf16|bf16x2}", "fma.rn@0.@1 $t0, $t1, $t2, $t3").on(F::SM_80),
    pure("fma.rn.oob{|.relu}.{f16|v2f16=f16x2|bf16|v2bf16=bf16x2}", "fma.rn.oob@0.@1 $t0, $t1, $t2, $t3")
        .on(F::SM_90)
        .on(F::PTX_81),
    pure("f{min|max}.{f=f32|ftz.f=ftz.f32|d=f64}", "@0.@1 $t0, $t1, $t2"),
    pure("f{min|max}{|.ftz}{|.nan=.NaN}.{f=f32|f16|f16x2}", "@0@1@2.@3 $t0, $t1, $t2").on(F::SM_80),
    pure("f{min|max}{|.nan=.NaN}.{bf16|bf16x2}", "@0@1.@2 $t0, $t1, $t2").on(F::SM_80),
    pure(
        "f{min|max}{|.ftz}{|.nan=.NaN}.xorsign.abs.{f=f32|f16|f16x2}",
        "@0@1@2.xorsign.abs.@3 $t0, $t1, $t2",
    )
    .only(|version| version >= 86),
    pure("f{min|max}{|.nan=.NaN}.xorsign.abs.{bf16|bf16x2}", "@0@1.xorsign.abs.@2 $t0, $t1, $t2")
        .only(|version| version >= 86),
    pure("fabs{|.ftz}.{f32|f=f32|f16|v2f16=f16x2}", "abs@0.@1 $t0, $t1"),
    pure("fabs.{f64|d}", "abs.f64 $l0, $l1"),
    pure("{fabs=abs|neg}.{bf16|v2bf16=bf16x2|bf16x2}", "@0.@1 $t0, $t1").on(F::SM_80),
    pure("prmt{|.f4e|.b4e}", "prmt.b32@0 $r0, $r1, $r2, $R3"),
    pure("prmt.{rc8|rc16|ecl|ecr}", "prmt.b32.@0 $r0, $r1, 0, $R2"),
    pure("mulhi.{s=s16|us=u16}", "mul.hi.@0 $h0, $h1, $h2"),
    pure("mul24.{i=s32|ui=u32}", "mul24.lo.@0 $r0, $r1, $r2"),
    pure("sad.{s=s16|us=u16|i=s32|ui=u32|ll=s64|ull=u64}", "sad.@0 $t0, $t1, $t2, $t3"),
    pure("idp4a.{s|u}.{s|u}", "dp4a.@032.@132 $r0, $r1, $r2, $r3"),
    pure("idp2a.{s|u}.{s|u}", ".@032.@132 $r0, $r1, $r2, $r4").then(|site, text| {
        site.taken = 3;
        text.insert_str(0, site.choose(&["dp2a.lo", "dp2a.hi"])?);
        Some(())
    }),
    pure("flo.{s|u}.i{32|64}", ".@0@1 $r0, $t1").then(|site, text| {
        site.taken = 2;
        text.insert_str(0, site.choose(&["bfind", "bfind.shiftamt"])?);
        Some(())
    }),
    pure("fns", "fns.b32 $r0, $r1, $R2, $R3"),
    pure("bmsk.{clamp|wrap}", "bmsk.@0.b32 $r0, $R1, $R2"),
    pure("{sext=s32|zext=u32}.{clamp|wrap}", "szext.@1.@0 $r0, $r1, $R2"),
    pure("fsh{l|r}.clamp.i32", "shf.@0.clamp.b32 $r0, $r2, $r1, $R3"),
];
