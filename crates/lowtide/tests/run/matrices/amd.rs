//! MFMA and WMMA.

use lowtide_ir::View;
use lowtide_targets::chips::{Chip, Features};
use lowtide_targets::intrinsic::Intrinsic;
use lowtide_targets::rocdl;

use super::*;

/// From the spelling of a signature, such as `v4f16`: the type, its lanes and its element.
fn mlir_type(text: &str) -> (String, usize, &str) {
    let Some(rest) = text.strip_prefix('v') else { return (text.into(), 1, text) };
    let (lanes, element) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap());
    (format!("vector<{lanes}x{element}>"), lanes.parse().unwrap(), element)
}

/// The general output layout of the CDNA guides.
fn mfma_output(size: usize, height: usize, block: usize, row: usize, column: usize) -> Vec<(usize, usize)> {
    let blocks_per_item = 64usize.div_ceil(size * size / height);
    let rows_per_item = 64 / blocks_per_item / size;
    let groups = size / (height * rows_per_item);
    let item = row % height + height * (row / (height * rows_per_item) + groups * (block / blocks_per_item));
    vec![(column + size * (block % blocks_per_item + blocks_per_item * (row / height % rows_per_item)), item)]
}

#[test]
fn every_mfma() {
    for def in rocdl::Mfma::DEFS.iter().filter(|def| !def.name.contains("scale")) {
        let row = def.row::<Intrinsic>().unwrap();
        let sum = mlir_type(row.signature.split('(').next().unwrap());
        let factor = mlir_type(row.parameters().next().unwrap().ty);
        let shape = def.name.split('.').nth(3).unwrap();
        let sizes: Vec<usize> =
            shape.split(|c: char| !c.is_ascii_digit()).take(3).map(|size| size.parse().unwrap()).collect();
        let size = sizes[0];
        let depth = sizes[2];
        let blocks = sum.1 * 64 / (size * size);
        let per_lane = depth * size * blocks / 64;
        let input = |block: usize, line: usize, k: usize| {
            vec![(line + size * (block + blocks * (k / per_lane)), k % per_lane)]
        };
        let op = format!(
            "%no = llvm.mlir.constant(0 : i32) : i32\n %d = {} %a0, %b0, %s0, %no, %no, %no : ({1}, {1}, {2}, i32, i32, i32) -> {2}",
            def.name, factor.0, sum.0
        );
        for chip in Chip::having(row.needs | Features::AMD) {
            let small = |name: &str| match (name, chip.name) {
                ("fp8", "gfx942") => "f8E4M3FNUZ",
                ("bf8", "gfx942") => "f8E5M2FNUZ",
                ("fp8", _) => "f8E4M3FN",
                _ => "f8E5M2",
            };
            let kind = |back: usize| match def.name.rsplit('.').nth(back).unwrap() {
                name @ ("fp8" | "bf8") => small(name),
                _ if def.name.contains("bf16") => "bf16",
                _ if def.name.ends_with("i8") => "s8",
                _ => factor.2,
            };
            let height = if sum.2 == "f64" { 1 } else { 4 };
            Case {
                chip: chip.name,
                sizes: [blocks, size, size, depth],
                registers: [(&factor.0, 1), (&factor.0, 1), (&sum.0, 1)],
                kinds: [kind(1), kind(0), sum.2].map(Kind),
                layouts: [&input, &|block, k, column| input(block, column, k), &|block, row, column| {
                    mfma_output(size, height, block, row, column)
                }],
                op: &op,
                result: &sum.0,
            }
            .check();
        }
    }
}

#[test]
fn scaled_mfma_in_each_format() {
    let formats = ["f8E4M3FN", "f8E5M2", "f6E2M3FN", "f6E3M2FN", "f4E2M1FN"];
    for ((size, depth), (a, b)) in [(16, 128), (32, 64)]
        .into_iter()
        .flat_map(|shape| [(0, 1), (2, 3), (4, 4), (0, 4)].map(|codes| (shape, codes)))
    {
        let input = |code: usize, line: usize, k: usize| match code {
            0 | 1 => vec![(line + size * (k % (depth / 2) / 16), k % 16 + 16 * (k / (depth / 2)))],
            _ => vec![(line + size * (k / 32), k % 32)],
        };
        let [a_type, b_type] = [a, b].map(|code| format!("vector<{}xi32>", Kind(formats[code]).bits()));
        let sum = format!("vector<{}xf32>", size * size / 64);
        // A's scale is 2 to the power of the lane modulo 3, in byte 0. B's is a half, in byte 1.
        let op = format!(
            "%a_code = arith.constant {a} : i32
             %b_code = arith.constant {b} : i32
             %zero = arith.constant 0 : i32
             %one = arith.constant 1 : i32
             %three = arith.constant 3 : i32
             %bias = arith.constant 127 : i32
             %b_scale = arith.constant 0x7E00 : i32
             %power = arith.remui %t, %three : i32
             %a_scale = arith.addi %power, %bias : i32
             %d = rocdl.mfma.scale.f32.{size}x{size}x{depth}.f8f6f4 %a0, %b0, %s0, %a_code, %b_code, %zero, %a_scale, %one, %b_scale
                : ({a_type}, {b_type}, {sum}, i32, i32, i32, i32, i32, i32) -> {sum}"
        );
        Case {
            chip: "gfx950",
            sizes: [1, size, size, depth],
            registers: [(&a_type, 1), (&b_type, 1), (&sum, 1)],
            kinds: [formats[a], formats[b], "f32"].map(Kind),
            layouts: [
                &|_, row, k| input(a, row, k),
                &|_, k, column| input(b, column, k),
                &|_, row, column| mfma_output(size, 4, 0, row, column),
            ],
            op: &op,
            result: &sum,
        }
        .check_with(|a, b, [row, _, k]| ((a * b) << ((row + size * (k / 32)) % 3)) as f64 / 2.0);
    }
}

#[test]
fn every_wmma_of_gfx11_and_gfx12() {
    // The name, the kinds, the depth, the attributes, and the types of a factor and the sum on gfx11 and on gfx12.
    let rows = [
        ("f32.16x16x16.f16", ["f16", "f16", "f32"], 16, "", ["v16f16 v8f32", "v8f16 v8f32"]),
        ("f32.16x16x16.bf16", ["bf16", "bf16", "f32"], 16, "", ["v16i16 v8f32", "v8i16 v8f32"]),
        ("f16.16x16x16.f16", ["f16", "f16", "f16"], 16, "", ["v16f16 v16f16", "v8f16 v8f16"]),
        ("f16.16x16x16.f16", ["f16", "f16", "f16"], 16, "opsel = true", ["v16f16 v16f16", ""]),
        ("bf16.16x16x16.bf16", ["bf16", "bf16", "bf16"], 16, "", ["v16i16 v16i16", "v8i16 v8i16"]),
        ("i32.16x16x16.iu8", ["s8", "u8", "s32"], 16, "signA = true", ["v4i32 v8i32", "v2i32 v8i32"]),
        ("i32.16x16x16.iu4", ["u4", "s4", "s32"], 16, "signB = true", ["v2i32 v8i32", "i32 v8i32"]),
        ("i32.16x16x32.iu4", ["u4", "u4", "s32"], 32, "clamp = true", ["", "v2i32 v8i32"]),
        ("f32.16x16x16.fp8_bf8", ["f8E4M3FN", "f8E5M2", "f32"], 16, "", ["", "v2i32 v8f32"]),
        ("f32.16x16x16.bf8_bf8", ["f8E5M2", "f8E5M2", "f32"], 16, "", ["", "v2i32 v8f32"]),
    ];
    for (name, kinds, depth, attributes, types) in rows {
        for (chip, types) in ["gfx1100", "gfx1200"].into_iter().zip(types) {
            let Some((factor, sum)) = types.split_once(' ') else { continue };
            let factor = mlir_type(factor).0;
            let (sum, items, _) = mlir_type(sum);
            let input = |line: usize, k: usize| match (chip, Kind(kinds[0]).bits()) {
                ("gfx1100", _) => vec![(line, k), (line + 16, k)],
                (_, 16) => vec![(line + 16 * (k / 4 % 2), k % 4 + 4 * (k / 8))],
                _ => vec![(line + 16 * (k / (depth / 2)), k % (depth / 2))],
            };
            let output = |_, row: usize, column: usize| match chip {
                "gfx1100" => vec![(
                    column + 16 * (row % 2),
                    row / 2 * (items / 8) + usize::from(attributes.starts_with("opsel")),
                )],
                _ => vec![(column + 16 * (row / 8), row % 8)],
            };
            Case {
                chip,
                sizes: [1, 16, 16, depth],
                registers: [(&factor, 1), (&factor, 1), (&sum, 1)],
                kinds: kinds.map(Kind),
                layouts: [&|_, row, k| input(row, k), &|_, k, column| input(column, k), &output],
                op: &format!("%d = rocdl.wmma.{name} %a0, %b0, %s0 {{{attributes}}} : ({factor}, {factor}, {sum}) -> {sum}"),
                result: &sum,
            }
            .check();
        }
    }
}
