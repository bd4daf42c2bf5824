//! Asynchronous copies: of a few bytes, in bulk, and of a tensor's tiles.

use std::fmt::Write;

use lowtide_targets::chips::Features as F;

use super::{Row, Site, has, stays, writes};

pub static ROWS: &[Row] = &[
    writes("cp.async.{commit.group=commit_group|wait.all=wait_all}", "cp.async.@0").on(F::SM_80),
    writes("cp.async.wait.group", "cp.async.wait_group #0").on(F::SM_80),
    writes("cp.async.ca.shared.global.{4|8|16}{|.s=, $R2}", "cp.async.ca.shared.global [$r0], [$l1], @0@1").on(F::SM_80),
    writes("cp.async.cg.shared.global.16{|.s=, $R2}", "cp.async.cg.shared.global [$r0], [$l1], 16@0").on(F::SM_80),
    writes("cp.async.mbarrier.arrive{|.noinc}{|.shared}", "cp.async.mbarrier.arrive@0@1.b64 [$a0]").on(F::SM_80),
    writes("cp.async.bulk.commit.group", "cp.async.bulk.commit_group").on(F::SM_90),
    writes("cp.async.bulk.wait.group{|.read}", "cp.async.bulk.wait_group@0 #0").on(F::SM_90),
    writes(
        "cp.async.bulk.shared.cta.to.cluster",
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [$r0], [$r2], $R3, [$r1]",
    )
    .on(F::SM_90),
    writes("cp.async.bulk.global.to.shared.{cta|cluster}", "cp.async.bulk.shared::@0.global.mbarrier::complete_tx::bytes")
        .on(F::SM_90)
        .then(|site, text| {
            site.taken = 4;
            load_options(site, text, "[$r0], [$l2], $R3, [$r1]")
        }),
    writes("cp.async.bulk.shared.cta.to.global", "cp.async.bulk.global.shared::cta.bulk_group").on(F::SM_90).then(
        |site, text| {
            site.taken = 3;
            with_hint(site, text, "[$l0], [$r1], $R2")
        },
    ),
    writes("cp.async.bulk.shared.cta.to.global.bytemask", "cp.async.bulk.global.shared::cta.bulk_group").on(F::SM_100).then(
        |site, text| {
            site.taken = 4;
            let (modifier, hint) = site.optional(HINT, "$l3")?;
            write!(text, "{modifier}.cp_mask [$l0], [$r1], $R2{hint}, $h5").ok()
        },
    ),
    stays("cp.async.bulk.prefetch.L2", "cp.async.bulk.prefetch.L2.global").on(F::SM_90).then(|site, text| {
        site.taken = 2;
        with_hint(site, text, "[$l0], $R1")
    }),
    writes(
        "cp.async.bulk.tensor.g2s{=cluster|.cta=cta}.\
         {tile|tile.gather4=tile::gather4|im2col|im2col.w=im2col::w|im2col.w.128=im2col::w::128}.{1|2|3|4|5}d",
        "cp.async.bulk.tensor.@2d.shared::@0.global.@1.mbarrier::complete_tx::bytes",
    )
    .on(F::SM_90)
    .then(|site, text| {
        site.taken = 2;
        let [tile, offsets] = tile(site, text)?;
        load_options(site, text, &format!("[$r0], {tile}, [$r1]{offsets}"))
    }),
    stays(
        "cp.async.bulk.tensor.prefetch.\
         {tile|tile.gather4=tile::gather4|im2col|im2col.w=im2col::w|im2col.w.128=im2col::w::128}.{1|2|3|4|5}d",
        "cp.async.bulk.prefetch.tensor.@1d.L2.global.@0",
    )
    .on(F::SM_90)
    .then(|site, text| {
        let operands = tile(site, text)?.concat();
        with_hint(site, text, &operands)
    }),
    writes(
        "cp.async.bulk.tensor.s2g.{tile|tile.scatter4=tile::scatter4|im2col=im2col_no_offs}.{1|2|3|4|5}d",
        "cp.async.bulk.tensor.@1d.global.shared::cta.@0.bulk_group",
    )
    .on(F::SM_90)
    .then(store_tile),
    writes(
        "cp.async.bulk.tensor.reduce.{add|min|max|inc|dec|and|or|xor}.{tile|im2col=im2col_no_offs}.{1|2|3|4|5}d",
        "cp.reduce.async.bulk.tensor.@2d.global.shared::cta.@0.@1.bulk_group",
    )
    .on(F::SM_90)
    .then(store_tile),
];

const HINT: &str = ".L2::cache_hint";

/// The last operands are a hint for the cache, and whether to use it.
fn with_hint(site: &mut Site<'_>, text: &mut String, operands: &str) -> Option<()> {
    let hint = site.take("$l");
    let (modifier, hint) = site.optional(HINT, &hint)?;
    write!(text, "{modifier} {operands}{hint}").ok()
}

/// A load for the cluster also has a mask of blocks, and for a tensor it may signal the barrier of a pair.
fn load_options(site: &mut Site<'_>, text: &mut String, operands: &str) -> Option<()> {
    if has(text, "shared::cta") {
        site.needs |= F::PTX_86;
        return with_hint(site, text, operands);
    }
    let [mask, hint] = [site.take("$h"), site.take("$l")];
    let (multicast, mask) = site.optional(".multicast::cluster", &mask)?;
    let (hinted, hint) = site.optional(HINT, &hint)?;
    // LLVM 20 and before have no operand for the group.
    let has_group = has(text, "tensor") && site.remaining() > 0;
    let group = if has_group { site.choose(&["", ".cta_group::1", ".cta_group::2"])? } else { "" };
    site.needs |= if group.is_empty() { F::empty() } else { F::SM_100A };
    write!(text, "{multicast}{hinted}{group} {operands}{mask}{hint}").ok()
}

/// The map with its coordinates, and then im2col's offsets after a comma.
fn tile(site: &mut Site<'_>, text: &str) -> Option<[String; 2]> {
    let rank = (1..=5).find(|&rank| has(text, ["1d", "2d", "3d", "4d", "5d"][rank - 1]))?;
    let mode = text.split('.').find(|part| part.starts_with("tile") || part.starts_with("im2col"))?;
    let (coordinates, offsets) = match (mode, rank) {
        ("tile", _) | ("im2col_no_offs", 3..) => (rank, 0),
        ("im2col", 3..) => (rank, rank - 2),
        ("im2col::w" | "im2col::w::128", 3..) => (rank, 2),
        ("tile::gather4" | "tile::scatter4", 2) => (5, 0),
        _ => return None,
    };
    let is_own = has(text, "shared::cta") && matches!(mode, "im2col::w" | "tile::gather4");
    if mode.contains("::") {
        site.needs |= if is_own { F::SM_100 } else { F::SM_100A };
    }
    let tile = format!("[{}, {}]", site.take("$l"), site.group("$r", coordinates));
    Some([tile, if offsets == 0 { String::new() } else { format!(", {}", site.group("$h", offsets)) }])
}

fn store_tile(site: &mut Site<'_>, text: &mut String) -> Option<()> {
    site.taken = 1;
    let [tile, _] = tile(site, text)?;
    with_hint(site, text, &format!("{tile}, [$r0]"))
}
