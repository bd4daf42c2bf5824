//! Addresses, hints for the caches, atomic updates with a scope, and the fields of a tensor map.

use std::fmt::Write;

use lowtide_targets::chips::Features as F;

use super::{Row, Site, has, pure, stays, writes};

pub static ROWS: &[Row] = &[
    pure("isspacep.{global|shared|local|const}", "isspacep.@0 $b0, $l1"),
    pure("isspacep.shared.cluster", "isspacep.shared::cluster $b0, $l1").on(F::SM_90),
    pure("mapa{=.u64|.shared.cluster=.shared::cluster.u32}", "mapa@0 $t0, $t1, $R2").on(F::SM_90),
    pure("getctarank{=.u64|.shared.cluster=.shared::cluster.u32}", "getctarank@0 $r0, $t1").on(F::SM_90),
    stays("prefetch{|.global|.local}.L{1|2}", "prefetch@0.L@1 [$l0]"),
    stays("prefetch.global.L2.evict.{last|normal}", "prefetch.global.L2::evict_@0 [$l0]").on(F::SM_80),
    stays("prefetchu.L1", "prefetchu.L1 [$l0]"),
    stays("prefetch.tensormap", "prefetch^.tensormap [$l0]").on(F::SM_90),
    stays("applypriority{|.global}.L2.evict.normal", "applypriority@0.L2::evict_normal [$l0], #1").on(F::SM_80),
    writes("discard{|.global}.L2", "discard@0.L2 [$l0], #1").on(F::SM_80),
    writes("st.bulk{|.shared.cta=.shared::cta}", "st.bulk@0 [$a0], $l1, #2").on(F::SM_100),
    writes("atomic.add.gen.{f|i}.{cta|sys}.{f32|f64|i32=s32|i64=u64}", "atom.@1^.add.@2 $t0, [$a1], $t2"),
    writes("atomic.{min|max}.gen.i.{cta|sys}.i{32|64}", "atom.@1^.@0.s@2 $t0, [$a1], $t2"),
    writes("atomic.{inc|dec}.gen.i.{cta|sys}.i32", "atom.@1^.@0.u32 $r0, [$a1], $r2"),
    writes("atomic.{and|or|xor|exch}.gen.i.{cta|sys}.i{32|64}", "atom.@1^.@0.b@2 $t0, [$a1], $t2"),
    writes("atomic.cas.gen.i.{cta|sys}.i{32|64}", "atom.@0^.cas.b@1 $t0, [$a1], $t2, $t3"),
    writes(
        "tensormap.replace.{global.address=global_address|rank|box.dim=box_dim|global.dim=global_dim\
         |global.stride=global_stride|element.stride=element_stride|elemtype|interleave.layout=interleave_layout\
         |swizzle.mode=swizzle_mode|swizzle.atomicity=swizzle_atomicity|fill.mode=fill_mode}",
        "tensormap.replace.tile.@0^",
    )
    .on(F::ANY_90A)
    .on(F::PTX_83)
    .then(replace_field),
];

fn replace_field(site: &mut Site<'_>, text: &mut String) -> Option<()> {
    let (field, space) = text.strip_prefix("tensormap.replace.tile.")?.split_once('.')?;
    let constant = site.callee.constants.get(1).copied().flatten();
    let (count, tail) = match field {
        "global_address" => (None, "b64 [$a0], $l1"),
        "rank" => (None, "b32 [$a0], $r1"),
        "global_stride" => (Some(5), "b64 [$a0], #1, $l2"),
        "box_dim" | "global_dim" | "element_stride" => (Some(5), "b32 [$a0], #1, $r2"),
        "elemtype" => (Some(16), "b32 [$a0], #1"),
        "swizzle_mode" => (Some(5), "b32 [$a0], #1"),
        "swizzle_atomicity" => (Some(4), "b32 [$a0], #1"),
        "interleave_layout" => (Some(3), "b32 [$a0], #1"),
        _ => (Some(2), "b32 [$a0], #1"),
    };
    site.needs |= match (field, constant) {
        ("elemtype", Some(13..)) => F::ANY_100A | F::PTX_87,
        ("swizzle_mode", Some(4)) => F::SM_103A,
        ("swizzle_atomicity", _) => F::ANY_100A,
        _ => F::empty(),
    };
    let is_known = count.is_none_or(|count| constant.is_some_and(|constant| constant < count));
    (is_known && matches!(space, "global" | "shared")).then_some(())?;
    let own_block = if has(text, "shared") { "::cta" } else { "" };
    write!(text, "{own_block}.b1024.{tail}").ok()
}
