// lowtide opt %s --reconcile-unrealized-casts --math-uplift-to-fma --strip-debuginfo --mlir-print-debuginfo --mlir-print-local-scope
func.func @casts(%x: i64, %y: i32) -> (i64, i32, f32) {
  %0 = builtin.unrealized_conversion_cast %x, %y : i64, i32 to tuple<i64, i32>
  %1 = builtin.unrealized_conversion_cast %0 : tuple<i64, i32> to index
  %2:2 = builtin.unrealized_conversion_cast %1 : index to i64, i32
  %3 = builtin.unrealized_conversion_cast %2#1 : i32 to f32 loc("kernel.py":3:1)
  return %2#0, %2#1, %3 : i64, i32, f32
}

func.func @fma(%a: f32, %b: f32, %c: f32) -> (f32, f32) {
  %product = arith.mulf %a, %b fastmath<fast> : f32
  %fused = arith.addf %c, %product fastmath<nnan,contract> : f32
  %exact = arith.addf %product, %c : f32
  return %fused, %exact : f32, f32
}
