// lowtide opt --allow-unregistered-dialect %s
// lowtide opt --allow-unregistered-dialect --mlir-print-op-generic %s
#shifted = affine_map<(i, j)[n] -> (4 + i - j * 2, (i + n) floordiv 8, -j)>
!tile = memref<4x?xbf16, strided<[?, 1], offset: 8>, 3>

func.func private @types(!tile, memref<*xi8, 1>, vector<2x[4]xf8E4M3FN>, tensor<*xsi7>, tuple<none, complex<f32>>) -> ((i1) -> ())

func.func @attributes() attributes {
  demo.numbers = [1, 2.5, 255 : i8, 255 : ui8, -170141183460469231731687303715884105728 : i128, 0.1 : f16, 0x7F800000 : f32],
  demo.text = "tab\t \"quoted\" caf\C3\A9",
  demo.symbol = @outer::@"two words",
  demo.arrays = [array<i32>, array<i1: true, false>, array<f32: 1.5>],
  demo.dense = [dense<[[1, 2], [3, 4]]> : tensor<2x2xi4>, dense<[7.0, 7.0]> : vector<2xf32>, dense<"0x01000200"> : vector<2xi16>],
  demo.affine = [#shifted, affine_set<(i)[n] : (i <= n, i mod 2 == 0)>],
  demo.opaque = #demo.pair<1, "a>b" -> [2]>,
  demo.blob = dense_resource<weights> : tensor<2xi8>,
  demo.flag
} {
  return
}

func.func @values(%x: i32 {demo.note}, %c: i1) -> (i32, f32) {
  %one = arith.constant 1 : i32
  %again = arith.constant 1 : i32
  %half = arith.constant 0.5 : f32
  %pair:2 = func.call @values(%x, %c) : (i32, i1) -> (i32, f32)
  %low, %high = arith.mului_extended %pair#0, %again : i32
  %sum = arith.addi %low, %one overflow<nuw, nsw> {demo.tag = 3 : index} : i32
  %scaled = arith.mulf %pair#1, %half fastmath<afn, nnan> : f32
  "demo.branch"()[^late] : () -> ()
^early:
  return %defined_below, %scaled : i32, f32
^late:
  %defined_below = arith.select %c, %sum, %high : i32
  "demo.region"() <{mode = 1}> ({
  ^entry(%inner: index):
    "demo.use"(%inner, %sum) : (index, i32) -> ()
  }) : () -> ()
  "demo.branch"()[^early] : () -> ()
}

{-# dialect_resources: { builtin: { weights: "0x010000000A0B" } } #-}
