// lowtide opt %s --convert-complex-to-standard=complex-range=basic --cse
// lowtide opt %s --convert-complex-to-llvm=complex-range=none --cse
func.func @f(%z: complex<f32>, %bits: f64) -> (i64, i1) {
  %w = complex.bitcast %bits : f64 to complex<f32>
  %quotient = complex.div %z, %w fastmath<contract> : complex<f32>
  %packed = complex.bitcast %quotient : complex<f32> to i64
  %i = complex.constant [0.0 : f32, 1.0 : f32] : complex<f32>
  %same = complex.eq %z, %i : complex<f32>
  return %packed, %same : i64, i1
}
