//! A warp's matrix multiplies, and the loads and stores of their fragments.

use std::fmt::Write;

use lowtide_targets::chips::Features as F;

use super::{Row, Site, has, reads, writes};

const fn mma(name: &'static str, spelling: &'static str, features: F) -> Row {
    reads(name, spelling).on(features).then(multiply)
}

pub static ROWS: &[Row] = &[
    reads("ldmatrix.sync.aligned.m8n8.x{1|2|4}{|.trans}.b16", "ldmatrix.sync.aligned.m8n8.x@0@1^.b16").on(F::SM_75).then(load),
    reads(
        "ldmatrix.sync.aligned.m16n16.x{1|2}.trans.{b8|b8x16.b4x16_p64|b8x16.b6x16_p32}",
        "ldmatrix.sync.aligned.m16n16.x@0.trans^.@1",
    )
    .on(F::ANY_100A)
    .then(load),
    reads("ldmatrix.sync.aligned.m8n16.x{1|2|4}.b8x16.{b4x16_p64|b6x16_p32}", "ldmatrix.sync.aligned.m8n16.x@0^.b8x16.@1")
        .on(F::ANY_100A)
        .then(load),
    writes("stmatrix.sync.aligned.m8n8.x{1|2|4}{|.trans}.b16", "stmatrix.sync.aligned.m8n8.x@0@1^.b16").on(F::SM_90).then(store),
    writes("stmatrix.sync.aligned.m16n8.x{1|2|4}.trans.b8", "stmatrix.sync.aligned.m16n8.x@0.trans^.b8")
        .on(F::ANY_100A)
        .then(store),
    writes("wgmma.{fence|commit_group}.sync.aligned", "wgmma.@0.sync.aligned").on(F::SM_90A),
    writes("wgmma.wait_group.sync.aligned", "wgmma.wait_group.sync.aligned #0").on(F::SM_90A),
    mma("mma.m16n8k16.row.col.{f16|f32}.{f16|f32}", "mma.sync.aligned.m16n8k16.row.col.@0.f16.f16.@1", F::SM_80),
    mma("mma.m16n8k8.row.col.{f16|f32}.{f16|f32}", "mma.sync.aligned.m16n8k8.row.col.@0.f16.f16.@1", F::SM_75),
    mma("mma.m8n8k4.{row|col}.{row|col}.{f16|f32}.{f16|f32}", "mma.sync.aligned.m8n8k4.@0.@1.@2.f16.f16.@3", F::NVIDIA),
    mma("mma.m16n8k{8|16}.row.col.bf16", "mma.sync.aligned.m16n8k@0.row.col.f32.bf16.bf16.f32", F::SM_80),
    mma("mma.m16n8k{4|8}.row.col.tf32", "mma.sync.aligned.m16n8k@0.row.col.f32.tf32.tf32.f32", F::SM_80),
    mma("mma.m8n8k4.row.col.f64", "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", F::SM_80),
    mma("mma.m16n8k{4|8|16}.row.col.f64", "mma.sync.aligned.m16n8k@0.row.col.f64.f64.f64.f64", F::SM_90),
    mma(
        "mma.{m8n8k16|m16n8k16|m16n8k32}.row.col{|.satfinite}.{s8=s8.s8|u8=u8.u8|s8.u8|u8.s8}",
        "mma.sync.aligned.@0.row.col@1.s32.@2.s32",
        F::SM_75,
    ),
    mma(
        "mma.{m8n8k32|m16n8k32|m16n8k64}.row.col{|.satfinite}.{s4=s4.s4|u4=u4.u4|s4.u4|u4.s4}",
        "mma.sync.aligned.@0.row.col@1.s32.@2.s32",
        F::SM_75,
    ),
    mma(
        "mma.{and|xor}.popc.{m8n8k128|m16n8k128|m16n8k256}.row.col.b1",
        "mma.sync.aligned.@1.row.col.s32.b1.b1.s32.@0.popc",
        F::SM_75,
    ),
    mma(
        "mma.m16n8k{16|32}.row.col.{f16|f32}.{e4m3|e5m2}.{e4m3|e5m2}.{f16|f32}",
        "mma.sync.aligned.m16n8k@0.row.col.@1.@2.@3.@4",
        F::SM_89,
    ),
    mma(
        "mma{.m16n8k32=.sync.aligned.m16n8k32|.sp.ordered.metadata.m16n8k64=.sp::ordered_metadata.sync.aligned.m16n8k64}\
         .row.col.kind.f8f6f4.{f16|f32}.{e4m3|e5m2|e3m2|e2m3|e2m1}.{e4m3|e5m2|e3m2|e2m3|e2m1}.{f16|f32}",
        "mma@0.row.col.kind::f8f6f4.@1.@2.@3.@4",
        F::SM_120A,
    ),
    mma(
        "mma{.block.scale.m16n8k32=.sync.aligned.m16n8k32\
         |.sp.ordered.metadata.block.scale.m16n8k64=.sp::ordered_metadata.sync.aligned.m16n8k64}\
         .row.col.mxf8f6f4{|.scale.1x=.scale_vec::1X}.f32.{e4m3|e5m2|e3m2|e2m3|e2m1}.{e4m3|e5m2|e3m2|e2m3|e2m1}.f32.ue8m0",
        "mma@0.row.col.kind::mxf8f6f4.block_scale@1.f32.@2.@3.f32.ue8m0",
        F::SM_120A,
    ),
    mma(
        "mma{.block.scale.m16n8k64=.sync.aligned.m16n8k64\
         |.sp.ordered.metadata.block.scale.m16n8k128=.sp::ordered_metadata.sync.aligned.m16n8k128}\
         .row.col.{mxf4|mxf4nvf4}{|.scale.2x=.scale_vec::2X|.scale.4x=.scale_vec::4X}.f32.e2m1.e2m1.f32.{ue8m0|ue4m3}",
        "mma@0.row.col.kind::@1.block_scale@2.f32.e2m1.e2m1.f32.@3",
        F::SM_120A,
    ),
    mma(
        "mma.sp{|.ordered.metadata=::ordered_metadata}.m16n8k{16|32}.row.col.\
         {f16.f16=f16.f16.f16.f16|f32.f32=f32.f16.f16.f32|bf16=f32.bf16.bf16.f32}",
        "mma.sp@0.sync.aligned.m16n8k@1.row.col.@2",
        F::SM_80,
    ),
    mma(
        "mma.sp{|.ordered.metadata=::ordered_metadata}.m16n8k{8|16}.row.col.tf32",
        "mma.sp@0.sync.aligned.m16n8k@1.row.col.f32.tf32.tf32.f32",
        F::SM_80,
    ),
    mma(
        "mma.sp{|.ordered.metadata=::ordered_metadata}.m16n8k{32|64}.row.col{|.satfinite}.{s8=s8.s8|u8=u8.u8|s8.u8|u8.s8}",
        "mma.sp@0.sync.aligned.m16n8k@1.row.col@2.s32.@3.s32",
        F::SM_80,
    ),
    mma(
        "mma.sp{|.ordered.metadata=::ordered_metadata}.m16n8k{64|128}.row.col{|.satfinite}.{s4=s4.s4|u4=u4.u4|s4.u4|u4.s4}",
        "mma.sp@0.sync.aligned.m16n8k@1.row.col@2.s32.@3.s32",
        F::SM_80,
    ),
    mma(
        "mma.sp{|.ordered.metadata=::ordered_metadata}.m16n8k64.row.col.f32.{e4m3|e5m2}.{e4m3|e5m2}.f32",
        "mma.sp@0.sync.aligned.m16n8k64.row.col.f32.@1.@2.f32",
        F::SM_89,
    ),
    mma(
        "wmma.{m16n16k16|m32n8k16|m8n32k16}.mma.{row|col}.{row|col}.{f16|f32}.{f16|f32}",
        "wmma.mma.sync.aligned.@1.@2.@0.@3.@4",
        F::NVIDIA,
    ),
    mma(
        "wmma.{m16n16k16|m32n8k16|m8n32k16}.mma.{row|col}.{row|col}.bf16",
        "wmma.mma.sync.aligned.@1.@2.@0.f32.bf16.bf16.f32",
        F::SM_80,
    ),
    mma(
        "wmma.{m16n16k16|m32n8k16|m8n32k16}.mma.{row|col}.{row|col}.{s8|u8}{|.satfinite}",
        "wmma.mma.sync.aligned.@1.@2.@0.s32.@3.@3.s32@4",
        F::SM_72,
    ),
    mma("wmma.m16n16k8.mma.{row|col}.{row|col}.tf32", "wmma.mma.sync.aligned.@0.@1.m16n16k8.f32.tf32.tf32.f32", F::SM_80),
    mma(
        "wmma.m8n8k4.mma.{row|col}.{row|col}{|.rn|.rz|.rm|.rp}.f64",
        "wmma.mma.sync.aligned.@0.@1.m8n8k4@2.f64.f64.f64.f64",
        F::SM_80,
    ),
    mma("wmma.m8n8k32.mma.row.col.{s4|u4}{|.satfinite}", "wmma.mma.sync.aligned.row.col.m8n8k32.s32.@0.@0.s32@1", F::SM_75),
    mma(
        "wmma.m8n8k128.mma.{and|xor}.popc.row.col.b1",
        "wmma.mma.@0.popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32",
        F::SM_75,
    ),
    reads(
        "wmma.{m16n16k16|m32n8k16|m8n32k16|m16n16k8|m8n8k4|m8n8k32|m8n8k128}.load.{a|b|c}.{row|col}{|.stride}.\
         {f16|f32|s32|bf16|tf32|f64|s8|u8|s4|u4|b1}",
        "wmma.load.@1.sync.aligned.@2.@0^.@4",
    )
    .then(load),
    writes(
        "wmma.{m16n16k16|m32n8k16|m8n32k16|m16n16k8|m8n8k4|m8n8k32|m8n8k128}.store.d.{row|col}{|.stride}.{f16|f32|s32|f64}",
        "wmma.store.d.sync.aligned.@1.@0^.@3",
    )
    .then(store),
];

/// The bits of an element, and what a chip needs to have it.
fn element(name: &str) -> Option<(usize, F)> {
    Some(match name {
        "f16" => (16, F::empty()),
        "f32" => (32, F::empty()),
        "s32" => (32, F::SM_72),
        "s8" | "u8" => (8, F::SM_72),
        "s4" | "u4" => (4, F::SM_75),
        "b1" => (1, F::SM_75),
        "bf16" => (16, F::SM_80),
        "tf32" => (32, F::SM_80),
        "f64" => (64, F::SM_80),
        "e4m3" | "e5m2" | "e3m2" | "e2m3" | "e2m1" => (8, F::SM_89),
        _ => return None,
    })
}

/// M, N and K.
fn shape(text: &str) -> Option<[usize; 3]> {
    text.split('.').find_map(|part| {
        let mut sizes = part.strip_prefix('m')?.split(['n', 'k']).map(|size| size.parse().ok());
        Some([sizes.next()??, sizes.next()??, sizes.next()??])
    })
}

/// A lane's share of a matrix.
fn fragment(site: &mut Site<'_>, elements: usize, bits: usize) -> String {
    site.group(if bits == 64 { "$l" } else { "$r" }, elements * bits / bits.max(32) / 32)
}

/// The fragment that a load or a store moves.
fn moved(site: &mut Site<'_>, text: &str) -> Option<String> {
    if !text.starts_with("wmma") {
        let count = [("x1", 1), ("x2", 2), ("x4", 4)].into_iter().find(|row| has(text, row.0))?.1;
        return Some(site.group("$r", if has(text, "m16n16") { 2 * count } else { count }));
    }
    let [m, n, k] = shape(text)?;
    let (bits, needs) = element(text.rsplit('.').next()?)?;
    site.needs |=
        needs | if k == 8 { F::SM_80 } else { F::empty() } | if k > 16 { F::SM_75 } else { F::empty() };
    let elements = match (has(text, "a"), has(text, "b")) {
        // Each lane has 16 halves of a factor, so several lanes have each.
        (true, _) | (_, true) if has(text, "f16") => 16 * 32,
        (true, _) => m * k,
        (_, true) => k * n,
        _ => m * n,
    };
    Some(fragment(site, elements, bits))
}

/// wmma may have one.
fn stride(site: &mut Site<'_>, text: &str) -> String {
    if text.starts_with("wmma") && site.remaining() > 0 { site.take(", $R") } else { String::new() }
}

fn load(site: &mut Site<'_>, text: &mut String) -> Option<()> {
    let operands = format!(" {}, [{}]{}", moved(site, text)?, site.take("$a"), stride(site, text));
    text.write_str(&operands).ok()
}

fn store(site: &mut Site<'_>, text: &mut String) -> Option<()> {
    let operands = format!(" [{}], {}{}", site.take("$a"), moved(site, text)?, stride(site, text));
    text.write_str(&operands).ok()
}

fn multiply(site: &mut Site<'_>, text: &mut String) -> Option<()> {
    let [m, n, k] = shape(text)?;
    let is_sparse = text.starts_with("mma.sp");
    let bits: Vec<_> = text.split('.').filter_map(|part| Some(element(part)?.0)).collect();
    let sum = bits[0];
    let factor = bits[1];
    let addend = *bits.last()?;
    let (factor, [a, b, c]) = match bits.len() {
        // wmma does not name halves, and several lanes have each.
        2 => (16, [16 * 32, 16 * 32, m * n]),
        // A warp makes four of these at once.
        _ if (m, k, factor) == (8, 4, 16) => (16, [4 * m * k, 4 * k * n, 4 * m * n]),
        _ => (
            if text.contains("mxf4") { 4 } else { factor },
            [m * k / (1 + usize::from(is_sparse)), k * n, m * n],
        ),
    };
    let is_later = text.starts_with("mma") && m == 16 && factor <= 8 || has(text, "and");
    site.needs |= if is_later { F::SM_80 } else { F::empty() };
    site.needs.set(F::PTX_85, has(text, "sp::ordered_metadata"));
    let fragments =
        [(c, sum), (a, factor), (b, factor), (c, addend)].map(|(count, bits)| fragment(site, count, bits));
    let mut operands = fragments.to_vec();
    if is_sparse {
        operands.extend([site.take("$r"), site.take("#")]);
    }
    if has(text, "block_scale") {
        operands.extend([site.take("$r"), site.group("$h", 2), site.take("$r"), site.group("$h", 2)]);
    }
    write!(text, " {}", operands.join(", ")).ok()
}
