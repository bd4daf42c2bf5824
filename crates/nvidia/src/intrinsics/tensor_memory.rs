//! Blackwell's tensor memory, and the matrix multiplies that work in it.

use std::fmt::Write;

use lowtide_targets::chips::Features as F;

use super::{Row, Site, has, is_b200_or_b300, writes};

const fn tcgen05(name: &'static str, spelling: &'static str) -> Row {
    writes(name, spelling).on(F::SM_100A)
}

pub static ROWS: &[Row] = &[
    tcgen05("tcgen05.wait.{ld|st}", "tcgen05.wait::@0.sync.aligned"),
    tcgen05("tcgen05.fence.{before|after}.thread.sync", "tcgen05.fence::@0_thread_sync"),
    tcgen05("tcgen05.alloc{|.shared=.shared::cta}.cg{1|2}", "tcgen05.alloc.cta_group::@1.sync.aligned@0.b32 [$a0], $R1"),
    tcgen05("tcgen05.dealloc.cg{1|2}", "tcgen05.dealloc.cta_group::@0.sync.aligned.b32 $r0, $R1"),
    tcgen05("tcgen05.relinq.alloc.permit.cg{1|2}", "tcgen05.relinquish_alloc_permit.cta_group::@0.sync.aligned"),
    tcgen05(
        "tcgen05.commit{|.shared=.shared::cluster}.cg{1|2}",
        "tcgen05.commit.cta_group::@1.mbarrier::arrive::one@0.b64 [$a0]",
    ),
    tcgen05(
        "tcgen05.commit.mc{|.shared=.shared::cluster}.cg{1|2}",
        "tcgen05.commit.cta_group::@1.mbarrier::arrive::one@0.multicast::cluster.b64 [$a0], $h1",
    ),
    tcgen05("tcgen05.shift.down.cg{1|2}", "tcgen05.shift.cta_group::@0.down [$r0]").on(F::ONLY_100A),
    tcgen05(
        "tcgen05.cp.{128x256b|128x128b|4x256b|32x128b_warpx4=32x128b.warpx4\
         |64x128b_warpx2_02_13=64x128b.warpx2::02_13|64x128b_warpx2_01_23=64x128b.warpx2::01_23}\
         {|.b6x16_p32=.b8x16.b6x16_p32|.b4x16_p64=.b8x16.b4x16_p64}.cg{1|2}",
        "tcgen05.cp.cta_group::@2.@0@1 [$r0], $l1",
    ),
    tcgen05(
        "tcgen05.{ld|st}.{32x32b|16x64b|16x128b|16x256b|16x32bx2}.x{1|2|4|8|16|32|64|128}",
        "tcgen05.@0.sync.aligned.@1.x@2",
    )
    .then(access),
    // The parts of these names come first, for `multiply` to take.
    tcgen05(
        "tcgen05.mma{|.sp}.{shared|tensor}{|.scale_d}{|.disable_output_lane.cg1|.disable_output_lane.cg2}{|.ashift}",
        "@0.@1@2@3@4",
    )
    .then(multiply),
    tcgen05(
        "tcgen05.mma{|.sp}.{shared|tensor}.{mxf8f6f4.block_scale|mxf8f6f4.block_scale.block32|mxf4.block_scale\
         |mxf4.block_scale.block32|mxf4nvf4.block_scale.block16|mxf4nvf4.block_scale.block32}",
        "@0.@1.kind::@2",
    )
    .then(multiply),
    tcgen05("tcgen05.mma.ws{|.sp}.{shared|tensor}{|.zero_col_mask}", ".ws@0.@1@2").then(multiply),
];

fn access(site: &mut Site<'_>, text: &mut String) -> Option<()> {
    let repeats: usize = text.rsplit_once(".x")?.1.parse().ok()?;
    let each =
        [("16x128b", 2), ("16x256b", 4)].into_iter().find(|row| has(text, row.0)).map_or(1, |row| row.1);
    let count = Some(repeats * each).filter(|&count| count <= 128)?;
    let has_offset = has(text, "16x32bx2");
    let place = |site: &mut Site<'_>| {
        let address = site.take("$r");
        format!("[{address}]{}", if has_offset { site.take(", #") } else { String::new() })
    };
    let (operands, packing) = match has(text, "ld") {
        true => ([site.group("$r", count), place(site)], ".pack::16b"),
        false => ([place(site), site.group("$r", count)], ".unpack::16b"),
    };
    write!(text, "{}.b32 {}", site.choose(&["", packing])?, operands.join(", ")).ok()
}

/// `text` starts as the parts of the intrinsic's name.
fn multiply(site: &mut Site<'_>, text: &mut String) -> Option<()> {
    let parts = std::mem::take(text);
    let is = |part| has(&parts, part);
    let mut hole_if = |is_there: bool, kind| if is_there { site.take(kind) } else { String::new() };
    let in_brackets = |hole: String| if hole.is_empty() { hole } else { format!(", [{hole}]") };
    let sum = hole_if(true, "$r");
    let a = if is("tensor") { in_brackets(hole_if(true, "$r")) } else { hole_if(true, ", $l") };
    let [b, descriptor, accumulates] = [", $l", ", $r", ", $b"].map(|kind| hole_if(true, kind));
    let metadata = in_brackets(hole_if(is("sp"), "$r"));
    let scales = [(); 2].map(|()| in_brackets(hole_if(is("block_scale"), "$r"))).concat();
    let zero_columns = hole_if(is("zero_col_mask"), ", $l");
    let scale = hole_if(is("scale_d"), ", #");
    let fixed_group = [("cg1", 1), ("cg2", 2)].into_iter().find(|row| is(row.0)).map(|row| row.1);
    let lanes = fixed_group.map(|group| format!(", {}", site.group("$r", 4 * group))).unwrap_or_default();

    let kinds = &["kind::f16", "kind::tf32", "kind::f8f6f4", "kind::i8"][..if is("scale_d") { 2 } else { 4 }];
    let kind = parts.find("kind::").map(|at| &parts[at..]).or_else(|| site.choose(kinds))?;
    let group =
        fixed_group.or(is("ws").then_some(1)).or_else(|| site.choose(&[None, Some(1), Some(2)])?)?;
    let buffer = if is("ws") { site.choose(&["b0", "b1", "b2", "b3"])? } else { "a" };
    let usage = site.choose(&["discard", "lastuse", "fill", "use"][..if is("ashift") { 2 } else { 4 }])?;
    let is_exact = kind == "kind::i8" || is("sp") && kind.starts_with("kind::mxf4");
    site.needs.set(F::ONLY_100A, is_exact);
    site.needs.set(F::PTX_88, is("block_scale"));
    let version = site.chip.version;
    let is_lacking = is("scale_d") && !is_b200_or_b300(version) || kind == "kind::i8" && version == 103;
    (!is_lacking).then_some(())?;
    let [stationary, sparse, shift] =
        [".ws", ".sp", ".ashift"].map(|part| if is(&part[1..]) { part } else { "" });
    write!(
        text,
        "tcgen05.mma{stationary}{sparse}.cta_group::{group}.{kind}{shift}.collector::{buffer}::{usage} "
    )
    .ok()?;
    write!(text, "[{sum}]{a}{b}{metadata}{descriptor}{scales}{lanes}{accumulates}{zero_columns}{scale}").ok()
}
