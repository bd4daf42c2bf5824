//! A whole matrix multiply whose B is row-major, and so comes through a transposing load.

use lowtide::Argument;
use lowtide_ir::number::FloatFormat::{self, F4E2M1FN, F6E2M3FN, F8E4M3FN, F16};

use crate::launch;

/// Each row of B, and each lane's part of A, starts at a multiple of this.
const ROW_BYTES: usize = 48;

struct Case {
    chip: &'static str,
    format: FloatFormat,
    depth: usize,
    /// How many loads a lane needs, and the words of each.
    loads: [usize; 2],
    /// It makes `%d` from `%x`, `%y` and `%sum`.
    multiply: String,
}

fn element(matrix: usize, row: usize, column: usize) -> f64 {
    ((matrix * 5 + row * row * 3 + column * 11 + row * column * column) % 7) as f64 - 3.0
}

impl Case {
    fn pack(&self, rows: usize, columns: usize, value: impl Fn(usize, usize) -> f64) -> Vec<u8> {
        let bits = self.format.width() as usize;
        let mut bytes = vec![0; rows * ROW_BYTES];
        for (row, bit) in (0..rows).flat_map(|row| (0..columns * bits).map(move |bit| (row, bit))) {
            let is_set = self.format.encode(value(row, bit / bits)) >> (bit % bits) & 1;
            bytes[row * ROW_BYTES + bit / 8] |= (is_set as u8) << (bit % 8);
        }
        bytes
    }

    /// `load` is given a name for its result and that of the offset in B. `start` gives a lane's row and column in B.
    fn check(&self, load: impl Fn(&str, &str) -> String, start: impl Fn(usize) -> [usize; 2]) {
        let lanes = if self.chip == "gfx950" { 64 } else { 32 };
        let [loads, words] = self.loads;
        let per_lane = self.depth * 16 / lanes;
        let sums = 256 / lanes;
        let mut a = self.pack(lanes, per_lane, |lane, k| element(0, lane % 16, lane / 16 * per_lane + k));
        let mut b = self.pack(self.depth, 16, |k, column| element(1, k, column));
        let offset =
            |[row, column]: [usize; 2]| (row * ROW_BYTES + column * self.format.width() as usize / 8) as i32;
        let mut offsets: Vec<_> = (0..lanes).map(|lane| offset(start(lane))).collect();
        let mut out = vec![0f32; 256];

        let part = format!("vector<{words}xi32>");
        let whole = format!("vector<{}xi32>", loads * words);
        let mask: Vec<_> = (0..loads * words).collect();
        let bytes = b.len();
        let body = format!(
            "%tile = memref.extract_aligned_pointer_as_index %shared : memref<{bytes}xi8, 3> -> index
             %base = arith.index_cast %tile : index to i32
             %lds = llvm.inttoptr %base : i32 to !llvm.ptr<3>
             %size = arith.constant {bytes} : i32
             \"llvm.intr.memcpy\"(%lds, %from, %size) <{{isVolatile = false}}> : (!llvm.ptr<3>, !llvm.ptr<1>, i32) -> ()
             gpu.barrier
             %first = memref.load %offsets[%thread] : memref<?xi32>
             %apart = arith.constant {} : i32
             %second = arith.addi %first, %apart : i32
             {}
             {}
             %y = vector.shuffle %low, %high {mask:?} : {part}, {part}
             %own = llvm.getelementptr %a[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, !llvm.array<{ROW_BYTES} x i8>
             %x = llvm.load %own {{alignment = 4}} : !llvm.ptr<1> -> {whole}
             %sum = arith.constant dense<0.0> : vector<{sums}xf32>
             %none = arith.constant 0 : i32
             {}
             %to = llvm.getelementptr %out[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<{sums}xf32>
             llvm.store %d, %to : vector<{sums}xf32>, !llvm.ptr<1>",
            (loads - 1) * per_lane / 2 * ROW_BYTES,
            load("%low", "%first"),
            load("%high", "%second"),
            self.multiply,
        );
        let signature = format!(
            "(%a: !llvm.ptr<1>, %from: !llvm.ptr<1>, %offsets: memref<?xi32>, %out: !llvm.ptr<1>)
             workgroup(%shared: memref<{bytes}xi8, 3>)"
        );
        let mut arguments: [Argument; 4] =
            [(&mut a[..]).into(), (&mut b[..]).into(), (&mut offsets[..]).into(), (&mut out[..]).into()];
        launch(self.chip, (&signature, &body), [1, lanes as u32], &mut arguments)
            .unwrap_or_else(|error| panic!("{error}"));
        for (at, &found) in out.iter().enumerate() {
            let lane = at / sums;
            let term = |k| element(0, lane / 16 * sums + at % sums, k) * element(1, k, lane % 16);
            assert_eq!(
                f64::from(found),
                (0..self.depth).map(term).sum::<f64>(),
                "{} at {at}",
                self.format.name()
            );
        }
    }
}

fn with_types(intrinsic: &str, ty: &str, words: usize, sums: usize, zeros: usize) -> String {
    format!(
        "%p = llvm.bitcast %x : vector<{words}xi32> to {ty}
         %q = llvm.bitcast %y : vector<{words}xi32> to {ty}
         %d = llvm.call_intrinsic \"llvm.amdgcn.{intrinsic}\"(%p, %q, %sum{}) : ({ty}, {ty}, vector<{sums}xf32>{}) -> vector<{sums}xf32>",
        ", %none".repeat(zeros),
        ", i32".repeat(zeros),
    )
}

fn scaled(format: usize, words: usize) -> String {
    format!(
        "%f = arith.constant {format} : i32
         %d = llvm.call_intrinsic \"llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4\"(%x, %y, %sum, %f, %f, %none, %none, %none, %none)
           : (vector<{words}xi32>, vector<{words}xi32>, vector<4xf32>, i32, i32, i32, i32, i32, i32) -> vector<4xf32>"
    )
}

#[test]
fn gfx950_reads_each_width_from_lds_as_an_op_and_as_assembly() {
    let cases = [
        (F16, 16, [1, 2], with_types("mfma.f32.16x16x16f16", "vector<4xf16>", 2, 4, 3)),
        (F8E4M3FN, 32, [1, 2], with_types("mfma.f32.16x16x32.fp8.fp8", "i64", 2, 4, 3)),
        (F6E2M3FN, 128, [2, 3], scaled(2, 6)),
        (F4E2M1FN, 128, [2, 2], scaled(4, 4)),
    ];
    for (format, depth, loads, multiply) in cases {
        let case = Case { chip: "gfx950", format, depth, loads, multiply };
        let bits = format.width() as usize;
        let words = loads[1];
        let size = 32 * words;
        // A lane reads so many neighbours in a row.
        let run = size / bits;
        let start = |lane: usize| [lane / 16 * depth / 4 + lane % 16 * run / 16, lane * run % 16];
        let op = |result: &str, offset: &str| {
            let ty = if bits == 16 { "vector<4xf16>".into() } else { format!("vector<{words}xi32>") };
            format!(
                "{result}_at = llvm.getelementptr %lds[{offset}] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
                 {result}_read = rocdl.ds.read.tr{bits}.b{size} {result}_at : !llvm.ptr<3> -> {ty}
                 {result} = llvm.bitcast {result}_read : {ty} to vector<{words}xi32>"
            )
        };
        case.check(op, start);
        let assembly = |result: &str, offset: &str| {
            format!(
                "{result}_at = arith.addi %base, {offset} : i32
                 {result} = llvm.inline_asm \"ds_read_b{size}_tr_b{bits} $0, $1\\0As_waitcnt lgkmcnt(0)\", \"=v,v\" {result}_at
                   : (i32) -> vector<{words}xi32>"
            )
        };
        case.check(assembly, start);
    }
}

#[test]
fn gfx12_reads_each_width_from_global_memory() {
    let cases = [
        (F16, 4, "vector<8xf16>", "wmma.f32.16x16x16.f16"),
        (F8E4M3FN, 2, "vector<2xi32>", "wmma.f32.16x16x16.fp8.fp8"),
    ];
    for (format, words, ty, intrinsic) in cases {
        let multiply = with_types(intrinsic, ty, words, 8, 0);
        let op = |result: &str, offset: &str| {
            format!(
                "{result}_at = llvm.getelementptr %from[{offset}] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
                 {result}_read = rocdl.global.load.tr.b{} {result}_at : !llvm.ptr<1> -> {ty}
                 {result} = llvm.bitcast {result}_read : {ty} to vector<{words}xi32>",
                32 * words
            )
        };
        Case { chip: "gfx1201", format, depth: 16, loads: [1, words], multiply }
            .check(op, |lane| [lane / 16 * 8 + lane % 8, lane & 8]);
    }
}
