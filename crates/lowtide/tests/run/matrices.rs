//! A whole matrix product through each matrix instruction.
//!
//! The layouts here go from an element to its lane, as the vendors' manuals state them. The executor's go the
//! other way.

use lowtide::{Argument, Buffer};
use lowtide_ir::View;
use lowtide_ir::number::{FloatFormat, sign_extend, truncate};
use lowtide_targets::chips::{Chip, Features};
use lowtide_targets::intrinsic::Intrinsic;
use lowtide_targets::rocdl;

use crate::launch;

const LANE_BYTES: usize = 256;

/// A float format by its name, or an integer as `s8` or `u4`.
#[derive(Clone, Copy)]
struct Kind<'a>(&'a str);

impl Kind<'_> {
    fn bits(self) -> usize {
        FloatFormat::from_name(self.0).map_or_else(|| self.0[1..].parse().unwrap(), FloatFormat::width)
            as usize
    }

    fn encode(self, value: i64) -> u64 {
        FloatFormat::from_name(self.0)
            .map_or(truncate(value as u64, self.bits() as u32), |format| format.encode(value as f64) as u64)
    }

    fn decode(self, bits: u64) -> f64 {
        FloatFormat::from_name(self.0)
            .map_or(sign_extend(bits, self.bits() as u32) as f64, |format| format.decode(bits.into()))
    }

    /// Small enough for every product and sum to be exact.
    fn sample(self, seed: usize) -> i64 {
        let random = (seed as u64 + 1)
            .wrapping_mul(0x9E37_79B9_7F4A_7C15)
            .rotate_left(29)
            .wrapping_mul(0x2545_F491_4F6C_DD1D)
            >> 40;
        match self.0.strip_prefix('u') {
            Some(_) => truncate(random, self.bits() as u32) as i64,
            None => (random % 7) as i64 - 3,
        }
    }
}

/// The lanes and items that hold the element of a block at a row and a column.
type Layout<'a> = &'a dyn Fn(usize, usize, usize) -> Vec<(usize, usize)>;

struct Case<'a> {
    chip: &'a str,
    /// Blocks, M, N and K.
    sizes: [usize; 4],
    /// Of A, B and the sum: the type of a register and how many there are.
    registers: [(&'a str, usize); 3],
    kinds: [Kind<'a>; 3],
    layouts: [Layout<'a>; 3],
    /// It makes `%d`, of type `result`, from `%a0`, `%b0`, `%s0` and so on.
    op: &'a str,
    result: &'a str,
}

fn names(prefix: &str, count: usize) -> String {
    (0..count).map(|number| format!("%{prefix}{number}")).collect::<Vec<_>>().join(", ")
}

impl Case<'_> {
    fn check(&self) {
        self.check_with(|a, b, _| (a * b) as f64);
    }

    /// `term` is given an element of A, one of B, and their row, column and place.
    fn check_with(&self, term: impl Fn(i64, i64, [usize; 3]) -> f64) {
        let ([blocks, m, n, k], lanes) = (self.sizes, Chip::named(self.chip).unwrap().wave_size);
        let element = |matrix: usize, block: usize, row: usize, column: usize| {
            self.kinds[matrix].sample(((matrix * 16 + block) * 256 + row) * 256 + column)
        };
        let positions = |rows, columns| {
            (0..blocks).flat_map(move |block| {
                (0..rows).flat_map(move |row| (0..columns).map(move |column| (block, row, column)))
            })
        };
        let bit = |matrix: usize, (lane, item): (usize, usize), bit: usize| {
            lane * LANE_BYTES * 8 + item * self.kinds[matrix].bits() + bit
        };

        let mut buffers = [(); 3].map(|()| vec![0u8; lanes as usize * LANE_BYTES]);
        let mut body = format!(
            "%start = llvm.mlir.constant({LANE_BYTES} : i32) : i32\n %offset = llvm.mul %t, %start : i32\n"
        );
        for (matrix, (name, (rows, columns))) in
            ["a", "b", "s"].into_iter().zip([(m, k), (k, n), (m, n)]).enumerate()
        {
            for (block, row, column) in positions(rows, columns) {
                let (bits, slots) = (
                    self.kinds[matrix].encode(element(matrix, block, row, column)),
                    self.layouts[matrix](block, row, column),
                );
                for (slot, index) in slots
                    .into_iter()
                    .flat_map(|slot| (0..self.kinds[matrix].bits()).map(move |index| (slot, index)))
                {
                    buffers[matrix][bit(matrix, slot, index) / 8] |=
                        (bits >> index & 1).to_le_bytes()[0] << (bit(matrix, slot, index) % 8);
                }
            }
            let (ty, count) = self.registers[matrix];
            body += &format!(
                "%{name}_lane = llvm.getelementptr %{name}_all[%offset] : (!llvm.ptr, i32) -> !llvm.ptr, i8\n"
            );
            for number in 0..count {
                body += &format!(
                    "%{name}_at{number} = llvm.getelementptr %{name}_lane[{number}] : (!llvm.ptr) -> !llvm.ptr, {ty}\n"
                );
                body += &format!("%{name}{number} = llvm.load %{name}_at{number} : !llvm.ptr -> {ty}\n");
            }
        }
        body += &format!("{}\n llvm.store %d, %s_lane : {}, !llvm.ptr", self.op, self.result);
        let mut arguments = buffers.each_mut().map(|bytes| Argument::from(&mut bytes[..]));
        let kernel = ("(%a_all: !llvm.ptr, %b_all: !llvm.ptr, %s_all: !llvm.ptr)", &*body);
        launch(self.chip, kernel, [1, lanes], &mut arguments)
            .unwrap_or_else(|error| panic!("{}\n{error}", self.op));

        for (block, row, column) in positions(m, n) {
            let products = (0..k)
                .map(|at| term(element(0, block, row, at), element(1, block, at, column), [row, column, at]));
            let (wanted, slot) = (
                element(2, block, row, column) as f64 + products.sum::<f64>(),
                self.layouts[2](block, row, column)[0],
            );
            let bits = (0..self.kinds[2].bits()).map(|index| {
                u64::from(buffers[2][bit(2, slot, index) / 8] >> (bit(2, slot, index) % 8) & 1) << index
            });
            assert_eq!(
                self.kinds[2].decode(bits.sum()),
                wanted,
                "{} on {}: block {block}, [{row}, {column}]",
                self.op,
                self.chip
            );
        }
    }
}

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
        let (sum, factor) = (
            mlir_type(row.signature.split('(').next().unwrap()),
            mlir_type(row.parameters().next().unwrap().ty),
        );
        let shape = def.name.split('.').nth(3).unwrap();
        let sizes: Vec<usize> =
            shape.split(|c: char| !c.is_ascii_digit()).take(3).map(|size| size.parse().unwrap()).collect();
        let (size, depth) = (sizes[0], sizes[2]);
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
            let (factor, (sum, items, _)) = (mlir_type(factor).0, mlir_type(sum));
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

#[test]
fn mma_sync_in_each_shape_and_type() {
    let rows: [(&[[usize; 2]], [&str; 3]); 10] = [
        (&[[16, 8], [16, 16]], ["f16", "f16", "f32"]),
        (&[[16, 8], [16, 16]], ["f16", "f16", "f16"]),
        (&[[16, 8], [16, 16]], ["bf16", "bf16", "f32"]),
        (&[[16, 4], [16, 8]], ["tf32", "tf32", "f32"]),
        (&[[8, 4]], ["f64", "f64", "f64"]),
        (&[[8, 16], [16, 16], [16, 32]], ["s8", "s8", "s32"]),
        (&[[16, 32]], ["u8", "s8", "s32"]),
        (&[[8, 32], [16, 32], [16, 64]], ["s4", "u4", "s32"]),
        (&[[8, 128], [16, 128], [16, 256]], ["b1", "b1", "s32"]),
        (&[[16, 16]], ["u8", "u8", "s32"]),
    ];
    for (&[m, depth], [a, b, sum]) in
        rows.iter().flat_map(|(shapes, types)| shapes.iter().map(|shape| (shape, *types)))
    {
        let kinds = [a, b, sum].map(|name| {
            Kind(
                [("tf32", "f32"), ("b1", "u1")]
                    .iter()
                    .find(|other| other.0 == name)
                    .map_or(name, |other| other.1),
            )
        });
        let register = |name| {
            [("f16", "vector<2xf16>"), ("f32", "f32"), ("f64", "f64")]
                .iter()
                .find(|row| row.0 == name)
                .map_or("i32", |row| row.1)
        };
        let count = |elements: usize, kind: Kind<'_>| elements * kind.bits() / 32 / kind.bits().max(32);
        let registers = [
            (register(a), count(m * depth, kinds[0])),
            (register(b), count(8 * depth, kinds[1])),
            (register(sum), count(m * 8, kinds[2])),
        ];
        let (run, halves) = ((32 / kinds[0].bits()).max(1), m / 8);
        let result = format!("!llvm.struct<({})>", vec![registers[2].0; registers[2].1].join(", "));
        let more = match a {
            "b1" => ", b1Op = #nvvm.mma_b1op<xor_popc>",
            _ if sum == "s32" => ", intOverflowBehavior = #nvvm.mma_int_overflow<satfinite>",
            _ => "",
        };
        let op = format!(
            "%d = nvvm.mma.sync A[{}] B[{}] C[{}] {{layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>,
               multiplicandAPtxType = #nvvm.mma_type<{a}>, multiplicandBPtxType = #nvvm.mma_type<{b}>,
               shape = #nvvm.shape<m = {m}, n = 8, k = {depth}>{more}}} : ({}, {}, {}) -> {result}",
            names("a", registers[0].1), names("b", registers[1].1), names("s", registers[2].1), registers[0].0, registers[1].0, registers[2].0
        );
        Case {
            chip: "sm_90",
            sizes: [1, m, 8, depth],
            registers,
            kinds,
            layouts: [
                &|_, row, k| {
                    vec![(4 * (row % 8) + k / run % 4, k % run + run * (row / 8 + halves * (k / (4 * run))))]
                },
                &|_, k, column| vec![(4 * column + k / run % 4, k % run + run * (k / (4 * run)))],
                &|_, row, column| vec![(4 * (row % 8) + column / 2, column % 2 + 2 * (row / 8))],
            ],
            op: &op,
            result: &result,
        }
        .check_with(|x, y, _| if a == "b1" { x ^ y } else { x * y } as f64);
    }
}

/// Runs a body on `%a`, `%b` and `%c` in memory, and checks that it adds the product of the first two to the third.
fn check_in_memory(
    [m, n, k]: [usize; 3],
    [factor, sum]: [&str; 2],
    b_is_transposed: bool,
    attributions: &str,
    body: &str,
) {
    let (kinds, shapes) =
        ([factor, factor, sum].map(Kind), [[m, k], if b_is_transposed { [n, k] } else { [k, n] }, [m, n]]);
    let element =
        |matrix: usize, row: usize, column: usize| kinds[matrix].sample((matrix * 64 + row) * 64 + column);
    let mut buffers = [0, 1, 2].map(|matrix| {
        let bits = (0..shapes[matrix][0] * shapes[matrix][1])
            .map(|at| kinds[matrix].encode(element(matrix, at / shapes[matrix][1], at % shapes[matrix][1])));
        bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(kinds[matrix].bits() / 8))
            .collect::<Vec<_>>()
    });
    let ty = |matrix: usize| {
        format!("memref<{}x{}x{}>", shapes[matrix][0], shapes[matrix][1], kinds[matrix].0.replace('s', "i"))
    };
    let signature = format!("(%a: {}, %b_matrix: {}, %c: {}) {attributions}", ty(0), ty(1), ty(2));
    let body = body.replace("A_TYPE", &ty(0)).replace("B_TYPE", &ty(1)).replace("C_TYPE", &ty(2));
    let buffer = |(matrix, bytes): (usize, _)| {
        Buffer::from_bytes(Vec::as_mut_slice(bytes), kinds[matrix].bits() / 8).shape(&shapes[matrix]).into()
    };
    let mut arguments: Vec<Argument<'_>> = buffers.iter_mut().enumerate().map(buffer).collect();
    launch("sm_90", (&signature, &body), [1, 32], &mut arguments).unwrap();
    for (bytes, at) in buffers[2].chunks(kinds[2].bits() / 8).zip(0..) {
        let (row, column) = (at / n, at % n);
        let product = |at| {
            element(0, row, at)
                * if b_is_transposed { element(1, column, at) } else { element(1, at, column) }
        };
        let found = kinds[2].decode(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        assert_eq!(
            found,
            (element(2, row, column) + (0..k).map(product).sum::<i64>()) as f64,
            "{m}x{n}x{k} of {factor}: [{row}, {column}]"
        );
    }
}

#[test]
fn wmma_through_the_gpu_dialect() {
    let shapes = [[16, 16, 16], [32, 8, 16], [8, 32, 16]];
    let halves = shapes
        .into_iter()
        .flat_map(|shape| [["f16", "f16"], ["f16", "f32"], ["s8", "s32"]].map(|kinds| (shape, kinds)));
    for (([m, n, k], kinds), transposes) in halves
        .chain([([16, 16, 8], ["f32", "f32"]), ([8, 8, 4], ["f64", "f64"])])
        .zip([false, true].into_iter().cycle())
    {
        let [factor, sum] = kinds.map(|kind| kind.replace("s32", "i32").replace("s8", "si8"));
        let [a, b, c] = [(m, k, &factor, "A"), (k, n, &factor, "B"), (m, n, &sum, "C")].map(
            |(rows, columns, element, role)| {
                format!("!gpu.mma_matrix<{rows}x{columns}x{element}, \"{role}Op\">")
            },
        );
        let (lead, transpose, b_transpose) =
            if transposes { (k, ", transpose", "{b_transpose}") } else { (n, "", "") };
        let body = format!(
            "%x = gpu.subgroup_mma_load_matrix %a[%c0, %c0] {{leadDimension = {k} : index}} : A_TYPE -> {a}
             %y = gpu.subgroup_mma_load_matrix %b_matrix[%c0, %c0] {{leadDimension = {lead} : index{transpose}}} : B_TYPE -> {b}
             %z = gpu.subgroup_mma_load_matrix %c[%c0, %c0] {{leadDimension = {n} : index}} : C_TYPE -> {c}
             %d = gpu.subgroup_mma_compute %x, %y, %z {b_transpose} : {a}, {b} -> {c}
             gpu.subgroup_mma_store_matrix %d, %c[%c0, %c0] {{leadDimension = {n} : index}} : {c}, C_TYPE"
        );
        check_in_memory([m, n, k], kinds, transposes, "", &body);
    }
}

#[test]
fn ldmatrix_feeds_mma_sync_and_stmatrix_stores_its_result() {
    let body = r#"
        %sixteen = arith.constant 16 : index
        %is_first = arith.cmpi eq, %thread, %c0 : index
        scf.if %is_first {
          memref.copy %a, %a_tile : A_TYPE to memref<16x16xf16, 3>
          memref.copy %b_matrix, %b_tile : B_TYPE to memref<16x8xf16, 3>
          memref.copy %c, %c_tile : C_TYPE to memref<16x8xf16, 3>
        }
        gpu.barrier
        %line = arith.remui %thread, %sixteen : index
        %right = arith.divui %thread, %sixteen : index
        %row = arith.index_cast %line : index to i64
        %half = arith.index_cast %right : index to i64
        POINTER(a, 16x16) POINTER(b, 16x8) POINTER(c, 16x8)
        %a_row = llvm.getelementptr %a_base[%row, %half] : (!llvm.ptr<3>, i64, i64) -> !llvm.ptr<3>, !llvm.array<2 x vector<8xf16>>
        %b_row = llvm.getelementptr %b_base[%row] : (!llvm.ptr<3>, i64) -> !llvm.ptr<3>, vector<8xf16>
        %c_row = llvm.getelementptr %c_base[%row] : (!llvm.ptr<3>, i64) -> !llvm.ptr<3>, vector<8xf16>
        %as = nvvm.ldmatrix %a_row {num = 4 : i32, layout = #nvvm.mma_layout<row>, TILES} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32, i32, i32)>
        %bs = nvvm.ldmatrix %b_row {num = 2 : i32, layout = #nvvm.mma_layout<col>, TILES} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32)>
        %ss = nvvm.ldmatrix %c_row {num = 2 : i32, layout = #nvvm.mma_layout<row>, TILES} : (!llvm.ptr<3>) -> !llvm.struct<(i32, i32)>
        HALVES
        %d = nvvm.mma.sync A[%a0, %a1, %a2, %a3] B[%b0, %b1] C[%s0, %s1] {layoutA = #nvvm.mma_layout<row>,
          layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (PAIR, PAIR, PAIR) -> !llvm.struct<(PAIR, PAIR)>
        %d0 = llvm.extractvalue %d[0] : !llvm.struct<(PAIR, PAIR)>
        %d1 = llvm.extractvalue %d[1] : !llvm.struct<(PAIR, PAIR)>
        %top = llvm.bitcast %d0 : PAIR to i32
        %bottom = llvm.bitcast %d1 : PAIR to i32
        nvvm.stmatrix %c_row, %top, %bottom {layout = #nvvm.mma_layout<row>, TILES} : !llvm.ptr<3>, i32, i32
        gpu.barrier
        scf.if %is_first {
          memref.copy %c_tile, %c : memref<16x8xf16, 3> to C_TYPE
        }"#;
    let mut body = body.replace(
        "TILES",
        "shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>, eltType = #nvvm.ld_st_matrix_elt_type<b16>",
    );
    for (name, shape) in [("a", "16x16"), ("b", "16x8"), ("c", "16x8")] {
        let pointer = format!(
            "%{name}_index = memref.extract_aligned_pointer_as_index %{name}_tile : memref<{shape}xf16, 3> -> index
             %{name}_number = arith.index_cast %{name}_index : index to i64
             %{name}_base = llvm.inttoptr %{name}_number : i64 to !llvm.ptr<3>\n"
        );
        body = body.replace(&format!("POINTER({name}, {shape})"), &pointer);
    }
    let half = |(name, count): (&'static str, usize)| {
        (0..count).map(move |at| {
            let ty = vec!["i32"; count].join(", ");
            format!("%{name}_word{at} = llvm.extractvalue %{name}s[{at}] : !llvm.struct<({ty})>\n%{name}{at} = llvm.bitcast %{name}_word{at} : i32 to PAIR\n")
        })
    };
    let halves: String = [("a", 4), ("b", 2), ("s", 2)].into_iter().flat_map(half).collect();
    let tiles = "workgroup(%a_tile: memref<16x16xf16, 3>, %b_tile: memref<16x8xf16, 3>, %c_tile: memref<16x8xf16, 3>)";
    check_in_memory(
        [16, 8, 16],
        ["f16", "f16"],
        false,
        tiles,
        &body.replace("HALVES", &halves).replace("PAIR", "vector<2xf16>"),
    );
}
