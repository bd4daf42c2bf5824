//! `mma.sync`, wmma, `ldmatrix` and `stmatrix`.

use super::*;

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
        let run = (32 / kinds[0].bits()).max(1);
        let halves = m / 8;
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
    let kinds = [factor, factor, sum].map(Kind);
    let shapes = [[m, k], if b_is_transposed { [n, k] } else { [k, n] }, [m, n]];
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
        let row = at / n;
        let column = at % n;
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
