// lowtide opt %s --split-input-file --output-split-marker=
func.func @f() {
  %0 = complex.constant [1.0, 2.0] : complex<f32>
  return
}

// -----
func.func @f() {
  %0 = complex.constant [1.0] : complex<f64>
  return
}

// -----
func.func @f(%z: complex<f32>) {
  %0 = complex.bitcast %z : complex<f32> to i32
  return
}

// -----
func.func @f(%x: f32) {
  %0 = complex.bitcast %x : f32 to i32
  return
}

// -----
func.func @f(%z: complex<i32>) {
  %0 = complex.abs %z : complex<i32>
  return
}

// -----
func.func @f(%z: i1 {a.b = #complex.number<:f32 1.0, 2.0> : complex<f64>}) {
  
  return
}
