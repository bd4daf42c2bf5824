// lowtide opt %s -pass-pipeline 'builtin.module(gpu.module(any(cse)), func.func(canonicalize{max-iterations=1 top-down}))'
// lowtide opt -cse %s -symbol-dce -mlir-print-ir-before=symbol-dce -mlir-print-op-generic=false -o /dev/null
// lowtide opt %s '--pass-pipeline=builtin.module(func.func(cse))' --mlir-print-ir-after-all -o /dev/null
// lowtide opt %s --canonicalise
// lowtide opt %s --canonicalize=max-iteration=3
// lowtide opt %s --canonicalize=region-simplify=maybe
// lowtide opt %s --pass-pipeline=builtin.module(symbol-dec)
// lowtide opt %s --pass-pipeline=cse
// lowtide opt %s --pass-pipeline=builtin.module(cse{)
// lowtide opt %s --pass-pipeline=builtin.module(gpu.module(gpu-to-llvm))
// lowtide opt %s --pass-pipeline=builtin.module(cse) --cse
gpu.module @device {
  func.func @twice(%x: i32) -> (i32, i32) {
    %0 = arith.subi %x, %x : i32
    %1 = arith.subi %x, %x : i32
    return %0, %1 : i32, i32
  }
}
func.func @twice(%x: i32) -> (i32, i32) {
  %0 = arith.subi %x, %x : i32
  %1 = arith.subi %x, %x : i32
  return %0, %1 : i32, i32
}
